"""What every store does, and what those that are git repositories share."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import TYPE_CHECKING, ClassVar, Self

from relkit.config.channels import Channels, SeparateRepository
from relkit.config.load import Workspace
from relkit.model.manifest import Manifest
from relkit.model.version import Version
from relkit.publish.clone import Clones, Files, PlannedCommit
from relkit.publish.state import ChannelState, Pointer
from relkit.services.github.releases import Releases
from relkit.system.errors import IncompleteError

if TYPE_CHECKING:
    from relkit.publish.published import Published
    from relkit.verify.run import VerifiedRelease

_PLAIN_PATH = re.compile(r"[\w.+@/-]+", re.ASCII)


@dataclass(frozen=True)
class StoreContext:
    """What the stores of one run share."""

    workspace: Workspace
    published: "Published"
    """The only source of a release's files: each version is downloaded and verified."""
    clones: Clones
    releases: Releases


@dataclass(frozen=True)
class Goal:
    """What the stores are to show."""

    state: ChannelState
    channels: tuple[str, ...]
    """The channels that this run moves. The others are left alone."""
    is_revert: bool


class Store(ABC):
    """A place where users find a channel's version.

    A move is recorded first. Then each store that does not show the recorded state is pointed at it, and
    asked again. So a store keeps no state of its own, and a run that was cut short can be run again.
    """

    name: ClassVar[str]
    """Its word in channels.json."""

    @classmethod
    @abstractmethod
    def of(cls, context: StoreContext) -> Self | None:
        """Return the project's store of this kind, or None if the config asks for none."""

    @abstractmethod
    def shows(self, goal: Goal) -> bool:
        """Read the store, and tell whether it agrees with the goal, as far as it ever can."""

    @abstractmethod
    def point(self, goal: Goal) -> None:
        """Point the goal's channels at their versions, be that forward or back."""

    def require_access(self, channel: str, *, is_revert: bool) -> None:  # noqa: B027  (optional)
        """Refuse, before anything moves, if a secret that `point` will need is missing."""

    def require_fit(self, release: "VerifiedRelease") -> None:  # noqa: B027  (optional)
        """Refuse, before anything moves, a release that this store cannot take."""

    def require_attainable(self, goal: Goal, *, dry_run: bool) -> None:  # noqa: B027  (optional)
        """Read the store before a promotion is recorded, and refuse one that `point` could not finish.

        A dry run may have no secrets. A revert is not asked about, since no store may hold up a withdrawal.
        """

    def record(self, pointer: Pointer, channel: str, release: "VerifiedRelease", *, is_new: bool) -> Pointer:
        """Return the channel's pointer with what channels.json is to remember of this store."""
        return pointer

    def steps_left(self, goal: Goal, withdrawn: Version) -> list[str]:
        """Say what a person must still do after a revert, where the store cannot go back by itself."""
        return []


class GitStore(Store):
    """A store that is a git repository with one file for each channel.

    Where that is the channel repository, its files move in the same commit as the state.
    """

    suffix: ClassVar[str]
    folders: ClassVar[tuple[str, ...]]
    """The package manager reads the first of these that exists, and the root only if none does."""
    package_pattern: ClassVar[bytes]
    """Tells a package from another file with the same suffix."""

    def __init__(self, context: StoreContext, settings: Channels) -> None:
        self._project = context.workspace.config.project.name
        self._published = context.published
        channel_repository = context.clones.at(settings.repository)
        self._clone = context.clones.at((self.own_repository(settings) or settings).repository)
        self.is_separate = self._clone is not channel_repository

    @classmethod
    def of(cls, context: StoreContext) -> Self | None:
        """Return the store of any project that has a channel repository."""
        settings = context.workspace.config.channels
        if settings is None:
            return None
        return cls(context, settings)

    @abstractmethod
    def own_repository(self, settings: Channels) -> SeparateRepository | None:
        """Return the repository that the config names for this store alone, if any."""

    @abstractmethod
    def render(self, manifest: Manifest, channel: str, pointer: Pointer) -> bytes | None:
        """Return the channel's file, or None if the release has nothing for this package manager."""

    def shows(self, goal: Goal) -> bool:
        """Compare the remote's files with those that the state calls for."""
        if not self.is_separate:
            return True  # They were in the state's own commit, which was read back.
        self._clone.refresh()
        files = self.files(goal.state, goal.channels)
        return all(self._clone.read(path) == data for path, data in files.items())

    def point(self, goal: Goal) -> None:
        """Push the channels' files in one commit."""
        state, channels = goal.state, goal.channels
        moves = "; ".join(
            f"{channel} to {state.pointer(channel).version or 'nothing'}" for channel in channels
        )
        message = f"{self._project}: move {moves}"
        self._clone.update(lambda: PlannedCommit(self.files(state, channels), message))

    def require_fit(self, release: "VerifiedRelease") -> None:
        """Refuse a release with an archive that this relkit's package would leave out."""
        if unknown := release.manifest.unknown_archives:
            raise IncompleteError(
                f"{release.version} holds {unknown[0].name}, a kind of archive from a later relkit; "
                "upgrade relkit"
            )

    def record(self, pointer: Pointer, channel: str, release: "VerifiedRelease", *, is_new: bool) -> Pointer:
        """Note that the channel's file is relkit's from now on."""
        if self.render(release.manifest, channel, pointer) is None:
            return pointer
        return pointer.model_copy(update={"packages": tuple(sorted({*pointer.packages, self.name}))})

    def files(self, state: ChannelState, channels: tuple[str, ...]) -> Files:
        """Return the channels' files. One that relkit never wrote is neither written nor deleted."""
        files: Files = {}
        for channel in channels:
            pointer = state.pointer(channel)
            if self.name not in pointer.packages:
                continue
            path = self._path(channel)
            files[path] = None
            if release := self._published.of_channel(state, channel):
                self.require_fit(release)
                files[path] = self.render(release.manifest, channel, pointer)
        return files

    def _path(self, channel: str) -> str:
        """Return where the channel's file goes, so that the repository keeps its layout."""
        from relkit.render.packages import package_name

        name = package_name(self._project, channel) + self.suffix
        for folder in self.folders:
            if inside := [path for path in self._clone.paths if path.startswith(f"{folder}/")]:
                # A large tap sorts its formulae into subfolders.
                existing = (path for path in inside if PurePosixPath(path).name == name)
                return next(filter(_PLAIN_PATH.fullmatch, existing), f"{folder}/{name}")
        at_root = (path for path in self._clone.paths if "/" not in path and path.endswith(self.suffix))
        if any(re.search(self.package_pattern, self._clone.read(path) or b"") for path in at_root):
            return name
        return f"{self.folders[0]}/{name}"
