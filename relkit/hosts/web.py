"""A folder on any web server. It can be read, but neither listed nor written."""

from pathlib import Path
from typing import Self
from urllib.parse import quote

from relkit.hosts.host import Host, Upload
from relkit.model import names
from relkit.system import http
from relkit.system.errors import UsageError
from relkit.system.urls import is_secure

# Object stores answer 403 for what they lack.
_ABSENT = (403, 404, 410)


class WebHost(Host):
    """The release whose files are served under a URL."""

    def __init__(self, url: str) -> None:
        self.address = url.rstrip("/")

    @classmethod
    def at(cls, address: str) -> Self | None:
        """Take any address that is HTTPS, or on loopback."""
        if not is_secure(address):
            return None
        return cls(address)

    def is_public(self) -> bool:
        """Tell whether the sums are served."""
        return self.digest(names.SUMS) is not None

    def list_files(self) -> None:
        """Return None, since HTTP has no way to list a folder."""

    def fetch(self, name: str, destination: Path, limit: int) -> bool:
        """Download one file."""
        try:
            http.download(f"{self.address}/{quote(name)}", destination, limit=limit)
        except http.RateLimitError:
            raise
        except http.HttpError as error:
            if error.status in _ABSENT:
                return False
            raise
        return True

    def put(self, upload: Upload, *, dry_run: bool) -> bool:
        """Refuse, since each server has its own way to upload."""
        raise UsageError(f"relkit cannot upload to {self.address}; publish --to a folder, and upload that")
