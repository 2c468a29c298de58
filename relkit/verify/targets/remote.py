"""Published releases: on GitHub, or in a folder of any web server.

The hosts are slow to import, so only a target that is one of these does.
"""

import re
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import cache
from typing import Self
from urllib.parse import unquote

from relkit.model import names
from relkit.model.repository import Repository
from relkit.system.errors import UsageError
from relkit.system.urls import is_secure
from relkit.verify.listing import FileListing, ReleaseTag, VerifyOptions
from relkit.verify.targets.folder import list_folder
from relkit.verify.targets.target import VerifyTarget, scratch_folder
from relkit.verify.trust import Trust
from relkit.verify.trust.policy import repository_named, version_named_by

_SHORTHAND = re.compile(r"github:(?P<path>[^@/]+/[^@/]+)@(?P<tag>.+)")
_WEB_ADDRESS = re.compile(r"[A-Za-z]+://([\w.:@%~-]+|\[[0-9a-fA-F:]+\](:\d+)?)([/?]\S*)?")
_LATEST = re.compile(r"\w+://[^/]+/[^/]+/[^/]+/releases/latest(/download)?")


@dataclass(frozen=True)
class GitHubTarget(VerifyTarget):
    """Every asset of a release on GitHub."""

    repository: Repository
    tag: str | None
    """None stands for the latest release."""
    downloads = True

    @classmethod
    def parse(cls, argument: str) -> Self | None:
        """Take github:OWNER/REPO@TAG, and a release's page or download folder."""
        if argument.startswith("github:"):
            match = _SHORTHAND.fullmatch(argument)
            if match is None:
                raise UsageError(f"{argument!r} should be github:OWNER/REPO@TAG")
            return cls(repository_named(match["path"]), _valid_tag(match["tag"]))
        if "://" not in argument:
            return None
        from relkit.hosts.github import GitHubHost

        url = _valid_url(argument)
        host = GitHubHost.at(url)
        if host is None:
            return None
        if _LATEST.fullmatch(url):
            return cls(host.repository, None)
        return cls(host.repository, _valid_tag(host.tag))

    @property
    def place(self) -> str:
        """The repository's address."""
        return self.repository.url

    def list_files(self, trust: Trust, options: VerifyOptions, cleanup: ExitStack) -> FileListing:
        """Download and list the assets. They must be signed for the tag."""
        from relkit.hosts.download import download_all
        from relkit.hosts.github import GitHubHost

        host = GitHubHost.of(self.repository, self.tag)
        scratch = scratch_folder(cleanup)
        download_all(host, scratch)
        tag = ReleaseTag(host.tag, self.repository, cache(host.tag_commit))
        return replace(list_folder(scratch, trust, may_hold_litter=False), place=host.address, tag=tag)

    def named_release(self) -> tuple[Repository, str | None]:
        """Return the repository and the tag."""
        return self.repository, self.tag


@dataclass(frozen=True)
class WebTarget(VerifyTarget):
    """A served folder: its checksum file, what that lists, and the signatures."""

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
        """The folder's address."""
        return self.url

    def list_files(self, trust: Trust, options: VerifyOptions, cleanup: ExitStack) -> FileListing:
        """Download and list the files."""
        from relkit.hosts.download import download_all
        from relkit.hosts.web import WebHost

        scratch = scratch_folder(cleanup)
        download_all(WebHost(self.url), scratch, also=[names.further_signature(key.id) for key in trust.keys])
        listing = replace(list_folder(scratch, trust, may_hold_litter=False), place=self.url)

        # An address that ends in a version asks for it, or an old release could be served in its place.
        # A lone number, as in /v1, is more often that of an API.
        version = version_named_by(unquote(self.url.rpartition("/")[2]))
        if version and len(version.numbers) > 1 and names.MANIFEST in listing.present:
            return replace(listing, implied_version=version)
        return listing


def _valid_url(argument: str) -> str:
    url = argument.partition("#")[0].rstrip("/")
    if not _WEB_ADDRESS.fullmatch(url):
        raise UsageError(f"{url!r} is not a web address")
    if not is_secure(url):
        raise UsageError(f"{url} is neither HTTPS nor on loopback")
    if "?" in url or "@" in url.split("/")[2]:
        raise UsageError("a release's URL is that of a folder, with no query, user name or password")
    return url


def _valid_tag(name: str) -> str:
    if not name.isprintable() or ".." in name or " " in name:
        raise UsageError(f"{name!r} is not a tag's name")
    return name
