"""A repository's files, as they are on disk or as they were at a commit."""

import os
import posixpath
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

from relkit.pins.yaml_tree import SIZE_LIMIT
from relkit.system import git
from relkit.system.errors import IncompleteError, InputError
from relkit.system.files import format_size, read_bytes

WORKFLOWS = ".github/workflows"
# In the order in which the runner looks for them.
ACTION_FILES = ("action.yml", "action.yaml")
_DOCKERFILES = ("Dockerfile", "dockerfile")


class Tree(Protocol):
    @property
    def files(self) -> Set[str]: ...

    def read(self, path: str) -> bytes: ...


@dataclass(frozen=True)
class WorkTree:
    root: Path

    @cached_property
    def files(self) -> Set[str]:
        return frozenset(git.unignored_files(self.root))

    def read(self, path: str) -> bytes:
        return read_bytes(self.root / path, SIZE_LIMIT)


@dataclass(frozen=True)
class CommitTree:
    clone: Path
    commit: str
    env: Mapping[str, str] = field(default_factory=dict)

    @cached_property
    def files(self) -> Set[str]:
        listed = self._git("ls-tree", "-r", "-z", "--full-tree", "--name-only", self.commit)
        return frozenset(os.fsdecode(listed).split("\0")) - {""}

    def read(self, path: str) -> bytes:
        name = os.fsencode(f"{self.commit}:{path}\n")
        match self._git("cat-file", "--batch-check", "--follow-symlinks", stdin=name).split():
            case [blob, b"blob", size] if size.isdigit():
                if int(size) > SIZE_LIMIT:
                    raise InputError(f"{path} is larger than the limit of {format_size(SIZE_LIMIT)}")
                return self._git("cat-file", "blob", blob.decode())
        raise InputError(f"{path} is not a file that can be read at commit {self.commit}")

    def _git(self, *arguments: str, stdin: bytes = b"") -> bytes:
        finished = git.run_git(*arguments, cwd=self.clone, env=self.env, stdin=stdin)
        if finished.code != 0:
            raise IncompleteError(f"git cannot read commit {self.commit}: {finished.output}")
        return finished.stdout


def is_yaml(path: str) -> bool:
    return path.lower().endswith((".yml", ".yaml"))


def is_action_file(path: str) -> bool:
    return posixpath.basename(path).lower() in ACTION_FILES


def called_file(tree: Tree, path: str, *, is_workflow: bool) -> str | None:
    """The file that the runner reads for a call to `path`."""
    names = ("",) if is_workflow else ACTION_FILES + _DOCKERFILES
    candidates = (posixpath.normpath(posixpath.join(path, name)) for name in names)
    return next((candidate for candidate in candidates if candidate in tree.files), None)


def is_dockerfile(path: str) -> bool:
    return posixpath.basename(path) in _DOCKERFILES
