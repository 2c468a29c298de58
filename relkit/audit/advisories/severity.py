"""How severe an advisory is. CVSS 3 is scored here, since the `cvss` package is under the LGPL."""

import math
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
    rank: int
    score: float = 0

    def __str__(self) -> str:
        return f"{LEVELS[self.rank]} {self.score}" if self.score else LEVELS[self.rank]

    def is_below(self, level: str) -> bool:
        return self.rank < LEVELS.index(level)


def severity_of(*parts: Table) -> Severity | None:
    """The highest that a record and its entries state, as a CVSS 3 vector or as the database's own word."""
    scores = (cvss3_score(text(each, "score")) for part in parts for each in tables(part, "severity"))
    stated = (
        table(part, key).get("severity")
        for part in parts
        for key in ("database_specific", "ecosystem_specific")
    )
    words = (word.lower().replace("moderate", "medium") for word in stated if isinstance(word, str))
    found = [
        *(
            Severity(sum(score >= low for low in _LOWEST_SCORES) - 1, score)
            for score in scores
            if score is not None
        ),
        *(Severity(LEVELS.index(word)) for word in words if word in LEVELS),
    ]
    return max(found, default=None)


def cvss3_score(vector: str) -> float | None:
    """The base score, by section 7 of the CVSS 3.1 specification."""
    metrics = dict(part.partition(":")[::2] for part in vector.split("/"))
    if metrics.get("CVSS") not in ("3.0", "3.1"):
        return None
    try:
        ease = math.prod(weights[metrics[name]] for name, weights in _WEIGHTS.items())
        exploitability = 8.22 * ease * _PRIVILEGES_BY_SCOPE[metrics["S"]][metrics["PR"]]
        harm = 1 - math.prod(1 - _IMPACT[metrics[name]] for name in "CIA")
    except KeyError:
        return None
    changed = metrics["S"] == "C"
    impact = 7.52 * (harm - 0.029) - 3.25 * (harm - 0.02) ** 15 if changed else 6.42 * harm
    if impact <= 0:
        return 0.0
    score = min((1.08 if changed else 1) * (impact + exploitability), 10)
    return math.ceil(round(score * 100_000) / 10_000) / 10
