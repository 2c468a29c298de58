"""channels.json: where each channel points, how it got there, and what was withdrawn."""

from dataclasses import dataclass
from typing import Literal

from pydantic import ConfigDict, Field

from relkit.config.channels import ChannelName
from relkit.model.manifest import PortableName, Record, Sha256, VersionText
from relkit.model.validation import validate
from relkit.model.version import Version
from relkit.system.errors import InputError
from relkit.system.parsing import parse_json

STATE_FILE = "channels.json"
SCHEMA = 1


class _Kept(Record):
    """Rewritten in place, so fields that a later relkit added are kept."""

    model_config = ConfigDict(extra="allow")


class Pointer(_Kept):
    version: VersionText | None = None
    """None once a revert has left the channel nothing to point at."""
    digest: Sha256 | None = None
    """Of that release's SHA256SUMS."""
    version_scheme: int = Field(default=0, ge=0)
    """Homebrew's; raising it offers a lower version as an upgrade."""
    packages: tuple[str, ...] = ()
    """The package managers whose file for this channel relkit has written, and so may delete."""


class Move(_Kept):
    action: Literal["promote", "revert"]
    channel: ChannelName
    version: VersionText | None
    digest: Sha256 | None = None
    previous: VersionText | None = None
    date: str | None = None
    reason: str | None = None
    by: str | None = None
    run: str | None = None


class Withdrawal(_Kept):
    version: VersionText
    replacement: VersionText
    reason: str
    date: str


class ChannelState(_Kept):
    schema_version: Literal[1] = Field(default=1, alias="schema")
    name: PortableName
    channels: dict[ChannelName, Pointer] = Field(default={})
    withdrawn: tuple[Withdrawal, ...] = ()
    history: tuple[Move, ...] = ()
    """Oldest first."""

    @classmethod
    def parse(cls, data: bytes, source: str) -> "ChannelState":
        document = parse_json(data, source)
        schema = document.get("schema") if isinstance(document, dict) else None
        if isinstance(schema, int) and schema > SCHEMA:
            raise InputError(f"{source} has schema {schema}, from a later relkit; upgrade relkit")
        return validate(cls, document, source)

    def pointer(self, channel: str) -> Pointer:
        return self.channels.get(channel) or Pointer()

    def version_of(self, channel: str) -> Version | None:
        text = self.pointer(channel).version
        return Version.parse(text) if text else None

    def withdrawal_of(self, version: Version) -> Withdrawal | None:
        return next((entry for entry in self.withdrawn if Version.parse(entry.version) == version), None)

    def last_move(self, channel: str) -> Move | None:
        return next((move for move in reversed(self.history) if move.channel == channel), None)

    def versions_had(self, channel: str) -> list[Version]:
        """Most recent first."""
        moves = reversed(self.history)
        return [Version.parse(move.version) for move in moves if move.channel == channel and move.version]

    def digest_of(self, version: Version) -> str | None:
        """The bytes that this version had when a channel last took it."""
        known = (move for move in reversed(self.history) if move.version and move.digest)
        return next((move.digest for move in known if Version.parse(str(move.version)) == version), None)


@dataclass(frozen=True)
class Change:
    """A decision: the state to store, and the channels whose files must agree with it."""

    state: ChannelState
    channels: tuple[str, ...]
    message: str
