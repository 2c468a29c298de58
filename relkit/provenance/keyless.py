"""Whether a keyless bundle is genuine. Whose it should be is for `identity` to say."""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import rfc3161_client
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509 import verification
from cryptography.x509.oid import ExtendedKeyUsageOID
from sigstore_models.common.v1 import HashAlgorithm
from sigstore_models.trustroot.v1 import CertificateAuthority, TrustedRoot

from relkit.provenance.bundle import Bundle
from relkit.provenance.identity import Certificate
from relkit.provenance.roots import Roots, github_roots, public_roots, read_roots
from relkit.system.errors import CheckError, IncompleteError

if TYPE_CHECKING:
    from sigstore import models

_GITHUB_AUTHORITY = "GitHub, Inc."
_UNSUPPORTED_ENTRY = "intoto/0.0.2"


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
        if bundle.log_entries == (_UNSUPPORTED_ENTRY,):
            if isinstance(certificate.x509.public_key(), ec.EllipticCurvePublicKey):
                _verify_signature(bundle, certificate)
            raise IncompleteError(
                f"its log entry is of the kind {_UNSUPPORTED_ENTRY}, which relkit cannot verify; "
                "`gh attestation verify` can"
            )
        roots = self.roots_for(certificate, is_logged=bool(bundle.log_entries))
        if bundle.log_entries:
            attempts = [partial(_verify_logged, bundle, certificate, load) for load in roots.with_log]
            no_fitting_root = "it has a log entry, but that root lists no log"
        else:
            # Under a root that has a log, a bundle must be in it.
            attempts = [partial(_verify_timestamped, bundle, certificate, root) for root in roots.without_log]
            no_fitting_root = "it has no log entry, which that root requires"

        causes = []
        for attempt in attempts:
            try:
                attempt()
            # Malformed material raises errors of many kinds in the libraries. Each is a failed bundle.
            except Exception as error:
                causes.append(" ".join(str(error).split())[:300] or type(error).__name__)
            else:
                return roots.origin
        cause = "; ".join(causes) or no_fitting_root
        raise CheckError(f"does not verify under the trusted root ({roots.origin}): {cause}")

    def roots_for(self, certificate: Certificate, *, is_logged: bool) -> Roots:
        """Return the roots to verify a certificate under. Each Sigstore is asked once, even if that fails."""
        if self._named:
            return self._named
        fetch = public_roots
        if certificate.authority == _GITHUB_AUTHORITY and not is_logged:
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


def _verify_logged(
    bundle: Bundle, certificate: Certificate, load_root: Callable[[], "models.TrustedRoot"]
) -> None:
    """Have the sigstore package verify a bundle that has an entry in a transparency log.

    It parses the bundle anew, so relkit requires that both read the same certificate and statement.
    """
    from sigstore import models
    from sigstore.hashes import Hashed
    from sigstore.verify import Verifier

    verifier = Verifier(trusted_root=load_root())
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
        time = _verify_timestamp(token, bundle.signature, root)
        _verify_chain(certificate.x509, root, time)
    _verify_signature(bundle, certificate)


def _verify_timestamp(token: bytes, signature: bytes, root: TrustedRoot) -> datetime:
    """Return the time at which one of the root's authorities saw the signature."""
    response = rfc3161_client.decode_timestamp_response(token)
    time = response.tst_info.gen_time
    for chain in _chains_in_service(root.timestamp_authorities, time):
        builder = rfc3161_client.VerifierBuilder(
            tsa_certificate=chain[0], intermediates=chain[1:-1], roots=chain[-1:]
        )
        with suppress(rfc3161_client.VerificationError):
            if builder.build().verify_message(response, signature):
                return time
    raise CheckError("no timestamp authority of the root vouches for its signature")


def _verify_chain(leaf: x509.Certificate, root: TrustedRoot, time: datetime) -> None:
    authorities = []
    for chain in _chains_in_service(root.certificate_authorities, time):
        authorities += chain
    if not authorities:
        raise CheckError(f"the root has no certificate authority for {time:%Y-%m-%d}; it may be out of date")

    # The builder knows only TLS's key usages, so the usage is checked below.
    any_usage = (x509.ExtendedKeyUsage, verification.Criticality.AGNOSTIC, None)
    builder = verification.PolicyBuilder().store(verification.Store(authorities)).time(time)
    builder = builder.extension_policies(
        ca_policy=verification.ExtensionPolicy.webpki_defaults_ca().may_be_present(*any_usage),
        ee_policy=verification.ExtensionPolicy.webpki_defaults_ee().may_be_present(*any_usage),
    )
    builder.build_client_verifier().verify(leaf, [])

    usages = leaf.extensions.get_extension_for_class(x509.ExtendedKeyUsage).value
    may_sign = leaf.extensions.get_extension_for_class(x509.KeyUsage).value.digital_signature
    if not (may_sign and ExtendedKeyUsageOID.CODE_SIGNING in usages):
        raise CheckError("its certificate is not for code signing")


def _verify_signature(bundle: Bundle, certificate: Certificate) -> None:
    key = certificate.x509.public_key()
    if not (isinstance(key, ec.EllipticCurvePublicKey) and bundle.is_signed_by(key)):
        raise CheckError("its signature does not match what it says")


def _chains_in_service(
    authorities: Sequence[CertificateAuthority], time: datetime
) -> list[list[x509.Certificate]]:
    """Return the chain, from leaf to root, of each authority that was in service at that time."""
    chains = []
    for authority in authorities:
        if authority.valid_for.start <= time <= (authority.valid_for.end or time):
            members = authority.cert_chain.certificates
            chains.append([x509.load_der_x509_certificate(member.raw_bytes) for member in members])
    return chains
