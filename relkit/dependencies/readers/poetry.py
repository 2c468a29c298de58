"""poetry.lock. Its direct dependencies, and in some versions its groups, come from pyproject.toml."""

from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from relkit.dependencies.dependency import Dependency, Inventory
from relkit.dependencies.ecosystems import PYPI
from relkit.dependencies.graph import Node, assemble
from relkit.dependencies.readers import pyproject
from relkit.dependencies.readers.toml_lock import read_entries
from relkit.dependencies.shape import (
    MalformedError,
    Table,
    reading,
    required_text,
    table,
    tables,
    text,
    texts,
)
from relkit.dependencies.source import Source
from relkit.git.tree import Tree
from relkit.system.files import label


def read(path: Path, tree: Tree) -> Inventory:
    document, entries = read_entries(path, tree, "package")
    if not table(document, "metadata"):
        raise MalformedError("it has no [metadata], so it is cut short; run `poetry lock`")
    named: dict[str, list[str]] = defaultdict(list)
    for index, (entry, _) in enumerate(entries):
        named[_name(entry)].append(str(index))

    def targets(names: list[str]) -> list[str]:
        return [key for name in names for key in named.get(PYPI.canonical(name), ())]

    file = label(path)
    nodes = {}
    for index, (entry, line) in enumerate(entries):
        is_own = text(table(entry, "source"), "type") == "directory"
        content = _name(entry) if is_own else _package(entry, document, file, line)
        nodes[str(index)] = Node(content, targets(list(table(entry, "dependencies"))))

    if tree.is_file(manifest := path.with_name("pyproject.toml")):
        with reading(label(manifest)):
            project = pyproject.read(manifest, tree)
        nodes["project"] = Node(
            next(iter(project.members), "."),
            targets([each.name for each in project.skipped if each.name and not each.development]),
            targets([each.name for each in project.skipped if each.name and each.development]),
        )
    inventory = assemble(file, nodes)
    if not any("groups" in entry or "category" in entry for entry, _ in entries):
        return inventory
    # Where the lockfile states groups, Poetry installs by those and not by the graph.
    shipped = {(_name(entry), required_text(entry, "version")) for entry, _ in entries if _is_shipped(entry)}
    stated = (
        replace(each, development=(each.name, each.version) not in shipped) for each in inventory.dependencies
    )
    return replace(inventory, dependencies=tuple(stated))


def _name(entry: Table) -> str:
    return PYPI.canonical(required_text(entry, "name"))


def _is_shipped(entry: Table) -> bool:
    return "main" in (texts(entry, "groups") or [text(entry, "category") or "main"])


def _package(entry: Table, document: Table, file: str, line: int | None) -> Dependency:
    files = tables(entry, "files") or tables(table(document, "metadata", "files"), text(entry, "name"))
    hashes = tuple(filter(None, (text(each, "hash") for each in files)))
    source = _source(table(entry, "source"))
    return Dependency(PYPI, _name(entry), required_text(entry, "version"), file, line, source, hashes=hashes)


def _source(source: Table) -> Source:
    kind, url = text(source, "type"), text(source, "url")
    if kind == "git":
        locked, requested = text(source, "resolved_reference"), text(source, "reference")
        return Source.repository(url, locked=locked or requested, requested=requested)
    return Source.file(url) if kind in ("url", "file") else Source.registry(PYPI, url)
