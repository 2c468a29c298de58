"""Which moves are allowed, and the state that follows from one. Nothing here reads or writes."""

from collections.abc import Callable, Collection
from dataclasses import dataclass

from relkit.config.channels import LATEST
from relkit.model.version import Version
from relkit.publish.state import ChannelState, ChannelUpdate, Move, Withdrawal
from relkit.render.package_versions import is_upgrade_in_homebrew
from relkit.system.errors import CheckError


@dataclass(frozen=True)
class Stamp:
    """When a move is made, and by whom."""

    date: str
    by: str | None = None
    run: str | None = None


@dataclass(frozen=True)
class RevertPlan:
    """Which version a revert withdraws, and where the channel that was named goes."""

    channel: str
    withdrawn: Version
    target: Version
    target_was_named: bool
    reason: str


class IneligibleError(CheckError):
    """The rules keep this version off the channel. Nothing is wrong with its files."""

    def __init__(self, reason: str, advice: str) -> None:
        super().__init__(f"{reason}; {advice}")
        self.reason = reason


def require_eligible(state: ChannelState, channel: str, version: Version) -> None:
    """Refuse a withdrawn version, and a prerelease for `latest`."""
    if withdrawal := state.withdrawal_of(version):
        raise IneligibleError(f"{version} was withdrawn ({withdrawal.reason})", "release a new version")
    if channel == LATEST and version.is_prerelease:
        raise IneligibleError(
            f"{version} is a prerelease, so it cannot be {LATEST}", "release a final version"
        )


def require_no_downgrade(channel: str, version: Version, current: Version | None) -> None:
    """Refuse a version below the channel's current one."""
    if current and version < current:
        raise IneligibleError(
            f"{channel} is at {current}, so {version} would be a downgrade",
            f"release a higher version. If {current} is broken, "
            f"`relkit revert --channel {channel} --reason TEXT` withdraws it, which cannot be undone",
        )


def promote(
    state: ChannelState,
    channel: str,
    version: Version,
    digest: str,
    stamp: Stamp,
    aliases: Collection[str] = (),
) -> ChannelUpdate:
    """Return the update that points a channel at a version, or refuse it.

    An alias that was once a channel has a formula and users of its own, so it moves along, but never down.
    """
    require_eligible(state, channel, version)
    require_no_downgrade(channel, version, state.version_of(channel))
    _require_no_earlier_build(state, channel, version)
    _require_same_bytes(state, version, digest)
    channels = (channel, *(alias for alias in aliases if alias in state.channels))
    for name in channels:
        current = state.version_of(name)
        if current is None or _may_precede(current, version):
            move = Move(action="promote", channel=name, version=str(version), digest=digest, **vars(stamp))
            state = _apply(state, move)
    return ChannelUpdate(state, channels, f"{state.name}: promote {version} to {channel}")


def require_new_run(state: ChannelState, stamp: Stamp, channel: str, reason: str) -> None:
    """Refuse a CI run that has reverted before: after a later promotion it would withdraw the fix."""
    for move in state.moves:
        if stamp.run and (move.run, move.channel, move.reason) == (stamp.run, channel, reason):
            raise CheckError(
                f"this run has withdrawn {move.previous} already, and {channel} has moved on since; "
                f"only a new run can withdraw {state.version_of(channel)} too, which cannot be undone"
            )


def plan_revert(state: ChannelState, channel: str, named: Version | None, reason: str) -> RevertPlan:
    """Choose what to withdraw and where to go back to, or refuse."""
    current = state.version_of(channel)
    if current is None:
        raise CheckError(f"{channel} points at no version, so there is nothing to revert")
    target = named or _previous(state, channel, current)
    if target is None:
        raise CheckError(f"{channel} had no version before {current}; name one with --to, or release a fix")
    if not _may_precede(target, current):
        raise CheckError(
            f"{target} is not below {current}, which {channel} is at; `relkit promote` goes forward"
        )
    require_eligible(state, channel, target)
    return RevertPlan(channel, current, target, named is not None, reason)


def revert(
    state: ChannelState, plan: RevertPlan, digest_of: Callable[[Version], str], stamp: Stamp
) -> ChannelUpdate:
    """Return the update that withdraws the planned version, and no other, if the state has moved on."""
    require_eligible(state, plan.channel, plan.target)
    affected = [channel for channel in state.channels if state.version_of(channel) == plan.withdrawn]
    for channel in affected:
        move = Move(action="revert", channel=channel, version=None, reason=plan.reason, **vars(stamp))
        if version := _fallback(state, channel, plan):
            digest = digest_of(version)
            _require_same_bytes(state, version, digest)
            move = move.model_copy(update={"version": str(version), "digest": digest})
        state = _apply(state, move)
    if not state.withdrawal_of(plan.withdrawn):
        withdrawal = Withdrawal(
            version=str(plan.withdrawn), replacement=str(plan.target), reason=plan.reason, date=stamp.date
        )
        state = state.model_copy(update={"withdrawn": (*state.withdrawn, withdrawal)})
    message = f"{state.name}: withdraw {plan.withdrawn}\n\n{plan.reason}"
    return ChannelUpdate(state, state.channels_reverted_from(plan.withdrawn), message)


def _fallback(state: ChannelState, channel: str, plan: RevertPlan) -> Version | None:
    """Return where a channel that is on the withdrawn version goes, or None if it has nowhere to go."""
    if channel == plan.channel:
        return plan.target
    previous = _previous(state, channel, plan.withdrawn)
    # A revert of another channel must not be a way into `latest` around its approval.
    if channel == LATEST and plan.target not in state.versions_had(LATEST):
        return previous
    if plan.target_was_named:
        return plan.target
    return previous or plan.target


def _previous(state: ChannelState, channel: str, current: Version) -> Version | None:
    for version in state.versions_had(channel):
        if _may_precede(version, current) and not state.withdrawal_of(version):
            return version
    return None


def _may_precede(first: Version, second: Version) -> bool:
    """Tell whether the first is lower, or is another build of the same version."""
    return first <= second and first != second


def _require_no_earlier_build(state: ChannelState, channel: str, version: Version) -> None:
    """Refuse to return to another build of the channel's version. Only the history orders 1.0+a and 1.0+b."""
    current = state.version_of(channel)
    if current and _may_precede(version, current) and version in state.versions_had(channel):
        raise IneligibleError(
            f"{channel} went on from {version} to {current}, so that would be a downgrade",
            "release a new build",
        )


def _require_same_bytes(state: ChannelState, version: Version, digest: str) -> None:
    recorded = state.digest_of(version)
    if recorded and recorded != digest:
        raise CheckError(
            f"the host's {version} is not the one that was promoted before: its SHA256SUMS has the digest "
            f"{digest}, not {recorded}. A version's bytes never change; find out who replaced them"
        )


def _apply(state: ChannelState, move: Move) -> ChannelState:
    """Move the channel's pointer, and add the move to the history."""
    old, current = state.pointer(move.channel), state.version_of(move.channel)
    version_scheme = old.version_scheme
    if move.action == "revert" or (
        current and move.version and not is_upgrade_in_homebrew(current, Version.parse(move.version))
    ):
        version_scheme += 1
    pointer = old.model_copy(
        update={"version": move.version, "digest": move.digest, "version_scheme": version_scheme}
    )
    history = (*state.history, move.model_copy(update={"previous": old.version}))
    return state.with_pointer(move.channel, pointer).model_copy(update={"history": history})
