"""Keeps secrets out of output and out of child processes."""

import os
import re
from dataclasses import dataclass

# relkit's own credentials and those of a CI job. They are withheld even by a command that has not
# imported the module that declares them, and also where relkit has no use for them.
_CREDENTIAL_NAME = re.compile(
    r"RELKIT_\w*(KEY|PASSWORD|TOKEN)|(GH|GITHUB|ACTIONS|SIGSTORE)_\w*TOKEN|ACTIONS_ID_TOKEN_REQUEST_URL",
    re.IGNORECASE,
)
# Each starts with a fixed letter, which keeps the search of a large report fast.
_GITHUB_TOKEN = re.compile(r"g(?<!\wg)(?:h[pousr]|ithub_pat)_[A-Za-z0-9_]{30,}")
_URL_CREDENTIALS = re.compile(r"((?:https?|socks5h?)://)[^/\s@\"]+(?=@)")
# Masking anything shorter would garble ordinary words, and so give the secret away.
_SHORTEST_MASKED = 6

_declared_variables: set[str] = set()
_remembered_values: set[str] = set()


@dataclass(frozen=True)
class Secret:
    """An environment variable that holds a secret.

    A host, store or signer declares each of its own by making one. From then on the value is masked
    in all output, and no child process inherits it.
    """

    variable: str

    def __post_init__(self) -> None:
        _declared_variables.add(self.variable.upper())

    def read(self) -> str | None:
        """Return the value as it is, or None if the variable is unset or empty."""
        return os.environ.get(self.variable) or None

    def token(self) -> str | None:
        """Return the value less the white space that pasting adds, or None if nothing is left."""
        return (self.read() or "").strip() or None


def remember(secret: str) -> str:
    """Have `scrub` mask a secret that did not come from the environment."""
    _remembered_values.add(secret)
    return secret


def scrub(text: str) -> str:
    """Mask every known secret, every GitHub token, and the login in every address."""
    return _URL_CREDENTIALS.sub(r"\1***", mask_secrets(text))


def mask_secrets(text: str) -> str:
    """Mask every known secret and every GitHub token, and leave all else exact."""
    for secret in sorted(_known_secrets(), key=len, reverse=True):
        text = text.replace(secret, "***")
    return _GITHUB_TOKEN.sub("***", text)


def environment_without_secrets() -> dict[str, str]:
    """Return this process's environment less the secrets, also where another variable holds a copy of one."""
    known = _known_secrets()
    return {
        name: value
        for name, value in os.environ.items()
        if not _is_secret_variable(name) and value.strip() not in known and not _GITHUB_TOKEN.search(value)
    }


def _is_secret_variable(name: str) -> bool:
    return name.upper() in _declared_variables or _CREDENTIAL_NAME.fullmatch(name) is not None


def _known_secrets() -> set[str]:
    values = _remembered_values | {os.environ[name] for name in os.environ if _is_secret_variable(name)}
    lines = {line for value in values for line in value.splitlines() if not line.startswith("-----")}
    return {secret.strip() for secret in values | lines if len(secret.strip()) >= _SHORTEST_MASKED}
