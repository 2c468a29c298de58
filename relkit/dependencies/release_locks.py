"""Which lockfiles and manifests belong to a release, and what in them ships."""

import re
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from relkit import git
from relkit.config.audit import exclusion_of
from relkit.config.document import Settings
from relkit.config.location import CONFIG_NAME
from relkit.dependencies.dependency import Inventory
from relkit.dependencies.formats import (
    format_of,
    format_of_named,
    has_mark,
    own_files,
    read_inventory,
    read_or_skip,
    recognise,
)
from relkit.dependencies.graph import walk
from relkit.dependencies.manifests import ManifestComparison
from relkit.dependencies.readers import FileFormat, is_for_development
from relkit.git.tree import DiskTree
from relkit.system.errors import InputError, UsageError
from relkit.system.files import absolute, is_inside, label

# A folder with one of these words in its name holds what the project works with, and not what it ships.
_UNSHIPPED_WORD = re.compile(
    r"tests?|testing|testdata|testsuite|spec|e2e|fixtures?|examples?|samples?|demos?|docs?|documentation"
    r"|bench|benches|benchmarks?|fuzz|dev|ci|github|gitlab|devcontainer"
)
# What is copied in here is built with the versions of the project's own lockfile.
_VENDOR_FOLDERS = {"vendor", "vendored", "third_party", "third-party", "thirdparty"}
_LOOKALIKE_SUFFIXES = (".txt", ".lock", ".pip")


@dataclass(frozen=True)
class ReleaseFiles:
    """What a release's SBOM is written from, and what `audit --shipped` audits."""

    lockfiles: dict[Path, Inventory]
    manifests: dict[Path, Inventory] = field(default_factory=dict)
    """What each manifest asks beyond the lockfiles."""
    left_out: dict[Path, str] = field(default_factory=dict)
    """The project's other lockfiles, each with the reason why it is taken not to ship."""


def release_files(root: Path, settings: Settings) -> ReleaseFiles:
    """Read the lockfiles that [sbom] names, or else all of the project's that may ship."""
    project = _ProjectFiles(absolute(root), settings)
    if settings.sbom.lockfiles is None:
        files = project.default_files()
    else:
        paths = [absolute(project.root / name) for name in settings.sbom.lockfiles]
        files = ReleaseFiles(
            {path: project.read_lockfile(path, format_of_named(path, project.tree)) for path in paths}
        )
    if settings.sbom.development:
        return replace(
            files, lockfiles=_all_shipped(files.lockfiles), manifests=_all_shipped(files.manifests)
        )
    return files


def _all_shipped(inventories: dict[Path, Inventory]) -> dict[Path, Inventory]:
    return {
        path: replace(
            inventory,
            dependencies=tuple(replace(package, development=False) for package in inventory.dependencies),
            skipped=tuple(replace(package, development=False) for package in inventory.skipped),
        )
        for path, inventory in inventories.items()
    }


class _ProjectFiles:
    def __init__(self, root: Path, settings: Settings) -> None:
        self.root = root
        self.tree = DiskTree()
        self._settings = settings
        self._top = git.work_tree(root) or root.resolve()

    def read_lockfile(self, path: Path, kind: FileFormat | None) -> Inventory:
        """Read a lockfile, less what only the other members of its workspace need."""
        if not is_inside(path, self._top):
            raise UsageError(f"the lockfile {label(path)} is outside {self._top}; see lockfiles under [sbom]")
        inventory = read_inventory(path, kind, self.tree)
        return self._own_part(inventory, path, kind) or inventory

    def default_files(self) -> ReleaseFiles:
        """Read the lockfiles that may ship, and compare the manifests with them."""
        committed = self._committed_files()
        other_projects = {path.parent for path in committed if path.name == CONFIG_NAME} - {self.root}
        candidates = [path for path in committed if format_of(path) or path.suffix in _LOOKALIKE_SUFFIXES]
        formats = recognise(candidates, self.tree) | self._formats_in(self.root)

        lockfiles: dict[Path, Inventory] = {}
        manifests, left_out = {}, {}
        # From the top down, so that a workspace's lockfile is known before those of its members.
        for path in sorted(formats, key=lambda path: (len(path.parts), path)):
            kind = formats[path]
            if not kind.ships:
                continue
            reason = self._reason_to_leave_out(path, kind, other_projects, lockfiles)
            if reason and not kind.is_manifest:
                left_out[path] = reason
            elif reason:
                continue
            elif kind.is_manifest:
                manifests[path] = kind
            elif kind.read and path.parent == self.root:
                lockfiles[path] = self.read_lockfile(path, kind)
            else:
                lockfiles[path] = read_or_skip(path, kind, self.tree)

        locked_families = {formats[path].family for path in lockfiles if path.parent == self.root}
        for manifest, kind in manifests.items():
            if manifest.parent == self.root and kind.family not in locked_families:
                lockfiles |= self._workspace_lockfile(manifest)
        return ReleaseFiles(lockfiles, self._not_locked(manifests, lockfiles, left_out), left_out)

    def _committed_files(self) -> list[Path]:
        """What a build has left is passed over, so that every machine finds the same files."""
        names = []
        if git.work_tree(self.root):
            names = git.git("ls-files", "-z", cwd=self.root).split("\0")
        files = [self.root / name for name in names if name] or self.tree.files(self.root)
        return [path for path in own_files(self.root, files) if self.tree.is_file(path)]

    def _reason_to_leave_out(
        self, path: Path, kind: FileFormat, other_projects: set[Path], lockfiles: dict[Path, Inventory]
    ) -> str | None:
        relative = path.relative_to(self.root)
        rules = self._settings.sbom.exclude
        if path.parent != self.root:
            rules += self._settings.audit.exclude
        if rule := exclusion_of(relative, rules):
            return f"excluded: {rule.reason}"
        if is_for_development(path):
            return "it is named for development"
        for folder in relative.parts[:-1]:
            if folder.lower() in _VENDOR_FOLDERS:
                return "it is a vendored package's"
            if _UNSHIPPED_WORD.fullmatch(re.split(r"[-_.]", folder.lower().strip("._"))[-1]):
                return f"it is in {folder}/"
        if not other_projects.isdisjoint(path.parents):
            return f"it belongs to another {CONFIG_NAME}"
        if outer := self._outer_lockfile(path, kind, lockfiles):
            return f"its package is built with {label(outer)}"
        return None

    def _outer_lockfile(self, path: Path, kind: FileFormat, lockfiles: dict[Path, Inventory]) -> Path | None:
        """Find the workspace that has this lockfile's package as a member, and so never reads it."""
        if not kind.workspace_manifest:
            return None
        for outer in (folder / path.name for folder in path.parents[1:]):
            with suppress(InputError):
                if outer in lockfiles and self._as_member(path.parent, lockfiles[outer], outer, kind):
                    return outer
        return None

    def _formats_in(self, folder: Path) -> dict[Path, FileFormat]:
        found = {}
        for path in sorted(folder.iterdir()):
            kind = format_of(path)
            if kind and path.is_file() and has_mark(path, kind, self.tree):
                found[path] = kind
        return found

    def _not_locked(
        self, manifests: dict[Path, FileFormat], lockfiles: dict[Path, Inventory], left_out: dict[Path, str]
    ) -> dict[Path, Inventory]:
        """Return what the manifests ask beyond the lockfiles, so that the SBOM says that it is incomplete."""
        read = {path: read_or_skip(path, kind, self.tree) for path, kind in manifests.items()}
        formats = {path: format_of_named(path, self.tree) for path in (*lockfiles, *left_out)}
        comparison = ManifestComparison(formats, lockfiles | read)
        found = {}
        for path, kind in manifests.items():
            if rest := comparison.not_locked(path, kind):
                found[path] = rest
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

    def _as_member(self, folder: Path, inventory: Inventory, lockfile: Path, kind: FileFormat) -> set[str]:
        """Return the names under which a lockfile above has the package in this folder as a member."""
        manifest = folder / kind.workspace_manifest
        if not manifest.is_file():
            return set()
        declared = read_inventory(manifest, format_of(manifest), self.tree).members
        return {folder.relative_to(lockfile.parent).as_posix(), *declared} & inventory.members

    def _own_part(self, inventory: Inventory, lockfile: Path, kind: FileFormat | None) -> Inventory | None:
        """Return what the project needs of a lockfile above it, or None if it is no member of that."""
        if not (kind and kind.workspace_manifest and lockfile.parent in self.root.parents):
            return None
        own = self._as_member(self.root, inventory, lockfile, kind)
        if not own:
            return None
        # The graph does not tell which member a development dependency is for.
        if self._settings.sbom.development:
            return inventory
        reached = walk(inventory.graph, own)
        # What is outside the graph, such as an override that is out of date, may bear on any member.
        elsewhere = {need for needs in inventory.graph.values() for need in needs} - reached.keys()
        return replace(
            inventory,
            dependencies=tuple(package for package in inventory.dependencies if package.purl in reached),
            skipped=tuple(package for package in inventory.skipped if package.subject not in elsewhere),
            members=inventory.members.intersection(reached),
        )
