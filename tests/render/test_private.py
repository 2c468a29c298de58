"""A private repository's installers and formula work with a token, which goes to GitHub's API alone."""

import pytest

from tests.support.github import LoopbackGitHub
from tests.support.github_routes import TOKEN
from tests.support.machines import PowerShellMachine, ShellMachine
from tests.support.needs import program
from tests.support.sample_release import KEY, sample_release, signatures
from tests.support.server import Response


@pytest.fixture
def github():
    with LoopbackGitHub(private=True) as running:
        yield running


@pytest.fixture(params=["curl", "wget", "ps"])
def machine(request, tmp_path):
    if request.param == "ps":
        return PowerShellMachine(tmp_path / "ps")
    # Its printf is a program, which would get the token as an argument.
    made = ShellMachine(tmp_path / "sh", "mksh")
    made.remove("curl")
    made.add(request.param)
    return made


def publish(github, version="1.2.0", **options):
    url = f"{github.repository}/releases/download/{{tag}}"
    _, files = sample_release(version, repository=github.repository, url=url, **{"private": True} | options)
    files |= signatures(files["SHA256SUMS"], [KEY])
    github.add_release(f"v{version}", files)
    return files


def test_a_token_or_ghs_login_installs_and_updates(machine, github):
    machine.env["GH_TOKEN"] = f"{TOKEN}\r\n"
    machine.install(publish(github)).exits(0)
    publish(github, "1.3.0+a1")
    machine.env["GH_TOKEN"] = None
    host = github.url.partition("://")[2]
    machine.fake("gh", f'[ "$*" = "auth token --hostname {host}" ] && echo {TOKEN}')
    machine.update().exits(0)
    assert machine.version == "1.3.0+a1"
    assert github.storage.requests
    assert not [request for request in github.storage.requests if "Authorization" in request.headers]


@pytest.mark.parametrize(("token", "status"), [(None, 404), ("stale", 401)])
def test_without_a_good_token_the_user_is_told_how_to_log_in(machine, github, token, status):
    machine.env["GH_TOKEN"] = token
    release = publish(github)
    machine.refuses(lambda: machine.install(release), f"HTTP {status}. The repository is private: log in")


def test_a_release_that_was_sealed_as_public_names_the_key_and_sends_no_token(machine, github):
    machine.env["GH_TOKEN"] = TOKEN
    release = publish(github, private=False)
    machine.refuses(lambda: machine.install(release), "project.private = true")
    assert not [request for request in github.server.requests if "Authorization" in request.headers]


@pytest.mark.parametrize("machine", ["curl", "wget"], indirect=True)
def test_the_token_is_in_no_list_of_arguments_and_no_file(machine, github):
    log = machine.root / "programs"
    machine.env["GH_TOKEN"] = TOKEN
    for tool in [path.name for path in machine.tools.iterdir() if path.is_symlink()]:
        machine.fake(tool, f'echo "$0 $*" >>{log}; exec {program(tool)} "$@"')
    outcome = machine.pipe(publish(github)).exits(0)
    assert "/releases/assets/" in log.read_text()
    written = [path.read_bytes() for path in machine.root.rglob("*") if path.is_file()]
    assert not [text for text in (*written, outcome.output.encode()) if TOKEN.encode() in text]


def test_a_mirror_gets_no_token_but_a_private_channel_repository_does(machine, github, site):
    machine.env["GH_TOKEN"] = TOKEN
    channels = {"url": f"{github.url}/raw/acme/tap/HEAD", "names": ["latest"]}
    options = {"channels": channels, "mirrors": [f"{site.url}/{{tag}}"]}
    machine.install(publish(github, **options)).exits(0)
    site.files["/v1.3.0"] = newer = publish(github, "1.3.0", **options)
    github.releases.pop()

    def serve_pointer(request):
        is_pointer = request.path == f"/raw/acme/tap/HEAD/hello/latest/{machine.script}"
        if is_pointer and request.headers["Authorization"] == f"Bearer {TOKEN}":
            return Response(body=newer[machine.script])
        return None

    github.watch = serve_pointer
    machine.update().exits(0)
    assert machine.version == "1.3.0"
    assert not [request for request in site.requests if "Authorization" in request.headers]


def test_busybox_alone_refuses_rather_than_show_the_token(sh, github):
    sh.only_busybox()
    sh.env |= {"GH_TOKEN": TOKEN, "http_proxy": None}
    release = publish(github)
    sh.refuses(lambda: sh.install(release), "takes curl or GNU wget")
    assert github.server.requests == []


def test_the_formula_downloads_through_the_api(brew, github):
    formula = publish(github)["hello.rb"]
    refusal = brew.run(formula, "download", env={"HOMEBREW_GITHUB_API_TOKEN": "stale"}).exits(1)
    assert "The repository is private" in refusal.stderr
    brew.run(formula, "download", env={"HOMEBREW_GITHUB_API_TOKEN": TOKEN}).exits(0)
    assert b"hello 1.2.0" in (brew.keg / "bin/hello").read_bytes()
    assert not [request for request in github.storage.requests if "Authorization" in request.headers]
