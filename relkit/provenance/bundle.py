"""Sigstore bundles, as they are read. Nothing here is verified yet."""

import hashlib
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, utils
from pydantic import Base64Bytes, Field

from relkit.model.validation import validate
from relkit.provenance.statement import PAYLOAD_TYPE, Statement, Subject, Wire, signed_bytes
from relkit.system.errors import InputError
from relkit.system.files import MIB
from relkit.system.parsing import parse_json

BUNDLE_LIMIT = 32 * MIB
MOST_TIMESTAMPS = 32


class _Certificate(Wire):
    raw_bytes: Base64Bytes


class _Chain(Wire):
    certificates: tuple[_Certificate, ...] = Field(min_length=1)


class _Kind(Wire):
    kind: str
    version: str


class _LogEntry(Wire):
    kind_version: _Kind


class _Timestamp(Wire):
    signed_timestamp: Base64Bytes


class _Timestamps(Wire):
    rfc3161_timestamps: tuple[_Timestamp, ...] = Field(default=(), max_length=MOST_TIMESTAMPS)


class _Material(Wire):
    certificate: _Certificate | None = None
    x509_certificate_chain: _Chain | None = None
    tlog_entries: tuple[_LogEntry, ...] | None = None
    timestamp_verification_data: _Timestamps | None = None


class _Signature(Wire):
    sig: Base64Bytes


class _Envelope(Wire):
    payload: Base64Bytes
    payload_type: str
    signatures: tuple[_Signature]


class _Digest(Wire):
    algorithm: Literal["SHA2_256"]
    digest: Annotated[Base64Bytes, Field(min_length=32, max_length=32)]


class _MessageSignature(Wire):
    message_digest: _Digest
    signature: Base64Bytes


class _Bundle(Wire):
    media_type: str = Field(pattern=r"^application/vnd\.dev\.sigstore\.bundle")
    verification_material: _Material
    dsse_envelope: _Envelope | None = None
    message_signature: _MessageSignature | None = None


@dataclass(frozen=True, eq=False)
class Bundle:
    """An attestation if it has a statement; else a plain signature on one file."""

    source: str
    signature: bytes
    signed_digest: bytes
    """The SHA-256 of what the signature covers."""
    statement: Statement | None = None
    payload: bytes | None = None
    certificate: bytes | None = None
    """DER. A bundle that is signed by a key has none."""
    log_entries: tuple[str, ...] = ()
    """Their kinds, such as dsse/0.0.1."""
    timestamps: tuple[bytes, ...] = ()
    document: Any = None

    @classmethod
    def parse(cls, document: Any, source: str) -> "Bundle":
        if not (isinstance(document, dict) and "verificationMaterial" in document):
            raise InputError(f"{source} is not a Sigstore bundle{_what_else(document)}")
        read = validate(_Bundle, document, source)
        material, envelope, message = read.verification_material, read.dsse_envelope, read.message_signature
        chain = material.x509_certificate_chain
        leaf = material.certificate or (chain.certificates[0] if chain else None)
        stamps = (material.timestamp_verification_data or _Timestamps()).rfc3161_timestamps
        if envelope and not message:
            signature, digest = (
                envelope.signatures[0].sig,
                hashlib.sha256(signed_bytes(envelope.payload)).digest(),
            )
        elif message and not envelope:
            signature, digest = message.signature, message.message_digest.digest
        else:
            raise InputError(f"{source} should hold either an envelope or a message signature")
        return cls(
            source,
            signature,
            digest,
            statement=_statement(envelope, source) if envelope else None,
            payload=envelope.payload if envelope else None,
            certificate=leaf.raw_bytes if leaf else None,
            log_entries=tuple(
                f"{entry.kind_version.kind}/{entry.kind_version.version}"
                for entry in material.tlog_entries or ()
            ),
            timestamps=tuple(stamp.signed_timestamp for stamp in stamps),
            document=document,
        )

    @property
    def subjects(self) -> tuple[Subject, ...]:
        if self.statement:
            return self.statement.subject
        return (Subject(digest={"sha256": self.signed_digest.hex()}),)

    def is_signed_by(self, key: ec.EllipticCurvePublicKey) -> bool:
        try:
            key.verify(self.signature, self.signed_digest, ec.ECDSA(utils.Prehashed(hashes.SHA256())))
        except InvalidSignature:
            return False
        return True


def _statement(envelope: _Envelope, source: str) -> Statement:
    if envelope.payload_type != PAYLOAD_TYPE:
        raise InputError(f"{source} holds {envelope.payload_type}, not an in-toto statement")
    place = f"the statement in {source}"
    return validate(Statement, parse_json(envelope.payload, place), place)


def _what_else(document: Any) -> str:
    keys = document.keys() if isinstance(document, dict) else ()
    if "base64Signature" in keys:
        return ", but in cosign 2's own format; `cosign bundle create` converts it"
    return (
        ", but a bare DSSE envelope, which holds no proof of when it was signed" if "payload" in keys else ""
    )
