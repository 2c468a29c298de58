"""Packages that the policy bans."""

from collections.abc import Sequence

from relkit.audit.checks.check import Verdict, rule_for
from relkit.config.audit import AuditPolicy
from relkit.dependencies.dependency import Dependency, Package
from relkit.model.report import Status


class BanCheck:
    name = "ban"

    def judge(self, package: Package, policy: AuditPolicy) -> Sequence[Verdict]:
        if rule := rule_for(package, policy.ban):
            return [Verdict(Status.FAIL, f"banned: {rule.reason}")]
        return [Verdict(Status.PASS, "no ban")] if policy.ban and isinstance(package, Dependency) else []
