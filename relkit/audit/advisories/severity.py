"""How severe an advisory is. CVSS 3 is scored here, since the `cvss` package is under the LGPL."""

import math
from bisect import bisect_right
from dataclasses import dataclass

from relkit.dependencies.shape import Table, table, tables, text

LEVELS = ("low", "medium", "high", "critical")
_LOWEST_SCORES = (0, 4, 7, 9)
_IMPACT = {"H": 0.56, "L": 0.22, "N": 0.0}
_WEIGHTS = {
    "AV": {"N": 0.85, "A": 0.62, "L": 0.55, "P": 0.2},
    "AC": {"L": 0.77, "H": 0.44},
    "UI": {"N": 0.85, "R": 0.62},
}
_PRIVILEGES_BY_SCOPE = {"U": {"N": 0.85, "L": 0.62, "H": 0.27}, "C": {"N": 0.85, "L": 0.68, "H": 0.5}}


@dataclass(frozen=True, order=True)
class Severity:
    """One of LEVELS, with the score where there is one."""

    rank: int
    score: float = 0

    def __str__(self) -> str:
        if self.score:
            return f"{LEVELS[self.rank]} {self.score}"
        return LEVELS[self.rank]

    def is_below(self, level: str) -> bool:
        """Tell whether it is milder than one of LEVELS."""
        return self.rank < LEVELS.index(level)


def severity_of(*parts: Table) -> Severity | None:
    """Return the highest that a record and its entries state, as a CVSS 3 vector or in a word."""
    found = []
    for part in parts:
        for stated in tables(part, "severity"):
            score = cvss3_score(text(stated, "score"))
            if score is not None:
                found.append(Severity(bisect_right(_LOWEST_SCORES, score) - 1, score))
        for key in ("database_specific", "ecosystem_specific"):
            word = str(table(part, key).get("severity")).lower().replace("moderate", "medium")
            if word in LEVELS:
                found.append(Severity(LEVELS.index(word)))
    return max(found, default=None)


def cvss3_score(vector: str) -> float | None:
    """Return the base score, by section 7 of the CVSS 3.1 specification."""
    metrics = dict(part.partition(":")[::2] for part in vector.split("/"))
    if metrics.get("CVSS") not in ("3.0", "3.1"):
        return None
    try:
        ease = math.prod(weights[metrics[name]] for name, weights in _WEIGHTS.items())
        exploitability = 8.22 * ease * _PRIVILEGES_BY_SCOPE[metrics["S"]][metrics["PR"]]
        harm = 1 - math.prod(1 - _IMPACT[metrics[name]] for name in "CIA")
    except KeyError:
        return None
    impact, scope_factor = 6.42 * harm, 1.0
    if metrics["S"] == "C":
        impact, scope_factor = 7.52 * (harm - 0.029) - 3.25 * (harm - 0.02) ** 15, 1.08
    if impact <= 0:
        return 0.0
    score = min(scope_factor * (impact + exploitability), 10)
    return math.ceil(round(score * 100_000) / 10_000) / 10
