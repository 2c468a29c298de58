"""Where packages come from, and whether those from git are fixed to a commit."""

from collections.abc import Sequence
from urllib.parse import unquote

from relkit.audit.checks.check import Verdict
from relkit.config.audit import DEFAULT_REGISTRY, AuditPolicy
from relkit.dependencies.dependency import Package
from relkit.dependencies.source import Origin, Source
from relkit.model.report import Status


class SourceCheck:
    name = "source"

    def judge(self, package: Package, policy: AuditPolicy) -> Sequence[Verdict]:
        source, rules = package.source, policy.sources
        if package.ecosystem is None:
            return []
        verdicts = [] if rules.allow is None else [_address(package, rules.allow)]
        if source.origin is Origin.REPOSITORY and rules.git != "any":
            verdicts.append(_commit(source, must_name=rules.git == "commit"))
        return [each for each in verdicts if each.status is not Status.PASS] or verdicts[:1]


def _address(package: Package, allowed: Sequence[str]) -> Verdict:
    source = package.source
    if source.origin is Origin.UNSTATED:
        return Verdict(Status.UNCHECKED, "the file does not say where it comes from")
    public = package.ecosystem.public_registry if package.ecosystem else ""
    for url in () if source.origin is Origin.PATH else (source.url, *source.extra_urls):
        is_public = not url and source.origin is Origin.REGISTRY
        spellings = (public, f"{public}/simple") if is_public else (url,)
        is_listed = any(_is_under(each, prefix) for each in spellings for prefix in allowed)
        if not (is_listed or (is_public and DEFAULT_REGISTRY in allowed)):
            named = "the public registry" if is_public else f"the {source.origin} {url}"
            return Verdict(Status.FAIL, f"{named} is not an allowed source")
    return Verdict(Status.PASS, "an allowed source")


def _is_under(url: str, prefix: str) -> bool:
    """By whole path segments, so that github.com/acme does not let in github.com/acme-evil."""
    own, wanted = _segments(url), _segments(prefix)
    return prefix != DEFAULT_REGISTRY and own[: len(wanted)] == wanted and ".." not in own


def _segments(url: str) -> list[str]:
    plain = url.lower().removeprefix("sparse+").removeprefix("git+").replace("://git@", "://")
    scheme, _, rest = plain.rstrip("/").removesuffix(".git").partition("://")
    host, _, path = rest.partition("/")
    return [scheme, host, *filter(None, unquote(path).replace("\\", "/").split("/"))]


def _commit(source: Source, *, must_name: bool) -> Verdict:
    if source.commit is None:
        return Verdict(Status.FAIL, f"{source.url} is not fixed to a commit; name its full SHA")
    if must_name and not source.names_commit:
        return Verdict(
            Status.FAIL, f"{source.url} follows a branch or tag; ask for the commit {source.commit}"
        )
    return Verdict(Status.PASS, "a fixed commit")
