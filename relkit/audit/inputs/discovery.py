"""Finds the lockfiles, SBOMs and manifests under a path, and reads them."""

from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from relkit.audit.policy import Policy
from relkit.dependencies.dependency import Inventory, Package
from relkit.dependencies.file_names import Format, format_of, format_of_named
from relkit.dependencies.manifests import Locks
from relkit.dependencies.reader import read_or_skip
from relkit.git.tree import Tree
from relkit.system.errors import InputError
from relkit.system.files import absolute

MOST_FILES = 20_000
_INSTALLED = {"node_modules", "site-packages"}
_MARKS = {"setup.cfg": b"_require", "setup.py": b"setup("}


@dataclass(frozen=True)
class Found:
    inventories: dict[Path, Inventory]
    locked_manifests: list[Path]
    excluded: list[Path]
    has_submodules: bool


def discover(
    paths: Iterable[Path], tree: Tree, is_excluded: Callable[[Path], bool], known: Iterable[Path] = ()
) -> Found:
    """Those of the `known` files that exist count as found, even where a search would now pass them by."""
    formats = {
        path: format_of(path)
        for path in known
        if tree.is_file(path) and not _only_shares_the_name(path, tree)
    }
    has_submodules = False
    for path in paths:
        if tree.is_file(path):
            formats |= _named(path, tree)
        else:
            files = tree.files(path)
            formats = dict(_recognised(path, files, tree)) | formats
            has_submodules |= path / ".gitmodules" in files
    if len(formats) > MOST_FILES:
        raise InputError(f"there are more than the limit of {MOST_FILES} lockfiles and manifests; name fewer")

    excluded = {path for path in formats if is_excluded(path)}
    read = {path: read_or_skip(path, formats[path], tree) for path in sorted(formats.keys() - excluded)}
    locks = Locks(formats, read)
    inventories = {}
    for path, inventory in read.items():
        kind = formats[path]
        if not (kind and kind.is_manifest):
            inventories[path] = inventory
        elif unlocked := locks.left_out_of(path, kind, inventory):
            inventories[path] = unlocked
    telling = {path for path, each in inventories.items() if each.packages or each.members}
    locked = [path for path in read if (kind := formats[path]) and kind.is_manifest and path not in telling]
    return Found(inventories, locked, sorted(excluded), has_submodules)


def without_repeats(inventories: Collection[Inventory], policies: Sequence[Policy]) -> list[Inventory]:
    """A requirements file that another includes is judged once, and as shipped if either ships.

    It is judged again where the other names an index, or a policy excludes only one of them.
    """
    exclusions = {
        each.file: tuple(bool(policy.exclusion_of(absolute(Path(each.file)))) for policy in policies)
        for each in inventories
    }

    def line(package: Package, file: str) -> Hashable:
        return package.file, package.line, package.source, exclusions[file]

    stated = ((each, inventory.file) for inventory in inventories for each in inventory.packages)
    owners: dict[Hashable, str] = {}
    for each, file in sorted(stated, key=lambda pair: (pair[0].development, pair[0].file != pair[1])):
        owners.setdefault(line(each, file), file)
    return [
        replace(
            each,
            dependencies=tuple(e for e in each.dependencies if owners[line(e, each.file)] == each.file),
            skipped=tuple(e for e in each.skipped if owners[line(e, each.file)] == each.file),
        )
        for each in inventories
    ]


def _named(path: Path, tree: Tree) -> dict[Path, Format | None]:
    """A manifest brings the lockfiles beside it."""
    kind = format_of_named(path)
    if kind is None or not kind.is_manifest:
        return {path: kind}
    beside = ((each, format_of(each)) for each in tree.files(path.parent) if each.parent == path.parent)
    locks = {each: its for each, its in beside if its and its.family == kind.family and not its.is_manifest}
    return {**locks, path: kind}


def _recognised(folder: Path, files: list[Path], tree: Tree) -> Iterator[tuple[Path, Format]]:
    """Less the files inside installed or vendored packages, which their project's lockfile covers."""
    crates = {path.parent for path in files if path.name == "Cargo.toml"}
    vendored = crates & {path.parent for path in files if path.name == ".cargo-checksum.json"}
    for path in files:
        if (
            (kind := format_of(path))
            and _INSTALLED.isdisjoint(path.relative_to(folder).parts)
            and vendored.isdisjoint(path.parents)
            and not _only_shares_the_name(path, tree)
        ):
            yield path, kind


def _only_shares_the_name(path: Path, tree: Tree) -> bool:
    """Such as a setup.cfg that holds a linter's settings."""
    try:
        return path.name in _MARKS and _MARKS[path.name] not in tree.read(path)
    except InputError:
        return False
