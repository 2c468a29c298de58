"""Corrects a release's lockfiles by what its programs say that they were built from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from relkit.dependencies.dependency import Dependency, Inventory
from relkit.dependencies.ecosystems import GO
from relkit.dependencies.readers.program import joined, read_lists
from relkit.dependencies.sections import ProgramFile
from relkit.dependencies.shape import MalformedError
from relkit.system import console
from relkit.system.errors import InputError
from relkit.system.files import open_regular

# WebAssembly, static libraries, and the archives zip, gzip, xz, bzip2 and Zstandard.
_OTHER_CODE = (b"\0asm", b"!<arch>", b"PK\3\4", b"\x1f\x8b", b"\xfd7zXZ", b"BZh", b"\x28\xb5\x2f\xfd")


@dataclass(frozen=True)
class BuiltPrograms:
    """The lists in the programs of one release."""

    inventories: list[Inventory]
    unreadable: list[str]
    """The names of the programs that have a list which cannot be read."""
    all_have_lists: bool
    """Whether the lists tell of all the compiled code in the release."""

    @classmethod
    def read(cls, paths: Sequence[Path]) -> "BuiltPrograms":
        """Read those of the files that are programs."""
        inventories, unreadable = [], set()
        has_other_code = any(map(_may_hold_code, paths))
        for path in filter(_is_program, paths):
            try:
                with open_regular(path) as opened:
                    inventories += read_lists(opened, path.name)
            except (MalformedError, InputError) as error:
                console.warn(f"the SBOM leaves out what {path.name} was built from: {error}")
                unreadable.add(path.name)
        with_lists = [inventory for inventory in inventories if inventory.has_content]
        all_have_lists = len(with_lists) == len(inventories) and not (unreadable or has_other_code)
        return cls(with_lists, sorted(unreadable), all_have_lists)

    @cached_property
    def dependencies(self) -> tuple[Dependency, ...]:
        """Each package once. Which Go packages are linked is known only if every program tells."""
        packages = joined([package for inventory in self.inventories for package in inventory.dependencies])
        if self.all_have_lists:
            return packages
        return tuple(replace(package, linked=None) for package in packages)

    def corrected(self, lockfile: Inventory) -> Inventory:
        """Mark as unshipped the compiler that a lockfile guesses, and what no program was built with."""
        built = {package.purl for package in self.dependencies}
        knows_compiler = any(map(_is_go_library, self.dependencies))
        # A Python project may well share its name with the crate that it ships.
        fully_known = {
            package.ecosystem
            for inventory in self.inventories
            if self.all_have_lists and inventory.members & lockfile.members
            for package in inventory.dependencies
        }
        unused = {
            package.purl
            for package in lockfile.dependencies
            if package.ecosystem in fully_known or (knows_compiler and _is_go_library(package))
        }
        return replace(lockfile, unshipped=lockfile.unshipped | (unused - built))


def _is_program(path: Path) -> bool:
    """An asset may start as a program does, and be none."""
    with open_regular(path) as opened:
        try:
            return bool(ProgramFile(opened).images())
        except MalformedError:
            return False


def _may_hold_code(path: Path) -> bool:
    with open_regular(path) as opened:
        return opened.read(8).startswith(_OTHER_CODE) or path.suffix == ".tar"


def _is_go_library(package: Dependency) -> bool:
    return package.ecosystem is GO and package.name == "stdlib"
