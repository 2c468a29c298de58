"""The Python index and the npm registry that the user's own settings name, with their logins.

A checkout's settings are never read: they would let it choose where a package and its evidence come from.
"""

import configparser
import os
import re
import sys
from base64 import b64encode
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote, urlsplit

from relkit.system.errors import InputError, UsageError
from relkit.system.files import MIB, read_bytes
from relkit.system.parsing import decode_text, parse_toml
from relkit.system.secrets import remember
from relkit.system.urls import is_secure

_NPM_SETTING = re.compile(r"\s*(?P<key>[^#;=\s][^=]*?)\s*=\s*(?P<quote>[\"']?)(?P<value>.*?)(?P=quote)\s*")
_NPM_VARIABLE_PREFIX = "npm_config_"


@dataclass(frozen=True)
class PackageIndex:
    """An index's address, without any login."""

    url: str
    authorization: str | None = field(default=None, repr=False)

    @classmethod
    def at(cls, address: str, authorization: str | None = None) -> "PackageIndex":
        """Read an address, which may hold a login."""
        if not is_secure(address):
            raise UsageError(
                f"your settings name the index {address}, which is neither HTTPS nor on loopback"
            )
        parts = urlsplit(address)
        login, _, host = parts.netloc.rpartition("@")
        if login:
            user, _, password = map(unquote, login.partition(":"))
            authorization = f"Basic {remember(b64encode(f'{user}:{password}'.encode()).decode())}"
        return cls(f"{parts.scheme}://{host}{parts.path}".rstrip("/"), authorization)

    def headers(self, url: str) -> dict[str, str]:
        """Return the login for an address on the index's own server. An index may name any other."""
        if self.authorization is None or urlsplit(url)[:2] != urlsplit(self.url)[:2]:
            return {}
        return {"Authorization": self.authorization}


def python_index(public_url: str) -> PackageIndex:
    """Return the default index: by the environment, else by pip's or uv's files, else the public one."""
    for variable in ("PIP_INDEX_URL", "UV_DEFAULT_INDEX", "UV_INDEX_URL"):
        if address := os.environ.get(variable, "").strip():
            return PackageIndex.at(re.sub(r"^[\w.-]+=", "", address))  # uv takes NAME=ADDRESS too.
    return PackageIndex.at(_index_in_pips_files() or _index_in_uvs_files() or public_url)


def npm_registry(package: str, public_url: str) -> PackageIndex:
    """Return the registry of the package's scope, else the default one, with npm's token for it."""
    settings = _npm_settings()
    scope = package.partition("/")[0]
    address = settings.get(f"{scope}:registry") or settings.get("registry") or public_url
    return PackageIndex.at(address, _npm_authorization(address, settings))


def pip_config_files() -> Iterator[Path]:
    """Yield pip's files in the order in which it reads them. Asking pip would take most of a second."""
    import platformdirs

    named = os.environ.get("PIP_CONFIG_FILE")
    if named == os.devnull:
        return
    system: list[Path]
    if sys.platform == "win32":
        name, system, old = "pip.ini", [], Path.home() / "pip"
    else:
        name, system, old = "pip.conf", [Path("/etc")], Path.home() / ".pip"
    folders = [platformdirs.site_config_path("pip", appauthor=False), *system, old]
    folders += [
        Path.home() / ".config" / "pip",
        platformdirs.user_config_path("pip", appauthor=False, roaming=True),
    ]
    yield from (folder / name for folder in dict.fromkeys((*folders, Path(sys.prefix))))
    if named:
        yield Path(named)


def _index_in_pips_files() -> str | None:
    parser = configparser.RawConfigParser(strict=False)
    parser.optionxform = lambda optionstr: optionstr.lower().replace("_", "-")  # type: ignore[method-assign]
    for path in filter(os.path.isfile, pip_config_files()):
        try:
            parser.read_string(_read_text(path))
        except configparser.Error as error:
            # The parser's message quotes the line, which may hold a token.
            raise InputError(f"{path} is not a config file that pip can read") from error
    for section in ("install", "global"):
        if address := parser.get(section, "index-url", fallback="").strip():
            return address
    return None


def _index_in_uvs_files() -> str | None:
    for path in filter(os.path.isfile, _uv_config_files()):
        settings = parse_toml(read_bytes(path, MIB), str(path))
        match settings.get("index"):
            case list() as indexes:
                for index in indexes:
                    if isinstance(index, dict) and index.get("default"):
                        return str(index.get("url"))
        match settings:
            case {"index-url": str() as address} | {"pip": {"index-url": str() as address}}:
                return address
    return None


def _uv_config_files() -> list[Path]:
    """List uv's files, first the one that wins."""
    if named := os.environ.get("UV_CONFIG_FILE"):
        return [Path(named)]
    if sys.platform == "win32":
        folders = [os.environ.get("APPDATA"), os.environ.get("PROGRAMDATA")]
    else:
        folders = [os.environ.get("XDG_CONFIG_HOME") or str(Path.home() / ".config"), "/etc"]
    return [Path(folder, "uv", "uv.toml") for folder in folders if folder]


def _npm_settings() -> dict[str, str]:
    """Read the machine's and the user's .npmrc, and then the environment."""
    environment = {
        name[len(_NPM_VARIABLE_PREFIX) :].lower(): value
        for name, value in os.environ.items()
        if name.lower().startswith(_NPM_VARIABLE_PREFIX) and value
    }
    files = [environment.get("globalconfig", ""), environment.get("userconfig") or Path.home() / ".npmrc"]
    settings = {}
    for path in filter(os.path.isfile, files):
        for line in _read_text(Path(path)).splitlines():
            if setting := _NPM_SETTING.fullmatch(line):
                settings[setting["key"]] = re.sub(r"\$\{(\w+)\??\}", _value_of_variable, setting["value"])
    return settings | environment


def _npm_authorization(address: str, settings: Mapping[str, str]) -> str | None:
    """Return the login that is set for the longest start of the address, as in //host/path/:_authToken."""
    place = address.partition(":")[2].rstrip("/")
    while place.strip("/"):
        for key, scheme in (("_authToken", "Bearer"), ("_auth", "Basic")):
            if secret := settings.get(f"{place}/:{key}") or settings.get(f"{place}:{key}"):
                return f"{scheme} {remember(secret)}"
        place = place.rpartition("/")[0]
    return None


def _value_of_variable(reference: re.Match[str]) -> str:
    return os.environ.get(reference[1], "")


def _read_text(path: Path) -> str:
    return decode_text(read_bytes(path, MIB), str(path))
