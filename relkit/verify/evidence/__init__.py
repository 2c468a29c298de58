"""Finds and reads the evidence that may vouch for a listing's files. Nothing here is verified yet."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from relkit.model import names
from relkit.model.repository import Repository
from relkit.provenance.bundle import BUNDLE_LIMIT, json_documents
from relkit.provenance.keys import KEY_LIMIT
from relkit.system.errors import InputError
from relkit.system.files import is_desktop_litter, read_bytes
from relkit.verify.evidence.attestation import (
    Attestation,
    DetachedEvidence,
    EvidenceKind,
    JsonEvidence,
    MalformedEvidence,
    Reading,
)
from relkit.verify.evidence.key_signature import KeySignatures
from relkit.verify.evidence.sigstore_bundle import SigstoreBundles
from relkit.verify.evidence.unsupported import UnsupportedBundles, UnsupportedSignatures
from relkit.verify.listing import Artifact, FileListing, RelkitRelease
from relkit.verify.trust.policy import TrustedKey

# The first kind that reads a piece of evidence gets it.
EVIDENCE_KINDS: tuple[EvidenceKind, ...] = (
    SigstoreBundles(),
    KeySignatures(),
    UnsupportedBundles(),
    UnsupportedSignatures(),
)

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


def gather_evidence(listing: FileListing, bundle: Path | None) -> Evidence:
    """Read the evidence in the listing's folder. A named `bundle` takes the place of the bundles there."""
    bundles, detached = {}, {}
    for name, file in listing.present.items():
        if not _may_be_evidence(name, listing):
            continue
        if kinds := [kind for kind in _DETACHED_KINDS if kind.finds(name, listing)]:
            detached[name] = _read_detached(file, kinds, listing)
        elif any(kind.finds(name, listing) for kind in _JSON_KINDS):
            bundles[name] = _read_bundle_file(file)

    offered: list[Reading] = []
    if bundle:
        offered += _read_bundle_file(Artifact(str(bundle), bundle))
        beside = listing.present.get(bundle.name)
        if beside and beside.path and beside.path.exists() and beside.path.samefile(bundle):
            bundles[bundle.name] = list(offered)
    elif isinstance(listing, RelkitRelease):
        offered += bundles.get(names.PROVENANCE, [])
    else:
        offered += _flatten(bundles.values())
    if not isinstance(listing, RelkitRelease):
        offered += [reading for reading in _flatten(detached.values()) if isinstance(reading, Attestation)]

    files, lookalikes = {}, {}
    for name, readings in (detached | bundles).items():
        if faults := [reading.reason for reading in readings if isinstance(reading, MalformedEvidence)]:
            lookalikes[name] = faults[0]
        else:
            files[name] = readings
    return Evidence(tuple(offered), files, lookalikes)


def stored_evidence(repository: Repository, sha256: str) -> list[Reading]:
    """Ask GitHub for the attestations that a repository stores for a digest. Raises IncompleteError."""
    from relkit.services.github.api import Api
    from relkit.services.github.attestations import fetch_bundles

    source = f"an attestation of {repository.path}"
    return _flatten(_read_json(data, source) for data in fetch_bundles(Api.of(repository), sha256))


def read_trusted_key(path: Path) -> TrustedKey:
    """Read a public key of any kind of evidence."""
    data = read_bytes(path, KEY_LIMIT)
    for kind in EVIDENCE_KINDS:
        if key := kind.parse_key(data, str(path)):
            return key
    raise InputError(f"{path} is not a public key in PEM format")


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


def _read_bundle_file(file: Artifact) -> list[Reading]:
    try:
        return _read_json(file.read(BUNDLE_LIMIT), file.name)
    except InputError as error:
        return [MalformedEvidence(str(error))]


def _read_json(data: bytes, source: str) -> list[Reading]:
    """Read each JSON value by itself, so that a bad one does not hide the others."""
    try:
        documents = json_documents(data, source)
    except InputError as error:
        return [MalformedEvidence(str(error))]
    if len(documents) == 1:
        return _read_document(documents[0], source)
    readings = []
    for number, document in enumerate(documents, 1):
        if document != {}:
            readings += _read_document(document, f"{source} #{number}")
    return readings or [MalformedEvidence(f"{source} holds no Sigstore bundle")]


def _read_document(document: Any, source: str) -> list[Reading]:
    if isinstance(document, dict):
        try:
            for kind in _JSON_KINDS:
                if readings := kind.read(document, source):
                    return list(readings)
        except InputError as error:
            return [MalformedEvidence(str(error).replace("\n", "; "))]
    return [MalformedEvidence(f"{source} is not a Sigstore bundle")]


def _flatten(groups: Iterable[list[Reading]]) -> list[Reading]:
    return [reading for group in groups for reading in group]
