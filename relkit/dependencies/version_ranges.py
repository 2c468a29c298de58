"""Whether a locked version is one that a manifest asks for."""

import operator
import re
from typing import Any

from relkit.dependencies.ecosystems import (
    CARGO,
    MAVEN,
    NUGET,
    PACKAGIST,
    PYPI,
    RUBYGEMS,
    Ecosystem,
    version_key,
)

LONGEST_RANGE = 1000

_COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "=": operator.eq,
    "==": operator.eq,
    "!=": operator.ne,
}
_SEMVER_TERM = re.compile(
    r"(?P<sign>\^|~>?|[<>]?=?)\s*v?(?P<numbers>\d{1,20}(?:\.\d{1,20}){0,2})(?P<wildcards>(?:\.[xX*]){0,2})"
    r"(?P<prerelease>-[\w.-]+)?(?:\+[\w.-]+)?(?:[,\s]+|$)"
)
_CONSTRAINT = re.compile(
    r"(?P<sign>\^|~>?|[<>=!]=|[<>=])?\s*+v?(?P<numbers>\d{1,20}(?:\.\d{1,20})*+)(?P<rest>[\w.*-]*+)(?:[,\s]++|$)"
)
_INTERVAL = re.compile(
    r"(?P<opening>[\[(\]])(?P<lower>[\w.-]*+)(?:,(?P<upper>[\w.-]*+))?(?P<closing>[\])\[])"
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
    if locked is None:
        return True
    if ecosystem in (RUBYGEMS, PACKAGIST):
        return any(
            _constraints_admit(ecosystem, terms, version) for terms in wanted.split("|") if terms.strip()
        )
    if ecosystem in (MAVEN, NUGET):
        return _interval_admits(ecosystem, wanted.strip(), locked)
    return any(_semver_admits(ecosystem, terms, locked) for terms in alternatives)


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


def _constraints_admit(ecosystem: Ecosystem, terms: str, version: str) -> bool:
    """The syntax that Bundler and Composer share. Composer's `@beta` and `as 1.0` bear on no range."""
    terms = re.sub(r"@\w+| as .*", "", terms).strip()
    if " - " in terms:
        # Composer takes an upper bound such as 2.0 to mean all of 2.0.*, so only the lower is compared.
        terms = f">={terms.partition(' - ')[0]}"
    parsed = list(_CONSTRAINT.finditer(terms))
    if "".join(term[0] for term in parsed) != terms:
        return True
    return all(_meets_constraint(ecosystem, term, version) for term in parsed)


def _meets_constraint(ecosystem: Ecosystem, term: re.Match[str], version: str) -> bool:
    sign, numbers = term["sign"] or "=", _numbers(term["numbers"])
    locked_numbers = [*_numbers(re.findall(r"\d{1,20}(?:\.\d{1,20})*", version)[0]), 0, 0, 0]
    if term["rest"].startswith((".*", ".x")):
        return sign != "=" or locked_numbers[: len(numbers)] == numbers
    bound = term["numbers"] + term["rest"]
    # To Composer, a lower bound takes in its own prereleases.
    if ecosystem is PACKAGIST and sign in (">=", "^", "~") and not term["rest"]:
        bound += "-dev"
    locked, limit = version_key(ecosystem, version), version_key(ecosystem, bound)
    if limit is None:
        return True
    if sign in _COMPARISONS:
        return bool(_COMPARISONS[sign](locked, limit))
    fixed = max(1, len(numbers) - 1)
    if sign == "^":
        fixed = _fixed_numbers(sign, numbers)
    return locked >= limit and locked_numbers[:fixed] == numbers[:fixed]


def _interval_admits(ecosystem: Ecosystem, wanted: str, locked: Any) -> bool:
    """Given a lone version, NuGet takes just that one, and Gradle the highest that anything asks for."""
    if re.search(r"[$*+!]|latest", wanted):
        return True
    interval = _INTERVAL.fullmatch(wanted.replace(" ", ""))
    if interval is None and ecosystem is NUGET:
        bounds = [("=", wanted)]
    elif interval is None:
        bounds = [(">=", wanted)]
    elif interval["upper"] is None:
        bounds = [("=", interval["lower"])]
    else:
        bounds = [
            ({"[": ">="}.get(interval["opening"], ">"), interval["lower"]),
            ({"]": "<="}.get(interval["closing"], "<"), interval["upper"]),
        ]
    limits = [(sign, version_key(ecosystem, bound)) for sign, bound in bounds]
    return all(limit is None or _COMPARISONS[sign](locked, limit) for sign, limit in limits)


def _semver_admits(ecosystem: Ecosystem, terms: str, locked: Any) -> bool:
    """The syntax that Cargo and npm share."""
    if hyphen := _HYPHEN_RANGE.fullmatch(terms):
        terms = f">={hyphen[1]} <={hyphen[2]}"
    parsed = list(_SEMVER_TERM.finditer(terms))
    if not parsed or "".join(term[0] for term in parsed) != terms:
        return True
    # A prerelease is chosen only by a range that names a prerelease of the same three numbers.
    named = [_numbers(term["numbers"]) for term in parsed if term["prerelease"]]
    if not locked.is_release and [locked.major, locked.minor, locked.patch] not in named:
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
