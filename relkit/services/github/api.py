"""Requests about one repository, with the token that is meant for its server and no other."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, BinaryIO
from urllib.parse import urlsplit

from relkit.model.repository import Repository
from relkit.model.validation import Model, validate
from relkit.system import http, process
from relkit.system.actions import home_server
from relkit.system.errors import IncompleteError, InputError, UsageError
from relkit.system.files import MIB
from relkit.system.http import HttpError, RateLimitError, Reply
from relkit.system.secrets import Secret, remember
from relkit.system.urls import GITHUB

MOST_PAGES = 100
# A page of releases lists every asset of each.
PAGE_LIMIT = 256 * MIB
_GH_TIME_LIMIT = 60

_TOKENS = (Secret("GH_TOKEN"), Secret("GITHUB_TOKEN"))
_ENTERPRISE_TOKENS = (Secret("GH_ENTERPRISE_TOKEN"), Secret("GITHUB_ENTERPRISE_TOKEN"))
_ADVICE = {
    401: "GitHub does not accept the token; renew it, or unset GH_TOKEN and GITHUB_TOKEN",
    403: "the token may lack a permission; releases need `contents: write`, and settings an admin's token",
    404: "check the repository's name, and that GH_TOKEN holds a token that may see and change it",
    307: "the repository has moved; use its new address",
}


@dataclass(frozen=True)
class Api:
    """The API of one repository."""

    repository: Repository
    root: str
    token: str | None = field(repr=False)

    @classmethod
    def of(cls, repository: Repository) -> "Api":
        """Return the repository's API. Any server but the environment's own is asked without a token."""
        if repository.server != home_server():
            return cls(repository, _usual_root(repository.server), None)
        root = os.environ.get("GITHUB_API_URL") or _usual_root(repository.server)
        return cls(repository, root.rstrip("/"), _token(repository.server))

    @classmethod
    def for_maintainer(cls, repository: Repository) -> "Api":
        """Return the repository's API, with gh's login for its server if the environment has no token."""
        api = cls.of(repository)
        if api.token:
            return api
        return replace(api, token=_gh_login(repository.server))

    def require_token(self) -> None:
        """Refuse to go on without a token, before anything is written."""
        if self.token:
            return
        advice = f"set GH_TOKEN to a token that may write to {self.repository.url}"
        if self.repository.server != home_server():
            advice += f", and GITHUB_SERVER_URL to {self.repository.server} if that is a GitHub"
        raise UsageError(advice)

    def url(self, path: str) -> str:
        """Return the address of a path below the repository."""
        return f"{self.root}/repos/{self.repository.path}{path}"

    def headers(self, url: str, accept: str = "application/vnd.github+json") -> dict[str, str]:
        """Return a request's headers. Replies name further addresses, so refuse one on a foreign host."""
        server = urlsplit(self.repository.server)
        own = (self.root, f"{server.scheme}://uploads.{server.netloc}")
        if not any(url.lower().startswith(f"{_origin(address)}/") for address in own):
            raise IncompleteError(f"{self.root} pointed to {url}, which is on another host; it was not asked")
        headers = {"Accept": accept}
        if self.token:
            headers["Authorization"] = f"Bearer {self.token}"
        return headers

    def find(self, path: str, model: type[Model]) -> Model | None:
        """Read one thing, or return None if GitHub has no such thing."""
        url = self.url(path)
        try:
            reply = self._request("GET", url)
        except HttpError as error:
            if error.status != 404:
                raise
            return None
        return read_as(model, reply.json(), url)

    def pages(self, path: str) -> Iterator[Any]:
        """Yield the JSON of each page of a list. A page is asked for only when it is needed."""
        url = self.url(f"{path}?per_page=100")
        for _ in range(MOST_PAGES):
            reply = self._request("GET", url, limit=PAGE_LIMIT)
            yield reply.json()
            if reply.next_page is None:
                return
            url = reply.next_page
        raise IncompleteError(f"{self.url(path)} has more than the limit of {MOST_PAGES} pages")

    def items(self, path: str, model: type[Model]) -> Iterator[Model]:
        """Yield the items of a list, across its pages."""
        for page in self.pages(path):
            if not isinstance(page, list):
                raise IncompleteError(f"the reply from {self.url(path)} is not a list")
            yield from (read_as(model, item, self.url(path)) for item in page)

    def send(self, method: str, path: str, body: object = None) -> Reply:
        """Send a request. A POST is not repeated, since only the caller can see whether it took effect."""
        return self._request(method, self.url(path), json=body, repeatable=method != "POST")

    def upload(self, url: str, content: BinaryIO) -> None:
        """Send a file to an upload address, once."""
        headers = self.headers(url) | {"Content-Type": "application/octet-stream"}
        with self._advising():
            http.request("POST", url, headers=headers, upload=content, repeatable=False).require_success()

    def download(self, path: str, destination: Path, *, limit: int) -> None:
        """Write the bytes behind a path to a file. The token does not go on to GitHub's storage."""
        url = self.url(path)
        headers = self.headers(url, accept="application/octet-stream")
        with self._advising():
            http.download(url, destination, limit=limit, headers=headers, api_root=self.root)

    def _request(
        self,
        method: str,
        url: str,
        *,
        json: object = None,
        limit: int = http.REPLY_LIMIT,
        repeatable: bool = True,
    ) -> Reply:
        """Return a successful reply. A renamed repository redirects within the API, and that is followed."""
        with self._advising():
            reply = http.request(
                method,
                url,
                headers=self.headers(url),
                json=json,
                limit=limit,
                repeatable=repeatable,
                api_root=self.root,
            )
            return reply.require_success()

    @contextmanager
    def _advising(self) -> Iterator[None]:
        """Add what to do about it to the error of a refused request."""
        try:
            yield
        except RateLimitError as error:
            advice = "set GH_TOKEN to any token, since GitHub allows few requests without one"
            if self.token:
                advice = "the token in GH_TOKEN or GITHUB_TOKEN has used up its requests"
            raise RateLimitError(f"{error}\n{advice}", error.status) from error
        except HttpError as error:
            if error.status is None or error.status not in _ADVICE:
                raise
            raise HttpError(f"{error}\n{_ADVICE[error.status]}", error.status) from error


def read_as(model: type[Model], data: object, url: str) -> Model:
    """Read a reply as a model. One of the wrong shape is the server's fault, not the user's."""
    try:
        return validate(model, data, f"the reply from {url}")
    except InputError as error:
        raise IncompleteError(str(error)) from error


def _usual_root(server: str) -> str:
    if server == GITHUB or server.endswith(".ghe.com"):
        return server.replace("://", "://api.")
    return f"{server}/api/v3"


def _token(server: str) -> str | None:
    candidates: tuple[Secret, ...] = _TOKENS
    if server != GITHUB:
        candidates = _ENTERPRISE_TOKENS + _TOKENS
    for secret in candidates:
        if token := secret.token():
            if not _could_be_token(token):
                raise UsageError(f"{secret.variable} holds characters that no token has")
            return token
    return None


def _gh_login(server: str) -> str | None:
    """Ask gh for its login. It inherits no token, so it cannot answer with that of another server."""
    if process.find_program("gh") is None:
        return None
    command = ["gh", "auth", "token", "--hostname", urlsplit(server).netloc]
    finished = process.run(command, timeout=_GH_TIME_LIMIT)
    token = finished.stdout.decode(errors="replace").strip()
    if finished.code != 0 or not token or not _could_be_token(token):
        return None
    return remember(token)


def _could_be_token(text: str) -> bool:
    return text.isascii() and text.isprintable() and " " not in text


def _origin(url: str) -> str:
    return "/".join(url.lower().split("/")[:3])
