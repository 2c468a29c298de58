"""What a trusted root's authorities vouch for: a certificate, its public record, and a signature's time.

These serve the bundles that the sigstore package has no public way to verify.
"""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import rfc3161_client
from cryptography import x509
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509 import verification
from cryptography.x509.oid import ExtendedKeyUsageOID
from sigstore_models.trustroot.v1 import CertificateAuthority, TransparencyLogInstance, TrustedRoot

from relkit.provenance.keys import PublicKey
from relkit.system.errors import CheckError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def verify_chain(leaf: x509.Certificate, root: TrustedRoot, time: datetime) -> x509.Certificate:
    """Require a code-signing certificate that was valid at that time, and return its issuer's."""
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
    verified_chain = builder.build_client_verifier().verify(leaf, []).chain

    usages = leaf.extensions.get_extension_for_class(x509.ExtendedKeyUsage).value
    may_sign = leaf.extensions.get_extension_for_class(x509.KeyUsage).value.digital_signature
    if not (may_sign and ExtendedKeyUsageOID.CODE_SIGNING in usages):
        raise CheckError("its certificate is not for code signing")
    return verified_chain[1]


def verify_certificate_is_logged(leaf: x509.Certificate, issuer: x509.Certificate, root: TrustedRoot) -> None:
    """Require a promise by one of the root's certificate logs to publish the certificate (RFC 6962, 3.2)."""
    promises = leaf.extensions.get_extension_for_class(x509.PrecertificateSignedCertificateTimestamps).value
    issuer_key = issuer.public_key().public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    body = leaf.tbs_precertificate_bytes
    for promise in promises:
        time = promise.timestamp.replace(tzinfo=UTC)
        signed = b"".join(
            [
                b"\0\0",  # Version 1, and a certificate timestamp.
                ((time - _EPOCH) // timedelta(milliseconds=1)).to_bytes(8),
                b"\0\1",  # A precertificate.
                hashlib.sha256(issuer_key).digest(),
                len(body).to_bytes(3) + body,
                len(promise.extension_bytes).to_bytes(2) + promise.extension_bytes,
            ]
        )
        for log in root.ctlogs:
            key = log_key(log, time)
            if key and log.log_id.key_id == promise.log_id and key.signed(signed, promise.signature):
                return
    raise CheckError("no certificate log of the root vouches for its certificate")


def verify_timestamp(token: bytes, signature: bytes, root: TrustedRoot) -> datetime:
    """Return the time at which one of the root's timestamp authorities saw the signature."""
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


def log_key(log: TransparencyLogInstance, time: datetime) -> PublicKey | None:
    """Return a log's key if it was in service at that time, and is ECDSA as Rekor v1's and Fulcio's are."""
    period = log.public_key.valid_for
    if period is None or not period.start <= time <= (period.end or time):
        return None
    try:
        key = serialization.load_der_public_key(log.public_key.raw_bytes or b"")
    except ValueError:
        return None
    if not isinstance(key, ec.EllipticCurvePublicKey):
        return None
    return PublicKey.of(key)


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
