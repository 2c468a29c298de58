"""`relkit publish`: verify, put on the host, then go on to the channel."""

from dataclasses import dataclass
from pathlib import Path

from relkit.config.channels import LATEST
from relkit.config.load import Workspace
from relkit.model.version import Version
from relkit.publish.channels import rules
from relkit.publish.channels.moves import Channels
from relkit.publish.hosts.folder import FolderHost
from relkit.publish.hosts.github import GitHubHost
from relkit.publish.hosts.host import Host
from relkit.publish.verified import VerifiedRelease, verify
from relkit.services.github.api import Api
from relkit.services.github.releases import Releases
from relkit.system import console
from relkit.system.errors import CheckError, UsageError


@dataclass(frozen=True)
class Order:
    folder: Path
    to: Path | None
    channel: str | None
    promote: bool
    dry_run: bool


@dataclass(frozen=True)
class Publication:
    release: VerifiedRelease
    place: str
    channel: str | None
    """Where it went; without `promote`, where it is to go."""


def host_for(workspace: Workspace, to: Path | None, scratch: Path) -> Host:
    if to:
        return FolderHost(workspace, to)
    return GitHubHost(workspace, Releases(Api.of(workspace.config.project.home)), scratch)


def publish(workspace: Workspace, order: Order, scratch: Path) -> Publication:
    channels, served_elsewhere = Channels(workspace, scratch), workspace.config.release.url is not None
    if order.channel:
        channels.require_known(order.channel)
    if order.to and order.to.resolve().is_relative_to(order.folder.resolve()):
        raise UsageError(f"--to {order.to} is inside the release that it would publish; name another folder")
    if order.to and order.channel and not served_elsewhere:
        raise UsageError("a channel points at files that are served; set release.url to the folder's address")
    release = verify(workspace, order.folder, f"the release in {order.folder}", pins=True)
    if not (order.to or order.dry_run):
        Api.of(workspace.config.project.home).require_token()
    if order.to and not served_elsewhere:
        console.warn(f"release.url is not set, so the installers download from {release.manifest.url}")
    channel = _choose_channel(channels, release.version, order)
    host = host_for(workspace, order.to, scratch)
    release = host.put(release, dry_run=order.dry_run)
    if channel and order.promote and not order.dry_run:
        if not served_elsewhere:
            channels.published.remember(release)
        channels.promote(str(release.version), channel, expect=release.digest, dry_run=False)
    return Publication(release, host.place(release.manifest.tag), channel)


def _choose_channel(channels: Channels, version: Version, order: Order) -> str | None:
    """Before anything is written, so that a refusal leaves nothing behind."""
    channel = order.channel or (None if order.to or version.is_prerelease else LATEST)
    if channel is None:
        return None
    state = channels.read()
    rules.require_eligible(state, channel, version)
    floor = channels.floor(state, channel)
    if floor is None or version >= floor:
        return channel
    if order.channel and order.promote:
        raise CheckError(
            f"{channel} is at {floor}, so {version} would be a downgrade; "
            "to publish a backport, leave out --channel"
        )
    console.say(f"{channel} stays at {floor}, since {version} is lower")
    return None
