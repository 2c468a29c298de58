"""npm's list of a package's attestations: its provenance, and the registry's word that it was published."""

from typing import Any

from relkit.system.errors import InputError
from relkit.verify.evidence.attestation import Attestation, JsonEvidence
from relkit.verify.evidence.forms import require_only
from relkit.verify.evidence.sigstore_bundle import BundleAttestation, parse_bundle
from relkit.verify.listing import Artifact, FileListing

_ITEM_FIELDS = ("predicateType", "bundle", "signedAccessSignatureUrl")


class NpmAttestations(JsonEvidence):
    """What the registry serves under /-/npm/v1/attestations/. Only each item's bundle is signed."""

    def finds(self, name: str, listing: FileListing) -> bool:
        """Take FILE.tgz.json, as slsa-verifier's users save it."""
        return name.endswith(".tgz.json") and listing.file_signed_by(name, ["json"]) is not None

    def read(self, document: dict[str, Any], source: str, signed_file: Artifact | None) -> list[Attestation]:
        """Read each bundle in the list."""
        if "attestations" not in document:
            return []
        require_only(document, ["attestations"], source, "list of attestations")
        items = document["attestations"]
        if not isinstance(items, list) or not items:
            raise InputError(f"{source} lists no attestation")
        return [_read_item(item, f"{source} #{number}") for number, item in enumerate(items, 1)]


def _read_item(item: Any, source: str) -> Attestation:
    if not (isinstance(item, dict) and isinstance(item.get("bundle"), dict)):
        raise InputError(f"{source} holds no bundle")
    require_only(item, _ITEM_FIELDS, source, "attestation of npm's")
    return BundleAttestation.of(parse_bundle(item["bundle"], source), source)
