"""Which moves are allowed, and the state that follows from one. Nothing here reads or writes."""

from collections.abc import Callable
from dataclasses import dataclass

from relkit.config.channels import LATEST
from relkit.model.version import Version
from relkit.publish.channels.state import Change, ChannelState, Move, Pointer, Withdrawal
from relkit.system.errors import CheckError


@dataclass(frozen=True)
class Stamp:
    """When a move is made, and by whom."""

    date: str
    by: str | None = None
    run: str | None = None


@dataclass(frozen=True)
class Reversal:
    channel: str
    bad: Version
    target: Version
    target_was_named: bool
    reason: str


def require_eligible(state: ChannelState, channel: str, version: Version) -> None:
    if withdrawal := state.withdrawal_of(version):
        raise CheckError(f"{version} was withdrawn ({withdrawal.reason}); release a new version")
    if channel == LATEST and version.is_prerelease:
        raise CheckError(f"{version} is a prerelease, so it cannot be {LATEST}; release a final version")


def require_no_downgrade(channel: str, version: Version, current: Version | None) -> None:
    if current and version < current:
        raise CheckError(
            f"{channel} is at {current}, so {version} would be a downgrade; "
            f"to withdraw {current}, run `relkit revert --channel {channel} --reason TEXT`"
        )


def promoted(state: ChannelState, channel: str, version: Version, digest: str, stamp: Stamp) -> Change:
    current = state.version_of(channel)
    require_eligible(state, channel, version)
    require_no_downgrade(channel, version, current)
    _require_same_bytes(state, version, digest)
    if current != version:
        state = _moved(state, channel, version, digest, stamp, reason=None)
    return Change(state, (channel,), f"{state.name}: promote {version} to {channel}")


def require_new_run(state: ChannelState, stamp: Stamp, channel: str, reason: str) -> None:
    """A job that is run again after a later promotion would withdraw a version that nobody meant."""
    for move in state.history:
        if stamp.run and (move.run, move.channel, move.reason) == (stamp.run, channel, reason):
            raise CheckError(
                f"this run has withdrawn {move.previous} already, and {channel} has moved on since; "
                f"to withdraw {state.version_of(channel)} too, start a new run"
            )


def plan_reversal(state: ChannelState, channel: str, named: Version | None, reason: str) -> Reversal:
    bad = state.version_of(channel)
    if bad is None:
        raise CheckError(f"{channel} points at no version, so there is nothing to revert")
    target = named or _previous(state, channel, bad)
    if target is None:
        raise CheckError(f"{channel} had no version before {bad}; name one with --to, or release a fix")
    if target >= bad:
        raise CheckError(f"{target} is not below {bad}, which {channel} is at; `relkit promote` goes forward")
    require_eligible(state, channel, target)
    return Reversal(channel, bad, target, named is not None, reason)


def reverted(
    state: ChannelState, reversal: Reversal, digest_of: Callable[[Version], str], stamp: Stamp
) -> Change:
    """The state may have moved on since the plan; only the version that was planned is withdrawn."""
    bad, reason = reversal.bad, reversal.reason
    require_eligible(state, reversal.channel, reversal.target)
    for channel in [name for name in state.channels if state.version_of(name) == bad]:
        version = _destination(state, channel, reversal)
        digest = digest_of(version) if version else None
        if version and digest:
            _require_same_bytes(state, version, digest)
        state = _moved(state, channel, version, digest, stamp, reason=reason)
    if not state.withdrawal_of(bad):
        entry = Withdrawal(version=str(bad), replacement=str(reversal.target), reason=reason, date=stamp.date)
        state = state.model_copy(update={"withdrawn": (*state.withdrawn, entry)})
    return Change(state, channels_reverted_from(state, bad), f"{state.name}: withdraw {bad}\n\n{reason}")


def channels_reverted_from(state: ChannelState, bad: Version) -> tuple[str, ...]:
    moves = (move for move in state.history if move.action == "revert" and move.previous)
    return tuple(dict.fromkeys(move.channel for move in moves if Version.parse(str(move.previous)) == bad))


def _destination(state: ChannelState, channel: str, reversal: Reversal) -> Version | None:
    if channel == reversal.channel:
        return reversal.target
    # A revert of another channel must not be a way into `latest` around its approval.
    may_share = channel != LATEST or reversal.target in state.versions_had(LATEST)
    shared = reversal.target if may_share else None
    previous = _previous(state, channel, reversal.bad)
    return (shared or previous) if reversal.target_was_named else (previous or shared)


def _previous(state: ChannelState, channel: str, current: Version) -> Version | None:
    withdrawn = {Version.parse(entry.version) for entry in state.withdrawn}
    return next((had for had in state.versions_had(channel) if had < current and had not in withdrawn), None)


def _require_same_bytes(state: ChannelState, version: Version, digest: str) -> None:
    recorded = state.digest_of(version)
    if recorded and recorded != digest:
        raise CheckError(
            f"the host's {version} is not the one that was promoted before: its SHA256SUMS has the digest "
            f"{digest}, not {recorded}. A version's bytes never change; find out who replaced them"
        )


def _moved(
    state: ChannelState,
    channel: str,
    version: Version | None,
    digest: str | None,
    stamp: Stamp,
    *,
    reason: str | None,
) -> ChannelState:
    old, current = state.pointer(channel), state.version_of(channel)
    text = str(version) if version else None
    # Homebrew sorts `-dev.N` above the release that follows it.
    looks_lower = reason is not None or (current is not None and current.order.is_devrelease)
    update = {"version": text, "digest": digest, "version_scheme": old.version_scheme + looks_lower}
    move = Move(
        action="promote" if reason is None else "revert",
        channel=channel,
        version=text,
        digest=digest,
        previous=old.version,
        reason=reason,
        **vars(stamp),
    )
    state = with_pointer(state, channel, old.model_copy(update=update))
    return state.model_copy(update={"history": (*state.history, move)})


def with_pointer(state: ChannelState, channel: str, pointer: Pointer) -> ChannelState:
    return state.model_copy(update={"channels": state.channels | {channel: pointer}})
