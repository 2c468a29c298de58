"""A Python environment as an inventory."""

from pathlib import Path

from relkit.audit.inputs import pip_audit
from relkit.dependencies.dependency import Dependency, Inventory, Skipped
from relkit.dependencies.ecosystems import PYPI
from relkit.dependencies.installed import Distribution, metadata_paths
from relkit.git.tree import DiskTree
from relkit.system.errors import IncompleteError, InputError
from relkit.system.files import label


def read_environment(folder: Path) -> Inventory:
    file, paths = label(folder), metadata_paths(folder)
    if not paths:
        return Inventory(file, skipped=(Skipped("no Python package is installed there", file),))
    try:
        listing = pip_audit.list_installed(sorted({path.parent for path in paths}))
    except IncompleteError as error:
        return Inventory(file, skipped=(Skipped(str(error), file),))

    # pip passes over what it cannot make sense of, so each metadata folder is held against its list.
    listed, reasons = {name for name, _ in listing.versions}, dict(listing.skipped)
    dependencies, skipped, members = [], [], set()
    for path in paths:
        try:
            found = Distribution(path)
            source = found.source
        except InputError as error:
            skipped.append(Skipped(str(error), file, name=path.name))
            continue
        if source is None:
            members.add(found.name)
        elif found.name in listed and found.version:
            dependencies.append(
                Dependency(PYPI, found.name, found.version, file, None, source, license=found.license)
            )
        else:
            reason = reasons.get(found.name, "pip-audit does not list it; its metadata is damaged")
            skipped.append(Skipped(reason, file, None, PYPI, found.name or path.stem, source))
    caveat = f"the system's packages, which {file} can import too" if _sees_system_packages(folder) else None
    return Inventory(file, tuple(dependencies), tuple(skipped), frozenset(members), caveat=caveat)


def _sees_system_packages(folder: Path) -> bool:
    settings = folder / "pyvenv.cfg"
    return settings.is_file() and b"include-system-site-packages = true" in DiskTree().read(settings).lower()
