"""An advisory as it bears on one package."""

from collections.abc import Iterable
from dataclasses import dataclass

from relkit.audit.advisories.ranges import coverage
from relkit.audit.advisories.severity import Severity, severity_of
from relkit.audit.advisories.versions import version_key
from relkit.dependencies.dependency import Dependency
from relkit.dependencies.ecosystems import GO
from relkit.dependencies.shape import Table, required_text, table, tables, text, texts

_LONGEST_SUMMARY = 200
_EMBEDDED_MALICIOUS_CODE = "CWE-506"


@dataclass(frozen=True)
class Advisory:
    ids: tuple[str, ...]
    """Those of the records that matched come first, then their aliases."""
    summary: str
    severity: Severity | None
    fix: str | None
    notice: str | None
    """RustSec's kind, such as `unmaintained`, for what is no vulnerability."""
    is_malware: bool
    is_certain: bool
    """False if it is not known whether the version is among the affected."""
    kin: frozenset[str]
    """Every id that names it, also through records that do not match this package."""
    is_read: bool = True

    @classmethod
    def unread(cls, identifier: str, reason: str) -> "Advisory":
        """One that is known to apply, but whose record could not be had. No threshold lets it through."""
        summary = f"its record could not be read: {reason}"
        return cls(
            (identifier,), summary, None, None, None, False, True, frozenset({identifier}), is_read=False
        )


def advisory_for(record: Table, dependency: Dependency, *, confirmed: bool = False) -> Advisory | None:
    """None if the record does not affect the dependency. `confirmed` takes a service's word that it does."""
    entries = [each for each in tables(record, "affected") if _is_about(table(each, "package"), dependency)]
    found = [(entry, coverage(entry, dependency)) for entry in entries]
    hits = [(entry, each) for entry, each in found if each.affected]
    possible = hits or [(entry, each) for entry, each in found if confirmed or each.affected is None]
    if record.get("withdrawn") or not (possible or confirmed):
        return None
    parts = [record, *(entry for entry, _ in possible)]
    specifics = [table(part, "database_specific") for part in parts]
    marks = {mark for each in specifics for key in ("categories", "cwe_ids") for mark in texts(each, key)}
    ids = tuple(dict.fromkeys((required_text(record, "id"), *texts(record, "aliases"))))
    fix = _latest((each.fix for _, each in possible), dependency)
    return Advisory(
        ids,
        summary=summary_of(record),
        severity=severity_of(*parts),
        fix=f"v{fix.removeprefix('v')}" if fix and dependency.ecosystem is GO else fix,
        notice=next(filter(None, (text(each, "informational") for each in specifics)), None),
        is_malware=any(each.startswith("MAL-") for each in ids)
        or not marks.isdisjoint({"malicious", _EMBEDDED_MALICIOUS_CODE}),
        is_certain=confirmed or bool(hits),
        kin=frozenset(ids),
    )


def summary_of(record: Table) -> str:
    words = " ".join((text(record, "summary") or text(record, "details")).split())
    return words if len(words) <= _LONGEST_SUMMARY else f"{words[: _LONGEST_SUMMARY - 3]}..."


def merge_aliases(advisories: Iterable[Advisory], dependency: Dependency) -> list[Advisory]:
    """One for each fault, however many databases describe it."""
    groups: list[tuple[frozenset[str], list[Advisory]]] = []
    for advisory in advisories:
        joined = [group for group in groups if not group[0].isdisjoint(advisory.kin)]
        groups = [group for group in groups if group[0].isdisjoint(advisory.kin)]
        members = [advisory, *(member for _, members in joined for member in members)]
        groups.append((advisory.kin.union(*(kin for kin, _ in joined)), members))
    return sorted((_merged(kin, members, dependency) for kin, members in groups), key=lambda each: each.ids)


def _merged(kin: frozenset[str], members: list[Advisory], dependency: Dependency) -> Advisory:
    members = sorted(members, key=lambda each: each.ids)
    aliases = sorted(alias for each in members for alias in each.ids[1:])
    return Advisory(
        tuple(dict.fromkeys((*(each.ids[0] for each in members), *aliases))),
        summary=next((each.summary for each in members if each.summary), ""),
        severity=max((each.severity for each in members if each.severity), default=None),
        fix=_latest((each.fix for each in members), dependency),
        notice=members[0].notice if all(each.notice for each in members) else None,
        is_malware=any(each.is_malware for each in members),
        is_certain=any(each.is_certain for each in members),
        kin=kin,
        is_read=all(each.is_read for each in members),
    )


def _is_about(package: Table, dependency: Dependency) -> bool:
    ecosystem = dependency.ecosystem
    return (
        text(package, "ecosystem") == ecosystem.name
        and ecosystem.canonical(text(package, "name")) == dependency.name
    )


def _latest(fixes: Iterable[str | None], dependency: Dependency) -> str | None:
    stated = [fix for fix in fixes if fix]
    ordered = [fix for fix in stated if version_key(dependency.ecosystem, fix) is not None]
    return max(
        ordered, key=lambda fix: version_key(dependency.ecosystem, fix), default=next(iter(stated), None)
    )
