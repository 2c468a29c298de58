"""Sigstore bundles, keyless or signed by a key, as relkit, GitHub and cosign 3 write them."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from relkit.provenance.bundle import Bundle
from relkit.provenance.identity import Certificate
from relkit.provenance.key_bundle import Sealed
from relkit.provenance.keys import PublicKey
from relkit.system.errors import InputError
from relkit.verify.evidence.attestation import Attestation, JsonEvidence
from relkit.verify.listing import FileListing
from relkit.verify.trust.policy import TrustedKey

if TYPE_CHECKING:
    from relkit.provenance.keyless import KeylessVerifier

_FILE_NAME = re.compile(
    r".+\.(sigstore|build\.slsa)|(.+[._-])?(sigstore|intoto|attestations?|bundle)\.jsonl?"
    r"|sha(256|512)[:-][0-9a-f]+\.jsonl"
)
_FIELDS = {"mediaType", "verificationMaterial", "dsseEnvelope", "messageSignature"}


@dataclass(frozen=True, eq=False, kw_only=True)
class BundleAttestation(Attestation):
    """One Sigstore bundle."""

    bundle: Bundle

    def is_signed_by(self, key: TrustedKey) -> bool:
        """Tell whether the key made the bundle's signature. The key alone decides; no log is asked."""
        return isinstance(key, PublicKey) and self.bundle.is_signed_by(key.key)

    def verify_keyless(self, certificate: Certificate, verifier: "KeylessVerifier") -> str:
        """Verify the bundle's signature, certificate chain, and log entry or timestamp."""
        return verifier.verify(self.bundle, certificate)


class SigstoreBundles(JsonEvidence):
    """Files of one bundle, or of one a line."""

    def finds(self, name: str, listing: FileListing) -> bool:
        """Take the names that the usual tools give to bundles, and FILE.bundle."""
        return bool(_FILE_NAME.fullmatch(name) or listing.file_signed_by(name, ["bundle"]))

    def read(self, document: dict[str, Any], source: str) -> list[Attestation]:
        """Read a value that has verification material."""
        if "verificationMaterial" not in document:
            return []
        bundle = Bundle.parse(document, source)
        if foreign_fields := sorted(document.keys() - _FIELDS):
            raise InputError(f"{source} has a field that no Sigstore bundle has: {foreign_fields[0][:100]}")

        # A workflow writes its own predicate, so for a keyless bundle only the certificate tells the source.
        sealed = None
        if bundle.statement and bundle.certificate is None:
            sealed = Sealed.stated_in(bundle.statement, source)
        attestation = BundleAttestation(
            source=source,
            subjects=bundle.subjects,
            statement=bundle.statement,
            payload=bundle.payload,
            certificate=bundle.certificate,
            sealed=sealed,
            bundle=bundle,
        )
        return [attestation]
