"""Whether a locked version can be the one that a manifest asks for."""

import operator
import re

from relkit.dependencies.ecosystems import CARGO, PYPI, Ecosystem

_NUMBERS = r"v?(\d{1,20}(?:\.\d{1,20}){0,2})"
_TERM = re.compile(rf"(\^|~|[<>]?=?)\s?{_NUMBERS}((?:\.[xX*]){{0,2}})(?:[, ]+|$)")
_LOCKED = re.compile(_NUMBERS)
_COMPARISONS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}


def admits(ecosystem: Ecosystem, wanted: str, version: str) -> bool:
    """False only where that is certain: a tag, an address, a hyphen range or a prerelease admits anything."""
    if ecosystem is PYPI:
        from packaging.specifiers import SpecifierSet

        try:
            return SpecifierSet(wanted).contains(version, prereleases=True)
        except ValueError:
            return True
    if not (locked := _LOCKED.fullmatch(version.partition("+")[0])):
        return True
    bare = "^" if ecosystem is CARGO else "="
    return any(_meets(_numbers(locked[1]), each.strip(), bare) for each in wanted.split("||"))


def _meets(version: list[int], terms: str, bare: str) -> bool:
    """The syntax that Cargo and npm share. They differ in what a version with no operator means."""
    met, position = True, 0
    while position < len(terms):
        if not (term := _TERM.match(terms, position)):
            return True
        met &= _compares(version, term[1] or ("=" if term[3] else bare), _numbers(term[2]))
        position = term.end()
    return met


def _compares(version: list[int], sign: str, bound: list[int]) -> bool:
    stated = version[: len(bound)]
    if sign in _COMPARISONS:
        return bool(_COMPARISONS[sign](stated, bound))
    # ~ holds two numbers still, and ^ all up to the first that is not zero.
    held = 2 if sign == "~" else next((index + 1 for index, number in enumerate(bound) if number), 3)
    return stated >= bound and stated[:held] == bound[:held]


def _numbers(text: str) -> list[int]:
    return [int(number) for number in text.split(".")]
