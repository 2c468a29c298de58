"""Finds and reads the evidence that may vouch for a listing's files. Nothing here is verified yet."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from relkit.model import names
from relkit.model.repository import Repository
from relkit.provenance.bundle import BUNDLE_LIMIT, json_documents
from relkit.provenance.openpgp import merge_copies
from relkit.system.errors import InputError
from relkit.system.files import MIB, is_desktop_litter, read_bytes
from relkit.verify.evidence.attestation import (
    DetachedEvidence,
    EvidenceKind,
    JsonEvidence,
    MalformedEvidence,
    Reading,
    UnsignedEvidence,
)
from relkit.verify.evidence.cosign_bundle import CosignBundles
from relkit.verify.evidence.cosign_image import CosignImageLayers
from relkit.verify.evidence.dsse_envelope import BareEnvelopes
from relkit.verify.evidence.github_release import ReleaseAttestations
from relkit.verify.evidence.key_signature import EcdsaSignatures
from relkit.verify.evidence.minisign import MinisignSignatures
from relkit.verify.evidence.npm import NpmAttestations
from relkit.verify.evidence.openpgp import OpenPgpSignatures
from relkit.verify.evidence.pep740 import Pep740Attestations
from relkit.verify.evidence.sigstore_bundle import SigstoreBundles
from relkit.verify.evidence.unsupported import DigestFiles, LoneCertificates, UnsupportedSignatures
from relkit.verify.listing import Artifact, FileListing, RelkitRelease
from relkit.verify.trust.policy import TrustedKey

# The first kind that reads a piece of evidence gets it.
EVIDENCE_KINDS: tuple[EvidenceKind, ...] = (
    ReleaseAttestations(),
    SigstoreBundles(),
    NpmAttestations(),
    Pep740Attestations(),
    CosignBundles(),
    CosignImageLayers(),
    BareEnvelopes(),
    MinisignSignatures(),
    OpenPgpSignatures(),
    EcdsaSignatures(),
    UnsupportedSignatures(),
    LoneCertificates(),
    DigestFiles(),
)
KEY_RING_LIMIT = 4 * MIB

_JSON_KINDS = [kind for kind in EVIDENCE_KINDS if isinstance(kind, JsonEvidence)]
_DETACHED_KINDS = [kind for kind in EVIDENCE_KINDS if isinstance(kind, DetachedEvidence)]


@dataclass(frozen=True)
class Evidence:
    """What was found for one listing."""

    offered: tuple[Reading, ...]
    """What may vouch for the files, and why other bundles cannot."""
    files: Mapping[str, list[Reading]]
    """By name, the files of the folder that hold evidence and nothing else."""
    lookalikes: Mapping[str, str]
    """By name, why each other file that is named like evidence is none."""
    supplied: tuple[Reading, ...]
    """The part of what is offered that came from --bundle or a registry, and so is meant for these files."""


def gather_evidence(listing: FileListing, bundle: Path | None) -> Evidence:
    """Read the evidence in the listing's folder. A named `bundle` takes the place of the bundles there."""
    bundles, detached = {}, {}
    for name, file in listing.present.items():
        if not _may_be_evidence(name, listing):
            continue
        if kinds := [kind for kind in _DETACHED_KINDS if kind.finds(name, listing)]:
            detached[name] = _read_detached(file, kinds, listing)
        elif any(kind.finds(name, listing) for kind in _JSON_KINDS):
            bundles[name] = _read_bundle_file(file, listing.file_named_in(name))

    supplied = _supplied_evidence(listing, bundle)
    offered = list(supplied)
    if bundle:
        beside = listing.present.get(bundle.name)
        if beside and beside.path and beside.path.exists() and beside.path.samefile(bundle):
            bundles[bundle.name] = supplied
    elif isinstance(listing, RelkitRelease):
        offered += bundles.get(names.PROVENANCE, [])
    else:
        offered += _flatten(bundles.values())
    if not isinstance(listing, RelkitRelease):
        signatures = _flatten(detached.values())
        offered += [
            found for found in signatures if not isinstance(found, UnsignedEvidence | MalformedEvidence)
        ]

    files, lookalikes = {}, {}
    for name, readings in (detached | bundles).items():
        if faults := [reading.reason for reading in readings if isinstance(reading, MalformedEvidence)]:
            lookalikes[name] = faults[0]
        else:
            files[name] = readings
    return Evidence(tuple(offered), files, lookalikes, tuple(supplied))


def stored_evidence(repository: Repository, sha256: str) -> list[Reading]:
    """Ask GitHub for the attestations that a repository stores for a digest. Raises IncompleteError."""
    from relkit.services.github.api import Api
    from relkit.services.github.attestations import fetch_bundles

    source = f"an attestation of {repository.path}"
    return _flatten(_read_json(data, source, None) for data in fetch_bundles(Api.of(repository), sha256))


def read_trusted_keys(paths: Iterable[Path]) -> tuple[TrustedKey, ...]:
    """Read public keys, of any kind of evidence."""
    return tuple(merge_copies([key for path in paths for key in _read_key_file(path)]))


def _read_key_file(path: Path) -> Iterable[TrustedKey]:
    data = read_bytes(path, KEY_RING_LIMIT)
    for kind in EVIDENCE_KINDS:
        if keys := kind.parse_keys(data, str(path)):
            return keys
    raise InputError(f"{path} is not a public key in PEM format, nor one of minisign's or OpenPGP's")


def _supplied_evidence(listing: FileListing, bundle: Path | None) -> list[Reading]:
    if bundle is None:
        return _flatten(_read_json(data, source, None) for source, data in listing.registry_evidence.items())
    signed_file = listing.file_named_in(bundle.name)
    if len(listing.files) == 1:
        signed_file = signed_file or listing.files[0]
    return _read_bundle_file(Artifact(str(bundle), bundle), signed_file)


def _may_be_evidence(name: str, listing: FileListing) -> bool:
    """Tell whether to look at a file. Beside relkit's own, only signatures of what it sealed are allowed."""
    if is_desktop_litter(name):
        return False
    if not isinstance(listing, RelkitRelease) or listing.is_own_signature(name):
        return True
    if name in listing.listed_names:
        return False
    signed_name = name.removesuffix(".json").rpartition(".")[0]
    return signed_name == names.SUMS or signed_name in listing.listed_names


def _read_detached(file: Artifact, kinds: Iterable[DetachedEvidence], listing: FileListing) -> list[Reading]:
    try:
        data = file.read(BUNDLE_LIMIT)
        for kind in kinds:
            if readings := kind.read(data, file.name, listing):
                return list(readings)
    except InputError as error:
        return [MalformedEvidence(str(error))]
    return [
        MalformedEvidence(f"{file.name} is not the signature, certificate or digest that its name suggests")
    ]


def _read_bundle_file(file: Artifact, signed_file: Artifact | None) -> list[Reading]:
    try:
        return _read_json(file.read(BUNDLE_LIMIT), file.name, signed_file)
    except InputError as error:
        return [MalformedEvidence(str(error))]


def _read_json(data: bytes, source: str, signed_file: Artifact | None) -> list[Reading]:
    """Read each JSON value by itself, so that a bad one does not hide the others."""
    try:
        documents = json_documents(data, source)
    except InputError as error:
        return [MalformedEvidence(str(error))]
    if len(documents) == 1:
        return _read_document(documents[0], source, signed_file)
    readings = []
    for number, document in enumerate(documents, 1):
        if document != {}:
            readings += _read_document(document, f"{source} #{number}", signed_file)
    return readings or [MalformedEvidence(f"{source} holds no Sigstore bundle")]


def _read_document(document: Any, source: str, signed_file: Artifact | None) -> list[Reading]:
    if isinstance(document, dict):
        try:
            for kind in _JSON_KINDS:
                if readings := kind.read(document, source, signed_file):
                    return list(readings)
        except InputError as error:
            return [MalformedEvidence(str(error).replace("\n", "; "))]
    return [MalformedEvidence(f"{source} is not a Sigstore bundle")]


def _flatten(groups: Iterable[list[Reading]]) -> list[Reading]:
    return [reading for group in groups for reading in group]
