"""`relkit --help` beside an interpreter that does nothing."""

import sys
from functools import partial
from pathlib import Path

from benchmarks.measure import RELKIT, Figure, cost, median_seconds, run


def measure(scratch: Path) -> list[Figure]:
    contenders = ([RELKIT, "--help"], [sys.executable, "-c", "pass"])
    ours, bare = median_seconds(*(partial(run, command, cwd=scratch) for command in contenders), rounds=30)
    return [cost("`relkit --help`", ours, "`python -c pass`", bare, at_most=8)]
