"""An advisory as it bears on one package."""

from collections.abc import Iterable
from dataclasses import dataclass

from relkit.audit.advisories.ranges import RangeMatch, match_entry
from relkit.audit.advisories.severity import Severity, severity_of
from relkit.dependencies.dependency import Dependency
from relkit.dependencies.ecosystems import GO, version_key
from relkit.dependencies.shape import Table, required_text, table, tables, text, texts

_LONGEST_SUMMARY = 200
# RustSec's category, and the CWE for embedded malicious code.
_MALWARE_MARKS = {"malicious", "CWE-506"}


@dataclass(frozen=True)
class Advisory:
    """One fault that affects a package, or may."""

    ids: tuple[str, ...]
    """Those of the records that matched come first, then their aliases."""
    aliases: frozenset[str]
    """Every id that names it, also through records that do not match this package."""
    summary: str
    severity: Severity | None = None
    fix: str | None = None
    notice: str | None = None
    """RustSec's kind, such as `unmaintained`, for what is no vulnerability."""
    is_malware: bool = False
    is_certain: bool = True
    """False if it is not known whether the version is among the affected."""
    is_read: bool = True
    packages: frozenset[str] = frozenset()
    """The packages of a Go module that have the fault. Empty where that is not stated."""

    @classmethod
    def unread(cls, identifier: str, reason: str) -> "Advisory":
        """Describe one that applies, but whose record could not be had. No threshold lets it through."""
        summary = f"its record could not be read: {reason}"
        return cls((identifier,), frozenset({identifier}), summary, is_read=False)


def advisory_for(record: Table, dependency: Dependency, *, confirmed: bool = False) -> Advisory | None:
    """Read a record, or return None if it does not affect the dependency.

    With `confirmed`, a service has said that it does.
    """
    if record.get("withdrawn"):
        return None
    entries = _relevant_entries(record, dependency, confirmed)
    if not (entries or confirmed):
        return None

    parts = [record, *(entry for entry, _ in entries)]
    specifics = [table(part, "database_specific") for part in parts]
    marks = {
        mark for specific in specifics for key in ("categories", "cwe_ids") for mark in texts(specific, key)
    }
    ids = tuple(dict.fromkeys((required_text(record, "id"), *texts(record, "aliases"))))
    fix = _latest((match.fix for _, match in entries), dependency)
    if fix and dependency.ecosystem is GO:
        fix = f"v{fix.removeprefix('v')}"
    return Advisory(
        ids,
        aliases=frozenset(ids),
        summary=summary_of(record),
        severity=severity_of(*parts),
        fix=fix,
        notice=next(filter(None, (text(specific, "informational") for specific in specifics)), None),
        is_malware=bool(marks & _MALWARE_MARKS) or any(identifier.startswith("MAL-") for identifier in ids),
        is_certain=confirmed or any(match.affected for _, match in entries),
        packages=_go_packages([entry for entry, _ in entries]),
    )


def summary_of(record: Table) -> str:
    """Return one short line about a record."""
    words = " ".join((text(record, "summary") or text(record, "details")).split())
    if len(words) > _LONGEST_SUMMARY:
        return f"{words[: _LONGEST_SUMMARY - 3]}..."
    return words


def merge_aliases(advisories: Iterable[Advisory], dependency: Dependency) -> list[Advisory]:
    """Return one advisory for each fault, however many databases describe it."""
    groups: dict[frozenset[str], list[Advisory]] = {}
    for advisory in advisories:
        aliases, members = advisory.aliases, [advisory]
        for other_aliases in [other for other in groups if other & advisory.aliases]:
            aliases |= other_aliases
            members += groups.pop(other_aliases)
        groups[aliases] = members
    merged = [_merged(aliases, members, dependency) for aliases, members in groups.items()]
    return sorted(merged, key=lambda advisory: advisory.ids)


def _relevant_entries(
    record: Table, dependency: Dependency, confirmed: bool
) -> list[tuple[Table, RangeMatch]]:
    """List the entries of `affected` that cover the version or, if none does, those that may."""
    ecosystem = dependency.ecosystem
    entries = []
    for entry in tables(record, "affected"):
        package = table(entry, "package")
        is_same_name = ecosystem.identity(text(package, "name")) == ecosystem.identity(dependency.name)
        # After a colon comes the address of another repository, such as Google's for Maven.
        if is_same_name and text(package, "ecosystem").partition(":")[0] == ecosystem.name:
            entries.append((entry, match_entry(entry, dependency)))
    if covering := [(entry, match) for entry, match in entries if match.affected]:
        return covering
    return [(entry, match) for entry, match in entries if confirmed or match.affected is None]


def _go_packages(entries: list[Table]) -> frozenset[str]:
    lists = [tables(table(entry, "ecosystem_specific"), "imports") for entry in entries]
    paths = frozenset(text(stated, "path") for imports in lists for stated in imports)
    if not all(lists) or "" in paths:
        return frozenset()
    return paths


def _merged(aliases: frozenset[str], members: list[Advisory], dependency: Dependency) -> Advisory:
    members = sorted(members, key=lambda member: member.ids)
    matched_ids = [member.ids[0] for member in members]
    other_ids = sorted(alias for member in members for alias in member.ids[1:])
    # It is only a notice if no database lists it as a vulnerability.
    notice = None
    if all(member.notice for member in members):
        notice = members[0].notice
    # Only Go's own database names packages; its aliases elsewhere describe the same fault.
    stated = [member.packages for member in members if member.packages or member.ids[0].startswith("GO-")]
    packages: frozenset[str] = frozenset()
    if all(stated):
        packages = packages.union(*stated)
    return Advisory(
        tuple(dict.fromkeys(matched_ids + other_ids)),
        aliases=aliases,
        summary=next((member.summary for member in members if member.summary), ""),
        severity=max((member.severity for member in members if member.severity), default=None),
        fix=_latest((member.fix for member in members), dependency),
        notice=notice,
        is_malware=any(member.is_malware for member in members),
        is_certain=any(member.is_certain for member in members),
        is_read=all(member.is_read for member in members),
        packages=packages,
    )


def _latest(fixes: Iterable[str | None], dependency: Dependency) -> str | None:
    stated = [fix for fix in fixes if fix]
    ordered = [fix for fix in stated if version_key(dependency.ecosystem, fix) is not None]
    if ordered:
        return max(ordered, key=lambda fix: version_key(dependency.ecosystem, fix))
    return next(iter(stated), None)
