"""Fits the gate to a project: which files to leave out, and which it cannot audit."""

import glob
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from relkit.audit.inputs.discovery import Formats, discover
from relkit.config.audit import Exclusion, exclusion_of
from relkit.config.document import Settings
from relkit.dependencies.dependency import Inventory
from relkit.dependencies.release_locks import release_files
from relkit.dependencies.shape import Table
from relkit.git.tree import DiskTree
from relkit.init.projects.draft import ConfigDraft
from relkit.system.errors import InputError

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
    unauditable_files: Mapping[str, str]
    """Those that ship, with packages that the audit can neither look up nor resolve; each with the remedy."""
    ecosystems: tuple[str, ...]
    """The package URLs' types in the files that stay audited."""

    @classmethod
    def of(cls, root: Path, draft: ConfigDraft) -> "GateFit":
        """Read the project's files."""
        found = discover([root], DiskTree(), lambda _path: False)
        try:
            release = release_files(root, Settings())
        except InputError as error:
            # The gate must stay on, and fail until the file is fixed.
            broken = {"the lockfiles": str(error)}
            return cls([], [], has_dependencies=True, unauditable_files=broken, ecosystems=())
        candidates = release.lockfiles | release.manifests
        excluded = _never_installed(root, found.formats, candidates)
        unshipped = _not_built_in(root, found.formats, candidates, draft)
        shipped = [own for path, own in candidates.items() if not _is_under(path, root, unshipped)]
        audited = [own for path, own in found.inventories.items() if not _is_under(path, root, excluded)]
        ecosystems = {package.ecosystem for own in audited for package in own.packages}
        return cls(
            exclusions=_as_exclusions(excluded),
            unshipped=_as_exclusions(unshipped),
            has_dependencies=any(inventory.has_content for inventory in shipped),
            unauditable_files={own.file: reason for own in shipped if (reason := _why_unauditable(own))},
            ecosystems=tuple(sorted(ecosystem.purl_type for ecosystem in ecosystems if ecosystem)),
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


def _never_installed(root: Path, files: Iterable[Path], shipped: Mapping[Path, Inventory]) -> dict[str, str]:
    """Return the paths that nothing installs from, with the reasons. None holds a file that ships."""
    reasons = {}
    for file in files:
        relative = PurePosixPath(file.relative_to(root).as_posix())
        if folder := _fixture_folder(relative):
            reasons[glob.escape(folder)] = "test data, which is never installed"
        elif relative.name.startswith("syntax_test_"):
            reasons[glob.escape(str(relative))] = "a sample that tests a syntax highlighter"
        elif relative.name == "Cargo.lock" and any(map(_VENDORED.fullmatch, relative.parts[:-1])):
            reasons[glob.escape(str(relative))] = (
                "a vendored crate's own lockfile; Cargo builds it with the project's"
            )
    return {
        path: reason
        for path, reason in reasons.items()
        if not any(_is_under(file, root, [path]) for file in shipped)
    }


def _not_built_in(
    root: Path, formats: Formats, candidates: Mapping[Path, Inventory], draft: ConfigDraft
) -> dict[str, str]:
    """Return the paths that the SBOM would take, though the draft's build reads none, with the reasons."""
    reasons = {}
    for path, kind in formats.items():
        file = PurePosixPath(path.relative_to(root).as_posix())
        if kind is None or not any(other.parent == path.parent for other in candidates):
            continue
        is_requirements = kind.family == "python" and not kind.is_manifest and path.parent != root
        if file.parts[0] in _WEB_SITE:
            reasons[file.parts[0]] = "the project's web site"
        elif draft.is_compiled and kind.family in _SCRIPTS:
            reasons[glob.escape(str(file))] = f"for {_SCRIPTS[kind.family]} tools; the programs are compiled"
        elif is_requirements and draft.python_lockfile not in (None, "requirements.txt"):
            reasons[f"{glob.escape(str(file.parent))}/*{file.suffix}"] = (
                f"the build installs from {draft.python_lockfile} alone"
            )
    return reasons


def _as_exclusions(reasons: Mapping[str, str]) -> list[Table]:
    return [{"path": path, "reason": reason} for path, reason in reasons.items()]


def _fixture_folder(file: PurePosixPath) -> str | None:
    is_in_tests = False
    for folder in reversed(file.parents[:-1]):
        if _FIXTURES.fullmatch(folder.name) or (is_in_tests and _INPUTS.fullmatch(folder.name)):
            return str(folder)
        is_in_tests |= bool(_TESTS.fullmatch(folder.name))
    return None


def _is_under(file: Path, root: Path, paths: Iterable[str]) -> bool:
    if not file.is_relative_to(root):
        return False
    return (
        exclusion_of(file.relative_to(root), [Exclusion(path=path, reason="any") for path in paths])
        is not None
    )


def _why_unauditable(inventory: Inventory) -> str | None:
    for package in inventory.skipped:
        if package.has_database and not (package.requirement or package.development):
            return package.reason
    return None
