"""uv.lock"""

from collections import defaultdict
from pathlib import Path
from urllib.parse import parse_qsl

from relkit.dependencies.dependency import Dependency, Inventory, Package, Skipped
from relkit.dependencies.ecosystems import PYPI
from relkit.dependencies.graph import Node, assemble
from relkit.dependencies.readers.toml_lock import read_entries
from relkit.dependencies.shape import MalformedError, Table, required_text, table, tables, text, texts
from relkit.dependencies.source import Source
from relkit.git.tree import Tree
from relkit.system.files import label

_OWN_SOURCES = {"editable", "virtual", "directory"}


def read(path: Path, tree: Tree) -> Inventory:
    document, entries = read_entries(path, tree, "package")
    if document.get("version") != 1:
        raise MalformedError("relkit reads only version 1 of this format")
    named: dict[str, list[tuple[int, Table]]] = defaultdict(list)
    for index, (entry, _) in enumerate(entries):
        named[_name(entry)].append((index, entry))

    def targets(edges: list[Table]) -> list[str]:
        return [
            f"{index}{suffix}"
            for edge in edges
            for index, entry in named.get(_name(edge), ())
            if all(edge[key] == entry.get(key) for key in ("version", "source") if key in edge)
            for suffix in ("", *(f"[{extra}]" for extra in texts(edge, "extra")))
        ]

    def grouped(entry: Table, key: str) -> dict[str, list[str]]:
        groups = table(entry, key)
        return {group: targets(tables(groups, group)) for group in groups}

    file = label(path)
    nodes = {}
    for index, (entry, line) in enumerate(entries):
        needs, extras = targets(tables(entry, "dependencies")), grouped(entry, "optional-dependencies")
        if _OWN_SOURCES & table(entry, "source").keys():
            optional = [key for keys in extras.values() for key in keys]
            development = [key for keys in grouped(entry, "dev-dependencies").values() for key in keys]
            nodes[str(index)] = Node(_name(entry), needs + optional, development)
        else:
            package = _package(entry, file, line)
            nodes[str(index)] = Node(package, needs)
            # An extra is a node of its own, since it may be only development that asks for it.
            nodes |= {f"{index}[{extra}]": Node(package, keys) for extra, keys in extras.items()}
    return assemble(file, nodes)


def _name(entry: Table) -> str:
    return PYPI.canonical(required_text(entry, "name"))


def _package(entry: Table, file: str, line: int | None) -> Package:
    source = _source(table(entry, "source"))
    if not (version := text(entry, "version")):
        return Skipped("the lockfile gives no version", file, line, PYPI, _name(entry), source)
    hashes = (text(each, "hash") for each in (table(entry, "sdist"), *tables(entry, "wheels")))
    return Dependency(PYPI, _name(entry), version, file, line, source, hashes=tuple(filter(None, hashes)))


def _source(source: Table) -> Source:
    if "://" in (registry := text(source, "registry")):
        return Source.registry(PYPI, registry)
    if address := text(source, "git"):
        url, _, commit = address.partition("#")
        requested = dict(parse_qsl(url.partition("?")[2])).get("rev", "")
        return Source.repository(url, locked=commit, requested=requested)
    return Source.file(text(source, "url"))
