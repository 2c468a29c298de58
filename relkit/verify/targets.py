"""What the arguments of `relkit verify` stand for."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import unquote

from relkit.model.repository import Repository
from relkit.system.actions import home_server
from relkit.system.errors import UsageError
from relkit.system.urls import GITHUB, is_secure

_DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}")
_SHORTHAND = re.compile(r"github:(?P<path>[^@/]+/[^@/]+)@(?P<tag>.+)")
_RELEASE_PAGE = re.compile(
    r"(?P<repository>https?://[^/]+/[^/]+/[^/]+)/releases/(latest(/download)?|(tag|download)/(?P<tag>.+))"
)


@dataclass(frozen=True)
class Local:
    folder: Path
    chosen: tuple[str, ...] | None = None
    """None stands for the whole folder."""


@dataclass(frozen=True)
class Digest:
    algorithm: str
    value: str


@dataclass(frozen=True)
class Served:
    url: str


@dataclass(frozen=True)
class OnGitHub:
    repository: Repository
    tag: str | None
    """None stands for the latest release."""


Target = Local | Digest | Served | OnGitHub


def parse_targets(arguments: Sequence[str]) -> list[Target]:
    """Files of one folder become one target, since they share its sums and bundles."""
    targets: dict[object, Target] = {}
    files: dict[Path, list[str]] = {}
    for argument in arguments:
        path = Path(argument)
        if argument.lower().startswith(("sha256:", "sha512:")) and not path.exists():
            targets[argument] = _digest(argument)
        elif argument.startswith("github:") or "://" in argument:
            targets[argument] = _remote(argument)
        elif not (argument and path.exists()):
            raise UsageError(
                f"there is no file or folder {argument!r}; name one, or sha256:HEX, a release's URL or "
                "github:OWNER/REPO@TAG"
            )
        elif path.is_dir():
            targets[path] = Local(path)
        else:
            files.setdefault(path.parent, []).append(path.name)
    return [*targets.values(), *(Local(folder, tuple(chosen)) for folder, chosen in files.items())]


def repository_named(name: str) -> Repository:
    """OWNER/REPO on GITHUB_SERVER_URL, HOST/OWNER/REPO, or a repository's web address."""
    start = "https://" if re.fullmatch(r"[^/]+\.[^/]+/[^/]+/[^/]+/?", name) else f"{home_server()}/"
    try:
        return Repository.parse(name if "://" in name else start + name)
    except ValueError as error:
        raise UsageError(f"{name!r} should be OWNER/REPO, or a repository's web address") from error


def _digest(argument: str) -> Digest:
    if not _DIGEST.fullmatch(argument.lower()):
        raise UsageError(f"{argument!r} should be sha256: with 64 hex digits, or sha512: with 128")
    return Digest(*argument.lower().split(":"))


def _remote(argument: str) -> Served | OnGitHub:
    if argument.startswith("github:"):
        if not (match := _SHORTHAND.fullmatch(argument)):
            raise UsageError(f"{argument!r} should be github:OWNER/REPO@TAG")
        return OnGitHub(repository_named(match["path"]), _tag(match["tag"]))
    url = argument.partition("#")[0].rstrip("/")
    if not re.fullmatch(r"[A-Za-z]+://([\w.:@%~-]+|\[[0-9a-fA-F:]+\](:\d+)?)([/?]\S*)?", url):
        raise UsageError(f"{url!r} is not a web address")
    if not is_secure(url):
        raise UsageError(f"{url} is neither HTTPS nor on loopback")
    if "?" in url or "@" in url.split("/")[2]:
        raise UsageError("a release's URL is that of a folder, with no query, user name or password")
    page = _RELEASE_PAGE.fullmatch(url)
    if page and (repository := repository_named(page["repository"])).server in (GITHUB, home_server()):
        return OnGitHub(repository, _tag(unquote(page["tag"])) if page["tag"] else None)
    return Served(url)


def _tag(name: str) -> str:
    if not name.isprintable() or ".." in name or " " in name:
        raise UsageError(f"{name!r} is not a tag's name")
    return name
