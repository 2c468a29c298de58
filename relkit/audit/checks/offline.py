"""The checks that need nothing but the files and the policy: inputs, bans and sources."""

from collections.abc import Sequence

from relkit.audit.checks import PackageVerdict, private_verdict, rule_for
from relkit.config.audit_rules import DEFAULT_REGISTRY, AuditRules
from relkit.dependencies.addresses import PackageSource, SourceKind, is_under, printable, printable_repository
from relkit.dependencies.dependency import Dependency, Package, Skipped
from relkit.dependencies.ecosystems import Ecosystem
from relkit.model.report import Status


class InputCheck:
    """Reports what could not be read or resolved. This check cannot be left out."""

    name = "input"

    def judge(self, package: Package, policy: AuditRules) -> Sequence[PackageVerdict]:
        """Report a skipped package as unchecked, unless nobody could check it."""
        if not isinstance(package, Skipped):
            return []
        if not package.has_database:
            return [PackageVerdict(Status.WARN, package.reason)]
        return [private_verdict(package, policy) or PackageVerdict(Status.UNCHECKED, package.reason)]


class BanCheck:
    """Fails the packages that the policy bans."""

    name = "ban"

    def judge(self, package: Package, policy: AuditRules) -> Sequence[PackageVerdict]:
        """Fail a banned package, even one with no known version."""
        if rule := rule_for(package, policy.ban):
            return [PackageVerdict(Status.FAIL, f"banned: {rule.reason}")]
        if policy.ban and isinstance(package, Dependency):
            return [PackageVerdict(Status.PASS, "no ban")]
        return []


class SourceCheck:
    """Checks where packages come from, and that those from git are fixed to a commit."""

    name = "source"

    def judge(self, package: Package, policy: AuditRules) -> Sequence[PackageVerdict]:
        """Return each objection to the package's source, or else one pass."""
        source, rules = package.source, policy.sources
        if package.ecosystem is None or (rules.allow is None and source.kind is not SourceKind.REPOSITORY):
            return []
        verdicts = []
        if rules.allow is not None:
            verdicts.append(_judge_addresses(source, package.ecosystem, rules.allow))
        if source.kind is SourceKind.REPOSITORY and rules.git != "any":
            verdicts.append(_judge_commit(source, must_be_named=rules.git == "commit"))
        objections = [verdict for verdict in verdicts if verdict.status is not Status.PASS]
        return objections or verdicts[:1]


def _judge_addresses(source: PackageSource, ecosystem: Ecosystem, allowed: Sequence[str]) -> PackageVerdict:
    if source.kind is SourceKind.UNSTATED:
        return PackageVerdict(Status.UNCHECKED, "the file does not say where it comes from")
    if source.kind is SourceKind.PATH:
        return PackageVerdict(Status.PASS, "an allowed source")
    prefixes = [prefix for prefix in allowed if prefix != DEFAULT_REGISTRY]
    for url in source.urls:
        if source.kind is SourceKind.REGISTRY and not url:
            is_allowed = DEFAULT_REGISTRY in allowed or _lists_public_registry(prefixes, ecosystem)
        else:
            is_allowed = is_under(url, prefixes)
        if not is_allowed:
            return PackageVerdict(Status.FAIL, f"{source.describe(url)} is not an allowed source")
    for url in source.file_urls:
        if not is_under(url, prefixes):
            detail = f"its files come from {printable(url)}, which is not an allowed source"
            return PackageVerdict(Status.FAIL, detail)
    return PackageVerdict(Status.PASS, "an allowed source")


def _lists_public_registry(prefixes: Sequence[str], ecosystem: Ecosystem) -> bool:
    return is_under(ecosystem.public_registry, prefixes) or is_under(ecosystem.public_index, prefixes)


def _judge_commit(source: PackageSource, *, must_be_named: bool) -> PackageVerdict:
    repository = printable_repository(source.url)
    if source.commit is None:
        return PackageVerdict(Status.FAIL, f"{repository} is not fixed to a commit; name its full SHA")
    if must_be_named and not source.names_commit:
        detail = f"{repository} follows a branch or tag; ask for the commit {source.commit}"
        return PackageVerdict(Status.FAIL, detail)
    return PackageVerdict(Status.PASS, "a fixed commit")
