"""SHA256SUMS.sig, and the further signatures of a key rotation."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from relkit.model import names
from relkit.model.manifest import Manifest
from relkit.model.report import Report, Result, Status
from relkit.provenance.keys import PublicKey
from relkit.system.errors import InputError
from relkit.system.files import KIB, read_bytes
from relkit.verify.listing import Listing

SIGNATURE_LIMIT = 16 * KIB
MOST_KEYS = 100


def check_sums_signatures(listing: Listing, keys: Sequence[PublicKey]) -> Report:
    """One signature by a trusted key is needed, and none that is there for one may be wrong."""
    if not (listing.folder and listing.sums):
        return Report((_failed(names.SUMS_SIGNATURE, f"there is no usable {names.SUMS} for it to sign"),))
    folder, sums = listing.folder, listing.sums[0].file.data or b""
    further = [
        _check(folder, names.further_signature(key.id), sums, [key])
        for key in keys
        if names.further_signature(key.id) in listing.present
    ]
    first = _check(folder, names.SUMS_SIGNATURE, sums, keys)
    if first.status is Status.PASS or names.SUMS_SIGNATURE not in listing.present or not further:
        return Report((first, *further))
    # It may be by a rotation's other key. The signed release.json, where present, tells that from damage.
    others = listed_keys(listing.manifest)
    if others and _check(folder, names.SUMS_SIGNATURE, sums, others).status is Status.FAIL:
        return Report((first, *further))
    return Report(tuple(further))


def signature_names(manifest: Manifest) -> set[str]:
    """The files that may have been made after the release's sums."""
    further = {names.further_signature(key.id) for key in listed_keys(manifest)}
    return {names.PROVENANCE, names.SUMS_SIGNATURE, *further} if further else {names.PROVENANCE}


def listed_keys(manifest: Manifest | None) -> list[PublicKey]:
    """The keys that a release names for its installers. They can show damage, but nothing passes by them."""
    keys = []
    for pem in manifest.trust.keys[:MOST_KEYS] if manifest else ():
        with suppress(InputError):
            keys.append(PublicKey.parse(pem.encode(), names.MANIFEST))
    return keys


def describe_keys(keys: Iterable[PublicKey]) -> str:
    return " or ".join(f"key {key.id}" for key in keys)


def _check(folder: Path, name: str, sums: bytes, keys: Sequence[PublicKey]) -> Result:
    if not (folder / name).exists():
        return _failed(name, f"is missing: {describe_keys(keys)} must have signed {names.SUMS} in this file")
    try:
        signature = read_bytes(folder / name, SIGNATURE_LIMIT)
    except InputError as error:
        return _failed(name, str(error))
    if signer := next((key for key in keys if key.signed(sums, signature)), None):
        return Result("signature", Status.PASS, name, f"{names.SUMS} is signed by key {signer.id}")
    return _failed(
        name,
        f"is not a signature on this {names.SUMS} by {describe_keys(keys)}: "
        "the sums were rewritten, or another key signed them",
    )


def _failed(name: str, detail: str) -> Result:
    return Result("signature", Status.FAIL, name, detail)
