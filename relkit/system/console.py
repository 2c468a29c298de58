"""All that relkit prints: results on stdout, progress on stderr, and never a secret."""

import re
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from functools import cache, partial
from typing import TYPE_CHECKING

from relkit.system.secrets import mask_secrets, scrub

if TYPE_CHECKING:
    from rich.progress import Progress


class Verbosity(IntEnum):
    QUIET = 0
    NORMAL = 1
    VERBOSE = 2


verbosity = Verbosity.NORMAL

_UNPRINTABLE = re.compile("[\x00-\x08\x0a-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# The Actions runner obeys `::name` at the start of a line, and `##[name]` anywhere in one.
_WORKFLOW_COMMAND = re.compile(r"^\s*:(?=:)|##(?=\[)")
_bars_lock = threading.Lock()


def printable(line: str) -> str:
    """Turn untrusted text into one line that can steer neither a terminal nor the Actions runner."""
    escaped = _UNPRINTABLE.sub(lambda match: match[0].encode("unicode_escape").decode(), line)
    return _WORKFLOW_COMMAND.sub(r"\g<0> ", escaped)


def result(text: str) -> None:
    """Print to stdout. The caller has escaped `text` as its format needs."""
    print(scrub(text), flush=True)


def exact_result(text: str) -> None:
    """Print text of the user's own files to stdout, such as a diff. Only real secrets are masked."""
    print(mask_secrets(text), flush=True)


def say(message: str) -> None:
    """Print progress, unless that is hidden by --quiet."""
    if verbosity >= Verbosity.NORMAL:
        _to_stderr(message)


def detail(message: str) -> None:
    """Print a detail, but only with --verbose."""
    if verbosity >= Verbosity.VERBOSE:
        _to_stderr(message)


def warn(message: str) -> None:
    """Print a warning, even with --quiet."""
    _to_stderr(f"warning: {message}")


def error(message: str) -> None:
    """Print why the command stopped."""
    _to_stderr(f"error: {message}")


@contextmanager
def byte_progress(label: str, total: int | None) -> Iterator[Callable[[int], None]]:
    """Yield a function that counts bytes done; on a terminal it moves a bar. Safe in threads."""
    if verbosity < Verbosity.NORMAL or not sys.stderr.isatty():
        yield lambda _count: None
        return
    with _bars_lock:
        bars = _bars()
        task = bars.add_task(printable(scrub(label)), total=total)
        bars.start()
    try:
        yield partial(bars.advance, task)
    finally:
        with _bars_lock:
            bars.remove_task(task)
            if not bars.tasks:
                bars.stop()


@cache
def _bars() -> "Progress":
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TextColumn

    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        DownloadColumn(),
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
    )


def _to_stderr(message: str) -> None:
    sys.stderr.write("".join(f"{printable(line)}\n" for line in re.split(r"\r?\n", scrub(message))))
    sys.stderr.flush()
