"""The wiring of `relkit verify`: its arguments, the bare command, and the checks of pins."""

import re

import pytest

from tests.support.commands import relkit
from tests.support.git_server import GitServer
from tests.support.github import LoopbackGitHub
from tests.support.projects import make_project
from tests.support.repositories import commit, git
from tests.support.sigstore import Sigstore
from tests.support.verifying import FILES, attest, verify

RELEASE, OTHER = ".github/workflows/release.yml", ".github/workflows/other.yml"
PINNED = f"actions/checkout@{'a' * 40}"
DIGEST = f"sha256:{'0' * 64}"
ONE_TARGET = {"targets": ["linux-x64"]}


def workflow(uses):
    return f"on: push\njobs:\n  build:\n    runs-on: ubuntu-latest\n    steps:\n      - uses: {uses}\n"


def failed_pins(found):
    return {(each["file"], each["subject"]) for each in found.report["results"] if each["status"] == "fail"}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """Released with an unpinned workflow, which was mended afterwards."""
    files = {RELEASE: workflow(PINNED), OTHER: workflow("actions/cache@v4"), "docs/a.md": ""}
    project = make_project(tmp_path_factory.mktemp("project"), build=ONE_TARGET, files=files)
    project.build()
    commit(project.root, {OTHER: workflow(PINNED)})
    return project


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["nothing"], "no file or folder 'nothing'"),
        ([""], "no file or folder"),
        (["sha256:abc"], "64 hex digits"),
        (["github:acme"], "OWNER/REPO@TAG"),
        (["github:acme/hello@../v1", "--offline"], "not a tag"),
        (["github:acme/hello@v1", "--offline"], "--offline downloads nothing"),
        (["ftp://127.0.0.1/v1"], "neither HTTPS"),
        (["https://[/v1", "--offline"], "not a web address"),
        (["https://user:secret-word@127.0.0.1/v1", "--offline"], "no query, user name or password"),
        ([DIGEST, "--repo", "hello"], "OWNER/REPO"),
        ([DIGEST, "--repo", "a/b", "--signer-workflow", "release.yml"], ".github/workflows/FILE"),
        ([DIGEST, "--identity", "a@example.com", "--signer-workflow", "x"], "pass one"),
        ([DIGEST, "--repo", "a/b", "--dev"], "--dev trusts the development key alone"),
        (["release", "--source-ref", "refs/heads/main"], "only with --repo"),
        (["release", "--key", "relkit.pub", "--deny-self-hosted-runners"], "only with --repo"),
        (["release", "--key", "build.sh"], "build.sh is not a public key"),
        (["release", "--version", "one"], "not a version"),
        *(([DIGEST, flag, ""], f"{flag} is empty") for flag in ("--version", "--repo", "--source-digest")),
        (["release", "--online"], "--source"),
        (["--online", "--offline"], "contradict"),
        (["--workflows", "--key", "relkit.pub"], "checks no release"),
        (["--workflows", "--version", "1"], "checks no release"),
    ],
)
def test_wrong_usage_says_what_to_do(project, arguments, cause):
    done = project.relkit("verify", *arguments).exits(2)
    assert cause in done.stderr and "secret-word" not in done.stderr and not done.stdout


@pytest.mark.parametrize("folder", [".", "docs"])
def test_bare_checks_the_release_and_the_workflows(project, folder):
    assert {"signature", "pin"} <= verify(cwd=project.root / folder, exits=0).checks_passed
    assert verify("--workflows", cwd=project.root / folder, exits=0).checks_passed == {"pin"}


def test_bare_checks_whichever_exist(tmp_path):
    project = make_project(tmp_path, build=ONE_TARGET)
    assert "nothing to check" in project.relkit("verify").exits(3).stdout
    assert "no release folder" in project.relkit("verify", "--version", "1.0.0").exits(2).stderr
    project.build()
    assert "workflows" in verify(cwd=project.root, exits=0).not_asked
    commit(tmp_path / "plain", {RELEASE: workflow("actions/cache@v4")})
    found = verify(cwd=tmp_path / "plain", exits=1)
    assert failed_pins(found) == {(RELEASE, "actions/cache@v4")} and "release/" in found.not_asked


def test_bare_checks_a_repository_that_is_an_action(tmp_path):
    commit(tmp_path, {"action.yml": "runs:\n  using: composite\n  steps:\n    - uses: actions/cache@v4\n"})
    assert failed_pins(verify(cwd=tmp_path, exits=1)) == {("action.yml", "actions/cache@v4")}


def test_workflows_takes_files_and_finding_none_is_no_pass(tmp_path):
    verify("--workflows", cwd=tmp_path, exits=3)
    (tmp_path / "ci.yml").write_text(workflow("actions/cache@v4"))
    verify("--workflows", "ci.yml", cwd=tmp_path, exits=1).says("fail", "actions/cache@v4")


@pytest.mark.parametrize("arguments", [["--workflows"], [], ["release", "--source", "."]])
def test_online_reaches_the_check_of_pins(project, arguments):
    with LoopbackGitHub() as github:
        done = project.relkit("verify", *arguments, "--online", "--format", "json", env=github.env)
    assert any(request.path.startswith("/actions/checkout") for request in github.server.requests)
    assert not done.json["ok"]


def test_source_checks_every_workflow_at_the_signed_commit(project):
    found = verify("release", "--source", ".", cwd=project.root, exits=1)
    assert failed_pins(found) == {(OTHER, "actions/cache@v4")}


def test_source_takes_its_exceptions_only_from_ones_own_clone(project, tmp_path):
    clone = tmp_path / "clone"
    git(tmp_path, "clone", "--quiet", project.root, clone)
    (clone / "relkit.toml").write_text('[pins]\nignore = [{ uses = "actions/cache", reason = "ours" }]\n')
    verify("release", "--source", clone, cwd=project.root, exits=1).says("fail", "actions/cache@v4")
    asked = [project.release, "--key", project.public_key, "--source", clone]
    verify(*asked, cwd=tmp_path, exits=1).says("fail", "actions/cache@v4")
    verify(*asked, cwd=clone, exits=0).says("ignored", "actions/cache@v4")


def test_source_is_unchecked_without_the_commit_or_a_signature(project, tmp_path):
    commit(tmp_path / "unrelated")
    found = verify("release", "--source", tmp_path / "unrelated", cwd=project.root, exits=3)
    assert "lacks commit" in str(found.details("unchecked", "pin"))
    stranger = make_project(tmp_path).public_key
    found = verify("release", "--source", ".", "--key", stranger, cwd=project.root, exits=1)
    assert "pin" not in found.checks_passed and found.details("unchecked", "pin")


@pytest.mark.parametrize(("uses", "code"), [(PINNED, 0), ("actions/checkout@v4", 1)])
def test_source_checks_the_workflow_that_the_certificate_names(tmp_path, uses, code):
    files = {RELEASE: workflow(uses), OTHER: workflow("actions/cache@v4")}
    project = make_project(tmp_path, build=ONE_TARGET, files=files, trust={"workflow": RELEASE})
    with Sigstore(tmp_path / "sigstore") as sigstore:
        job = sigstore.job(ref="refs/tags/v1.0.0", commit=project.commit)
        project.build(env=job)
    commit(project.root, {RELEASE: workflow(PINNED)})
    found = verify("release", "--source", ".", cwd=project.root, env=job, exits=code)
    assert failed_pins(found) == ({(RELEASE, uses)} if code else set())


def test_online_fetches_the_attested_workflows_of_a_release_on_github(tmp_path):
    with (
        LoopbackGitHub() as github,
        GitServer(tmp_path / "git") as repositories,
        Sigstore(tmp_path / "s") as sigstore,
    ):
        github.watch = lambda request: (
            repositories.answer(request) if re.search("/info/refs|/git-upload-pack", request.path) else None
        )
        github.tags["v1.2.0"] = repositories.commit("acme/hello", {RELEASE: workflow("actions/cache@v4")})
        repositories.commit("acme/hello", {RELEASE: workflow(PINNED)})
        job = sigstore.job(server=github.url, commit=github.tags["v1.2.0"])
        github.add_release("v1.2.0", FILES | {"tool.sigstore.json": attest(sigstore, FILES, job)})
        asked = ["github:acme/hello@v1.2.0", "--trusted-root", sigstore.trusted_root]
        assert "--online" in verify(*asked, cwd=tmp_path, env=github.env, exits=0).not_asked
        found = verify(*asked, "--online", cwd=tmp_path, env=github.env, exits=1)
    assert failed_pins(found) == {(RELEASE, "actions/cache@v4")}


def test_quiet_prints_only_the_verdict_and_the_signer(project):
    verbose, usual, quiet = (
        relkit("verify", *flag, "release", cwd=project.root).exits(0).stdout for flag in (["-v"], [], ["-q"])
    )
    assert "matches" in verbose and "matches" not in usual + quiet
    for said, most_lines in ((usual, 15), (quiet, 4)):
        assert said.startswith("OK: hello 1.0.0\nSigned by key ")
        assert len(said.splitlines()) <= most_lines
