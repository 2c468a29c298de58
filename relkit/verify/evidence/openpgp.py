"""OpenPGP signatures (RFC 9580): detached from their file, or around a clear-signed text.

Their form is checked here, so that a release with one needs no OpenPGP library until a key is given.
"""

import re
from contextlib import suppress
from dataclasses import dataclass

from relkit.model.checksums import SUMS_LIMIT, ClearSigned
from relkit.provenance.keys import SIGNATURE_LIMIT
from relkit.provenance.openpgp import OpenPgpKey
from relkit.provenance.statement import Subject
from relkit.system.errors import IncompleteError, InputError
from relkit.system.parsing import decode_unicode
from relkit.verify.evidence.attestation import Attestation, DetachedEvidence
from relkit.verify.evidence.forms import BASE64_LINES, COMMENT, as_lines, from_base64
from relkit.verify.listing import Artifact, FileListing
from relkit.verify.trust.policy import TrustedKey

_SUFFIXES = ("asc", "sig", "gpg", "sign")
_ARMORED_SIGNATURE = re.compile(
    rf"-----BEGIN PGP SIGNATURE-----\n(?:(?:Version|Comment|Hash|Charset): {COMMENT}\n)*\n{BASE64_LINES}"
    r"(?:=[A-Za-z0-9+/]{4}\n)?-----END PGP SIGNATURE-----\n"
)
# The first byte of a signature packet in the old format, with the number of bytes that hold its length.
_OLD_SIGNATURE_HEADERS = {0x88: 1, 0x89: 2, 0x8A: 4}
_NEW_SIGNATURE_HEADER = 0xC2
_SIGNATURE_VERSIONS = (b"\x03", b"\x04", b"\x05", b"\x06")
# The first byte of a public or a secret key, in either format.
_KEY_HEADERS = (b"\x98", b"\x99", b"\x9a", b"\xc6", b"\x94", b"\x95", b"\xc5")


@dataclass(frozen=True, eq=False, kw_only=True)
class DetachedOpenPgpSignature(Attestation):
    """One or more signatures on one file."""

    file: Artifact
    packets: tuple[bytes, ...]

    def is_signed_by(self, key: TrustedKey) -> bool:
        """Tell whether the key signed the file as it is now."""
        if not isinstance(key, OpenPgpKey):
            return False
        try:
            with self.file.unchanged_content() as content:
                return key.signed(content, self.packets)
        except InputError as error:
            raise IncompleteError(str(error)) from error


@dataclass(frozen=True, eq=False, kw_only=True)
class ClearSignedText(Attestation):
    """A text with its signatures. They are verified on the very lines that relkit read."""

    lines: tuple[str, ...]
    packets: tuple[bytes, ...]

    def is_signed_by(self, key: TrustedKey) -> bool:
        """Tell whether the key signed the text."""
        return isinstance(key, OpenPgpKey) and key.signed("\r\n".join(self.lines).encode(), self.packets)


class OpenPgpSignatures(DetachedEvidence):
    """FILE.asc and the like, and a checksum file that is itself clear-signed."""

    def finds(self, name: str, listing: FileListing) -> bool:
        """Take FILE with the ending of a signature, and each clear-signed checksum file."""
        return listing.file_signed_by(name, _SUFFIXES) is not None or name in listing.clear_signed_names

    def read(self, data: bytes, name: str, listing: FileListing) -> list[Attestation]:
        """Read signatures, or a clear-signed text that is a checksum file or a copy of FILE."""
        file = listing.file_signed_by(name, _SUFFIXES)
        if file and (packets := _signature_packets(data)):
            subjects = (_subject(file),)
            return [DetachedOpenPgpSignature(source=name, subjects=subjects, file=file, packets=packets)]

        message = _clear_signed(data)
        if message is None or not (packets := _signature_packets(message.signature.encode())):
            return []
        signed_files = []
        if name in listing.clear_signed_names:
            signed_files.append(listing.present[name])
        if file and _has_lines(file, message.lines):
            signed_files.append(file)
        if not signed_files:
            return []
        signed = tuple(map(_subject, signed_files))
        return [ClearSignedText(source=name, subjects=signed, lines=message.lines, packets=packets)]

    def parse_keys(self, data: bytes, source: str) -> list[OpenPgpKey]:
        """Read one key or a ring of them, in binary or in armor."""
        if data.startswith(_KEY_HEADERS):
            return OpenPgpKey.parse_all(data, source)
        text = as_lines(data)
        blocks = re.findall(r"^-----BEGIN PGP \w+ KEY BLOCK-----$.*?^-----END PGP .*?$", text, re.M | re.S)
        return [key for block in blocks for key in OpenPgpKey.parse_all(f"{block}\n".encode(), source)]


def _subject(file: Artifact) -> Subject:
    return Subject(digest={"sha256": file.digest()})


def _clear_signed(data: bytes) -> ClearSigned | None:
    with suppress(InputError):
        return ClearSigned.parse(decode_unicode(data, "it"))
    return None


def _has_lines(file: Artifact, lines: tuple[str, ...]) -> bool:
    """Tell whether a file is exactly these lines, with or without a line end after the last."""
    text = "\n".join(lines).encode()
    return file.read(SUMS_LIMIT).replace(b"\r\n", b"\n") in (text, text + b"\n")


def _signature_packets(data: bytes) -> tuple[bytes, ...]:
    """Split signatures, in binary or in armor (4.2). Return nothing if the data holds anything else."""
    if len(data) > SIGNATURE_LIMIT:
        return ()
    if armored := _ARMORED_SIGNATURE.fullmatch(as_lines(data)):
        data = from_base64(armored["body"])
    packets = []
    while data:
        start, length = _packet_body(data)
        packet, data = data[: start + length], data[start + length :]
        if len(packet) != start + length or not packet[start:].startswith(_SIGNATURE_VERSIONS):
            return ()
        packets.append(packet)
    return tuple(packets)


def _packet_body(data: bytes) -> tuple[int, int]:
    """Return where the body of a signature packet starts, and its length, which is 0 for any other data."""
    if len(data) < 6:
        return 0, 0
    if size := _OLD_SIGNATURE_HEADERS.get(data[0]):
        return 1 + size, int.from_bytes(data[1 : 1 + size])
    if data[0] != _NEW_SIGNATURE_HEADER:
        return 0, 0
    if data[1] < 192:
        return 2, data[1]
    if data[1] < 224:
        return 3, ((data[1] - 192) << 8) + data[2] + 192
    return 6, int.from_bytes(data[2:6])
