"""Published releases, or single files of one: on GitHub, or on any web server.

The hosts are slow to import, so only a target that is one of these does.
"""

import re
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Self
from urllib.parse import unquote

from relkit.model import names
from relkit.model.repository import Repository
from relkit.model.version import VERSION_PATTERN
from relkit.system.errors import IncompleteError, UsageError
from relkit.system.urls import is_secure
from relkit.verify.listing import FileListing, ReleaseTag, RelkitRelease, VerifyOptions
from relkit.verify.targets.folder import list_folder, list_selection
from relkit.verify.targets.target import VerifyTarget, pick, scratch_folder
from relkit.verify.trust import Trust
from relkit.verify.trust.policy import repository_named, version_named_by

_SHORTHAND = re.compile(r"github:(?P<path>[^@/]+/[^@/]+)(@(?P<tag>.+))?")
_WEB_ADDRESS = re.compile(r"[A-Za-z]+://([\w.:@%~-]+|\[[0-9a-fA-F:]+\](:\d+)?)([/?]\S*)?")
_RELEASES = r"\w+://[^/]+/[^/]+/[^/]+/releases"
_LATEST = re.compile(rf"{_RELEASES}/latest(/download)?")
_DOWNLOAD_FOLDER = re.compile(rf"{_RELEASES}/download/.+")
# A tag may hold slashes, as cli/v1.2.0 does, so a last part that is a version belongs to the tag.
_ASSET = re.compile(
    rf"(?P<folder>{_RELEASES}/(latest/download|download/.+))/(?!v?(?:{VERSION_PATTERN})$)(?P<name>[^/]+)"
)


@dataclass(frozen=True)
class GitHubTarget(VerifyTarget):
    """The assets of a release on GitHub."""

    repository: Repository
    tag: str | None
    """None stands for the latest release."""
    is_download_folder: bool = False
    """Whether it was named by the address that serves its files, which is asked before the API is."""
    downloads = True

    @classmethod
    def parse(cls, argument: str) -> Self | None:
        """Take github:OWNER/REPO[@TAG], and a release's page or download folder."""
        if argument.startswith("github:"):
            match = _SHORTHAND.fullmatch(argument)
            if match is None:
                raise UsageError(f"{argument!r} should be github:OWNER/REPO@TAG, or github:OWNER/REPO")
            return cls(repository_named(match["path"]), match["tag"] and _valid_tag(match["tag"]))
        if "://" not in argument:
            return None
        from relkit.hosts.github import GitHubHost

        url = _valid_url(argument)
        host = GitHubHost.at(url)
        if host is None:
            return None
        if _LATEST.fullmatch(url):
            return cls(host.repository, None)
        return cls(host.repository, _valid_tag(host.tag), bool(_DOWNLOAD_FOLDER.fullmatch(url)))

    @property
    def place(self) -> str:
        """The repository's address."""
        return self.repository.url

    def list_files(self, trust: Trust, options: VerifyOptions, cleanup: ExitStack) -> FileListing:
        """Download and list the assets. They must be signed for the tag."""
        if self.is_download_folder and (listing := self._list_without_the_api(trust, options, cleanup)):
            return listing
        from relkit.hosts.download import download_all
        from relkit.hosts.github import GitHubHost
        from relkit.verify.targets.fetching import fetch_listed_files

        host = GitHubHost.of(self.repository, self.tag)
        scratch, picked = scratch_folder(cleanup), None
        if options.patterns:
            picked = pick(host.list_files(), options.patterns, host.address)
            fetch_listed_files(host, host.list_files(), picked, scratch)
        else:
            download_all(host, scratch)
        listing = _list_download(scratch, picked, trust, options)
        return replace(listing, place=host.address, tag=self.release_tag(host.tag))

    def named_release(self) -> tuple[Repository, str | None]:
        """Return the repository and the tag."""
        return self.repository, self.tag

    def release_tag(self, name: str) -> ReleaseTag:
        """Describe a tag of the repository. The API is asked for its commit only if that is needed."""
        from relkit.hosts.github import GitHubHost

        return ReleaseTag(name, self.repository, cache(GitHubHost.of(self.repository, name).tag_commit))

    def _list_without_the_api(
        self, trust: Trust, options: VerifyOptions, cleanup: ExitStack
    ) -> FileListing | None:
        """Return None unless the usual names lead to signed sums. Only the API lists other releases."""
        from relkit.hosts.download import NoSumsError
        from relkit.hosts.github_downloads import GitHubDownloads
        from relkit.verify.targets.fetching import fetch_served_folder, has_signature

        tag = str(self.tag)
        host, scratch = GitHubDownloads.of(self.repository, tag), scratch_folder(cleanup)
        try:
            picked = fetch_served_folder(host, options.patterns, scratch, trust)
        except NoSumsError:
            return None
        if not has_signature(scratch, trust):
            return None
        listing = _list_download(scratch, picked, trust, options)
        return replace(listing, place=host.address, tag=self.release_tag(tag), left_out=_left_out(picked))


@dataclass(frozen=True)
class GitHubAssetTarget(VerifyTarget):
    """One asset of a release on GitHub, by its download address."""

    release: GitHubTarget
    name: str
    downloads = True
    has_files_to_pick = False

    @classmethod
    def parse(cls, argument: str) -> Self | None:
        """Take REPOSITORY/releases/download/TAG/NAME, and REPOSITORY/releases/latest/download/NAME."""
        if "://" not in argument or argument.endswith("/"):
            return None
        match = _ASSET.fullmatch(_valid_url(argument))
        release = match and GitHubTarget.parse(match["folder"])
        if not (match and release):
            return None
        return cls(release, _valid_name(match["name"]))

    @property
    def place(self) -> str:
        """The repository's address."""
        return self.release.place

    def list_files(self, trust: Trust, options: VerifyOptions, cleanup: ExitStack) -> FileListing:
        """Download the asset with its evidence. The API is asked only if no signature has a usual name."""
        from relkit.hosts.github import GitHubHost
        from relkit.hosts.github_downloads import GitHubDownloads
        from relkit.hosts.web import WebHost
        from relkit.verify.targets.fetching import fetch_listed_files, fetch_served_file, has_signature

        repository, tag = self.named_release()
        scratch = scratch_folder(cleanup)
        downloads = WebHost(f"{repository.url}/releases/latest/download")
        if tag:
            downloads = GitHubDownloads.of(repository, tag)
        is_served = fetch_served_file(downloads, self.name, scratch, trust)

        if not (is_served and (options.bundle or has_signature(scratch, trust))):
            host, scratch = GitHubHost.of(repository, tag), scratch_folder(cleanup)
            if self.name not in host.list_files():
                raise IncompleteError(
                    f"{host.address} has no asset {self.name}; for a tag, end the address in /"
                )
            fetch_listed_files(host, host.list_files(), [self.name], scratch)
            tag = host.tag
        listing = replace(
            _list_download(scratch, frozenset([self.name]), trust, options), place=downloads.address
        )
        if tag is None:
            return listing  # Only the API says which tag is the latest.
        return replace(listing, tag=self.release.release_tag(tag))

    def named_release(self) -> tuple[Repository, str | None]:
        """Return the repository and the tag."""
        return self.release.named_release()


@dataclass(frozen=True)
class WebTarget(VerifyTarget):
    """A served folder: its checksum file, what that lists, and the signatures. Or one file of it."""

    url: str
    downloads = True

    @classmethod
    def parse(cls, argument: str) -> Self | None:
        """Take any URL."""
        if "://" not in argument:
            return None
        return cls(_valid_url(argument))

    @property
    def place(self) -> str:
        """The address."""
        return self.url

    def list_files(self, trust: Trust, options: VerifyOptions, cleanup: ExitStack) -> FileListing:
        """Download and list the files. An address with no checksum file below it may be that of a file."""
        from relkit.hosts.download import NoSumsError
        from relkit.hosts.web import WebHost
        from relkit.verify.targets.fetching import fetch_served_file, fetch_served_folder

        folder_url, scratch = self.url, scratch_folder(cleanup)
        try:
            picked = fetch_served_folder(WebHost(folder_url), options.patterns, scratch, trust)
        except NoSumsError:
            folder_url, _, last_part = self.url.rpartition("/")
            if options.patterns or folder_url.endswith("/") or not names.is_flat(name := unquote(last_part)):
                raise
            if not fetch_served_file(WebHost(folder_url), name, scratch, trust):
                raise
            picked = frozenset([name])
        listing = _list_download(scratch, picked, trust, options)
        listing = replace(listing, place=folder_url, left_out=_left_out(picked))

        # An address that ends in a version asks for it, or an old release could be served in its place.
        # A lone number, as in /v1, is more often that of an API.
        version = version_named_by(unquote(folder_url.rpartition("/")[2]))
        if version and len(version.numbers) > 1 and isinstance(listing, RelkitRelease):
            return replace(listing, implied_version=version)
        return listing


def _list_download(
    folder: Path, picked: frozenset[str] | None, trust: Trust, options: VerifyOptions
) -> FileListing:
    if picked is None:
        return list_folder(folder, trust, may_hold_litter=False)
    return list_selection(folder, picked, trust, has_named_bundle=options.bundle is not None, kept_names=True)


def _left_out(picked: frozenset[str] | None) -> tuple[str, ...]:
    """Say what was not seen of a whole release that was fetched by its checksum file."""
    if picked is None:
        return ("files that the host serves and no checksum file lists",)
    return ()


def _valid_url(argument: str) -> str:
    url = argument.partition("#")[0].rstrip("/")
    if not _WEB_ADDRESS.fullmatch(url):
        raise UsageError(f"{url!r} is not a web address")
    if not is_secure(url):
        raise UsageError(f"{url} is neither HTTPS nor on loopback")
    if "?" in url or "@" in url.split("/")[2]:
        raise UsageError(
            "a release's URL is that of a folder or a file, with no query, user name or password"
        )
    return url


def _valid_tag(name: str) -> str:
    if not name.isprintable() or ".." in name or " " in name:
        raise UsageError(f"{name!r} is not a tag's name")
    return name


def _valid_name(escaped: str) -> str:
    name = unquote(escaped)
    if not names.is_flat(name):
        raise UsageError(f"{name!r} is not an asset's name")
    return name
