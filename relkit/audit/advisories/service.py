"""What a source of advisories offers."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from relkit.audit.advisories.advisory import Advisory
from relkit.dependencies.dependency import Dependency


@dataclass(frozen=True)
class Answer:
    advisories: Sequence[Advisory] = ()
    gap: str | None = None
    """Why there may be more."""


class AdvisoryService(Protocol):
    @property
    def description(self) -> str: ...

    def look_up(self, dependencies: Sequence[Dependency]) -> Mapping[str, Answer]:
        """An answer for the purl of each. A failure is a gap in the answers that it touches."""
