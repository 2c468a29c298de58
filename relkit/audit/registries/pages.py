"""Fetches one small page for each of many packages."""

from collections.abc import Callable, Iterable, Mapping
from typing import TypeVar

from relkit.audit.unknown import Unknown
from relkit.dependencies.shape import MalformedError
from relkit.system import http
from relkit.system.errors import UsageError
from relkit.system.parallel import parallel_map

Parsed = TypeVar("Parsed")


def fetch_pages(
    urls: Iterable[str], parse: Callable[[http.Reply], Parsed], headers: Mapping[str, str] | None = None
) -> dict[str, Parsed | Unknown]:
    """A host that stayed down through all retries is not asked again, or an outage would take hours."""
    down: dict[str, Unknown] = {}

    def fetch(url: str) -> Parsed | Unknown:
        host = "/".join(url.split("/")[:3])
        if host in down:
            return down[host]
        try:
            reply = http.request("GET", url, headers=headers)
        except (http.HttpError, UsageError) as error:
            return down.setdefault(host, Unknown(f"the look-up failed: {error}"))
        try:
            return parse(reply.require_success())
        except (http.HttpError, MalformedError) as error:
            failure = Unknown(f"the look-up failed: {error}")
            return down.setdefault(host, failure) if reply.status >= 500 else failure

    distinct = list(dict.fromkeys(urls))
    return dict(zip(distinct, parallel_map(fetch, distinct), strict=True))
