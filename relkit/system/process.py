"""Child processes: argument lists, a time limit, and no secrets unless the caller passes one."""

import os
import shlex
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from relkit.system import console
from relkit.system.errors import IncompleteError, TimeLimitError
from relkit.system.files import MIB
from relkit.system.secrets import environment_without_secrets

LOG_LIMIT = 4 * MIB

_running: set["_ProcessTree"] = set()


@dataclass(frozen=True)
class Finished:
    """What a program left when it ended."""

    code: int
    stdout: bytes
    stderr: bytes

    @property
    def output(self) -> str:
        """All that the program printed, for a message."""
        return (self.stdout + self.stderr).decode(errors="replace").strip()


def find_program(name: str, search_path: str | None = None) -> str | None:
    """Find a program in the folders that PATH, or `search_path`, names by their full path.

    Windows and `shutil.which` look in the current folder first, and a relative entry of PATH leads
    there too. That folder may be a stranger's checkout.
    """
    if search_path is None:
        search_path = os.environ.get("PATH", os.defpath)
    folders = [Path(entry.strip('"')) for entry in search_path.split(os.pathsep)]
    for folder in filter(Path.is_absolute, folders):
        for file_name in _file_names_of_program(name):
            if os.path.isfile(folder / file_name) and os.access(folder / file_name, os.X_OK):  # noqa: PTH113
                return str(folder / file_name)
    return None


def _file_names_of_program(name: str) -> list[str]:
    if sys.platform == "win32":
        endings = os.environ.get("PATHEXT", ".COM;.EXE;.BAT;.CMD").lower().strip(";").split(";")
        if Path(name).suffix.lower() not in endings:
            return [name + ending for ending in endings]
    return [name]


def run(
    command: Sequence[str | Path],
    *,
    timeout: float,
    cwd: Path | None = None,
    env: Mapping[str, str | None] | None = None,
    stdin: bytes = b"",
    merge_output: bool = False,
) -> Finished:
    """Run a program to its end. `env` changes an environment that holds no secrets; None unsets.

    With `merge_output`, stdout is the end of a log of both streams.
    Raises IncompleteError if it cannot start or runs out of time; the caller judges its exit code.
    """
    arguments = [str(part) for part in command]
    console.detail(f"running {shlex.join(arguments)}")
    variables = {**environment_without_secrets(), **(env or {})}
    program = arguments[0] if os.path.dirname(arguments[0]) else find_program(arguments[0])  # noqa: PTH120
    if program is None:
        raise IncompleteError(f"cannot run {arguments[0]}: it is not on PATH")
    # Files, not pipes: a daemon that the program leaves behind would hold a pipe open for ever.
    with tempfile.TemporaryFile() as given, tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
        given.write(stdin)
        given.seek(0)
        with _started(
            [program, *arguments[1:]],
            name=arguments[0],
            cwd=cwd,
            env={name: value for name, value in variables.items() if value is not None},
            stdin=given,
            stdout=out,
            stderr=out if merge_output else err,
        ) as child:
            in_time = _wait(child, timeout)
        out.seek(max(0, out.seek(0, os.SEEK_END) - LOG_LIMIT) if merge_output else 0)
        err.seek(0)
        finished = Finished(child.leader.returncode, out.read(), err.read())
    if not in_time:
        raise TimeLimitError(
            f"{arguments[0]} was stopped at its time limit of {timeout:g} s\n{finished.output}".strip()
        )
    return finished


def end_all() -> None:
    """End the programs that other threads are waiting for."""
    for child in list(_running):
        child.end()


@contextmanager
def _started(command: list[str], name: str, **options: Any) -> Iterator["_ProcessTree"]:
    """Start a program, and end it with all that it started if the block is interrupted."""
    child = None
    try:
        with _interruptions_postponed():
            try:
                child = _ProcessTree(command, **options)
            except OSError as error:
                raise IncompleteError(f"cannot run {name}: {error.strerror}") from error
            _running.add(child)
        yield child
    except BaseException:
        if child:
            child.end()
            child.wait()
        raise
    finally:
        _running.discard(child)


@contextmanager
def _interruptions_postponed() -> Iterator[None]:
    """Raise a KeyboardInterrupt only after the block. Within `Popen` it would lose a running program."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    received: list[int] = []
    interrupting = [
        number for number in signal.valid_signals() if signal.getsignal(number) is signal.default_int_handler
    ]
    try:
        for number in interrupting:
            signal.signal(number, lambda arrived, _frame: received.append(arrived))
        yield
    finally:
        for number in interrupting:
            signal.signal(number, signal.default_int_handler)
        if received:
            raise KeyboardInterrupt


def _wait(child: "_ProcessTree", timeout: float) -> bool:
    """Wait for a program, and tell whether it ended within its time limit."""
    late = threading.Event()

    def end_late() -> None:
        late.set()
        child.end()

    # A timer, since `wait(timeout)` polls, which slows every short git call.
    timer = threading.Timer(timeout, end_late)
    try:
        timer.start()
        child.wait()
    finally:
        timer.cancel()
    return not late.is_set()


if sys.platform == "win32":
    from relkit.system import windows

    class _ProcessTree:
        """A program and all that it starts, held in a job object."""

        def __init__(self, command: list[str], **options: Any) -> None:
            self._job = windows.JobObject()
            self.leader = subprocess.Popen(command, creationflags=windows.CREATE_SUSPENDED, **options)
            try:
                self._job.adopt(self.leader.pid)
            except BaseException:
                self.leader.kill()
                raise

        def wait(self) -> None:
            # In short spells, since Python sees Ctrl-C only between them.
            while self.leader.returncode is None:
                with suppress(subprocess.TimeoutExpired):
                    self.leader.wait(0.2)

        def end(self) -> None:
            self._job.end()

else:

    class _ProcessTree:
        """A program and all that it starts, held in a process group."""

        def __init__(self, command: list[str], **options: Any) -> None:
            self.leader = subprocess.Popen(command, start_new_session=True, **options)

        def wait(self) -> None:
            self.leader.wait()

        def end(self) -> None:
            import psutil

            # Both ways: ninja's children leave the process group, and an orphan leaves the tree.
            descendants: list[psutil.Process] = []
            with suppress(psutil.Error):
                descendants = psutil.Process(self.leader.pid).children(recursive=True)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.leader.pid, signal.SIGKILL)
            for descendant in descendants:
                with suppress(psutil.Error):
                    descendant.kill()
