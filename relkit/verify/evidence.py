"""Finds the bundles that may vouch for some files: named, beside them, or stored by GitHub."""

from base64 import b64decode
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from relkit.model import names
from relkit.model.repository import Repository
from relkit.provenance.bundle import BUNDLE_LIMIT, Bundle
from relkit.provenance.documents import json_documents
from relkit.provenance.key_bundle import Sealed
from relkit.system.errors import InputError
from relkit.system.files import read_bytes
from relkit.verify.folder import is_bundle_name
from relkit.verify.listing import Artifact, Listing
from relkit.verify.signatures import SIGNATURE_LIMIT
from relkit.verify.trust.policy import Trust

_DER_SEQUENCE = b"\x30"

Found = Bundle | str
"""A bundle, or why what looked like one is of no use."""


@dataclass(frozen=True)
class Evidence:
    bundles: tuple[Bundle, ...] = ()
    """Only those of the kind that was asked for."""
    problems: tuple[str, ...] = ()

    @classmethod
    def of(cls, found: Iterable[Found], trust: Trust) -> "Evidence":
        sorted_out = [each if isinstance(each, str) else _why_unwanted(each, trust) or each for each in found]
        return cls(
            tuple(each for each in sorted_out if isinstance(each, Bundle)),
            tuple(each for each in sorted_out if isinstance(each, str)),
        )


def local_evidence(listing: Listing, trust: Trust, named: Path | None) -> Evidence:
    if named:
        files = {str(named): named}
    else:
        files = {name: listing.folder / name for name in _bundle_names(listing)} if listing.folder else {}
    found = [each for source, path in files.items() for each in _read(path, source)]
    if trust.keys and not (trust.identity or listing.is_sealed):
        found += _detached_signatures(listing)
    return Evidence.of(found, trust)


def stored_evidence(repository: Repository, artifact: Artifact, trust: Trust) -> Evidence:
    from relkit.services.github.api import Api
    from relkit.services.github.attestations import fetch_bundles

    if not artifact.digest():
        return Evidence(
            problems=("GitHub is asked only by SHA-256; name the file, or a bundle with --bundle",)
        )
    stored = fetch_bundles(Api.of(repository), artifact.digest())
    source = f"an attestation of {repository.path}"
    return Evidence.of([each for data in stored for each in _parse(data, source)], trust)


def _bundle_names(listing: Listing) -> list[str]:
    if listing.is_sealed_release:
        return list(listing.present & {names.PROVENANCE})
    return sorted(name for name in listing.present if is_bundle_name(name, listing.present))


def _detached_signatures(listing: Listing) -> Iterator[Bundle]:
    """Each FILE.sig, in DER as openssl writes it or in base64 as cosign does."""
    for artifact in (*(sums.file for sums in listing.sums), *listing.artifacts):
        if listing.folder and (name := f"{artifact.name}.sig") in listing.present:
            with suppress(InputError, ValueError):
                data = read_bytes(listing.folder / name, SIGNATURE_LIMIT)
                signature = data if data.startswith(_DER_SEQUENCE) else b64decode(data)
                yield Bundle(name, signature, bytes.fromhex(artifact.digest()))


def _read(path: Path, source: str) -> list[Found]:
    try:
        return _parse(read_bytes(path, BUNDLE_LIMIT), source)
    except InputError as error:
        return [str(error)]


def _parse(data: bytes, source: str) -> list[Found]:
    try:
        documents = json_documents(data, source)
    except InputError as error:
        return [str(error)]
    found: list[Found] = []
    for number, document in enumerate(documents, 1):
        try:
            bundle = Bundle.parse(document, source if len(documents) == 1 else f"{source} #{number}")
            Sealed.stated_in(bundle)  # A malformed one fails here, as a bundle.
            found.append(bundle)
        except InputError as error:
            found.append(str(error).replace("\n", "; "))
    return found


def _why_unwanted(bundle: Bundle, trust: Trust) -> str | None:
    if bundle.statement is None and not trust.signature_only:
        return f"{bundle.source} is a plain signature, not provenance; --signature-only checks it"
    if bundle.statement and bundle.statement.predicate_type != trust.predicate_type:
        return (
            f"expected predicate type {trust.predicate_type}, found {bundle.statement.predicate_type} "
            f"in {bundle.source}; --predicate-type names another"
        )
    return None
