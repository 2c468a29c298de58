"""What a policy makes of a check's verdicts: development dependencies, and ignores."""

from collections.abc import Collection, Iterator
from dataclasses import replace
from datetime import UTC, datetime

from relkit.audit.checks.check import Check, Verdict
from relkit.audit.policy import Policy
from relkit.config.audit import Ignore
from relkit.dependencies.dependency import Package, matches
from relkit.model.report import Result, Status


class Judge:
    """Applies one policy, and notes which of its ignores were needed."""

    def __init__(self, policy: Policy) -> None:
        self.policy = policy
        self._today = datetime.now(UTC).date()
        self._used: set[Ignore] = set()

    def verdicts(self, check: Check, package: Package) -> list[Verdict]:
        rules = self.policy.rules
        if package.development and rules.development == "skip":
            return []
        return [self._waived(each, check.name, package) for each in check.judge(package, rules)]

    def review_ignores(
        self, ran: Collection[str], incomplete: Collection[str], inherited: Collection[Ignore]
    ) -> Iterator[Result]:
        """`inherited` are those that the base has too, which a change is not to blame for."""
        for rule in self.policy.rules.ignore:
            subject = " in ".join(filter(None, (rule.id, rule.package)))
            if self._has_expired(rule):
                status = Status.WARN if rule in inherited else Status.FAIL
                detail = f"this ignore expired on {rule.until}; remove it, or set a later date"
            elif rule not in self._used and rule.check in ran and rule.check not in incomplete:
                status, detail = (
                    Status.WARN,
                    "this ignore is unused in this run; remove it if nothing needs it",
                )
            else:
                continue
            yield Result("policy", status, subject, detail, self.policy.description)

    def _waived(self, verdict: Verdict, check: str, package: Package) -> Verdict:
        if verdict.status in (Status.PASS, Status.IGNORED):
            return verdict
        naming = [rule for rule in self.policy.rules.ignore if _names(rule, verdict, check, package)]
        self._used.update(naming)
        if rule := next((rule for rule in naming if not self._has_expired(rule)), None):
            term = f" until {rule.until}" if rule.until else ""
            return replace(
                verdict, status=Status.IGNORED, detail=f"{verdict.detail}; ignored{term}: {rule.reason}"
            )
        is_lenient = (
            package.development and self.policy.rules.development == "warn" and not verdict.is_malware
        )
        return (
            replace(verdict, status=Status.WARN) if is_lenient and verdict.status is Status.FAIL else verdict
        )

    def _has_expired(self, rule: Ignore) -> bool:
        return rule.until is not None and rule.until < self._today


def _names(rule: Ignore, verdict: Verdict, check: str, package: Package) -> bool:
    return (
        rule.check == check
        and (rule.id is None or rule.id.upper() in {each.upper() for each in verdict.kin})
        and (rule.package is None or matches(rule.package, package))
    )
