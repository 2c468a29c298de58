"""The other side of a change: what was there already, and the policy that was in force."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from relkit import git
from relkit.audit.policy import Policy, policy_at
from relkit.dependencies.dependency import Dependency, Inventory, Package
from relkit.dependencies.ecosystems import Ecosystem
from relkit.git.tree import CommitTree, DiskTree
from relkit.system.errors import IncompleteError, InputError, UsageError
from relkit.system.files import absolute


@dataclass(frozen=True)
class Base:
    name: str
    tree: CommitTree
    """Where the change left the base, so that what the base has mended since is not laid at its door."""
    policy: Policy
    """As the base has it now, so that an old branch does not bring an old policy."""


def find_base(reference: str) -> Base:
    top = git.work_tree(Path.cwd())
    if top is None:
        raise UsageError("--base needs a git repository, and this folder is in none")
    commit = git.resolve_commit(reference, top)
    if commit is None:
        raise IncompleteError(
            f"this clone does not have {reference}; if it is shallow, run `git fetch --unshallow origin` and "
            "fetch the base's branch, or set `fetch-depth: 0` on actions/checkout"
        )
    # A shallow clone may hold both ends and not the commit where they meet.
    fork = git.run_git("merge-base", commit, "HEAD", cwd=top).stdout.decode().strip() or commit
    return Base(reference, CommitTree(top, fork), policy_at(CommitTree(top, commit)))


class Change:
    """Tells what is new in each file. One that was moved, or took another's place, takes over its past."""

    def __init__(self, base: Base, before: Sequence[Inventory], after: Sequence[Inventory]) -> None:
        self.base = base
        self._before, self._after = _by_file(before), _by_file(after)
        self._known = {file: _identities(packages) for file, packages in self._before.items()}
        self._moved = set().union(*(known for file, known in self._known.items() if file not in self._after))
        self._installed = {each.subject for packages in self._before.values() for each in packages}

    def was_there(self, package: Package) -> bool:
        if Path(
            package.file
        ).is_dir():  # An environment is in no commit, but its packages may be locked in one.
            return isinstance(package, Dependency) and package.purl in self._installed
        if package.name is None:
            return self._is_untouched(absolute(Path(package.file)))
        return _identity(package) in self._known.get(package.file, self._moved)

    def summary(self) -> dict[str, str | tuple[str, ...]]:
        lists: dict[str, list[str]] = {"added": [], "removed": [], "changed": []}
        for file in sorted(self._before.keys() | self._after.keys()):
            old, new = _versions(self._before.get(file, ())), _versions(self._after.get(file, ()))
            for key in sorted(old.keys() | new.keys(), key=lambda key: (key[0].name, key[1])):
                gone, come = old[key].keys() - new[key].keys(), new[key].keys() - old[key].keys()
                ecosystem, name = key
                if gone and come:
                    versions = " -> ".join(", ".join(sorted(side)) for side in (gone, come))
                    lists["changed"].append(f"{ecosystem.purl(name)} {versions} in {file}")
                else:
                    lists["added" if come else "removed"] += [
                        f"{ecosystem.purl(name, version)} in {file}" for version in sorted(gone | come)
                    ]
                lists["changed"] += [
                    f"{each.purl} in {file}: its source, licence or use"
                    for version in sorted(old[key].keys() & new[key].keys())
                    if not self.was_there(each := new[key][version])
                ]
        base = f"{self.base.name}, at {self.base.tree.commit[:12]}"
        return {"base": base, **{label: tuple(entries) for label, entries in lists.items()}}

    def _is_untouched(self, path: Path) -> bool:
        """Of a file that relkit cannot read, only the bytes tell."""
        try:
            return self.base.tree.read(path).splitlines() == DiskTree().read(path).splitlines()
        except InputError:
            return False


def _by_file(inventories: Sequence[Inventory]) -> dict[str, list[Package]]:
    found: dict[str, list[Package]] = {inventory.file: [] for inventory in inventories}
    for each in (each for inventory in inventories for each in inventory.packages):
        found.setdefault(each.file, []).append(each)
    return found


def _identity(package: Package) -> Package:
    anywhere = replace(package, file="", line=None)
    return replace(anywhere, hashes=()) if isinstance(anywhere, Dependency) else anywhere


def _identities(packages: Iterable[Package]) -> set[Package]:
    """Moving a package to development brings nothing in; moving it out does."""
    return {
        _identity(replace(each, development=use)) for each in packages for use in {True, each.development}
    }


def _versions(packages: Iterable[Package]) -> dict[tuple[Ecosystem, str], dict[str, Dependency]]:
    found: dict[tuple[Ecosystem, str], dict[str, Dependency]] = defaultdict(dict)
    for each in packages:
        if isinstance(each, Dependency):
            found[each.ecosystem, each.name][each.version] = each
    return found
