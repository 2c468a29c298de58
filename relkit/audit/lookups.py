"""Asks a registry or a service for one small page about each of many packages."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

from relkit.dependencies.addresses import printable, without_tokens
from relkit.dependencies.shape import MalformedError
from relkit.system.errors import UsageError

if TYPE_CHECKING:
    from relkit.system.http import Reply

Parsed = TypeVar("Parsed")


@dataclass(frozen=True)
class FailedLookup:
    """Stands for an answer that could not be had."""

    reason: str


def fetch_pages(
    urls: Iterable[str], parse: Callable[["Reply"], Parsed], headers: Mapping[str, str] | None = None
) -> dict[str, Parsed | FailedLookup]:
    """Fetch and parse each page. A host that stays down is not asked again, which could take hours."""
    from relkit.system import http
    from relkit.system.parallel import parallel_map

    down: dict[str, FailedLookup] = {}

    def fetch(url: str) -> Parsed | FailedLookup:
        host = "/".join(url.split("/")[:3])
        if host in down:
            return down[host]
        try:
            reply = http.request("GET", url, headers=headers)
        except (http.HttpError, UsageError) as error:
            return down.setdefault(host, _failure(str(error), url))
        if not 200 <= reply.status < 300:
            # The body is not quoted, since a server may repeat the path in any spelling.
            failure = _failure(f"{printable(url)} answered {reply.status}", url)
            if reply.status >= 500:
                down.setdefault(host, failure)
            return failure
        try:
            return parse(reply)
        except (http.HttpError, MalformedError) as error:
            return _failure(str(error), url)

    distinct = list(dict.fromkeys(urls))
    return dict(zip(distinct, parallel_map(fetch, distinct), strict=True))


def _failure(cause: str, url: str) -> FailedLookup:
    return FailedLookup(f"the look-up failed: {without_tokens(cause, [url])}")
