"""Where moves are recorded: in the channel repository, or for want of one in GitHub's flags."""

import re
from collections.abc import Callable, Sequence
from typing import Protocol

from relkit.config.channels import LATEST, Channels
from relkit.config.project import Project
from relkit.model import names
from relkit.model.version import Version
from relkit.publish.clone import Clone, Files, PlannedCommit
from relkit.publish.published import Published
from relkit.publish.state import STATE_FILE, ChannelState, ChannelUpdate, Move, Pointer, Withdrawal
from relkit.publish.stores.github import GitHubFlags
from relkit.publish.stores.store import GitStore, Goal, Store
from relkit.system.errors import CheckError, InputError

_ATTRIBUTES = ".gitattributes"
_POINTER_FILES = (
    names.SHELL_INSTALLER,
    names.POWERSHELL_INSTALLER,
    names.MANIFEST,
    names.SUMS,
    names.TRUSTED_ROOT,
)


class Ledger(Protocol):
    """The record of the channels, which the stores follow."""

    def read(self, *versions: Version, with_history: bool = False) -> ChannelState:
        """Return the pointers, all that is known of these versions, and on request of every version."""

    def change(self, decide: Callable[[ChannelState], ChannelUpdate]) -> ChannelState:
        """Record what `decide` makes of the current state, and return the state as it is read back."""


class ChannelRepository:
    """A git repository with channels.json and each channel's installers."""

    def __init__(
        self,
        project: Project,
        settings: Channels,
        clone: Clone,
        published: Published,
        stores: Sequence[Store],
    ) -> None:
        self._project = project.name
        self._settings = settings
        self._clone = clone
        self._published = published
        self._stores = stores
        self._state_path = f"{project.name}/{STATE_FILE}"

    def read(self, *versions: Version, with_history: bool = False) -> ChannelState:
        """Return the whole state, as the remote has it now."""
        self._clone.refresh()
        return self._state()

    def change(self, decide: Callable[[ChannelState], ChannelUpdate]) -> ChannelState:
        """Push one commit. If another push comes first, decide again."""

        def plan() -> PlannedCommit:
            old = self._state()
            update = decide(old)
            state = update.state
            files = self._attributes()
            for channel in update.channels:
                state = self._with_stores_recorded(state, channel, is_new=channel not in old.channels)
                for name in self._pointer_names(state, channel):
                    files |= self._pointer_files(state, channel, name)
            for store in self._stores:
                if isinstance(store, GitStore) and not store.is_separate:
                    files |= store.files(state, update.channels)
            if state != old:
                files[self._state_path] = state.to_json()
            return PlannedCommit(files, update.message)

        self._clone.update(plan)
        return self._state()

    def _state(self) -> ChannelState:
        source = f"{self._state_path} in {self._clone.address}"
        data = self._clone.read(self._state_path)
        if data is None:
            pointer_sums = re.compile(rf"{re.escape(self._project)}/[^/]+/{names.SUMS}")
            if any(map(pointer_sums.fullmatch, self._clone.paths)):
                raise InputError(
                    f"{source} is gone, and with it the withdrawals; restore it from git's history"
                )
            return ChannelState(name=self._project)
        state = ChannelState.parse(data, source)
        if state.name != self._project:
            raise InputError(f"{source} is for the project {state.name}")
        return state

    def _with_stores_recorded(self, state: ChannelState, channel: str, *, is_new: bool) -> ChannelState:
        release = self._published.of_channel(state, channel)
        if release is None:
            return state
        pointer = state.pointer(channel)
        for store in self._stores:
            store.require_fit(release)
            pointer = store.record(pointer, channel, release, is_new=is_new)
        return state.with_pointer(channel, pointer)

    def _pointer_names(self, state: ChannelState, channel: str) -> list[str]:
        """Name the folders that follow a channel. An alias that was once a channel has its own pointer."""
        aliases = self._settings.aliases_of(channel)
        return [channel, *(alias for alias in aliases if alias not in state.channels)]

    def _pointer_files(self, state: ChannelState, channel: str, folder_name: str) -> Files:
        """Return a pointer's folder: the verified release's own files, in place of the old ones."""
        folder = f"{self._project}/{folder_name}/"
        files: Files = {}
        for path in self._clone.paths:
            if path.startswith(folder) and _belongs_in_pointer(path.removeprefix(folder)):
                files[path] = None
        if release := self._published.of_channel(state, channel):
            for name in filter(_belongs_in_pointer, release.digests):
                files[folder + name] = release.read(name)
        return files

    def _attributes(self) -> Files:
        """Keep git from changing line endings, after which a checkout's files would not match their sums."""
        rule = f"/{self._project}/** -text".encode()
        text = self._clone.read(_ATTRIBUTES) or b""
        if rule in text.splitlines():
            return {}
        if text and not text.endswith(b"\n"):
            text += b"\n"
        return {_ATTRIBUTES: text + rule + b"\n"}


class FlagLedger:
    """GitHub's latest release as the one channel. A withdrawal lives in its release's notes."""

    def __init__(self, project: Project, flags: GitHubFlags) -> None:
        self._project = project
        self._flags = flags
        self._versions_in_play: set[Version] = set()

    def read(self, *versions: Version, with_history: bool = False) -> ChannelState:
        """Return the state that the releases imply. Every full release counts as once promoted."""
        if with_history:
            self._flags.look_at_all()
        self._versions_in_play.update(versions)
        for version in sorted(self._versions_in_play):
            self._flags.look_up(version)
        current = self._current()
        state = ChannelState(name=self._project.name, withdrawn=tuple(self._flags.withdrawals()))
        if current is None:
            return state
        moves = [(version, _as_promotion(version)) for version in self._flags.full_versions()]
        moves += [(Version.parse(entry.replacement), _as_revert(entry)) for entry in state.withdrawn]
        moves.sort(key=lambda pair: pair[0])
        history = tuple(move for version, move in moves if version <= current)
        return state.with_pointer(LATEST, Pointer(version=str(current))).model_copy(
            update={"history": history}
        )

    def change(self, decide: Callable[[ChannelState], ChannelUpdate]) -> ChannelState:
        """Set the flags. GitHub has no lock, so put back a higher version that was promoted meanwhile."""
        self._flags.look_at_newest()
        full_before = self._flags.full_versions()
        old = self.read()
        update = decide(old)
        version = update.state.version_of(LATEST)
        if version and self._flags.look_up(version) is None:
            raise CheckError(f"{self._project.repository} has no public release of {version}")
        new_withdrawals = [entry for entry in update.state.withdrawn if entry not in old.withdrawn]
        for withdrawal in new_withdrawals:
            self._flags.note_withdrawal(withdrawal)
        self._flags.point(Goal(update.state, update.channels, is_revert=bool(new_withdrawals)))
        self._flags.look_at_newest()
        rival = max(self._flags.full_versions() - full_before, default=None)
        if version and rival and rival > version and (release := self._flags.look_up(rival)):
            self._flags.make_latest(release)
        return self.read(*(Version.parse(withdrawal.version) for withdrawal in new_withdrawals))

    def _current(self) -> Version | None:
        """Return the latest version. A revert counts once its note is written, before the flag moves."""
        current = self._flags.latest()
        for withdrawal in self._flags.withdrawals():
            if current == Version.parse(withdrawal.version):
                current = Version.parse(withdrawal.replacement)
        return current


def _belongs_in_pointer(name: str) -> bool:
    return name in _POINTER_FILES or names.is_signature(name)


def _as_promotion(version: Version) -> Move:
    return Move(action="promote", channel=LATEST, version=str(version))


def _as_revert(withdrawal: Withdrawal) -> Move:
    return Move(
        action="revert",
        channel=LATEST,
        version=withdrawal.replacement,
        previous=withdrawal.version,
        date=withdrawal.date,
        reason=withdrawal.reason,
    )
