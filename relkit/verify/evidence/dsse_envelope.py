"""A DSSE envelope with no bundle around it, as the SLSA generator wrote before 2.1 and cosign can.

The generator's holds its certificate. When it was signed is known only to the log.
"""

from dataclasses import dataclass
from typing import Any

from relkit.provenance.bundle import Bundle
from relkit.provenance.identity import Certificate, IdentityPolicy
from relkit.system.errors import IncompleteError, InputError
from relkit.verify.evidence.attestation import Attestation, JsonEvidence
from relkit.verify.evidence.forms import leaf_certificate, require_only
from relkit.verify.evidence.sigstore_bundle import BundleAttestation
from relkit.verify.listing import Artifact

_KIND = "bare DSSE envelope"


@dataclass(frozen=True, eq=False, kw_only=True)
class BareEnvelope(BundleAttestation):
    """One envelope."""

    def identify(self, policy: IdentityPolicy) -> Certificate:
        """Judge its certificate. The first generators kept theirs only in the log, so none is no fault."""
        if self.certificate is None:
            raise IncompleteError(
                "holds no certificate; if a key signed it, pass --key FILE, and else try slsa-verifier"
            )
        return super().identify(policy)


class BareEnvelopes(JsonEvidence):
    """These come under the names of Sigstore bundles."""

    def read(self, document: dict[str, Any], source: str, signed_file: Artifact | None) -> list[Attestation]:
        """Read a value that has a payload."""
        if "payload" not in document:
            return []
        require_only(document, ("payload", "payloadType", "signatures"), source, _KIND)
        match document.get("signatures"):
            case [dict() as signature]:
                require_only(signature, ("keyid", "sig", "cert"), source, _KIND)
            case _:
                raise InputError(f"{source} is like a {_KIND}, but does not hold one signature")

        certificate = None
        if pem := signature.get("cert"):
            certificate = leaf_certificate(str(pem).encode(errors="replace"))
            if certificate is None:
                raise InputError(f"{source} has a malformed certificate")
        return [BareEnvelope.of(Bundle.of_envelope(document, certificate, source), source)]
