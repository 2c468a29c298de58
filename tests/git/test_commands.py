import pytest

from relkit import git
from relkit.git.tree import CommitTree
from relkit.system.errors import InputError
from tests.support.repositories import commit, write_files


def test_a_hooks_variables_do_not_turn_git_to_another_repository(tmp_path, monkeypatch):
    commit(tmp_path / "hooked", {"theirs": ""})
    head = commit(tmp_path / "asked", {"ours": ""})
    monkeypatch.setenv("GIT_DIR", str(tmp_path / "hooked/.git"))
    monkeypatch.setenv("GIT_WORK_TREE", str(tmp_path / "hooked"))
    monkeypatch.setenv("GIT_INDEX_FILE", str(tmp_path / "hooked/.git/index"))
    assert git.resolve_commit("HEAD", tmp_path / "asked") == head
    assert git.unignored_files(tmp_path / "asked") == ["ours"]


def test_unignored_files_are_those_on_disk_that_git_does_not_ignore(tmp_path):
    commit(tmp_path, {".gitignore": "*.log", "kept": "", "deleted": ""})
    (tmp_path / "deleted").unlink()
    write_files(tmp_path, {"neu/grüße": "", "build.log": ""})
    assert git.unignored_files(tmp_path) == [".gitignore", "kept", "neu/grüße"]


def test_the_limit_on_a_file_at_a_commit_holds_for_a_links_target(tmp_path):
    (tmp_path / "link").symlink_to("large")
    (tmp_path / "outward").symlink_to("../elsewhere")
    head = commit(tmp_path, {"large": "x" * 100})
    assert CommitTree(tmp_path, head).read("link", 100) == b"x" * 100
    with pytest.raises(InputError, match="link is larger than the limit of 99 bytes"):
        CommitTree(tmp_path, head).read("link", 99)
    for path in ("outward", "absent"):
        with pytest.raises(InputError, match="not a file that can be read"):
            CommitTree(tmp_path, head).read(path, 100)


@pytest.mark.parametrize("folder", ["app", "app/below"])
def test_a_repository_that_is_committed_to_another_cannot_run_a_program(tmp_path, folder):
    settings = "[core]\nrepositoryformatversion = 0\nbare = false\nworktree = .\n"
    settings += f'fsmonitor = "touch {tmp_path}/ran"\n'
    planted = {
        "HEAD": "ref: refs/heads/main\n",
        "objects/x": "",
        "refs/x": "",
        "below/x": "",
        "config": settings,
    }
    commit(tmp_path / "project", {f"app/{name}": text for name, text in planted.items()})
    with pytest.raises(InputError, match="relkit runs no git there"):
        git.unignored_files(tmp_path / "project" / folder)
    assert "app/HEAD" in git.unignored_files(tmp_path / "project")
    assert not (tmp_path / "ran").exists()
