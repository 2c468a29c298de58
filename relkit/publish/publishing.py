"""`relkit publish`: verify, put on the host, read back, then go on to the channel."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from relkit import git
from relkit.config.channels import LATEST
from relkit.config.load import Workspace
from relkit.hosts.folder import FolderHost
from relkit.hosts.host import Host, Upload, require_tag_at
from relkit.model import names
from relkit.model.report import ReportError
from relkit.model.version import Version
from relkit.publish import rules
from relkit.publish.moves import ProjectChannels
from relkit.publish.notes import ReleaseNotes
from relkit.publish.published import signature_files, verify
from relkit.system import console
from relkit.system.errors import CheckError, UsageError
from relkit.verify.run import VerifiedRelease


@dataclass(frozen=True)
class PublishOptions:
    """What the command line asks for."""

    folder: Path
    to: Path | None
    channel: str | None
    promote: bool
    dry_run: bool


@dataclass(frozen=True)
class PublishOutcome:
    """What `publish` did, or would do."""

    release: VerifiedRelease
    address: str
    channel: str | None
    """Where it went; without `promote`, where it is to go."""


class Publisher:
    """Publishes a project's releases on GitHub, or under a folder."""

    def __init__(self, workspace: Workspace, scratch: Path) -> None:
        self._workspace = workspace
        self._channels = ProjectChannels(workspace, scratch)
        self._published = self._channels.published
        self._releases = self._channels.releases
        self._is_served_by_github = workspace.config.release.url is None

    def host(self, tag: str, to: Path | None) -> Host:
        """Return the place that a tag is published at."""
        if to:
            return FolderHost(to / tag)
        return self._published.on_github(tag)

    def publish(self, options: PublishOptions) -> PublishOutcome:
        """Make the release public, and move its channel. Whatever can be refused is refused first."""
        if options.channel:
            options = replace(options, channel=self._channels.channel_named(options.channel))
        self._check_options(options)
        release = verify(self._workspace, options.folder, f"the release in {options.folder}", with_pins=True)
        if release.foreign_signatures:
            console.warn(
                f"{', '.join(release.foreign_signatures)} will not be published, since relkit did not verify "
                "that; upload it yourself"
            )
        if options.to:
            self._check_for_folder(release)
        else:
            self._check_for_github(release, dry_run=options.dry_run)
        channel = self._choose_channel(release.version, options)
        is_promoted = options.promote and not options.dry_run
        if channel and is_promoted:
            self._channels.require_access(channel, is_revert=False)

        host = self.host(release.manifest.tag, options.to)
        if not options.dry_run and host.awaits_files(release.manifest.commit) and host.can_become_draft():
            # GitHub made the bot's release the latest, which hid whether this is a backport.
            self._channels.take_latest_from(release.version)
            if channel:
                channel = self._choose_channel(release.version, options)
        release = self._put(host, release, dry_run=options.dry_run)

        if channel and is_promoted:
            if self._is_served_by_github:
                self._published.remember(release)
            self._channels.promote(str(release.version), channel, expect=release.digest, dry_run=False)
        return PublishOutcome(release, host.address, channel)

    def _check_options(self, options: PublishOptions) -> None:
        if options.to is None:
            return
        if options.to.resolve().is_relative_to(options.folder.resolve()):
            raise UsageError(
                f"--to {options.to} is inside the release that it would publish; name another folder"
            )
        if options.channel and self._is_served_by_github:
            raise UsageError(
                "a channel points at files that are served; set release.url to the folder's address"
            )

    def _check_for_folder(self, release: VerifiedRelease) -> None:
        """Check the tag in the project's clone, since a folder has none."""
        manifest, root = release.manifest, self._workspace.root
        if git.work_tree(root):
            require_tag_at(
                manifest.tag, git.resolve_commit(f"refs/tags/{manifest.tag}", root), manifest.commit
            )
        if self._is_served_by_github:
            console.warn(f"release.url is not set, so the installers download from {manifest.url}")

    def _check_for_github(self, release: VerifiedRelease, *, dry_run: bool) -> None:
        if not dry_run:
            self._releases.api.require_token()
        manifest = release.manifest
        downloads_openly = self._is_served_by_github and manifest.archives and not manifest.private
        if downloads_openly and self._releases.is_private():
            console.warn(
                f"{manifest.repository} is private, but the install files were made for a public repository; "
                "set project.private = true before you seal"
            )

    def _choose_channel(self, version: Version, options: PublishOptions) -> str | None:
        """Return the channel that the version goes to, if any, or refuse the one that was named."""
        if options.channel is None and (options.to or version.is_prerelease):
            return None
        channel = options.channel or LATEST
        state = self._channels.ledger.read(version)
        rules.require_eligible(state, channel, version)
        floor = self._channels.floor(state, channel)
        if floor is None or version >= floor:
            return channel
        if options.channel and options.promote:
            raise CheckError(
                f"{channel} is at {floor}, so {version} would be a downgrade; "
                "to publish a backport, leave out --channel"
            )
        console.say(f"{channel} stays at {floor}, since {version} is lower")
        return None

    def _put(self, host: Host, release: VerifiedRelease, *, dry_run: bool) -> VerifiedRelease:
        """Put the release on the host unless it is there, and return it as the host holds it."""
        was_absent = host.put(self._as_upload(release, dry_run=dry_run), dry_run=dry_run)
        if not was_absent:
            release = self._published.read_back(host, release)
            console.say(f"{host.address} holds this release already")
            return release
        if dry_run:
            return release
        try:
            release = self._published.read_back(host, release)
        except (CheckError, ReportError) as error:
            if error.exit_code != CheckError.exit_code:
                raise  # It could not be checked.
            if host.digest(names.SUMS) not in (None, release.digest):
                raise  # Another build came first, as the error says.
            message = f"something else changed {release.manifest.tag} as it became public: {error}"
            raise CheckError(message) from error
        console.say(f"{host.address} is public")
        return release

    def _as_upload(self, release: VerifiedRelease, *, dry_run: bool = False) -> Upload:
        signatures = signature_files(self._workspace, release)
        notes = ReleaseNotes(self._workspace, release, self._releases, signatures, dry_run=dry_run)
        return Upload(
            folder=release.folder,
            digests=release.digests,
            commit=release.manifest.commit,
            title=f"{release.manifest.name} {release.version}",
            notes=notes.text,
            is_prerelease=lambda: not self._is_backport(release.version),
            with_signatures=lambda signatures: self._with_signatures(release, signatures),
        )

    def _with_signatures(self, release: VerifiedRelease, signatures: Mapping[str, Path]) -> Upload | None:
        """Return the release with an earlier run's signatures, if they verify and lose none of its keys."""
        try:
            other = self._published.with_signatures(release, signatures)
        except ReportError:
            return None
        if signature_files(self._workspace, release).keys() - signature_files(self._workspace, other).keys():
            return None
        return self._as_upload(other)

    def _is_backport(self, version: Version) -> bool:
        """Tell whether this is a final version below `latest`, which is never promoted there."""
        if version.is_prerelease:
            return False
        floor = self._channels.floor(self._channels.ledger.read(), LATEST)
        return floor is not None and version < floor
