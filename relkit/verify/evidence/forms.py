"""The strict readers that several kinds of evidence share. None leaves room for anything more in a file."""

import re
from base64 import b64decode
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

from cryptography import x509
from cryptography.hazmat.primitives import serialization

from relkit.provenance.keys import SIGNATURE_LIMIT
from relkit.system.errors import InputError
from relkit.system.parsing import decode_unicode

# Free text holds nothing that would make a shell run a command, should someone be talked into trying.
COMMENT = r"[^\x00-\x08\n-\x1f$`;|&<>]{0,500}"
BASE64_LINES = r"(?P<body>(?:[A-Za-z0-9+/]+={0,2}\n)+)"

_CERTIFICATES = re.compile(rf"(?:-----BEGIN CERTIFICATE-----\n{BASE64_LINES}-----END CERTIFICATE-----\n+)+")


def as_lines(data: bytes) -> str:
    """Return text with Unix line ends and one at its end, or "" if the data is not text.

    Text that is wrapped in base64, as cosign and Tauri wrap theirs, is unwrapped.
    """
    try:
        text = decode_unicode(data, "it")
    except InputError:
        return ""
    if wrapped := from_base64(text):
        with suppress(UnicodeDecodeError):
            text = wrapped.decode()
    return text.replace("\r\n", "\n").strip() + "\n"


def from_base64(text: object) -> bytes:
    """Decode base64 in any number of lines, or return nothing if the value is not that."""
    if not isinstance(text, str):
        return b""
    try:
        return b64decode("".join(text.strip().splitlines()), validate=True)
    except ValueError:
        return b""


def leaf_certificate(data: bytes) -> bytes | None:
    """Return the first certificate in DER, if PEM certificates are all that the data holds."""
    if len(data) > SIGNATURE_LIMIT:
        return None
    text = as_lines(data)
    if not _CERTIFICATES.fullmatch(text):
        return None
    try:
        certificates = x509.load_pem_x509_certificates(text.encode())
    except (ValueError, x509.InvalidVersion):
        return None
    return certificates[0].public_bytes(serialization.Encoding.DER)


def require_only(document: Mapping[str, Any], fields: Collection[str], source: str, kind: str) -> None:
    """Refuse a JSON value that has a field which its kind has not."""
    if foreign_fields := sorted(document.keys() - fields):
        raise InputError(f"{source} has a field that no {kind} has: {foreign_fields[0][:100]}")
