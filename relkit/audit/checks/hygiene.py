"""Two checks that are off by default: several versions of one package, and wildcard requirements."""

from collections import defaultdict
from collections.abc import Iterable, Sequence

from relkit.audit.checks import PackageVerdict
from relkit.config.audit_rules import AuditRules
from relkit.dependencies.addresses import SourceKind
from relkit.dependencies.dependency import Dependency, Inventory, Package, Skipped, matches
from relkit.dependencies.ecosystems import CARGO, NPM
from relkit.model.report import Status

_WILDCARDS = {"", "*", "*.*", "*.*.*", "x", "x.x", "x.x.x", "latest", "+", ">=0", ">=0.0", ">=0.0.0"}
_MOST_NAMED = 10


class DuplicateCheck:
    """Finds the packages of which one lockfile holds several versions."""

    name = "duplicate"

    def __init__(self, inventories: Iterable[Inventory]) -> None:
        self._copies: dict[tuple[str, str], list[Dependency]] = defaultdict(list)
        for inventory in inventories:
            for dependency in inventory.dependencies:
                self._copies[dependency.file, dependency.ecosystem.purl(dependency.name)].append(dependency)
        for copies in self._copies.values():
            copies.sort(key=lambda copy: copy.development)

    def judge(self, package: Package, policy: AuditRules) -> Sequence[PackageVerdict]:
        """Object to each of the versions. One that an ignore names does not count against the others."""
        # Elsewhere a build takes one version, and a lockfile's others are for other platforms.
        if not (policy.duplicates and isinstance(package, Dependency) and package.ecosystem in (CARGO, NPM)):
            return []
        waived = [rule.package for rule in policy.ignore if rule.check == self.name and rule.package]
        is_waived = any(matches(pattern, package) for pattern in waived)
        others = []
        for copy in self._copies[package.file, package.ecosystem.purl(package.name)]:
            # What ships is compared only with what ships, which comes first.
            if copy.development and not package.development:
                break
            if copy.version == package.version:
                continue
            if is_waived or not any(matches(pattern, copy) for pattern in waived):
                others.append(copy.version)
            if len(others) == _MOST_NAMED:
                break
        if not others:
            return [PackageVerdict(Status.PASS, "one version")]
        return [PackageVerdict(Status(policy.duplicates), f"it is also locked at {', '.join(others)}")]


class WildcardCheck:
    """Finds the requirements of a manifest that any version in a registry would meet."""

    name = "wildcard"

    def judge(self, package: Package, policy: AuditRules) -> Sequence[PackageVerdict]:
        """Judge one of `Inventory.requirements`."""
        if not (policy.wildcards and isinstance(package, Skipped)):
            return []
        wanted = package.wanted
        if wanted.source and wanted.source.kind is not SourceKind.REGISTRY:
            return []
        # Neither is known where the version is set elsewhere, as by an override.
        if not (wanted.source or wanted.versions):
            return []
        if any(choice in _WILDCARDS for choice in wanted.versions.replace(" ", "").lower().split("||")):
            return [PackageVerdict(Status(policy.wildcards), "any version would do; ask for a range")]
        return [PackageVerdict(Status.PASS, "a range of versions")]
