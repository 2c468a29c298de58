import pytest

from relkit.git.tree import DiskTree
from relkit.system.errors import InputError


@pytest.mark.parametrize("name", ["file-link", "folder-link/secret", "into-git"])
def test_a_link_is_followed_only_within_the_repository(tmp_path, name):
    root = tmp_path / "repository"
    for path in (root / ".git/config", root / "real", tmp_path / "outside/secret"):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(path.name)
    links = {
        "inside": "real",
        "file-link": "../outside/secret",
        "folder-link": "../outside",
        "into-git": ".git/config",
    }
    for link, target in links.items():
        (root / link).symlink_to(target)
    assert DiskTree(root).read("inside") == b"real"
    with pytest.raises(InputError, match="outside the repository"):
        DiskTree(root).read(name)
