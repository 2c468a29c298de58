"""The encodings that the parts of the loopback Sigstore share."""

import base64
import hashlib
import json

from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa

VALID_FOR = {"start": "2020-01-01T00:00:00Z"}
P256 = "PKIX_ECDSA_P256_SHA_256"


def b64(data):
    return base64.b64encode(data).decode()


def sha256(data):
    return hashlib.sha256(data).digest()


def canonical(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":")).encode()


def new_key(algorithm=P256):
    """A private key, by the algorithm's name in a trusted root."""
    if "RSA" in algorithm:
        return rsa.generate_private_key(65537, 2048)
    if "ED25519" in algorithm:
        return ed25519.Ed25519PrivateKey.generate()
    return ec.generate_private_key(ec.SECP384R1() if "P384" in algorithm else ec.SECP256R1())


def sign(key, data):
    if isinstance(key, rsa.RSAPrivateKey):
        return key.sign(data, padding.PKCS1v15(), hashes.SHA256())
    if isinstance(key, ed25519.Ed25519PrivateKey):
        return key.sign(data)
    return key.sign(data, ec.ECDSA(hashes.SHA384() if key.key_size == 384 else hashes.SHA256()))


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


def log_instance(url, key, log_id, details):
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
