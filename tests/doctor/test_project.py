"""The checks of `relkit doctor` that need only the work tree."""

import pytest

from relkit.init.doctor import patterns
from relkit.provenance import keys
from tests.support.repositories import commit, git, write_files

OFFLINE = "unchecked settings acme/hello"


def local_findings(project):
    findings = project.findings("--offline")
    del findings[OFFLINE]
    return findings


def test_offline_asks_nobody_and_is_no_pass(project, github):
    outcome = project.configure().doctor("--offline").exits(3)
    passed = {result["check"] for result in outcome.json["results"] if result["status"] == "pass"}
    assert passed == {"plan", "workflows", "committed", "trust", "pin"}
    project.doctor("--offline", "--fix").exits(2)
    assert not github.server.requests


def test_a_stale_workflow_fails(project):
    workflow = project.configure().root / ".github/workflows/release.yml"
    commit(project.root, {workflow: workflow.read_text() + "# edited\n"})
    assert list(local_findings(project)) == ["fail workflows .github/workflows/release.yml"]


def test_what_a_tag_would_lack_fails_even_if_it_is_ignored_or_staged(project):
    git(project.configure().root, "rm", "--quiet", "--cached", "relkit.pub")
    commit(project.root, {".gitignore": "*.pub\n"})
    assert "would lack relkit.pub;" in local_findings(project)["fail committed HEAD"]
    git(project.root, "add", "--force", "relkit.pub")
    assert set(local_findings(project)) == {"fail committed HEAD", "warn committed the work tree"}


def test_a_missing_key_and_the_development_key_fail(project, monkeypatch):
    monkeypatch.setenv("RELKIT_CONFIG_DIR", str(project.env["RELKIT_CONFIG_DIR"]))
    project.configure(files={"relkit.pub": keys.development_key().public.pem})
    assert "development key" in local_findings(project)["fail trust relkit.pub"]
    (project.root / "relkit.pub").unlink()
    assert "relkit.pub" in local_findings(project)["fail trust relkit.toml"]


def test_only_the_pins_of_the_releasing_workflows_count(project):
    other = "on: push\njobs:\n  a:\n    runs-on: x\n    steps:\n      - uses: acme/other@v1\n"
    project.configure('setup = [{ uses = "acme/setup@v1" }]', files={".github/workflows/other.yml": other})
    assert list(local_findings(project)) == ["fail pin acme/setup@v1"]


def test_what_ships_is_audited(project):
    project.configure(audit="true", files={"package.json": '{"dependencies": {"left-pad": "1"}}'})
    assert "no lockfile holds it" in local_findings(project)["unchecked input pkg:npm/left-pad"]


def test_the_version_is_the_one_that_a_tag_would_release(project):
    project.configure(project='version-file = "VERSION"', files={"VERSION": "1.0.0"})
    git(project.root, "tag", "v1.0.0")
    commit(project.root, {"README": "later"})
    assert list(local_findings(project)) == ["warn version v1.0.0"]
    git(project.root, "tag", "v2.0.0")
    assert "disagree" in local_findings(project)["fail plan relkit.toml"]


def test_a_project_outside_git_fails_and_does_not_crash(project):
    git_folder = project.configure().root / ".git"
    git_folder.rename(project.root.parent / "moved")
    write_files(project.root, {"README": "no repository"})
    assert "commit the project first" in local_findings(project)["fail plan relkit.toml"]


@pytest.mark.parametrize(
    ("outer", "inner", "expected"),
    [
        ("v*", "v[0-9]*", True),
        ("*", "v[0-9]*", True),
        ("v[0-9]*", "v1.*", True),
        ("**/*", "cli/v[0-9]*", True),
        ("cli/*", "cli/v[0-9]*", True),
        ("*", "cli/v[0-9]*", False),
        ("v[0-9]*", "v*", False),
        ("v*.*.*", "v[0-9]*", False),
        ("main", "main*", False),
    ],
)
def test_one_pattern_covers_another(outer, inner, expected):
    assert patterns.covers(outer, inner) is expected
