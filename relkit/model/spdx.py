"""SPDX licence expressions: spelling, parsing, and matching against a list of allowed licences.

The libraries are slow to import and reading a config often needs neither, so each is imported when used.
"""

import re
from dataclasses import dataclass
from functools import cache
from typing import Any, Literal

from relkit.system.errors import InputError

LONGEST_EXPRESSION = 1000
MOST_BRACKETS = 50

_CLASSIFIER = re.compile(r"License :: (?:OSI Approved :: )?([^:()]+)(?:\(([^:()]+)\))?")
_FILLER_WORDS = {"the", "license", "licence", "version", "software"}
_VERSIONED = re.compile(r"(?P<family>.+?)-(?P<number>\d+(?:\.\d+)*)(?P<reach>-only|-or-later|\+)?")


@dataclass(frozen=True)
class License:
    """One licence, with the exception that `WITH` names, if any."""

    id: str
    exception: str = ""

    def __str__(self) -> str:
        if self.exception:
            return f"{self.id} WITH {self.exception}"
        return self.id


@dataclass(frozen=True)
class Compound:
    """Licences that all apply, or that offer a choice."""

    operator: Literal["AND", "OR"]
    parts: tuple["License | Compound", ...]

    def __str__(self) -> str:
        spellings = (f"({part})" if isinstance(part, Compound) else str(part) for part in self.parts)
        return f" {self.operator} ".join(spellings)


def canonical(expression: str) -> str | None:
    """Respell an expression as SPDX does, or return None if it is no SPDX expression."""
    from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

    try:
        return canonicalize_license_expression(expression)
    except InvalidLicenseExpression:
        return None


@cache
def spdx_expression(declared: str) -> str | None:
    """Turn a licence as a package declares it into an expression, where that takes no guess.

    Returns None for what is unclear, such as `BSD`, which is several licences.
    """
    if len(declared) > LONGEST_EXPRESSION or declared.count("(") > MOST_BRACKETS:
        return None
    # A slash is how old crates and npm packages spell a choice.
    return canonical(declared.replace("/", " OR ")) or _from_name(declared)


def parse(expression: str) -> License | Compound:
    """Parse an expression into its tree."""
    from license_expression import ExpressionError, Licensing  # type: ignore[import-untyped]

    try:
        node = Licensing().parse(expression, simple=True)
    except (ExpressionError, AssertionError, IndexError):
        node = None
    if node is None:
        raise InputError(f"the licence {expression!r} is not an SPDX expression, such as MIT OR Apache-2.0")
    return _tree(node)


@cache
def is_allowed(expression: str, allowed: frozenset[str]) -> bool:
    """Tell whether the allowed licences satisfy an expression. All are in SPDX's own spelling."""
    return _is_satisfied(parse(expression), [License(*entry.split(" WITH ")) for entry in allowed])


def _from_name(name: str) -> str | None:
    """Read `Apache License, Version 2.0`, `MIT License`, or a classifier of PyPI's."""
    spellings = [name]
    # Only a classifier's brackets are known to repeat the name; elsewhere they may add a condition.
    if classifier := _CLASSIFIER.fullmatch(name):
        spellings = list(filter(None, classifier.groups()))
    for spelling in spellings:
        words = [
            word for word in re.split(r"[\s,-]+", spelling.lower()) if word and word not in _FILLER_WORDS
        ]
        joined = "-".join(re.sub(r"^v(?=\d)", "", word) for word in words)
        if found := canonical(joined) or canonical(f"{joined}.0"):
            return found
    return None


def _tree(node: Any) -> License | Compound:
    from license_expression import AND, OR

    if isinstance(node, AND):
        return Compound("AND", tuple(map(_tree, node.args)))
    if isinstance(node, OR):
        return Compound("OR", tuple(map(_tree, node.args)))
    return License(*str(node).split(" WITH "))


def _is_satisfied(offered: License | Compound, allowed: list[License]) -> bool:
    if isinstance(offered, License):
        return any(_covers(candidate, offered) for candidate in allowed)
    if offered.operator == "AND":
        return all(_is_satisfied(part, allowed) for part in offered.parts)
    return any(_is_satisfied(part, allowed) for part in offered.parts)


def _covers(allowed: License, offered: License) -> bool:
    """Compare two licences. An exception must be allowed by name; `or later` offers every later version."""
    if allowed.exception != offered.exception:
        return False
    allowed_parts, offered_parts = _VERSIONED.fullmatch(allowed.id), _VERSIONED.fullmatch(offered.id)
    if not (allowed_parts and offered_parts):
        return allowed.id == offered.id
    if allowed_parts["family"] != offered_parts["family"]:
        return False
    if offered_parts["reach"] in ("-or-later", "+"):
        return _numbers(allowed_parts["number"]) >= _numbers(offered_parts["number"])
    return _numbers(allowed_parts["number"]) == _numbers(offered_parts["number"])


def _numbers(version: str) -> list[int]:
    return [int(part) for part in version.split(".")]
