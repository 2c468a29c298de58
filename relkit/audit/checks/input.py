"""What could not be read or resolved. This check cannot be left out."""

from collections.abc import Sequence

from relkit.audit.checks.check import Verdict, private_verdict
from relkit.config.audit import AuditPolicy
from relkit.dependencies.dependency import Package, Skipped
from relkit.model.report import Status


class InputCheck:
    name = "input"

    def judge(self, package: Package, policy: AuditPolicy) -> Sequence[Verdict]:
        if not isinstance(package, Skipped):
            return []
        return [private_verdict(package, policy) or Verdict(Status.UNCHECKED, package.reason)]
