"""[channels]"""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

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
    """A tap or bucket that is not the channel repository."""

    repository: GitAddress = Field(description="Any git URL or path.")


class Channels(Section):
    """The channels, and the repository that records them."""

    repository: GitAddress = Field(description="The git URL or path of the tap, bucket and pointers.")
    url: FolderUrl | None = Field(
        default=None, description="Where its files are served. Default: GitHub's raw address."
    )
    names: tuple[ChannelName, ...] = Field(default=("alpha", "beta", "latest"), description="The channels.")
    aliases: dict[ChannelName, ChannelName] = Field(
        default={}, description='Further names for channels, such as { stable = "latest" }.'
    )
    homebrew: SeparateRepository | None = Field(default=None, description="A tap that lives apart.")
    scoop: SeparateRepository | None = Field(default=None, description="A bucket that lives apart.")

    @field_validator("names")
    @classmethod
    def _has_latest(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        if LATEST not in names:
            raise ValueError(f"should include {LATEST}, which installers and the plain formula follow")
        return tuple(dict.fromkeys(names))

    @model_validator(mode="after")
    def _aliases_name_channels(self) -> Self:
        for alias, channel in self.aliases.items():
            if alias in self.names:
                raise ValueError(f"aliases: {alias} is a channel itself; take it out of names, or of aliases")
            if channel not in self.names:
                raise ValueError(f"aliases: {alias} should stand for one of {', '.join(self.names)}")
        return self

    def resolve(self, name: str) -> str:
        """Return the channel that an alias stands for. Any other name is returned as it is."""
        return self.aliases.get(name, name)

    def aliases_of(self, channel: str) -> list[str]:
        """List the further names of a channel."""
        return [alias for alias, target in self.aliases.items() if target == channel]

    @property
    def served_at(self) -> str | None:
        """The address that installers read pointers from, where one is known."""
        if self.url:
            return self.url
        if path := github_path(self.repository):
            return f"https://raw.githubusercontent.com/{path}/HEAD"
        return None
