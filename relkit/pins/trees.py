"""A repository's files, as they are on disk or as they were at a commit."""

import os
import posixpath
from collections.abc import Mapping, Set
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

from relkit import git
from relkit.system.errors import IncompleteError
from relkit.system.files import read_bytes
from relkit.system.yaml_tree import SIZE_LIMIT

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
        listing = ("ls-tree", "-r", "-z", "--full-tree", "--name-only", self.commit)
        finished = git.run_git(*listing, cwd=self.clone, env=self.env)
        if finished.code != 0:
            raise IncompleteError(f"git cannot read commit {self.commit}: {finished.output}")
        return frozenset(os.fsdecode(finished.stdout).split("\0")) - {""}

    def read(self, path: str) -> bytes:
        return git.read_at_commit(self.clone, self.commit, path, SIZE_LIMIT, self.env)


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
