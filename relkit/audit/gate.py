"""The dependency gate, from paths to a report."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from relkit.audit.base import Change, find_base
from relkit.audit.checks.check import rule_for
from relkit.audit.inputs.discovery import Found, discover, without_repeats
from relkit.audit.judgement import Judgement
from relkit.audit.policy import Policy, policy_here
from relkit.audit.request import Request
from relkit.audit.selection import advisory_service, chosen_checks, not_asked
from relkit.audit.waivers import Judge
from relkit.dependencies.dependency import Inventory, Package
from relkit.dependencies.tree import DiskTree, label
from relkit.model.report import Report, Result, Status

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
    found = discover(request.paths, DiskTree(), is_excluded)
    inventories = [*map(resolve, without_repeats(found.inventories.values())), *_environments(request)]
    change = None
    if base:
        before = discover(request.paths, base.tree, lambda path: bool(base.policy.exclusion_of(path)))
        change = Change(base, list(map(resolve, without_repeats(before.inventories.values()))), inventories)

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
    results += _coverage(request, found, inventories, policy, has_results=bool(results))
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


def _coverage(
    request: Request, found: Found, inventories: Sequence[Inventory], policy: Policy, *, has_results: bool
) -> Iterator[Result]:
    """Says so where a file was left out, has no dependencies, or a path gave nothing to audit."""
    for path in sorted((*found.excluded, *found.inventories)):
        if rule := policy.exclusion_of(path):
            yield Result("input", Status.IGNORED, label(path), f"excluded: {rule.reason}", label(path))
    for each in inventories:
        if each.members and not each.packages:
            yield Result("input", Status.PASS, each.file, "it has no dependencies", each.file)
    telling = [path for path, each in found.inventories.items() if each.packages or each.members]
    folders = {path.parent for path in telling}
    telling += [path for path in found.locked_manifests if path.parent in folders]
    covered = {place for path in telling for place in (path, *path.parents)}
    # Beside others, a path whose files are all excluded has been accounted for.
    covered |= {place for path in found.excluded for place in (path, *path.parents) if telling}
    for path in request.paths:
        if path not in covered:
            detail = "there is nothing to audit: no lockfile, manifest or SBOM here lists a package"
            yield Result("input", Status.UNCHECKED, label(path), detail)
    if not has_results and any(each.packages for each in inventories):
        yield Result(
            "input", Status.UNCHECKED, "audit", "there is nothing to audit: no check applied to any package"
        )
