"""Where the install files of a private repository may send the user's token."""

from dataclasses import dataclass

from relkit.model.manifest import Manifest
from relkit.model.repository import Repository
from relkit.system.urls import GITHUB


@dataclass(frozen=True)
class PrivateAccess:
    """The addresses on the repository's own GitHub that take a token."""

    host: str
    is_enterprise: bool
    api: str
    """The API's root, with a final slash."""
    releases: str
    """The repository's releases in the API."""
    raw_files: str
    """Where the files of a channel repository are served, with a final slash."""


def private_access(manifest: Manifest) -> PrivateAccess | None:
    """Return the addresses, or None if the repository is public."""
    if not manifest.private:
        return None
    repository = Repository.parse(manifest.repository)
    server = repository.server
    api, raw_files = f"{server}/api/v3/", f"{server}/raw/"
    if server == GITHUB:
        raw_files = "https://raw.githubusercontent.com/"
    if server == GITHUB or server.endswith(".ghe.com"):
        api = server.replace("://", "://api.") + "/"
    return PrivateAccess(
        host=server.partition("://")[2],
        is_enterprise=server != GITHUB,
        api=api,
        releases=f"{api}repos/{repository.path}/releases",
        raw_files=raw_files,
    )


def is_hosted_in_repository(manifest: Manifest) -> bool:
    """Tell whether the release's files are those of a release on GitHub."""
    return manifest.url.lower().startswith(f"{manifest.repository}/releases/download/".lower())
