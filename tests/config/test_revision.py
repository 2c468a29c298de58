import pytest

from relkit.config.load import load_workspace
from relkit.config.revision import current_revision
from relkit.system.errors import UsageError
from tests.support.projects import make_project
from tests.support.repositories import git


def version_of(folder, tags=(), files=None, requested=None, **project):
    made = make_project(folder, tag=None, files=files, project=project)
    for tag in tags:
        git(made.root, "tag", tag)
    return str(current_revision(load_workspace(made.root), requested).version)


@pytest.mark.parametrize(
    ("tags", "expected"),
    [
        (["v1.2.0-rc.1", "v1.2.0", "v1.2.0-rc.2"], "1.2.0"),
        (["v1.2.0-rc.2", "v1.2.0-rc.10"], "1.2.0-rc.10"),
        (["v1", "v1.0", "v1.0.0", "nightly", "other/v9.0.0"], "1.0.0"),
    ],
)
def test_the_best_tag_at_head_gives_the_version(tmp_path, tags, expected):
    assert version_of(tmp_path, tags) == expected


def test_the_tag_that_started_the_run_wins_over_the_final_release(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_REF", "refs/tags/v1.2.0-rc.1")
    assert version_of(tmp_path, ["v1.2.0-rc.1", "v1.2.0"]) == "1.2.0-rc.1"


def test_the_option_wins_over_everything(tmp_path):
    assert version_of(tmp_path, ["v1.0.0"], requested="v2.0.0rc1") == "2.0.0rc1"


def test_with_a_prefix_only_matching_tags_count(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_REF", "refs/tags/v7.0.0")
    assert version_of(tmp_path, ["v7.0.0", "hello/v1.1.0", "lib/v3.0.0"], tag="{name}/v{version}") == "1.1.0"


@pytest.mark.parametrize(
    "files",
    [
        {"Cargo.toml": '[package]\nversion = "3.1.0"'},
        {"Cargo.toml": '\ufeff[workspace.package]\r\nversion = "3.1.0"\r\n'},
        {
            "a/Cargo.toml": "package.version.workspace = true",
            "Cargo.toml": 'workspace.package.version = "3.1.0"',
        },
        {"pyproject.toml": '[project]\nversion = "3.1.0"'},
        {"pyproject.toml": '[tool.poetry]\nversion = "3.1.0"'},
        {"package.json": '\ufeff{"version": "3.1.0"}'},
        {"VERSION": "v3.1.0\r\n"},
    ],
)
def test_a_version_file_gives_the_version(tmp_path, files):
    assert version_of(tmp_path, files=files, **{"version-file": next(iter(files))}) == "3.1.0"


def test_a_tag_and_a_file_may_differ_in_spelling(tmp_path):
    assert version_of(tmp_path, ["v1.0.0-rc.1"], {"V": "1.0.0rc1"}, **{"version-file": "V"}) == "1.0.0-rc.1"


@pytest.mark.parametrize(("started_by", "tags"), [("v1", ["v1"]), ("v1", ["v1.2.3"]), ("v1.2", ["v1.2.3"])])
def test_a_floating_tag_starts_no_release(tmp_path, monkeypatch, started_by, tags):
    monkeypatch.setenv("GITHUB_REF", f"refs/tags/{started_by}")
    with pytest.raises(UsageError, match=f"{started_by} is a floating tag"):
        version_of(tmp_path, tags)


@pytest.mark.parametrize(("tag", "stated"), [("v1.7", None), ("v20260101", None), ("v42", "42")])
def test_a_short_tag_that_follows_no_other_is_a_release(tmp_path, tag, stated):
    version_file = {"version-file": stated and "V"}
    assert version_of(tmp_path, [tag], {"V": stated or ""}, **version_file) == tag[1:]


@pytest.mark.parametrize(
    ("tags", "stated", "expected"),
    [
        (["v1", "v1.2", "v1.2.3", "v1.3.0-rc.1"], None, "1.2.4"),
        (["v1.2.3"], "1.2.3", "1.2.4"),
        (["v1.2.3"], "2.0.0-dev", "2.0.0"),
        ([], None, "0.0.1"),
    ],
)
def test_a_nightly_gets_the_next_version_and_the_commits_time(tmp_path, tags, stated, expected):
    template, version_file = "{next}-nightly.{time}.{count}", {"version-file": stated and "V"}
    found = version_of(tmp_path, tags, {"V": stated or ""}, template, **version_file)
    assert found == f"{expected}-nightly.20260102030405.1"


def test_a_shallow_clone_cannot_tell_the_next_version(tmp_path):
    source = make_project(tmp_path).root
    git(tmp_path, "clone", "--quiet", "--depth=1", source.as_uri(), "shallow")
    with pytest.raises(UsageError, match="shallow"):
        current_revision(load_workspace(tmp_path / "shallow"), "{next}-nightly.{day}")


def test_a_nightlys_tag_runs_ahead_of_the_version_file(tmp_path):
    tables = {"project": {"version-file": "V"}, "ci": {"nightly": {}}}
    made = make_project(tmp_path, files={"V": "1.0.0"}, tag="v1.0.1-nightly.5", **tables)
    assert current_revision(load_workspace(made.root), None).tag == "v1.0.1-nightly.5"


@pytest.mark.parametrize(
    ("tags", "files", "cause"),
    [
        ([], {}, "there is no version"),
        (["v1"], {}, "there is no version"),
        (["v1.0.0"], {"VERSION": "1.0.1"}, "disagree"),
        (["v1.0.0-1"], {"VERSION": "1.0.0"}, "the tag v1.0.0-1"),
        ([], {"pyproject.toml": '[project]\ndynamic = ["version"]'}, "pyproject.toml states no version"),
        ([], {"package.json": "[]"}, "package.json states no version"),
        ([], {"package.json": '{"version": "next"}'}, "package.json: 'next' is not a version"),
    ],
)
def test_an_unclear_version_is_an_error(tmp_path, tags, files, cause):
    with pytest.raises(UsageError, match=cause):
        version_of(tmp_path, tags, files, **{"version-file": next(iter(files), None)})
