"""pylock.toml, the standard lockfile of PEP 751."""

import re
from pathlib import Path
from typing import TYPE_CHECKING

from relkit.dependencies.addresses import UNSTATED, PackageSource
from relkit.dependencies.dependency import Dependency, Inventory, Package, Skipped
from relkit.dependencies.ecosystems import PYPI
from relkit.dependencies.graph import LockGraph
from relkit.dependencies.readers import FileFormat, is_for_development, read_toml_entries
from relkit.dependencies.readers.python import with_files
from relkit.dependencies.shape import MalformedError, Table, one_or_many, text
from relkit.git.tree import Tree
from relkit.system.files import label

if TYPE_CHECKING:
    from packaging import pylock

_IN_GROUP = re.compile(r"""["']([\w.-]+)["']\s+in\s+dependency_groups""")


def read(path: Path, tree: Tree) -> Inventory:
    """Read the packages of every platform, with their graph where the file has one."""
    from packaging import pylock

    document, entries = read_toml_entries(path, tree, "packages")
    for stated, _ in entries:
        _give_files_a_place(stated)
    try:
        lock = pylock.Pylock.from_dict(document)
    except (pylock.PylockValidationError, RecursionError) as error:
        raise MalformedError(str(error)) from error
    file = label(path)
    graph = LockGraph(file, PYPI)
    for number, entry in enumerate(lock.packages):
        graph.register(entry.name, str(number))
        graph.register(f"{entry.name} {entry.version}", str(number))

    shipped_groups = {"main", "default", *(lock.default_groups or ())}
    for number, (entry, (stated, line)) in enumerate(zip(lock.packages, entries, strict=True)):
        development = is_for_development(path) or _is_for_other_groups(text(stated, "marker"), shipped_groups)
        needs = None
        if entry.dependencies is not None:
            needs = list({key for edge in entry.dependencies for key in _targets(edge, graph)})
        if entry.directory:
            graph.add_member(str(number), entry.name, needs, development=development)
        else:
            package = _package(entry, file, line, development)
            graph.add_package(str(number), package, needs, always_installed=not development)
    return graph.inventory()


def _give_files_a_place(entry: Table) -> None:
    """PDM can give only a file's name, which the standard forbids. That then stands for its path."""
    for file in (*one_or_many(entry.get("wheels")), entry.get("sdist")):
        if isinstance(file, dict) and "name" in file and not {"url", "path"} & file.keys():
            file["path"] = file["name"]


def _targets(edge: Table, graph: LockGraph) -> list[str]:
    name = PYPI.canonical(text(edge, "name"))
    spelling = f"{name} {text(edge, 'version')}".strip()
    return graph.keys_named(spelling) or [graph.add_missing(name)]


def _is_for_other_groups(marker: str, shipped_groups: set[str]) -> bool:
    """Tell whether each alternative of the marker needs a group that is not installed by default."""
    alternatives = re.split(r"\bor\b", marker)
    return all(set(_IN_GROUP.findall(alternative)) - shipped_groups for alternative in alternatives)


def _package(entry: "pylock.Package", file: str, line: int | None, development: bool) -> Package:
    source = _source(entry)
    if entry.version is None:
        return Skipped("the lockfile gives no version", file, line, PYPI, entry.name, source, development)
    files = [stated for stated in (entry.archive, entry.sdist, *(entry.wheels or ())) if stated]
    hashes = tuple(f"{name}:{digest}" for stated in files for name, digest in stated.hashes.items())
    package = Dependency(PYPI, entry.name, str(entry.version), file, line, source, development, hashes)
    return with_files(package, (location or "" for stated in files for location in (stated.url, stated.path)))


def _source(entry: "pylock.Package") -> PackageSource:
    if vcs := entry.vcs:
        requested = vcs.requested_revision or vcs.commit_id
        return PackageSource.repository(vcs.url or vcs.path or "", locked=vcs.commit_id, requested=requested)
    if entry.archive:
        return PackageSource.file(entry.archive.url or "")
    if entry.index:
        return PackageSource.registry(PYPI, entry.index)
    return UNSTATED


FORMATS = (FileFormat(r"pylock(\.[^.]+)?\.toml", "python", read),)
