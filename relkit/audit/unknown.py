"""The answer to a look-up that did not succeed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Unknown:
    reason: str
