"""Licences of the crates that cargo has downloaded already."""

from collections.abc import Sequence
from pathlib import Path

from relkit.audit.licenses.source import Declared, Licenses
from relkit.dependencies.cargo_metadata import crate_licenses
from relkit.dependencies.dependency import Dependency
from relkit.system import console
from relkit.system.errors import IncompleteError, InputError
from relkit.system.files import absolute


def from_cargo_metadata(dependencies: Sequence[Dependency]) -> Licenses:
    files = {each.file for each in dependencies if Path(each.file).name == "Cargo.lock"}
    known = {file: _ask(absolute(Path(file))) for file in files}
    return {
        each: Declared(known[each.file][each.purl], "cargo metadata")
        for each in dependencies
        if each.purl in known.get(each.file, ())
    }


def _ask(lockfile: Path) -> dict[str, str]:
    try:
        return crate_licenses(lockfile, trusted=False)
    except (IncompleteError, InputError) as error:
        console.detail(str(error))
        return {}
