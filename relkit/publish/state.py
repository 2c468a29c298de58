"""channels.json: where each channel points, how it got there, and what was withdrawn.

The format is open. Fields, actions and stores that a later relkit adds are no error, and survive a rewrite.
"""

from dataclasses import dataclass
from typing import Annotated, Literal, Self

from pydantic import ConfigDict, Discriminator, Field, Tag

from relkit.config.channels import ChannelName
from relkit.model.manifest import PortableName, Record, Sha256, VersionText, refuse_later_schema
from relkit.model.validation import validate
from relkit.model.version import Version
from relkit.system.parsing import parse_json

STATE_FILE = "channels.json"
SCHEMA = 1


class _OpenRecord(Record):
    """Stored data that is rewritten in place, so it keeps the fields that it does not know."""

    model_config = ConfigDict(extra="allow")


class Pointer(_OpenRecord):
    """Where one channel points."""

    version: VersionText | None = None
    """None once a revert has left the channel nothing to point at."""
    digest: Sha256 | None = None
    """Of that release's SHA256SUMS."""
    version_scheme: int = Field(default=0, ge=0)
    """Homebrew's; raising it offers a lower version as an upgrade."""
    packages: tuple[str, ...] = ()
    """The stores to which relkit has written this channel, and from which it may so delete it."""


class Move(_OpenRecord):
    """One change of one channel."""

    action: Literal["promote", "revert"]
    channel: ChannelName
    version: VersionText | None
    digest: Sha256 | None = None
    previous: VersionText | None = None
    date: str | None = None
    reason: str | None = None
    by: str | None = None
    run: str | None = None


class UnknownAction(_OpenRecord):
    """An entry of the history that only a later relkit understands. It is kept, and decides nothing."""

    action: str


def _kind_of_entry(entry: object) -> str:
    if isinstance(entry, UnknownAction):
        return "unknown"
    if isinstance(entry, dict) and entry.get("action") not in ("promote", "revert"):
        return "unknown"
    return "move"


HistoryEntry = Annotated[
    Annotated[Move, Tag("move")] | Annotated[UnknownAction, Tag("unknown")], Discriminator(_kind_of_entry)
]


class Withdrawal(_OpenRecord):
    """A version that no channel may point at again.

    Released installers read these without a JSON parser: each must stay a flat object, and no other
    object in the file may have a `replacement`.
    """

    version: VersionText
    replacement: VersionText
    reason: str
    date: str


class ChannelState(_OpenRecord):
    """The whole of channels.json."""

    schema_version: Literal[1] = Field(default=1, alias="schema")
    name: PortableName
    channels: dict[ChannelName, Pointer] = Field(default={})
    withdrawn: tuple[Withdrawal, ...] = ()
    history: tuple[HistoryEntry, ...] = ()
    """Oldest first."""

    @classmethod
    def parse(cls, data: bytes, source: str) -> Self:
        """Read the file. Raises LaterSchemaError for a later schema, and InputError if it is malformed."""
        document = parse_json(data, source)
        refuse_later_schema(document, source, SCHEMA)
        return validate(cls, document, source)

    @property
    def moves(self) -> list[Move]:
        """The entries of the history that this relkit understands, newest first."""
        return [entry for entry in reversed(self.history) if isinstance(entry, Move)]

    def pointer(self, channel: str) -> Pointer:
        """Return a channel's pointer, which is empty if the channel was never moved."""
        return self.channels.get(channel) or Pointer()

    def with_pointer(self, channel: str, pointer: Pointer) -> Self:
        """Return this state with one channel's pointer replaced."""
        return self.model_copy(update={"channels": self.channels | {channel: pointer}})

    def version_of(self, channel: str) -> Version | None:
        """Return the version that a channel points at, if any."""
        text = self.pointer(channel).version
        if text is None:
            return None
        return Version.parse(text)

    def withdrawal_of(self, version: Version) -> Withdrawal | None:
        """Return the version's withdrawal, or None if it is in good standing."""
        return next((entry for entry in self.withdrawn if Version.parse(entry.version) == version), None)

    def last_move(self, channel: str) -> Move | None:
        """Return a channel's newest move, if it has had any."""
        return next((move for move in self.moves if move.channel == channel), None)

    def versions_had(self, channel: str) -> list[Version]:
        """List the versions that a channel has pointed at, newest first."""
        return [
            Version.parse(move.version) for move in self.moves if move.channel == channel and move.version
        ]

    def channels_reverted_from(self, withdrawn: Version) -> tuple[str, ...]:
        """Name the channels that a revert moved away from this version."""
        channels = [
            move.channel
            for move in reversed(self.moves)
            if move.action == "revert" and move.previous and Version.parse(move.previous) == withdrawn
        ]
        return tuple(dict.fromkeys(channels))

    def digest_of(self, version: Version) -> str | None:
        """Return the digest that this version had when a channel last took it."""
        for move in self.moves:
            if move.version and move.digest and Version.parse(move.version) == version:
                return move.digest
        return None


@dataclass(frozen=True)
class ChannelUpdate:
    """A decision: the state to record, and the channels whose stores must agree with it."""

    state: ChannelState
    channels: tuple[str, ...]
    message: str
