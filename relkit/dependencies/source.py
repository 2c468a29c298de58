"""Where a package comes from."""

import re
from dataclasses import dataclass
from enum import StrEnum

from relkit.dependencies.ecosystems import Ecosystem

_COMMIT = re.compile(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}")


class Origin(StrEnum):
    REGISTRY = "registry"
    REPOSITORY = "repository"
    URL = "address"
    PATH = "path"
    UNSTATED = "unstated"


@dataclass(frozen=True)
class Source:
    """No address here holds a user name, password or query, so it is safe to print."""

    origin: Origin = Origin.REGISTRY
    url: str = ""
    """Empty for the ecosystem's public registry."""
    extra_urls: tuple[str, ...] = ()
    """Further registries that pip may take it from."""
    commit: str | None = None
    names_commit: bool = False
    """Whether the manifest asks for that commit, and not for a branch or tag."""

    @classmethod
    def registry(cls, ecosystem: Ecosystem, url: str, *extra_urls: str) -> "Source":
        first, *others = (_registry_address(ecosystem, each) for each in (url, *extra_urls))
        return cls(Origin.REGISTRY, first, tuple(others))

    @classmethod
    def repository(cls, url: str, *, locked: str, requested: str) -> "Source":
        commit = locked.lower() if _COMMIT.fullmatch(locked) else None
        abbreviates = commit is not None and len(requested) >= 7 and commit.startswith(requested.lower())
        return cls(Origin.REPOSITORY, _bare(url), commit=commit, names_commit=abbreviates)

    @classmethod
    def file(cls, location: str) -> "Source":
        is_remote = "://" in location and not location.lower().startswith("file:")
        return cls(Origin.URL, _bare(location)) if is_remote else cls(Origin.PATH)


UNSTATED = Source(Origin.UNSTATED)


def _registry_address(ecosystem: Ecosystem, url: str) -> str:
    address = _bare(url)
    return "" if address.removesuffix("/simple") == ecosystem.public_registry else address


def _bare(url: str) -> str:
    address = re.split(r"[?#]", url.removeprefix("git+"), maxsplit=1)[0].rstrip("/")
    return re.sub(r"^([a-zA-Z+]+://)[^/\\]*@", r"\1", address)
