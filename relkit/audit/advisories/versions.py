"""Puts versions in order, by the rules of their ecosystem."""

import re
from functools import cache
from typing import Any

import semver
from packaging.version import Version

from relkit.dependencies.ecosystems import CARGO, GO, NPM, PYPI, Ecosystem

ORDERED = (PYPI, CARGO, NPM, GO)
LONGEST_VERSION = 256


@cache
def version_key(ecosystem: Ecosystem, version: str) -> Any:
    """Comparable with the other keys of its ecosystem; None if the version breaks its rules."""
    if ecosystem not in ORDERED or len(version) > LONGEST_VERSION:
        return None
    try:
        if ecosystem is PYPI:
            parsed = Version(version)
            # A local build, such as 2.0.1+cpu, has the faults of the release that it was made from.
            return Version(parsed.public) if parsed.local else parsed
        return semver.Version.parse(version.removeprefix("v"), optional_minor_and_patch=True)
    except ValueError:
        return None


def leading_numbers(version: str) -> str:
    """Three numbers that place a version roughly, even a malformed one. Empty if it starts with none."""
    match = re.match(r"v?(\d{1,20})(?:\.(\d{1,20}))?(?:\.(\d{1,20}))?", version)
    return ".".join(str(int(number or 0)) for number in match.groups()) if match else ""
