"""The dependency gate, from paths to a report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from relkit.audit.advisories import AdvisoryService
from relkit.audit.base import BaseRevision, DependencyChanges
from relkit.audit.checks import PackageCheck
from relkit.audit.checks.advisory import AdvisoryCheck
from relkit.audit.checks.hygiene import DuplicateCheck, WildcardCheck
from relkit.audit.checks.offline import BanCheck, InputCheck, SourceCheck
from relkit.audit.inputs.discovery import (
    DiscoveredFiles,
    TreeWithInput,
    discover,
    result_if_empty,
    without_repeats,
)
from relkit.audit.inputs.resolution import RequirementResolver
from relkit.audit.judgement import InventoryJudgement
from relkit.audit.policy import PolicyFile, PolicyJudge
from relkit.audit.privacy import NamePrivacy
from relkit.config.audit_rules import AuditRules
from relkit.dependencies.dependency import Dependency, Inventory
from relkit.git.tree import DiskTree
from relkit.model.report import Report, Result, Status
from relkit.system.files import is_inside

# Each check that --only can name, with what a report calls its topic.
CHECKS = {
    "advisory": "advisories",
    "license": "licences",
    "source": "sources",
    "ban": "banned packages",
    "yanked": "yanked versions",
    "duplicate": "several versions of one package",
    "wildcard": "wildcard requirements",
}
# These are matters of taste, so a report does not remind anyone that they are off.
_OPTIONAL_CHECKS = ("duplicate", "wildcard")

_NOTHING_SHIPS = "there is nothing to audit: no lockfile belongs to the release; see lockfiles under [sbom]"
_NO_CHECK_APPLIED = "there is nothing to audit: no check applied to any package"


@dataclass(frozen=True)
class AuditRequest:
    """What one run is asked to do. Addresses never come from relkit.toml, which a change can edit."""

    paths: tuple[Path, ...]
    environments: tuple[Path, ...]
    base: str | None
    shipped: bool
    only: tuple[str, ...]
    offline: bool
    database: Path | None
    database_max_age: int
    refresh_database: bool
    osv_url: str
    osv_export_url: str
    deps_dev_url: str
    standard_input: bytes | None = None
    """What the path `-` holds."""

    def asks_for(self, check: str) -> bool:
        """Tell whether --only leaves a check in."""
        return not self.only or check in self.only


def audit(request: AuditRequest) -> Report:
    """Find the dependencies, run the checks on them, and report what was not checked."""
    policy = PolicyFile.of_current_folder()
    policies, base = [policy], None
    if request.base is not None:
        base = BaseRevision.find(request.base)
        policies.append(base.policy)
    privacy = NamePrivacy([file.rules for file in policies])
    resolver = RequirementResolver(privacy, offline=request.offline)

    def resolved(files: DiscoveredFiles) -> list[Inventory]:
        return [
            resolver.resolve(inventory) for inventory in without_repeats(files.inventories.values(), policies)
        ]

    if request.shipped:
        from relkit.audit.inputs.shipped import discover_shipped

        found, found_in_base = discover_shipped(policy, request.paths), None
    else:
        found, found_in_base = _discover(request, policies, base)
    environments = _read_environments(request.environments)
    inventories = [*resolved(found), *environments]
    changes = None
    if base and found_in_base:
        changes = DependencyChanges(base, resolved(found_in_base), inventories)

    rules = [file.rules for file in policies]
    checks = list(_checks(request, rules, inventories, privacy))
    judge = PolicyJudge(policy)
    results: list[Result] = []
    for inventory in inventories:
        results += InventoryJudgement(inventory, judge, changes).results(checks)
    results += _checks_without_policy(request, policy.rules)
    if not results and any(inventory.packages for inventory in inventories):
        results.append(Result("input", Status.UNCHECKED, "audit", _NO_CHECK_APPLIED))
    if request.shipped:
        results += found.results((), policy)
        if not results:
            results.append(Result("input", Status.UNCHECKED, "audit", _NOTHING_SHIPS))
    else:
        results += found.results(request.paths, policy)
    results += (result for environment in environments for result in result_if_empty(environment))

    incomplete = {result.check for result in results if result.status is Status.UNCHECKED}
    inherited = [rule for file in policies[1:] for rule in file.rules.ignore]
    ran_fully = {check.name for check in checks} - incomplete
    if request.shipped:
        # An ignore that nothing needed here may be for what does not ship.
        ran_fully = set()
    results += judge.review_ignores(ran_fully, inherited)

    not_checked = [*_not_asked(request, policy.rules), *_caveats(found, inventories)]
    return Report(tuple(results), tuple(dict.fromkeys(not_checked)), _facts(policy, checks, changes))


def _discover(
    request: AuditRequest, policies: Sequence[PolicyFile], base: BaseRevision | None
) -> tuple[DiscoveredFiles, DiscoveredFiles | None]:
    """Search the work tree, and the base if there is one."""
    paths, tree = request.paths, DiskTree()
    if request.standard_input is not None:
        tree = TreeWithInput(request.standard_input)

    def is_excluded(path: Path) -> bool:
        return all(policy.exclusion_of(path) for policy in policies)

    if base is None:
        return discover(paths, tree, is_excluded), None
    in_base = discover(paths, base.tree, lambda path: bool(base.policy.exclusion_of(path)))
    # A change cannot hide the base's files, as by dressing their folder up as a vendored package.
    known = {path: kind for path, kind in in_base.formats.items() if is_inside(path, base.tree.root)}
    return discover(paths, tree, is_excluded, known), in_base


def _read_environments(folders: Sequence[Path]) -> list[Inventory]:
    if not folders:
        return []
    from relkit.audit.inputs.pip_audit import read_environment

    return [read_environment(folder) for folder in folders]


def _to_look_up(
    request: AuditRequest,
    rules: Sequence[AuditRules],
    inventories: Sequence[Inventory],
    privacy: NamePrivacy,
) -> list[Dependency]:
    dependencies = [dependency for inventory in inventories for dependency in inventory.dependencies]
    if all(policy.development == "skip" for policy in rules):
        dependencies = [dependency for dependency in dependencies if not dependency.development]
    if request.offline:
        return dependencies
    return [dependency for dependency in dependencies if not privacy.is_private(dependency)]


def _checks(
    request: AuditRequest,
    rules: Sequence[AuditRules],
    inventories: Sequence[Inventory],
    privacy: NamePrivacy,
) -> Iterator[PackageCheck]:
    """Set up the checks, which does their look-ups. The slow modules are imported only if used."""
    dependencies = _to_look_up(request, rules, inventories, privacy)
    yield InputCheck()
    if request.asks_for("advisory"):
        yield AdvisoryCheck(dependencies, _advisory_service(request, privacy), inventories)
    if request.asks_for("license") and any(policy.licenses.allow is not None for policy in rules):
        from relkit.audit.checks.license import LicenseCheck, installed_sources, service_source

        sources = installed_sources(request.environments)
        if not request.offline:
            sources.append(service_source(request.deps_dev_url, privacy))
        yield LicenseCheck(dependencies, rules, sources)
    if request.asks_for("source"):
        yield SourceCheck()
    if request.asks_for("ban"):
        yield BanCheck()
    if request.asks_for("yanked") and any(policy.yanked for policy in rules):
        from relkit.audit.checks.yanked import YankedCheck

        yield YankedCheck(dependencies, privacy, offline=request.offline)
    if request.asks_for("duplicate") and any(policy.duplicates for policy in rules):
        yield DuplicateCheck(inventories)
    if request.asks_for("wildcard") and any(policy.wildcards for policy in rules):
        yield WildcardCheck()


def _advisory_service(request: AuditRequest, privacy: NamePrivacy) -> AdvisoryService | None:
    from relkit.audit.advisories.database import OsvDatabase

    if request.database and request.refresh_database:
        return OsvDatabase(request.database, request.database_max_age, request.osv_export_url)
    if request.database:
        return OsvDatabase(request.database, request.database_max_age)
    if request.offline:
        return None
    from relkit.audit.advisories.api import OsvApi

    database = OsvDatabase.in_cache(request.osv_export_url, request.database_max_age)
    return OsvApi(request.osv_url, privacy.is_public, database)


def _unset_keys(policy: AuditRules) -> dict[str, str]:
    """Return the key that would set up each check which the policy does not."""
    keys = {
        "license": ("licenses.allow", policy.licenses.allow is not None),
        "source": ("sources.allow", policy.sources.allow is not None),
        "ban": ("ban", bool(policy.ban)),
        "yanked": ("yanked", bool(policy.yanked)),
        "duplicate": ("duplicates", bool(policy.duplicates)),
        "wildcard": ("wildcards", bool(policy.wildcards)),
    }
    return {check: key for check, (key, is_set) in keys.items() if not is_set}


def _checks_without_policy(request: AuditRequest, policy: AuditRules) -> Iterator[Result]:
    """A check that was asked for by name must not pass for want of a policy."""
    for check, key in _unset_keys(policy).items():
        # Git dependencies are checked with no list of sources.
        if check in request.only and check != "source":
            yield Result(
                check, Status.UNCHECKED, CHECKS[check], f"there is no policy; set {key} under [audit]"
            )


def _not_asked(request: AuditRequest, policy: AuditRules) -> Iterator[str]:
    unset = _unset_keys(policy)
    for check, topic in CHECKS.items():
        if check in _OPTIONAL_CHECKS and check in unset:
            continue
        if not request.asks_for(check):
            yield f"{topic}: add --only {check}, or leave --only out"
        elif check in unset:
            yield f"{topic}: set {unset[check]} under [audit]"
    if policy.development == "skip":
        yield 'development dependencies: set development = "fail" under [audit]'
    elif not policy.licenses.development:
        yield "the licences of development dependencies: set licenses.development = true under [audit]"
    if not (request.paths or request.shipped):
        yield "lockfiles: name a folder beside --env"


def _caveats(found: DiscoveredFiles, inventories: Sequence[Inventory]) -> Iterator[str]:
    for inventory in inventories:
        yield from inventory.caveats
    yield from found.not_asked


def _facts(
    policy: PolicyFile, checks: Sequence[PackageCheck], changes: DependencyChanges | None
) -> dict[str, dict[str, str | tuple[str, ...]]]:
    judged_by: dict[str, str | tuple[str, ...]] = {"policy": policy.description}
    for check in checks:
        if isinstance(check, AdvisoryCheck) and check.service:
            judged_by["advisories"] = check.service.description
    if changes is None:
        return {"judged_by": judged_by}
    return {"judged_by": judged_by, "changes": changes.summary()}
