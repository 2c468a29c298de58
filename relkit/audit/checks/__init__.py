"""What the checks have in common. A check judges one package under one policy."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol, TypeVar

from relkit.config.audit_rules import AuditRules
from relkit.dependencies.dependency import Package, matches
from relkit.model.report import Status

if TYPE_CHECKING:
    from relkit.config.audit import PackageRule

Rule = TypeVar("Rule", bound="PackageRule")


@dataclass(frozen=True)
class PackageVerdict:
    """What a check says of a package, before any waiver."""

    status: Status
    detail: str
    ids: tuple[str, ...] = ()
    aliases: frozenset[str] = frozenset()
    """All the ids by which an ignore may name it."""
    is_malware: bool = False
    title: str | None = None
    score: float | None = None
    group: str | None = None
    """These three are as in a `Result`."""


class PackageCheck(Protocol):
    """One of the gate's checks."""

    name: str

    def judge(self, package: Package, policy: AuditRules) -> Sequence[PackageVerdict]:
        """Return nothing only if the check does not apply to the package; a pass is always stated."""


NOT_LOOKED_UP = PackageVerdict(
    Status.UNCHECKED, "not looked up, since the other side of the change has it as private"
)


def rule_for(package: Package, rules: Iterable[Rule]) -> Rule | None:
    """Return the first rule that names the package."""
    for rule in rules:
        if matches(rule.package, package):
            return rule
    return None


def private_verdict(package: Package, policy: AuditRules) -> PackageVerdict | None:
    """Return the verdict for a package that the policy lists as private."""
    if rule := rule_for(package, policy.private):
        return PackageVerdict(Status.IGNORED, f"private, so not looked up: {rule.reason}")
    return None
