"""The login that `docker login` stored for a container registry."""

import os
from base64 import b64decode, b64encode
from dataclasses import dataclass, field
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from relkit.system import console, process
from relkit.system.errors import IncompleteError, InputError
from relkit.system.files import MIB, read_bytes
from relkit.system.parsing import parse_json
from relkit.system.secrets import remember

DOCKER_HUB = "docker.io"

# Docker files the login for its Hub under this address.
_DOCKER_HUB_KEY = "https://index.docker.io/v1/"
_HELPER_SECONDS = 60


@dataclass(frozen=True)
class Login:
    """A user's name, with a password or a token."""

    user: str
    password: str = field(repr=False)

    def header(self) -> dict[str, str]:
        """Return the header of HTTP's basic authentication, and have its value masked in output."""
        encoded = b64encode(f"{self.user}:{remember(self.password)}".encode()).decode()
        return {"Authorization": f"Basic {remember(encoded)}"}


class _StoredLogin(BaseModel):
    model_config = ConfigDict(defer_build=True)

    auth: str = ""


class _DockerConfig(BaseModel):
    model_config = ConfigDict(defer_build=True)

    auths: dict[str, _StoredLogin] = {}
    default_helper: str = Field(default="", alias="credsStore")
    helpers: dict[str, str] = Field(default={}, alias="credHelpers")


def find_login(host: str) -> Login | None:
    """Return the user's login for a registry: from its credential helper, else from Docker's config."""
    path = Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker", "config.json")
    if not path.is_file():
        return None
    # Neither parser's message is passed on, since it may quote a password.
    malformed = InputError(f"{path} is not a config file that Docker can read")
    try:
        config = _DockerConfig.model_validate(parse_json(read_bytes(path, MIB).strip() or "{}", str(path)))
    except ValidationError:
        raise malformed from None

    key = _DOCKER_HUB_KEY if host == DOCKER_HUB else host
    helper = config.helpers.get(key, config.default_helper)
    if helper and (login := _ask_helper(helper, key)):
        return login
    for address, stored in config.auths.items():
        if stored.auth and _host_of(address) == _host_of(key):
            try:
                user, _, password = b64decode(stored.auth).decode().partition(":")
            except ValueError:
                raise malformed from None
            return Login(user, password)
    return None


def _host_of(address: str) -> str:
    return address.rpartition("://")[2].partition("/")[0].lower()


def _ask_helper(helper: str, key: str) -> Login | None:
    """Return the login that a credential helper holds. Without one, a public image can still be read."""
    program = f"docker-credential-{helper}"
    try:
        finished = process.run([program, "get"], stdin=key.encode(), timeout=_HELPER_SECONDS)
    except IncompleteError:
        console.warn(f"Docker's config names {program}, which is not on PATH or did not answer")
        return None
    if finished.code != 0:
        return None
    match parse_json(finished.stdout, f"the answer of {program}"):
        case {"Username": str() as user, "Secret": str() as password} if password:
            return Login(user, password)
    return None
