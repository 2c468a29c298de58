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
    # Collections during imports and at exit would take a third of a short run, and free next to nothing.
    gc.set_threshold(200_000)
    # A cancelled CI job then cleans up as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    code = run(sys.argv[1:])
    try:
        sys.stdout.flush()
    except OSError:
        # Or Python would complain on its way out, when it flushes again.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()
    return code


def run(arguments: Sequence[str]) -> int:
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


def _dispatch(arguments: Sequence[str]) -> int:
    """Not click's own `main`: that exits 1 on a closed pipe, which here means that a check failed."""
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
