"""Finds the bundles that may vouch for some files: named, beside them, or stored by GitHub."""

from base64 import b64decode
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from relkit.model import names
from relkit.model.repository import Repository
from relkit.provenance.bundle import BUNDLE_LIMIT, Bundle
from relkit.provenance.documents import json_documents
from relkit.system.errors import InputError
from relkit.system.files import read_bytes
from relkit.verify.listing import Artifact, Listing, is_bundle_name
from relkit.verify.signatures import SIGNATURE_LIMIT

_DER_SEQUENCE = b"\x30"


@dataclass(frozen=True)
class Evidence:
    bundles: tuple[Bundle, ...] = ()
    problems: tuple[str, ...] = ()
    """Why what looked like a bundle is of no use."""

    @classmethod
    def joined(cls, parts: "list[Evidence]") -> "Evidence":
        return cls(
            tuple(bundle for part in parts for bundle in part.bundles),
            tuple(problem for part in parts for problem in part.problems),
        )


def local_evidence(listing: Listing, named: Path | None) -> Evidence:
    if named:
        return _read(named, str(named))
    if listing.folder is None:
        return Evidence()
    if listing.is_sealed and listing.sums:
        found = listing.present & {names.PROVENANCE}
    else:
        found = frozenset(
            name
            for name in listing.present
            if is_bundle_name(name)
            or (name.endswith(".bundle") and name.removesuffix(".bundle") in listing.present)
        )
    return Evidence.joined([_read(listing.folder / name, name) for name in sorted(found)])


def detached_signatures(listing: Listing) -> Evidence:
    """Each FILE.sig, in DER as openssl writes it or in base64 as cosign does."""
    bundles = []
    for artifact in (*(sums.file for sums in listing.sums), *listing.artifacts):
        if listing.folder and (name := f"{artifact.name}.sig") in listing.present:
            with suppress(InputError, ValueError):
                data = read_bytes(listing.folder / name, SIGNATURE_LIMIT)
                signature = data if data.startswith(_DER_SEQUENCE) else b64decode(data)
                bundles.append(Bundle(name, signature, bytes.fromhex(artifact.digest() or "")))
    return Evidence(tuple(bundles))


def stored_evidence(repository: Repository, artifact: Artifact) -> Evidence:
    from relkit.github.api import Api
    from relkit.github.attestations import fetch_bundles

    sha256 = artifact.digest()
    stored = fetch_bundles(Api.of(repository), sha256) if sha256 else []
    return Evidence.joined([_parse(data, f"an attestation of {repository.path}") for data in stored])


def _read(path: Path, source: str) -> Evidence:
    try:
        return _parse(read_bytes(path, BUNDLE_LIMIT), source)
    except InputError as error:
        return Evidence(problems=(str(error),))


def _parse(data: bytes, source: str) -> Evidence:
    try:
        documents = json_documents(data, source)
    except InputError as error:
        return Evidence(problems=(str(error),))
    bundles, problems = [], []
    for number, document in enumerate(documents, 1):
        try:
            bundles.append(Bundle.parse(document, source if len(documents) == 1 else f"{source} #{number}"))
        except InputError as error:
            problems.append(str(error).replace("\n", "; "))
    return Evidence(tuple(bundles), tuple(problems))
