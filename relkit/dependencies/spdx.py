"""Licences as packages declare them, turned into SPDX expressions where that takes no guess."""

import re
from functools import cache

from packaging.licenses import InvalidLicenseExpression, canonicalize_license_expression

LONGEST_EXPRESSION = 1000
MOST_BRACKETS = 50
_CLASSIFIER = re.compile(r"License :: (?:OSI Approved :: )?([^:()]+)(?:\(([^:()]+)\))?")
_FILLER = {"the", "license", "licence", "version", "software"}


@cache
def spdx_expression(declared: str) -> str | None:
    """None for what is unclear, such as `BSD`, which is several licences."""
    if len(declared) > LONGEST_EXPRESSION or declared.count("(") > MOST_BRACKETS:
        return None
    # A slash is how old crates and npm packages spell a choice.
    return _canonical(declared.replace("/", " OR ")) or _from_name(declared)


def _from_name(name: str) -> str | None:
    """`Apache License, Version 2.0`, `MIT License`, or a classifier such as `License :: ... (MPL 2.0)`."""
    classifier = _CLASSIFIER.fullmatch(name)
    # Only a classifier's brackets are known to repeat the name; elsewhere they may add a condition.
    for spelling in filter(None, classifier.groups()) if classifier else (name,):
        words = [word for word in re.split(r"[\s,-]+", spelling.lower()) if word and word not in _FILLER]
        joined = "-".join(re.sub(r"^v(?=\d)", "", word) for word in words)
        if found := _canonical(joined) or _canonical(f"{joined}.0"):
            return found
    return None


def _canonical(expression: str) -> str | None:
    try:
        return canonicalize_license_expression(expression)
    except InvalidLicenseExpression:
        return None
