"""Finds what a manifest asks for that no lockfile holds: it has none, or the one that it has is stale."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from relkit.dependencies.dependency import Dependency, Inventory, Skipped
from relkit.dependencies.file_names import REQUIREMENTS, Format
from relkit.dependencies.version_ranges import admits

_NOT_COMPARED = "whether its lockfile holds all that {} asks for: relkit cannot read that from it"


@dataclass(frozen=True)
class _Lock:
    folder: Path
    inventory: Inventory

    @cached_property
    def is_unread(self) -> bool:
        found = self.inventory
        return not (found.dependencies or found.members) and any(not each.name for each in found.skipped)

    @cached_property
    def _names(self) -> frozenset[str]:
        found = self.inventory
        return found.members | found.aliases | {each.name for each in found.packages if each.name}

    @cached_property
    def _shipped_names(self) -> frozenset[str]:
        packages = self.inventory.packages
        shipped = {each.name for each in packages if not each.development}
        return self._names - {each.name for each in packages if each.name not in shipped}

    @cached_property
    def _by_name(self) -> dict[str | None, list[Dependency]]:
        found: dict[str | None, list[Dependency]] = defaultdict(list)
        for each in self.inventory.dependencies:
            if each.name not in self.inventory.members:
                found[each.name].append(each)
        return found

    def covers(self, manifest: Path, own_names: frozenset[str]) -> bool:
        place = manifest.parent.relative_to(self.folder).as_posix()
        return place == "." or not self.inventory.members.isdisjoint({place, *own_names})

    def holds(self, wanted: Skipped) -> bool:
        """Requirements that relkit cannot name are taken to be in any lockfile that ships something."""
        names = self._names if wanted.development else self._shipped_names
        return wanted.name in names if wanted.name else bool(names)

    def holds_version(self, wanted: Skipped) -> bool:
        """A build would replace a version that the manifest rules out, with one that nobody audited."""
        locked = self._by_name.get(wanted.name) if wanted.versions else None
        return not locked or any(admits(each.ecosystem, wanted.versions, each.version) for each in locked)


class Locks:
    def __init__(self, formats: Mapping[Path, Format | None], read: Mapping[Path, Inventory]) -> None:
        """A file that is not among those `read` is excluded."""
        self._read = read
        self._by_folder: dict[tuple[Path, str], list[_Lock]] = defaultdict(list)
        # A lockfile that is excluded or unreadable has a result that says so, for its manifests too.
        self._excluded: set[tuple[Path, str]] = set()
        self._unread: set[tuple[Path, str]] = set()
        for path, kind in formats.items():
            if kind is None or kind.is_manifest:
                continue
            is_apart = path.parent.name.lower() == "requirements"
            for folder in path.parents[: 2 if is_apart else 1] if path in read else ():
                self._by_folder[folder, kind.family].append(_Lock(folder, read[path]))
            if kind is not REQUIREMENTS and (path not in read or _Lock(path.parent, read[path]).is_unread):
                (self._unread if path in read else self._excluded).add((path.parent, kind.family))

    def left_out_of(self, path: Path, kind: Format, manifest: Inventory) -> Inventory | None:
        """The part of a manifest that is audited nowhere else."""
        places = [(folder, kind.family) for folder in path.parents]
        if places[0] in self._excluded or not self._unread.isdisjoint(places):
            return None
        project = self._read.get(path.with_name("pyproject.toml")) if path.stem == "setup" else None
        if project and project.members:
            return None  # Its pyproject.toml states the requirements, or says that it does not.
        above = (lock for place in places for lock in self._by_folder.get(place, ()))
        own = [lock for lock in above if lock.covers(path, manifest.members)]
        missing = tuple(filter(None, (_missing(each, own) for each in manifest.skipped)))
        if missing or (manifest.members and not own):
            return replace(manifest, skipped=missing)
        if any(each.name is None for each in manifest.skipped):
            return Inventory(manifest.file, caveat=_NOT_COMPARED.format(manifest.file))
        return None


def _missing(wanted: Skipped, locks: list[_Lock]) -> Skipped | None:
    holding = [lock for lock in locks if lock.holds(wanted)]
    if not holding:
        return wanted
    if any(lock.holds_version(wanted) for lock in holding):
        return None
    stale = holding[0].inventory.file
    return replace(wanted, reason=f"{stale} holds no version in {wanted.versions}, so it is out of date")
