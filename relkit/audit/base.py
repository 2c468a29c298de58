"""The other side of a change: what was there already, and the policy that was in force."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from relkit import git
from relkit.audit.policy import PolicyFile
from relkit.dependencies.dependency import Dependency, Inventory, Package
from relkit.dependencies.ecosystems import Ecosystem
from relkit.git.tree import CommitTree, DiskTree
from relkit.system.errors import IncompleteError, InputError, UsageError
from relkit.system.files import absolute

Versions = dict[str, Dependency]


@dataclass(frozen=True)
class BaseRevision:
    """What --base names."""

    name: str
    tree: CommitTree
    """Where the change left the base, so that it is not blamed for what the base has fixed since."""
    policy: PolicyFile
    """As the base has it now, so that an old branch does not bring an old policy."""

    @classmethod
    def find(cls, reference: str) -> "BaseRevision":
        """Find a branch or commit in the current folder's clone."""
        top = git.work_tree(Path.cwd())
        if top is None:
            raise UsageError("--base needs a git repository, and this folder is in none")
        commit = git.resolve_commit(reference, top)
        if commit is None:
            raise IncompleteError(
                f"this clone does not have {reference}; if it is shallow, run `git fetch --unshallow origin` "
                "and fetch the base's branch, or set `fetch-depth: 0` on actions/checkout"
            )
        # A shallow clone may hold both ends and not the commit where they meet.
        fork = git.run_git("merge-base", commit, "HEAD", cwd=top).stdout.decode().strip() or commit
        return cls(reference, CommitTree(top, fork), PolicyFile.at_commit(CommitTree(top, commit)))


class DependencyChanges:
    """Tells what is new in each file. One that was moved, or took another's place, takes over its past."""

    def __init__(self, base: BaseRevision, before: Sequence[Inventory], after: Sequence[Inventory]) -> None:
        self.base = base
        self._before, self._after = _by_file(before), _by_file(after)
        self._known = {file: _identities(packages) for file, packages in self._before.items()}
        self._moved = set().union(*(known for file, known in self._known.items() if file not in self._after))
        self._known_anywhere = {package.subject for packages in self._before.values() for package in packages}

    def was_there(self, package: Package) -> bool:
        """Tell whether the base has the package too, in the same file and with the same source and use."""
        path = Path(package.file)
        # An environment is in no commit, but its packages may be locked in one.
        if path.is_dir():
            return isinstance(package, Dependency) and package.purl in self._known_anywhere
        if package.name is None:
            return self._is_untouched(absolute(path))
        return _identity(package) in self._known.get(package.file, self._moved)

    def summary(self) -> dict[str, str | tuple[str, ...]]:
        """List the added, removed and changed packages, for a report."""
        lists: dict[str, list[str]] = {"added": [], "removed": [], "changed": []}
        for file in sorted(self._before.keys() | self._after.keys()):
            old, new = _versions(self._before.get(file, ())), _versions(self._after.get(file, ()))
            for key in sorted(old.keys() | new.keys(), key=lambda key: (key[0].name, key[1])):
                for heading, entry in self._differences(*key, old[key], new[key], file):
                    lists[heading].append(entry)
        base = f"{self.base.name}, at {self.base.tree.commit[:12]}"
        return {"base": base, **{heading: tuple(entries) for heading, entries in lists.items()}}

    def _differences(
        self, ecosystem: Ecosystem, name: str, old: Versions, new: Versions, file: str
    ) -> Iterable[tuple[str, str]]:
        removed, added = sorted(old.keys() - new.keys()), sorted(new.keys() - old.keys())
        if removed and added:
            yield "changed", f"{ecosystem.purl(name)} {', '.join(removed)} -> {', '.join(added)} in {file}"
        else:
            yield from (("added", f"{new[version].purl} in {file}") for version in added)
            yield from (("removed", f"{old[version].purl} in {file}") for version in removed)
        for version in sorted(old.keys() & new.keys()):
            if not self.was_there(new[version]):
                yield "changed", f"{new[version].purl} in {file}: its source, licence or use"

    def _is_untouched(self, path: Path) -> bool:
        """Of a file that relkit cannot read, only the bytes tell."""
        try:
            return self.base.tree.read(path).splitlines() == DiskTree().read(path).splitlines()
        except InputError:
            return False


def _by_file(inventories: Sequence[Inventory]) -> dict[str, list[Package]]:
    found: dict[str, list[Package]] = {inventory.file: [] for inventory in inventories}
    for inventory in inventories:
        for package in (*inventory.packages, *inventory.requirements):
            found.setdefault(package.file, []).append(package)
    return found


def _identity(package: Package) -> Package:
    if isinstance(package, Dependency):
        return replace(package, file="", line=None, hashes=())
    return replace(package, file="", line=None)


def _identities(packages: Iterable[Package]) -> set[Package]:
    """Moving a package to development brings nothing in; moving it out does."""
    identities = set(map(_identity, packages))
    return identities | {replace(identity, development=True) for identity in identities}


def _versions(packages: Iterable[Package]) -> dict[tuple[Ecosystem, str], Versions]:
    found: dict[tuple[Ecosystem, str], Versions] = defaultdict(dict)
    for package in packages:
        if isinstance(package, Dependency):
            found[package.ecosystem, package.name][package.version] = package
    return found
