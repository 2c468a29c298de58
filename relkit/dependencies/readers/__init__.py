"""One module for each package manager. Its `FORMATS` say which files are its own, and how each is read.

Every reader is imported whenever a file's name is looked at, so each imports slow libraries only as it reads.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import TypeVar, cast

from relkit import git
from relkit.dependencies.dependency import Inventory
from relkit.dependencies.shape import MalformedError, Table, as_table, reading, tables
from relkit.git.tree import Tree
from relkit.system.files import label
from relkit.system.parsing import decode_text, parse_toml

Content = TypeVar("Content")

_DEVELOPMENT_WORD = re.compile(r"dev|devel|develop|development|tests?|testing|lint|docs?")


@dataclass(frozen=True, eq=False)
class FileFormat:
    """A kind of file that lists dependencies. Each pattern is for a whole name in lower case."""

    names: str
    """The pattern of the names that such a file has."""
    family: str
    """Shared by the manifests and lockfiles that go together."""
    read: Callable[[Path, Tree], Inventory] | None = None
    """None where relkit cannot read the format, so that such a file is `unchecked`."""
    is_manifest: bool = False
    ships: bool = True
    """Whether such a file beside relkit.toml goes into the SBOM by default."""
    mark: bytes = b""
    """If set, a file with one of these names but without these bytes is an ordinary file."""
    folder_names: str = ""
    """The pattern of FOLDER/NAME, where a folder tells what its files are."""
    named_suffixes: tuple[str, ...] = ()
    """A file that the user names is read as this format if it ends in one of these."""
    named_magic: tuple[bytes, ...] = ()
    """And one whose name tells nothing, if it starts with one of these."""
    lookalike: "Lookalike | None" = None
    lockfile: str = ""
    """A manifest's own lockfile, from its {name} or {stem}. If that is there, no other lockfile counts."""
    workspace_manifest: str = ""
    """The manifest that makes a folder below this lockfile a member of its workspace."""
    is_partial: bool = False
    """Whether this lockfile may be one of several, and so does not stand for the manifests beside it."""

    def own_lockfile(self, manifest: Path) -> Path | None:
        """Return where the lockfile of just this manifest would be, for the formats that have one."""
        if not self.lockfile:
            return None
        return manifest.with_name(self.lockfile.format(name=manifest.name, stem=manifest.stem))


@dataclass(frozen=True)
class Lookalike:
    """How a search tells a format by its content, under a name that any file may have."""

    suffixes: tuple[str, ...]
    mark: bytes
    """Bytes that every such file holds, so that git can find the candidates in a commit."""
    is_match: Callable[[bytes], bool]


def is_for_development(path: Path) -> bool:
    """Tell whether a file is named for development, as requirements-dev.txt and pylock.docs.toml are."""
    return any(map(_DEVELOPMENT_WORD.fullmatch, re.split(r"[-_.]", path.stem.lower())))


def folders_upwards(folder: Path) -> list[Path]:
    """List a folder and those above it, as far as the repository or, outside one, the current folder."""
    top = git.work_tree(folder) or Path.cwd()
    return [folder, *(parent for parent in folder.parents if parent.is_relative_to(top))]


def read_once(read: Callable[[Path, Tree], Content]) -> Callable[[Path, Tree], Content]:
    """Remember what a function makes of a path, for the files that all members of a workspace share.

    Each run has a tree of its own, and so sees the files afresh.
    """
    return cast(Callable[[Path, Tree], Content], lru_cache(maxsize=128)(read))


def read_text(path: Path, tree: Tree) -> str:
    """Read a text file, with a line feed for any kind of line ending."""
    return decode_text(tree.read(path), label(path)).replace("\r\n", "\n").replace("\r", "\n")


@read_once
def read_toml(path: Path, tree: Tree) -> Table:
    """Parse a manifest or a file of settings."""
    return parse_toml(tree.read(path), label(path))


@read_once
def read_yaml(path: Path, tree: Tree) -> Table:
    """Parse a file of settings, which may be empty."""
    from relkit.system.yaml_tree import parse_plain_yaml

    documents = parse_plain_yaml(decode_text(tree.read(path), label(path)), label(path))
    with reading(label(path)):
        return as_table(next(filter(None, documents), {}))


def parse_yaml_lockfile(content: str, file: str) -> list[Table]:
    """Parse the documents of a lockfile, of which there is at least one."""
    from relkit.system.yaml_tree import parse_plain_yaml

    documents = [as_table(document) for document in parse_plain_yaml(content, file) if document is not None]
    if not documents:
        raise MalformedError("the file is empty")
    return documents


def first_lines(data: bytes, key_line: re.Pattern[bytes]) -> dict[str, int]:
    """Return the first line of each key that the pattern's group finds, since parsers keep no lines."""
    lines: dict[str, int] = {}
    for number, match in enumerate(map(key_line.match, data.splitlines()), 1):
        if match:
            lines.setdefault(match[1].decode(errors="replace"), number)
    return lines


def read_toml_entries(path: Path, tree: Tree, key: str) -> tuple[Table, list[tuple[Table, int | None]]]:
    """Parse a lockfile. Return it, and each table of its array `key` with the line on which that starts."""
    data = tree.read(path)
    document = parse_toml(data, label(path))
    if not document:
        raise MalformedError("the file is empty")
    entries = tables(document, key)
    header = f"[[{key}]]".encode()
    lines = [number for number, line in enumerate(data.splitlines(), 1) if line.strip() == header]
    if len(lines) != len(entries):
        return document, [(entry, None) for entry in entries]
    return document, list(zip(entries, lines, strict=True))
