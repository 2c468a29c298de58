"""What is asked of a release, beyond who signed it."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from relkit.model.repository import Repository
from relkit.model.version import Version


@dataclass(frozen=True)
class Tag:
    name: str
    repository: Repository
    commit: Callable[[], str | None]
    """Asks the host, so it is called only where the name does not settle it."""


@dataclass(frozen=True)
class Request:
    version: Version | None = None
    bundle: Path | None = None
    source: Path | None = None
    """A clone in which to check the pins at the attested commit."""
    online: bool = False
    """Whether the check of pins may use the network."""
    tag: Tag | None = None
    """Set for a release that was downloaded from GitHub."""
