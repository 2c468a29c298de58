"""`promote` and `revert`: decide, store the decision, then bring all that follows it into line."""

import os
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from relkit.config.channels import LATEST
from relkit.config.load import Workspace
from relkit.model.version import VERSION_PATTERN, Version, version_in_tag
from relkit.publish.channels import rules
from relkit.publish.channels.flags import Flags
from relkit.publish.channels.repository import ChannelRepository
from relkit.publish.channels.state import ChannelState
from relkit.publish.published import Published
from relkit.publish.verified import VerifiedRelease
from relkit.services.github.api import Api
from relkit.services.github.releases import Releases
from relkit.system import console
from relkit.system.actions import home_server
from relkit.system.errors import CheckError, IncompleteError, UsageError

MOST_ROUNDS = 8


@dataclass(frozen=True)
class Promotion:
    release: VerifiedRelease
    previous: Version | None

    @property
    def changed(self) -> bool:
        return self.previous != self.release.version


@dataclass(frozen=True)
class Reversion:
    withdrawn: Version
    release: VerifiedRelease
    channels: dict[str, Version | None]
    """Where each channel that was on the withdrawn version points now."""
    changed: bool


class Channels:
    def __init__(self, workspace: Workspace, scratch: Path) -> None:
        config = workspace.config
        self._project, self._settings = config.project, config.channels
        self.published = Published(workspace, scratch)
        api = Api.of(config.project.home)
        # With its files served from elsewhere, a project may have nothing on GitHub at all.
        on_github = config.release.url is None or api.token is not None
        self._flags = Flags(Releases(api), config.project) if on_github else None
        self._repository = config.channels and ChannelRepository(
            workspace, config.channels, self.published, scratch
        )

    @property
    def names(self) -> tuple[str, ...]:
        return self._settings.names if self._settings else (LATEST,)

    def read(self) -> ChannelState:
        return self._store.read()

    def require_known(self, channel: str) -> None:
        if channel not in self.names:
            how = "list it under channels.names" if self._settings else "set channels.repository"
            raise UsageError(
                f"there is no channel {channel!r}, only {', '.join(self.names)}; "
                f"to add one, {how} in relkit.toml"
            )

    def floor(self, state: ChannelState, channel: str) -> Version | None:
        """The version that the channel may not go below. GitHub's latest counts, as it may predate relkit."""
        versions = [state.version_of(channel)]
        if channel == LATEST and self._flags and self._repository and not self._project.has_tag_prefix:
            flagged = self._flags.latest()
            versions.append(None if flagged and state.withdrawal_of(flagged) else flagged)
        return max(filter(None, versions), default=None)

    def promote(self, what: str, channel: str, *, expect: str | None, dry_run: bool) -> Promotion:
        self.require_known(channel)
        if channel == LATEST and not dry_run:
            self._require_token()
        state = self.read()
        version = self._resolve(what, state)
        rules.require_eligible(state, channel, version)
        rules.require_no_downgrade(channel, version, self.floor(state, channel))
        release = self.published.get(version)
        if expect not in (None, release.digest):
            raise CheckError(
                f"{version} is not what was approved: "
                f"its SHA256SUMS has the digest {release.digest}, not {expect}"
            )
        stamp = _stamp()
        rules.promoted(state, channel, version, release.digest, stamp)
        if not dry_run:
            after = self._store.change(
                lambda now: rules.promoted(now, channel, version, release.digest, stamp)
            )
            after, _ = self._settle(after, (channel,), flags=channel == LATEST)
            if version not in after.versions_had(channel):
                raise IncompleteError(f"{channel} does not show {version} after the change; promote it again")
        return Promotion(release, state.version_of(channel))

    def revert(self, channel: str, to: str | None, reason: str) -> Reversion:
        self.require_known(channel)
        if self._project.has_tag_prefix and not self._repository:
            raise UsageError("with a tag prefix, only a [channels] repository has a pointer to move back")
        self._require_token()
        named = self._parse_version(to) if to else None
        state = self.read()
        if repeated := self._finish_earlier_revert(state, channel, named, reason):
            return repeated
        stamp = _stamp()
        rules.require_new_run(state, stamp, channel, reason)
        reversal = rules.plan_reversal(state, channel, named, reason)
        state = self._store.change(
            lambda now: rules.reverted(now, reversal, lambda each: self.published.get(each).digest, stamp)
        )
        state, _ = self._settle(state, rules.channels_reverted_from(state, reversal.bad), flags=True)
        if not state.withdrawal_of(reversal.bad):
            raise IncompleteError(f"{reversal.bad} does not show as withdrawn after the change; revert again")
        return self._reversion(state, reversal.bad, reversal.target, changed=True)

    def _finish_earlier_revert(
        self, state: ChannelState, channel: str, named: Version | None, reason: str
    ) -> Reversion | None:
        """A re-run must complete a revert, and not withdraw one version more."""
        last, current = state.last_move(channel), state.version_of(channel)
        if not (last and last.action == "revert" and last.previous and current) or named not in (
            None,
            current,
        ):
            return None
        bad = Version.parse(last.previous)
        state, was_behind = self._settle(state, rules.channels_reverted_from(state, bad), flags=True)
        if named or reason == last.reason:
            return self._reversion(state, bad, current, changed=was_behind)
        if was_behind:
            raise IncompleteError(
                f"the revert from {bad} to {current} was unfinished, and is complete now; "
                f"to withdraw {current} too, run this again"
            )
        return None

    def _reversion(self, state: ChannelState, bad: Version, target: Version, *, changed: bool) -> Reversion:
        channels = {name: state.version_of(name) for name in rules.channels_reverted_from(state, bad)}
        return Reversion(bad, self.published.get(target), channels, changed)

    def _settle(
        self, state: ChannelState, channels: tuple[str, ...], *, flags: bool
    ) -> tuple[ChannelState, bool]:
        """Follow the stored state until a round finds nothing to do, which is the read-back.

        Another run may move a channel meanwhile; whichever writes last then follows the newer state.
        Returns that state, and whether anything was behind.
        """
        followers = [each for each in (self._repository, self._flags if flags else None) if each]
        was_behind = False
        for _ in range(MOST_ROUNDS):
            try:
                changed = [follower.follow(state, channels) for follower in followers]
                followed, state = state, self.read()
            except IncompleteError as error:
                raise IncompleteError(
                    f"{error}\nThe move is recorded; the same command completes it"
                ) from error
            was_behind = was_behind or any(changed)
            if not any(changed) and _essence(state, channels) == _essence(followed, channels):
                return state, was_behind
            console.detail("reading the changes back")
        raise IncompleteError("the move is recorded, but what follows it keeps changing back; run this again")

    @property
    def _store(self) -> ChannelRepository | Flags:
        store = self._repository or self._flags
        if store is None:
            raise UsageError(
                "release.url is set, so channels need a [channels] repository in relkit.toml "
                "(or GH_TOKEN, for a release that GitHub holds too)"
            )
        return store

    def _require_token(self) -> None:
        """Before anything moves, since the flags come last."""
        if self._flags:
            self._flags.releases.api.require_token()

    def _resolve(self, what: str, state: ChannelState) -> Version:
        if what not in self.names:
            return self._parse_version(what, or_else=f" nor a channel ({', '.join(self.names)})")
        version = state.version_of(what)
        if version is None:
            raise CheckError(f"{what} points at no version yet")
        return version

    def _parse_version(self, text: str, or_else: str = " nor a release's tag") -> Version:
        if version := version_in_tag(text, self._project.tag_pattern):
            return version
        if re.fullmatch(f"v?{VERSION_PATTERN}", text):
            return Version.parse(text)
        raise UsageError(f"{text!r} is neither a version, such as 1.2.0,{or_else}")


def _essence(state: ChannelState, channels: tuple[str, ...]) -> object:
    return [state.pointer(channel) for channel in channels], state.withdrawn


def _stamp() -> rules.Stamp:
    repository, run = os.environ.get("GITHUB_REPOSITORY"), os.environ.get("GITHUB_RUN_ID")
    return rules.Stamp(
        date=datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"),
        by=os.environ.get("GITHUB_TRIGGERING_ACTOR") or os.environ.get("GITHUB_ACTOR"),
        run=f"{home_server()}/{repository}/actions/runs/{run}" if repository and run else None,
    )
