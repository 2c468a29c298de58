"""What a tag points at."""

from relkit.services.github.api import Api
from relkit.services.github.releases import Releases


def tag_commit(api: Api, tag: str) -> str | None:
    """Return the commit behind a tag, or None if there is no such tag."""
    return Releases(api).tag_commit(tag)
