"""Fulcio and its certificate transparency log: certificates for the claims of an Actions token."""

import struct
from datetime import UTC, datetime, timedelta

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.x509.oid import ExtendedKeyUsageOID, ExtensionOID, NameOID

from tests.support.sigstore_encoding import der, new_key, public_der, sha256, sign

_UTF8_STRING, _OCTET_STRING = 0x0C, 0x04
_LONG_AGO, _FAR_OFF = datetime(2020, 1, 1, tzinfo=UTC), datetime(2049, 1, 1, tzinfo=UTC)


class CertificateAuthority:
    """A root, or with a `parent` an intermediate."""

    def __init__(self, organisation, name, parent=None):
        self.key = new_key()
        self.name = distinguished_name(organisation, name)
        draft = (parent or self).draft(self.name, self.key.public_key(), is_authority=True)
        self.certificate = (parent or self).finish(draft)
        self.chain = [self.certificate, *(parent.chain if parent else [])]

    def draft(self, subject, public_key, *, is_authority=False, start=_LONG_AGO, end=_FAR_OFF):
        usage = x509.KeyUsage(
            digital_signature=not is_authority,
            key_cert_sign=is_authority,
            crl_sign=is_authority,
            content_commitment=False,
            key_encipherment=False,
            data_encipherment=False,
            key_agreement=False,
            encipher_only=False,
            decipher_only=False,
        )
        draft = (
            x509.CertificateBuilder(self.name, subject, public_key, x509.random_serial_number())
            .not_valid_before(start)
            .not_valid_after(end)
            .add_extension(usage, critical=True)
            .add_extension(x509.SubjectKeyIdentifier.from_public_key(public_key), critical=False)
            .add_extension(
                x509.AuthorityKeyIdentifier.from_issuer_public_key(self.key.public_key()), critical=False
            )
        )
        return draft.add_extension(x509.BasicConstraints(True, None), True) if is_authority else draft

    def finish(self, draft):
        return draft.sign(self.key, hashes.SHA256())


class Fulcio:
    def __init__(self, organisation, *, log_algorithm):
        root = CertificateAuthority(organisation, "loopback root")
        self.authority = CertificateAuthority(organisation, "loopback intermediate", root)
        self.log_key = log_algorithm and new_key(log_algorithm)

    def certify(self, public_key, claims, server):
        """With no claims, the certificate is for the address `server` and says nothing more."""
        now = datetime.now(UTC)
        address, extensions = server, {}
        if claims:
            address, extensions = f"{server}/{claims['job_workflow_ref']}", _extensions(claims, server)
        signer = x509.UniformResourceIdentifier(address)
        draft = (
            self.authority.draft(
                x509.Name([]), public_key, start=now - timedelta(seconds=5), end=now + timedelta(minutes=10)
            )
            .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CODE_SIGNING]), critical=False)
            .add_extension(x509.SubjectAlternativeName([signer]), critical=True)
        )
        for number, text in extensions.items():
            value = text.encode() if number <= 6 else der(_UTF8_STRING, text.encode())
            name = x509.ObjectIdentifier(f"1.3.6.1.4.1.57264.1.{number}")
            draft = draft.add_extension(x509.UnrecognizedExtension(name, value), critical=False)
        if self.log_key:
            promise = self._log(self.authority.finish(draft).tbs_certificate_bytes, now)
            draft = draft.add_extension(promise, critical=False)
        return self.authority.finish(draft)

    def _log(self, body, now):
        """The extension that holds a signed certificate timestamp (RFC 6962)."""
        moment = int(now.timestamp()) * 1000
        entry = sha256(public_der(self.authority.key)) + len(body).to_bytes(3) + body
        signature = sign(self.log_key, struct.pack("!BBQH", 0, 0, moment, 1) + entry + _counted(b""))
        stamp = b"\0" + sha256(public_der(self.log_key)) + struct.pack("!QHBB", moment, 0, 4, 3)
        return x509.UnrecognizedExtension(
            ExtensionOID.PRECERT_SIGNED_CERTIFICATE_TIMESTAMPS,
            der(_OCTET_STRING, _counted(_counted(stamp + _counted(signature)))),
        )


def distinguished_name(organisation, name):
    return x509.Name(
        [
            x509.NameAttribute(NameOID.ORGANIZATION_NAME, organisation),
            x509.NameAttribute(NameOID.COMMON_NAME, name),
        ]
    )


def _counted(data):
    return len(data).to_bytes(2) + data


def _extensions(claims, server):
    repository = f"{server}/{claims['repository']}"
    values = {
        1: claims["iss"],
        2: claims["event_name"],
        3: claims["sha"],
        4: claims["workflow"],
        5: claims["repository"],
        6: claims["ref"],
        8: claims["iss"],
        9: f"{server}/{claims['job_workflow_ref']}",
        10: claims["job_workflow_sha"],
        11: claims["runner_environment"],
        12: repository,
        13: claims["sha"],
        14: claims["ref"],
        15: claims["repository_id"],
        16: f"{server}/{claims['repository_owner']}",
        17: claims["repository_owner_id"],
        18: f"{server}/{claims['workflow_ref']}",
        19: claims["workflow_sha"],
        20: claims["event_name"],
        21: f"{repository}/actions/runs/{claims['run_id']}/attempts/{claims['run_attempt']}",
        22: claims.get("repository_visibility"),
    }
    return {number: text for number, text in values.items() if text}
