"""Whether a list of allowed licences satisfies an SPDX expression."""

import re
from functools import cache
from typing import Any

from license_expression import AND, OR, Licensing  # type: ignore[import-untyped]

_VERSIONED = re.compile(r"(?P<family>.+?)-(?P<number>\d+(?:\.\d+)*)(?P<reach>-only|-or-later|\+)?")


@cache
def is_allowed(expression: str, allowed: frozenset[str]) -> bool:
    """Both are in SPDX's own spelling. One side of an OR is enough; an AND needs both."""
    return _satisfied(Licensing().parse(expression, simple=True), allowed)


def _satisfied(node: Any, allowed: frozenset[str]) -> bool:
    if isinstance(node, AND | OR):
        return (all if isinstance(node, AND) else any)(_satisfied(each, allowed) for each in node.args)
    return any(_covers(each, str(node)) for each in allowed)


def _covers(allowed: str, offered: str) -> bool:
    """An exception must be allowed by name. `or later` offers every later version too."""
    (allowed, allowed_exception), (offered, exception) = (
        each.partition(" WITH ")[::2] for each in (allowed, offered)
    )
    ours, theirs = _VERSIONED.fullmatch(allowed), _VERSIONED.fullmatch(offered)
    if exception != allowed_exception or not (ours and theirs):
        return exception == allowed_exception and allowed == offered
    wanted, given = ([int(part) for part in each["number"].split(".")] for each in (ours, theirs))
    is_open = theirs["reach"] in ("-or-later", "+")
    return ours["family"] == theirs["family"] and (wanted >= given if is_open else wanted == given)
