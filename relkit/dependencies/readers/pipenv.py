"""Pipfile.lock and Pipfile. The lockfile has no graph, but lists each category with all that it needs."""

import re
from pathlib import Path

from relkit.dependencies.addresses import LOCAL_PATH, PackageSource
from relkit.dependencies.dependency import Dependency, Inventory, Package, Skipped, Wanted
from relkit.dependencies.ecosystems import PYPI
from relkit.dependencies.graph import LockGraph
from relkit.dependencies.readers import FileFormat, first_lines, is_for_development, read_toml
from relkit.dependencies.readers.python import MOST_INDEXES, repository_indexes, with_files
from relkit.dependencies.shape import MalformedError, Table, as_table, as_text, table, tables, text, texts
from relkit.git.tree import Tree
from relkit.system.files import label
from relkit.system.parsing import parse_json

_NOT_CATEGORIES = {"source", "requires", "scripts", "pipenv", "pipfile"}
_VERSION_CONTROL = ("git", "hg", "svn", "bzr")
_ARCHIVE = re.compile(r"\.(?:whl|zip|t[gbx]z|tar(?:\.\w+)?)$")
_KEY_LINE = re.compile(rb' {8}"([^"]*)": \{\s*')


def read_lockfile(path: Path, tree: Tree) -> Inventory:
    """Read every category of a Pipfile.lock."""
    data, file = tree.read(path), label(path)
    document = as_table(parse_json(data, file))
    if "default" not in document:
        raise MalformedError("it has no `default` category; run `pipenv lock`")
    indexes = _indexes(tables(table(document, "_meta"), "sources"))
    settings = repository_indexes(path.parent, tree)
    lines = first_lines(data, _KEY_LINE)

    graph = LockGraph(file, PYPI)
    graph.add_member("project", ".", None)
    for category in sorted(document.keys() - {"_meta"}):
        development = _is_for_development(category)
        for stated_name in table(document, category):
            entry, key = table(document, category, stated_name), f"{category} {stated_name}"
            name = PYPI.canonical(as_text(stated_name, "a package's name"))
            source = settings.real_source(_source(entry, indexes))
            location = text(entry, "file") or text(entry, "path")
            if source == LOCAL_PATH and not _ARCHIVE.search(location):
                graph.add_member(key, name, None, development=development)
                continue
            line, version = lines.get(stated_name), text(entry, "version")
            package: Package = Skipped(
                "the lockfile gives no version", file, line, PYPI, name, source, development
            )
            if version.startswith("==") and not version.endswith("*"):
                hashes = tuple(texts(entry, "hashes"))
                locked = Dependency(PYPI, name, version.lstrip("="), file, line, source, development, hashes)
                package = with_files(locked, [location])
            graph.add_package(key, package, None)
    return graph.inventory()


def read_manifest(path: Path, tree: Tree) -> Inventory:
    """Read what a Pipfile asks for."""
    document, file = read_toml(path, tree), label(path)
    indexes = _indexes(tables(document, "source"))
    reason = "no Pipfile.lock holds it; run `pipenv lock`"
    requirements = []
    for category in sorted(document.keys() - _NOT_CATEGORIES):
        development = _is_for_development(category)
        for name, stated in table(document, category).items():
            details: Table = {"version": stated}
            if isinstance(stated, dict):
                details = stated
            # Pipenv takes a version with no sign, such as 3.*, as a pin.
            versions = re.sub(r"^(?=\d)", "==", text(details, "version").removeprefix("*"))
            wanted = Wanted(versions, _source(details, indexes))
            requirements.append(
                Skipped(
                    reason, file, None, PYPI, PYPI.canonical(name), development=development, wanted=wanted
                )
            )
    return Inventory(file, skipped=tuple(requirements))


def _is_for_development(category: str) -> bool:
    return is_for_development(Path(category))


def _indexes(sources: list[Table]) -> dict[str, str]:
    if len(sources) > MOST_INDEXES:
        raise MalformedError(f"it names more than the limit of {MOST_INDEXES} indexes")
    return {text(source, "name"): text(source, "url") for source in sources}


def _source(entry: Table, indexes: dict[str, str]) -> PackageSource:
    for system in _VERSION_CONTROL:
        if address := text(entry, system):
            return PackageSource.repository(address, locked=text(entry, "ref"), requested=text(entry, "ref"))
    if location := text(entry, "file") or text(entry, "path"):
        return PackageSource.file(location)
    index = text(entry, "index")
    if index in indexes or "://" in index:
        return PackageSource.registry(PYPI, indexes.get(index, index))
    # What names no index comes from the first, or from any if Pipenv is set to search them all.
    return PackageSource.registry(PYPI, *(indexes.values() or [""]))


FORMATS = (
    FileFormat(r"pipfile\.lock", "python", read_lockfile),
    FileFormat(r"pipfile", "python", read_manifest, is_manifest=True, lockfile="{name}.lock"),
)
