"""Whether a keyless bundle is genuine. Whose it should be is for `identity` to say."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.asymmetric import ec

from relkit.provenance.bundle import Bundle
from relkit.provenance.identity import Certificate
from relkit.provenance.instance import deferring_models
from relkit.provenance.roots import LoggedRoot, Roots, github_roots, public_roots, read_roots
from relkit.system.errors import CheckError, IncompleteError

with deferring_models():
    from sigstore_models.common.v1 import HashAlgorithm
    from sigstore_models.trustroot.v1 import TrustedRoot

    from relkit.provenance import authorities

_INTOTO_ENTRY_KINDS = ("intoto/0.0.1", "intoto/0.0.2")
_REKOR_V2_ENTRY_KINDS = ("dsse/0.0.2", "hashedrekord/0.0.2")
_ENTRY_KINDS = ("dsse/0.0.1", "hashedrekord/0.0.1", *_INTOTO_ENTRY_KINDS, *_REKOR_V2_ENTRY_KINDS)


class KeylessVerifier:
    """Verifies bundles under a named root, or else under the one that it fetches for their Sigstore."""

    def __init__(self, root_file: Path | None, *, offline: bool) -> None:
        self._offline = offline
        self._fetched: dict[Callable[..., Roots], Roots | IncompleteError] = {}
        self._named = None
        if root_file:
            self._named = read_roots(root_file)

    def verify(self, bundle: Bundle, certificate: Certificate) -> str:
        """Verify the bundle and return its root's origin. Raises CheckError, or IncompleteError if unsure."""
        _require_known_format(bundle, certificate)
        is_logged = bool(bundle.log_entries) or bundle.came_without_entry
        roots = self._roots_for(certificate, is_logged=is_logged)

        no_fitting_root = "it is for a Sigstore with a log, but that root lists none"
        if bundle.came_without_entry:
            attempts = [partial(self._verify_by_lookup, bundle, certificate, root) for root in roots.with_log]
        elif is_logged:
            attempts = [partial(_verify_logged, bundle, certificate, root) for root in roots.with_log]
        else:
            # Under a root that has a log, a bundle must be in it.
            attempts = [partial(_verify_timestamped, bundle, certificate, root) for root in roots.without_log]
            no_fitting_root = "it has no log entry, which that root requires"
        try:
            _require_one_success(attempts, no_fitting_root)
        except CheckError as error:
            raise CheckError(
                f"does not verify under the trusted root ({roots.origin}): {error}; "
                "if another Sigstore signed it, pass that one's --trusted-root, and else do not use the file"
            ) from error
        return roots.origin

    def _verify_by_lookup(self, bundle: Bundle, certificate: Certificate, root: LoggedRoot) -> None:
        """Verify a signature that came without its log entry, which alone shows when it was made."""
        from relkit.provenance import rekor

        # What is wrong without the entry is wrong offline too, and is not sent to anyone's log.
        authorities.verify_chain(certificate.x509, root.model(), certificate.issued)
        _verify_signature(bundle, certificate)
        if self._offline:
            raise IncompleteError("its entry must be looked up in the transparency log; leave out --offline")
        entries = rekor.find_entries(bundle, certificate.x509, root.model())
        attempts = [partial(_verify_logged, bundle.with_entry(entry), certificate, root) for entry in entries]
        _require_one_success(attempts, "the log has no entry for it")

    def _roots_for(self, certificate: Certificate, *, is_logged: bool) -> Roots:
        """Return the roots to verify a certificate under. Each Sigstore is asked once, even if that fails."""
        if self._named:
            return self._named
        fetch = public_roots
        if certificate.is_from_github and not is_logged:
            fetch = github_roots
        if fetch not in self._fetched:
            try:
                self._fetched[fetch] = fetch(offline=self._offline)
            except IncompleteError as error:
                self._fetched[fetch] = error
        fetched = self._fetched[fetch]
        if isinstance(fetched, IncompleteError):
            raise fetched
        return fetched


def _require_one_success(attempts: Iterable[Callable[[], None]], cause_if_none: str) -> None:
    """Return once an attempt succeeds. Else raise IncompleteError if one could not tell, or CheckError."""
    causes, doubts = [], []
    for attempt in attempts:
        try:
            attempt()
        except IncompleteError as error:
            doubts.append(error)
        # Malformed material raises errors of many kinds in the libraries. Each is a failed bundle.
        except Exception as error:
            causes.append(" ".join(str(error).split())[:300] or type(error).__name__)
        else:
            return
    if doubts:
        raise doubts[0]
    raise CheckError("; ".join(causes) or cause_if_none)


def _require_known_format(bundle: Bundle, certificate: Certificate) -> None:
    """Raise IncompleteError for a bundle that relkit cannot judge, unless its signature is plainly wrong."""
    if not bundle.has_known_media_type:
        unknown = f"it has the format {bundle.media_type[:100]}"
    elif len(bundle.log_entries) > 1:
        unknown = "it has several log entries"
    elif bundle.log_entries and bundle.log_entries[0] not in _ENTRY_KINDS:
        unknown = f"its log entry is of the kind {bundle.log_entries[0][:100]}"
    else:
        return
    _verify_signature(bundle, certificate)
    raise IncompleteError(f"{unknown}, which relkit cannot verify; upgrade relkit, or try cosign")


def _verify_logged(bundle: Bundle, certificate: Certificate, root: LoggedRoot) -> None:
    """Verify a bundle that has an entry in a transparency log."""
    if _needs_sigstore_package(bundle, certificate):
        _verify_with_sigstore(bundle, certificate, root)
        return
    from relkit.provenance import rekor

    time = rekor.verify_entry(bundle, certificate.x509, root.model())
    issuer = authorities.verify_chain(certificate.x509, root.model(), time)
    authorities.verify_certificate_is_logged(certificate.x509, issuer, root.model())
    if len(set(bundle.timestamps)) < len(bundle.timestamps):
        raise CheckError("it holds one timestamp twice")
    for token in bundle.timestamps:
        try:
            stamped = authorities.verify_timestamp(token, bundle.signature, root.model())
        except CheckError:
            continue  # A stranger's timestamp counts neither for it nor against it.
        authorities.verify_chain(certificate.x509, root.model(), stamped)
    _verify_signature(bundle, certificate)


def _needs_sigstore_package(bundle: Bundle, certificate: Certificate) -> bool:
    """Tell whether a bundle is beyond the steps above, which know Rekor v1 and ECDSA.

    The package takes neither an `intoto` entry nor a promise alone, and is slow to import.
    """
    kind = bundle.log_entries[0]
    if kind in _INTOTO_ENTRY_KINDS or bundle.rests_on_a_promise:
        return False
    return kind in _REKOR_V2_ENTRY_KINDS or not bundle.has_promise or not certificate.has_ecdsa_key


def _verify_with_sigstore(bundle: Bundle, certificate: Certificate, root: LoggedRoot) -> None:
    """The package parses the bundle anew, so require that it read the same certificate and statement."""
    with deferring_models():
        from sigstore import models
        from sigstore.hashes import Hashed
        from sigstore.verify import Verifier

    verifier = Verifier(trusted_root=root.for_sigstore())
    parsed = models.Bundle.from_json(json.dumps(bundle.document))
    policy = _SameCertificate(certificate.x509)
    if bundle.statement is None:
        digest = Hashed(algorithm=HashAlgorithm.SHA2_256, digest=bundle.signed_digest)
        verifier.verify_artifact(digest, parsed, policy)
        return
    _payload_type, verified_payload = verifier.verify_dsse(parsed, policy)
    if verified_payload != bundle.payload:
        raise CheckError("it holds two different statements")


@dataclass(frozen=True)
class _SameCertificate:
    """A policy for the sigstore package: relkit judges the identity itself, of this very certificate."""

    expected: x509.Certificate

    def verify(self, cert: x509.Certificate) -> None:
        if cert != self.expected:
            raise CheckError("it holds two different certificates")


def _verify_timestamped(bundle: Bundle, certificate: Certificate, root: TrustedRoot) -> None:
    """Verify a bundle from a Sigstore with no log, such as GitHub's own, at the time of its timestamps."""
    if not bundle.timestamps:
        raise CheckError("it has neither a log entry nor a signed timestamp")
    for token in bundle.timestamps:
        time = authorities.verify_timestamp(token, bundle.signature, root)
        authorities.verify_chain(certificate.x509, root, time)
    _verify_signature(bundle, certificate)


def _verify_signature(bundle: Bundle, certificate: Certificate) -> None:
    if not certificate.has_ecdsa_key:
        raise IncompleteError("its certificate has a key that is not ECDSA, which relkit cannot verify here")
    try:
        key = certificate.x509.public_key()
    except (ValueError, UnsupportedAlgorithm) as error:
        raise CheckError(f"its certificate is malformed: {error}") from error
    if not (isinstance(key, ec.EllipticCurvePublicKey) and bundle.is_signed_by(key)):
        raise CheckError("its signature does not match what it signs")
