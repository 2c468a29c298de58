"""Rekor v1 and v2. `add` takes a request and gives the entry as a bundle holds it."""

import json
import threading
import time
from base64 import b64decode
from urllib.parse import urlsplit

from cryptography.hazmat.primitives.asymmetric import ed25519

from tests.support.sigstore_encoding import (
    b64,
    canonical,
    certificate_der,
    certificate_pem,
    log_instance,
    new_key,
    public_der,
    sha256,
    sign,
)


class _Log:
    """A Merkle tree of stored entries. It starts with three, so that every proof has a path."""

    def __init__(self, url):
        self.url = url
        self.host = urlsplit(url).hostname
        self.entries = []
        self._leaves = [sha256(b"\0earlier %d" % number) for number in range(3)]
        self._lock = threading.Lock()

    def _append(self, stored):
        body = canonical(stored)
        with self._lock:
            self.entries.append(stored)
            self._leaves.append(sha256(b"\0" + body))
            leaves = list(self._leaves)
        root = b64(_root(leaves))
        note = f"{self.origin}\n{len(leaves)}\n{root}\n"
        signature = b64(self.id[:4] + self._sign(note.encode()))
        return {
            "logIndex": str(len(leaves) - 1),
            "logId": {"keyId": b64(self.id)},
            "kindVersion": {"kind": stored["kind"], "version": stored["apiVersion"]},
            "inclusionProof": {
                "logIndex": str(len(leaves) - 1),
                "rootHash": root,
                "treeSize": str(len(leaves)),
                "hashes": [b64(node) for node in _path_of_last(leaves)],
                "checkpoint": {"envelope": f"{note}\n\N{EM DASH} {self.host} {signature}\n"},
            },
            "canonicalizedBody": b64(body),
        }


class RekorV1(_Log):
    def __init__(self, url, algorithm):
        super().__init__(url)
        self._key = new_key(algorithm)
        self.id = sha256(public_der(self._key))
        self.origin = f"{self.host} - 1193050959916656506"
        self.instance = log_instance(url, self._key, self.id, algorithm)
        self._by_body = {}

    def _sign(self, data):
        return sign(self._key, data)

    def add(self, request):
        entry = self._append(_stored(request))
        entry["integratedTime"] = str(int(time.time()))
        promise = self._sign(canonical(self._promised(entry)))
        entry["inclusionPromise"] = {"signedEntryTimestamp": b64(promise)}
        self._by_body[entry["canonicalizedBody"]] = entry
        return entry

    def find(self, requests):
        """As Rekor does, by the stored form of each proposed entry."""
        bodies = [b64(canonical(_stored(request))) for request in requests]
        return [self.reply(self._by_body[body]) for body in bodies if body in self._by_body]

    def reply(self, entry):
        proof = entry["inclusionProof"]
        verification = entry["inclusionPromise"] | {
            "inclusionProof": {
                "logIndex": int(proof["logIndex"]),
                "rootHash": b64decode(proof["rootHash"]).hex(),
                "treeSize": int(proof["treeSize"]),
                "hashes": [b64decode(node).hex() for node in proof["hashes"]],
                "checkpoint": proof["checkpoint"]["envelope"],
            }
        }
        uuid = sha256(b"\0" + b64decode(entry["canonicalizedBody"])).hex()
        return {uuid: self._promised(entry) | {"verification": verification}}

    def request(self, signed, signature, certificate, envelope):
        verifier = b64(certificate_pem(certificate))
        if envelope:
            content = {"envelope": json.dumps(envelope), "verifiers": [verifier]}
            return {"apiVersion": "0.0.1", "kind": "dsse", "spec": {"proposedContent": content}}
        spec = {
            "data": {"hash": _hash(signed)},
            "signature": {"content": b64(signature), "publicKey": {"content": verifier}},
        }
        return {"apiVersion": "0.0.1", "kind": "hashedrekord", "spec": spec}

    def _promised(self, entry):
        return {
            "body": entry["canonicalizedBody"],
            "integratedTime": int(entry["integratedTime"]),
            "logID": self.id.hex(),
            "logIndex": int(entry["logIndex"]),
        }


class RekorV2(_Log):
    def __init__(self, url):
        super().__init__(url)
        key = ed25519.Ed25519PrivateKey.generate()
        self._sign = key.sign
        self.origin = self.host
        self.id = sha256(f"{self.origin}\n\x01".encode() + key.public_key().public_bytes_raw())
        self.instance = log_instance(url, key, self.id, "PKIX_ED25519")

    def add(self, request):
        given = request["hashedRekordRequestV002"]
        spec = {"data": {"algorithm": "SHA2_256", "digest": given["digest"]}, "signature": given["signature"]}
        stored = {"apiVersion": "0.0.2", "kind": "hashedrekord", "spec": {"hashedRekordV002": spec}}
        return self._append(stored)

    def reply(self, entry):
        return entry | {"integratedTime": "0", "inclusionPromise": None}

    def request(self, signed, signature, certificate, _envelope):
        verifier = {
            "keyDetails": "PKIX_ECDSA_P256_SHA_256",
            "x509Certificate": {"rawBytes": b64(certificate_der(certificate))},
        }
        signature = {"content": b64(signature), "verifier": verifier}
        return {"hashedRekordRequestV002": {"digest": b64(sha256(signed)), "signature": signature}}


def intoto_request(envelope, certificate, version):
    """Version 0.0.1 takes the envelope's text. That of 0.0.2 is given in its stored form."""
    pem, parsed = b64(certificate_pem(certificate)), json.loads(envelope)
    spec = {"content": {"envelope": envelope}, "publicKey": pem}
    if version == "0.0.2":
        signatures = [{"publicKey": pem, "sig": b64(parsed["signatures"][0]["sig"].encode())}]
        content = {
            "envelope": {"payloadType": parsed["payloadType"], "signatures": signatures},
            "hash": _hash(envelope.encode()),
            "payloadHash": _hash(b64decode(parsed["payload"])),
        }
        spec = {"content": content}
    return {"apiVersion": version, "kind": "intoto", "spec": spec}


def _stored(request):
    if request["kind"] == "dsse":
        return _stored_dsse(request)
    if (request["kind"], request["apiVersion"]) != ("intoto", "0.0.1"):
        return request
    envelope = request["spec"]["content"]["envelope"]
    hashes = {
        "hash": _hash(envelope.encode()),
        "payloadHash": _hash(b64decode(json.loads(envelope)["payload"])),
    }
    return request | {"spec": {"content": hashes, "publicKey": request["spec"]["publicKey"]}}


def _stored_dsse(request):
    content = request["spec"]["proposedContent"]
    envelope = json.loads(content["envelope"])
    spec = {
        "envelopeHash": _hash(content["envelope"].encode()),
        "payloadHash": _hash(b64decode(envelope["payload"])),
        "signatures": [{"signature": envelope["signatures"][0]["sig"], "verifier": content["verifiers"][0]}],
    }
    return {"apiVersion": "0.0.1", "kind": "dsse", "spec": spec}


def _hash(data):
    return {"algorithm": "sha256", "value": sha256(data).hex()}


def _halves(leaves):
    left = 1 << ((len(leaves) - 1).bit_length() - 1)
    return leaves[:left], leaves[left:]


def _root(leaves):
    return leaves[0] if len(leaves) == 1 else sha256(b"\1" + b"".join(map(_root, _halves(leaves))))


def _path_of_last(leaves):
    if len(leaves) == 1:
        return []
    left, right = _halves(leaves)
    return [*_path_of_last(right), _root(left)]
