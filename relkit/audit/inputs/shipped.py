"""What --shipped audits: the release's own lockfiles, or what its sealed SBOM says went into it."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from relkit.audit.inputs.discovery import DiscoveredFiles
from relkit.audit.policy import PolicyFile
from relkit.config.load import load_settings
from relkit.dependencies.dependency import Inventory
from relkit.dependencies.ecosystems import GO
from relkit.dependencies.formats import format_of_named, read_inventory
from relkit.dependencies.readers.cyclonedx import is_own_statement
from relkit.dependencies.readers.go import UNKNOWN_COMPILER
from relkit.dependencies.release_locks import release_files
from relkit.git.tree import DiskTree
from relkit.system.errors import UsageError
from relkit.system.files import label


def discover_shipped(policy: PolicyFile, sboms: Sequence[Path]) -> DiscoveredFiles:
    """Read what the release ships. With a sealed SBOM, what was really linked in counts."""
    settings = load_settings(Path.cwd())
    files = release_files(policy.folder, settings)
    inventories = {
        path: _without_development(inventory)
        for path, inventory in (files.lockfiles | files.manifests).items()
    }
    for path in sboms:
        inventories = _as_sealed(inventories, path)

    excluded = [path for path in inventories if policy.exclusion_of(path)]
    for path in excluded:
        del inventories[path]
    not_asked = []
    if not settings.sbom.development:
        not_asked.append("development dependencies: if the build bundles them, set development under [sbom]")
    if files.left_out:
        folders = sorted({_top_level(path, policy.folder) for path in files.left_out})
        not_asked.append(f"lockfiles that do not ship ({', '.join(folders)}): see lockfiles under [sbom]")
    return DiscoveredFiles({}, inventories, excluded, tuple(not_asked), "it has no dependencies that ship")


def _without_development(inventory: Inventory) -> Inventory:
    shipped = [package for package in inventory.dependencies if not package.development]
    return replace(
        inventory,
        dependencies=tuple(package for package in shipped if package.purl not in inventory.unshipped),
        skipped=tuple(package for package in inventory.skipped if not package.development),
        requirements=tuple(package for package in inventory.requirements if not package.development),
    )


def _as_sealed(inventories: dict[Path, Inventory], path: Path) -> dict[Path, Inventory]:
    """Add what only the SBOM lists. The rest is judged in its lockfile, which tells its source and line."""
    tree = DiskTree()
    kind = format_of_named(path, tree)
    if kind is None or kind.family != "sbom":
        raise UsageError(f"--shipped takes no path but the release's sealed SBOM, and {label(path)} is none")
    sbom = read_inventory(path, kind, tree)
    sealed = {package.purl: package for package in sbom.dependencies}
    knows_compiler = any(
        package.ecosystem is GO and package.linked is not None for package in sealed.values()
    )

    result = {}
    for file, inventory in inventories.items():
        packages = []
        for package in inventory.dependencies:
            if package.purl in sealed:
                built = sealed[package.purl]
                packages.append(replace(package, linked=built.linked, is_minimum=built.is_minimum))
            elif knows_compiler and package.ecosystem is GO and package.name != "stdlib":
                packages.append(replace(package, linked=frozenset()))
            elif not (knows_compiler and package.ecosystem is GO):
                packages.append(package)
        result[file] = replace(inventory, dependencies=tuple(packages))
        if knows_compiler:
            caveats = tuple(caveat for caveat in inventory.caveats if caveat != UNKNOWN_COMPILER)
            result[file] = replace(result[file], caveats=caveats)

    locked = {package.purl for inventory in inventories.values() for package in inventory.dependencies}
    added = tuple(package for package in sbom.dependencies if package.purl not in locked)
    # Why the SBOM is incomplete is reported for each file, where a waiver can name it.
    gaps = tuple(gap for gap in sbom.skipped if not is_own_statement(gap))
    return result | {path: Inventory(sbom.file, added, gaps, direct=sbom.direct, graph=sbom.graph)}


def _top_level(path: Path, root: Path) -> str:
    first, *rest = path.relative_to(root).parts
    if rest:
        return f"in {first}/"
    return first
