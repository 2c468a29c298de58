"""`promote` and `revert`: decide, record the decision, then point every store at it."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path

from relkit.config.channels import LATEST
from relkit.config.load import Workspace
from relkit.model.version import Version, is_version, version_in_tag
from relkit.publish import rules
from relkit.publish.clone import Clones
from relkit.publish.ledger import ChannelRepository, FlagLedger, Ledger
from relkit.publish.published import Published
from relkit.publish.state import STATE_FILE, ChannelState, ChannelUpdate
from relkit.publish.stores import STORES
from relkit.publish.stores.github import GitHubFlags
from relkit.publish.stores.store import Goal, StoreContext
from relkit.services.github.api import Api
from relkit.services.github.releases import Releases
from relkit.system import console
from relkit.system.actions import home_server
from relkit.system.errors import CheckError, IncompleteError, RelkitError, UsageError
from relkit.verify.run import VerifiedRelease

MOST_ROUNDS = 8


@dataclass(frozen=True)
class PromoteOutcome:
    """What `promote` did, or would do."""

    release: VerifiedRelease
    previous: Version | None

    @property
    def changed(self) -> bool:
        """Whether the channel was at another version before."""
        return self.previous != self.release.version


@dataclass(frozen=True)
class RevertOutcome:
    """What `revert` did."""

    withdrawn: Version
    release: VerifiedRelease
    channels: dict[str, Version | None]
    """Where each channel that was on the withdrawn version points now."""
    changed: bool
    steps_left: list[str]
    """What a person must still do, for the stores that cannot go back."""


class ProjectChannels:
    """A project's channels, with the ledger that records them and the stores that follow them."""

    def __init__(self, workspace: Workspace, scratch: Path) -> None:
        self._project = workspace.config.project
        self._settings = workspace.config.channels
        self.releases = Releases(Api.of(self._project.home))
        clones = Clones(workspace.root, scratch)
        self.published = Published(workspace, self.releases, scratch)
        context = StoreContext(workspace, self.published, clones, self.releases)
        self._stores = [store for kind in STORES if (store := kind.of(context))]
        self._flags = next((store for store in self._stores if isinstance(store, GitHubFlags)), None)
        self._ledger_if_any: Ledger | None = None
        if self._settings:
            clone = clones.at(self._settings.repository)
            self._ledger_if_any = ChannelRepository(
                self._project, self._settings, clone, self.published, self._stores
            )
        elif self._flags:
            self._ledger_if_any = FlagLedger(self._project, self._flags)

    @property
    def names(self) -> tuple[str, ...]:
        """The channels that the config allows."""
        if self._settings is None:
            return (LATEST,)
        return self._settings.names

    @property
    def aliases(self) -> Mapping[str, str]:
        """The channel that each alias stands for."""
        if self._settings is None:
            return {}
        return self._settings.aliases

    @property
    def ledger(self) -> Ledger:
        """Where the channels are recorded."""
        if self._ledger_if_any is None:
            raise UsageError(
                "release.url is set, so channels need a [channels] repository in relkit.toml "
                "(or GH_TOKEN, for a release that GitHub holds too)"
            )
        return self._ledger_if_any

    def channel_named(self, name: str) -> str:
        """Return the channel that has this name or alias, and refuse one that the config does not have."""
        if channel := self._find_channel(name):
            return channel
        remedy = "set channels.repository"
        if self._settings:
            remedy = "list it under channels.names"
        raise UsageError(
            f"there is no channel {name!r}, only {', '.join(self.names)}; to add one, {remedy} in relkit.toml"
        )

    def floor(self, state: ChannelState, channel: str) -> Version | None:
        """Return the lowest version that a channel takes. GitHub's latest counts: it may predate relkit."""
        versions = [state.version_of(channel)]
        if channel == LATEST and self._flags and self._settings:
            flagged = self._flags.flagged_latest()
            if flagged and not state.withdrawal_of(flagged):
                versions.append(flagged)
        return max(filter(None, versions), default=None)

    def take_latest_from(self, announced: Version) -> None:
        """Give GitHub's latest back to the release that had it, if a bot's empty release has taken it."""
        if self._flags is None or self._flags.flagged_latest() != announced:
            return
        version = None
        if self._settings:
            version = self.ledger.read().version_of(LATEST)
        version = version or max(self._flags.standing_versions() - {announced}, default=None)
        if version and (release := self._flags.look_up(version)):
            self._flags.make_latest(release)

    def promote(self, what: str, channel: str, *, expect: str | None, dry_run: bool) -> PromoteOutcome:
        """Point a channel at a version, or at another channel's version, once that is verified."""
        if not dry_run:
            self.require_access(channel, is_revert=False)
        version = self._resolve(what)
        state = self.ledger.read(version)
        rules.require_eligible(state, channel, version)
        rules.require_no_downgrade(channel, version, self.floor(state, channel))
        release = self.published.get(version)
        if expect not in (None, release.digest):
            raise CheckError(
                f"{version} is not what was approved: "
                f"its SHA256SUMS has the digest {release.digest}, not {expect}"
            )
        for store in self._stores:
            store.require_fit(release)
        stamp = _stamp()
        outcome = PromoteOutcome(release, state.version_of(channel))
        aliases = [alias for alias, target in self.aliases.items() if target == channel]

        def decide(now: ChannelState) -> ChannelUpdate:
            return rules.promote(now, channel, version, release.digest, stamp, aliases)

        update = decide(state)
        goal = Goal(update.state, update.channels, is_revert=False)
        for store in self._stores:
            store.require_attainable(goal, dry_run=dry_run)
        if dry_run:
            return outcome
        state, _ = self._point_stores(replace(goal, state=self.ledger.change(decide)))
        if state.version_of(channel) != version and version not in state.versions_had(channel):
            raise IncompleteError(f"{channel} does not show {version} after the change; promote it again")
        return outcome

    def revert(self, channel: str, to: str | None, reason: str) -> RevertOutcome:
        """Withdraw a channel's version, and point back every channel that is on it."""
        if not self._settings and self._flags and not self._flags.moves_latest():
            raise UsageError(
                "this project leaves GitHub's latest release alone (see release.latest), "
                "so only a [channels] repository has a pointer to move back"
            )
        self.require_access(channel, is_revert=True)
        named = None
        if to:
            named = self._parse_version(to, alternative="a release's tag")
        state = self.ledger.read(*filter(None, [named]), with_history=True)
        if repeated := self._finish_earlier_revert(state, channel, named, reason):
            return repeated
        stamp = _stamp()
        rules.require_new_run(state, stamp, channel, reason)
        plan = rules.plan_revert(state, channel, named, reason)

        def digest_of(version: Version) -> str:
            return self.published.get(version).digest

        state = self.ledger.change(lambda now: rules.revert(now, plan, digest_of, stamp))
        state, _ = self._point_stores_back(state, plan.withdrawn)
        if not state.withdrawal_of(plan.withdrawn):
            raise IncompleteError(
                f"{plan.withdrawn} does not show as withdrawn after the change; revert again"
            )
        return self._revert_outcome(state, plan.withdrawn, plan.target, changed=True)

    def require_access(self, channel: str, *, is_revert: bool) -> None:
        """Refuse to start a move that a store lacks the secret for."""
        for store in self._stores:
            store.require_access(channel, is_revert=is_revert)

    def _finish_earlier_revert(
        self, state: ChannelState, channel: str, named: Version | None, reason: str
    ) -> RevertOutcome | None:
        """Complete the channel's last revert. If this command repeats it, withdraw nothing more."""
        last, current = state.last_move(channel), state.version_of(channel)
        if last is None or last.action != "revert" or last.previous is None:
            return None
        if current is None or last.version != str(current) or named not in (None, current):
            return None
        withdrawn = Version.parse(last.previous)
        state, was_behind = self._point_stores_back(state, withdrawn)
        if named or reason == last.reason:
            return self._revert_outcome(state, withdrawn, current, changed=was_behind)
        if was_behind:
            raise IncompleteError(
                f"the revert from {withdrawn} to {current} was unfinished, and is complete now. "
                f"Running this again would withdraw {current} too, which cannot be undone"
            )
        return None

    def _revert_outcome(
        self, state: ChannelState, withdrawn: Version, target: Version, *, changed: bool
    ) -> RevertOutcome:
        channels = {channel: state.version_of(channel) for channel in state.channels_reverted_from(withdrawn)}
        goal = Goal(state, tuple(channels), is_revert=True)
        steps = [step for store in self._stores for step in store.steps_left(goal, withdrawn)]
        return RevertOutcome(withdrawn, self.published.get(target), channels, changed, steps)

    def _point_stores_back(self, state: ChannelState, withdrawn: Version) -> tuple[ChannelState, bool]:
        return self._point_stores(Goal(state, state.channels_reverted_from(withdrawn), is_revert=True))

    def _point_stores(self, goal: Goal) -> tuple[ChannelState, bool]:
        """Point the stores until all show the ledger's state. Return that, and whether any was behind.

        Another run may move a channel meanwhile; whichever writes last then follows the newer state.
        """
        was_behind = False
        for _ in range(MOST_ROUNDS):
            try:
                moved_any = self._point_stores_once(goal)
                state = self.ledger.read()
            except IncompleteError as error:
                message = f"{error}\nThe move is recorded; the same command completes it"
                raise IncompleteError(message) from error
            if not moved_any and _is_still_current(goal, state):
                _warn_of_unknown_stores(goal)
                return state, was_behind
            was_behind = was_behind or moved_any
            goal = replace(goal, state=state)
            console.detail("reading the changes back")
        raise IncompleteError("the move is recorded, but what follows it keeps changing back; run this again")

    def _point_stores_once(self, goal: Goal) -> bool:
        """Point each store that is behind. In a revert, one that fails does not hold up those after it."""
        moved_any = False
        failures: list[RelkitError] = []
        for store in self._stores:
            try:
                if not store.shows(goal):
                    store.point(goal)
                    moved_any = True
            except RelkitError as error:
                if not goal.is_revert:
                    raise
                failures.append(error)
        for failure in failures[1:]:
            console.error(str(failure))
        if failures:
            raise failures[0]
        return moved_any

    def _find_channel(self, name: str) -> str | None:
        channel = self.aliases.get(name, name)
        if channel not in self.names:
            return None
        return channel

    def _resolve(self, what: str) -> Version:
        source = self._find_channel(what)
        if source is None:
            return self._parse_version(what, alternative=f"a channel ({', '.join(self.names)})")
        version = self.ledger.read().version_of(source)
        if version is None:
            raise rules.IneligibleError(f"{what} points at no version yet", "publish or promote one to it")
        return version

    def _parse_version(self, text: str, *, alternative: str) -> Version:
        if version := version_in_tag(text, self._project.tag_pattern):
            return version
        if is_version(text.removeprefix("v")):
            return Version.parse(text)
        raise UsageError(f"{text!r} is neither a version, such as 1.2.0, nor {alternative}")


def _is_still_current(goal: Goal, state: ChannelState) -> bool:
    pointers_agree = all(state.pointer(channel) == goal.state.pointer(channel) for channel in goal.channels)
    return pointers_agree and state.withdrawn == goal.state.withdrawn


def _warn_of_unknown_stores(goal: Goal) -> None:
    known = {kind.name for kind in STORES}
    for channel in goal.channels:
        for store in goal.state.pointer(channel).packages:
            if store not in known:
                console.warn(
                    f"{STATE_FILE} lists {store} for {channel}, which this relkit cannot move; "
                    "upgrade relkit, and run this again"
                )


def _stamp() -> rules.Stamp:
    repository, run_id = os.environ.get("GITHUB_REPOSITORY"), os.environ.get("GITHUB_RUN_ID")
    run = None
    if repository and run_id:
        run = f"{home_server()}/{repository}/actions/runs/{run_id}"
    return rules.Stamp(
        date=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        by=os.environ.get("GITHUB_TRIGGERING_ACTOR") or os.environ.get("GITHUB_ACTOR"),
        run=run,
    )
