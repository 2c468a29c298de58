"""Whether a locked version is one that a manifest asks for."""

import operator
import re
from typing import Any

from relkit.dependencies.ecosystems import CARGO, PYPI, Ecosystem, version_key

LONGEST_RANGE = 1000

_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
_SEMVER_TERM = re.compile(
    r"(?P<sign>\^|~>?|[<>]?=?)\s*v?(?P<numbers>\d{1,20}(?:\.\d{1,20}){0,2})(?P<wildcards>(?:\.[xX*]){0,2})"
    r"(?P<prerelease>-[\w.-]+)?(?:\+[\w.-]+)?(?:[,\s]+|$)"
)
_HYPHEN_RANGE = re.compile(r"(\S+)\s+-\s+(\S+)")
_POETRY_TERM = re.compile(r"(\^|~=?|[<>!=]*)\s*(\d[\w.*+!-]*)")


def admits(ecosystem: Ecosystem, wanted: str, version: str) -> bool:
    """Tell whether a range holds a version. What is no range, such as npm's `latest`, holds every version."""
    if len(wanted) > LONGEST_RANGE:
        return False
    alternatives = [alternative.strip() for alternative in wanted.split("||")]
    if ecosystem is PYPI:
        return any(_python_admits(specifiers, version) for specifiers in alternatives)
    locked = version_key(ecosystem, version)
    return locked is None or any(_semver_admits(ecosystem, terms, locked) for terms in alternatives)


def from_poetry(constraint: str) -> str:
    """Respell one of Poetry's constraints as Python specifiers, with `||` between alternatives."""
    if len(constraint) > LONGEST_RANGE:
        return constraint
    alternatives = []
    for alternative in re.split(r"\|\|?", constraint):
        terms = [_poetry_specifier(sign, version) for sign, version in _POETRY_TERM.findall(alternative)]
        alternatives.append(",".join(terms))
    return " || ".join(alternatives)


def _poetry_specifier(sign: str, version: str) -> str:
    if sign in ("", "="):
        return f"=={version}"
    release = re.match(r"\d{1,20}(?:\.\d{1,20})*", version)
    if sign not in ("^", "~") or release is None:
        return sign + version
    numbers = _numbers(release[0])
    prefix = ".".join(map(str, numbers[: _fixed_numbers(sign, numbers)]))
    return f">={version.removesuffix('.*')},=={prefix}.*"


def _python_admits(specifiers: str, version: str) -> bool:
    from packaging.specifiers import SpecifierSet

    try:
        return SpecifierSet(specifiers).contains(version, prereleases=True)
    except ValueError:
        return False


def _semver_admits(ecosystem: Ecosystem, terms: str, locked: Any) -> bool:
    """The syntax that Cargo and npm share."""
    if hyphen := _HYPHEN_RANGE.fullmatch(terms):
        terms = f">={hyphen[1]} <={hyphen[2]}"
    parsed = list(_SEMVER_TERM.finditer(terms))
    if not parsed or "".join(term[0] for term in parsed) != terms:
        return True
    # A prerelease is chosen only by a range that names a prerelease of the same three numbers.
    named = [_numbers(term["numbers"]) for term in parsed if term["prerelease"]]
    if locked.prerelease and [locked.major, locked.minor, locked.patch] not in named:
        return False
    return all(_meets_term(ecosystem, term, locked) for term in parsed)


def _meets_term(ecosystem: Ecosystem, term: re.Match[str], locked: Any) -> bool:
    sign = term["sign"] or "="
    if ecosystem is CARGO and not (term["sign"] or term["wildcards"]):
        sign = "^"
    bound_numbers = _numbers(term["numbers"])
    locked_numbers = [locked.major, locked.minor, locked.patch][: len(bound_numbers)]
    left, right = locked_numbers, bound_numbers
    if len(bound_numbers) == 3:
        left, right = locked, version_key(ecosystem, term["numbers"] + (term["prerelease"] or ""))
    if right is None:
        return False
    if sign in _COMPARISONS:
        return bool(_COMPARISONS[sign](left, right))
    fixed = _fixed_numbers(sign, bound_numbers)
    return left >= right and locked_numbers[:fixed] == bound_numbers[:fixed]


def _fixed_numbers(sign: str, numbers: list[int]) -> int:
    """Count the numbers that may not change: two for `~`, and up to the first that is not zero for `^`."""
    if sign != "^":
        return 2
    for position, number in enumerate(numbers, 1):
        if number:
            return position
    return len(numbers)


def _numbers(version: str) -> list[int]:
    return [int(number) for number in version.split(".")]
