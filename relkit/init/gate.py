"""Fits the gate to a project: which files to leave out, and which it cannot audit."""

import glob
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from relkit.audit.inputs.discovery import discover
from relkit.config.document import Settings
from relkit.dependencies.dependency import Inventory
from relkit.dependencies.release_locks import release_files
from relkit.dependencies.shape import Table
from relkit.git.tree import DiskTree
from relkit.system.errors import InputError
from relkit.system.files import label

_FIXTURES = re.compile(
    r"_*((test[-_]?)?fixtures?|test[-_]?data|syntax[-_]tests|snapshots|corpus)_*", re.IGNORECASE
)
_TESTS = re.compile(r"_*(i|e2e[-_]|integration[-_])?tests?_*|spec", re.IGNORECASE)
_INPUTS = re.compile(r"data|examples?|resources|samples?|cases|inputs?|files", re.IGNORECASE)
_VENDORED = re.compile(r"vendor(ed)?|(third|3rd)[-_]?party", re.IGNORECASE)
_WEB_SITE = ("site", "website")
# JavaScript is not among these, since a compiled program may embed a web page.
_SCRIPTS = {"python": "Python", "ruby": "Ruby", "php": "PHP", "perl": "Perl"}


@dataclass(frozen=True)
class GateFit:
    """What the project's lockfiles and manifests mean for the gate."""

    exclusions: list[Table]
    """For `exclude` under [audit]."""
    unshipped: list[Table]
    """For `exclude` under [sbom]. Pull requests are still audited for these."""
    has_dependencies: bool
    """Whether a file that ships lists a package, or shows that there is none."""
    unauditable_files: tuple[str, ...]
    """Those that ship, with packages that the audit can neither look up nor resolve."""
    ecosystems: tuple[str, ...]
    """The package URLs' types in the files that stay audited."""

    @classmethod
    def of(cls, root: Path, *, is_compiled: bool) -> "GateFit":
        """Read the project's files."""
        found = discover([root], DiskTree(), lambda _path: False)
        try:
            shipped = release_files(root, Settings())
        except InputError:
            # The gate will name the file that is broken, and so must stay on.
            broken = tuple(label(path) for path in found.inventories if path.parent == root)
            return cls([], [], has_dependencies=True, unauditable_files=broken, ecosystems=())
        inventories = shipped.lockfiles | shipped.manifests
        reasons = _reasons(root, found.formats, inventories)
        unshipped = {}
        for path, kind in found.formats.items():
            if kind and (reason := _reason_not_to_ship(path.relative_to(root), kind.family, is_compiled)):
                unshipped[path] = reason
        if unshipped.keys().isdisjoint(inventories):
            unshipped = {}
        inventories = {path: own for path, own in inventories.items() if path not in unshipped}
        kept = (
            inventory for path, inventory in found.inventories.items() if not _is_under(path, root, reasons)
        )
        types = {package.ecosystem.purl_type for own in kept for package in own.packages if package.ecosystem}
        return cls(
            exclusions=_as_exclusions(reasons),
            unshipped=_as_exclusions(
                {path.relative_to(root).as_posix(): why for path, why in unshipped.items()}
            ),
            has_dependencies=any(inventory.has_content for inventory in inventories.values()),
            unauditable_files=tuple(own.file for own in inventories.values() if _is_unauditable(own)),
            ecosystems=tuple(sorted(types)),
        )

    def exemptions_from_cargo_policy(self, tables: Mapping[str, Table]) -> list[Table]:
        """Return the ignores that keep a policy written for crates from failing other packages."""
        checks = {
            "license": tables.get("audit.licenses", {}).get("allow"),
            "source": tables.get("audit.sources", {}).get("allow"),
            "duplicate": tables.get("audit", {}).get("duplicates"),
            "wildcard": tables.get("audit", {}).get("wildcards"),
        }
        return [
            {"check": check, "package": f"pkg:{kind}/*", "reason": "cargo-deny's policy was for crates alone"}
            for check, policy in checks.items()
            for kind in self.ecosystems
            if policy and kind != "cargo"
        ]


def _reasons(root: Path, files: Iterable[Path], shipped: Mapping[Path, Inventory]) -> dict[str, str]:
    """Return the paths that nothing installs from, with the reasons. None holds a file that ships."""
    reasons = {}
    for file in files:
        relative = PurePosixPath(file.relative_to(root).as_posix())
        if folder := _fixture_folder(relative):
            reasons[folder] = "test data, which is never installed"
        elif relative.name == "Cargo.lock" and any(map(_VENDORED.fullmatch, relative.parts[:-1])):
            reasons[str(relative)] = "a vendored crate's own lockfile; Cargo builds it with the project's"
    return {
        path: reason
        for path, reason in reasons.items()
        if not any(_is_under(file, root, [path]) for file in shipped)
    }


def _reason_not_to_ship(file: Path, family: str, is_compiled: bool) -> str | None:
    if _fixture_folder(PurePosixPath(file.as_posix())):
        return None
    if file.parts[0] in _WEB_SITE:
        return "the project's web site"
    if is_compiled and family in _SCRIPTS:
        return f"for {_SCRIPTS[family]} tools; the programs are compiled, and hold none of it"
    return None


def _as_exclusions(reasons: Mapping[str, str]) -> list[Table]:
    return [{"path": glob.escape(path), "reason": reason} for path, reason in reasons.items()]


def _fixture_folder(file: PurePosixPath) -> str | None:
    is_in_tests = False
    for folder in reversed(file.parents[:-1]):
        if _FIXTURES.fullmatch(folder.name) or (is_in_tests and _INPUTS.fullmatch(folder.name)):
            return str(folder)
        is_in_tests |= bool(_TESTS.fullmatch(folder.name))
    return None


def _is_under(file: Path, root: Path, paths: Iterable[str]) -> bool:
    return any(file.is_relative_to(root / path) for path in paths)


def _is_unauditable(inventory: Inventory) -> bool:
    return any(not (package.requirement or package.development) for package in inventory.skipped)
