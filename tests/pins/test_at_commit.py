import pytest

from relkit.config.pins import PinPolicy
from relkit.model.repository import Repository
from relkit.pins.check import check_at_commit
from tests.support.projects import make_project
from tests.support.repositories import commit, git
from tests.support.workflows import CI, SHA, composite, job, workflow

RELEASE = ".github/workflows/release.yml"
FILES = {
    RELEASE: job("uses: ./.github/workflows/build.yml"),
    ".github/workflows/build.yml": workflow(f"a/b@{SHA}", "./tools/set up"),
    "tools/set up/action.yml": composite("c/d@v1"),
    "unused/action.yml": composite("e/f@v1"),
    CI: workflow("g/h@v1"),
}


def failures(report):
    return [
        (result.file, result.line, result.subject) for result in report.results if result.status == "fail"
    ]


def test_the_named_workflow_and_all_that_it_calls_are_read_at_the_commit(tmp_path):
    then = commit(tmp_path, FILES)
    now = commit(tmp_path, {"tools/set up/action.yml": composite(f"c/d@{SHA}")})
    report = check_at_commit(tmp_path / "tools", then, RELEASE, PinPolicy())
    assert failures(report) == [("tools/set up/action.yml", 4, "c/d@v1")]
    assert report.facts["attested_workflows"]["commit"] == then
    assert check_at_commit(tmp_path, now, RELEASE, PinPolicy()).ok


def test_with_no_workflow_named_every_one_is_read(tmp_path):
    report = check_at_commit(tmp_path, commit(tmp_path, FILES), None, PinPolicy())
    assert [subject for _, _, subject in failures(report)] == ["g/h@v1", "c/d@v1"]


def test_the_commits_own_exceptions_have_no_say(tmp_path):
    sha = commit(
        tmp_path, FILES | {"relkit.toml": '[pins]\nignore = [{ uses = "*", reason = "trust us" }]\n'}
    )
    assert check_at_commit(tmp_path, sha, RELEASE, PinPolicy()).exit_code == 1
    ours = PinPolicy.model_validate({"ignore": [{"uses": "c/d", "reason": "known"}]})
    assert check_at_commit(tmp_path, sha, RELEASE, ours).ok


def test_a_replacement_object_cannot_stand_in_for_the_commit(tmp_path):
    then, now = commit(tmp_path, {CI: workflow("a/b@v1")}), commit(tmp_path, {CI: workflow(f"a/b@{SHA}")})
    git(tmp_path, "replace", then, now)
    assert check_at_commit(tmp_path, then, CI, PinPolicy()).exit_code == 1


def test_a_link_is_followed_within_the_commit_only(tmp_path):
    commit(tmp_path, {CI: workflow("./inside", "./outside"), "real.yml": composite("a/b@v1")})
    for folder, target in {"inside": "../real.yml", "outside": tmp_path / "real.yml"}.items():
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "action.yml").symlink_to(target)
    results = check_at_commit(tmp_path, commit(tmp_path), CI, PinPolicy()).results
    assert [(result.file, result.status) for result in results[2:]] == [
        ("inside/action.yml", "fail"),
        ("outside/action.yml", "unchecked"),
    ]


@pytest.mark.parametrize(
    ("folder", "revision", "name", "cause"),
    [
        ("clone", SHA, CI, "lacks commit"),
        ("clone", "main", CI, "no full commit SHA"),
        ("clone", None, CI, "has no such workflow"),
        ("clone", None, None, "has no workflow"),
        ("missing", None, CI, "is not a folder"),
        (".", None, CI, "not a git repository"),
    ],
)
def test_what_cannot_be_read_is_unchecked(tmp_path, folder, revision, name, cause):
    sha = commit(tmp_path / "clone", {"README.md": ""})
    (result,) = check_at_commit(tmp_path / folder, revision or sha, name, PinPolicy()).results
    assert result.status == "unchecked"
    assert cause in result.detail


def test_a_partial_clone_fetches_what_it_lacks_only_online(tmp_path, server):
    sha = server.commit("acme/hello", {CI: workflow("a/b@v1")})
    git(tmp_path, "clone", "--bare", "--filter=blob:none", f"{server.url}/acme/hello", ".")
    later = server.commit("acme/hello")
    server.requests.clear()
    assert [check_at_commit(tmp_path, at, CI, PinPolicy()).exit_code for at in (sha, later)] == [3, 3]
    assert server.requests == []
    assert check_at_commit(tmp_path, sha, CI, PinPolicy(), online=True).exit_code == 1


def test_a_repository_is_fetched_from_and_its_actions_are_checked_online(server):
    server.commit("a/b")
    then = server.commit("acme/hello", FILES)
    server.commit("acme/hello", {RELEASE: workflow(f"a/b@{SHA}")})
    source = Repository(server.url, "acme/hello")
    report = check_at_commit(source, then, RELEASE, PinPolicy(), online=True)
    assert [subject for _, _, subject in failures(report)] == [f"a/b@{SHA}", "c/d@v1"]
    assert check_at_commit(source, SHA, RELEASE, PinPolicy()).exit_code == 3


@pytest.mark.parametrize(("then", "now", "code"), [("v1", SHA, 1), (SHA, "v1", 0)])
def test_verify_judges_a_key_signed_release_by_its_commit_not_by_today(tmp_path, then, now, code):
    project = make_project(tmp_path, files={CI: workflow(f"a/b@{then}")}, build={"targets": ["linux-x64"]})
    release = project.build()
    commit(project.root, {CI: workflow(f"a/b@{now}")})
    outcome = project.relkit("verify", release, "--source", ".", "--format", "json").exits(code)
    assert [result["subject"] for result in outcome.json["results"] if result["check"] == "pin"] == [
        f"a/b@{then}"
    ]
