"""Shares many files among processes, since parsing YAML holds the interpreter's lock."""

import signal
from collections.abc import Callable, Sequence

from relkit.model.report import Result
from relkit.system.parallel import cores

# Fewer files than this take less time than a process needs to start.
SMALLEST_BATCH = 250

ByFile = dict[str, list[Result]]


def in_batches(work: Callable[[Sequence[str]], ByFile], files: Sequence[str]) -> list[Result]:
    """The results of `files` in their order, then those of the files that they call, each file once."""
    count = min(cores(), len(files) // SMALLEST_BATCH)
    if count < 2:
        batches = [work(files)]
    else:
        from concurrent.futures import ProcessPoolExecutor

        # Ctrl-C is the parent's to report.
        with ProcessPoolExecutor(
            count, initializer=signal.signal, initargs=(signal.SIGINT, signal.SIG_IGN)
        ) as pool:
            batches = list(pool.map(work, (files[start::count] for start in range(count))))
    by_file = {file: results for batch in batches for file, results in batch.items()}
    return [result for file in (*files, *sorted(by_file.keys() - files)) for result in by_file[file]]
