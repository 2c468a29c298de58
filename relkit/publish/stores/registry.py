"""What the stores share that hold a copy of a release's packages: npm, PyPI and container registries."""

from abc import abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, BinaryIO, ClassVar

from relkit.hosts.host import copy_verified, private_file
from relkit.model.manifest import Asset
from relkit.model.version import Version
from relkit.publish.stores.store import Goal, Store, StoreContext
from relkit.system import console
from relkit.system.errors import CheckError, IncompleteError
from relkit.system.http import HttpError
from relkit.system.retry import retry

if TYPE_CHECKING:
    from relkit.verify.run import VerifiedRelease

LOGIN_REFUSED = (401, 403)

# A registry's caches follow an upload after seconds or minutes. The pauses add up to about four minutes.
_READ_BACK_ATTEMPTS = 9


@dataclass(frozen=True)
class Delivery:
    """A release that a registry is to hold."""

    release: "VerifiedRelease"
    assets: tuple[Asset, ...]
    """Its files for this registry, of which there is at least one."""
    tags: tuple[str, ...]
    """The channels and aliases that are to point at it."""

    @contextmanager
    def open(self, asset: Asset) -> Iterator[BinaryIO]:
        """Yield a private copy of a file, with the very bytes that were verified."""
        with private_file() as copy:
            copy_verified(self.release.folder / asset.name, self.release.digests[asset.name], copy)
            copy.seek(0)
            yield copy


class RegistryStore(Store):
    """A store that takes each version once, and for good."""

    title: ClassVar[str]
    """What messages call it."""

    def __init__(self, context: StoreContext, package: str) -> None:
        self._published = context.published
        self._channels = context.workspace.config.channels
        self._package = package

    @abstractmethod
    def assets_in(self, release: "VerifiedRelease") -> list[Asset]:
        """List a release's files for this store, in the order in which they go up."""

    @abstractmethod
    def holds(self, delivery: Delivery) -> bool:
        """Tell whether the files are there, and the tags on them. Refuse other bytes under the version."""

    @abstractmethod
    def require_deliverable(self, delivery: Delivery, *, dry_run: bool) -> None:
        """Refuse what can be known to stop `deliver`. A dry run tries no login."""

    @abstractmethod
    def deliver(self, delivery: Delivery) -> None:
        """Upload the files that are missing, then move the tags."""

    def takes(self, channel: str, version: Version) -> bool:
        """Tell whether a version comes to this store when it reaches a channel."""
        return True

    def require_attainable(self, goal: Goal, *, dry_run: bool) -> None:
        """Refuse other bytes under the version, and a login that will not do."""
        for channel, release in self._releases(goal):
            if not self.assets_in(release):
                console.warn(
                    f"{release.version} was sealed without {self._package}, "
                    f"so {self.title} does not follow {channel} to it"
                )
        try:
            for delivery in self._deliveries(goal):
                if not self.holds(delivery):
                    self.require_deliverable(delivery, dry_run=dry_run)
        except HttpError as error:
            if not dry_run or error.status not in LOGIN_REFUSED:
                raise
            console.warn(
                f"{self._package} was not checked on {self.title}, which shows it only after a login"
            )

    def shows(self, goal: Goal) -> bool:
        """Read the registry's own account of the files and the tags."""
        return all(map(self.holds, self._deliveries(goal)))

    def point(self, goal: Goal) -> None:
        """Deliver each release that the registry lacks, and read it back."""
        for delivery in self._deliveries(goal):
            if not self.holds(delivery):
                self.deliver(delivery)
                self._read_back(delivery)

    def _read_back(self, delivery: Delivery) -> None:
        what = f"{self._package} {delivery.release.version}"
        self._wait_until(lambda: self.holds(delivery), what)
        console.say(f"{what} is on {self.title}")

    def _wait_until(self, is_shown: Callable[[], bool], what: str) -> None:
        def look() -> None:
            if not is_shown():
                raise _NotShownError(f"{self.title} took {what}, but does not show it yet", is_transient=True)

        retry(look, attempts=_READ_BACK_ATTEMPTS, after=_NotShownError)

    def _other_bytes(self, what: str) -> CheckError:
        return CheckError(
            f"{self.title} holds {what} with other bytes than the release's. A published version never "
            "changes: find out who put it there, and release a new version"
        )

    def _tags_of(self, goal: Goal, channel: str) -> list[str]:
        """Name a channel and its aliases. An alias that was once a channel has a pointer of its own."""
        if self._channels is None:
            return [channel]
        aliases = self._channels.aliases_of(channel)
        return [channel, *(alias for alias in aliases if alias not in goal.state.channels)]

    def _releases(self, goal: Goal) -> Iterator[tuple[str, "VerifiedRelease"]]:
        """Yield each channel of the goal whose version comes to this store, with the verified release."""
        for channel in goal.channels:
            version = goal.state.version_of(channel)
            if version is None or not self.takes(channel, version):
                continue
            if self._channels is None:
                yield channel, self._published.get(version)  # GitHub's flags record no digest.
            elif release := self._published.of_channel(goal.state, channel):
                yield channel, release

    def _deliveries(self, goal: Goal) -> list[Delivery]:
        deliveries: dict[Version, Delivery] = {}
        for channel, release in self._releases(goal):
            if assets := self.assets_in(release):
                delivery = deliveries.get(release.version, Delivery(release, tuple(assets), ()))
                tags = (*delivery.tags, *self._tags_of(goal, channel))
                deliveries[release.version] = replace(delivery, tags=tags)
        return list(deliveries.values())

    def _stranded_tags(self, goal: Goal) -> list[str]:
        """Name the tags that cannot move, since their channels have no version with files for this store."""
        moving = {tag for delivery in self._deliveries(goal) for tag in delivery.tags}
        return [tag for channel in goal.channels for tag in self._tags_of(goal, channel) if tag not in moving]


class _NotShownError(IncompleteError):
    """A registry does not list what it has just accepted."""
