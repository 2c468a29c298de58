"""Bundles from a Sigstore with no log, such as GitHub's own: a timestamp says when they were signed."""

from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime

import rfc3161_client
from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.x509 import verification
from cryptography.x509.oid import ExtendedKeyUsageOID
from sigstore_models.trustroot.v1 import CertificateAuthority, TrustedRoot

from relkit.provenance.bundle import Bundle
from relkit.provenance.certificate import Certificate
from relkit.system.errors import CheckError


def verify_timestamped(bundle: Bundle, certificate: Certificate, root: TrustedRoot) -> None:
    if not bundle.timestamps:
        raise CheckError("it has neither a log entry nor a signed timestamp")
    for token in bundle.timestamps:
        _verify_chain(certificate.x509, root, _signed_time(token, bundle.signature, root))
    key = certificate.x509.public_key()
    if not (isinstance(key, ec.EllipticCurvePublicKey) and bundle.is_signed_by(key)):
        raise CheckError("its signature does not match what it says")


def _signed_time(token: bytes, signature: bytes, root: TrustedRoot) -> datetime:
    response = rfc3161_client.decode_timestamp_response(token)
    time = response.tst_info.gen_time
    for chain in _chains(root.timestamp_authorities, time):
        builder = rfc3161_client.VerifierBuilder(
            tsa_certificate=chain[0], intermediates=chain[1:-1], roots=chain[-1:]
        )
        with suppress(rfc3161_client.VerificationError):
            if builder.build().verify_message(response, signature):
                return time
    raise CheckError("no timestamp authority of the root vouches for its signature")


def _verify_chain(leaf: x509.Certificate, root: TrustedRoot, time: datetime) -> None:
    authorities = [each for chain in _chains(root.certificate_authorities, time) for each in chain]
    if not authorities:
        raise CheckError(f"the root has no certificate authority for {time:%Y-%m-%d}; it may be out of date")
    any_use = (x509.ExtendedKeyUsage, verification.Criticality.AGNOSTIC, None)
    verification.PolicyBuilder().store(verification.Store(authorities)).time(time).extension_policies(
        ca_policy=verification.ExtensionPolicy.webpki_defaults_ca().may_be_present(*any_use),
        ee_policy=verification.ExtensionPolicy.webpki_defaults_ee().may_be_present(*any_use),
    ).build_client_verifier().verify(leaf, [])
    uses = leaf.extensions.get_extension_for_class(x509.ExtendedKeyUsage).value
    may_sign = leaf.extensions.get_extension_for_class(x509.KeyUsage).value.digital_signature
    if not (may_sign and ExtendedKeyUsageOID.CODE_SIGNING in uses):
        raise CheckError("its certificate is not for code signing")


def _chains(authorities: Sequence[CertificateAuthority], time: datetime) -> list[list[x509.Certificate]]:
    """Those of the authorities that were in service at that time, each from its leaf to its root."""
    return [
        [x509.load_der_x509_certificate(each.raw_bytes) for each in authority.cert_chain.certificates]
        for authority in authorities
        if authority.valid_for.start <= time <= (authority.valid_for.end or time)
    ]
