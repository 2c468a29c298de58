"""Work in threads that stops at the first error or Ctrl-C."""

import os
import sys
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from relkit.system import process

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

NETWORK_WORKERS = 8


def cores() -> int:
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def parallel_map(
    work: Callable[[Item], Outcome], items: Iterable[Item], *, workers: int = NETWORK_WORKERS
) -> list[Outcome]:
    """The outcomes, in the order of the items."""
    with ThreadPoolExecutor(workers) as pool:
        try:
            return list(pool.map(work, items))
        except KeyboardInterrupt:
            pool.shutdown(wait=False, cancel_futures=True)
            process.end_all()
            raise
