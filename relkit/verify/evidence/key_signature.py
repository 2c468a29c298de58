"""FILE.sig in ECDSA: in DER as openssl and relkit write it, or in base64 as cosign does.

With FILE.pem beside it, it is cosign 2's keyless signature. When that was made is known only to the log.
"""

from contextlib import suppress
from dataclasses import replace

from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature

from relkit.provenance.bundle import Bundle
from relkit.provenance.keys import SIGNATURE_LIMIT, PublicKey
from relkit.system.errors import InputError
from relkit.verify.evidence.attestation import Attestation, DetachedEvidence
from relkit.verify.evidence.forms import as_lines, from_base64, leaf_certificate
from relkit.verify.evidence.sigstore_bundle import BundleAttestation
from relkit.verify.listing import Artifact, FileListing

CERTIFICATE_SUFFIXES = ("pem", "crt", "cert")
# That of the largest curve, P-521.
_LONGEST_SIGNATURE = 139


class EcdsaSignatures(DetachedEvidence):
    """Detached ECDSA signatures, and the PEM keys that verify them and key-signed bundles."""

    def finds(self, name: str, listing: FileListing) -> bool:
        """Take FILE.sig."""
        return listing.file_signed_by(name, ["sig"]) is not None

    def read(self, data: bytes, name: str, listing: FileListing) -> list[Attestation]:
        """Read a file that holds one ECDSA signature, with the certificate beside it if there is one."""
        signed_file = listing.file_signed_by(name, ["sig"])
        signature = next(filter(_is_ecdsa, (data, from_base64(as_lines(data)))), None)
        if signed_file is None or signature is None:
            return []
        digest = bytes.fromhex(signed_file.digest())
        certificates = _certificates_beside(signed_file, listing)
        bundle = Bundle.of_signature(signature, digest, next(iter(certificates.values()), None), name)
        return [replace(BundleAttestation.of(bundle, name), companions=tuple(certificates)[:1])]

    def parse_keys(self, data: bytes, source: str) -> list[PublicKey]:
        """Read a PEM key."""
        if "KEY-----" not in as_lines(data):
            return []
        return [PublicKey.parse(data, source)]


def _is_ecdsa(data: bytes) -> bool:
    """Tell whether a DER signature is all that the data holds."""
    try:
        decode_dss_signature(data)
    except ValueError:
        return False
    return len(data) <= _LONGEST_SIGNATURE


def _certificates_beside(file: Artifact, listing: FileListing) -> dict[str, bytes]:
    found = {}
    for name in (f"{file.name}.{suffix}" for suffix in CERTIFICATE_SUFFIXES):
        with suppress(KeyError, InputError):
            if certificate := leaf_certificate(listing.present[name].read(SIGNATURE_LIMIT)):
                found[name] = certificate
    return found
