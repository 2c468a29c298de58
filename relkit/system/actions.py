"""What the runner of GitHub Actions tells a job."""

import os

from relkit.system.urls import GITHUB


def home_server() -> str:
    """Return the server that the environment's tokens are for."""
    return (os.environ.get("GITHUB_SERVER_URL") or GITHUB).rstrip("/").lower()
