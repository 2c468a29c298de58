"""The Sigstore bundles that a repository stores for a digest."""

import json
from typing import Any

import cramjam

from relkit.model.manifest import Record
from relkit.services.github.api import Api, read_as
from relkit.system import http
from relkit.system.errors import IncompleteError
from relkit.system.files import MIB, format_size
from relkit.system.http import HttpError
from relkit.system.parallel import parallel_map

MOST_ATTESTATIONS = 500
BUNDLE_LIMIT = 16 * MIB
TOTAL_LIMIT = 256 * MIB


class _StoredAttestation(Record):
    bundle: dict[str, Any] | None = None
    bundle_url: str | None = None


class _AttestationPage(Record):
    attestations: tuple[_StoredAttestation, ...]


def fetch_bundles(api: Api, sha256: str) -> list[bytes]:
    """Return each bundle's JSON, unverified. There is none where GitHub hides the repository."""
    path = f"/attestations/sha256:{sha256}"
    listed: list[_StoredAttestation] = []
    try:
        for page in api.pages(path):
            listed += read_as(_AttestationPage, page, api.url(path)).attestations
            if len(listed) > MOST_ATTESTATIONS:
                raise IncompleteError(f"{api.url(path)} lists more than the limit of {MOST_ATTESTATIONS}")
    except HttpError as error:
        if error.status != 404 or listed:
            raise
    sizes: list[int] = []

    def fetch(attestation: _StoredAttestation) -> bytes:
        bundle = _bundle(attestation)
        sizes.append(len(bundle))
        if sum(sizes) > TOTAL_LIMIT:
            raise IncompleteError(f"{api.url(path)} holds more than the limit of {format_size(TOTAL_LIMIT)}")
        return bundle

    return parallel_map(fetch, listed)


def _bundle(attestation: _StoredAttestation) -> bytes:
    if attestation.bundle is not None:
        return json.dumps(attestation.bundle).encode()
    if attestation.bundle_url is None:
        raise IncompleteError("GitHub lists an attestation with neither a bundle nor its address")
    packed = http.request("GET", attestation.bundle_url, limit=BUNDLE_LIMIT).require_success().body
    try:
        if cramjam.snappy.decompress_raw_len(packed) > BUNDLE_LIMIT:
            raise IncompleteError(f"a stored bundle is larger than the limit of {format_size(BUNDLE_LIMIT)}")
        return bytes(cramjam.snappy.decompress_raw(packed))
    except cramjam.DecompressionError as error:
        raise IncompleteError(f"a bundle that GitHub stores is damaged: {error}") from error
