"""What every check has in common."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from relkit.config.audit import AuditPolicy, PackageRule
from relkit.dependencies.dependency import Package, matches
from relkit.model.report import Status

Rule = TypeVar("Rule", bound=PackageRule)


@dataclass(frozen=True)
class Verdict:
    status: Status
    detail: str
    ids: tuple[str, ...] = ()
    kin: frozenset[str] = frozenset()
    """All the ids by which an ignore may name it."""
    is_malware: bool = False


class Check(Protocol):
    name: str

    def judge(self, package: Package, policy: AuditPolicy) -> Sequence[Verdict]:
        """Nothing if the check does not apply to the package, so a pass is always stated."""


def rule_for(package: Package, rules: Iterable[Rule]) -> Rule | None:
    return next((rule for rule in rules if matches(rule.package, package)), None)


def private_verdict(package: Package, policy: AuditPolicy) -> Verdict | None:
    rule = rule_for(package, policy.private)
    return Verdict(Status.IGNORED, f"private, so not looked up: {rule.reason}") if rule else None


WITHHELD = Verdict(Status.UNCHECKED, "not looked up, since the other side of the change has it as private")
