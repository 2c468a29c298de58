"""HTTP with bounds on retries, sizes and time.

Credentials and writes follow a redirect only within the API that the caller names, and HTTPS never
becomes HTTP.
"""

from __future__ import annotations

import io
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import cache
from http import HTTPStatus
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO

from relkit.system import console
from relkit.system.errors import IncompleteError, InputError, UsageError
from relkit.system.files import KIB, MIB, format_size, open_regular
from relkit.system.parallel import within
from relkit.system.parsing import parse_json
from relkit.system.retry import ATTEMPTS, retry
from relkit.system.staging import atomic_file
from relkit.system.urls import is_secure, proxy_for

# Slow to import, so only a command that connects does.
if TYPE_CHECKING:
    import httpx

LONGEST_WAIT = 300
MOST_REDIRECTS = 10
REPLY_LIMIT = 32 * MIB
# A server that falls silent is asked again. One that trickles is not, as it would only do the same.
STALL_SECONDS = 45
PACE_SECONDS = 60
LEAST_BYTES_AT_PACE = 60 * KIB
_CONNECT_SECONDS = 10
_MOVED = (HTTPStatus.MOVED_PERMANENTLY, HTTPStatus.TEMPORARY_REDIRECT, HTTPStatus.PERMANENT_REDIRECT)


class HttpError(IncompleteError):
    """A request that did not succeed. `status` is None where no whole reply came."""

    def __init__(self, message: str, status: int | None = None, *, is_transient: bool = False) -> None:
        super().__init__(message, is_transient=is_transient or _is_server_fault(status))
        self.status = status


class RateLimitError(HttpError):
    """The server put the request off, so it had no effect."""


@dataclass(frozen=True)
class Reply:
    """A whole reply, of any status."""

    url: str
    status: int
    headers: httpx.Headers
    body: bytes
    next_page: str | None

    def json(self) -> Any:
        """Parse the body. A broken one is the server's fault, not the user's."""
        try:
            return parse_json(self.body, f"the reply from {self.url}")
        except InputError as error:
            raise HttpError(str(error), is_transient=True) from error

    def require_success(self) -> Reply:
        """Return this reply if its status is 2xx, or raise an HttpError that quotes the server."""
        if 200 <= self.status < 300:
            return self
        said = " ".join(self.body[:300].decode(errors="replace").split())
        message = f"{self.url} answered {self.status} {said}".strip()
        if _rate_limit_wait(self) is not None:
            raise RateLimitError(message, self.status)
        raise HttpError(message, self.status)


def request(
    method: str,
    url: str,
    *,
    headers: Mapping[str, str] | None = None,
    json: object = None,
    upload: Path | BinaryIO | None = None,
    limit: int = REPLY_LIMIT,
    repeatable: bool = True,
    api_root: str | None = None,
) -> Reply:
    """Send a request, and return the server's last reply, whatever its status.

    A request that is not `repeatable` is sent again only after a rate limit, since that had no effect.
    A redirect to an address under `api_root` keeps the credentials, the method and the JSON.
    """

    def exchange() -> Reply:
        with ExitStack() as stack:
            content = stack.enter_context(open_regular(upload)) if isinstance(upload, Path) else upload
            if content:
                content.seek(0)
            transfer = _Transfer(url, limit, api_root, content)
            return transfer.run(method, headers or {}, json, transfer.read)

    return _with_retries(exchange, repeatable)


def download(
    url: str,
    destination: Path,
    *,
    limit: int,
    headers: Mapping[str, str] | None = None,
    api_root: str | None = None,
) -> None:
    """Write `destination` whole or not at all. Raises HttpError, with its status, unless the reply is 200."""
    # Raw bytes, since some servers label a .tar.gz as gzip-encoded.
    raw_headers = {**(headers or {}), "Accept-Encoding": "identity"}
    with atomic_file(destination) as file:

        def exchange() -> Reply:
            file.seek(0)
            file.truncate()
            transfer = _Transfer(url, limit, api_root)
            return transfer.run(
                "GET", raw_headers, None, lambda response: transfer.save(response, file, destination.name)
            )

        reply = _with_retries(exchange, repeatable=True).require_success()
        if reply.status != HTTPStatus.OK:
            raise HttpError(f"{url} answered {reply.status}, not the whole file", reply.status)


def _with_retries(exchange: Callable[[], Reply], repeatable: bool) -> Reply:
    """Repeat the exchange after a rate limit and, if it is repeatable, after a transient fault."""
    tries = count(1)

    def attempt() -> Reply:
        is_last = next(tries) == ATTEMPTS
        reply = exchange()
        if is_last:
            return reply
        wait = _rate_limit_wait(reply)
        if wait is not None:
            _wait_out(wait, reply)
            raise RateLimitError(f"{reply.url} is rate-limited", is_transient=True)
        if repeatable and _is_server_fault(reply.status):
            return reply.require_success()
        return reply

    if repeatable:
        return retry(attempt)
    return retry(attempt, after=RateLimitError)


def _is_server_fault(status: int | None) -> bool:
    return status is not None and (status >= 500 or status == HTTPStatus.REQUEST_TIMEOUT)


def _rate_limit_wait(reply: Reply) -> float | None:
    """Return the seconds that the server asks for, or None if the reply is no rate limit."""
    if reply.status not in (HTTPStatus.FORBIDDEN, HTTPStatus.TOO_MANY_REQUESTS):
        return None
    if (after := reply.headers.get("retry-after", "")).isdecimal():
        return float(after)
    reset = reply.headers.get("x-ratelimit-reset", "")
    if reply.headers.get("x-ratelimit-remaining") == "0" and reset.isdecimal():
        return max(0.0, float(reset) - time.time())
    # GitHub may send no header with these, and asks for a minute's wait.
    if b"secondary rate limit" in reply.body:
        return 60
    if reply.status == HTTPStatus.TOO_MANY_REQUESTS:
        return 0
    return None


def _wait_out(seconds: float, reply: Reply) -> None:
    if seconds > LONGEST_WAIT:
        raise RateLimitError(
            f"{reply.url} is rate-limited for {seconds:.0f} s more; try again then", reply.status
        )
    if seconds:
        console.say(f"Rate-limited; waiting {seconds:.0f} s")
        time.sleep(seconds)


class _Transfer:
    """One request with its redirects, given up if it is too large or too slow."""

    def __init__(self, url: str, limit: int, api_root: str | None, upload: BinaryIO | None = None) -> None:
        self._url = url
        self._limit = limit
        self._api_root = api_root
        self._upload = upload
        self._received = 0
        self._moved_at_last_look = 0

    def run(
        self, method: str, headers: Mapping[str, str], json: object, take: Callable[[httpx.Response], Reply]
    ) -> Reply:
        """Send the request, and hand the final response to `take`."""
        import httpx

        if not is_secure(self._url):
            raise UsageError(f"{self._url} is neither HTTPS nor on loopback")
        console.detail(f"{method} {self._url}")

        def exchange() -> Reply:
            client = _client(proxy_for(self._url))
            first = client.build_request(method, self._url, headers=headers, json=json, content=self._upload)
            with closing(self._follow_redirects(first)) as response:
                return take(response)

        try:
            return within(PACE_SECONDS, exchange, deserves_more_time=self._keeps_pace)
        except (httpx.InvalidURL, UnicodeError) as error:
            raise UsageError(f"cannot ask {self._url}: {error}") from error
        except httpx.HTTPError as error:
            cause = str(error) or type(error).__name__
            raise HttpError(f"cannot reach {self._url}: {cause}", is_transient=True) from error
        except TimeoutError as error:
            pace = f"{format_size(LEAST_BYTES_AT_PACE)} in {PACE_SECONDS:g} s"
            raise HttpError(f"gave up on {self._url}: it moves less than {pace}") from error

    def read(self, response: httpx.Response) -> Reply:
        """Take the response into memory."""
        body = io.BytesIO()
        for chunk in self._counted(response, response.iter_bytes()):
            body.write(chunk)
        next_page = response.links.get("next", {}).get("url")
        return Reply(self._url, response.status_code, response.headers, body.getvalue(), next_page)

    def save(self, response: httpx.Response, file: BinaryIO, label: str) -> Reply:
        """Take a 200 response into the file, and any other into memory."""
        if response.status_code != HTTPStatus.OK:
            self._limit = REPLY_LIMIT
            return self.read(response)
        with console.byte_progress(label, _announced_size(response)) as advance:
            for chunk in self._counted(response, response.iter_raw()):
                advance(file.write(chunk))
        return Reply(self._url, response.status_code, response.headers, b"", None)

    def _counted(self, response: httpx.Response, chunks: Iterator[bytes]) -> Iterator[bytes]:
        too_large = HttpError(f"{self._url} is larger than the limit of {format_size(self._limit)}")
        if (_announced_size(response) or 0) > self._limit:
            raise too_large
        for chunk in chunks:
            self._received += len(chunk)
            if self._received > self._limit:
                raise too_large
            yield chunk

    def _keeps_pace(self) -> bool:
        moved = self._received
        if self._upload:
            moved += self._upload.tell()
        gained, self._moved_at_last_look = moved - self._moved_at_last_look, moved
        return gained >= LEAST_BYTES_AT_PACE

    def _follow_redirects(self, first: httpx.Request) -> httpx.Response:
        """Send a request and those that it redirects to, and return the last response, still open."""
        current = first
        for _ in range(MOST_REDIRECTS + 1):
            response = _client(proxy_for(str(current.url))).send(current, stream=True)
            following = self._request_after(response)
            if following is None:
                return response
            response.close()
            leaves_https = current.url.scheme == "https" and following.url.scheme != "https"
            if leaves_https or not is_secure(str(following.url)):
                raise HttpError(f"{first.url} redirects to an address that is not HTTPS")
            current = following
        raise HttpError(f"{first.url} redirects more than {MOST_REDIRECTS} times")

    def _request_after(self, response: httpx.Response) -> httpx.Request | None:
        """Return the request that a redirect asks for, or None if the response is final."""
        import httpx

        sent, following = response.request, response.next_request
        if following is None:
            return None
        stays_in_api = self._is_in_api(sent.url) and self._is_in_api(following.url)
        if sent.method in ("GET", "HEAD"):
            if not stays_in_api:
                following.headers.pop("Authorization", None)
            return following
        if not stays_in_api or self._upload or response.status_code not in _MOVED:
            return None
        # httpx would turn a POST into a GET, whose success would pass for that of the write.
        return httpx.Request(
            sent.method, following.url, headers=sent.headers, content=sent.read(), extensions=sent.extensions
        )

    def _is_in_api(self, url: httpx.URL) -> bool:
        import httpx

        if self._api_root is None:
            return False
        root = httpx.URL(f"{self._api_root}/")
        return (url.scheme, url.netloc) == (root.scheme, root.netloc) and url.path.startswith(root.path)


@cache
def _client(proxy: str | None) -> httpx.Client:
    import httpx

    # With a transport of its own, httpx reads no proxy variable; it fails on usual values of NO_PROXY.
    try:
        transport = httpx.HTTPTransport(proxy=proxy)
    except ValueError as error:
        raise UsageError(f"cannot use the proxy {proxy}: {error}") from error
    timeout = httpx.Timeout(STALL_SECONDS, connect=_CONNECT_SECONDS)
    return httpx.Client(transport=transport, timeout=timeout, headers={"User-Agent": "relkit"})


def _announced_size(response: httpx.Response) -> int | None:
    length = response.headers.get("content-length", "")
    if length.isdecimal() and response.request.method != "HEAD":
        return int(length)
    return None
