"""How severe an advisory is."""

from bisect import bisect_right
from dataclasses import dataclass
from functools import cache

from relkit.dependencies.shape import Table, table, tables, text

LEVELS = ("low", "medium", "high", "critical")
_LOWEST_SCORES = (0.0, 4.0, 7.0, 9.0)
_LONGEST_VECTOR = 300


@dataclass(frozen=True, order=True)
class Severity:
    """One of LEVELS, with the score where there is one."""

    rank: int
    score: float = 0

    def __str__(self) -> str:
        if self.score:
            return f"{LEVELS[self.rank]} {self.score}"
        return LEVELS[self.rank]

    @property
    def as_number(self) -> float:
        """The score, or else the lowest that has this level."""
        return self.score or _LOWEST_SCORES[self.rank] or 0.1

    def is_below(self, level: str) -> bool:
        """Tell whether it is milder than one of LEVELS."""
        return self.rank < LEVELS.index(level)


def severity_of(*parts: Table) -> Severity | None:
    """Return the highest that a record and its entries state, as a CVSS vector or in a word."""
    found = []
    for part in parts:
        for stated in tables(part, "severity"):
            score = cvss_score(text(stated, "score"))
            if score is not None:
                found.append(Severity(bisect_right(_LOWEST_SCORES, score) - 1, score))
        for key in ("database_specific", "ecosystem_specific"):
            word = str(table(part, key).get("severity")).lower().replace("moderate", "medium")
            if word in LEVELS:
                found.append(Severity(LEVELS.index(word)))
    return max(found, default=None)


@cache
def cvss_score(vector: str) -> float | None:
    """Return the score of a CVSS 2, 3 or 4 vector, or None if it is malformed."""
    import cvss  # type: ignore[import-untyped]

    scheme = {"CVSS:3": cvss.CVSS3, "CVSS:4": cvss.CVSS4}.get(vector[:6], cvss.CVSS2)
    try:
        return float(scheme(vector[:_LONGEST_VECTOR]).base_score)
    except cvss.CVSSError:
        return None
