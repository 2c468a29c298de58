"""Releases that have passed the project's trust. Nothing else is published or pointed at."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import mkdtemp
from urllib.parse import quote

from relkit.config.load import Workspace
from relkit.hosts import host_at
from relkit.hosts.download import NoSumsError, download_files, download_listed
from relkit.hosts.github import GitHubHost
from relkit.hosts.host import Host, copy_verified
from relkit.model import names
from relkit.model.manifest import MANIFEST_LIMIT, Manifest
from relkit.model.placeholders import fill
from relkit.model.version import Version
from relkit.provenance.keys import PublicKey
from relkit.publish.state import STATE_FILE, ChannelState
from relkit.services.github.releases import Releases
from relkit.system import console
from relkit.system.errors import CheckError, InputError, LaterSchemaError
from relkit.system.files import read_bytes
from relkit.system.parallel import parallel_map
from relkit.verify.run import VerifiedRelease, verify_release
from relkit.verify.trust import project_trust


class Published:
    """A project's versions as their hosts hold them. Each is downloaded and verified once."""

    def __init__(self, workspace: Workspace, releases: Releases, scratch: Path) -> None:
        self._workspace = workspace
        self._releases = releases
        self._scratch = scratch
        self._known: dict[Version, VerifiedRelease] = {}

    def on_github(self, tag: str) -> GitHubHost:
        """Return the place of a tag in the project's own repository."""
        return GitHubHost(self._releases, tag)

    def get(self, version: Version) -> VerifiedRelease:
        """Download a version from where users get it, and verify it."""
        if version not in self._known:
            host, folder = self._served_from(version), self._new_folder()
            try:
                download_listed(host, folder)
            except NoSumsError as error:
                advice = "check the version"
                if self._workspace.config.release.url:
                    advice += ", and upload what `relkit publish --to` wrote"
                raise CheckError(f"{host.address} has no {names.SUMS}; {advice}") from error
            release = verify(self._workspace, folder, f"the published {version}", version=version)
            _warn_of_added_files(host, release)
            self.remember(release)
        return self._known[version]

    def remember(self, release: VerifiedRelease) -> None:
        """Spare `get` the download of a release that `read_back` has just compared with the host's."""
        self._known[release.version] = release

    def of_channel(self, state: ChannelState, channel: str) -> VerifiedRelease | None:
        """Return the release that a channel points at, and refuse other bytes than the state records."""
        version = state.version_of(channel)
        if version is None:
            return None
        release = self.get(version)
        if release.digest != state.pointer(channel).digest:
            raise CheckError(f"the host's {version} is not the one that {STATE_FILE} records for {channel}")
        return release

    def read_back(self, host: Host, release: VerifiedRelease) -> VerifiedRelease:
        """Refuse a public release that is not this one. Return this one with the host's signatures."""
        held = host.list_files() or {}
        _require_same_files(host, release)
        _warn_of_added_files(host, release)
        theirs = {name: host.digest(name) for name in held if names.is_signature(name)}
        ours = {name: digest for name, digest in release.digests.items() if names.is_signature(name)}
        if theirs == ours:
            return release
        folder = self._new_folder()
        download_files(host, theirs, folder)
        what = f"{release.version}, with the signatures that {host.address} holds,"
        return self._verify_copy(release, folder, _signed_files(release), what)

    def with_signatures(self, release: VerifiedRelease, signatures: Mapping[str, Path]) -> VerifiedRelease:
        """Return a verified copy of the release in which these files replace or join its signatures."""
        folder = self._new_folder()
        for name, path in signatures.items():
            (folder / name).write_bytes(path.read_bytes())
        rest = [name for name in release.digests if name not in signatures]
        return self._verify_copy(release, folder, rest, f"{release.version}, with other signatures,")

    def _verify_copy(
        self, release: VerifiedRelease, folder: Path, files: list[str], what: str
    ) -> VerifiedRelease:
        """Copy some files of the release into the folder, and verify the folder."""
        for name in files:
            with (folder / name).open("wb") as target:
                copy_verified(release.folder / name, release.digests[name], target)
        return verify(self._workspace, folder, what, version=release.version, with_pins=True)

    def _served_from(self, version: Version) -> Host:
        config = self._workspace.config
        tag = config.project.tag_for(version)
        if config.release.url is None:
            return self.on_github(tag)
        # Object stores read a plus sign in a path as a space.
        values = {"version": quote(str(version)), "tag": quote(tag, safe="/@")}
        return host_at(fill(config.patterns.url, values))

    def _new_folder(self) -> Path:
        return Path(mkdtemp(dir=self._scratch))


def verify(
    workspace: Workspace, folder: Path, what: str, *, version: Version | None = None, with_pins: bool = False
) -> VerifiedRelease:
    """Verify a release under the project's trust, and refuse one that may not be published.

    `what` names it in messages. `with_pins` requires that a keyless release's workflow was pinned.
    """
    # A development build fails on its signature, which would not say what to do.
    with suppress(InputError, LaterSchemaError):
        _refuse_trial_build(Manifest.parse(read_bytes(folder / names.MANIFEST, MANIFEST_LIMIT)), what)
    source = None
    if with_pins and workspace.config.keyless_signer:
        source = workspace.root
    release = verify_release(
        folder, project_trust(workspace), refusal=f"{what} does not verify:", version=version, source=source
    )
    _refuse_trial_build(release.manifest, what)
    tag = workspace.config.project.tag_for(version or release.version)
    if release.manifest.tag != tag:
        raise CheckError(f"{what} was built for the tag {release.manifest.tag}, not {tag}")
    return release


def signature_files(workspace: Workspace, release: VerifiedRelease) -> dict[str, str]:
    """Return the signature file of each key that signed the sums, by its path in `trust.keys`."""
    sums = release.read(names.SUMS)
    files = {}
    for path in workspace.config.trust.keys:
        key = PublicKey.read(workspace.root / path)
        for name in (names.SUMS_SIGNATURE, names.further_signature(key.id)):
            if name in release.digests and key.signed(sums, release.read(name)):
                files[path] = name
                break
    return files


def _refuse_trial_build(manifest: Manifest, what: str) -> None:
    if manifest.development:
        raise CheckError(f"{what} is a development build; set [trust], and build it again without --dev")
    if manifest.dirty:
        raise CheckError(
            f"{what} is a dirty build: it holds uncommitted changes; commit them, and build again"
        )


def _require_same_files(host: Host, release: VerifiedRelease) -> None:
    """Refuse a public release whose sums, or the files that they list, are not this release's."""
    sums_digest = host.digest(names.SUMS)
    if sums_digest is None:
        advice = (
            "release a new version. This one is immutable, and its tag can never be used again. "
            "A bot that makes releases should make only the tag"
        )
        if host.can_become_draft():
            advice = "make it a draft and publish again, or release a new version"
        raise CheckError(
            f"{host.address} is public already, without {names.SUMS}, and relkit adds nothing to a public "
            f"release; {advice}"
        )
    if sums_digest != release.digest:
        raise CheckError(
            f"{release.version} is public at {host.address} with other bytes: its {names.SUMS} has the "
            f"digest {sums_digest}, not {release.digest}. A published version never changes; release another"
        )
    files = _signed_files(release)
    digests = dict(zip(files, parallel_map(host.digest, files), strict=True))
    differing = [name for name in files if digests[name] != release.digests[name]]
    if differing:
        raise CheckError(
            f"the release at {host.address} does not verify. Missing there, or public with other bytes: "
            f"{', '.join(differing[:10])}. Find out who changed it, and release a new version"
        )


def _warn_of_added_files(host: Host, release: VerifiedRelease) -> None:
    """Name the files that were put beside the release after it was signed, where the host can list them."""
    held = host.list_files() or {}
    added = [name for name in held if name not in release.digests and not names.is_signature(name)]
    if not added:
        return
    listed = ", ".join(added[:10])
    if len(added) > 10:
        listed += f" and {len(added) - 10} more"
    console.warn(
        f"{host.address} also holds {listed}, which {names.SUMS} does not list. Users' `relkit verify` "
        "fails on any such file but a signature: take it out, and list it under build.assets from now on"
    )


def _signed_files(release: VerifiedRelease) -> list[str]:
    """Name the files that every sealing of one build has alike."""
    return [name for name in release.digests if not names.is_signature(name)]
