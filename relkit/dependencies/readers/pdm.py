"""pdm.lock. Its indexes and direct dependencies come from pyproject.toml."""

import re
from dataclasses import replace
from pathlib import Path

from relkit.dependencies.addresses import LOCAL_PATH, PackageSource
from relkit.dependencies.dependency import Dependency, Inventory, Package, Skipped, Wanted
from relkit.dependencies.ecosystems import PYPI
from relkit.dependencies.graph import LockGraph
from relkit.dependencies.manifests import with_overrides
from relkit.dependencies.readers import FileFormat, is_for_development, read_toml, read_toml_entries
from relkit.dependencies.readers.pyproject import project_beside
from relkit.dependencies.readers.python import PythonIndexes, linked_source, repository_indexes, with_files
from relkit.dependencies.shape import MalformedError, Table, required_text, table, tables, text, texts
from relkit.git.tree import Tree
from relkit.system.files import label

_EDGE = re.compile(r"(?:-e .*#egg=)?([\w.-]*+)\s*+(?:\[([^\]]*+)\])?")
# Older versions of PDM never lock these.
_ALWAYS_INSTALLED = {"setuptools", "pip", "wheel"}


def read(path: Path, tree: Tree) -> Inventory:
    """Read the packages of every target, with their graph."""
    document, entries = read_toml_entries(path, tree, "package")
    if not table(document, "metadata"):
        raise MalformedError("it has no [metadata], so it is cut short; run `pdm lock`")
    file, indexes = label(path), repository_indexes(path.parent, tree)
    project = project_beside(path, tree)
    manifest: Table = {}
    if project:
        manifest = read_toml(path.with_name("pyproject.toml"), tree)
    resolution = table(manifest, "tool", "pdm", "resolution")
    never_locked = _ALWAYS_INSTALLED | set(map(PYPI.canonical, texts(resolution, "excludes")))
    if project:
        never_locked |= project.members

    # A package with extras has an entry of its own, which needs the plain one.
    graph = LockGraph(file, PYPI)
    for number, (entry, _) in enumerate(entries):
        for spelling in _spellings(_name(entry), texts(entry, "extras")):
            graph.register(spelling, str(number))
    for number, (entry, line) in enumerate(entries):
        needs = [key for edge in texts(entry, "dependencies") for key in _targets(edge, graph, never_locked)]
        groups = texts(entry, "groups")
        development = bool(groups) and all(_is_for_development(group, manifest) for group in groups)
        source = _source(entry, indexes)
        if source == LOCAL_PATH and not tables(entry, "files"):
            graph.add_member(str(number), _name(entry), needs, development=development)
        else:
            package = replace(_package(entry, document, source, file, line), development=development)
            graph.add_package(str(number), package, needs, always_installed=bool(groups) and not development)

    if project:
        _add_project(project, graph)
    return with_overrides(
        graph.inventory(), _overrides(table(resolution, "overrides"), file), replace_wanted=True
    )


def _name(entry: Table) -> str:
    return PYPI.canonical(required_text(entry, "name"))


def _spellings(name: str, extras: list[str]) -> list[str]:
    return [f"{name}[{PYPI.canonical(extra.strip())}]" for extra in extras] or [name]


def _keys(name: str, extras: list[str], graph: LockGraph) -> list[str]:
    return [key for spelling in {name, *_spellings(name, extras)} for key in graph.keys_named(spelling)]


def _targets(edge: str, graph: LockGraph, never_locked: set[str]) -> list[str]:
    stated_name, extras = _EDGE.findall(edge)[0]
    name = PYPI.canonical(stated_name)
    keys = _keys(name, extras.split(","), graph)
    # A marker may rule a package out on all of the lockfile's targets.
    if keys or ";" in edge or name in never_locked:
        return keys
    return [graph.add_missing(name)]


def _is_for_development(group: str, manifest: Table) -> bool:
    """Any group but the default and the project's extras. With no manifest, only its name can tell."""
    if not manifest:
        return is_for_development(Path(group))
    extras = map(PYPI.canonical, table(manifest, "project", "optional-dependencies"))
    return PYPI.canonical(group) not in {"default", *extras}


def _add_project(project: Inventory, graph: LockGraph) -> None:
    needs: list[str] = []
    development_needs: list[str] = []
    for requirement in project.skipped:
        if requirement.name is None or requirement.wanted.for_build:
            continue
        keys = _keys(requirement.name, list(requirement.wanted.extras), graph)
        if requirement.development:
            development_needs += keys
        else:
            needs += keys
    graph.add_member("project", next(iter(project.members), "."), needs, development_needs)


def _source(entry: Table, indexes: PythonIndexes) -> PackageSource:
    for system in ("git", "hg", "svn", "bzr"):
        if address := text(entry, system):
            return PackageSource.repository(
                address, locked=text(entry, "revision"), requested=text(entry, "ref")
            )
    if location := text(entry, "url") or text(entry, "path"):
        return PackageSource.file(location)
    return indexes.source_of(_name(entry))


def _package(entry: Table, document: Table, source: PackageSource, file: str, line: int | None) -> Package:
    name, version = _name(entry), text(entry, "version")
    if not version:
        return Skipped("the lockfile gives no version", file, line, PYPI, name, source)
    files = tables(entry, "files") or tables(table(document, "metadata", "files"), f"{name} {version}")
    hashes = tuple(filter(None, (text(stated, "hash") for stated in files)))
    locations = [text(entry, "url"), *(text(stated, "url") for stated in files)]
    return with_files(Dependency(PYPI, name, version, file, line, source, hashes=hashes), locations)


def _overrides(stated: Table, file: str) -> list[Skipped]:
    overrides = []
    for name in stated:
        spec = text(stated, name)
        if "://" in spec:
            wanted = Wanted(source=linked_source(spec))
        elif spec[:1].isdigit():
            wanted = Wanted(f"=={spec}")
        else:
            wanted = Wanted(spec)
        overrides.append(Skipped("it is overridden", file, None, PYPI, PYPI.canonical(name), wanted=wanted))
    return overrides


FORMATS = (FileFormat(r"pdm\.lock", "python", read),)
