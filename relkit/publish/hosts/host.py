"""What every host does, and the refusals that they share."""

from collections.abc import Sequence
from typing import Protocol

from relkit.publish.verified import VerifiedRelease
from relkit.system.errors import CheckError


class Host(Protocol):
    def place(self, tag: str) -> str:
        """Where a person finds the release."""

    def has(self, tag: str) -> bool:
        """Whether a release is public under this tag."""

    def put(self, release: VerifiedRelease, *, dry_run: bool) -> VerifiedRelease:
        """Make the release public, whole or not at all. Returns it with the host's signatures."""


def require_tag_at(release: VerifiedRelease, commit: str | None) -> None:
    """`commit` is None where the tag does not exist."""
    manifest = release.manifest
    if commit not in (None, manifest.commit):
        raise CheckError(
            f"the tag {manifest.tag} points at {commit}, but the release was built from {manifest.commit}; "
            "build it from the tag, or release another version"
        )


def other_bytes(release: VerifiedRelease, place: str, files: Sequence[str]) -> CheckError:
    return CheckError(
        f"{release.version} is public at {place} with other bytes (at odds: {', '.join(files[:10])}). "
        "A published version never changes; release a new one"
    )
