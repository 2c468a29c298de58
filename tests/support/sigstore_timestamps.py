"""A timestamp authority (RFC 3161)."""

from datetime import UTC, datetime

from cryptography import x509
from cryptography.x509.oid import ExtendedKeyUsageOID
from rfc3161_client._rust import parse_timestamp_request

from tests.support.sigstore_encoding import certificate_der, der, new_key, sha256, sign
from tests.support.sigstore_fulcio import CertificateAuthority, distinguished_name

_SEQUENCE, _SET, _OCTETS, _TIME, _TAGGED = 0x30, 0x31, 0x04, 0x18, 0xA0
_OIDS = {
    "sha256": "608648016503040201",
    "ecdsa-with-sha256": "2a8648ce3d040302",
    "signed-data": "2a864886f70d010702",
    "timestamp-info": "2a864886f70d0109100104",
    "content-type": "2a864886f70d010903",
    "message-digest": "2a864886f70d010904",
    "signing-certificate": "2a864886f70d010910022f",
    "policy": "2b0601040183bf3002",
}


class TimestampAuthority:
    def __init__(self, organisation):
        root = CertificateAuthority(organisation, "loopback timestamp root")
        self._key = new_key()
        draft = root.draft(distinguished_name(organisation, "loopback timestamps"), self._key.public_key())
        usage = x509.ExtendedKeyUsage([ExtendedKeyUsageOID.TIME_STAMPING])
        self._certificate = root.finish(draft.add_extension(usage, critical=True))
        self.chain = [self._certificate, root.certificate]

    def answer(self, query):
        request = parse_timestamp_request(query)
        return self.stamp(request.message_imprint.message, request.nonce)

    def stamp(self, digest, nonce=None):
        """A whole response, status included, for a SHA-256 digest."""
        info = _sequence(
            _integer(1),
            _oid("policy"),
            _sequence(_sequence(_oid("sha256"), b"\x05\x00"), der(_OCTETS, digest)),
            _integer(x509.random_serial_number()),
            der(_TIME, f"{datetime.now(UTC):%Y%m%d%H%M%SZ}".encode()),
            _integer(nonce) if nonce else b"",
        )
        signed_data = _sequence(
            _integer(3),
            der(_SET, _sequence(_oid("sha256"))),
            _sequence(_oid("timestamp-info"), der(_TAGGED, der(_OCTETS, info))),
            der(_TAGGED, certificate_der(self._certificate)),
            der(_SET, self._signer_info(info)),
        )
        return _sequence(_sequence(_integer(0)), _sequence(_oid("signed-data"), der(_TAGGED, signed_data)))

    def _signer_info(self, info):
        certificate_id = _sequence(der(_OCTETS, sha256(certificate_der(self._certificate))))
        values = {
            "content-type": _oid("timestamp-info"),
            "message-digest": der(_OCTETS, sha256(info)),
            "signing-certificate": _sequence(_sequence(certificate_id)),
        }
        attributes = sorted(_sequence(_oid(name), der(_SET, value)) for name, value in values.items())
        return _sequence(
            _integer(1),
            _sequence(self._certificate.issuer.public_bytes(), _integer(self._certificate.serial_number)),
            _sequence(_oid("sha256")),
            der(_TAGGED, *attributes),
            _sequence(_oid("ecdsa-with-sha256")),
            der(_OCTETS, sign(self._key, der(_SET, *attributes))),
        )


def _sequence(*parts):
    return der(_SEQUENCE, *parts)


def _integer(number):
    return der(0x02, number.to_bytes(number.bit_length() // 8 + 1))


def _oid(name):
    return der(0x06, bytes.fromhex(_OIDS[name]))
