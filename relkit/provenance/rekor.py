"""Entries of Rekor v1, the transparency log: verifying one as sigstore-go does, and looking one up."""

import hashlib
import json
from base64 import b64decode, b64encode
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import serialization
from pydantic import Base64Bytes, Field
from sigstore_models.common.v1 import PublicKeyDetails
from sigstore_models.trustroot.v1 import TransparencyLogInstance, TrustedRoot

from relkit.model.validation import validate
from relkit.provenance.authorities import find_log, is_in_service, log_signed
from relkit.provenance.bundle import Bundle, entry_from_log
from relkit.provenance.statement import Wire
from relkit.system.errors import CheckError, IncompleteError, InputError

# A checkpoint's signature starts with this much of its key's id.
_KEY_HINT_BYTES = 4


class _LogId(Wire):
    key_id: Base64Bytes


class _Promise(Wire):
    signed_entry_timestamp: Base64Bytes


class _Checkpoint(Wire):
    envelope: str


class _Proof(Wire):
    log_index: int = Field(default=0, ge=0)
    tree_size: int
    root_hash: Base64Bytes
    hashes: tuple[Base64Bytes, ...] = ()
    checkpoint: _Checkpoint


class _Entry(Wire):
    log_index: int = Field(default=0, ge=0)
    log_id: _LogId
    integrated_time: int
    canonicalized_body: Base64Bytes
    inclusion_promise: _Promise


def verify_entry(bundle: Bundle, certificate: x509.Certificate, root: TrustedRoot) -> datetime:
    """Require that one of the root's logs recorded this very signature, and return when it did."""
    (document,) = bundle.document["verificationMaterial"]["tlogEntries"]
    entry = validate(_Entry, document, "its log entry")
    time = datetime.fromtimestamp(entry.integrated_time, UTC)
    log = find_log(root.tlogs, entry.log_id.key_id, time)
    if log is None:
        raise CheckError("its entry is from a log that the root does not list for that time")

    _verify_promise(entry, log)
    if not bundle.rests_on_a_promise:
        proof = validate(_Proof, document.get("inclusionProof"), "its inclusion proof")
        _verify_inclusion(entry.canonicalized_body, proof)
        _verify_checkpoint(proof, log)
    _require_same_signature(json.loads(entry.canonicalized_body), bundle, certificate)
    return time


def find_entries(bundle: Bundle, certificate: x509.Certificate, root: TrustedRoot) -> list[dict[str, Any]]:
    """Ask the root's logs for the entries of a signature that came without one. None is verified yet."""
    from relkit.system import http

    query = {"entries": _proposed_entries(bundle, certificate)}
    entries = []
    for log in root.tlogs:
        # Rekor v2 has no search, and a root tells it from v1 only by its kind of key.
        is_v2 = log.public_key.key_details is PublicKeyDetails.PKIX_ED25519
        if is_v2 or not is_in_service(log, certificate.not_valid_before_utc):
            continue
        reply = http.request("POST", f"{log.base_url.rstrip('/')}/api/v1/log/entries/retrieve", json=query)
        found = reply.require_success().json()
        try:
            entries += [entry_from_log(record) for by_id in found for record in by_id.values()]
        except (InputError, AttributeError, TypeError) as error:
            raise IncompleteError(f"{reply.url} did not answer with log entries") from error
    return entries


def _verify_promise(entry: _Entry, log: TransparencyLogInstance) -> None:
    """Verify the signed entry timestamp, which alone binds the entry to its time."""
    promised = {
        "body": b64encode(entry.canonicalized_body).decode(),
        "integratedTime": entry.integrated_time,
        "logID": entry.log_id.key_id.hex(),
        "logIndex": entry.log_index,
    }
    signed = json.dumps(promised, sort_keys=True, separators=(",", ":")).encode()
    if not log_signed(log, signed, entry.inclusion_promise.signed_entry_timestamp):
        raise CheckError("the log did not sign its entry")


def _verify_inclusion(body: bytes, proof: _Proof) -> None:
    """Follow the audit path from the entry to the root of the tree (RFC 9162, 2.1.3.2)."""
    index, last = proof.log_index, proof.tree_size - 1
    if index > last:
        raise CheckError("its inclusion proof is for an entry outside the log")
    node = _sha256(b"\0", body)
    for sibling in proof.hashes:
        if last == 0:
            raise CheckError("its inclusion proof is too long")
        if index % 2 == 1 or index == last:
            node = _sha256(b"\1", sibling, node)
            while index % 2 == 0:
                index, last = index // 2, last // 2
        else:
            node = _sha256(b"\1", node, sibling)
        index, last = index // 2, last // 2
    if last != 0 or node != proof.root_hash:
        raise CheckError("its inclusion proof does not lead to the log's root")


def _verify_checkpoint(proof: _Proof, log: TransparencyLogInstance) -> None:
    """Require the log's signature on the tree that the proof leads to."""
    text, _, signature_lines = proof.checkpoint.envelope.partition("\n\n")
    _origin, size, root_hash, *_ = text.split("\n")
    if int(size) != proof.tree_size or b64decode(root_hash) != proof.root_hash:
        raise CheckError("its checkpoint is of another tree than its inclusion proof")
    for line in signature_lines.splitlines():
        hinted = b64decode(line.rpartition(" ")[2])
        hint, signature = hinted[:_KEY_HINT_BYTES], hinted[_KEY_HINT_BYTES:]
        if hint == log.log_id.key_id[:_KEY_HINT_BYTES] and log_signed(log, f"{text}\n".encode(), signature):
            return
    raise CheckError("the log did not sign its checkpoint")


def _require_same_signature(body: dict[str, Any], bundle: Bundle, certificate: x509.Certificate) -> None:
    """Require that the entry is of this certificate, content and signature. Any genuine one gets this far."""
    kind, spec = f"{body['kind']}/{body['apiVersion']}", body["spec"]
    if bundle.log_entries != (kind,):
        raise CheckError("its log entry is of another kind than it says")
    signature: bytes | None
    match kind:
        case "hashedrekord/0.0.1":
            logged_hash, digest = spec["data"]["hash"], bundle.signed_digest
            pem, signature = (
                spec["signature"]["publicKey"]["content"],
                b64decode(spec["signature"]["content"]),
            )
        case "dsse/0.0.1":
            (signer,) = spec["signatures"]
            logged_hash, digest = spec["payloadHash"], _payload_digest(bundle)
            pem, signature = signer["verifier"], b64decode(signer["signature"])
        case "intoto/0.0.2":
            (signer,) = spec["content"]["envelope"]["signatures"]
            logged_hash, digest = spec["content"]["payloadHash"], _payload_digest(bundle)
            pem, signature = signer["publicKey"], b64decode(b64decode(signer["sig"]))
        case "intoto/0.0.1":
            if "payloadHash" not in spec["content"]:
                raise IncompleteError(
                    "its log entry is too old to name the statement; slsa-verifier takes it"
                )
            # The log verified a signature by this certificate on this statement, and kept no copy of it.
            logged_hash, digest = spec["content"]["payloadHash"], _payload_digest(bundle)
            pem, signature = spec["publicKey"], None
        case _:
            raise IncompleteError(f"its log entry is of the kind {kind}, which relkit cannot verify")

    if x509.load_pem_x509_certificate(b64decode(pem)) != certificate:
        raise CheckError("its log entry is for another certificate")
    if logged_hash != {"algorithm": "sha256", "value": digest.hex()}:
        raise CheckError("its log entry is for other content")
    if signature not in (None, bundle.signature):
        raise CheckError("its log entry is for another signature")


def _payload_digest(bundle: Bundle) -> bytes:
    if bundle.payload is None:
        raise CheckError("its log entry is for a statement, and it has none")
    return _sha256(bundle.payload)


def _proposed_entries(bundle: Bundle, certificate: x509.Certificate) -> Sequence[dict[str, Any]]:
    """Describe each entry that the signer may have made. The log finds one only by all of its content."""
    pem = b64encode(certificate.public_bytes(serialization.Encoding.PEM)).decode()
    specs: dict[str, dict[str, Any]]
    if envelope := bundle.bare_envelope:
        envelope_hash = {"algorithm": "sha256", "value": _sha256(envelope.encode()).hex()}
        specs = {
            "intoto": {"content": {"envelope": envelope, "hash": envelope_hash}, "publicKey": pem},
            "dsse": {"proposedContent": {"envelope": envelope, "verifiers": [pem]}},
        }
    else:
        signature = {"content": b64encode(bundle.signature).decode(), "publicKey": {"content": pem}}
        data = {"hash": {"algorithm": "sha256", "value": bundle.signed_digest.hex()}}
        specs = {"hashedrekord": {"data": data, "signature": signature}}
    return [{"apiVersion": "0.0.1", "kind": kind, "spec": spec} for kind, spec in specs.items()]


def _sha256(*parts: bytes) -> bytes:
    return hashlib.sha256(b"".join(parts)).digest()
