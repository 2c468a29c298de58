"""Files as they are on disk, or as a commit has them, so that one reader serves both."""

import os
from functools import cached_property
from pathlib import Path
from typing import Protocol

from relkit import git
from relkit.system.errors import InputError
from relkit.system.files import MIB, read_bytes

FILE_LIMIT = 64 * MIB


class Tree(Protocol):
    """Paths are absolute."""

    def files(self, folder: Path) -> list[Path]:
        """All that is under a folder, less what git ignores."""

    def is_file(self, path: Path) -> bool: ...

    def read(self, path: Path) -> bytes: ...


def absolute(path: Path) -> Path:
    """With no `..`, and with links left as they are."""
    return Path(os.path.normpath(path.absolute()))


def is_inside(path: Path, folder: Path) -> bool:
    """With links followed. `Path.resolve` would raise on a loop of them."""
    return Path(os.path.realpath(path)).is_relative_to(folder)


def label(path: Path) -> str:
    """How a report names a file."""
    here = Path.cwd()
    return (path.relative_to(here) if path.is_relative_to(here) else path).as_posix()


class DiskTree:
    def files(self, folder: Path) -> list[Path]:
        if listed := git.unignored_files(folder):
            return [folder / name for name in listed]
        # Whoever names an ignored folder, such as release/, means what is in it.
        is_ignored = git.work_tree(folder) and git.run_git("check-ignore", "-q", ".", cwd=folder).code == 0
        return sorted(path for path in folder.rglob("*") if path.is_file()) if is_ignored else []

    def is_file(self, path: Path) -> bool:
        return os.path.lexists(path) and not os.path.isdir(path)  # noqa: PTH112  (these never raise)

    def read(self, path: Path) -> bytes:
        # A link in a pull request must not have relkit read a secret, and take its words for packages.
        if (top := git.work_tree(path.parent)) and not is_inside(path, top):
            raise InputError(f"{label(path)} is a link to a file outside the repository")
        return read_bytes(path, FILE_LIMIT)


class CommitTree:
    def __init__(self, top: Path, commit: str) -> None:
        self.top = top
        self.commit = commit

    @cached_property
    def _paths(self) -> dict[Path, None]:
        listing = git.git("ls-tree", "-r", "-z", "--full-tree", self.commit, cwd=self.top)
        entries = (entry.split("\t", 1) for entry in listing.split("\0") if entry)
        return dict.fromkeys(self.top / name for about, name in entries if " blob " in about)

    def files(self, folder: Path) -> list[Path]:
        return [path for path in self._paths if path.is_relative_to(folder)]

    def is_file(self, path: Path) -> bool:
        return path in self._paths

    def read(self, path: Path) -> bytes:
        if path not in self._paths:
            raise InputError(f"{label(path)} is not in commit {self.commit}")
        return git.read_at_commit(self.top, self.commit, path.relative_to(self.top).as_posix(), FILE_LIMIT)
