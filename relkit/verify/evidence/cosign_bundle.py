"""cosign 2's own bundle: a signature or a DSSE envelope, a certificate, and the log's promise."""

import json
from typing import Any

from relkit.provenance.bundle import Bundle, entry_from_log
from relkit.system.errors import InputError
from relkit.system.parsing import parse_json
from relkit.verify.evidence.attestation import JsonEvidence, Reading, UnsupportedEvidence
from relkit.verify.evidence.forms import from_base64, leaf_certificate, require_only
from relkit.verify.evidence.sigstore_bundle import BundleAttestation
from relkit.verify.listing import Artifact, FileListing

_FIELDS = ("base64Signature", "cert", "rekorBundle")
_KIND = "bundle of cosign 2"


class CosignBundles(JsonEvidence):
    """What `cosign sign-blob --bundle` and `cosign attest-blob --bundle` wrote before cosign 3."""

    def finds(self, name: str, listing: FileListing) -> bool:
        """Take FILE.cosign.bundle. The other names are those of Sigstore bundles."""
        return name.endswith(".cosign.bundle")

    def read(self, document: dict[str, Any], source: str, signed_file: Artifact | None) -> list[Reading]:
        """Read a value that has a signature in base64."""
        if "base64Signature" not in document:
            return []
        require_only(document, _FIELDS, source, _KIND)
        signature = from_base64(document["base64Signature"])
        if not signature:
            raise InputError(f"{source} is like a {_KIND}, but holds no signature")
        certificate = _certificate_in(document.get("cert"), source)
        entry = None
        if document.get("rekorBundle"):
            entry = entry_from_promise(document["rekorBundle"], source)

        if signature.startswith(b"{"):
            bundle = Bundle.of_envelope(parse_json(signature, source), certificate, source)
        elif entry:
            bundle = Bundle.of_signature(signature, _logged_digest(entry, source), certificate, source)
        elif signed_file and signed_file.digest():
            bundle = Bundle.of_signature(signature, bytes.fromhex(signed_file.digest()), certificate, source)
        else:
            advice = "name that one file, and this as its --bundle"
            return [UnsupportedEvidence(f"{source} does not say which file it signs; {advice}")]
        if entry:
            bundle = bundle.with_entry(entry, source)
        return [BundleAttestation.of(bundle, source)]


def entry_from_promise(promise: Any, source: str) -> dict[str, Any]:
    """Rewrite the log's promise, as cosign 2 keeps it, into a bundle's entry. Raises InputError."""
    try:
        verification = {"signedEntryTimestamp": promise["SignedEntryTimestamp"]}
        return entry_from_log({**promise["Payload"], "verification": verification})
    except (InputError, LookupError, TypeError) as error:
        raise InputError(f"{source} has a malformed log entry") from error


def _certificate_in(value: object, source: str) -> bytes | None:
    """Return the certificate. Where a key signed, the field is empty or holds that key."""
    pem = from_base64(value)
    if not value or pem.startswith(b"-----BEGIN PUBLIC KEY-----"):
        return None
    certificate = leaf_certificate(pem)
    if certificate is None:
        raise InputError(f"{source} has a malformed certificate")
    return certificate


def _logged_digest(entry: dict[str, Any], source: str) -> bytes:
    """Return the digest that the entry says was signed. The signature is then verified on it."""
    try:
        return bytes.fromhex(
            json.loads(from_base64(entry["canonicalizedBody"]))["spec"]["data"]["hash"]["value"]
        )
    except (LookupError, TypeError, ValueError) as error:
        raise InputError(f"{source} has a log entry that is not for a file") from error
