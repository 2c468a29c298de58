"""Where a release's files are kept. A host moves bytes, and knows nothing of whether to trust them."""

from relkit.hosts.folder import FolderHost
from relkit.hosts.github import GitHubHost
from relkit.hosts.host import Host
from relkit.hosts.web import WebHost
from relkit.system.errors import UsageError

# The first kind that takes an address gets it.
HOSTS: tuple[type[Host], ...] = (
    GitHubHost,
    WebHost,
    FolderHost,
)


def host_at(address: str) -> Host:
    """Return the host of the release at a web address or path. Nothing is asked of it yet."""
    for kind in HOSTS:
        if host := kind.at(address):
            return host
    raise UsageError(f"{address} is neither a folder, nor HTTPS, nor on loopback")
