"""What a trusted root's authorities vouch for: a certificate, its public record, and a signature's time."""

import hashlib
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, padding, rsa
from cryptography.x509 import verification
from cryptography.x509.oid import ExtendedKeyUsageOID
from sigstore_models.common.v1 import PublicKeyDetails, TimeRange
from sigstore_models.trustroot.v1 import CertificateAuthority, TransparencyLogInstance, TrustedRoot

from relkit.system.errors import CheckError, IncompleteError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_ECDSA_HASHES = {
    PublicKeyDetails.PKIX_ECDSA_P256_SHA_256: hashes.SHA256(),
    PublicKeyDetails.PKIX_ECDSA_P384_SHA_384: hashes.SHA384(),
    PublicKeyDetails.PKIX_ECDSA_P521_SHA_512: hashes.SHA512(),
}
_RSA_WITH_SHA256 = (
    PublicKeyDetails.PKCS1_RSA_PKCS1V5,
    PublicKeyDetails.PKIX_RSA_PKCS1V15_2048_SHA256,
    PublicKeyDetails.PKIX_RSA_PKCS1V15_3072_SHA256,
    PublicKeyDetails.PKIX_RSA_PKCS1V15_4096_SHA256,
)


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
        log = find_log(root.ctlogs, promise.log_id, time)
        if log and log_signed(log, signed, promise.signature):
            return
    raise CheckError("no certificate log of the root vouches for its certificate")


def verify_timestamp(token: bytes, signature: bytes, root: TrustedRoot) -> datetime:
    """Return the time at which one of the root's timestamp authorities saw the signature."""
    import rfc3161_client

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


def find_log(
    logs: Sequence[TransparencyLogInstance], log_id: bytes, time: datetime
) -> TransparencyLogInstance | None:
    """Return the log with this id, if it was in service at that time."""
    return next((log for log in logs if log.log_id.key_id == log_id and is_in_service(log, time)), None)


def is_in_service(log: TransparencyLogInstance, time: datetime) -> bool:
    """Tell whether the root trusts a log's key at that time. A key with no period is always trusted."""
    period = log.public_key.valid_for
    return period is None or _covers(period, time)


def log_signed(log: TransparencyLogInstance, data: bytes, signature: bytes) -> bool:
    """Tell whether a log made the signature on the data. Raises IncompleteError for an unknown algorithm."""
    key = serialization.load_der_public_key(log.public_key.raw_bytes or b"")
    algorithm = log.public_key.key_details
    try:
        if isinstance(key, ec.EllipticCurvePublicKey) and algorithm in _ECDSA_HASHES:
            key.verify(signature, data, ec.ECDSA(_ECDSA_HASHES[algorithm]))
        elif isinstance(key, rsa.RSAPublicKey) and algorithm in _RSA_WITH_SHA256:
            key.verify(signature, data, padding.PKCS1v15(), hashes.SHA256())
        elif isinstance(key, ed25519.Ed25519PublicKey) and algorithm is PublicKeyDetails.PKIX_ED25519:
            key.verify(signature, data)
        else:
            raise IncompleteError(
                f"the log at {log.base_url[:200]} signs with {algorithm.name}, which relkit cannot verify; "
                "try cosign"
            )
    except InvalidSignature:
        return False
    return True


def _covers(period: TimeRange, time: datetime) -> bool:
    return period.start <= time <= (period.end or time)


def _chains_in_service(
    authorities: Sequence[CertificateAuthority], time: datetime
) -> list[list[x509.Certificate]]:
    """Return the chain, from leaf to root, of each authority that was in service at that time."""
    chains = []
    for authority in authorities:
        if _covers(authority.valid_for, time):
            members = authority.cert_chain.certificates
            chains.append([x509.load_der_x509_certificate(member.raw_bytes) for member in members])
    return chains
