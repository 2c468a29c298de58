"""Which Sigstore is used, and how the sigstore package reaches it."""

import io
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from relkit.system.errors import IncompleteError
from relkit.system.parallel import within
from relkit.system.urls import proxy_for

if TYPE_CHECKING:
    from sigstore.models import ClientTrustConfig

Answer = TypeVar("Answer")

PUBLIC_TUF_URL = "https://tuf-repo-cdn.sigstore.dev"
CONFIG_VARIABLE = "RELKIT_SIGSTORE_CONFIG"
# Each is a few small requests, but a log may hold its reply back for most of a minute.
TUF_SECONDS = 90
SIGNING_SECONDS = 240


def private_config_path() -> Path | None:
    """Return the client trust config of a private Sigstore, or None where the public one is used."""
    name = os.environ.get(CONFIG_VARIABLE)
    if not name:
        return None
    return Path(name)


@contextmanager
def deferring_models() -> Iterator[None]:
    """Have the pydantic models that are defined in the block built on first use.

    The sigstore package defines hundreds and verifying uses a few; building all takes a fifth of a run.
    """
    from pydantic import BaseModel

    with _replaced(BaseModel, "model_config", {**BaseModel.model_config, "defer_build": True}):
        yield


def fetch_public_config() -> "ClientTrustConfig":
    """Refresh public Sigstore's root and services through TUF. Raises IncompleteError."""
    with deferring_models():
        from sigstore.errors import Error
        from sigstore.models import ClientTrustConfig
        from tuf.ngclient.urllib3_fetcher import Urllib3Fetcher

    try:
        with ExitStack() as stack:
            if proxy_for(PUBLIC_TUF_URL):
                stack.enter_context(_replaced(Urllib3Fetcher, "fetch", _fetch_for_tuf))
            return within(TUF_SECONDS, ClientTrustConfig.production)
    except (Error, OSError) as error:
        raise IncompleteError(
            f"cannot get Sigstore's trusted root from {PUBLIC_TUF_URL} ({error.__cause__ or error})",
            is_transient=True,
        ) from error
    except ValueError as error:
        problem = " ".join(str(error).split())[:200]
        raise IncompleteError(
            f"cannot read what {PUBLIC_TUF_URL} serves ({problem}); update relkit"
        ) from error


def call_signing_services(work: Callable[[], Answer]) -> Answer:
    """Do work that makes sigstore's clients and signs with them, through the user's proxy and in time."""
    import urllib3

    from relkit.system import http

    class ProxiedPoolManager(urllib3.PoolManager):
        def urlopen(self, method: str, url: str, redirect: bool = True, **options: Any) -> Any:  # type: ignore[override]
            if proxy_for(url) is None:
                return super().urlopen(method, url, redirect, **options)
            body = io.BytesIO(options.get("body") or b"")
            reply = http.request(method, url, headers=options.get("headers"), upload=body)
            return urllib3.HTTPResponse(reply.body, status=reply.status)

    # sigstore's clients take no proxy and no pool; each makes a plain one, which connects directly.
    with _replaced(urllib3, "PoolManager", ProxiedPoolManager):
        return within(SIGNING_SECONDS, work)


def _fetch_for_tuf(_fetcher: object, url: str) -> Iterator[bytes]:
    """Fetch with relkit's own client, since TUF's knows neither SOCKS nor a proxy's password."""
    from tuf.api.exceptions import DownloadError, DownloadHTTPError

    from relkit.system import http

    try:
        reply = http.request("GET", url).require_success()
    except http.HttpError as error:
        if error.status is None:
            raise DownloadError(str(error)) from error
        raise DownloadHTTPError(str(error), error.status) from error
    return iter([reply.body])


@contextmanager
def _replaced(owner: object, name: str, replacement: object) -> Iterator[None]:
    original = getattr(owner, name)
    setattr(owner, name, replacement)
    try:
        yield
    finally:
        setattr(owner, name, original)
