"""Known vulnerabilities, malware, and RustSec's notices."""

from collections.abc import Mapping, Sequence

from relkit.audit.advisories import AdvisoryAnswer, AdvisoryService
from relkit.audit.advisories.advisory import Advisory, merge_aliases
from relkit.audit.checks import NOT_LOOKED_UP, PackageVerdict, private_verdict
from relkit.config.audit import AuditPolicy
from relkit.dependencies.dependency import Dependency, Package
from relkit.dependencies.ecosystems import version_key
from relkit.model.report import Status


class AdvisoryCheck:
    """Fails the packages that an advisory affects. With no service, each is unchecked."""

    name = "advisory"

    def __init__(self, dependencies: Sequence[Dependency], service: AdvisoryService | None) -> None:
        self.service = service
        self._answers: Mapping[str, AdvisoryAnswer] = {}
        if service and dependencies:
            self._answers = service.look_up(dependencies)

    def judge(self, package: Package, policy: AuditPolicy) -> Sequence[PackageVerdict]:
        """Return a verdict for each advisory, and one more if there may be others."""
        if not isinstance(package, Dependency):
            return []
        if private := private_verdict(package, policy):
            return [private]
        if self.service is None:
            return [PackageVerdict(Status.UNCHECKED, "offline, advisories need a database; pass --db DIR")]
        answer = self._answers.get(package.purl)
        if answer is None:
            return [NOT_LOOKED_UP]
        verdicts = [_verdict(advisory, policy) for advisory in merge_aliases(answer.advisories, package)]
        if gap := answer.gap or _version_fault(package):
            verdicts.append(PackageVerdict(Status.UNCHECKED, gap))
        return verdicts or [PackageVerdict(Status.PASS, "no known advisory")]


def _version_fault(dependency: Dependency) -> str | None:
    ecosystem = dependency.ecosystem
    if ecosystem.parse_version and version_key(ecosystem, dependency.version) is None:
        return f"its version is not valid for {ecosystem.name}, so no range can be tested"
    return None


def _verdict(advisory: Advisory, policy: AuditPolicy) -> PackageVerdict:
    status, detail = Status.FAIL, _describe(advisory)
    if not advisory.is_certain:
        status, detail = Status.UNCHECKED, f"cannot tell whether this version is in the range of {detail}"
    elif reason := _reason_to_only_warn(advisory, policy):
        status, detail = Status.WARN, f"{detail}; {reason}"
    return PackageVerdict(status, detail, advisory.ids, advisory.aliases, advisory.is_malware)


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


def _reason_to_only_warn(advisory: Advisory, policy: AuditPolicy) -> str | None:
    if advisory.is_malware or not advisory.is_read or advisory.notice in policy.fail_notices:
        return None
    if advisory.notice:
        return "a notice"
    if policy.severity and advisory.severity and advisory.severity.is_below(policy.severity):
        return f"below the policy's severity, {policy.severity}"
    if policy.only_fixed and not advisory.fix:
        return "the policy fails only those with a fix"
    return None
