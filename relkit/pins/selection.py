"""Which files the paths on a command line stand for."""

import os
import posixpath
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from relkit import git
from relkit.config.location import find_config
from relkit.git.tree import DiskTree
from relkit.pins.judge import Exceptions
from relkit.pins.trees import WORKFLOWS, is_action_file, is_yaml
from relkit.system.errors import UsageError


@dataclass(frozen=True)
class Selection:
    """The chosen files of one repository."""

    tree: DiskTree
    exceptions: Exceptions
    files: tuple[str, ...]
    empty_folders: tuple[Path, ...]
    only_named_files: bool
    prefix: str
    """Goes before each file's name, to tell several repositories apart."""


def select(paths: Sequence[Path]) -> list[Selection]:
    """No path means the repository around the current folder."""
    by_root: dict[Path, list[Path]] = {}
    for path in paths or [git.work_tree(Path.cwd()) or Path.cwd()]:
        if not path.exists():
            raise UsageError(f"{path} does not exist; name a repository, a workflow or an action.yml")
        real = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
        by_root.setdefault(_root(real), []).append(real)
    return [_select_in(root, own, _prefix(root) if len(by_root) > 1 else "") for root, own in by_root.items()]


def _root(path: Path) -> Path:
    folder = path if path.is_dir() else path.parent
    if (folder / ".github").is_dir():
        return folder
    top = git.work_tree(folder)
    owners = (parent.parent for parent in (folder, *folder.parents) if parent.name == ".github")
    return next((owner for owner in owners if not top or owner.is_relative_to(top)), top or folder)


def _prefix(root: Path) -> str:
    shown = root.relative_to(Path.cwd()) if root.is_relative_to(Path.cwd()) else root
    return "" if shown == Path(os.curdir) else f"{shown.as_posix()}/"


def _select_in(root: Path, paths: list[Path], prefix: str) -> Selection:
    tree = DiskTree(root)
    found = {
        path: _in_folder(tree, path) if path.is_dir() else [path.relative_to(root).as_posix()]
        for path in paths
    }
    return Selection(
        tree,
        _exceptions(root),
        files=tuple(dict.fromkeys(file for files in found.values() for file in files)),
        empty_folders=tuple(path for path, files in found.items() if not files),
        only_named_files=not any(path.is_dir() for path in paths),
        prefix=prefix,
    )


def _exceptions(root: Path) -> Exceptions:
    # In a monorepo, the project that relkit is run in has the config.
    folder = Path.cwd() if git.work_tree(Path.cwd()) == root else root
    if find_config(folder) is None:
        return ()
    from relkit.config.load import load_settings

    return load_settings(folder).pins.ignore


def _in_folder(tree: DiskTree, folder: Path) -> list[str]:
    inside = "" if folder == tree.root else f"{folder.relative_to(tree.root).as_posix()}/"

    def is_workflow(file: str) -> bool:
        in_this_folder = "/" not in file.removeprefix(inside)
        in_usual_place = f"/{posixpath.dirname(file)}".endswith(f"/{WORKFLOWS}")
        return in_usual_place or (in_this_folder and folder.name == "workflows")

    candidates = (file for file in tree.names if file.startswith(inside) and is_yaml(file))
    return sorted(file for file in candidates if is_action_file(file) or is_workflow(file))
