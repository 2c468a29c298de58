"""Where the workflows get relkit."""

import json
from types import SimpleNamespace

import pytest

from relkit.init import relkit_source as sources
from relkit.system.errors import UsageError
from relkit.workflows import source
from tests.support.commands import relkit
from tests.support.git_server import GitServer
from tests.support.repositories import commit, git
from tests.support.scaffolds import new_project

COMMIT = "a1" * 20
URL = "https://example.com/acme/relkit"


def relkit_source(given):
    return sources.find_relkit_source(given).address


@pytest.fixture
def installed(monkeypatch):
    def installed(record):
        found = SimpleNamespace(read_text=lambda _name: record and json.dumps(record))
        monkeypatch.setattr(source, "distribution", lambda _name: found)
        monkeypatch.setattr(sources, "distribution", lambda _name: found)
        return sources.find_relkit_source(None)

    return installed


@pytest.mark.parametrize(
    "address",
    [URL, f"git+{URL}.git", "git+ssh://git@example.com/acme/relkit", "git@example.com:acme/relkit.git"],
)
def test_a_full_commit_needs_no_network(address):
    assert relkit_source(f"{address}@{COMMIT.upper()}") == f"{URL}@{COMMIT}"


def test_a_tag_or_branch_is_resolved_to_its_commit(tmp_path):
    with GitServer(tmp_path) as server:
        tagged = server.commit("acme/relkit")
        git(tmp_path / "acme/relkit", "tag", "--annotate", "--message", "Release", "v1.0.0")
        head = server.commit("acme/relkit", {"later": ""})
        url = f"{server.url}/acme/relkit"
        assert relkit_source(f"{url}@v1.0.0") == f"{url}@{tagged}"
        assert relkit_source(f"{url}@main") == relkit_source(url) == f"{url}@{head}"
        with pytest.raises(UsageError, match="not one branch or tag"):
            relkit_source(f"{url}@missing")


def test_a_folder_serves_for_a_trial(tmp_path):
    head = commit(tmp_path)
    assert relkit_source(str(tmp_path)) == f"{tmp_path.as_uri()}@{head}"


@pytest.mark.parametrize(
    "given", ["", "relkit", f"http://example.com/relkit@{COMMIT}", "--upload-pack=x", "@"]
)
def test_any_other_source_is_refused(given):
    with pytest.raises(UsageError, match="HTTPS git URL"):
        relkit_source(given)


def test_an_install_from_git_gives_its_commit_and_no_login(installed):
    record = {"url": "https://me:word@example.com/acme/relkit.git", "vcs_info": {"commit_id": COMMIT}}
    assert installed(record) == sources.RelkitSource(f"{URL}@{COMMIT}")


def test_an_install_from_a_clone_gives_its_commit_once_that_is_pushed(installed, tmp_path):
    head = commit(tmp_path)
    git(tmp_path, "remote", "add", "origin", URL)
    git(tmp_path, "update-ref", "refs/remotes/origin/main", head)
    record = {"url": tmp_path.as_uri(), "dir_info": {"editable": True}}
    assert installed(record) == sources.RelkitSource(f"{URL}@{head}")
    unpushed = commit(tmp_path, {"unpushed": ""})
    assert installed(record).address == f"{URL}@{unpushed}"
    assert "push it there" in installed(record).step


def test_a_clone_with_no_public_origin_is_pinned_as_a_folder_and_gets_a_step(installed, tmp_path):
    head = commit(tmp_path)
    git(tmp_path, "remote", "add", "origin", "/srv/relkit")
    found = installed({"url": tmp_path.as_uri(), "dir_info": {}})
    assert found.address == f"{tmp_path.as_uri()}@{head}"
    assert "hosted runner cannot reach" in found.step


@pytest.mark.parametrize("record", [None, {"url": f"{URL}.whl", "archive_info": {}}, {"url": "file:///gone"}])
def test_any_other_install_never_falls_back_to_the_name_on_pypi(installed, record, tmp_path):
    assert installed(record).address is None
    root = new_project(tmp_path, {"bin/hello": "#!/bin/sh\n"})
    assert "No workflow is written" in relkit("init", "--public", cwd=root).exits(0).stdout
    assert not (root / ".github").exists()
    assert "relkit-source" in relkit("generate", cwd=root).exits(2).stderr
