"""What the runner of GitHub Actions tells a job, and what a job tells it."""

import os
from pathlib import Path

from relkit.system.errors import UsageError
from relkit.system.urls import GITHUB


def home_server() -> str:
    """Return the server that the environment's tokens are for."""
    return (os.environ.get("GITHUB_SERVER_URL") or GITHUB).rstrip("/").lower()


def set_outputs(**values: str | bool) -> None:
    """Set outputs of the current step. Outside Actions this does nothing."""
    lines = []
    for name, value in values.items():
        text = str(value).lower() if isinstance(value, bool) else value
        if not text.isprintable():
            raise UsageError(f"the release's {name} holds a line break or a control character: {text!r}")
        lines.append(f"{name}={text}\n")
    if path := os.environ.get("GITHUB_OUTPUT"):
        with Path(path).open("a", encoding="utf-8", newline="\n") as file:
            file.write("".join(lines))
