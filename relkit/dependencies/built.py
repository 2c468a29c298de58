"""Corrects a release's lockfiles by what its programs say that they were built from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from relkit.dependencies.dependency import Dependency, Inventory
from relkit.dependencies.ecosystems import GO
from relkit.dependencies.readers.program import joined, read_lists
from relkit.dependencies.sections import ProgramFile
from relkit.dependencies.shape import MalformedError
from relkit.system import console
from relkit.system.errors import InputError
from relkit.system.files import open_regular


@dataclass(frozen=True)
class BuiltPrograms:
    """The lists in the programs of one release."""

    inventories: list[Inventory]
    unreadable: list[str]
    """The names of the programs that have a list which cannot be read."""
    all_have_lists: bool

    @classmethod
    def read(cls, paths: Sequence[Path]) -> "BuiltPrograms":
        """Read those of the files that are programs."""
        inventories, unreadable = [], set()
        for path in filter(_is_program, paths):
            try:
                with open_regular(path) as opened:
                    inventories += read_lists(opened, path.name)
            except (MalformedError, InputError) as error:
                console.warn(f"the SBOM leaves out what {path.name} was built from: {error}")
                unreadable.add(path.name)
        with_lists = [inventory for inventory in inventories if inventory.has_content]
        return cls(with_lists, sorted(unreadable), not unreadable and len(with_lists) == len(inventories))

    @property
    def dependencies(self) -> tuple[Dependency, ...]:
        """Each package once. Which Go packages are linked is known only if every program tells."""
        packages = joined([package for inventory in self.inventories for package in inventory.dependencies])
        if self.all_have_lists:
            return packages
        return tuple(replace(package, linked=None) for package in packages)

    def corrected(self, lockfile: Inventory) -> Inventory:
        """Mark as unshipped the compiler that a lockfile guesses, and what no program was built with."""
        built = {package.purl: package for package in self.dependencies}
        unused = [package for package in lockfile.dependencies if package.purl not in built]
        is_their_lockfile = any(inventory.members & lockfile.members for inventory in self.inventories)
        if not (self.all_have_lists and is_their_lockfile):
            knows_compiler = any(map(_is_go_library, built.values()))
            unused = [package for package in unused if knows_compiler and _is_go_library(package)]
        return replace(lockfile, unshipped=lockfile.unshipped | {package.purl for package in unused})


def _is_program(path: Path) -> bool:
    """An asset may start as a program does, and be none."""
    with open_regular(path) as opened:
        try:
            return bool(ProgramFile(opened).images())
        except MalformedError:
            return False


def _is_go_library(package: Dependency) -> bool:
    return package.ecosystem is GO and package.name == "stdlib"
