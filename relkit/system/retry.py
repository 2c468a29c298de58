"""The one retry loop."""

import os
import time
from collections.abc import Callable
from typing import TypeVar

from relkit.system import console
from relkit.system.errors import IncompleteError, UsageError

ATTEMPTS = 4

Outcome = TypeVar("Outcome")


def retry(
    attempt: Callable[[], Outcome],
    *,
    attempts: int = ATTEMPTS,
    after: type[IncompleteError] = IncompleteError,
) -> Outcome:
    """Call `attempt` until it raises no transient error of the type `after`, and return its outcome.

    The last attempt's error is raised as it is. The pause doubles after each failure.
    """
    for failures in range(attempts - 1):
        try:
            return attempt()
        except after as error:
            if not error.is_transient:
                raise
            console.detail(f"trying again after: {error}")
        _pause(failures)
    return attempt()


def _pause(earlier_failures: int) -> None:
    try:
        time.sleep(float(os.environ.get("RELKIT_RETRY_DELAY") or 1) * 2**earlier_failures)
    except (ValueError, OverflowError) as error:
        raise UsageError("RELKIT_RETRY_DELAY must be a number of seconds") from error
