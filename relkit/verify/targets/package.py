"""What the targets of package registries share."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from relkit.model.names import is_flat
from relkit.system import console
from relkit.system.errors import IncompleteError
from relkit.system.files import MIB
from relkit.system.urls import is_secure
from relkit.verify.listing import Artifact, ChecksumFile

if TYPE_CHECKING:
    from relkit.services.package_indexes import PackageIndex
    from relkit.system.http import Reply

# A package's page lists every version that it ever had.
PAGE_LIMIT = 256 * MIB

_STRONG_DIGEST_LENGTHS = {"sha512": 128, "sha384": 96, "sha256": 64}
_WEAK_DIGEST_LENGTHS = {"sha1": 40, "md5": 32}


@dataclass(frozen=True)
class RegistryFile:
    """A file as its registry describes it."""

    name: str
    url: str
    hashes: Mapping[str, str]
    """In hex, by algorithm."""


def ask(index: "PackageIndex", url: str, headers: Mapping[str, str] | None = None) -> "Reply | None":
    """Read a page of a registry, or return None if it has no such page."""
    from relkit.system import http

    _require_secure(url, index)
    reply = http.request("GET", url, headers={**(headers or {}), **index.headers(url)}, limit=PAGE_LIMIT)
    if reply.status == 404:
        return None
    return reply.require_success()


def download_package(
    index: "PackageIndex", files: list[RegistryFile], folder: Path
) -> tuple[dict[str, Artifact], ChecksumFile]:
    """Download the files. Return them by name, with the registry's digests as their checksum file."""
    from relkit.hosts.host import FILE_LIMIT
    from relkit.system import http
    from relkit.system.parallel import parallel_map

    if len({file.name.casefold() for file in files}) < len(files) or not all(
        is_flat(file.name) for file in files
    ):
        raise IncompleteError(f"{index.url} lists a file twice, or under a name that is no plain file name")

    def download(file: RegistryFile) -> Artifact:
        _require_secure(file.url, index)
        http.download(file.url, folder / file.name, limit=FILE_LIMIT, headers=index.headers(file.url))
        return Artifact(file.name, folder / file.name)

    console.say(f"Downloading from {index.url}")
    downloaded = {artifact.name: artifact for artifact in parallel_map(download, files)}
    digests, weak_digests = _digests(files, _STRONG_DIGEST_LENGTHS), _digests(files, _WEAK_DIGEST_LENGTHS)
    return downloaded, ChecksumFile(Artifact("the registry's digest"), b"", digests, weak_digests)


def _digests(files: list[RegistryFile], lengths: Mapping[str, int]) -> dict[str, str]:
    """Return each file's digest by the first of these algorithms that it has one for."""
    digests: dict[str, str] = {}
    for algorithm, length in lengths.items():
        for file in files:
            digest = file.hashes.get(algorithm, "").lower()
            if re.fullmatch(f"[0-9a-f]{{{length}}}", digest):
                digests.setdefault(file.name, digest)
    return digests


def _require_secure(url: str, index: "PackageIndex") -> None:
    if not is_secure(url):
        raise IncompleteError(f"{index.url} points to {url}, which is not HTTPS; it was not asked")
