"""The errors that reach a user. Each message names the cause and, where it can, what to do next."""


class RelkitError(Exception):
    exit_code: int


class CheckError(RelkitError):
    """Something was checked and found wrong."""

    exit_code = 1


class UsageError(RelkitError):
    """The command line or the config is wrong."""

    exit_code = 2


class InputError(UsageError):
    """A file is missing, malformed or past a limit. A check turns this into a result of its own."""


class IncompleteError(RelkitError):
    """The work could not be finished: a build script, a program or the network failed.

    A transient fault may go away by itself, so `retry` tries again after one.
    """

    exit_code = 3

    def __init__(self, message: str, *, is_transient: bool = False) -> None:
        super().__init__(message)
        self.is_transient = is_transient


class TimeLimitError(IncompleteError):
    """A program was still running at its time limit, and was ended."""


class LaterSchemaError(IncompleteError):
    """A stored file is in a format that only a later relkit can read."""

    def __init__(self, source: str, schema: int) -> None:
        super().__init__(f"{source} has schema {schema}, from a later relkit; upgrade relkit")
