"""Step outputs for GitHub Actions."""

import os
from pathlib import Path

from relkit.publish.verified import VerifiedRelease
from relkit.system.errors import UsageError


def release_outputs(release: VerifiedRelease) -> dict[str, str]:
    manifest = release.manifest
    return {"version": manifest.version, "tag": manifest.tag, "digest": release.digest, "url": manifest.url}


def set_outputs(**values: str | bool) -> None:
    """Does nothing outside Actions."""
    texts = {name: str(value).lower() if isinstance(value, bool) else value for name, value in values.items()}
    for name, text in texts.items():
        if not text.isprintable():
            raise UsageError(f"the release's {name} holds a line break or a control character: {text!r}")
    if path := os.environ.get("GITHUB_OUTPUT"):
        with Path(path).open("a", encoding="utf-8") as file:
            file.write("".join(f"{name}={text}\n" for name, text in texts.items()))
