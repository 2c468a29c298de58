"""The dependency gate, from paths to a report."""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from relkit.audit.base import Change, find_base
from relkit.audit.checks.check import rule_for
from relkit.audit.coverage import NO_CHECK_APPLIED, account_for_files
from relkit.audit.inputs.discovery import Found, discover, without_repeats
from relkit.audit.judgement import Judgement
from relkit.audit.policy import policy_here
from relkit.audit.request import Request
from relkit.audit.selection import advisory_service, asked_in_vain, chosen_checks, not_asked
from relkit.audit.waivers import Judge
from relkit.dependencies.dependency import Inventory, Package
from relkit.git.tree import DiskTree
from relkit.model.report import Report, Status
from relkit.system.files import is_inside

Resolve = Callable[[Inventory], Inventory]


def audit(request: Request) -> Report:
    policy = policy_here()
    base = find_base(request.base) if request.base is not None else None
    policies = [policy, *([base.policy] if base else [])]
    rules = [each.rules for each in policies]

    def is_private(package: Package) -> bool:
        return any(rule_for(package, each.private) for each in rules)

    def is_excluded(path: Path) -> bool:
        return all(each.exclusion_of(path) for each in policies)

    resolve = _stay_offline if request.offline else _resolver(is_private)

    def resolved(found: Found) -> list[Inventory]:
        return list(map(resolve, without_repeats(found.inventories.values(), policies)))

    known: list[Path] = []
    if base:
        before = discover(request.paths, base.tree, lambda path: bool(base.policy.exclusion_of(path)))
        # A change cannot hide these, as by dressing their folder up as a vendored package.
        known = [
            path
            for path in (*before.inventories, *before.locked_manifests)
            if is_inside(path, base.tree.root)
        ]
    found = discover(request.paths, DiskTree(), is_excluded, known)
    inventories = [*resolved(found), *_environments(request)]
    change = Change(base, resolved(before), inventories) if base else None

    skips_development = all(each.development == "skip" for each in rules)
    public = [
        each
        for inventory in inventories
        for each in inventory.dependencies
        if (request.offline or not is_private(each)) and not (each.development and skips_development)
    ]
    service = advisory_service(request)
    checks = list(chosen_checks(request, rules, public, service))
    judge = Judge(policy)
    results = [result for each in inventories for result in Judgement(each, judge, change).results(checks)]
    results += asked_in_vain(request, policy.rules)
    if not results and any(each.packages for each in inventories):
        results.append(NO_CHECK_APPLIED)
    results += account_for_files(request.paths, found, inventories, policy)
    incomplete = {result.check for result in results if result.status is Status.UNCHECKED}
    results += judge.review_ignores(
        [check.name for check in checks], incomplete, base.policy.rules.ignore if base else ()
    )

    used = {"policy": policy.description, **({"advisories": service.description} if service else {})}
    caveats = [inventory.caveat for inventory in inventories if inventory.caveat]
    caveats += ["git submodules: name their folders"] if found.has_submodules else []
    return Report(
        tuple(results),
        (*not_asked(request, policy.rules), *caveats),
        {"judged_by": used, **({"changes": change.summary()} if change else {})},
    )


def _stay_offline(inventory: Inventory) -> Inventory:
    advice = ", and resolving it needs the network; commit a lockfile"
    noted = (
        replace(each, reason=each.reason + advice) if each.requirement else each for each in inventory.skipped
    )
    return replace(inventory, skipped=tuple(noted))


def _resolver(is_private: Callable[[Package], bool]) -> Resolve:
    from relkit.audit.inputs.resolution import Resolver

    return Resolver(is_private).resolve


def _environments(request: Request) -> list[Inventory]:
    if not request.environments:
        return []
    from relkit.audit.inputs.environment import read_environment

    return [read_environment(folder) for folder in request.environments]
