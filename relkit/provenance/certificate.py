"""What a Fulcio certificate says of the run that it was issued to."""

import re
from dataclasses import dataclass
from datetime import datetime

from cryptography import x509
from cryptography.hazmat import asn1

from relkit.system.errors import CheckError

_FULCIO = "1.3.6.1.4.1.57264.1."
_BARE_ISSUER = 1
_EXTENSIONS = {"issuer": 8, "runner": 11, "repository": 12, "commit": 13, "ref": 14, "config": 18, "run": 21}


@dataclass(frozen=True)
class Certificate:
    """A claim that the certificate does not make is empty."""

    x509: x509.Certificate
    signer: str
    """For GitHub, the workflow that holds the signing job, which may be a reusable one."""
    issued: datetime
    issuer: str
    runner: str
    repository: str
    commit: str
    ref: str
    config: str
    """The address of the workflow that the run started from."""
    run: str

    @classmethod
    def parse(cls, der: bytes) -> "Certificate":
        try:
            certificate = x509.load_der_x509_certificate(der)
            own = {
                extension.oid.dotted_string.removeprefix(_FULCIO): extension.value.value
                for extension in certificate.extensions
                if isinstance(extension.value, x509.UnrecognizedExtension)
            }
            claims = {
                name: asn1.decode_der(str, own[str(number)]) if str(number) in own else ""
                for name, number in _EXTENSIONS.items()
            }
            claims["issuer"] = claims["issuer"] or own.get(str(_BARE_ISSUER), b"").decode()
            return cls(certificate, _signer(certificate), certificate.not_valid_before_utc, **claims)
        # cryptography's errors for a malformed certificate have no common base.
        except Exception as error:
            raise CheckError(f"its certificate is malformed: {error}") from error

    @property
    def workflow(self) -> str:
        """The path in its repository of the workflow that the run started from."""
        return without_ref(self.config).removeprefix(f"{self.repository}/")

    @property
    def authority(self) -> str:
        names = self.x509.issuer.get_attributes_for_oid(x509.NameOID.ORGANIZATION_NAME)
        return str(names[0].value) if names else ""


def without_ref(workflow: str) -> str:
    """A file's name may hold an @ too."""
    return re.sub(r"@(refs/.*|[0-9a-f]{40}|[0-9a-f]{64})\Z", "", workflow)


def _signer(certificate: x509.Certificate) -> str:
    names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    addresses = names.get_values_for_type(x509.UniformResourceIdentifier)
    (signer,) = addresses + names.get_values_for_type(x509.RFC822Name)
    return signer
