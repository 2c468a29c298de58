"""HTTP with bounded retries and sizes. Credentials never follow a redirect, and HTTPS never becomes HTTP."""

import io
import os
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO

import httpx

from relkit.system import console
from relkit.system.errors import IncompleteError, InputError, UsageError
from relkit.system.files import MIB, atomic_file, format_size, open_regular
from relkit.system.parsing import parse_json
from relkit.system.urls import is_secure

ATTEMPTS = 4
LONGEST_WAIT = 300
MOST_REDIRECTS = 10
REPLY_LIMIT = 32 * MIB
_STALL_SECONDS = 60


class HttpError(IncompleteError):
    """A request that did not succeed. `status` is None where no whole reply came."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status

    @property
    def is_passing(self) -> bool:
        return self.status is None or _is_passing(self.status)


@dataclass(frozen=True)
class Reply:
    url: str
    status: int
    headers: httpx.Headers
    body: bytes
    next_page: str | None

    def json(self) -> Any:
        try:
            return parse_json(self.body, f"the reply from {self.url}")
        except InputError as error:
            raise HttpError(str(error)) from error

    def require_success(self) -> "Reply":
        if not httpx.codes.is_success(self.status):
            said = " ".join(self.body[:300].decode(errors="replace").split())
            raise HttpError(f"{self.url} answered {self.status} {said}".strip(), self.status)
        return self


def request(
    method: str,
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    json: object = None,
    upload: Path | None = None,
    limit: int = REPLY_LIMIT,
    repeatable: bool = True,
) -> Reply:
    """The server's last reply, whatever its status.

    A request that is not `repeatable` is sent again only after a rate limit, since that had no effect.
    """

    def attempt() -> Reply:
        with ExitStack() as stack:
            content = stack.enter_context(open_regular(upload)) if upload else None
            first = _client().build_request(method, url, headers=headers, json=json, content=content)
            return _read(stack.enter_context(_send(first)), url, limit)

    return _with_retries(attempt, url, repeatable)


def download(url: str, destination: Path, *, limit: int, headers: Mapping[str, str] | None = None) -> None:
    """Write `destination` whole or not at all. Raises HttpError, with its status, unless the reply is 200."""

    def attempt() -> Reply:
        # Raw bytes, since some servers label a .tar.gz as gzip-encoded.
        first = _client().build_request(
            "GET", url, headers={**(headers or {}), "Accept-Encoding": "identity"}
        )
        with _send(first) as response:
            if response.status_code != httpx.codes.OK:
                return _read(response, url, REPLY_LIMIT)
            size = _announced_size(response)
            with atomic_file(destination) as file, console.byte_progress(destination.name, size) as advance:
                _copy(response, response.iter_raw(), file, url, limit, advance)
            return Reply(url, response.status_code, response.headers, b"", None)

    reply = _with_retries(attempt, url, repeatable=True).require_success()
    if reply.status != httpx.codes.OK:
        raise HttpError(f"{url} answered {reply.status}, not the whole file", reply.status)


def pause_before_retry(failures: int) -> None:
    """Wait twice as long after each failure, starting from RELKIT_RETRY_DELAY seconds."""
    try:
        time.sleep(float(os.environ.get("RELKIT_RETRY_DELAY") or 1) * 2 ** (failures - 1))
    except (ValueError, OverflowError) as error:
        raise UsageError("RELKIT_RETRY_DELAY must be a number of seconds") from error


@cache
def _client() -> httpx.Client:
    return httpx.Client(timeout=httpx.Timeout(_STALL_SECONDS, connect=15), headers={"User-Agent": "relkit"})


def _with_retries(attempt: Callable[[], Reply], url: str, repeatable: bool) -> Reply:
    tries = 0
    while True:
        tries += 1
        try:
            reply = attempt()
        except (httpx.InvalidURL, UnicodeError) as error:
            raise UsageError(f"cannot ask {url}: {error}") from error
        except httpx.HTTPError as error:
            if tries == ATTEMPTS or not repeatable:
                raise HttpError(f"cannot reach {url}: {str(error) or type(error).__name__}") from error
        else:
            wait = _rate_limit_wait(reply)
            passing = repeatable and _is_passing(reply.status)
            if tries == ATTEMPTS or (wait is None and not passing):
                return reply
            _wait_out(wait or 0, reply)
        console.detail(f"asking {url} again")
        pause_before_retry(tries)


def _is_passing(status: int) -> bool:
    return status >= 500 or status == httpx.codes.REQUEST_TIMEOUT


def _rate_limit_wait(reply: Reply) -> float | None:
    if reply.status not in (403, 429):
        return None
    if (after := reply.headers.get("retry-after", "")).isdecimal():
        return float(after)
    reset = reply.headers.get("x-ratelimit-reset", "")
    if reply.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(0.0, float(reset) - time.time())
    # GitHub may send no header with these, and asks for a minute's wait.
    if b"secondary rate limit" in reply.body:
        return 60
    return 0 if reply.status == 429 else None


def _wait_out(seconds: float, reply: Reply) -> None:
    if seconds > LONGEST_WAIT:
        raise HttpError(f"{reply.url} is rate-limited for {seconds:.0f} s more; try again then", reply.status)
    if seconds:
        console.say(f"Rate-limited; waiting {seconds:.0f} s")
        time.sleep(seconds)


@contextmanager
def _send(first: httpx.Request) -> Iterator[httpx.Response]:
    if not is_secure(str(first.url)):
        raise UsageError(f"{first.url} is neither HTTPS nor on loopback")
    console.detail(f"{first.method} {first.url}")
    current = first
    for _ in range(MOST_REDIRECTS + 1):
        response = _client().send(current, stream=True)
        following = response.next_request
        if following is None or first.method not in ("GET", "HEAD"):
            try:
                yield response
            finally:
                response.close()
            return
        response.close()
        if not is_secure(str(following.url)) or (current.url.scheme, following.url.scheme) == (
            "https",
            "http",
        ):
            raise HttpError(f"{first.url} redirects to an address that is not HTTPS")
        following.headers.pop("Authorization", None)
        current = following
    raise HttpError(f"{first.url} redirects more than {MOST_REDIRECTS} times")


def _announced_size(response: httpx.Response) -> int | None:
    length = response.headers.get("content-length", "")
    return int(length) if length.isdecimal() and response.request.method != "HEAD" else None


def _read(response: httpx.Response, url: str, limit: int) -> Reply:
    body = io.BytesIO()
    _copy(response, response.iter_bytes(), body, url, limit, lambda _count: None)
    next_page = response.links.get("next", {}).get("url")
    return Reply(url, response.status_code, response.headers, body.getvalue(), next_page)


def _copy(
    response: httpx.Response,
    chunks: Iterator[bytes],
    file: BinaryIO,
    url: str,
    limit: int,
    advance: Callable[[int], None],
) -> None:
    too_large = HttpError(f"{url} is larger than the limit of {format_size(limit)}")
    if (_announced_size(response) or 0) > limit:
        raise too_large
    for chunk in chunks:
        advance(file.write(chunk))
        if file.tell() > limit:
            raise too_large
