"""poetry.lock. Its direct dependencies, and in some versions its groups, come from pyproject.toml."""

import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from relkit.dependencies.addresses import PackageSource, SourceKind
from relkit.dependencies.dependency import Dependency, Inventory, Package
from relkit.dependencies.ecosystems import PYPI
from relkit.dependencies.graph import LockGraph
from relkit.dependencies.readers import FileFormat, read_toml_entries
from relkit.dependencies.readers.pyproject import project_beside
from relkit.dependencies.readers.python import PythonIndexes, can_apply, repository_indexes, with_files
from relkit.dependencies.shape import (
    MalformedError,
    Table,
    one_or_many,
    required_text,
    table,
    tables,
    text,
    texts,
)
from relkit.dependencies.version_ranges import admits, from_poetry
from relkit.git.tree import Tree
from relkit.system.files import label

_EXTRA = re.compile(r"""extra\s*==\s*["']([\w.-]+)["']""")
_ALWAYS = ""


class _PoetryEdges:
    """Finds the entries that an edge leads to. An entry's key is its number, with `[extra]` for an extra."""

    def __init__(self, entries: list[Table], graph: LockGraph, project: Inventory, pythons: str) -> None:
        self._entries = entries
        self._graph = graph
        self._project = project
        self._pythons = pythons
        for number, entry in enumerate(entries):
            graph.register(_name(entry), str(number))

    def targets(self, name: str, versions: str, extras: Iterable[str]) -> list[str]:
        keys = self._graph.keys_named(name)
        if len(keys) > 1:
            keys = [key for key in keys if admits(PYPI, versions, self._version(key))] or keys
        return keys + [f"{key}[{PYPI.canonical(extra)}]" for key in keys for extra in set(extras)]

    def needs_by_extra(self, entry: Table) -> dict[str, list[str]]:
        """Return what an entry always needs, and what each of its extras adds."""
        needs: dict[str, list[str]] = defaultdict(list)
        for stated_name, constraints in table(entry, "dependencies").items():
            name = PYPI.canonical(stated_name)
            for edge in map(_as_details, one_or_many(constraints)):
                keys = self.targets(name, from_poetry(text(edge, "version")), texts(edge, "extras"))
                if not keys and self._must_be_held(name, edge, entry):
                    keys = [self._graph.add_missing(name)]
                for extra in _extras_that_need(edge):
                    needs[extra] += keys
        return needs

    def _must_be_held(self, name: str, edge: Table, entry: Table) -> bool:
        """Poetry leaves out the project itself, and what no supported platform and Python needs."""
        if name in self._project.members or edge.get("optional"):
            return False
        marker = text(edge, "markers")
        if not marker:
            return True
        # Only a lockfile with groups says whether the entry itself is for every platform.
        is_unconditional = "groups" in entry and "markers" not in entry
        return is_unconditional and "extra" not in marker and can_apply(marker, self._pythons)

    def _version(self, key: str) -> str:
        return text(self._entries[int(key)], "version")


def read(path: Path, tree: Tree) -> Inventory:
    """Read the packages of every platform, with their graph."""
    document, entries = read_toml_entries(path, tree, "package")
    if not table(document, "metadata"):
        raise MalformedError("it has no [metadata], so it is cut short; run `poetry lock`")
    file, indexes = label(path), repository_indexes(path.parent, tree)
    project = project_beside(path, tree)
    pythons = from_poetry(text(table(document, "metadata"), "python-versions"))
    graph = LockGraph(file, PYPI)
    edges = _PoetryEdges([entry for entry, _ in entries], graph, project or Inventory(file), pythons)

    for number, (entry, line) in enumerate(entries):
        needs, groups = edges.needs_by_extra(entry), _groups(entry)
        development = bool(groups) and "main" not in groups
        if text(table(entry, "source"), "type") == "directory":
            all_needs = [key for keys in needs.values() for key in keys]
            graph.add_member(str(number), _name(entry), all_needs, development=development)
            continue
        package = replace(_package(entry, document, indexes, file, line), development=development)
        # Poetry installs the main group whether or not the graph leads to all of it.
        graph.add_package(str(number), package, needs.pop(_ALWAYS, []), always_installed="main" in groups)
        for extra, keys in needs.items():
            graph.add_package(f"{number}[{extra}]", replace(package, development=True), keys)

    if project:
        _add_project(project, graph, edges)
    return graph.inventory()


def _add_project(project: Inventory, graph: LockGraph, edges: _PoetryEdges) -> None:
    needs: list[str] = []
    development_needs: list[str] = []
    for requirement in project.skipped:
        if requirement.name is None or requirement.wanted.for_build:
            continue
        keys = edges.targets(requirement.name, requirement.wanted.versions, requirement.wanted.extras)
        if requirement.development:
            development_needs += keys
        else:
            needs += keys
    graph.add_member("project", next(iter(project.members), "."), needs, development_needs)


def _name(entry: Table) -> str:
    return PYPI.canonical(required_text(entry, "name"))


def _as_details(constraint: object) -> Table:
    if isinstance(constraint, dict):
        return constraint
    return {"version": constraint}


def _extras_that_need(edge: Table) -> set[str]:
    extras = {PYPI.canonical(extra) for extra in _EXTRA.findall(text(edge, "markers"))}
    if extras and edge.get("optional"):
        return extras
    return {_ALWAYS}


def _groups(entry: Table) -> list[str]:
    """Return the entry's groups, which some versions of the format do not state."""
    return texts(entry, "groups") or text(entry, "category").split()


def _package(entry: Table, document: Table, indexes: PythonIndexes, file: str, line: int | None) -> Package:
    files = tables(entry, "files") or tables(table(document, "metadata", "files"), text(entry, "name"))
    hashes = tuple(filter(None, (text(stated, "hash") for stated in files)))
    source = indexes.real_source(_source(table(entry, "source")))
    package = Dependency(
        PYPI, _name(entry), required_text(entry, "version"), file, line, source, hashes=hashes
    )
    # From an index, Poetry fetches by name and version, and uses the files' names only to find their hashes.
    locations = [text(stated, "url") for stated in files]
    if source.kind is SourceKind.URL:
        locations.append(source.url)
    return with_files(package, locations)


def _source(source: Table) -> PackageSource:
    kind, url = text(source, "type"), text(source, "url")
    if kind == "git":
        locked, requested = text(source, "resolved_reference"), text(source, "reference")
        return PackageSource.repository(url, locked=locked or requested, requested=requested)
    if kind in ("url", "file"):
        return PackageSource.file(url)
    return PackageSource.registry(PYPI, url)


FORMATS = (FileFormat(r"poetry\.lock", "python", read),)
