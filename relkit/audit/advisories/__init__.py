"""Advisories from OSV, through its API or a downloaded database, and which versions they affect."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol

from relkit.audit.advisories.advisory import Advisory
from relkit.dependencies.dependency import Dependency


@dataclass(frozen=True)
class AdvisoryAnswer:
    """The advisories that affect one package."""

    advisories: Sequence[Advisory] = ()
    gap: str | None = None
    """Why there may be more."""


class AdvisoryService(Protocol):
    """A source of advisories."""

    @property
    def description(self) -> str:
        """How a report names it."""

    def look_up(self, dependencies: Sequence[Dependency]) -> Mapping[str, AdvisoryAnswer]:
        """Return an answer for each purl. A failure is a gap in the answers that it touches."""
