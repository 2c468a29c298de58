"""minisign's signatures: Ed25519 on a file or on its BLAKE2b digest, and again on a trusted comment."""

import re
from dataclasses import dataclass

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from relkit.provenance.keys import SIGNATURE_LIMIT
from relkit.provenance.statement import Subject
from relkit.system.errors import CheckError, IncompleteError, InputError
from relkit.system.files import GIB
from relkit.verify.evidence.attestation import Attestation, DetachedEvidence
from relkit.verify.evidence.forms import COMMENT, as_lines, from_base64
from relkit.verify.listing import Artifact, FileListing
from relkit.verify.trust.policy import TrustedKey

_SUFFIXES = ("minisig", "sig")
_ON_THE_FILE, _ON_ITS_DIGEST = b"Ed", b"ED"
# The older form signs the file itself, which must then fit in memory. minisign has the same limit.
_WHOLE_FILE_LIMIT = GIB

_KEY = re.compile(r"(?:untrusted comment: .*\n)?(?P<key>RW[A-Za-z0-9+/]{54})\n")
_SIGNATURE = re.compile(
    rf"untrusted comment: {COMMENT}\n(?P<signature>[A-Za-z0-9+/]{{99}}=)\n"
    rf"trusted comment: (?P<comment>{COMMENT})\n(?P<comment_signature>[A-Za-z0-9+/]{{86}}==)\n"
)
_NAME_IN_COMMENT = re.compile(r"timestamp:[0-9]+\tfile:(?P<name>[^\t]+)(\t.*)?")


@dataclass(frozen=True)
class MinisignKey:
    """A public key of minisign's."""

    number: bytes
    """Chosen at random with the key. It finds the key, and proves nothing."""
    ed25519: bytes

    @property
    def id(self) -> str:
        """The number, as minisign prints it."""
        return self.number[::-1].hex().upper()

    def signed(self, data: bytes, signature: bytes) -> bool:
        """Tell whether this key made the signature on the data."""
        try:
            Ed25519PublicKey.from_public_bytes(self.ed25519).verify(signature, data)
        except InvalidSignature:
            return False
        return True


@dataclass(frozen=True, eq=False, kw_only=True)
class MinisignSignature(Attestation):
    """A signature on one file. The name in its trusted comment, if there is one, is signed too."""

    file: Artifact
    algorithm: bytes
    key_number: bytes
    signature: bytes
    comment: bytes
    comment_signature: bytes

    def is_signed_by(self, key: TrustedKey) -> bool:
        """Tell whether the key signed the file as it is now, and the comment."""
        if not isinstance(key, MinisignKey) or key.number != self.key_number:
            return False
        if not key.signed(self._signed_bytes(), self.signature):
            return False
        if not key.signed(self.signature + self.comment, self.comment_signature):
            raise CheckError(
                "has a trusted comment that was changed after it was signed; do not use the file"
            )
        return True

    def _signed_bytes(self) -> bytes:
        try:
            if self.algorithm == _ON_ITS_DIGEST:
                return bytes.fromhex(self.file.digest("blake2b"))
            return self.file.read(_WHOLE_FILE_LIMIT)
        except InputError as error:
            raise IncompleteError(str(error)) from error


class MinisignSignatures(DetachedEvidence):
    """FILE.minisig, and FILE.sig as Tauri writes it."""

    def finds(self, name: str, listing: FileListing) -> bool:
        """Take FILE with either ending."""
        return listing.file_signed_by(name, _SUFFIXES) is not None

    def read(self, data: bytes, name: str, listing: FileListing) -> list[Attestation]:
        """Read the four lines of a signature."""
        file = listing.file_signed_by(name, _SUFFIXES)
        lines = len(data) <= SIGNATURE_LIMIT and _SIGNATURE.fullmatch(as_lines(data))
        if file is None or not lines:
            return []
        first = from_base64(lines["signature"])
        algorithm, key_number, signature = first[:2], first[2:10], first[10:]
        if algorithm not in (_ON_THE_FILE, _ON_ITS_DIGEST):
            return []

        signed_name = ""
        if named := _NAME_IN_COMMENT.fullmatch(lines["comment"]):
            signed_name = named["name"]
        attestation = MinisignSignature(
            source=name,
            subjects=(Subject(name=signed_name, digest={"sha256": file.digest()}),),
            file=file,
            algorithm=algorithm,
            key_number=key_number,
            signature=signature,
            comment=lines["comment"].encode(),
            comment_signature=from_base64(lines["comment_signature"]),
        )
        return [attestation]

    def parse_keys(self, data: bytes, source: str) -> list[MinisignKey]:
        """Read minisign.pub, or its second line by itself."""
        text = as_lines(data)
        if re.match(r"untrusted comment: .*secret key\n", text):
            raise InputError(f"{source} is a secret key; name its public half, the .pub file")
        lines = _KEY.fullmatch(text)
        if lines is None:
            return []
        key = from_base64(lines["key"])
        return [MinisignKey(number=key[2:10], ed25519=key[10:])]
