"""Sigstore bundles, keyless or signed by a key, as relkit, GitHub and cosign 3 write them."""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from relkit.provenance.bundle import Bundle, UnsupportedBundleError
from relkit.provenance.identity import Certificate
from relkit.provenance.key_bundle import Sealed
from relkit.provenance.keys import PublicKey
from relkit.verify.evidence.attestation import Attestation, JsonEvidence, Reading, UnsupportedEvidence
from relkit.verify.evidence.forms import require_only
from relkit.verify.listing import Artifact, FileListing
from relkit.verify.trust.policy import TrustedKey

if TYPE_CHECKING:
    from relkit.provenance.keyless import KeylessVerifier

_FILE_NAME = re.compile(
    r".+\.(sigstore|build\.slsa)|(.+[._-])?(sigstore|intoto|attestations?|bundle)\.jsonl?"
    r"|sha(256|512)[:-][0-9a-f]+\.jsonl"
)
_FIELDS = ("mediaType", "verificationMaterial", "dsseEnvelope", "messageSignature")


@dataclass(frozen=True, eq=False, kw_only=True)
class BundleAttestation(Attestation):
    """One Sigstore bundle. Evidence in Sigstore's other formats is put into one."""

    bundle: Bundle

    @classmethod
    def of(cls, bundle: Bundle, source: str) -> Self:
        """Describe a bundle."""
        # A workflow writes its own predicate, so for a keyless bundle only the certificate tells the source.
        sealed = None
        if bundle.statement and bundle.certificate is None:
            sealed = Sealed.stated_in(bundle.statement, source)
        return cls(
            source=source,
            subjects=bundle.subjects,
            statement=bundle.statement,
            payload=bundle.payload,
            certificate=bundle.certificate,
            sealed=sealed,
            bundle=bundle,
        )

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

    def read(self, document: dict[str, Any], source: str, signed_file: Artifact | None) -> list[Reading]:
        """Read a value that has verification material."""
        if "verificationMaterial" not in document:
            return []
        try:
            return [BundleAttestation.of(parse_bundle(document, source), source)]
        except UnsupportedBundleError as error:
            return [UnsupportedEvidence(str(error), signed_file)]


def parse_bundle(document: dict[str, Any], source: str) -> Bundle:
    """Read a JSON value that is a bundle and no more. Raises InputError."""
    require_only(document, _FIELDS, source, "Sigstore bundle")
    return Bundle.parse(document, source)
