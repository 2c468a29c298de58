"""Starts an installed program, and tells one that cannot run from one that only dislikes its arguments."""

import re
import shlex
import signal
from collections.abc import Sequence
from pathlib import Path

from relkit.release.script import run_command
from relkit.system import process
from relkit.system.errors import CheckError, IncompleteError, TimeLimitError

TEST_SECONDS = 300
START_SECONDS = 20
SHOWN_CHARACTERS = 2000

# Windows ends a program that crashes, or lacks a DLL, with a status from here on.
_FIRST_WINDOWS_FAULT = 0xC0000000
_LAST_WINDOWS_FAULT = 0xCFFFFFFF
# A launcher script passes on what its shell saw: not executable, not found, or 128 and a signal's number.
_SHELL_FAULTS = {126, 127, *(128 + number for number in (4, 5, 6, 7, 8, 9, 10, 11, 31))}
_CMD_NOT_FOUND = 9009
# These end with an ordinary exit code.
_FAULT_MESSAGE = re.compile(
    "|".join(
        (
            r"version [`']\w+_[0-9.]+' not found",  # glibc's loader
            r"(Failed to load|Error loading) Python|\[PYI-[0-9]+:ERROR\]",  # PyInstaller
            r"^(ModuleNotFoundError|ImportError): ",
            r"^Error: Cannot find module ",  # Node
            r"Could not find or load main class|Unable to access jarfile|UnsupportedClassVersionError",
            r"^goroutine [0-9]+ .*\[running",  # Go handles a crash itself
        )
    ),
    re.MULTILINE,
)


def require_test_passes(program: Path, arguments: Sequence[str], folder: Path) -> None:
    """Run a program with the arguments of `build.test`, and refuse any end but exit code 0."""
    purpose = f"`{shlex.join([program.name, *arguments])}`, from build.test,"
    try:
        run_command([str(program), *arguments], folder, {}, timeout=TEST_SECONDS, purpose=purpose)
    except IncompleteError as error:
        raise CheckError(str(error)) from error


def require_starts(program: Path, folder: Path) -> None:
    """Start a program with --version, and refuse only a crash or a loader error."""
    try:
        finished = process.run([program, "--version"], timeout=START_SECONDS, cwd=folder)
    except TimeLimitError:
        return  # It started, and may be a server that knows no such option.
    except IncompleteError as error:
        raise CheckError(f"{program.name} cannot start: {error}") from error
    if is_fault(finished):
        raise CheckError(f"{program.name} cannot start: with --version it {_describe_end(finished)}")


def is_fault(finished: process.Finished) -> bool:
    """Tell whether a program crashed, or could not be loaded."""
    code = finished.code
    if code < 0 or code in _SHELL_FAULTS or code == _CMD_NOT_FOUND:
        return True
    if _FIRST_WINDOWS_FAULT <= code <= _LAST_WINDOWS_FAULT:
        return True
    return code != 0 and _FAULT_MESSAGE.search(finished.output) is not None


def _describe_end(finished: process.Finished) -> str:
    end = f"exited with {finished.code}"
    if finished.code < 0:
        end = f"was ended by signal {-finished.code} ({signal.strsignal(-finished.code)})"
    elif finished.code >= _FIRST_WINDOWS_FAULT:
        end = f"exited with {finished.code:#x}"
    return f"{end}\n{finished.output[-SHOWN_CHARACTERS:]}".strip()
