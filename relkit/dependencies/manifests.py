"""Compares manifests with their lockfiles.

A build installs what the manifest asks for. Where the lockfile does not hold that, nobody has audited it.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from relkit.dependencies.addresses import UNSTATED, PackageSource, SourceKind, abbreviates, is_same_place
from relkit.dependencies.dependency import Dependency, Inventory, Package, Skipped, Wanted
from relkit.dependencies.graph import MOST_ENTRIES_OF_A_NAME
from relkit.dependencies.readers import FileFormat
from relkit.dependencies.version_ranges import admits

OTHER_REGISTRY = PackageSource(SourceKind.REGISTRY, "(unknown)")
"""Wanted from a registry whose address is in the user's own settings."""

_NOT_COMPARED = "whether its lockfile holds all that {} asks for: relkit cannot read that from it"
_DEFAULT_BRANCHES = ("", "HEAD", "main", "master")


@dataclass(frozen=True)
class _Lockfile:
    folder: Path
    """That of the manifests which it is for."""
    inventory: Inventory

    @cached_property
    def by_name(self) -> Mapping[str, list[Package | str]]:
        """All its packages and members."""
        entries: dict[str, list[Package | str]] = defaultdict(list)
        for package in self.inventory.packages:
            if package.name and len(same_name := entries[_name_of(package)]) < MOST_ENTRIES_OF_A_NAME:
                same_name.append(package)
        for member in self.inventory.members:
            entries[member].append(member)
        return entries

    @cached_property
    def shipped(self) -> set[str]:
        """The subjects of the packages that are not only for development."""
        return {
            package.subject for package in self.inventory.packages if package.name and not package.development
        }


@dataclass(frozen=True)
class _LockedProject:
    """A lockfile as it bears on one manifest."""

    lockfile: _Lockfile
    member: str | None
    """The lockfile's name for the manifest's package, if it has one."""

    def entries_for(self, requirement: Skipped) -> Sequence[Package | str]:
        """List what the requirement is locked to. A copy that only another package needs does not count."""
        inventory, name = self.lockfile.inventory, _name_of(requirement)
        if self.member and self.member in inventory.chosen and not requirement.wanted.for_build:
            entries = inventory.chosen[self.member].get(name, [])
        else:
            entries = self.lockfile.by_name.get(name, [])
        if requirement.development:
            return entries
        return [
            entry for entry in entries if isinstance(entry, str) or entry.subject in self.lockfile.shipped
        ]

    def is_member(self, requirement: Skipped) -> bool:
        """Tell whether the requirement is met by one of the workspace's own packages."""
        return any(isinstance(entry, str) for entry in self.entries_for(requirement))

    def may_hold_anything(self, requirement: Skipped) -> bool:
        """Tell whether a requirement that relkit cannot name may be in this lockfile."""
        if requirement.development:
            return bool(self.lockfile.by_name)
        return bool(self.lockfile.shipped or self.lockfile.inventory.members)


class ManifestComparison:
    """The lockfiles of one search, ready to be compared with its manifests."""

    def __init__(self, formats: Mapping[Path, FileFormat | None], read: Mapping[Path, Inventory]) -> None:
        """A file that has a format and was not `read` is excluded."""
        self._formats = formats
        self._read = read
        self._by_folder: dict[tuple[Path, str], list[_Lockfile]] = defaultdict(list)
        # A lockfile that is excluded or unreadable has a result that says so, for its manifests too.
        self._excluded: set[tuple[Path, str]] = set()
        self._unreadable: set[tuple[Path, str]] = set()
        for path, kind in formats.items():
            if kind and not kind.is_manifest:
                self._add_lockfile(path, kind)

    def not_locked(self, path: Path, kind: FileFormat) -> Inventory | None:
        """Return the part of a manifest that is audited nowhere else, or None if there is none."""
        manifest = self._read[path]
        if self._is_reported_elsewhere(path, kind):
            return None
        projects = self._locked_projects(path, kind)
        requirements = tuple(
            requirement
            for requirement in manifest.skipped
            if requirement.name and not any(project.is_member(requirement) for project in projects)
        )
        manifest = replace(manifest, requirements=requirements)
        if not projects:
            return manifest
        missing = [_unless_locked(requirement, projects) for requirement in manifest.skipped]
        caveats = manifest.caveats
        if not any(missing) and any(requirement.name is None for requirement in manifest.skipped):
            caveats += (_NOT_COMPARED.format(manifest.file),)
        if any(missing) or manifest.dependencies:
            return replace(manifest, skipped=tuple(filter(None, missing)), caveats=caveats)
        return Inventory(manifest.file, requirements=requirements, caveats=caveats)

    def _add_lockfile(self, path: Path, kind: FileFormat) -> None:
        inventory = self._read.get(path)
        if inventory is None:
            if not kind.is_partial:
                self._excluded.add((path.parent, kind.family))
            return
        if _is_unreadable(inventory) and not kind.is_partial:
            self._unreadable.add((path.parent, kind.family))
        self._by_folder[path.parent, kind.family].append(_Lockfile(path.parent, inventory))
        if path.parent.name.lower() == "requirements":
            project = path.parent.parent
            self._by_folder[project, kind.family].append(_Lockfile(project, inventory))
        if path.parts[-3:-1] == ("gradle", "dependency-locks"):
            project = path.parents[2]
            self._by_folder[project, kind.family].append(_Lockfile(project, inventory))

    def _is_reported_elsewhere(self, path: Path, kind: FileFormat) -> bool:
        if (path.parent, kind.family) in self._excluded:
            return True
        if any((folder, kind.family) in self._unreadable for folder in path.parents):
            return True
        own = kind.own_lockfile(path)
        if own in self._formats and own not in self._read:
            return True
        # A pyproject.toml states the requirements in place of a setup.py, or says that it does not.
        project = self._read.get(path.with_name("pyproject.toml"))
        return path.name in ("setup.py", "setup.cfg") and project is not None and bool(project.members)

    def _locked_projects(self, path: Path, kind: FileFormat) -> list[_LockedProject]:
        """Find the lockfiles beside a manifest, and those above it that have it as a member."""
        own = kind.own_lockfile(path)
        if own and own in self._read:
            return [_LockedProject(_Lockfile(path.parent, self._read[own]), None)]
        projects = []
        for folder in path.parents:
            for lockfile in self._by_folder.get((folder, kind.family), ()):
                names = (*self._read[path].members, path.parent.relative_to(folder).as_posix())
                member = next((name for name in names if name in lockfile.inventory.members), None)
                if member or folder == path.parent:
                    projects.append(_LockedProject(lockfile, member))
        return projects


def with_overrides(inventory: Inventory, overrides: Iterable[Skipped], *, replace_wanted: bool) -> Inventory:
    """Add to a lockfile's inventory the workspace's overrides that it does not follow.

    An override of a package that is not in the lockfile does nothing. With `replace_wanted`, the others
    count in place of what the members ask for.
    """
    overrides = list(overrides)
    if not overrides:
        return inventory
    by_name = _Lockfile(Path(), inventory).by_name
    stale = []
    for override in overrides:
        entries = by_name.get(override.name or "", [])
        if entries and not any(_agrees(override.wanted, entry) for entry in entries):
            stale.append(_out_of_date(override, entries, inventory.file))
    inventory = replace(inventory, skipped=(*inventory.skipped, *stale))
    if not replace_wanted:
        return inventory
    return replace(inventory, overridden=frozenset(override.name or "" for override in overrides))


def _name_of(package: Package) -> str:
    if package.ecosystem and package.name:
        return package.ecosystem.identity(package.name)
    return package.name or ""


def _is_unreadable(inventory: Inventory) -> bool:
    if inventory.dependencies or inventory.members:
        return False
    return any(skipped.name is None for skipped in inventory.skipped)


def _unless_locked(requirement: Skipped, projects: list[_LockedProject]) -> Skipped | None:
    """Return None if a lockfile holds the requirement, or else the requirement with the reason why not."""
    if requirement.name is None:
        if any(project.may_hold_anything(requirement) for project in projects):
            return None
        return requirement

    if requirement.wanted.may_be_absent:
        return None
    verdict = requirement
    for project in projects:
        entries, inventory = project.entries_for(requirement), project.lockfile.inventory
        if entries and requirement.name in inventory.overridden:
            return None
        if any(_agrees(requirement.wanted, entry) for entry in entries):
            return None
        if entries and not requirement.wanted.for_build:
            verdict = _out_of_date(requirement, entries, inventory.file)
    return verdict


def _agrees(wanted: Wanted, entry: Package | str) -> bool:
    if isinstance(entry, str):
        return wanted.source is None or wanted.source.kind in (SourceKind.REGISTRY, SourceKind.PATH)
    if wanted.source and not _is_from(wanted.source, entry.source):
        return False
    if wanted.versions and isinstance(entry, Dependency):
        return admits(entry.ecosystem, wanted.versions, entry.version)
    return True


def _is_from(wanted: PackageSource, locked: PackageSource) -> bool:
    if locked.kind is SourceKind.UNSTATED:
        return wanted.kind is SourceKind.REGISTRY
    if wanted.kind is not locked.kind:
        return False
    if wanted == OTHER_REGISTRY:
        return bool(locked.url)
    if wanted.url and not any(is_same_place(wanted.url, url) for url in locked.urls):
        return False
    return wanted.kind is not SourceKind.REPOSITORY or _is_revision(wanted.revision, locked)


def _is_revision(wanted: str, locked: PackageSource) -> bool:
    if wanted == locked.revision or abbreviates(wanted, locked.commit):
        return True
    if not wanted and locked.revision in _DEFAULT_BRANCHES:
        return True
    # An exported lockfile keeps only the commit, which a branch or tag may well stand for.
    looks_like_commit = len(wanted) >= 7 and not wanted.lower().strip("0123456789abcdef")
    return locked.revision == locked.commit and not looks_like_commit


def _out_of_date(requirement: Skipped, entries: Sequence[Package | str], lockfile: str) -> Skipped:
    wanted = requirement.wanted
    if wanted.source and not any(_agrees(Wanted(source=wanted.source), entry) for entry in entries):
        lacking = f"no copy from {_describe(wanted.source)}"
    else:
        lacking = f"no version in {wanted.versions[:100]}"
    # It is not left for pip to resolve, since the lockfile may well be what the build installs.
    reason = f"{lockfile} holds {lacking}, so it is out of date"
    return replace(requirement, reason=reason, source=UNSTATED, requirement=None)


def _describe(wanted: PackageSource) -> str:
    if wanted == OTHER_REGISTRY or wanted.kind is SourceKind.PATH:
        return "the place that is asked for"
    if wanted.kind is SourceKind.REGISTRY and not wanted.url:
        return "a registry"
    if wanted.revision:
        return f"{wanted.describe()} at {wanted.revision[:100]}"
    return wanted.describe()
