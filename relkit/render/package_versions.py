"""Versions respelt so that Homebrew and Scoop order them as relkit does.

Both know only `alpha`, `beta`, `pre` and `rc` as coming before a release, and put any other word after
it. So every other label is written behind the one of those four that gives it its place.
"""

import re
from typing import NamedTuple

from relkit.model.version import Version

_KNOWN_LABELS = ("alpha", "beta", "rc")
# Each sorts after all prereleases in both tools, and a build before a post-release.
_POST, _BUILD = "rev", "rel"


class _Prefixes(NamedTuple):
    """What goes before a label, by where the label belongs."""

    dev: str
    below_alpha: str
    below_beta: str
    below_rc: str
    above_rc: str


# Homebrew reads `rc1` as one word, which comes after `rc` with any numbers behind a dot.
_HOMEBREW = _Prefixes("alpha.alpha.", "alpha.beta.", "alpha1.", "pre.", "rc1.")
# Scoop takes any word that holds one of the four for a prerelease, and compares words as text.
_SCOOP = _Prefixes("alpha.", "alpha.pre.", "alpha", "pre.", "rc")


def homebrew_version(version: Version) -> str:
    """Return the `version` of the formula."""
    return ".".join(_numbers(version)) + _suffix(version, _HOMEBREW)


def scoop_version(version: Version) -> str:
    """Return the Scoop manifest's `version`. It has three numbers, as Scoop puts 1.2 below 1.2.0-rc.1."""
    numbers = [*_numbers(version), "0", "0"]
    while len(numbers) > 3 and int(numbers[-1]) == 0:
        numbers.pop()
    return ".".join(numbers) + _suffix(version, _SCOOP)


def is_upgrade_in_homebrew(old: Version, new: Version) -> bool:
    """Tell whether Homebrew is sure to put the new formula above the old one, under one `version_scheme`.

    The first relkit respelt nothing, and Homebrew splits some words oddly, so only plain versions count.
    """
    plain = r"[0-9.]+(-(alpha|beta|rc)\.[0-9]+)?"
    return old < new and all(re.fullmatch(plain, version.text) for version in (old, new))


def _numbers(version: Version) -> list[str]:
    """Return the leading numbers as they are spelt, as in 2026.01."""
    return re.findall("[0-9]+", version.text)[: len(version.numbers)]


def _suffix(version: Version, prefixes: _Prefixes) -> str:
    suffix = ""
    for place, field in enumerate(version.fields):
        if field == "post":
            suffix += f"-{_POST}"
        elif place == 0:
            suffix += f"-{_prefix(str(field), prefixes)}{field}"
        elif field == "dev":
            suffix += "-pre.dev"
        else:
            suffix += f".{field}"
    if version.build:
        suffix += f"+{_BUILD}.{version.build}"
    return suffix


def _prefix(label: str, prefixes: _Prefixes) -> str:
    if label in _KNOWN_LABELS:
        return ""
    if label == "dev":
        return prefixes.dev
    if label < "alpha":
        return prefixes.below_alpha
    if label < "beta":
        return prefixes.below_beta
    if label < "rc":
        return prefixes.below_rc
    return prefixes.above_rc
