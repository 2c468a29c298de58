"""The attestations of Python packages (PEP 740), by themselves or in an index's provenance object.

An attestation is a Sigstore bundle under other names. The publisher that a provenance object states is
the index's own word, which nobody signed, so it is not read.
"""

from collections.abc import Hashable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import Base64Bytes, BaseModel, ConfigDict, Field

from relkit.model.validation import validate
from relkit.provenance.bundle import Bundle
from relkit.provenance.statement import PAYLOAD_TYPE
from relkit.system.errors import InputError
from relkit.verify.evidence.attestation import Attestation, JsonEvidence
from relkit.verify.evidence.sigstore_bundle import BundleAttestation
from relkit.verify.listing import Artifact, FileListing


class _Pep740Object(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, extra="forbid")


class _Pep740Material(_Pep740Object):
    certificate: Base64Bytes = Field(min_length=1)
    transparency_entries: tuple[dict[str, Any], ...] = Field(min_length=1)


class _Pep740Envelope(_Pep740Object):
    statement: str
    signature: str


class _Pep740Attestation(_Pep740Object):
    version: Literal[1]
    verification_material: _Pep740Material
    envelope: _Pep740Envelope


class _PublishersAttestations(_Pep740Object):
    publisher: dict[str, Any]
    attestations: tuple[_Pep740Attestation, ...] = Field(min_length=1)


class _ProvenanceObject(_Pep740Object):
    version: Literal[1]
    attestation_bundles: tuple[_PublishersAttestations, ...] = Field(min_length=1)


@dataclass(frozen=True, eq=False, kw_only=True)
class DistributionAttestation(BundleAttestation):
    """An attestation of one wheel or source distribution."""

    def comparable_name(self, file_name: str) -> Hashable:
        """Parse the name, since uploaders have normalised the one that they attest in several ways."""
        from packaging.utils import parse_sdist_filename, parse_wheel_filename

        with suppress(ValueError):
            if file_name.endswith(".whl"):
                return parse_wheel_filename(file_name)
            return parse_sdist_filename(file_name)
        return file_name


class Pep740Attestations(JsonEvidence):
    """Attestation objects and provenance objects."""

    def finds(self, name: str, listing: FileListing) -> bool:
        """Take FILE.provenance, FILE.attestation and FILE.KIND.attestation."""
        return name.endswith(".attestation") or listing.file_signed_by(name, ["provenance"]) is not None

    def read(self, document: dict[str, Any], source: str, signed_file: Artifact | None) -> list[Attestation]:
        """Read either kind of object."""
        if "verification_material" in document and "envelope" in document:
            return [_convert(validate(_Pep740Attestation, document, source), source)]
        if "attestation_bundles" not in document:
            return []
        groups = validate(_ProvenanceObject, document, source).attestation_bundles
        found = [attestation for group in groups for attestation in group.attestations]
        return [_convert(attestation, f"{source} #{number}") for number, attestation in enumerate(found, 1)]


def _convert(attestation: _Pep740Attestation, source: str) -> Attestation:
    envelope = {
        "payload": attestation.envelope.statement,
        "payloadType": PAYLOAD_TYPE,
        "signatures": [{"sig": attestation.envelope.signature}],
    }
    material = attestation.verification_material
    bundle = Bundle.of_envelope(envelope, material.certificate, source)
    bundle = bundle.with_entry(material.transparency_entries[0], source)
    if bundle.rests_on_a_promise:
        raise InputError(f"{source} has no proof that it is in the log")
    if len(bundle.subjects) != 1 or not bundle.subjects[0].name:
        raise InputError(f"{source} should attest exactly one file, by its name")
    return DistributionAttestation.of(bundle, source)
