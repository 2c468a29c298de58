"""Finds the lockfiles, SBOMs and manifests under a path, reads them, and accounts for each path."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from relkit.audit.policy import PolicyFile
from relkit.dependencies.dependency import Inventory, Package
from relkit.dependencies.formats import (
    STANDARD_INPUT,
    format_of,
    format_of_named,
    has_mark,
    own_files,
    read_or_skip,
    recognise,
)
from relkit.dependencies.manifests import ManifestComparison
from relkit.dependencies.readers import FileFormat
from relkit.git.tree import FILE_LIMIT, DiskTree, Tree
from relkit.model.report import Result, Status
from relkit.system.errors import InputError
from relkit.system.files import absolute, format_size, label

MOST_FILES = 20_000
MOST_PACKAGES = 2_000_000

_NO_DEPENDENCIES = "it has no dependencies"

Formats = Mapping[Path, FileFormat | None]


@dataclass(frozen=True)
class DiscoveredFiles:
    """The outcome of a search."""

    formats: Formats
    """Of every file that was read."""
    inventories: dict[Path, Inventory]
    """Of each lockfile, and of the part of each manifest that no lockfile holds."""
    excluded: list[Path]
    not_asked: tuple[str, ...]
    if_empty: str = _NO_DEPENDENCIES
    """What a report says of a lockfile with no package to audit."""

    def results(self, paths: Sequence[Path], policy: PolicyFile) -> Iterator[Result]:
        """Report each excluded file, each that has no dependencies, and each path that gave nothing."""
        for path in sorted((*self.excluded, *self.inventories)):
            if rule := policy.exclusion_of(path):
                yield Result("input", Status.IGNORED, label(path), f"excluded: {rule.reason}", label(path))
        for inventory in self.inventories.values():
            yield from result_if_empty(inventory, self.if_empty)
        covered = self._covered_paths()
        for path in paths:
            if path not in covered:
                detail = "there is nothing to audit: no lockfile, manifest or SBOM here lists a package"
                yield Result("input", Status.UNCHECKED, label(path), detail)

    def _covered_paths(self) -> set[Path]:
        """Return the files that gave something to audit, and the folders that hold them."""
        files = [path for path, inventory in self.inventories.items() if inventory.has_content]
        if not files:
            return set()
        folders = {path.parent for path in files}
        files += [
            path
            for path, kind in self.formats.items()
            if kind and kind.is_manifest and path.parent in folders
        ]
        # Beside others, a path whose files are all excluded has been accounted for.
        return {place for path in (*files, *self.excluded) for place in (path, *path.parents)}


class TreeWithInput(DiskTree):
    """The files on disk, and standard input as the file `-` in the current folder."""

    def __init__(self, content: bytes) -> None:
        super().__init__()
        self._content = content

    def is_file(self, path: Path | str) -> bool:
        """Tell whether there is a file at the path."""
        return path == self.root / STANDARD_INPUT or super().is_file(path)

    def read(self, path: Path | str, limit: int = FILE_LIMIT) -> bytes:
        """Read a file, or what came on standard input."""
        if path != self.root / STANDARD_INPUT:
            return super().read(path, limit)
        if len(self._content) > limit:
            raise InputError(f"standard input is larger than the limit of {format_size(limit)}")
        return self._content


def discover(
    paths: Iterable[Path], tree: Tree, is_excluded: Callable[[Path], bool], known: Formats | None = None
) -> DiscoveredFiles:
    """Find and read the files. Those `known` that exist count too, even if a search would pass them by."""
    formats: dict[Path, FileFormat | None] = {
        path: kind
        for path, kind in (known or {}).items()
        if tree.is_file(path) and (kind is None or kind.lookalike or has_mark(path, kind, tree))
    }
    not_asked: tuple[str, ...] = ()
    for path in paths:
        if tree.is_file(path):
            formats |= _named_file(path, tree)
            continue
        files = tree.files(path)
        formats = {**recognise(own_files(path, files), tree), **formats}
        if path / ".gitmodules" in files:
            not_asked = ("git submodules: name their folders",)
    if len(formats) > MOST_FILES:
        raise InputError(f"there are more than the limit of {MOST_FILES} lockfiles and manifests; name fewer")

    excluded = {path for path in formats if is_excluded(path)}
    included = {path: formats[path] for path in sorted(formats.keys() - excluded)}
    read = _read_all(included, tree)
    comparison = ManifestComparison(formats, read)
    inventories = {}
    for path, kind in included.items():
        if not (kind and kind.is_manifest):
            inventories[path] = read[path]
        elif (rest := comparison.not_locked(path, kind)) and (
            rest.has_content or rest.caveats or rest.requirements
        ):
            inventories[path] = rest
    return DiscoveredFiles(included, inventories, sorted(excluded), not_asked)


def result_if_empty(inventory: Inventory, detail: str = _NO_DEPENDENCIES) -> Iterator[Result]:
    """Pass a file that shows that its project has no dependencies."""
    if inventory.members and not inventory.packages:
        yield Result("input", Status.PASS, inventory.file, detail, inventory.file)


def without_repeats(inventories: Collection[Inventory], policies: Sequence[PolicyFile]) -> list[Inventory]:
    """Keep a line that several files include in just one of them, and as shipped if any of them ships.

    It is kept twice where the files name different indexes, or a policy excludes only one of them.
    """
    shared_files = {
        package.file
        for inventory in inventories
        for package in inventory.packages
        if package.file != inventory.file
    }
    if not shared_files:
        return list(inventories)
    exclusions = {
        inventory.file: tuple(
            bool(policy.exclusion_of(absolute(Path(inventory.file)))) for policy in policies
        )
        for inventory in inventories
    }

    def identity(package: Package, holder: str) -> Hashable:
        return package.file, package.line, package.subject, package.source, exclusions[holder]

    def preference(held: tuple[Package, str]) -> tuple[bool, bool]:
        package, holder = held
        return package.development, package.file != holder

    held = [(package, inventory.file) for inventory in inventories for package in inventory.packages]
    owners: dict[Hashable, str] = {}
    for package, holder in sorted(held, key=preference):
        owners.setdefault(identity(package, holder), holder)

    def is_owner(inventory: Inventory, package: Package) -> bool:
        return owners[identity(package, inventory.file)] == inventory.file

    return [
        replace(
            inventory,
            dependencies=tuple(package for package in inventory.dependencies if is_owner(inventory, package)),
            skipped=tuple(package for package in inventory.skipped if is_owner(inventory, package)),
        )
        for inventory in inventories
    ]


def _read_all(formats: Formats, tree: Tree) -> dict[Path, Inventory]:
    """Links and includes can make a small repository list one large file any number of times."""
    read, count = {}, 0
    for path, kind in formats.items():
        read[path] = read_or_skip(path, kind, tree)
        count += len(read[path].dependencies) + len(read[path].skipped)
        if count > MOST_PACKAGES:
            raise InputError(f"the files list more than the limit of {MOST_PACKAGES:,} packages; name fewer")
    return read


def _named_file(path: Path, tree: Tree) -> dict[Path, FileFormat | None]:
    """A manifest brings the lockfiles beside it."""
    kind = format_of_named(path, tree)
    found = {path: kind}
    if kind is None or not kind.is_manifest:
        return found
    for sibling in tree.files(path.parent):
        other = format_of(sibling)
        if sibling.parent != path.parent or other is None or other.is_manifest:
            continue
        if other.family == kind.family or sibling == kind.own_lockfile(path):
            found[sibling] = other
    return found
