"""uv.lock, and the lockfile that uv writes beside a script."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from relkit.dependencies.addresses import PackageSource
from relkit.dependencies.dependency import Dependency, Inventory, Package, Skipped
from relkit.dependencies.ecosystems import PYPI
from relkit.dependencies.graph import LockGraph
from relkit.dependencies.manifests import with_overrides
from relkit.dependencies.readers import FileFormat, read_toml_entries
from relkit.dependencies.readers.pyproject import uv_overrides
from relkit.dependencies.readers.python import PythonIndexes, repository_indexes, with_files
from relkit.dependencies.shape import MalformedError, Table, required_text, table, tables, text, texts
from relkit.git.tree import Tree
from relkit.system.errors import InputError
from relkit.system.files import label

_OWN_SOURCES = {"editable", "virtual", "directory"}


class _UvEdges:
    """Finds the entries that an edge leads to. An entry's key is its number, with `[extra]` for an extra."""

    def __init__(self, entries: list[Table], graph: LockGraph) -> None:
        self._entries = entries
        self._graph = graph
        for number, entry in enumerate(entries):
            graph.register(_name(entry), str(number))

    def targets(self, edges: list[Table]) -> list[str]:
        keys = []
        for edge in edges:
            found = [key for key in self._graph.keys_named(_name(edge)) if self._fits(edge, key)]
            keys += found or [self._graph.add_missing(_name(edge))]
            extras = set(texts(edge, "extra"))
            for key in found:
                offered = table(self._entries[int(key)], "optional-dependencies")
                keys += [f"{key}[{extra}]" for extra in extras & offered.keys()]
        return list(dict.fromkeys(keys))

    def targets_by_group(self, entry: Table, key: str) -> dict[str, list[str]]:
        groups = table(entry, key)
        return {group: self.targets(tables(groups, group)) for group in groups}

    def _fits(self, edge: Table, key: str) -> bool:
        entry = self._entries[int(key)]
        return all(edge[field] == entry.get(field) for field in ("version", "source") if field in edge)


def read(path: Path, tree: Tree) -> Inventory:
    """Read the packages of every platform, with their graph."""
    document, entries = read_toml_entries(path, tree, "package")
    if document.get("version") != 1:
        raise MalformedError("relkit reads only version 1 of this format")
    file, indexes = label(path), repository_indexes(path.parent, tree)
    graph = LockGraph(file, PYPI)
    edges = _UvEdges([entry for entry, _ in entries], graph)

    member_needs: dict[str, list[str]] = {}
    for number, (entry, line) in enumerate(entries):
        needs = edges.targets(tables(entry, "dependencies"))
        extras = edges.targets_by_group(entry, "optional-dependencies")
        if _OWN_SOURCES & table(entry, "source").keys():
            needs += [key for keys in extras.values() for key in keys]
            groups = edges.targets_by_group(entry, "dev-dependencies")
            development_needs = [key for keys in groups.values() for key in keys]
            graph.add_member(str(number), _name(entry), needs, development_needs)
            if _is_in_workspace(entry, document):
                member_needs[_name(entry)] = needs + development_needs
            continue
        package = _package(entry, indexes, file, line)
        graph.add_package(str(number), package, needs)
        # An extra is an entry of its own, since it may be only development that asks for it.
        for extra, keys in extras.items():
            graph.add_package(f"{number}[{extra}]", package, keys)

    chosen = {member: graph.choices(keys) for member, keys in member_needs.items()}
    inventory = replace(graph.inventory(), chosen=chosen)
    if path.name == "uv.lock":
        # A pyproject.toml that cannot be read has a result of its own.
        with suppress(InputError, MalformedError):
            return with_overrides(
                inventory, uv_overrides(path.with_name("pyproject.toml"), tree), replace_wanted=False
            )
    return inventory


def _name(entry: Table) -> str:
    return PYPI.canonical(required_text(entry, "name"))


def _is_in_workspace(entry: Table, document: Table) -> bool:
    """Of a folder that is only a dependency, uv locks just the extras that are asked for."""
    return "." in table(entry, "source").values() or _name(entry) in texts(
        table(document, "manifest"), "members"
    )


def _package(entry: Table, indexes: PythonIndexes, file: str, line: int | None) -> Package:
    source, version = _source(table(entry, "source")), text(entry, "version")
    if not version:
        return Skipped("the lockfile gives no version", file, line, PYPI, _name(entry), source)
    files = (table(entry, "sdist"), *tables(entry, "wheels"))
    hashes = tuple(filter(None, (text(stated, "hash") for stated in files)))
    package = Dependency(PYPI, _name(entry), version, file, line, indexes.real_source(source), hashes=hashes)
    return with_files(package, (text(stated, "url") or text(stated, "path") for stated in files))


def _source(source: Table) -> PackageSource:
    if "://" in text(source, "registry"):
        return PackageSource.registry(PYPI, text(source, "registry"))
    if address := text(source, "git"):
        return PackageSource.locked_git(address)
    return PackageSource.file(text(source, "url"))


FORMATS = (
    FileFormat(r"uv\.lock", "python", read, workspace_manifest="pyproject.toml"),
    FileFormat(r".+\.py\.lock", "python-script-lock", read),
)
