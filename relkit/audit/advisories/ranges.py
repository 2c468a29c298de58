"""Whether an entry of an OSV record's `affected` covers a version, as the OSV schema defines it."""

import re
from dataclasses import dataclass
from typing import Any

from relkit.dependencies.dependency import Dependency
from relkit.dependencies.ecosystems import version_key
from relkit.dependencies.shape import Table, tables, text, texts

_EVENTS = ("introduced", "fixed", "last_affected")
_LEADING_NUMBERS = re.compile(r"v?(\d{1,20})(?:\.(\d{1,20}))?(?:\.(\d{1,20}))?")


@dataclass(frozen=True)
class RangeMatch:
    """Whether a version is affected, and the next version that is fixed."""

    affected: bool | None
    """None where the versions cannot be put in order."""
    fix: str | None = None


def match_entry(entry: Table, dependency: Dependency) -> RangeMatch:
    """Test a version against an entry's ranges and its list of versions."""
    matches = [
        _match_range(tables(stated, "events"), dependency)
        for stated in tables(entry, "ranges")
        if text(stated, "type") in ("SEMVER", "ECOSYSTEM")
    ]
    for match in matches:
        if match.affected:
            return match
    if _is_listed(texts(entry, "versions"), dependency):
        return RangeMatch(True, next((match.fix for match in matches if match.fix), None))
    if any(match.affected is None for match in matches):
        return RangeMatch(None)
    return RangeMatch(False)


def _is_listed(versions: list[str], dependency: Dependency) -> bool:
    own = version_key(dependency.ecosystem, dependency.version)
    if own is None:
        return dependency.version in versions
    keys = (version_key(dependency.ecosystem, version) for version in versions)
    return any(key is not None and key == own for key in keys)


def _match_range(events: list[Table], dependency: Dependency) -> RangeMatch:
    """Walk up the events to the version. This also finds the next fix where the range does not cover it."""
    stated = [(kind, version) for event in events for kind in _EVENTS if (version := text(event, kind))]
    is_inside = ("introduced", "0") in stated
    bounds = [(_bound_key(version, dependency), kind, version) for kind, version in stated if version != "0"]
    own = version_key(dependency.ecosystem, dependency.version)
    if any(own is None or key is None for key, _, _ in bounds):
        return RangeMatch(None)
    # Real records do not always list their events in order.
    for key, kind, version in sorted(bounds, key=lambda bound: (bound[0], bound[1] == "last_affected")):
        if own > key or (own == key and kind != "last_affected"):
            is_inside = kind == "introduced"
        elif kind == "fixed":
            return RangeMatch(is_inside, version)
    return RangeMatch(is_inside)


def _bound_key(bound: str, dependency: Dependency) -> Any:
    """A malformed bound, such as 0.2.0-n653 for Python, still tells apart all versions but 0.2.0's own."""
    exact = version_key(dependency.ecosystem, bound)
    if exact is not None:
        return exact
    rough = _leading_numbers(bound)
    if rough == _leading_numbers(dependency.version):
        return None
    return version_key(dependency.ecosystem, rough)


def _leading_numbers(version: str) -> str:
    """Return three numbers that place a version roughly, or nothing if it starts with none."""
    match = _LEADING_NUMBERS.match(version)
    if match is None:
        return ""
    return ".".join(str(int(number or 0)) for number in match.groups())
