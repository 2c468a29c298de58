"""Files as they are on disk, or as a commit has them, so that one reader serves both."""

import os
from collections.abc import Mapping, Set
from functools import cached_property
from pathlib import Path
from typing import Protocol

from relkit.git.commands import is_ignored, run_git, unignored_files, work_tree
from relkit.system.errors import IncompleteError, InputError
from relkit.system.files import MIB, format_size, is_inside, label, read_bytes

FILE_LIMIT = 64 * MIB


class Tree(Protocol):
    """A set of files. Each path is absolute, or relative to `root`."""

    root: Path

    @property
    def names(self) -> Set[str]:
        """The POSIX paths, from `root`, of all files that git does not ignore."""

    def files(self, folder: Path) -> list[Path]:
        """List all that is under a folder, less what git ignores."""

    def is_file(self, path: Path | str) -> bool:
        """Tell whether there is a file or a link at the path."""

    def read(self, path: Path | str, limit: int = FILE_LIMIT) -> bytes:
        """Read a file. A link is followed only within its repository."""


class DiskTree:
    """The files on disk."""

    def __init__(self, root: Path | None = None) -> None:
        self.root = root or Path.cwd()
        self._folders_without_links: set[str] = set()

    @cached_property
    def names(self) -> Set[str]:
        return frozenset(unignored_files(self.root))

    def files(self, folder: Path) -> list[Path]:
        if listed := unignored_files(folder):
            return [folder / name for name in listed]
        # Whoever names an ignored folder, such as release/, means what is in it.
        if is_ignored(folder):
            return sorted(path for path in folder.rglob("*") if path.is_file())
        return []

    def is_file(self, path: Path | str) -> bool:
        path = self.root / path
        return os.path.lexists(path) and not os.path.isdir(path)  # noqa: PTH112  (these never raise)

    def read(self, path: Path | str, limit: int = FILE_LIMIT) -> bytes:
        path = self.root / path
        self.require_within_repository(path)
        return read_bytes(path, limit)

    def require_within_repository(self, path: Path) -> None:
        """Refuse a path that leaves its repository through a link, be that the file or a folder above it.

        A pull request could otherwise have relkit read a secret, or rewrite a file elsewhere.
        """
        # Resolving the same folder for each of thousands of files would take a tenth of a check's time.
        folder = os.path.dirname(path)  # noqa: PTH120
        if folder in self._folders_without_links and not path.is_symlink():
            return
        real = Path(os.path.realpath(path))
        if real == path:
            self._folders_without_links.add(folder)
            return
        top = next((parent for parent in path.parents if (parent / ".git").exists()), None)
        top = work_tree(top or path.parent)
        if top and (not is_inside(path, top) or ".git" in real.relative_to(top).parts):
            raise InputError(f"{label(path)} is a link to a file outside the repository")


class CommitTree:
    """The files of one commit, in the clone at `root`. `env` is for git, which may have to fetch a file."""

    def __init__(self, root: Path, commit: str, env: Mapping[str, str] | None = None) -> None:
        self.root = root
        self.commit = commit
        self._env = env

    @cached_property
    def names(self) -> Set[str]:
        listing = self._git("ls-tree", "-r", "-z", "--full-tree", self.commit)
        entries = (entry.split(b"\t", 1) for entry in listing.split(b"\0") if entry)
        return dict.fromkeys(os.fsdecode(name) for about, name in entries if b" blob " in about).keys()

    def files(self, folder: Path) -> list[Path]:
        paths = (self.root / name for name in self.names)
        return [path for path in paths if path.is_relative_to(folder)]

    def is_file(self, path: Path | str) -> bool:
        return self._name(path) in self.names

    def read(self, path: Path | str, limit: int = FILE_LIMIT) -> bytes:
        name = self._name(path)
        question = os.fsencode(f"{self.commit}:{name}\n")
        match self._git("cat-file", "--batch-check", "--follow-symlinks", stdin=question).split():
            case [blob, b"blob", size] if size.isdigit():
                if int(size) > limit:
                    raise InputError(f"{name} is larger than the limit of {format_size(limit)}")
                return self._git("cat-file", "blob", blob.decode())
        raise InputError(f"{name} is not a file that can be read at commit {self.commit}")

    def _name(self, path: Path | str) -> str:
        path = Path(path)
        if path.is_relative_to(self.root):
            return path.relative_to(self.root).as_posix()
        return path.as_posix()

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        finished = run_git(*arguments, cwd=self.root, env=self._env, stdin=stdin)
        if finished.code != 0:
            raise IncompleteError(f"git cannot read commit {self.commit}: {finished.output}")
        return finished.stdout
