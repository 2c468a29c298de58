"""Sigstore bundles, as they are read. Nothing here is verified yet."""

import hashlib
import json
import re
from base64 import b64decode, b64encode
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

from cryptography.hazmat.primitives.asymmetric import ec
from pydantic import Base64Bytes, Field

from relkit.model.validation import validate
from relkit.provenance.keys import PublicKey
from relkit.provenance.statement import PAYLOAD_TYPE, Statement, Subject, Wire, signed_bytes
from relkit.system.errors import InputError
from relkit.system.files import MIB
from relkit.system.parsing import decode_unicode, parse_json

BUNDLE_LIMIT = 32 * MIB
MOST_TIMESTAMPS = 32
MOST_DOCUMENTS = 1000

# Only in the first format may an entry have the log's promise alone, with no proof of inclusion.
_FIRST_FORMAT = "application/vnd.dev.sigstore.bundle+json;version=0.1"
_LATEST_FORMAT = "application/vnd.dev.sigstore.bundle.v0.3+json"
_KNOWN_FORMATS = (
    _FIRST_FORMAT,
    "application/vnd.dev.sigstore.bundle+json;version=0.2",
    "application/vnd.dev.sigstore.bundle+json;version=0.3",
    _LATEST_FORMAT,
)
_DIGEST_BYTES = {"SHA2_256": 32, "SHA2_384": 48, "SHA2_512": 64, "SHA3_256": 32, "SHA3_384": 48}
_NOT_SPACE = re.compile(r"\S")


class UnsupportedBundleError(InputError):
    """A bundle is well-formed, but in a form that relkit does not verify."""


class _Certificate(Wire):
    raw_bytes: Base64Bytes


class _Chain(Wire):
    certificates: tuple[_Certificate, ...] = Field(min_length=1)


class _Kind(Wire):
    kind: str
    version: str


class _LogEntry(Wire):
    kind_version: _Kind
    inclusion_promise: dict[str, Any] | None = None
    inclusion_proof: dict[str, Any] | None = None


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
    def has_promise(self) -> bool:
        return any(entry.inclusion_promise is not None for entry in self.tlog_entries or ())

    @property
    def has_checkpoint(self) -> bool:
        return any((entry.inclusion_proof or {}).get("checkpoint") for entry in self.tlog_entries or ())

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
    algorithm: str
    digest: Base64Bytes


class _MessageSignature(Wire):
    message_digest: _Digest | None = None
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
    media_type: str
    has_promise: bool
    """Whether its log entry has a time that the log signed, as those of Rekor v1 do."""
    rests_on_a_promise: bool
    """Whether its format lets the log's promise stand in for a proof of inclusion, and it has no proof."""
    document: Any
    came_without_entry: bool = False
    """Whether it stands for a signature that was published apart from its log entry."""
    bare_envelope: str | None = None
    """The envelope as the log was given it, where it came by itself."""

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
            signature, signed_digest = message.signature, _sha256_in(message, source)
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
            media_type=parsed.media_type,
            has_promise=material.has_promise,
            rests_on_a_promise=parsed.media_type == _FIRST_FORMAT and not material.has_checkpoint,
            document=document,
        )

    @classmethod
    def of_signature(
        cls, signature: bytes, sha256: bytes, certificate: bytes | None, source: str
    ) -> "Bundle":
        """Put a plain signature that came in another format into a bundle, which has no log entry yet."""
        digest = {"algorithm": "SHA2_256", "digest": _base64(sha256)}
        content = {"messageSignature": {"messageDigest": digest, "signature": _base64(signature)}}
        return replace(cls.parse(_document(content, certificate, []), source), came_without_entry=True)

    @classmethod
    def of_envelope(cls, envelope: Any, certificate: bytes | None, source: str) -> "Bundle":
        """Put a DSSE envelope that came in another format into a bundle, which has no log entry yet."""
        parsed = validate(_Envelope, envelope, source)
        essentials = {
            "payload": _base64(parsed.payload),
            "payloadType": parsed.payload_type,
            "signatures": [{"sig": _base64(parsed.signatures[0].sig)}],
        }
        bundle = cls.parse(_document({"dsseEnvelope": essentials}, certificate, []), source)
        as_go_writes_it = json.dumps(envelope, separators=(",", ":"))
        return replace(bundle, came_without_entry=True, bare_envelope=as_go_writes_it)

    def with_entry(self, entry: Any, source: str = "its log entry") -> "Bundle":
        """Return this bundle with the log entry that it came without."""
        content = {
            key: self.document[key] for key in self.document.keys() & {"dsseEnvelope", "messageSignature"}
        }
        return Bundle.parse(_document(content, self.certificate, [entry]), source)

    @property
    def has_known_media_type(self) -> bool:
        """Whether its format is one that relkit knows the rules of."""
        return self.media_type in _KNOWN_FORMATS

    @property
    def subjects(self) -> tuple[Subject, ...]:
        """The files that it is about. A plain signature gives its file no name."""
        if self.statement:
            return self.statement.subject
        return (Subject(digest={"sha256": self.signed_digest.hex()}),)

    def is_signed_by(self, key: ec.EllipticCurvePublicKey) -> bool:
        """Tell whether this key made the bundle's signature."""
        return PublicKey.of(key).signed_digest(self.signed_digest, self.signature)


def entry_from_log(record: Any) -> dict[str, Any]:
    """Rewrite an entry from the form of Rekor v1's API into that of a bundle. Raises InputError."""
    try:
        body, verification = json.loads(b64decode(record["body"])), record["verification"]
        entry = {
            "logIndex": str(record["logIndex"]),
            "logId": {"keyId": _base64(bytes.fromhex(record["logID"]))},
            "kindVersion": {"kind": body["kind"], "version": body["apiVersion"]},
            "integratedTime": str(record["integratedTime"]),
            "inclusionPromise": {"signedEntryTimestamp": verification["signedEntryTimestamp"]},
            "canonicalizedBody": record["body"],
        }
        if proof := verification.get("inclusionProof"):
            entry["inclusionProof"] = {
                "logIndex": str(proof["logIndex"]),
                "treeSize": str(proof["treeSize"]),
                "rootHash": _base64(bytes.fromhex(proof["rootHash"])),
                "hashes": [_base64(bytes.fromhex(node)) for node in proof["hashes"]],
                "checkpoint": {"envelope": proof["checkpoint"]},
            }
    except (LookupError, TypeError, ValueError, RecursionError) as error:
        raise InputError("its log entry is malformed") from error
    return entry


def json_documents(data: bytes, source: str) -> list[Any]:
    """Parse one JSON value, or one a line, as bundles and trusted roots come. Refuses an empty file."""
    text = decode_unicode(data, source)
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


def _document(content: dict[str, Any], certificate: bytes | None, entries: Sequence[Any]) -> dict[str, Any]:
    """Write a bundle, in the first format if its entry has no proof of inclusion."""
    material: dict[str, Any] = {"tlogEntries": list(entries)}
    media_type = _LATEST_FORMAT
    if any(isinstance(entry, dict) and not entry.get("inclusionProof") for entry in entries):
        media_type = _FIRST_FORMAT
    if certificate:
        material["certificate"] = {"rawBytes": _base64(certificate)}
    return {"mediaType": media_type, "verificationMaterial": material, **content}


def _base64(data: bytes) -> str:
    return b64encode(data).decode()


def _sha256_in(message: _MessageSignature, source: str) -> bytes:
    digest = message.message_digest
    if digest is None:
        raise UnsupportedBundleError(f"{source} does not say which file it signs; cosign can verify it")
    if len(digest.digest) != _DIGEST_BYTES.get(digest.algorithm):
        raise InputError(f"{source} has a malformed digest")
    if digest.algorithm != "SHA2_256":
        raise UnsupportedBundleError(f"{source} signs a {digest.algorithm} digest; cosign can verify it")
    return digest.digest


def _statement_in(envelope: _Envelope, source: str) -> Statement:
    if envelope.payload_type != PAYLOAD_TYPE:
        raise InputError(f"{source} holds {envelope.payload_type}, not an in-toto statement")
    place = f"the statement in {source}"
    return validate(Statement, parse_json(envelope.payload, place), place)
