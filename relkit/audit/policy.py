"""An [audit] table: where it is found, which files it excludes, and which verdicts it waives."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING

from relkit.audit.checks import PackageCheck, PackageVerdict
from relkit.config.audit_rules import AuditRules
from relkit.config.location import CONFIG_NAME, find_config
from relkit.dependencies.dependency import Package, matches
from relkit.git.tree import CommitTree
from relkit.model.report import Result, Status
from relkit.system.errors import IncompleteError, InputError
from relkit.system.files import label
from relkit.system.parsing import parse_toml

if TYPE_CHECKING:
    from relkit.config.audit import Exclusion, Ignore

Judged = list[tuple[Package, PackageVerdict]]

_NEED_NO_WAIVER = (Status.PASS, Status.IGNORED)


@dataclass(frozen=True)
class PolicyFile:
    """An [audit] table, with the relkit.toml that holds it. With no file, it is the default policy."""

    rules: AuditRules
    path: Path | None = None

    @classmethod
    def of_current_folder(cls) -> "PolicyFile":
        """Find the current folder's policy; never that of an audited path, which may be someone else's."""
        path = find_config(Path.cwd())
        if path is None:
            return cls(AuditRules())
        from relkit.config.load import load_settings

        return cls(load_settings(Path.cwd()).audit.rules(), path)

    @classmethod
    def at_commit(cls, tree: CommitTree) -> "PolicyFile":
        """Find the current folder's policy in a commit, even if a change has moved its relkit.toml."""
        candidates = (folder / CONFIG_NAME for folder in (Path.cwd(), *Path.cwd().parents))
        path = next(filter(tree.is_file, candidates), None)
        if path is None:
            return cls(AuditRules())
        from relkit.config.audit import AuditPolicy
        from relkit.model.validation import validate

        source = f"{label(path)} at {tree.commit[:12]}"
        try:
            table = parse_toml(tree.read(path), source).get("audit", {})
            return cls(validate(AuditPolicy, table, source).rules(), path)
        except InputError as error:
            raise IncompleteError(f"the base's [audit] cannot be applied: {error}") from error

    @property
    def description(self) -> str:
        """How a report names it."""
        if self.path is None:
            return "the default: every advisory fails"
        return label(self.path)

    @property
    def folder(self) -> Path:
        """The folder of its relkit.toml, or else the current one."""
        if self.path is None:
            return Path.cwd()
        return self.path.parent

    def exclusion_of(self, file: Path) -> "Exclusion | None":
        """Return the rule that excludes a file, or a folder above it."""
        if self.path is None or not self.rules.exclude or not file.is_relative_to(self.path.parent):
            return None
        from relkit.config.audit import exclusion_of

        return exclusion_of(file.relative_to(self.path.parent), self.rules.exclude)


class PolicyJudge:
    """Runs checks under one policy, applies its waivers, and notes which of its ignores were needed."""

    def __init__(self, policy: PolicyFile) -> None:
        self.policy = policy
        self._today = datetime.now(UTC).date()
        self._used: set[Ignore] = set()

    def verdicts(self, check: PackageCheck, packages: Iterable[Package]) -> Judged:
        """Run a check on each package."""
        rules = self.policy.rules
        if rules.development == "skip":
            packages = [package for package in packages if not package.development]
        return [
            (package, self._after_waivers(verdict, check.name, package))
            for package in packages
            for verdict in check.judge(package, rules)
        ]

    def review_ignores(self, ran_fully: Collection[str], inherited: Collection["Ignore"]) -> Iterator[Result]:
        """Report each ignore that is expired or unused. `inherited` are those that the base has too."""
        for rule in self.policy.rules.ignore:
            if self._has_expired(rule):
                status, detail = (
                    Status.FAIL,
                    f"this ignore expired on {rule.until}; remove it, or set a later date",
                )
                if rule in inherited:
                    status = Status.WARN
            elif rule not in self._used and rule.check in ran_fully:
                status, detail = (
                    Status.WARN,
                    "this ignore is unused in this run; remove it if nothing needs it",
                )
            else:
                continue
            subject = " in ".join(filter(None, (rule.id, rule.package)))
            yield Result("policy", status, subject, detail, self.policy.description)

    def _after_waivers(self, verdict: PackageVerdict, check: str, package: Package) -> PackageVerdict:
        if verdict.status in _NEED_NO_WAIVER:
            return verdict
        ignores = [rule for rule in self.policy.rules.ignore if _is_about(rule, verdict, check, package)]
        self._used.update(ignores)
        for rule in ignores:
            if not self._has_expired(rule):
                return replace(verdict, status=Status.IGNORED, detail=f"{verdict.detail}; {_describe(rule)}")

        only_warns = package.development and self.policy.rules.development == "warn"
        if only_warns and verdict.status is Status.FAIL and not verdict.is_malware:
            return replace(verdict, status=Status.WARN)
        return verdict

    def _has_expired(self, rule: "Ignore") -> bool:
        return rule.until is not None and rule.until < self._today


def _is_about(rule: "Ignore", verdict: PackageVerdict, check: str, package: Package) -> bool:
    if rule.check != check:
        return False
    if rule.id and rule.id.upper() not in {alias.upper() for alias in verdict.aliases}:
        return False
    return rule.package is None or matches(rule.package, package)


def _describe(rule: "Ignore") -> str:
    if rule.until:
        return f"ignored until {rule.until}: {rule.reason}"
    return f"ignored: {rule.reason}"
