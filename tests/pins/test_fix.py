import re
import stat
import threading

import pytest

from relkit.pins.fix.plan import plan_pins
from relkit.system.errors import IncompleteError
from tests.support.commands import relkit, run
from tests.support.needs import shared_data
from tests.support.repositories import commit, git, write_files
from tests.support.server import Response, Server
from tests.support.workflows import CI, DIGEST, SHA, check, job, statuses, workflow


def pin(folder, text, *arguments, code=0, env=None):
    """The file's text afterwards, and all that was said."""
    write_files(folder, {CI: text})
    outcome = relkit("pin", *arguments, cwd=folder, env=env).exits(code)
    return (folder / CI).read_bytes().decode(), outcome.output


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_after_pin_all_that_failed_in_the_sample_passes_and_a_second_run_changes_nothing(
    tmp_path, server, registry
):
    repo = tmp_path / "repo"
    write_files(repo, contents(shared_data("workflows") / "repo"))
    tags = {"checkout": "v4", "cache": "v4", "setup-go": "v5", "setup-node": "v4", "setup-python": "v5"}
    commits = {name: server.commit(f"actions/{name}", {"name": name}, tag=tag) for name, tag in tags.items()}
    server.commit("acme/ci")
    server.commit("acme/tool")
    git(server.root / "actions/checkout", "tag", "v4.2.2")
    git(server.root / "actions/checkout", "branch", SHA[:7])
    for branch in ("release/v1", f"{SHA}0"):
        git(server.root / "acme/tool", "branch", branch)
    for image in ("library/node:20", "library/postgres:16", "library/alpine:3.20", "acme/lint:1"):
        registry.push(*image.split(":"))
    windows = (repo / ".github/workflows/windows.yml").read_bytes()
    before = check(repo).json["results"]

    assert "Pinned 17 references in 7 files" in relkit("pin", cwd=repo).exits(3).stdout

    after = check(repo).exits(3).json["results"]
    assert [(result["file"], result.get("line"), result["status"]) for result in after] == [
        (result["file"], result.get("line"), result["status"].replace("fail", "pass")) for result in before
    ]
    pinned = f"@{commits['checkout']} # v4.2.2".encode()
    assert (repo / ".github/workflows/windows.yml").read_bytes() == windows.replace(b"@v4", pinned)
    assert server.connections("actions/checkout") == server.connections("acme/tool") == 1

    once, asked = contents(repo), len(server.requests + registry.requests)
    assert "Pinned 0 references" in relkit("pin", cwd=repo).exits(3).stdout
    assert (contents(repo), len(server.requests + registry.requests)) == (once, asked)


@pytest.mark.parametrize(
    ("ref", "tags", "label"),
    [
        ("v4", ["v4", "v4.2", "v4.2.1", "latest"], "v4.2.1"),
        ("v4", ["v4", "v4.9.0", "v4.10.0", "v4.11.0-rc.1", "v5.0.0"], "v4.10.0"),
        ("v4.2.1", ["v4.2.1", "v4.2.2"], "v4.2.1"),
        ("v4", ["v4"], "v4"),
        ("lint/v1", ["lint/v1", "lint/v1.2.3", "v9.0.0"], "lint/v1.2.3"),
        ("main", ["1.2.3", "v1.2.4\u2028x"], "1.2.3"),
        ("main", [], "main"),
        ("refs/heads/main", [], "main"),
    ],
)
def test_the_comment_is_the_most_exact_tag(tmp_path, server, ref, tags, label):
    server.commit("a/b", tag="v4.99.0")
    sha = server.commit("a/b")
    for tag in tags:
        git(server.root / "a/b", "tag", "--annotate", "--message", "Release", tag)
    assert pin(tmp_path, workflow(f"a/b@{ref}"))[0] == workflow(f"a/b@{sha} # {label}")


@pytest.mark.parametrize("options", [(), ("--dry-run",)])
def test_a_commit_that_is_only_on_a_side_branch_is_pinned_with_a_warning(tmp_path, server, options):
    action = server.root / "a/b"
    server.commit("a/b")
    git(action, "branch", "merged")
    server.commit("a/b")
    git(action, "branch", "--move", "trunk")
    git(action, "switch", "--quiet", "--create", "released")
    server.commit("a/b", {"released": ""})
    git(action, "switch", "--quiet", "--create", "stable")
    server.commit("a/b", {"tagged": ""}, tag="v1.0.0")
    side = server.commit("a/b", {"side": ""})
    git(action, "switch", "--quiet", "trunk")
    refs = ("merged", "trunk", "released", "v1.0.0", "stable", side[:8])
    text, said = pin(tmp_path, workflow(*(f"a/b@{ref}" for ref in refs)), *options)
    assert re.findall(r"a/b@(\w+): pinned to .* only on a side branch", said) == ["stable", side[:8]]
    assert "6 references" in said
    assert options or f"a/b@{side} # stable" in text


def test_a_short_sha_is_completed_only_from_the_repositorys_own_history(tmp_path, server):
    old, forked = server.commit("a/b"), server.commit("a/b", {"fork": ""})
    git(server.root / "a/b", "update-ref", "refs/pull/1/head", forked)
    git(server.root / "a/b", "reset", "--hard", old)
    server.commit("a/b")
    text, _ = pin(tmp_path, workflow(f"a/b@{old[:7]}", f"a/b@{forked[:7]}"), code=3)
    assert text == workflow(f"a/b@{old}", f"a/b@{forked[:7]}")


@pytest.mark.parametrize(
    ("uses", "cause"),
    [
        ("a/b@v9", "v9 names no branch, tag or single commit"),
        ("a/b@both", "both a tag and a branch"),
        ("a/gone@v1", "cannot read"),
        ("a/b", "write it as OWNER/REPO"),
        ("docker://node:0", "no such image or tag"),
        ("docker://${{ vars.I }}", "only when the job runs"),
        ("slsa-framework/slsa-github-generator@main", "works only at a vX.Y.Z tag"),
    ],
)
def test_what_cannot_be_resolved_is_left_alone_and_reported(tmp_path, server, registry, uses, cause):
    server.commit("slsa-framework/slsa-github-generator")
    tagged = server.commit("a/b", tag="both")
    server.commit("a/b")
    git(server.root / "a/b", "branch", "both")
    text, said = pin(tmp_path, workflow(uses, "a/b@refs/tags/both"), code=3)
    assert text == workflow(uses, f"a/b@{tagged} # both")
    assert f"{CI}:5: {uses}: left alone" in said
    assert cause in said


def test_pins_exceptions_and_the_slsa_generator_stay_and_nobody_is_asked(tmp_path, server):
    write_files(tmp_path, {"relkit.toml": '[pins]\nignore = [{ uses = "a/b", reason = "ours" }]\n'})
    text = workflow(
        "a/b@v1", f"c/d@{SHA}", "slsa-framework/slsa-github-generator@v2.1.0", f"docker://a@{DIGEST}"
    )
    assert pin(tmp_path, text)[0] == text
    assert server.requests == []


def test_a_folder_with_no_workflow_is_reported(tmp_path):
    assert "found no workflow" in relkit("pin", cwd=tmp_path).exits(3).stderr


def test_repositories_are_asked_once_each_and_at_the_same_time(tmp_path, server):
    names = ["a/one", "a/two", "a/three"]
    for name in names:
        server.commit(name, tag="v1")
    all_asking, answer = threading.Barrier(len(names), timeout=60), server.answer

    def answer_together(request):
        if request.method == "GET":
            all_asking.wait()
        return answer(request)

    server.answer = answer_together
    pin(tmp_path, workflow(*(f"{name}@v1" for name in names), "A/One/sub@main"))
    assert [server.connections(name) for name in names] == [1, 1, 1]


@pytest.mark.parametrize("form", ["{}", "file://{}/"])
def test_the_server_may_be_a_folder(tmp_path, server, form):
    sha = server.commit("a/b", tag="v1")
    text, _ = pin(tmp_path, workflow("a/b@v1"), env={"GITHUB_SERVER_URL": form.format(server.root)})
    assert text == workflow(f"a/b@{sha} # v1")


@pytest.mark.parametrize("variable", ["GITHUB_SERVER_URL", "RELKIT_REGISTRY_MIRRORS"])
def test_an_address_that_is_not_https_is_refused(tmp_path, variable):
    assert variable in pin(tmp_path, workflow("a/b@v1"), code=2, env={variable: "not-an-address"})[1]


def test_the_token_opens_a_private_repository_and_is_never_printed_or_stored(tmp_path, home, server):
    write_files(home, {".gitconfig": "[credential]\nhelper = store\n"})
    sha = server.commit("a/b", tag="v1")
    server.token = "private-token"
    pin(tmp_path, workflow("a/b@v1"), code=3)
    text, said = pin(tmp_path, workflow("a/b@v1"), "--verbose", env={"GH_TOKEN": server.token})
    assert text == workflow(f"a/b@{sha} # v1")
    assert server.token not in said
    assert not (home / ".git-credentials").exists()


def test_the_token_goes_neither_across_a_redirect_nor_to_a_registry(tmp_path, server, registry):
    server.commit("a/b", tag="v1")
    server.token = "private-token"
    registry.push("library/node", "20")
    moved = Response(302, headers={"Location": f"{server.url}/a/b/info/refs?service=git-upload-pack"})
    with Server(lambda _request: moved) as first:
        env = {"GH_TOKEN": server.token, "GITHUB_SERVER_URL": first.url}
        pin(tmp_path, workflow("a/b@v1", "docker://node:20"), code=3, env=env)
    assert server.requests
    assert not any("Authorization" in request.headers for request in server.requests)
    assert not any(server.token in str(request.headers) for request in registry.requests)


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
def test_a_dry_run_changes_nothing_and_prints_a_diff_that_git_applies(tmp_path, server, ending):
    sha = server.commit("a/b", tag="v1")

    def saved(uses):
        return ("\ufeff" + workflow(uses)).rstrip().replace("\n", ending).encode()

    commit(tmp_path, {CI: saved("a/b@v1")})
    diff = relkit("pin", "--dry-run", cwd=tmp_path).exits(0).stdout
    assert git(tmp_path, "status", "--porcelain") == ""
    run("git", "apply", cwd=tmp_path, stdin=diff).exits(0)
    assert (tmp_path / CI).read_bytes() == saved(f"a/b@{sha} # v1")


@pytest.mark.parametrize("in_actions", ["true", ""])
@pytest.mark.parametrize(
    "context",
    [
        "- run: git push https://x-access-token:${TOKEN}@github.com/a/b",
        "- run: |\n          ::error::x ##[error]y",
        "- run: make\r",
        f"- run: make\n      - run: echo ghp_{'a' * 36}",
    ],
)
def test_a_diff_applies_whatever_its_context_holds(tmp_path, server, context, in_actions):
    sha = server.commit("a/b", tag="v1")
    commit(tmp_path, {CI: f"{workflow('a/b@v1')}      {context}\n"})
    diff = relkit("pin", "--dry-run", cwd=tmp_path, env={"GITHUB_ACTIONS": in_actions}).exits(0).stdout
    assert "ghp_" not in diff
    run("git", "apply", cwd=tmp_path, stdin=diff).exits(0)
    assert (tmp_path / CI).read_bytes().decode() == f"{workflow(f'a/b@{sha} # v1')}      {context}\n"


def test_a_diff_with_a_masked_secret_says_that_it_will_not_apply(tmp_path, server):
    server.commit("a/b", tag="v1")
    _, said = pin(tmp_path, workflow(f"a/b@v1 # ghp_{'a' * 36}"), "--dry-run", code=3)
    assert "ghp_" not in said
    assert "will not apply" in said


def test_in_actions_the_runner_obeys_no_workflow_command_in_a_diff(tmp_path, server):
    server.commit("a/b", tag="v1")
    text = workflow("a/b@v1 # ##[error]x") + "      - run: |\n          ::error::x\n"
    _, said = pin(tmp_path, text, "--dry-run", env={"GITHUB_ACTIONS": "true"})
    assert "error]x" in said
    obeyed = re.sub(r"^::stop-commands::(\w{32})\n.*^::\1::\n", "", said, flags=re.DOTALL | re.MULTILINE)
    assert "##[" not in obeyed
    assert not any(line.lstrip().startswith("::") for line in obeyed.splitlines())


def test_a_diff_names_the_file_that_a_link_leads_to(tmp_path, server):
    sha = server.commit("a/b", tag="v1")
    write_files(tmp_path, {CI: workflow("a/b@v1")})
    (tmp_path / ".github/workflows/link.yml").symlink_to("ci.yml")
    commit(tmp_path)
    run("git", "apply", cwd=tmp_path, stdin=relkit("pin", "--dry-run", cwd=tmp_path).stdout).exits(0)
    assert (tmp_path / CI).read_text() == workflow(f"a/b@{sha} # v1")


@pytest.mark.parametrize(
    ("link", "in_git", "arguments"),
    [
        (CI, True, []),
        (CI, True, [CI]),
        (CI, False, []),
        (CI, False, [CI]),
        (".github/workflows", True, []),
        (".github/workflows", True, [CI]),
        (".github", True, [".github/workflows"]),
        ("x/Dockerfile", True, []),
    ],
)
def test_a_file_outside_the_repository_is_never_rewritten(
    tmp_path, server, registry, link, in_git, arguments
):
    server.commit("a/b", tag="v1")
    registry.push("library/node", "20")
    outside, repo = tmp_path / "outside", tmp_path / "repo"
    write_files(outside, {CI: workflow("a/b@v1"), "x/Dockerfile": "FROM node:20\n"})
    before = contents(outside)
    (repo / link).parent.mkdir(parents=True)
    (repo / link).symlink_to(outside / link)
    if link == "x/Dockerfile":
        write_files(repo, {CI: workflow("./x")})
    if in_git:
        commit(repo)
    outcome = relkit("pin", *arguments, cwd=repo)
    assert contents(outside) == before
    assert outcome.code in (2, 3)
    assert re.search("is a link to.* outside|found no workflow", outcome.stderr)


def test_permissions_and_links_stay(tmp_path, server):
    sha = server.commit("a/b", tag="v1")
    write_files(tmp_path, {CI: workflow("a/b@v1")})
    (tmp_path / CI).chmod(0o640)
    link = tmp_path / ".github/workflows/a-link.yml"
    link.symlink_to("ci.yml")
    relkit("pin", cwd=tmp_path).exits(0)
    assert link.is_symlink()
    assert link.read_text() == workflow(f"a/b@{sha} # v1")
    assert stat.S_IMODE(link.stat().st_mode) == 0o640


def test_a_file_that_was_edited_meanwhile_is_not_overwritten(tmp_path, server):
    server.commit("a/b", tag="v1")
    write_files(tmp_path, {CI: workflow("a/b@v1")})
    (change,) = plan_pins([tmp_path]).changes
    write_files(tmp_path, {CI: "edited"})
    with pytest.raises(IncompleteError, match="changed meanwhile"):
        change.apply()
    assert (tmp_path / CI).read_text() == "edited"


@pytest.mark.parametrize(
    ("image", "name", "tag"),
    [
        ("node", "library/node", "latest"),
        ("docker.io/node:20", "library/node", "20"),
        ("bitnami/redis:7", "bitnami/redis", "7"),
        ("ghcr.io/acme/a/b:1", "acme/a/b", "1"),
        ("HOST/tool:1", "tool", "1"),
    ],
)
@pytest.mark.parametrize("sends_digest", [True, False])
def test_an_image_keeps_its_tag_and_gains_its_digest(tmp_path, registry, image, name, tag, sends_digest):
    image, digest = image.replace("HOST", registry.host), registry.push(name, tag)
    registry.sends_digest = sends_digest
    assert pin(tmp_path, job(f"container: {image}"))[0] == job(f"container: {image}@{digest}")


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Response(200, b"<html>Sign in</html>", {"Docker-Content-Digest": "sha256:a #"}), "not valid JSON"),
        (Response(200, {"errors": []}), "not an image's manifest"),
        (Response(401, headers={"WWW-Authenticate": 'Basic realm="x"'}), "needs a login"),
        (Response(401, headers={"WWW-Authenticate": 'Bearer realm=,a,b="'}), "will not ask"),
        (Response(500), "answered 500"),
        (None, "cannot reach"),
    ],
)
def test_a_registry_that_gives_no_digest_changes_nothing(tmp_path, registry, reply, cause):
    registry.answer = lambda _request: reply
    text, said = pin(tmp_path, job("container: node"), code=3)
    assert text == job("container: node")
    assert cause in said


def test_a_matrix_value_is_pinned_where_it_stands(tmp_path, registry):
    digest = registry.push("library/node", "20")
    text = job("strategy: {matrix: {i: ['node:20']}}", "container: ${{ matrix.i }}")
    assert pin(tmp_path, text)[0] == text.replace("node:20", f"node:20@{digest}")
    assert statuses(check(tmp_path).exits(0)) == [(f"node:20@{digest}", "pass")]


@pytest.mark.parametrize(
    "lines",
    [
        ("strategy: {matrix: {v: [20]}}", "container: node:${{ matrix.v }}"),
        ("strategy: {matrix: {i: ['node:20'], exclude: [{i: 'node:20'}]}}", "container: ${{ matrix.i }}"),
        (
            "strategy: {matrix: {i: ['node:20']}}",
            "container: ${{ matrix.i }}",
            "steps: [if: matrix.i == 'x']",
        ),
        ("strategy: {matrix: {i: ['node:20']}}", "container: ${{ matrix.i }}", "name: ${{ toJSON(matrix) }}"),
    ],
)
def test_a_matrix_value_with_other_uses_is_left_to_its_author(tmp_path, registry, lines):
    registry.push("library/node", "20")
    text, said = pin(tmp_path, job(*lines), code=3)
    assert text == job(*lines)
    assert "in the matrix" in said
