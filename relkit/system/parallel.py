"""Work in threads that stops at the first error or Ctrl-C, and waits that end."""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from typing import TypeVar

from relkit.system import process

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")

NETWORK_WORKERS = 8


def cores() -> int:
    """Count the cores that this process may use."""
    if sys.platform == "linux":
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def parallel_map(
    work: Callable[[Item], Outcome], items: Iterable[Item], *, workers: int = NETWORK_WORKERS
) -> list[Outcome]:
    """Do the work for each item, and return the outcomes in the order of the items."""
    with ThreadPoolExecutor(workers) as pool:
        try:
            return list(pool.map(work, items))
        except KeyboardInterrupt:
            pool.shutdown(wait=False, cancel_futures=True)
            process.end_all()
            raise


def within(
    seconds: float, work: Callable[[], Outcome], *, deserves_more_time: Callable[[], bool] = lambda: False
) -> Outcome:
    """Do the work, or raise TimeoutError once `seconds` have passed and it deserves no more time.

    A socket's own timeout starts anew with every byte, so it never ends a wait for a server that
    trickles. Work that runs out of time is left behind in a thread that ends with the process.
    """
    future: Future[Outcome] = Future()

    def work_and_report() -> None:
        try:
            future.set_result(work())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=work_and_report, daemon=True).start()
    while wait([future], seconds).not_done:
        if not deserves_more_time():
            raise TimeoutError(f"gave up after {seconds:g} s")
    return future.result()
