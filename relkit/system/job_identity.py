"""The identity that GitHub Actions gives a job with `id-token: write`."""

import os
from urllib.parse import urlencode

from relkit.system import http
from relkit.system.errors import IncompleteError
from relkit.system.files import MIB
from relkit.system.secrets import Secret, remember

_REQUEST_URL = Secret("ACTIONS_ID_TOKEN_REQUEST_URL")
_REQUEST_TOKEN = Secret("ACTIONS_ID_TOKEN_REQUEST_TOKEN")


def has_identity() -> bool:
    """Tell whether this is a job that may ask for identity tokens."""
    is_in_actions = os.environ.get("GITHUB_ACTIONS") == "true"
    return is_in_actions and bool(_REQUEST_URL.token() and _REQUEST_TOKEN.token())


def fetch_identity_token(audience: str) -> str:
    """Ask Actions, and no other provider, for a token that only this audience accepts."""
    url = _REQUEST_URL.token() or ""
    separator = "&" if "?" in url else "?"
    address = url + separator + urlencode({"audience": audience})
    headers = {"Authorization": f"Bearer {_REQUEST_TOKEN.token()}"}
    try:
        body = http.request("GET", address, headers=headers, limit=MIB).require_success().json()
    except http.HttpError as error:
        raise IncompleteError(f"GitHub Actions gave no identity token: {error}") from error
    match body:
        case {"value": str() as token}:
            return remember(token)
    raise IncompleteError("GitHub Actions answered with no identity token in its reply")
