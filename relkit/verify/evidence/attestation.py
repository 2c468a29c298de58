"""What a piece of evidence turns into, and what every kind of evidence does."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from relkit.provenance.identity import Certificate, IdentityPolicy
from relkit.provenance.key_bundle import Sealed
from relkit.provenance.statement import Statement, Subject
from relkit.system.errors import CheckError
from relkit.verify.listing import FileListing
from relkit.verify.trust.policy import Trust, TrustedKey

if TYPE_CHECKING:
    from relkit.provenance.keyless import KeylessVerifier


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

    def is_signed_by(self, key: TrustedKey) -> bool:
        """Tell whether the key signed it. Raises CheckError if it did, but may not: it expired, say."""
        return False

    def verify_keyless(self, certificate: Certificate, verifier: "KeylessVerifier") -> str:
        """Prove that the certificate's holder signed it, and return the trusted root's origin.

        Raises CheckError, or IncompleteError where that cannot be told.
        """
        raise CheckError("is not a keyless signature")

    def identity_violations(self, certificate: Certificate, policy: IdentityPolicy) -> list[str]:
        """List the reasons why the policy does not trust the certificate for this attestation."""
        return list(policy.violations(certificate))

    def why_unwanted(self, trust: Trust) -> str | None:
        """Say why it would not show what was asked even if it is genuine, or return None."""
        if self.statement is None:
            if self.certificate is None and trust.identity:
                return f"{self.source} holds no certificate, so only --key can check it"
            if not trust.signature_only:
                return f"{self.source} is a plain signature, not provenance; --signature-only checks it"
        elif self.statement.predicate_type != trust.predicate_type:
            return (
                f"expected predicate type {trust.predicate_type}, found {self.statement.predicate_type} "
                f"in {self.source}; --predicate-type names another"
            )
        return None


@dataclass(frozen=True)
class UnsupportedEvidence:
    """Well-formed evidence of a kind that relkit does not verify. It vouches for nothing."""

    reason: str


@dataclass(frozen=True)
class MalformedEvidence:
    """Something that is not the evidence that its name suggests, and so is a file like any other."""

    reason: str


Reading = Attestation | UnsupportedEvidence | MalformedEvidence


class EvidenceKind(ABC):
    """A format of evidence: a JsonEvidence or a DetachedEvidence.

    A file that a kind reads is no extra file, so `read` must refuse one that holds anything more.
    """

    @abstractmethod
    def finds(self, name: str, listing: FileListing) -> bool:
        """Tell whether a file of the folder is named like this kind of evidence."""

    def parse_key(self, data: bytes, source: str) -> TrustedKey | None:
        """Read a file from --key, or return None if it is not a key of this kind."""
        return None


class JsonEvidence(EvidenceKind):
    """Evidence that is a JSON value. Each value in a found file, --bundle or GitHub's store is offered."""

    @abstractmethod
    def read(self, document: dict[str, Any], source: str) -> Sequence[Reading]:
        """Read one value. Return nothing if it is of another kind; raise InputError if it is malformed."""


class DetachedEvidence(EvidenceKind):
    """Evidence that lies beside the file that it is about. Each file that it finds is offered."""

    @abstractmethod
    def read(self, data: bytes, name: str, listing: FileListing) -> Sequence[Reading]:
        """Read one file. Return nothing if it is of another kind; raise InputError if it is malformed."""
