"""Where a package comes from, and how that address is compared and printed."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from functools import lru_cache
from urllib.parse import parse_qsl, unquote

from relkit.dependencies.ecosystems import Ecosystem

_COMMIT = re.compile(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}")
_LOGIN = re.compile(r"^([a-zA-Z+]+://)[^/\\]*@")
_HOST = re.compile(r"([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?")
_SCP_PATH = re.compile(r"^(ssh://[\w.-]+):(?!\d+(?:/|$))")
_ADDRESS_IN_TEXT = re.compile(r"\b[a-zA-Z+]{2,20}://[^\s'\"<>]*[^\s'\"<>.,;:)]")
# Any other part of a registry's path may be a token, and nothing tells a token from a name.
_USUAL_PATH_WORDS = re.compile(
    r"|api|v\d|simple|index|pypi|python|npm|cargo|crates|registry|repository|artifactory|packages|files|whl"
    r"|gems|nuget|maven2|index\.json"
)
_SHORTEST_TOKEN = 6


class SourceKind(StrEnum):
    """The kinds of place that a package comes from, in the words of a report."""

    REGISTRY = "registry"
    REPOSITORY = "repository"
    URL = "address"
    PATH = "path"
    UNSTATED = "unstated"


@dataclass(frozen=True)
class PackageSource:
    """Where a package comes from. A path may hold a token, so an address is printed through `printable`."""

    kind: SourceKind = SourceKind.REGISTRY
    url: str = ""
    """With no login or query. Empty for the ecosystem's public registry."""
    extra_urls: tuple[str, ...] = ()
    """Further registries that the package manager may take it from."""
    file_urls: tuple[str, ...] = ()
    """The folders, outside its registry, from which the lockfile has its files fetched."""
    commit: str | None = None
    names_commit: bool = False
    """Whether the manifest asks for that commit, and not for a branch or tag."""
    revision: str = field(default="", compare=False)
    """The branch, tag or commit that was asked for."""

    @classmethod
    @lru_cache(maxsize=1024)
    def registry(cls, ecosystem: Ecosystem, url: str, *extra_urls: str) -> "PackageSource":
        """Describe a registry. An empty address stands for the public one."""
        first, *others = dict.fromkeys(_registry_url(ecosystem, address) for address in (url, *extra_urls))
        return cls(SourceKind.REGISTRY, first, tuple(others))

    @classmethod
    def repository(cls, url: str, *, locked: str, requested: str) -> "PackageSource":
        """Describe a repository, with the revision that is locked and the one that was asked for."""
        if url.startswith("git@"):
            url = f"ssh://{url}"
        if not _COMMIT.fullmatch(locked):
            return cls(SourceKind.REPOSITORY, bare_url(url), revision=requested)
        commit = locked.lower()
        return cls(
            SourceKind.REPOSITORY,
            bare_url(url),
            commit=commit,
            names_commit=abbreviates(requested, commit),
            revision=requested,
        )

    @classmethod
    def locked_git(cls, address: str) -> "PackageSource":
        """Describe `URL?rev=REQUESTED#COMMIT`, as Cargo and uv write it."""
        url, _, commit = address.partition("#")
        query = dict(parse_qsl(url.partition("?")[2]))
        if "rev" in query:
            return cls.repository(url, locked=commit, requested=query["rev"])
        # A branch can be called anything, also what looks like a commit.
        locked = cls.repository(url, locked=commit, requested="")
        revision = query.get("branch") or query.get("tag") or ""
        return cls(locked.kind, locked.url, commit=locked.commit, revision=revision)

    @classmethod
    def file(cls, location: str) -> "PackageSource":
        """Describe an archive or folder, at an address or on this machine."""
        if "://" in location and not location.lower().startswith("file:"):
            return cls(SourceKind.URL, bare_url(location))
        return LOCAL_PATH

    @property
    def urls(self) -> tuple[str, ...]:
        """Every address at which the package may be looked for by name."""
        return (self.url, *self.extra_urls)

    def describe(self, url: str | None = None) -> str:
        """Name this source, or one of its addresses, for a report."""
        if url is None:
            url = self.url
        if self.kind is SourceKind.PATH:
            return "a local path"
        if self.kind is SourceKind.REGISTRY and not url:
            return "the public registry"
        if self.kind is SourceKind.REPOSITORY:
            return f"the repository {printable_repository(url)}"
        return f"the {self.kind} {printable(url)}"


PUBLIC_REGISTRY = PackageSource()
LOCAL_PATH = PackageSource(SourceKind.PATH)
UNSTATED = PackageSource(SourceKind.UNSTATED)


def abbreviates(revision: str, commit: str | None) -> bool:
    """Tell whether a revision is the commit, or enough of its start."""
    return commit is not None and len(revision) >= 7 and commit.startswith(revision.lower())


def bare_url(url: str) -> str:
    """Return the address less its login, query and fragment."""
    address = url.removeprefix("git+").partition("#")[0].partition("?")[0].rstrip("/")
    return _LOGIN.sub(r"\1", address)


def is_under(url: str, prefixes: Iterable[str]) -> bool:
    """Tell whether an address starts with a prefix, by whole segments: /acme does not let in /acme-evil."""
    segments = _segments(url)
    # A package manager would resolve `..` and fill in a variable, and so arrive somewhere else.
    if ".." in segments or "${" in url:
        return False
    return any(segments[: len(wanted)] == wanted for wanted in map(_segments, prefixes))


def is_same_place(first: str, second: str) -> bool:
    """Tell whether two addresses differ at most in their scheme, such as those of a repository."""
    return place_of(first) == place_of(second)


def place_of(url: str) -> tuple[str, ...]:
    """Return an address's host and path in one spelling."""
    return tuple(_segments(url)[1:])


def printable(url: str) -> str:
    """Return the address of a registry or a file, with `***` for each part that may be a token."""
    scheme, separator, rest = bare_url(url).partition("://")
    host, *path = rest.split("/")
    # A slash in a password makes a part of the login look like the host.
    has_login = any("@" in segment[1:] for segment in path)
    if not separator or not scheme.replace("+", "").isalpha():
        return "***"
    if has_login or not _HOST.fullmatch(host):
        return f"{scheme}://***"
    shown = [host]
    for segment in path:
        if _USUAL_PATH_WORDS.fullmatch(segment):
            shown.append(segment)
        elif shown[-1] != "***":
            shown.append("***")
    return f"{scheme}://{'/'.join(shown)}"


def printable_repository(url: str) -> str:
    """Return a repository's address with its path, which is its name. Git takes tokens in the login."""
    address = _SCP_PATH.sub(r"\1/", url)
    if "@" in address:
        return printable(address)
    return address


def possible_tokens(url: str) -> list[str]:
    """List the parts of an address's path that `printable` hides, and that are long enough to be secret."""
    path = bare_url(url).split("/")[3:]
    return [part for part in path if len(part) >= _SHORTEST_TOKEN and not _USUAL_PATH_WORDS.fullmatch(part)]


def without_tokens(message: str, urls: Iterable[str] = ()) -> str:
    """Make each address in another program's message printable, and hide the tokens of `urls` anywhere."""
    message = _ADDRESS_IN_TEXT.sub(lambda match: printable(match[0]), message)
    for url in urls:
        for token in possible_tokens(url):
            message = message.replace(token, "***")
    return message


def _registry_url(ecosystem: Ecosystem, url: str) -> str:
    if not url:
        return ""
    # Only an empty address means the public registry, so one that is all query must not become empty.
    address = bare_url(url) or "?"
    if ecosystem.is_public(address.lower()):
        return ""
    return address


def _segments(url: str) -> list[str]:
    plain = url.lower().removeprefix("sparse+").removeprefix("git+").replace("://git@", "://")
    scheme, _, rest = _SCP_PATH.sub(r"\1/", plain).rstrip("/").removesuffix(".git").partition("://")
    host, _, path = rest.partition("/")
    return [scheme, host, *filter(None, unquote(path).replace("\\", "/").split("/"))]
