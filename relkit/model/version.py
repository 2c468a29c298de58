"""Release versions, in SemVer's or PEP 440's spelling, compared as in PEP 440."""

import re
from dataclasses import dataclass, field

import packaging.version

from relkit.system.errors import UsageError

_NUMBER = "[0-9]{1,18}"
_SEMVER_SUFFIX = rf"-(dev|alpha|beta|rc)(\.?{_NUMBER})?"
_PEP_440_SUFFIX = rf"(a|b|rc|\.dev){_NUMBER}"
VERSION_PATTERN = rf"{_NUMBER}(\.{_NUMBER}){{0,7}}({_SEMVER_SUFFIX}|{_PEP_440_SUFFIX})?"


@dataclass(frozen=True, order=True)
class Version:
    """A version that keeps its spelling. Two spellings of one version are equal."""

    order: packaging.version.Version
    text: str = field(compare=False)

    @classmethod
    def parse(cls, text: str) -> "Version":
        """Read a version, less any leading `v`, or refuse one whose order is not clear."""
        bare = text.removeprefix("v")
        if not re.fullmatch(VERSION_PATTERN, bare):
            raise UsageError(
                f"{text!r} is not a version that relkit can order: use dotted numbers with an optional "
                "dev, alpha, beta or rc number, such as 1.2.0, 1.2.0-rc.1 or 1.2.0rc1"
            )
        return cls(packaging.version.Version(bare), bare)

    @property
    def is_prerelease(self) -> bool:
        """Whether it has a dev, alpha, beta or rc part."""
        return self.order.is_prerelease

    def __str__(self) -> str:
        return self.text


def version_in_tag(tag: str, pattern: str) -> Version | None:
    """Return the version of a tag that fits a pattern such as `cli/v{version}`."""
    before, _, after = pattern.partition("{version}")
    match = re.fullmatch(f"{re.escape(before)}(?P<version>{VERSION_PATTERN}){re.escape(after)}", tag)
    return Version.parse(match["version"]) if match else None
