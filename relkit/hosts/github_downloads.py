"""The download folder of a release on GitHub, read without the API and so without its rate limit."""

import re
from pathlib import Path
from typing import Self
from urllib.parse import quote

from relkit.hosts.github import GitHubHost
from relkit.hosts.web import WebHost
from relkit.model.repository import Repository
from relkit.services.github.api import Api
from relkit.services.github.releases import Releases

_DOWNLOAD_FOLDER = re.compile(r"https?://[^/]+/[^/]+/[^/]+/releases/download/.+")


class GitHubDownloads(WebHost):
    """REPOSITORY/releases/download/TAG. Only a private repository's files are fetched through the API."""

    def __init__(self, repository: Repository, tag: str) -> None:
        super().__init__(f"{repository.url}/releases/download/{quote(tag)}")
        self.repository = repository
        self.tag = tag
        self._releases = Releases(Api.of(repository))
        self._through_api = GitHubHost(self._releases, tag)
        self._is_open_to_all = False

    @classmethod
    def of(cls, repository: Repository, tag: str) -> Self:
        """Return the download folder of a tag."""
        return cls(repository, tag)

    @classmethod
    def at(cls, address: str) -> Self | None:
        """Take a download folder on github.com, or on the environment's own server."""
        release = GitHubHost.at(address)
        if release is None or not _DOWNLOAD_FOLDER.fullmatch(address):
            return None
        return cls(release.repository, release.tag)

    def fetch(self, name: str, destination: Path, limit: int) -> bool:
        """Download one file. The web answers 404 for all of a private repository, even with a token."""
        if super().fetch(name, destination, limit):
            self._is_open_to_all = True
            return True
        if self._is_open_to_all or self._releases.api.token is None or not self._releases.is_private():
            return False
        return self._through_api.fetch(name, destination, limit)
