"""What a piece of evidence turns into, and what every kind of evidence does."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import TYPE_CHECKING, Any

from relkit.provenance.identity import Certificate, IdentityPolicy
from relkit.provenance.key_bundle import Sealed
from relkit.provenance.statement import SLSA_V0_2, SLSA_V1, Statement, Subject
from relkit.system.errors import CheckError
from relkit.verify.listing import Artifact, FileListing
from relkit.verify.trust.policy import Trust, TrustedKey

if TYPE_CHECKING:
    from relkit.provenance.keyless import KeylessVerifier


class Claim(StrEnum):
    """What a genuine attestation shows. Each is the name of a check in the report."""

    PROVENANCE = "provenance"
    """Who built the files, and from which source."""
    PUBLISH = "publish"
    """Who published the files, and nothing of how they were built."""
    SIGNATURE = "signature"
    """Who signed the files."""
    OTHER = "attestation"
    """Who said something else about the files, which the user asked for by its predicate type."""


_CLAIMS_BY_PREDICATE = {
    SLSA_V1: Claim.PROVENANCE,
    SLSA_V0_2: Claim.PROVENANCE,
    "https://docs.pypi.org/attestations/publish/v1": Claim.PUBLISH,
    "https://github.com/npm/attestation/tree/main/specs/publish/v0.1": Claim.PUBLISH,
    "https://sigstore.dev/cosign/sign/v1": Claim.SIGNATURE,
}


@dataclass(frozen=True, eq=False, kw_only=True)
class Attestation:
    """Somebody's signed word about some files, not yet verified.

    Each kind of evidence overrides the methods that prove who signed. These prove nothing.
    """

    source: str
    """Its name in a report."""
    subjects: tuple[Subject, ...]
    statement: Statement | None = None
    """None for a plain signature, which says nothing of how its file was built."""
    payload: bytes | None = None
    """The statement, as it was signed."""
    certificate: bytes | None = None
    """DER. None where a key signed it."""
    sealed: Sealed | None = None
    """The release that a key's holder says these files are."""
    companions: tuple[str, ...] = ()
    """The other files that it was read from."""

    @property
    def claim(self) -> Claim:
        """What it shows, if it is genuine."""
        if self.statement is None:
            return Claim.SIGNATURE
        return _CLAIMS_BY_PREDICATE.get(self.statement.predicate_type, Claim.OTHER)

    @property
    def is_last_resort(self) -> bool:
        """Whether it counts only for a release of which no file has any other attestation."""
        return False

    def is_signed_by(self, key: TrustedKey) -> bool:
        """Tell whether the key signed it. Raises CheckError if it did, but may not: it expired, say."""
        return False

    def identify(self, policy: IdentityPolicy) -> Certificate:
        """Return what its certificate says, not yet verified. Raises CheckError if that is not trusted."""
        if self.certificate is None:
            raise CheckError("is signed by a key, not by a workflow; to check it, pass --key FILE")
        certificate = Certificate.parse(self.certificate)
        policy.require_trusted(certificate, self.statement)
        return certificate

    def verify_keyless(self, certificate: Certificate, verifier: "KeylessVerifier") -> str:
        """Prove that the certificate's holder signed it, and return the trusted root's origin.

        Raises CheckError, or IncompleteError where that cannot be told.
        """
        raise CheckError("is not a keyless signature")

    def comparable_name(self, file_name: str) -> Hashable:
        """Return a value that is equal for the spellings of one file's name."""
        return file_name

    def why_unwanted(self, trust: Trust) -> str | None:
        """Say why it would not show what was asked even if it is genuine, or return None."""
        if self.statement and trust.predicate_type == self.statement.predicate_type:
            return None
        if self.claim in (Claim.SIGNATURE, Claim.PUBLISH) and self.certificate is None and trust.identity:
            return f"{self.source} holds no certificate, so only --key can check it"
        if self.claim is Claim.SIGNATURE:
            if trust.accepts_signatures:
                return None
            return f"{self.source} is a plain signature, not provenance; --signature-only checks it"
        if self.statement is None or (trust.predicate_type is None and self.claim is not Claim.OTHER):
            return None
        return (
            f"expected predicate type {trust.predicate_type or SLSA_V1}, found "
            f"{self.statement.predicate_type} in {self.source}; --predicate-type names another"
        )


@dataclass(frozen=True)
class UnsupportedEvidence:
    """A well-formed signature of a kind that relkit does not verify. What rests on it alone is unchecked."""

    reason: str
    signed_file: Artifact | None = None
    """The file that it is about, where its name tells."""


@dataclass(frozen=True)
class UnsignedEvidence:
    """A certificate or a digest. It belongs with a release, but by itself it vouches for nothing."""

    reason: str


@dataclass(frozen=True)
class MalformedEvidence:
    """Something that is not the evidence that its name suggests, and so is a file like any other."""

    reason: str


Reading = Attestation | UnsupportedEvidence | UnsignedEvidence | MalformedEvidence


class EvidenceKind:
    """A format of evidence: a JsonEvidence or a DetachedEvidence.

    A file that a kind reads is no extra file, so `read` must refuse one that holds anything more.
    """

    def finds(self, name: str, listing: FileListing) -> bool:
        """Tell whether a file of the folder is named like this kind of evidence."""
        return False

    def parse_keys(self, data: bytes, source: str) -> Sequence[TrustedKey]:
        """Read a file from --key. Return nothing if it holds no key of this kind."""
        return []


class JsonEvidence(EvidenceKind, ABC):
    """Evidence that is a JSON value. Each value in a found file, --bundle or a service's store is offered."""

    @abstractmethod
    def read(self, document: dict[str, Any], source: str, signed_file: Artifact | None) -> Sequence[Reading]:
        """Read one value. Return nothing if it is of another kind; raise InputError if it is malformed.

        `signed_file` is the one file that the value came with, if there is one.
        """


class DetachedEvidence(EvidenceKind, ABC):
    """Evidence that lies beside the file that it is about. Each file that it finds is offered."""

    @abstractmethod
    def read(self, data: bytes, name: str, listing: FileListing) -> Sequence[Reading]:
        """Read one file. Return nothing if it is of another kind; raise InputError if it is malformed."""
