"""Whether an entry of an OSV record's `affected` covers a version, as the OSV schema defines it."""

from dataclasses import dataclass
from typing import Any

from relkit.audit.advisories.versions import leading_numbers, version_key
from relkit.dependencies.dependency import Dependency
from relkit.dependencies.shape import Table, tables, text, texts

_EVENTS = ("introduced", "fixed", "last_affected")


@dataclass(frozen=True)
class Coverage:
    affected: bool | None
    """None where the versions cannot be put in order."""
    fix: str | None = None


def coverage(entry: Table, dependency: Dependency) -> Coverage:
    ranges = [each for each in tables(entry, "ranges") if text(each, "type") in ("SEMVER", "ECOSYSTEM")]
    found = [_in_range(tables(each, "events"), dependency) for each in ranges]
    if hit := next((each for each in found if each.affected), None):
        return hit
    if _is_listed(texts(entry, "versions"), dependency):
        return Coverage(True, next((each.fix for each in found if each.fix), None))
    return Coverage(None if any(each.affected is None for each in found) else False)


def _is_listed(versions: list[str], dependency: Dependency) -> bool:
    own = version_key(dependency.ecosystem, dependency.version)
    if own is None:
        return dependency.version in versions
    keys = (version_key(dependency.ecosystem, each) for each in versions)
    return any(key is not None and key == own for key in keys)


def _in_range(events: list[Table], dependency: Dependency) -> Coverage:
    """Also gives the next fixed version where the range does not cover this one."""
    stated = [(kind, version) for event in events for kind in _EVENTS if (version := text(event, kind))]
    inside = ("introduced", "0") in stated
    bounds = [(_key(version, dependency), kind, version) for kind, version in stated if version != "0"]
    own = version_key(dependency.ecosystem, dependency.version)
    if any(own is None or key is None for key, _, _ in bounds):
        return Coverage(None)
    # Real records do not always list their events in order.
    for key, kind, version in sorted(bounds, key=lambda bound: (bound[0], bound[1] == "last_affected")):
        if own > key or (own == key and kind != "last_affected"):
            inside = kind == "introduced"
        elif kind == "fixed":
            return Coverage(inside, version)
    return Coverage(inside)


def _key(bound: str, dependency: Dependency) -> Any:
    """A malformed bound, such as 0.2.0-n653 for Python, still tells apart all versions but 0.2.0's own."""
    exact = version_key(dependency.ecosystem, bound)
    if exact is not None:
        return exact
    rough = leading_numbers(bound)
    return None if rough == leading_numbers(dependency.version) else version_key(dependency.ecosystem, rough)
