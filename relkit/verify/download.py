"""Downloads, until their caller uses `hosts`."""

from pathlib import Path

from relkit.hosts.download import download_listed
from relkit.hosts.github import GitHubHost
from relkit.hosts.web import WebHost
from relkit.model.repository import Repository


def download_from_url(url: str, folder: Path) -> None:
    """Download a served release."""
    download_listed(WebHost(url), folder)


def download_from_github(repository: Repository, tag: str, folder: Path) -> None:
    """Download a release on GitHub."""
    download_listed(GitHubHost.of(repository, tag), folder)
