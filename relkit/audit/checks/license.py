"""Licences, against the policy's list."""

from collections.abc import Iterable, Sequence

from relkit.audit.checks.check import WITHHELD, Verdict, private_verdict, rule_for
from relkit.audit.licenses.source import Declared, LicenseSource, look_up
from relkit.audit.unknown import Unknown
from relkit.config.audit import AuditPolicy, LicensePolicy
from relkit.dependencies.dependency import Dependency, Package, matches
from relkit.model.report import Status
from relkit.model.spdx import is_allowed, spdx_expression

_LONGEST_QUOTE = 100


class LicenseCheck:
    name = "license"

    def __init__(
        self, public: Sequence[Dependency], policies: Sequence[AuditPolicy], sources: Iterable[LicenseSource]
    ) -> None:
        needed = [
            each
            for each in public
            if any(_applies(each, p.licenses) and not rule_for(each, p.licenses.overrides) for p in policies)
        ]
        self._found = look_up(needed, sources)

    def judge(self, package: Package, policy: AuditPolicy) -> Sequence[Verdict]:
        rules = policy.licenses
        if not (isinstance(package, Dependency) and _applies(package, rules)):
            return []
        if private := private_verdict(package, policy):
            return [private]
        override = rule_for(package, rules.overrides)
        declared = Declared(override.license, "an override") if override else self._found.get(package)
        if declared is None:
            return [WITHHELD]
        if isinstance(declared, Unknown):
            return [Verdict(Status.UNCHECKED, declared.reason)]
        return [_verdict(package, declared, rules)]


def _applies(dependency: Dependency, rules: LicensePolicy) -> bool:
    return rules.allow is not None and (rules.development or not dependency.development)


def _verdict(dependency: Dependency, declared: Declared, rules: LicensePolicy) -> Verdict:
    expression = spdx_expression(declared.text)
    if expression is None:
        stated = (
            f"{declared.text[:_LONGEST_QUOTE]!r}, which is no one SPDX expression"
            if declared.text
            else "none"
        )
        detail = f"its licence is unknown: {declared.origin} gives {stated}; read it and add an override"
        return Verdict(Status(rules.unknown), detail)
    allowed = frozenset(rules.allow or ())
    if is_allowed(expression, allowed):
        return Verdict(Status.PASS, "an allowed licence")
    exceptions = [rule for rule in rules.exceptions if matches(rule.package, dependency)]
    if is_allowed(expression, allowed.union(*(rule.allow for rule in exceptions))):
        reasons = "; ".join(rule.reason for rule in exceptions)
        return Verdict(Status.IGNORED, f"{expression} is allowed for this package: {reasons}")
    return Verdict(Status.FAIL, f"{expression} (from {declared.origin}) is not allowed")
