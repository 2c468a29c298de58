"""pylock.toml"""

import re
from collections import defaultdict
from pathlib import Path

from packaging import pylock

from relkit.dependencies.dependency import Dependency, Inventory, Package, Skipped
from relkit.dependencies.ecosystems import PYPI
from relkit.dependencies.file_names import is_for_development
from relkit.dependencies.graph import Node, assemble
from relkit.dependencies.readers.toml_lock import read_entries
from relkit.dependencies.shape import MalformedError, text
from relkit.dependencies.source import UNSTATED, Source
from relkit.git.tree import Tree
from relkit.system.files import label

_IN_GROUP = re.compile(r"""["']([\w.-]+)["']\s+in\s+dependency_groups""")


def read(path: Path, tree: Tree) -> Inventory:
    document, entries = read_entries(path, tree, "packages")
    try:
        lock = pylock.Pylock.from_dict(document)
    except (pylock.PylockValidationError, RecursionError) as error:
        raise MalformedError(str(error)) from error
    named: dict[str, list[str]] = defaultdict(list)
    for index, entry in enumerate(lock.packages):
        named[entry.name].append(str(index))

    file, for_development = label(path), is_for_development(path)
    shipped_groups = {"main", "default", *(lock.default_groups or ())}
    nodes = {}
    for index, (entry, (stated, line)) in enumerate(zip(lock.packages, entries, strict=True)):
        development = for_development or _only_in_other_groups(text(stated, "marker"), shipped_groups)
        needs = [key for edge in entry.dependencies or () for key in named.get(text(edge, "name"), ())]
        content = entry.name if entry.directory else _package(entry, file, line, development)
        nodes[str(index)] = Node(content, None if entry.dependencies is None else needs)
    return assemble(file, nodes)


def _only_in_other_groups(marker: str, shipped_groups: set[str]) -> bool:
    """True only where every alternative of the marker needs a group that is not installed by default."""
    return all(
        set(_IN_GROUP.findall(alternative)) - shipped_groups for alternative in re.split(r"\bor\b", marker)
    )


def _package(entry: pylock.Package, file: str, line: int | None, development: bool) -> Package:
    source = _source(entry)
    if entry.version is None:
        return Skipped("the lockfile gives no version", file, line, PYPI, entry.name, source, development)
    files = (each for each in (entry.archive, entry.sdist, *(entry.wheels or ())) if each)
    hashes = tuple(f"{algorithm}:{digest}" for each in files for algorithm, digest in each.hashes.items())
    return Dependency(PYPI, entry.name, str(entry.version), file, line, source, development, hashes)


def _source(entry: pylock.Package) -> Source:
    if vcs := entry.vcs:
        url = vcs.url or vcs.path or ""
        return Source.repository(url, locked=vcs.commit_id, requested=vcs.requested_revision or vcs.commit_id)
    if entry.archive:
        return Source.file(entry.archive.url or "")
    return Source.registry(PYPI, entry.index) if entry.index else UNSTATED
