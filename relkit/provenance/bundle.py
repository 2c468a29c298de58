"""Sigstore bundles, as they are read. Nothing here is verified yet."""

import hashlib
import json
import re
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import Base64Bytes, Field

from relkit.model.validation import validate
from relkit.provenance.keys import PublicKey
from relkit.provenance.statement import PAYLOAD_TYPE, Statement, Subject, Wire, signed_bytes
from relkit.system.errors import InputError
from relkit.system.files import MIB
from relkit.system.parsing import decode_text, parse_json

BUNDLE_LIMIT = 32 * MIB
MOST_TIMESTAMPS = 32
MOST_DOCUMENTS = 1000

_NOT_SPACE = re.compile(r"\S")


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

    @property
    def leaf(self) -> bytes | None:
        if self.certificate:
            return self.certificate.raw_bytes
        if self.x509_certificate_chain:
            return self.x509_certificate_chain.certificates[0].raw_bytes
        return None

    @property
    def log_entry_kinds(self) -> tuple[str, ...]:
        kinds = [entry.kind_version for entry in self.tlog_entries or ()]
        return tuple(f"{kind.kind}/{kind.version}" for kind in kinds)

    @property
    def timestamps(self) -> tuple[bytes, ...]:
        if self.timestamp_verification_data is None:
            return ()
        return tuple(stamp.signed_timestamp for stamp in self.timestamp_verification_data.rfc3161_timestamps)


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
    """A Sigstore bundle: a signed statement or, where it has none, a plain signature on one file."""

    signature: bytes
    signed_digest: bytes
    """The SHA-256 of what the signature covers."""
    statement: Statement | None
    payload: bytes | None
    """The statement, as it was signed."""
    certificate: bytes | None
    """DER. A bundle that is signed by a key has none."""
    log_entries: tuple[str, ...]
    """Their kinds, such as dsse/0.0.1."""
    timestamps: tuple[bytes, ...]
    document: Any

    @classmethod
    def parse(cls, document: Any, source: str) -> "Bundle":
        """Read a bundle from its JSON value. Raises InputError if it is malformed."""
        parsed = validate(_Bundle, document, source)
        envelope, message = parsed.dsse_envelope, parsed.message_signature
        statement, payload = None, None
        if envelope and not message:
            statement, payload = _statement_in(envelope, source), envelope.payload
            signature = envelope.signatures[0].sig
            signed_digest = hashlib.sha256(signed_bytes(payload)).digest()
        elif message and not envelope:
            signature, signed_digest = message.signature, message.message_digest.digest
        else:
            raise InputError(f"{source} should hold either an envelope or a message signature")
        material = parsed.verification_material
        return cls(
            signature=signature,
            signed_digest=signed_digest,
            statement=statement,
            payload=payload,
            certificate=material.leaf,
            log_entries=material.log_entry_kinds,
            timestamps=material.timestamps,
            document=document,
        )

    @property
    def subjects(self) -> tuple[Subject, ...]:
        """The files that it is about. A plain signature gives its file no name."""
        if self.statement:
            return self.statement.subject
        return (Subject(digest={"sha256": self.signed_digest.hex()}),)

    def is_signed_by(self, key: ec.EllipticCurvePublicKey) -> bool:
        """Tell whether this key made the bundle's signature."""
        return PublicKey.of(key).signed_digest(self.signed_digest, self.signature)


def json_documents(data: bytes, source: str) -> list[Any]:
    """Parse one JSON value, or one a line, as bundles and trusted roots come. Refuses an empty file."""
    text = decode_text(data, source)
    decoder = json.JSONDecoder()
    documents: list[Any] = []
    end = 0
    while start := _NOT_SPACE.search(text, end):
        if len(documents) == MOST_DOCUMENTS:
            raise InputError(f"{source} holds more than the limit of {MOST_DOCUMENTS:,} JSON values")
        try:
            document, end = decoder.raw_decode(text, start.start())
        except RecursionError as error:
            raise InputError(f"{source} is nested too deeply") from error
        except ValueError as error:
            raise InputError(f"{source} is not valid JSON: {error}") from error
        documents.append(document)
    if not documents:
        raise InputError(f"{source} is empty")
    return documents


def _statement_in(envelope: _Envelope, source: str) -> Statement:
    if envelope.payload_type != PAYLOAD_TYPE:
        raise InputError(f"{source} holds {envelope.payload_type}, not an in-toto statement")
    place = f"the statement in {source}"
    return validate(Statement, parse_json(envelope.payload, place), place)
