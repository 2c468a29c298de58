"""Known vulnerabilities, malware, and RustSec's notices."""

from collections.abc import Sequence

from relkit.audit.advisories.advisory import Advisory, merge_aliases
from relkit.audit.advisories.service import AdvisoryService
from relkit.audit.advisories.versions import ORDERED, version_key
from relkit.audit.checks.check import WITHHELD, Verdict, private_verdict
from relkit.config.audit import AuditPolicy
from relkit.dependencies.dependency import Dependency, Package
from relkit.model.report import Status


class AdvisoryCheck:
    name = "advisory"

    def __init__(self, public: Sequence[Dependency], service: AdvisoryService | None) -> None:
        distinct = list({each.purl: each for each in public}.values())
        self._has_service = service is not None
        self._answers = service.look_up(distinct) if service and distinct else {}

    def judge(self, package: Package, policy: AuditPolicy) -> Sequence[Verdict]:
        if not isinstance(package, Dependency):
            return []
        if private := private_verdict(package, policy):
            return [private]
        if not self._has_service:
            return [Verdict(Status.UNCHECKED, "offline, advisories need a database; pass --db DIR")]
        if (answer := self._answers.get(package.purl)) is None:
            return [WITHHELD]
        verdicts = [_verdict(each, policy) for each in merge_aliases(answer.advisories, package)]
        if gap := answer.gap or _version_fault(package):
            verdicts.append(Verdict(Status.UNCHECKED, gap))
        return verdicts or [Verdict(Status.PASS, "no known advisory")]


def _version_fault(dependency: Dependency) -> str | None:
    ecosystem = dependency.ecosystem
    is_sound = ecosystem not in ORDERED or version_key(ecosystem, dependency.version) is not None
    return None if is_sound else f"its version is not valid for {ecosystem.name}, so no range can be tested"


def _verdict(advisory: Advisory, policy: AuditPolicy) -> Verdict:
    kind = (
        "malware" if advisory.is_malware else advisory.notice or f"severity {advisory.severity or 'unknown'}"
    )
    fix = f"fixed in {advisory.fix}" if advisory.fix else "no fix"
    detail = f"{advisory.ids[0]} ({kind}, {fix})" if advisory.is_read else advisory.ids[0]
    detail += f": {advisory.summary}" if advisory.summary else ""
    if not advisory.is_certain:
        status, detail = Status.UNCHECKED, f"cannot tell whether this version is in the range of {detail}"
    elif leniency := _leniency(advisory, policy):
        status, detail = Status.WARN, f"{detail}; {leniency}"
    else:
        status = Status.FAIL
    return Verdict(status, detail, advisory.ids, advisory.kin, advisory.is_malware)


def _leniency(advisory: Advisory, policy: AuditPolicy) -> str | None:
    """Why the policy only warns of it."""
    if advisory.is_malware or not advisory.is_read:
        return None
    if advisory.notice:
        return None if advisory.notice in policy.fail_notices else "a notice"
    if policy.severity and advisory.severity and advisory.severity.is_below(policy.severity):
        return f"below the policy's severity, {policy.severity}"
    return "the policy fails only those with a fix" if policy.only_fixed and not advisory.fix else None
