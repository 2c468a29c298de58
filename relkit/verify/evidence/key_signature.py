"""FILE.sig by an ECDSA key: in DER as openssl and relkit write it, or in base64 as cosign does."""

from base64 import b64decode
from dataclasses import dataclass

from cryptography.hazmat.primitives.asymmetric.utils import decode_dss_signature

from relkit.provenance.keys import PublicKey
from relkit.provenance.statement import Subject
from relkit.verify.evidence.attestation import Attestation, DetachedEvidence
from relkit.verify.listing import FileListing
from relkit.verify.trust.policy import TrustedKey

_DER_SEQUENCE = b"\x30"
# That of the largest curve, P-521.
_LONGEST_SIGNATURE = 139


@dataclass(frozen=True, eq=False, kw_only=True)
class KeySignature(Attestation):
    """A plain signature on one file."""

    signature: bytes
    signed_digest: bytes

    def is_signed_by(self, key: TrustedKey) -> bool:
        """Tell whether the key signed the file as it is now."""
        return isinstance(key, PublicKey) and key.signed_digest(self.signed_digest, self.signature)


class KeySignatures(DetachedEvidence):
    """Detached ECDSA signatures, and the PEM keys that verify them and key-signed bundles."""

    def finds(self, name: str, listing: FileListing) -> bool:
        """Take FILE.sig."""
        return listing.file_signed_by(name, ["sig"]) is not None

    def read(self, data: bytes, name: str, listing: FileListing) -> list[Attestation]:
        """Read a file that holds one ECDSA signature."""
        signed_file = listing.file_signed_by(name, ["sig"])
        signature = _decode(data)
        if signed_file is None or signature is None:
            return []
        digest = signed_file.digest()
        subject = Subject(digest={"sha256": digest})
        return [
            KeySignature(
                source=name, subjects=(subject,), signature=signature, signed_digest=bytes.fromhex(digest)
            )
        ]

    def parse_key(self, data: bytes, source: str) -> PublicKey | None:
        """Read a PEM key."""
        if b"KEY-----" not in data:
            return None
        return PublicKey.parse(data, source)


def _decode(data: bytes) -> bytes | None:
    """Return the DER signature that is all that the data holds, or None."""
    try:
        if not data.startswith(_DER_SEQUENCE):
            data = b64decode(b"".join(data.split()), validate=True)
        decode_dss_signature(data)
    except ValueError:
        return None
    if len(data) > _LONGEST_SIGNATURE:
        return None
    return data
