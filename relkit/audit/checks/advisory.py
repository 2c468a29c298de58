"""Known vulnerabilities, malware, and RustSec's notices."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from relkit.audit.advisories import AdvisoryAnswer, AdvisoryService
from relkit.audit.advisories.advisory import Advisory, merge_aliases
from relkit.audit.checks import NOT_LOOKED_UP, PackageVerdict, private_verdict
from relkit.config.audit_rules import AuditRules
from relkit.dependencies.dependency import Dependency, Inventory, Package
from relkit.dependencies.ecosystems import version_key
from relkit.model.report import Status

_NO_ADVISORY = PackageVerdict(Status.PASS, "no known advisory")
_HIGHEST_SCORE = 10.0
_OF_THE_MINIMUM = "advisories in the oldest Go that may build this; audit the program, or set `toolchain`"


class AdvisoryCheck:
    """Fails the packages that an advisory affects. With no service, each is unchecked."""

    name = "advisory"

    def __init__(
        self,
        dependencies: Sequence[Dependency],
        service: AdvisoryService | None,
        inventories: Sequence[Inventory],
    ) -> None:
        self._direct = {inventory.file: inventory.direct for inventory in inventories}
        self.service = service
        self._answers: Mapping[str, AdvisoryAnswer] = {}
        if service and dependencies:
            self._answers = service.look_up(dependencies)

    def judge(self, package: Package, policy: AuditRules) -> Sequence[PackageVerdict]:
        """Return a verdict for each advisory, and one more if there may be others."""
        if not isinstance(package, Dependency):
            return []
        if private := private_verdict(package, policy):
            return [private]
        if self.service is None:
            return [PackageVerdict(Status.UNCHECKED, "offline, advisories need a database; pass --db DIR")]
        if policy.fail_direct_notices and self._may_be_direct(package):
            policy = policy._replace(fail_notices=policy.fail_notices + policy.fail_direct_notices)
        answer = self._answers.get(package.purl)
        if answer is None:
            return [NOT_LOOKED_UP]
        if not (answer.advisories or answer.gap or _version_fault(package)):
            return [_NO_ADVISORY]
        verdicts = [
            _verdict(advisory, package, policy) for advisory in merge_aliases(answer.advisories, package)
        ]
        if gap := answer.gap or _version_fault(package):
            verdicts.append(PackageVerdict(Status.UNCHECKED, gap))
        return verdicts

    def _may_be_direct(self, dependency: Dependency) -> bool:
        """Where a file does not tell, any dependency may be."""
        direct = self._direct.get(dependency.file)
        return not direct or dependency.purl in direct


def _version_fault(dependency: Dependency) -> str | None:
    ecosystem = dependency.ecosystem
    if ecosystem.parse_version and version_key(ecosystem, dependency.version) is None:
        return f"its version is not valid for {ecosystem.name}, so no range can be tested"
    return None


def _verdict(advisory: Advisory, dependency: Dependency, policy: AuditRules) -> PackageVerdict:
    failure = PackageVerdict(
        Status.FAIL,
        _describe(advisory),
        advisory.ids,
        advisory.aliases,
        advisory.is_malware,
        advisory.summary,
    )
    if advisory.is_malware:
        failure = replace(failure, score=_HIGHEST_SCORE)
    elif advisory.severity:
        failure = replace(failure, score=advisory.severity.as_number)

    if dependency.is_minimum:
        detail = f"{failure.detail}; the `go` line is only a minimum"
        return replace(failure, status=Status.WARN, detail=detail, group=_OF_THE_MINIMUM)
    if not advisory.is_certain:
        detail = f"cannot tell whether this version is in the range of {failure.detail}"
        return replace(failure, status=Status.UNCHECKED, detail=detail)
    if reason := _reason_to_only_warn(advisory, dependency, policy):
        return replace(failure, status=Status.WARN, detail=f"{failure.detail}; {reason}")
    return failure


def _describe(advisory: Advisory) -> str:
    kind = advisory.notice or f"severity {advisory.severity or 'unknown'}"
    if advisory.is_malware:
        kind = "malware"
    fix = "no fix"
    if advisory.fix:
        fix = f"fixed in {advisory.fix}"

    description = advisory.ids[0]
    if advisory.is_read:
        description += f" ({kind}, {fix})"
    if advisory.summary:
        description += f": {advisory.summary}"
    return description


def _reason_to_only_warn(advisory: Advisory, dependency: Dependency, policy: AuditRules) -> str | None:
    if advisory.is_malware or not advisory.is_read or advisory.notice in policy.fail_notices:
        return None
    if dependency.linked == frozenset():
        return "the module is not linked into the program"
    if dependency.linked and advisory.packages and dependency.linked.isdisjoint(advisory.packages):
        return f"not linked into the program: {', '.join(sorted(advisory.packages))}"
    if advisory.notice:
        return "a notice"
    if policy.severity and advisory.severity and advisory.severity.is_below(policy.severity):
        return f"below the policy's severity, {policy.severity}"
    if policy.only_fixed and not advisory.fix:
        return "the policy fails only those with a fix"
    return None
