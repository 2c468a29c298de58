"""Compares GitHub's patterns for branches and tags, in which a wildcard does not match a slash."""

import re
from fnmatch import fnmatchcase

EVERY_REF = "**/*"


def matches(pattern: str, name: str) -> bool:
    """Tell whether a pattern matches a branch's or tag's name."""
    if pattern == EVERY_REF:
        return True
    pattern_parts, name_parts = pattern.split("/"), name.split("/")
    return len(pattern_parts) == len(name_parts) and all(map(fnmatchcase, name_parts, pattern_parts))


def covers(outer: str, inner: str) -> bool:
    """Tell whether `outer` is sure to match every name that `inner` does. In doubt, it is not."""
    if outer in (inner, EVERY_REF):
        return True
    start = literal_start(inner)
    if start == inner:
        return matches(outer, inner)
    if not outer.endswith("*") or outer.count("/") != inner.count("/") or "**/" in inner:
        return False
    return inner.startswith(outer.rstrip("*")) or matches(outer, start)


def may_overlap(first: str, second: str) -> bool:
    """Tell whether one name could match both patterns. In doubt, it could."""
    first_start, second_start = literal_start(first), literal_start(second)
    return first_start.startswith(second_start) or second_start.startswith(first_start)


def literal_start(pattern: str) -> str:
    """Return what comes before a pattern's first wildcard."""
    return re.split(r"[*?\[]", pattern, maxsplit=1)[0]
