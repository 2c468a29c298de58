"""Licences: where they are learnt, and whether the policy allows them."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote

from relkit.audit.checks import NOT_LOOKED_UP, PackageVerdict, private_verdict, rule_for
from relkit.audit.lookups import FailedLookup, fetch_pages
from relkit.audit.privacy import NOT_PUBLIC, NamePrivacy
from relkit.config.audit_rules import AuditRules, LicenseRules
from relkit.dependencies.addresses import SourceKind
from relkit.dependencies.dependency import Dependency, Package, matches
from relkit.dependencies.ecosystems import NPM, PYPI
from relkit.dependencies.installed import Distribution, crate_licenses, metadata_paths
from relkit.dependencies.readers import folders_upwards
from relkit.dependencies.readers.node import declared_license
from relkit.dependencies.shape import MalformedError, as_table, texts
from relkit.git.tree import FILE_LIMIT
from relkit.model.report import Status
from relkit.model.spdx import is_allowed, spdx_expression
from relkit.system import console
from relkit.system.errors import IncompleteError, InputError
from relkit.system.files import absolute, label, read_bytes
from relkit.system.parsing import parse_json

if TYPE_CHECKING:
    from relkit.system.http import Reply

_LONGEST_QUOTE = 100
# pnpm and Bun keep indirect dependencies out of the top folder.
_NODE_FOLDERS = ("node_modules", "node_modules/.pnpm/node_modules", "node_modules/.bun/node_modules")
_OFFLINE = FailedLookup("its licence is not known offline; install it, go online, or add an override")
_NOT_PUBLISHED = FailedLookup("deps.dev knows only the public registries; install it, or add an override")


@dataclass(frozen=True)
class DeclaredLicense:
    """A licence in the package's own words, which are empty if it declares none."""

    text: str
    told_by: str


Licenses = Mapping[Dependency, DeclaredLicense | FailedLookup]
LicenseSource = Callable[[Sequence[Dependency]], Licenses]
"""Leaves out the dependencies that it knows nothing of."""


class LicenseCheck:
    """Compares each package's licence with the policy's list."""

    name = "license"

    def __init__(
        self,
        dependencies: Sequence[Dependency],
        policies: Sequence[AuditRules],
        sources: Iterable[LicenseSource],
    ) -> None:
        self._found: dict[Dependency, DeclaredLicense | FailedLookup] = {}
        for dependency in dependencies:
            if dependency.license is not None:
                self._found[dependency] = DeclaredLicense(dependency.license, "its metadata")
            elif any(_needs_look_up(dependency, policy.licenses) for policy in policies):
                self._found[dependency] = _OFFLINE
        # Each source is asked only about what those before it could not tell.
        for source in sources:
            missing = [package for package, found in self._found.items() if isinstance(found, FailedLookup)]
            if missing:
                self._found |= source(missing)

    def judge(self, package: Package, policy: AuditRules) -> Sequence[PackageVerdict]:
        """Judge the licence that an override gives, or else the one that was found."""
        rules = policy.licenses
        if not (isinstance(package, Dependency) and _applies(package, rules)):
            return []
        if private := private_verdict(package, policy):
            return [private]
        if override := rule_for(package, rules.overrides):
            return [_verdict(package, DeclaredLicense(override.license, "an override"), rules)]
        found = self._found.get(package)
        if found is None:
            return [NOT_LOOKED_UP]
        if isinstance(found, FailedLookup):
            return [PackageVerdict(Status.UNCHECKED, found.reason)]
        return [_verdict(package, found, rules)]


def installed_sources(environments: Sequence[Path]) -> list[LicenseSource]:
    """List the sources that read what is installed on this machine, at the same version."""
    return [partial(_from_python_environments, environments), _from_node_modules, _from_cargo_metadata]


def service_source(deps_dev_url: str, privacy: NamePrivacy) -> LicenseSource:
    """Return the source that asks deps.dev about public packages."""
    return partial(_from_deps_dev, deps_dev_url.rstrip("/"), privacy)


def _applies(dependency: Dependency, rules: LicenseRules) -> bool:
    return rules.allow is not None and (rules.development or not dependency.development)


def _needs_look_up(dependency: Dependency, rules: LicenseRules) -> bool:
    return _applies(dependency, rules) and not rule_for(dependency, rules.overrides)


def _verdict(dependency: Dependency, declared: DeclaredLicense, rules: LicenseRules) -> PackageVerdict:
    expression = spdx_expression(declared.text)
    if expression is None:
        stated = "none"
        if declared.text:
            stated = f"{declared.text[:_LONGEST_QUOTE]!r}, which is no one SPDX expression"
        detail = f"its licence is unknown: {declared.told_by} gives {stated}; read it and add an override"
        return PackageVerdict(Status(rules.unknown), detail)

    allowed = frozenset(rules.allow or ())
    if is_allowed(expression, allowed):
        return PackageVerdict(Status.PASS, "an allowed licence")
    exceptions = [rule for rule in rules.exceptions if matches(rule.package, dependency)]
    if is_allowed(expression, allowed.union(*(rule.allow for rule in exceptions))):
        reasons = "; ".join(rule.reason for rule in exceptions)
        return PackageVerdict(Status.IGNORED, f"{expression} is allowed for this package: {reasons}")
    return PackageVerdict(Status.FAIL, f"{expression} (from {declared.told_by}) is not allowed")


def _from_python_environments(named: Sequence[Path], dependencies: Sequence[Dependency]) -> Licenses:
    wanted = [dependency for dependency in dependencies if dependency.ecosystem is PYPI]
    if not wanted:
        return {}
    installed: dict[tuple[str, str], DeclaredLicense] = {}
    for environment in dict.fromkeys((*named, *_environments_near(wanted))):
        for path in metadata_paths(environment):
            with suppress(InputError):
                found = Distribution(path)
                installed.setdefault(
                    (found.name, found.version), DeclaredLicense(found.license, label(environment))
                )
    return {
        dependency: installed[dependency.name, dependency.version]
        for dependency in wanted
        if (dependency.name, dependency.version) in installed
    }


def _environments_near(dependencies: Sequence[Dependency]) -> Iterator[Path]:
    for file in sorted({dependency.file for dependency in dependencies}):
        yield from (folder / ".venv" for folder in folders_upwards(absolute(Path(file)).parent))
    if active := os.environ.get("VIRTUAL_ENV"):
        yield Path(active)


def _from_node_modules(dependencies: Sequence[Dependency]) -> Licenses:
    found = {}
    for dependency in dependencies:
        if dependency.ecosystem is not NPM:
            continue
        for folder in _NODE_FOLDERS:
            path = Path(dependency.file).parent / folder / dependency.name / "package.json"
            with suppress(InputError, ValueError):
                manifest = as_table(parse_json(read_bytes(path, FILE_LIMIT), str(path)))
                if (manifest.get("name"), manifest.get("version")) == (dependency.name, dependency.version):
                    found[dependency] = DeclaredLicense(declared_license(manifest) or "", "node_modules")
    return found


def _from_cargo_metadata(dependencies: Sequence[Dependency]) -> Licenses:
    """It tells of the crates that cargo has downloaded already."""
    by_lockfile: dict[str, dict[str, str]] = {}
    for file in {
        dependency.file for dependency in dependencies if Path(dependency.file).name == "Cargo.lock"
    }:
        try:
            by_lockfile[file] = crate_licenses(absolute(Path(file)), trusted=False)
        except (IncompleteError, InputError) as error:
            console.detail(str(error))
    return {
        dependency: DeclaredLicense(by_lockfile[dependency.file][dependency.purl], "cargo metadata")
        for dependency in dependencies
        if dependency.purl in by_lockfile.get(dependency.file, ())
    }


def _from_deps_dev(base_url: str, privacy: NamePrivacy, dependencies: Sequence[Dependency]) -> Licenses:
    found: dict[Dependency, DeclaredLicense | FailedLookup] = {}
    urls = {}
    for dependency in dependencies:
        system = dependency.ecosystem.deps_dev_system
        # A fork in git may have another licence than the published package of its name.
        if system is None or dependency.source.kind not in (SourceKind.REGISTRY, SourceKind.UNSTATED):
            found[dependency] = _NOT_PUBLISHED
        elif not privacy.is_public(dependency):
            found[dependency] = FailedLookup(f"{NOT_PUBLIC}; or install it, or add an override")
        else:
            name, version = quote(dependency.name, safe=""), quote(dependency.version, safe="")
            urls[dependency] = f"{base_url}/v3/systems/{system}/packages/{name}/versions/{version}"
    if urls:
        console.say(f"Asking {base_url} for {len(set(urls.values()))} licences")
    pages = fetch_pages(urls.values(), _parse_deps_dev)
    return found | {dependency: pages[url] for dependency, url in urls.items()}


def _parse_deps_dev(reply: "Reply") -> DeclaredLicense:
    version = as_table(reply.json(), "the reply")
    if "versionKey" not in version:
        raise MalformedError("the reply describes no version")
    licenses = texts(version, "licenses")
    # deps.dev does not say how several licences relate, so all must be allowed.
    if len(licenses) > 1:
        return DeclaredLicense(" AND ".join(f"({name})" for name in licenses), "deps.dev")
    return DeclaredLicense("".join(licenses), "deps.dev")
