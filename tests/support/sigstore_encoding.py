"""The encodings that the parts of the loopback Sigstore share."""

import base64
import hashlib
import json

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

VALID_FOR = {"start": "2020-01-01T00:00:00Z"}


def b64(data):
    return base64.b64encode(data).decode()


def sha256(data):
    return hashlib.sha256(data).digest()


def canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def new_key():
    return ec.generate_private_key(ec.SECP256R1())


def sign(key, data):
    return key.sign(data, ec.ECDSA(hashes.SHA256()))


def public_der(key):
    return key.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )


def certificate_der(certificate):
    return certificate.public_bytes(serialization.Encoding.DER)


def certificate_pem(certificate):
    return certificate.public_bytes(serialization.Encoding.PEM)


def der(tag, *parts):
    """One DER value."""
    body = b"".join(parts)
    if len(body) < 0x80:
        return bytes([tag, len(body)]) + body
    length = len(body).to_bytes((len(body).bit_length() + 7) // 8)
    return bytes([tag, 0x80 | len(length)]) + length + body


def log_instance(url, key, log_id, details="PKIX_ECDSA_P256_SHA_256"):
    """A log as a trusted root lists it."""
    return {
        "baseUrl": url,
        "hashAlgorithm": "SHA2_256",
        "publicKey": {"rawBytes": b64(public_der(key)), "keyDetails": details, "validFor": VALID_FOR},
        "logId": {"keyId": b64(log_id)},
    }


def authority(url, organisation, chain):
    """A certificate or timestamp authority as a trusted root lists it."""
    return {
        "subject": {"organization": organisation, "commonName": "loopback"},
        "uri": url,
        "certChain": {"certificates": [{"rawBytes": b64(certificate_der(each))} for each in chain]},
        "validFor": VALID_FOR,
    }
