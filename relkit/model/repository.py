"""A repository's web address."""

import re
from dataclasses import dataclass

from relkit.system.urls import GITHUB, is_secure

GITHUB_ISSUER = "https://token.actions.githubusercontent.com"

_ADDRESS = re.compile(r"(?P<server>https?://[A-Za-z0-9.:\[\]-]+)/(?P<path>[\w.~-]+(/[\w.~-]+)+)/?", re.ASCII)


@dataclass(frozen=True)
class Repository:
    """A repository on a server, such as https://github.com and acme/hello."""

    server: str
    path: str
    """OWNER/REPO"""

    @classmethod
    def parse(cls, url: str) -> "Repository":
        """Read a web address, or raise a ValueError that says how to write one."""
        match = _ADDRESS.fullmatch(url)
        if not match or not is_secure(url):
            raise ValueError("should be the repository's web address, such as https://github.com/acme/hello")
        return cls(match["server"].lower(), match["path"].removesuffix(".git"))

    @property
    def url(self) -> str:
        return f"{self.server}/{self.path}"


def actions_issuer(server: str) -> str:
    """Return who issues the identity tokens of a server's workflows."""
    if server == GITHUB:
        return GITHUB_ISSUER
    if server.endswith(".ghe.com"):
        return server.replace("https://", "https://token.actions.")
    return f"{server}/_services/token"
