"""Which lockfiles belong to a release, and what in them ships."""

from dataclasses import replace
from pathlib import Path

from relkit import git
from relkit.config.load import Workspace
from relkit.dependencies.dependency import Inventory
from relkit.dependencies.formats import format_of, format_of_named, has_mark, read_inventory, read_or_skip
from relkit.dependencies.graph import walk
from relkit.dependencies.manifests import ManifestComparison
from relkit.dependencies.readers import FileFormat, is_for_development
from relkit.git.tree import DiskTree
from relkit.system.errors import UsageError
from relkit.system.files import absolute, is_inside, label


def release_inventories(workspace: Workspace) -> dict[Path, Inventory]:
    """Read the lockfiles that [sbom] names, or else those of the project's folder."""
    project = _ProjectFiles(absolute(workspace.root))
    named = workspace.config.sbom.lockfiles
    if named is None:
        return project.default_inventories()
    paths = [absolute(project.root / name) for name in named]
    return {path: project.read_lockfile(path, format_of_named(path, project.tree)) for path in paths}


class _ProjectFiles:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.tree = DiskTree()
        self._top = git.work_tree(root) or root.resolve()

    def read_lockfile(self, path: Path, kind: FileFormat | None) -> Inventory:
        """Read a lockfile, less what only the other members of its workspace need."""
        if not is_inside(path, self._top):
            raise UsageError(f"the lockfile {label(path)} is outside {self._top}; see lockfiles under [sbom]")
        inventory = read_inventory(path, kind, self.tree)
        return self._own_part(inventory, path, kind) or inventory

    def default_inventories(self) -> dict[Path, Inventory]:
        """Read the project's or its workspace's lockfiles, and what its manifests ask beyond them."""
        formats = self._formats_in(self.root)
        manifests = {path: kind for path, kind in formats.items() if kind.is_manifest}
        lockfiles = {}
        for path, kind in formats.items():
            if kind.is_manifest or not kind.ships or is_for_development(path):
                continue
            if kind.read:
                lockfiles[path] = self.read_lockfile(path, kind)
            else:
                lockfiles[path] = read_or_skip(path, kind, self.tree)

        locked_families = {formats[path].family for path in lockfiles}
        for manifest, kind in manifests.items():
            if kind.family not in locked_families:
                lockfiles |= self._workspace_lockfile(manifest)
        if not lockfiles:
            return {}
        return lockfiles | self._not_locked(manifests, lockfiles)

    def _formats_in(self, folder: Path) -> dict[Path, FileFormat]:
        found = {}
        for path in sorted(folder.iterdir()):
            kind = format_of(path)
            if kind and path.is_file() and has_mark(path, kind, self.tree):
                found[path] = kind
        return found

    def _not_locked(
        self, manifests: dict[Path, FileFormat], lockfiles: dict[Path, Inventory]
    ) -> dict[Path, Inventory]:
        """Return what the manifests ask beyond the lockfiles, so that the SBOM says that it is incomplete."""
        read = {path: read_or_skip(path, kind, self.tree) for path, kind in manifests.items()}
        comparison = ManifestComparison({path: format_of(path) for path in lockfiles}, lockfiles | read)
        found = {}
        for path, kind in manifests.items():
            if rest := comparison.not_locked(path, kind):
                found[path] = Inventory(rest.file, skipped=rest.skipped)
        return found

    def _workspace_lockfile(self, manifest: Path) -> dict[Path, Inventory]:
        """Find the nearest lockfile above the project, if the project is one of its members."""
        for folder in self.root.parents:
            if not is_inside(folder, self._top):
                break
            for path, kind in self._formats_in(folder).items():
                if kind.workspace_manifest != manifest.name:
                    continue
                if own := self._own_part(read_inventory(path, kind, self.tree), path, kind):
                    return {path: own}
                return {}
        return {}

    def _own_part(self, inventory: Inventory, lockfile: Path, kind: FileFormat | None) -> Inventory | None:
        """Return what the project needs of a lockfile above it, or None if it is no member of that."""
        if not (kind and kind.workspace_manifest and lockfile.parent in self.root.parents):
            return None
        manifest = self.root / kind.workspace_manifest
        if not manifest.is_file():
            return None
        declared = read_inventory(manifest, format_of(manifest), self.tree).members
        own = inventory.members & {self.root.relative_to(lockfile.parent).as_posix(), *declared}
        if not own:
            return None
        reached = walk(inventory.graph, own)
        # What is outside the graph, such as an override that is out of date, may bear on any member.
        elsewhere = {need for needs in inventory.graph.values() for need in needs} - reached.keys()
        return replace(
            inventory,
            dependencies=tuple(package for package in inventory.dependencies if package.purl in reached),
            skipped=tuple(package for package in inventory.skipped if package.subject not in elsewhere),
            members=inventory.members.intersection(reached),
        )
