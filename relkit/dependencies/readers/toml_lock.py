"""What the lockfiles in TOML have in common."""

from pathlib import Path

from relkit.dependencies.shape import MalformedError, Table, tables
from relkit.git.tree import Tree
from relkit.system.files import label
from relkit.system.parsing import parse_toml


def read_toml(path: Path, tree: Tree) -> Table:
    return parse_toml(tree.read(path), label(path))


def read_entries(path: Path, tree: Tree, key: str) -> tuple[Table, list[tuple[Table, int | None]]]:
    """The document, and each table of its array `key` with the line on which that starts."""
    data = tree.read(path)
    document = parse_toml(data, label(path))
    if not document:
        raise MalformedError("the file is empty")
    entries = tables(document, key)
    header = f"[[{key}]]".encode()
    lines = [number for number, line in enumerate(data.splitlines(), 1) if line.strip() == header]
    told = len(lines) == len(entries)
    return document, [(entry, lines[index] if told else None) for index, entry in enumerate(entries)]
