"""Turns a lockfile's entries and edges into an Inventory. The graph decides what is for development."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from relkit.dependencies.dependency import Dependency, Inventory, Package, Skipped
from relkit.dependencies.ecosystems import Ecosystem
from relkit.dependencies.shape import MalformedError

# An edge may lead to every entry of a name, so without a limit a small file could have billions of edges.
MOST_ENTRIES_OF_A_NAME = 100

_NOT_HELD = "the lockfile names it as a dependency and does not hold it; write the lockfile again"


class LockGraph:
    """A lockfile's entries, each under a key that the reader picks. An edge is the key that it leads to."""

    def __init__(self, file: str, ecosystem: Ecosystem | None) -> None:
        self._file = file
        self._ecosystem = ecosystem
        self._entries: dict[str, Package | str] = {}
        self._needs: dict[str, Sequence[str]] = {}
        self._development_needs: dict[str, Sequence[str]] = {}
        self._shipped_roots: set[str] = set()
        self._marked_development: set[str] = set()
        self._keys_by_name: dict[str, list[str]] = defaultdict(list)

    def __contains__(self, key: str) -> bool:
        return key in self._entries

    def register(self, name: str, key: str) -> None:
        """Have `keys_named` find an entry, for the formats whose edges are names."""
        self._keys_by_name[name].append(key)
        if len(self._keys_by_name[name]) > MOST_ENTRIES_OF_A_NAME:
            raise MalformedError(f"a package has more than the limit of {MOST_ENTRIES_OF_A_NAME} entries")

    def keys_named(self, name: str) -> list[str]:
        """List the keys that were registered under a name."""
        return self._keys_by_name.get(name, [])

    def add_package(
        self, key: str, package: Package, needs: Sequence[str] | None, *, always_installed: bool = False
    ) -> None:
        """Add a package. `needs` is None where the file does not tell.

        Its mark for development holds only if nothing that ships needs it.
        """
        self._entries[key] = package
        if needs is not None:
            self._needs[key] = needs
        if package.development:
            self._marked_development.add(key)
        if always_installed:
            self._shipped_roots.add(key)

    def add_member(
        self,
        key: str,
        name: str,
        needs: Sequence[str] | None,
        development_needs: Sequence[str] = (),
        *,
        development: bool = False,
    ) -> None:
        """Add one of the project's own packages."""
        self._entries[key] = name
        if needs is not None:
            self._needs[key] = needs
        self._development_needs[key] = development_needs
        if development:
            self._marked_development.add(key)
        else:
            self._shipped_roots.add(key)

    def add_missing(self, name: str, key: str = "") -> str:
        """Add a package that an edge names and the file does not hold, and return its key."""
        key = key or f"\0missing {name}"
        self.add_package(key, Skipped(_NOT_HELD, self._file, None, self._ecosystem, name), None)
        return key

    def choices(self, keys: Iterable[str]) -> dict[str, list[Package | str]]:
        """Return the entries under these keys by name, as `Inventory.chosen` has them."""
        by_name: dict[str, list[Package | str]] = defaultdict(list)
        for key in dict.fromkeys(keys):
            entry = self._entries.get(key)
            if isinstance(entry, str):
                by_name[entry].append(entry)
            elif entry and entry.name:
                by_name[entry.name].append(entry)
        return by_name

    def entry(self, key: str) -> Package | str:
        """Return a package, or the name of a member."""
        return self._entries[key]

    def inventory(self) -> Inventory:
        """Return the packages and their graph."""
        subjects = {key: _subject(entry) for key, entry in self._entries.items()}
        graph: dict[str, set[str]] = defaultdict(set)
        for key, needs in self._needs.items():
            graph[subjects[key]].update(subjects[need] for need in needs if need in subjects)

        members = self._development_needs.keys()
        asked_for = {need for key in members for need in self._needs.get(key, ())}
        asked_for.update(*self._development_needs.values())
        packages = self._distinct_packages()
        return Inventory(
            self._file,
            dependencies=tuple(package for package in packages if isinstance(package, Dependency)),
            skipped=tuple(package for package in packages if isinstance(package, Skipped)),
            members=frozenset(subjects[key] for key in members),
            direct=frozenset(subjects[key] for key in asked_for - members if key in subjects),
            graph={subject: frozenset(needs - {subject}) for subject, needs in graph.items()},
        )

    def _shipped_keys(self) -> Iterable[str]:
        development_roots = self._marked_development.union(*self._development_needs.values())
        used_in_development = walk(self._needs, development_roots)
        # An entry that nothing leads to counts as shipped: the safe side.
        others = self._entries.keys() - used_in_development.keys()
        if not used_in_development:
            return others
        return walk(self._needs, self._shipped_roots | others)

    def _distinct_packages(self) -> list[Package]:
        """One for each package and source, which ships if any of its entries does."""
        shipped = set(self._shipped_keys())
        packages: dict[object, Package] = {}
        for key, entry in self._entries.items():
            if isinstance(entry, str):
                continue
            package, development = entry, key not in shipped
            if package.development != development:
                package = replace(package, development=development)
            identity: object = key
            if isinstance(package, Dependency):
                identity = (package.purl, package.source)
            if packages.setdefault(identity, package).development and not development:
                packages[identity] = package
        return list(packages.values())


def walk(graph: Mapping[str, Iterable[str]], starts: Iterable[str]) -> dict[str, str | None]:
    """Return all that `starts` lead to, each with the step before it on a shortest path."""
    previous: dict[str, str | None] = dict.fromkeys(sorted(starts))
    queue = list(previous)
    for node in queue:
        for needed in sorted(graph.get(node, ())):
            if needed not in previous:
                previous[needed] = node
                queue.append(needed)
    return previous


def _subject(entry: Package | str) -> str:
    if isinstance(entry, str):
        return entry
    return entry.subject
