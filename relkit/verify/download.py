"""Brings a published release into a folder. Nothing here is verified yet."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from relkit.model import names
from relkit.model.checksums import SUMS_LIMIT, is_sums_name, parse_sums
from relkit.model.manifest import MANIFEST_LIMIT, Manifest
from relkit.model.repository import Repository
from relkit.provenance.bundle import BUNDLE_LIMIT
from relkit.provenance.keys import PublicKey
from relkit.services.github.api import Api
from relkit.services.github.releases import Releases
from relkit.system import console, http
from relkit.system.errors import CheckError, IncompleteError, InputError
from relkit.system.files import GIB, format_size, read_bytes
from relkit.system.http import HttpError
from relkit.system.parallel import parallel_map
from relkit.verify.signatures import SIGNATURE_LIMIT, listed_keys

FILE_LIMIT = 8 * GIB
RELEASE_LIMIT = 64 * GIB
_FOREIGN_SUMS = "checksums.txt"

Fetch = Callable[[str, int], None]
"""Writes the named file, of at most that size, into the folder. A file that the host lacks is left out."""


def download_from_url(url: str, folder: Path, keys: Sequence[PublicKey] = ()) -> None:
    """From a folder on a web server: the sums, what they list, and their signatures, also those by `keys`."""

    def fetch(name: str, limit: int) -> None:
        try:
            http.download(f"{url.rstrip('/')}/{quote(name)}", folder / name, limit=limit)
        except HttpError as error:
            # Object stores answer 403 for what they lack.
            if error.status not in (403, 404, 410):
                raise

    console.say(f"Downloading {url}")
    _download_listed(fetch, folder, keys, url)


def download_from_github(repository: Repository, tag: str, folder: Path, *, only_listed: bool = True) -> None:
    """Without `only_listed`, every asset."""
    releases = Releases(Api.of(repository))
    release = releases.by_tag(tag)
    if release is None:
        raise no_release(repository, f"release {tag}")
    assets = {asset.name: asset for asset in releases.assets(release) if asset.is_whole}
    _require_room(sum(asset.size for asset in assets.values()), release.html_url)
    _require_distinct(assets, release.html_url)

    def fetch(name: str, limit: int) -> None:
        if asset := assets.get(name):
            releases.download(asset, folder / name, limit=min(limit, asset.size))

    console.say(f"Downloading {release.html_url}")
    if only_listed:
        _download_listed(fetch, folder, (), release.html_url)
    else:
        parallel_map(lambda name: fetch(name, _limit(name)), assets)


def no_release(repository: Repository, what: str) -> IncompleteError:
    return IncompleteError(
        f"{repository.url} has no published {what}; check the name, and for a private repository set GH_TOKEN"
    )


def _download_listed(fetch: Fetch, folder: Path, keys: Sequence[PublicKey], place: str) -> None:
    for sums in (names.SUMS, _FOREIGN_SUMS):
        fetch(sums, SUMS_LIMIT)
        if (folder / sums).exists():
            break
    else:
        raise CheckError(
            f"{place} has no {names.SUMS}; name the folder that a release's files are served from"
        )
    try:
        listed = parse_sums(read_bytes(folder / sums, SUMS_LIMIT), sums).keys() - {sums}
    except InputError:
        return  # The check of the folder reports it.
    _require_distinct([sums, *listed], place)
    manifest = None
    if names.MANIFEST in listed:
        fetch(names.MANIFEST, MANIFEST_LIMIT)
        with suppress(InputError):
            manifest = Manifest.parse(read_bytes(folder / names.MANIFEST, MANIFEST_LIMIT))
    signatures = {f"{sums}.sig", names.PROVENANCE}
    signatures |= {names.further_signature(key.id) for key in (*keys, *listed_keys(manifest))}
    if manifest is None:
        signatures |= {f"{sums}.sigstore.json", f"{sums}.sigstore", f"{sums}.bundle"}
    sizes: list[int] = []

    def fetch_within_limits(name: str) -> None:
        fetch(name, _limit(name))
        with suppress(FileNotFoundError):
            sizes.append((folder / name).stat().st_size)
        _require_room(sum(sizes), place)

    parallel_map(fetch_within_limits, sorted((listed | signatures) - {names.MANIFEST}))


def _limit(name: str) -> int:
    if names.is_signature(name):
        return BUNDLE_LIMIT if name == names.PROVENANCE else SIGNATURE_LIMIT
    return SUMS_LIMIT if is_sums_name(name) else FILE_LIMIT


def _require_room(size: int, place: str) -> None:
    if size > RELEASE_LIMIT:
        raise IncompleteError(f"{place} is larger than the limit of {format_size(RELEASE_LIMIT)}")


def _require_distinct(files: Iterable[str], place: str) -> None:
    """On macOS and Windows one would replace the other, and go unchecked."""
    seen: dict[str, str] = {}
    for name in files:
        if (other := seen.setdefault(name.casefold(), name)) != name:
            raise CheckError(f"{place} has files whose names differ only in case: {other} and {name}")
