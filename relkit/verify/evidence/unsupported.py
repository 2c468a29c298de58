"""Evidence that relkit recognises and does not verify.

Such a file is no sign of tampering, so it is named in the report and fails nothing. To keep that from
being a way to add a file to a release, each must have the exact form of its kind, with no room for more.
"""

import re
from base64 import b64decode
from typing import Any

from cryptography import x509

from relkit.model.checksums import SUMS_LIMIT
from relkit.provenance.keys import SIGNATURE_LIMIT
from relkit.provenance.statement import PAYLOAD_TYPE
from relkit.system.errors import InputError
from relkit.verify.evidence.attestation import DetachedEvidence, JsonEvidence, UnsupportedEvidence
from relkit.verify.listing import Artifact, FileListing

_SIGNATURE_SUFFIXES = ("sig", "asc", "gpg", "minisig")
_CERTIFICATE_SUFFIXES = ("pem", "crt", "cert")
_DIGEST_SUFFIXES = {"sha256": "sha256", "sha256sum": "sha256", "sha512": "sha512", "sha512sum": "sha512"}
_SUFFIXES = (*_SIGNATURE_SUFFIXES, *_CERTIFICATE_SUFFIXES, *_DIGEST_SUFFIXES)

# Free text holds nothing that would make a shell run a command, should someone be talked into trying.
_COMMENT = rb"[^\x00-\x08\n-\x1f$`;|&<>]{0,500}"
_BASE64_LINES = rb"(?P<body>(?:[A-Za-z0-9+/]+={0,2}\n)+)"
_MINISIGN = re.compile(
    rb"untrusted comment: %b\n[A-Za-z0-9+/]{99}=\n(trusted comment: %b\n[A-Za-z0-9+/]{86}==\n)?"
    % (_COMMENT, _COMMENT)
)
_ARMORED_OPENPGP = re.compile(
    rb"-----BEGIN PGP SIGNATURE-----\n(?:(?:Version|Comment|Hash|Charset): %b\n)*\n%b"
    rb"(?:=[A-Za-z0-9+/]{4}\n)?-----END PGP SIGNATURE-----\n" % (_COMMENT, _BASE64_LINES)
)
_CLEAR_SIGNED = re.compile(
    rb"-----BEGIN PGP SIGNED MESSAGE-----\n(?:Hash: [A-Z0-9, -]+\n)*\n"
    rb"(?P<text>.*)\n(?P<signature>-----BEGIN PGP SIGNATURE-----\n.*)",
    re.DOTALL,
)
_SSH_SIGNATURE = re.compile(
    rb"-----BEGIN SSH SIGNATURE-----\n%b-----END SSH SIGNATURE-----\n" % _BASE64_LINES
)
_CERTIFICATES = re.compile(
    rb"(?:-----BEGIN CERTIFICATE-----\n%b-----END CERTIFICATE-----\n+)+" % _BASE64_LINES
)

# Ed25519, and RSA with 2048, 3072 and 4096 bits. These are bare numbers, so they must look random.
_BARE_SIGNATURE_SIZES = (64, 256, 384, 512)
_NOT_RANDOM = re.compile(rb"[\t\n -~]{24}|\x00{5}")
# The first byte of a signature packet in the old format, with the number of bytes that hold its length.
_OLD_OPENPGP_HEADERS = {0x88: 1, 0x89: 2, 0x8A: 4}
_NEW_OPENPGP_HEADER = 0xC2
_OPENPGP_VERSIONS = (b"\x03", b"\x04", b"\x05", b"\x06")


class UnsupportedBundles(JsonEvidence):
    """cosign 2's own bundles, and DSSE envelopes with no bundle around them."""

    def finds(self, name: str, listing: FileListing) -> bool:
        """Take no name: these come under those of Sigstore bundles."""
        return False

    def read(self, document: dict[str, Any], source: str) -> list[UnsupportedEvidence]:
        """Recognise either kind by its fields."""
        if "base64Signature" in document:
            kind = "a bundle in cosign 2's own format"
            remark = "`cosign bundle create` converts it"
            fields = {"base64Signature", "cert", "rekorBundle"}
            is_whole = _is_base64_text(document["base64Signature"])
        elif "payload" in document:
            kind = "a bare DSSE envelope"
            remark = "it holds no proof of when it was signed"
            fields = {"payload", "payloadType", "signatures"}
            is_whole = _is_base64_text(document["payload"]) and document.get("payloadType") == PAYLOAD_TYPE
        else:
            return []
        if not is_whole or document.keys() - fields:
            raise InputError(f"{source} is neither a Sigstore bundle nor {kind}")
        return [UnsupportedEvidence(f"{source} is not a Sigstore bundle, but {kind}; {remark}")]


class UnsupportedSignatures(DetachedEvidence):
    """minisign, signify, OpenPGP, SSH, RSA and Ed25519 signatures, certificates, and a file's own digest."""

    def finds(self, name: str, listing: FileListing) -> bool:
        """Take FILE with the ending of a signature, a certificate or a digest."""
        return listing.file_signed_by(name, _SUFFIXES) is not None

    def read(self, data: bytes, name: str, listing: FileListing) -> list[UnsupportedEvidence]:
        """Recognise the content that the name's ending promises."""
        signed_file = listing.file_signed_by(name, _SUFFIXES)
        if signed_file is None:
            return []
        suffix = name.rpartition(".")[2]
        if suffix in _SIGNATURE_SUFFIXES and (_is_signature(data) or _is_clear_signed(data, signed_file)):
            return [UnsupportedEvidence(f"{name} is a signature of a kind that relkit does not verify")]
        if suffix in _CERTIFICATE_SUFFIXES and _is_certificate(data):
            return [UnsupportedEvidence(f"{name} is a certificate with no bundle around it")]
        if suffix in _DIGEST_SUFFIXES:
            _require_digest(data, name, signed_file, _DIGEST_SUFFIXES[suffix])
            return [UnsupportedEvidence(f"{name} is a digest, which anyone can make")]
        return []


def _is_signature(data: bytes) -> bool:
    if len(data) > SIGNATURE_LIMIT:
        return False
    # cosign and Tauri wrap theirs in base64.
    data = _from_base64(data) or data
    text = _as_lines(data)
    if armored := _ARMORED_OPENPGP.fullmatch(text):
        return _is_openpgp_signature(_from_base64(armored["body"]))
    if armored := _SSH_SIGNATURE.fullmatch(text):
        return _from_base64(armored["body"]).startswith(b"SSHSIG")
    if _MINISIGN.fullmatch(text) or _is_openpgp_signature(data):
        return True
    return len(data) in _BARE_SIGNATURE_SIZES and not _NOT_RANDOM.search(data)


def _is_clear_signed(data: bytes, signed_file: Artifact) -> bool:
    """Tell whether the data is the file's own text inside an OpenPGP signature."""
    message = _CLEAR_SIGNED.fullmatch(_as_lines(data))
    if message is None or not _is_signature(message["signature"]):
        return False
    return _as_lines(message["text"]) == _as_lines(signed_file.read(SUMS_LIMIT))


def _is_openpgp_signature(data: bytes) -> bool:
    """Tell whether the data is one or more signature packets, and nothing else (RFC 9580, section 4.2)."""
    while True:
        start, length = _openpgp_packet_body(data)
        body, data = data[start : start + length], data[start + length :]
        if len(body) != length or not body.startswith(_OPENPGP_VERSIONS):
            return False
        if not data:
            return True


def _openpgp_packet_body(data: bytes) -> tuple[int, int]:
    """Return where the body of a signature packet starts, and its length, which is 0 for any other data."""
    if len(data) < 6:
        return 0, 0
    if size := _OLD_OPENPGP_HEADERS.get(data[0]):
        return 1 + size, int.from_bytes(data[1 : 1 + size])
    if data[0] != _NEW_OPENPGP_HEADER:
        return 0, 0
    if data[1] < 192:
        return 2, data[1]
    if data[1] < 224:
        return 3, ((data[1] - 192) << 8) + data[2] + 192
    return 6, int.from_bytes(data[2:6])


def _is_certificate(data: bytes) -> bool:
    if len(data) > SIGNATURE_LIMIT:
        return False
    # cosign wraps its PEM in base64.
    text = _as_lines(_from_base64(data) or data)
    if not _CERTIFICATES.fullmatch(text):
        return False
    try:
        x509.load_pem_x509_certificates(text)
    except (ValueError, x509.InvalidVersion):
        return False
    return True


def _require_digest(data: bytes, name: str, file: Artifact, algorithm: str) -> None:
    """Refuse all but the file's true digest: bare, or as one GNU or BSD line with its name."""
    digest = file.digest(algorithm)
    path = rf"(?:[\w.:/\\-]{{0,300}}[/\\])?{re.escape(file.name)}"
    gnu_line = rf"{digest}(?:[ \t]+\*?(?:{path}|-))?"
    bsd_line = rf"SHA[0-9-]+ ?\({path}\) ?= ?{digest}"
    text = data[:SIGNATURE_LIMIT].decode("utf-8-sig", errors="replace").strip()
    if len(data) > SIGNATURE_LIMIT or not re.fullmatch(f"{gnu_line}|{bsd_line}", text, re.IGNORECASE):
        raise InputError(f"{name} is not the digest of {file.name}, which is {digest}")


def _as_lines(data: bytes) -> bytes:
    """Give text Unix line ends, and exactly one at its end."""
    return data.replace(b"\r\n", b"\n").strip() + b"\n"


def _from_base64(data: bytes) -> bytes:
    """Decode base64 in any number of lines, or return nothing if the data is not that."""
    try:
        return b64decode(b"".join(data.strip().splitlines()), validate=True)
    except ValueError:
        return b""


def _is_base64_text(value: object) -> bool:
    return isinstance(value, str) and value.isascii() and bool(_from_base64(value.encode()))
