"""Which lockfiles belong to a release, and what in them ships."""

from dataclasses import replace
from pathlib import Path

from relkit import git
from relkit.config.load import Workspace
from relkit.dependencies.dependency import Inventory, walk
from relkit.dependencies.file_names import CYCLONEDX, Format, format_of, format_of_named, is_for_development
from relkit.dependencies.manifests import Locks
from relkit.dependencies.reader import read_inventory, read_or_skip
from relkit.git.tree import DiskTree
from relkit.system.errors import UsageError
from relkit.system.files import absolute, is_inside, label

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
        path: _read(path, kind, root, top) if kind.reader else read_or_skip(path, kind, DiskTree())
        for path, kind in locks.items()
    }
    locked_families = {kind.family for kind in locks.values()}
    manifests = {path: kind for path, kind in beside.items() if kind.is_manifest}
    for manifest, kind in manifests.items():
        if manifest.name in _WORKSPACE_LOCKS and kind.family not in locked_families:
            found |= _workspace_lock(manifest, root, top)
    return found | _unlocked(manifests, found) if found else {}


def _unlocked(manifests: dict[Path, Format], locks: dict[Path, Inventory]) -> dict[Path, Inventory]:
    """What the project asks for beyond its lockfiles, so that the SBOM can say that it is incomplete."""
    read = {path: read_or_skip(path, kind, DiskTree()) for path, kind in manifests.items()}
    known = Locks({path: format_of(path) for path in locks}, locks | read)
    rest = {path: known.left_out_of(path, kind, read[path]) for path, kind in manifests.items()}
    return {path: replace(each, members=frozenset()) for path, each in rest.items() if each}


def _read(path: Path, kind: Format | None, root: Path, top: Path) -> Inventory:
    if not is_inside(path, top):
        raise UsageError(f"the lockfile {label(path)} is outside {top}; see lockfiles under [sbom]")
    inventory = read_inventory(path, kind, DiskTree())
    return _narrowed(inventory, path, root) or inventory


def _workspace_lock(manifest: Path, root: Path, top: Path) -> dict[Path, Inventory]:
    """The nearest lockfile above the project, if the project is one of its members."""
    above = (folder / _WORKSPACE_LOCKS[manifest.name] for folder in root.parents)
    path = next((each for each in above if is_inside(each, top) and each.is_file()), None)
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
