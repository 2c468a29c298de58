"""Which lockfiles belong to a release, and what in them ships."""

from dataclasses import replace
from pathlib import Path

from relkit.dependencies.dependency import Inventory, Skipped, walk
from relkit.dependencies.file_names import CYCLONEDX, Format, format_of, format_of_named, is_for_development
from relkit.dependencies.reader import read_inventory
from relkit.dependencies.tree import DiskTree, absolute, label
from relkit.model.config.load import Workspace
from relkit.system import git
from relkit.system.errors import UsageError

_WORKSPACE_LOCKS = {
    "Cargo.toml": "Cargo.lock",
    "package.json": "package-lock.json",
    "pyproject.toml": "uv.lock",
}


def release_inventories(workspace: Workspace) -> dict[Path, Inventory]:
    root, named = absolute(workspace.root), workspace.config.sbom.lockfiles
    top = git.work_tree(root) or root.resolve()
    if named is not None:
        paths = [absolute(root / name) for name in named]
        return {path: _read(path, format_of_named(path), root, top) for path in paths}

    beside = {path: kind for path in sorted(root.iterdir()) if (kind := format_of(path)) and path.is_file()}
    locks = {
        path: kind
        for path, kind in beside.items()
        if not (kind.is_manifest or kind is CYCLONEDX or is_for_development(path))
    }
    found = {
        path: _read(path, kind, root, top) if kind.reader else _unread(path) for path, kind in locks.items()
    }
    locked_families = {kind.family for kind in locks.values()}
    for manifest, kind in beside.items():
        if manifest.name in _WORKSPACE_LOCKS and kind.family not in locked_families:
            found |= _workspace_lock(manifest, root, top)
    return found


def _read(path: Path, kind: Format | None, root: Path, top: Path) -> Inventory:
    if not path.resolve().is_relative_to(top):
        raise UsageError(f"the lockfile {label(path)} is outside {top}; see lockfiles under [sbom]")
    inventory = read_inventory(path, kind, DiskTree())
    return _narrowed(inventory, path, root) or inventory


def _unread(path: Path) -> Inventory:
    return Inventory(label(path), skipped=(Skipped("relkit cannot read this format", label(path)),))


def _workspace_lock(manifest: Path, root: Path, top: Path) -> dict[Path, Inventory]:
    """The nearest lockfile above the project, if the project is one of its members."""
    above = (folder / _WORKSPACE_LOCKS[manifest.name] for folder in root.parents)
    path = next((each for each in above if each.resolve().is_relative_to(top) and each.is_file()), None)
    own = path and _narrowed(read_inventory(path, format_of(path), DiskTree()), path, root)
    return {path: own} if path and own else {}


def _narrowed(inventory: Inventory, lockfile: Path, root: Path) -> Inventory | None:
    """A workspace's lockfile, less what only its other members need; None if `root` is no member below it."""
    name = next((name for name, lock in _WORKSPACE_LOCKS.items() if lock == lockfile.name), None)
    if name is None or lockfile.parent not in root.parents or not (manifest := root / name).is_file():
        return None
    declared = read_inventory(manifest, format_of(manifest), DiskTree()).members
    own = inventory.members & {root.relative_to(lockfile.parent).as_posix(), *declared}
    if not own:
        return None
    reached = walk(inventory.graph, own)
    return replace(
        inventory,
        dependencies=tuple(each for each in inventory.dependencies if each.purl in reached),
        skipped=tuple(each for each in inventory.skipped if each.subject in reached),
        members=inventory.members.intersection(reached),
    )
