"""Files that belong with a release and that relkit verifies nothing by.

Such a file is no sign of tampering, so it is named in the report and fails nothing. To keep that from
being a way to add a file to a release, each must have the exact form of its kind, with no room for more.
"""

import re

from relkit.model.checksums import algorithm_of, digested_name, parse_digest_file
from relkit.provenance.keys import SIGNATURE_LIMIT
from relkit.system.errors import InputError
from relkit.verify.evidence.attestation import DetachedEvidence, UnsignedEvidence, UnsupportedEvidence
from relkit.verify.evidence.forms import BASE64_LINES, COMMENT, as_lines, from_base64, leaf_certificate
from relkit.verify.evidence.key_signature import CERTIFICATE_SUFFIXES
from relkit.verify.listing import Artifact, FileListing

_SIGNATURE_SUFFIXES = ("sig", "asc", "gpg", "minisig")
_SIGNIFY = re.compile(rf"untrusted comment: {COMMENT}\n[A-Za-z0-9+/]{{99}}=\n")
_SSH_SIGNATURE = re.compile(rf"-----BEGIN SSH SIGNATURE-----\n{BASE64_LINES}-----END SSH SIGNATURE-----\n")
# Ed25519, and RSA with 2048, 3072 and 4096 bits. These are bare numbers, so they must look random.
_BARE_SIGNATURE_SIZES = (64, 256, 384, 512)
_NOT_RANDOM = re.compile(rb"[\t\n -~]{24}|\x00{5}")


class UnsupportedSignatures(DetachedEvidence):
    """signify's and SSH's signatures, and bare RSA and Ed25519 ones."""

    def finds(self, name: str, listing: FileListing) -> bool:
        """Take FILE with the ending of a signature."""
        return listing.file_signed_by(name, _SIGNATURE_SUFFIXES) is not None

    def read(self, data: bytes, name: str, listing: FileListing) -> list[UnsupportedEvidence]:
        """Recognise a signature by its form."""
        signed_file = listing.file_signed_by(name, _SIGNATURE_SUFFIXES)
        tool = _tool_that_verifies(data)
        if signed_file is None or tool is None:
            return []
        reason = f"{name} is a signature of a kind that relkit does not verify; {tool} can"
        return [UnsupportedEvidence(reason, signed_file)]


class LoneCertificates(DetachedEvidence):
    """FILE.pem, which only a signature beside it can put to use."""

    def finds(self, name: str, listing: FileListing) -> bool:
        """Take FILE with the ending of a certificate."""
        return listing.file_signed_by(name, CERTIFICATE_SUFFIXES) is not None

    def read(self, data: bytes, name: str, listing: FileListing) -> list[UnsignedEvidence]:
        """Recognise PEM certificates."""
        if leaf_certificate(data) is None:
            return []
        return [UnsignedEvidence(f"{name} is a certificate")]


class DigestFiles(DetachedEvidence):
    """FILE.sha256 where it is not one of the release's checksum files, as beside a release of relkit's."""

    def finds(self, name: str, listing: FileListing) -> bool:
        """Take FILE with the ending of a digest."""
        return _digested_file(name, listing) is not None

    def read(self, data: bytes, name: str, listing: FileListing) -> list[UnsignedEvidence]:
        """Refuse all but the file's true digest."""
        file = _digested_file(name, listing)
        if file is None:
            return []
        listed = parse_digest_file(data, name, file.name)
        for digest in filter(None, (*listed.digests.values(), *listed.weak_digests.values())):
            if (found := file.digest(algorithm_of(digest))) != digest:
                raise InputError(f"{name} is not the digest of {file.name}, which is {found}")
        return [UnsignedEvidence(f"{name} is a digest, which anyone can make")]


def _digested_file(name: str, listing: FileListing) -> Artifact | None:
    file_name = digested_name(name)
    if file_name not in listing.checked_names or name in listing.sums_names:
        return None
    return listing.present.get(file_name)


def _tool_that_verifies(data: bytes) -> str | None:
    if len(data) > SIGNATURE_LIMIT:
        return None
    text = as_lines(data)
    if (armored := _SSH_SIGNATURE.fullmatch(text)) and from_base64(armored["body"]).startswith(b"SSHSIG"):
        return "`ssh-keygen -Y verify`"
    if _SIGNIFY.fullmatch(text):
        return "signify"
    number = from_base64(text) or data
    if len(number) in _BARE_SIGNATURE_SIZES and not _NOT_RANDOM.search(number):
        return "openssl"
    return None
