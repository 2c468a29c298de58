"""The entry point, and the one path by which errors leave."""

import gc
import io
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress

import click

from relkit.cli.group import COMPLETION_VARIABLE, relkit
from relkit.system import console
from relkit.system.errors import IncompleteError, RelkitError

_INTERRUPTED = 130


def main() -> int:
    """Run the command line of this process, and return its exit code."""
    # Collections during imports and at exit would take a third of a short run, and free next to nothing.
    gc.set_threshold(200_000)
    _clean_up_on_signals()
    # On Windows a pipe would get the legacy code page and CRLF, which garble a report and break a diff.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding="utf-8", errors="backslashreplace", newline="\n")
    code = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:
        # Or Python would complain on its way out, when it flushes again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()
    return code


def run(arguments: Sequence[str]) -> int:
    """Run one command, and turn any error into a message and an exit code."""
    console.verbosity = console.Verbosity.NORMAL
    try:
        return _dispatch(arguments)
    except click.exceptions.Exit as error:
        return error.exit_code
    except click.ClickException as error:
        error.show()
        return error.exit_code
    except KeyboardInterrupt:
        return _fail("interrupted", _INTERRUPTED)
    except BrokenPipeError:
        return IncompleteError.exit_code
    except RelkitError as error:
        return _fail(str(error), error.exit_code)
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}", IncompleteError.exit_code)
    except Exception as error:
        if os.environ.get("RELKIT_DEBUG"):
            raise
        bug = f"a bug in relkit stopped it ({type(error).__name__}: {error})"
        return _fail(f"{bug}; please report it, with the traceback that RELKIT_DEBUG=1 shows", 3)


def _clean_up_on_signals() -> None:
    """Have a cancelled CI job or a closed terminal end the children and clean up, as Ctrl-C does."""
    for name in ("SIGTERM", "SIGHUP", "SIGQUIT", "SIGBREAK"):
        number = getattr(signal, name, None)
        # `nohup` starts a program with SIGHUP ignored.
        if number and signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)


def _dispatch(arguments: Sequence[str]) -> int:
    """Call the command. Click's own `main` exits 1 on a closed pipe, which would read as a failed check."""
    if instruction := os.environ.get(COMPLETION_VARIABLE):
        from click.shell_completion import shell_complete

        return shell_complete(relkit, {}, "relkit", COMPLETION_VARIABLE, instruction)
    with relkit.make_context("relkit", list(arguments)) as context:
        relkit.invoke(context)
    return 0


def _fail(message: str, code: int) -> int:
    with suppress(OSError):
        console.error(message)
    return code
