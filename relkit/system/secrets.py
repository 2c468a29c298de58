"""Keeps secrets out of output and out of child processes."""

import os
import re

_SECRET_VARIABLES = frozenset(
    {
        "RELKIT_KEY",
        "RELKIT_KEY_PASSWORD",
        "RELKIT_CHANNELS_TOKEN",
        "GH_TOKEN",
        "GITHUB_TOKEN",
        "GH_ENTERPRISE_TOKEN",
        "GITHUB_ENTERPRISE_TOKEN",
        "ACTIONS_ID_TOKEN_REQUEST_TOKEN",
        "ACTIONS_ID_TOKEN_REQUEST_URL",
        "ACTIONS_RUNTIME_TOKEN",
        "SIGSTORE_ID_TOKEN",
    }
)
# Each starts with a fixed letter, which keeps the search of a large report fast.
_GITHUB_TOKEN = re.compile(r"g(?<!\wg)(?:h[pousr]|ithub_pat)_[A-Za-z0-9_]{30,}")
_URL_CREDENTIALS = re.compile(r"(https?://)[^/\s@\"]+(?=@)")
# Masking anything shorter would garble ordinary words, and so give the secret away.
_SHORTEST_MASKED = 6

_remembered: set[str] = set()


def remember(secret: str) -> str:
    """Have `scrub` mask a secret that did not come from the environment."""
    _remembered.add(secret)
    return secret


def scrub(text: str) -> str:
    for secret in sorted(_known_secrets(), key=len, reverse=True):
        text = text.replace(secret, "***")
    return _URL_CREDENTIALS.sub(r"\1***", _GITHUB_TOKEN.sub("***", text))


def environment_without_secrets() -> dict[str, str]:
    """This process's environment, less the secrets, also where another variable holds a copy of one."""
    known = _known_secrets()
    return {
        name: value
        for name, value in os.environ.items()
        if name.upper() not in _SECRET_VARIABLES
        and value.strip() not in known
        and not _GITHUB_TOKEN.search(value)
    }


def _known_secrets() -> set[str]:
    values = _remembered | {os.environ.get(name, "") for name in _SECRET_VARIABLES}
    lines = {line for value in values for line in value.splitlines() if not line.startswith("-----")}
    return {secret.strip() for secret in values | lines if len(secret.strip()) >= _SHORTEST_MASKED}
