"""Reads one file, of any format that relkit knows."""

from collections.abc import Callable
from importlib import import_module
from pathlib import Path

from relkit.dependencies.dependency import Inventory, Skipped
from relkit.dependencies.file_names import Format
from relkit.dependencies.shape import reading
from relkit.git.tree import Tree
from relkit.system.errors import InputError
from relkit.system.files import label

Reader = Callable[[Path, Tree], Inventory]


def read_inventory(path: Path, file_format: Format | None, tree: Tree) -> Inventory:
    """Raises InputError, which names the file."""
    if file_format is None or file_format.reader is None:
        kind = "manifest with no lockfile" if file_format and file_format.is_manifest else "format"
        raise InputError(f"{label(path)}: relkit cannot read this {kind}; give it a CycloneDX SBOM instead")
    read: Reader = import_module(f"relkit.dependencies.readers.{file_format.reader}").read
    with reading(label(path)):
        return read(path, tree)


def read_or_skip(path: Path, file_format: Format | None, tree: Tree) -> Inventory:
    """A file that cannot be read is one skipped entry, with the cause."""
    try:
        return read_inventory(path, file_format, tree)
    except InputError as error:
        file = label(path)
        return Inventory(file, skipped=(Skipped(str(error).removeprefix(f"{file}: "), file),))
