"""[channels]"""

import re
from typing import Annotated

from pydantic import AfterValidator, Field, field_validator

from relkit.config.section import FolderUrl, Section
from relkit.system.urls import is_secure

LATEST = "latest"

_ON_GITHUB = re.compile(
    r"(https://github\.com/|git@github\.com:|ssh://git@github\.com/)(?P<path>[\w.-]+/[\w.-]+?)(\.git)?/?",
    re.ASCII | re.IGNORECASE,
)


def github_path(address: str) -> str | None:
    """Return OWNER/REPO for any spelling of a git URL on github.com, and None for any other."""
    match = _ON_GITHUB.fullmatch(address)
    if match is None:
        return None
    return match["path"]


def _git_address(address: str) -> str:
    if not address.isprintable() or address.startswith("-") or re.match(r"[\w+.-]+::", address):
        raise ValueError("should be a git URL or a path")
    if re.match(r"(?i:https?://[^/]*@)|[^/]*://[^/]*:[^/]*@", address):
        raise ValueError("cannot hold a password or token; put that in RELKIT_CHANNELS_TOKEN")
    if "://" in address and not (is_secure(address) or address.startswith(("ssh://", "file://"))):
        raise ValueError("should use https:// or ssh://, since whoever can alter it chooses what users get")
    if address.startswith(("https://", "http://")) and not re.fullmatch(r"[\w.:/~%+\[\]-]+", address):
        raise ValueError("should be a repository's address, percent-encoded, with no query or fragment")
    return address


GitAddress = Annotated[str, Field(min_length=1), AfterValidator(_git_address)]
ChannelName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9]*(-[a-z0-9]+)*$", max_length=32)]


class SeparateRepository(Section):
    repository: GitAddress = Field(description="Any git URL or path.")


class Channels(Section):
    repository: GitAddress = Field(description="The git URL or path of the tap, bucket and pointers.")
    url: FolderUrl | None = Field(
        default=None, description="Where its files are served. Default: GitHub's raw address."
    )
    names: tuple[ChannelName, ...] = Field(default=("alpha", "beta", "latest"), description="The channels.")
    homebrew: SeparateRepository | None = Field(default=None, description="A tap that lives apart.")
    scoop: SeparateRepository | None = Field(default=None, description="A bucket that lives apart.")

    @field_validator("names")
    @classmethod
    def _has_latest(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if LATEST not in names:
            raise ValueError(f"should include {LATEST}, which installers and the plain formula follow")
        return tuple(dict.fromkeys(names))

    @property
    def served_at(self) -> str | None:
        """The address that installers read pointers from, where one is known."""
        path = github_path(self.repository)
        return self.url or (path and f"https://raw.githubusercontent.com/{path}/HEAD")
