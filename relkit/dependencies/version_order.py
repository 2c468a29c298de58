"""How SemVer, Maven, RubyGems, NuGet and Composer order versions. Each raises ValueError for no version."""

import re
from functools import cmp_to_key
from itertools import zip_longest
from typing import Any, NamedTuple

_NUMBER = "0|[1-9][0-9]*+"
_LABEL = f"[0-9]*+[a-zA-Z-][0-9a-zA-Z-]*+|{_NUMBER}"
_SEMVER = re.compile(
    rf"v?({_NUMBER})(?:\.({_NUMBER})(?:\.({_NUMBER}))?)?"
    rf"(?:-((?:{_LABEL})(?:\.(?:{_LABEL}))*))?(?:\+[0-9a-zA-Z-]++(?:\.[0-9a-zA-Z-]++)*)?"
)

_MAVEN_TOKEN = re.compile(r"([.-]?)([0-9]+|[^0-9.-]+|(?=[.-]))")
_MAVEN_QUALIFIERS = ("alpha", "beta", "milestone", "rc", "snapshot", "", "sp")
_MAVEN_SYNONYMS = {"cr": "rc", "ga": "", "final": "", "release": ""}
_MAVEN_INITIALS = {"a": "alpha", "b": "beta", "m": "milestone"}
_QUALIFIER, _AFTER_HYPHEN, _AFTER_DOT = range(3)
_MAVEN_RELEASE = (_QUALIFIER, _MAVEN_QUALIFIERS.index(""), "")

_GEM = re.compile(r"[0-9][0-9a-zA-Z.-]*")
_GEM_ZERO = (1, 0, "")
_NUGET = re.compile(r"v?([0-9]+(?:\.[0-9]+){0,3})(?:-([0-9a-z.-]+))?(?:\+.*)?")
_COMPOSER = re.compile(
    r"v?([0-9]+(?:\.[0-9]+)*)[._-]?(?:(stable|beta|b|rc|alpha|a|patch|pl|p)((?:[.-]?[0-9]+)*+))?"
    r"([.-]?dev)?(?:\+.*)?"
)
_COMPOSER_STAGES = ("dev", "a", "b", "r", "s", "p")

Token = tuple[int, int, str]
"""A part of a version: its kind, its number or rank, and its text."""


class SemanticVersion(NamedTuple):
    """A version of npm, Cargo or Go. It sorts as a tuple, which keeps the test of a range fast."""

    major: int
    minor: int
    patch: int
    is_release: bool
    labels: tuple[Token, ...]


def semantic_version(version: str) -> SemanticVersion:
    """Order a version as SemVer specifies. It may start with a `v`, and lack its last numbers."""
    match = _SEMVER.fullmatch(version)
    if match is None:
        raise ValueError(version)
    major, minor, patch, prerelease = match.groups("")
    labels = _prerelease_labels(prerelease)
    return SemanticVersion(int(major), int(minor or 0), int(patch or 0), not labels, labels)


def maven_version(version: str) -> Any:
    """Order a version as the POM reference specifies."""
    tokens: list[Token] = []
    text = version.lower()
    for match in _MAVEN_TOKEN.finditer(text):
        separator, word = match[1], match[2] or "0"
        if word.isascii() and word.isdigit():
            kind = _AFTER_HYPHEN
            if separator == "." or match.start() == 0:
                kind = _AFTER_DOT
            token = (kind, int(word), "")
        else:
            token = _maven_qualifier(word, precedes_number=text[match.end() : match.end() + 1].isdigit())
        if token[0] != _AFTER_DOT:
            _trim_maven_nulls(tokens)
        tokens.append(token)
    if not tokens:
        raise ValueError("the version is empty")
    _trim_maven_nulls(tokens)
    return cmp_to_key(_compare_maven)(tokens)


def gem_version(version: str) -> Any:
    """Order a version as Gem::Version does: letters make a prerelease, and trailing zeros do not count."""
    if not _GEM.fullmatch(version):
        raise ValueError(version)
    tokens: list[Token] = []
    is_prerelease = False
    for word in re.findall(r"[0-9]+|[a-zA-Z]+", version.replace("-", ".pre.")):
        if word.isdigit():
            tokens.append((1, int(word), ""))
            continue
        while not is_prerelease and tokens[-1:] == [_GEM_ZERO]:
            tokens.pop()
        is_prerelease = True
        tokens.append((0, 0, word))
    return cmp_to_key(_compare_gems)(tokens)


def nuget_version(version: str) -> Any:
    """Order a version as NuGet does: as SemVer, with a fourth number and in any letter case."""
    match = _NUGET.fullmatch(version.lower())
    if match is None:
        raise ValueError(version)
    labels = _prerelease_labels(match[2] or "")
    return _significant_numbers(match[1]), not labels, labels


def composer_version(version: str) -> Any:
    """Order a version as Composer does: dev, alpha, beta, RC, the release, and then its patches."""
    match = _COMPOSER.fullmatch(version.lower())
    if match is None:
        raise ValueError(version)
    numbers, stage, stage_numbers, development = match.groups(default="")
    initial = stage[:1] or development[-3:] or "s"
    counts = [int(number) for number in re.findall(r"[0-9]+", stage_numbers)]
    return _significant_numbers(numbers), _COMPOSER_STAGES.index(initial), counts, not development


def _prerelease_labels(prerelease: str) -> tuple[Token, ...]:
    """Split a prerelease at its dots. A number comes before any word."""
    labels: list[Token] = []
    for label in filter(None, prerelease.split(".")):
        if label.isdigit():
            labels.append((0, int(label), ""))
        else:
            labels.append((1, 0, label))
    return tuple(labels)


def _significant_numbers(dotted: str) -> list[int]:
    numbers = [int(number) for number in dotted.split(".")]
    while numbers[-1:] == [0]:
        numbers.pop()
    return numbers


def _maven_qualifier(word: str, *, precedes_number: bool) -> Token:
    if precedes_number:
        word = _MAVEN_INITIALS.get(word, word)
    word = _MAVEN_SYNONYMS.get(word, word)
    if word in _MAVEN_QUALIFIERS:
        return _QUALIFIER, _MAVEN_QUALIFIERS.index(word), ""
    return _QUALIFIER, len(_MAVEN_QUALIFIERS), word


def _maven_null(like: Token) -> Token:
    """Return what a shorter version is taken to have in this token's place."""
    if like[0] == _QUALIFIER:
        return _MAVEN_RELEASE
    return like[0], 0, ""


def _trim_maven_nulls(tokens: list[Token]) -> None:
    while len(tokens) > 1 and tokens[-1] == _maven_null(tokens[-1]):
        tokens.pop()


def _compare_maven(first: list[Token], second: list[Token]) -> int:
    padded_first = first + [_maven_null(token) for token in second[len(first) :]]
    padded_second = second + [_maven_null(token) for token in first[len(second) :]]
    return (padded_first > padded_second) - (padded_first < padded_second)


def _compare_gems(first: list[Token], second: list[Token]) -> int:
    for left, right in zip_longest(first, second, fillvalue=_GEM_ZERO):
        if left != right:
            return (left > right) - (left < right)
    return 0
