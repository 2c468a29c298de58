"""Brings a release from its host into a folder, within limits. Nothing here is verified yet."""

from collections.abc import Collection, Iterable
from contextlib import suppress
from pathlib import Path

from relkit.hosts.host import FILE_LIMIT, SIGNATURE_LIMIT, Host
from relkit.model import names
from relkit.model.checksums import SUMS_LIMIT, is_sums_name, parse_sums
from relkit.model.manifest import MANIFEST_LIMIT, Manifest
from relkit.provenance.keys import PublicKey
from relkit.system import console
from relkit.system.errors import CheckError, IncompleteError, InputError, LaterSchemaError
from relkit.system.files import GIB, format_size, read_bytes
from relkit.system.parallel import parallel_map

RELEASE_LIMIT = 64 * GIB
MOST_KEYS = 100

_SUMS_NAMES = (names.SUMS, "checksums.txt")
_BUNDLE_SUFFIXES = (".sigstore.json", ".sigstore", ".bundle")


class NoSumsError(CheckError):
    """The host has no checksum file, so nothing tells which files the release has."""


def download_all(host: Host, folder: Path, *, also: Collection[str] = ()) -> None:
    """Download every file of the release. From a host that cannot list, do as `download_listed` does."""
    sizes = host.list_files()
    if sizes is None:
        download_listed(host, folder, also=also)
        return
    console.say(f"Downloading {host.address}")
    download_files(host, sizes, folder)


def download_listed(host: Host, folder: Path, *, also: Collection[str] = ()) -> None:
    """Download the sums, the files that they list, their signatures, and whichever of `also` exist."""
    console.say(f"Downloading {host.address}")
    sums = _download_sums(host, folder)
    try:
        listed = parse_sums(read_bytes(folder / sums, SUMS_LIMIT), sums).keys() - {sums}
    except InputError:
        return  # The check of the folder reports it.
    _require_distinct([sums, *listed], host)
    manifest = None
    if names.MANIFEST in listed:
        manifest = _download_manifest(host, folder)
    wanted = {*listed, *also, *_signature_names(host, sums, manifest)}
    download_files(host, sorted(wanted - {sums, names.MANIFEST}), folder)


def download_files(host: Host, files: Collection[str], folder: Path) -> None:
    """Download those of the named files that the host has."""
    _require_distinct(files, host)
    stated_sizes = host.list_files() or {}
    _require_room(sum(stated_sizes.get(name, 0) for name in files), host)
    sizes: list[int] = []

    def download(name: str) -> None:
        if host.fetch(name, folder / name, _size_limit(name)):
            sizes.append((folder / name).stat().st_size)
        _require_room(sum(sizes), host)

    parallel_map(download, files)


def _download_sums(host: Host, folder: Path) -> str:
    for name in _SUMS_NAMES:
        if host.fetch(name, folder / name, SUMS_LIMIT):
            return name
    raise NoSumsError(
        f"{host.address} has no {names.SUMS}; name the folder that a release's files are served from"
    )


def _download_manifest(host: Host, folder: Path) -> Manifest | None:
    """Return None for a manifest that cannot be read, which the check of the folder reports."""
    host.fetch(names.MANIFEST, folder / names.MANIFEST, MANIFEST_LIMIT)
    try:
        return Manifest.parse(read_bytes(folder / names.MANIFEST, MANIFEST_LIMIT))
    except (InputError, LaterSchemaError):
        return None


def _signature_names(host: Host, sums: str, manifest: Manifest | None) -> set[str]:
    """Name the files that may sign the sums, and so are not listed in them."""
    signatures = {f"{sums}.sig", names.PROVENANCE, *filter(names.is_signature, host.list_files() or ())}
    if manifest is None:
        return signatures | {sums + suffix for suffix in _BUNDLE_SUFFIXES}
    for pem in manifest.trust.keys[:MOST_KEYS]:
        with suppress(InputError):
            signatures.add(names.further_signature(PublicKey.parse(pem.encode(), names.MANIFEST).id))
    return signatures


def _size_limit(name: str) -> int:
    if names.is_signature(name):
        return SIGNATURE_LIMIT
    if is_sums_name(name):
        return SUMS_LIMIT
    return FILE_LIMIT


def _require_room(size: int, host: Host) -> None:
    if size > RELEASE_LIMIT:
        raise IncompleteError(f"{host.address} is larger than the limit of {format_size(RELEASE_LIMIT)}")


def _require_distinct(files: Iterable[str], host: Host) -> None:
    """Refuse names that are one name on macOS and Windows, where one file would go unchecked."""
    seen: dict[str, str] = {}
    for name in files:
        other = seen.setdefault(name.casefold(), name)
        if other != name:
            raise CheckError(f"{host.address} has files whose names differ only in case: {other} and {name}")
