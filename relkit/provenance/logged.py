"""Bundles with an entry in a transparency log, which the sigstore package verifies."""

import json

from cryptography import x509
from sigstore import models
from sigstore.hashes import Hashed
from sigstore.verify import Verifier
from sigstore_models.common.v1 import HashAlgorithm
from sigstore_models.trustroot.v1 import TrustedRoot

from relkit.provenance.bundle import Bundle
from relkit.provenance.certificate import Certificate
from relkit.system.errors import CheckError


class _SameCertificate:
    """relkit judges the identity itself, so sigstore has to verify the very certificate that relkit read."""

    def __init__(self, certificate: Certificate) -> None:
        self.expected = certificate.x509

    def verify(self, cert: x509.Certificate) -> None:
        if cert != self.expected:
            raise CheckError("it holds two different certificates")


def verify_logged(bundle: Bundle, certificate: Certificate, root: TrustedRoot) -> None:
    verifier = Verifier(trusted_root=models.TrustedRoot(root))
    read, policy = models.Bundle.from_json(json.dumps(bundle.document)), _SameCertificate(certificate)
    if bundle.statement is None:
        verifier.verify_artifact(
            Hashed(algorithm=HashAlgorithm.SHA2_256, digest=bundle.signed_digest), read, policy
        )
    elif verifier.verify_dsse(read, policy)[1] != bundle.payload:
        raise CheckError("it holds two different statements")
