"""The signatures and attestations that cosign 2 stores with an image, each as one layer of a manifest.

The target `oci:` offers each as {"annotations": ..., "layer": BASE64}.
"""

import hashlib
from dataclasses import replace
from typing import Any

from relkit.provenance.bundle import Bundle
from relkit.provenance.statement import Subject
from relkit.system.errors import InputError
from relkit.system.parsing import parse_json
from relkit.verify.evidence.attestation import Attestation, JsonEvidence
from relkit.verify.evidence.cosign_bundle import entry_from_promise
from relkit.verify.evidence.forms import from_base64, leaf_certificate
from relkit.verify.evidence.sigstore_bundle import BundleAttestation
from relkit.verify.listing import Artifact

_SIGNATURE = "dev.cosignproject.cosign/signature"
_CERTIFICATE = "dev.sigstore.cosign/certificate"
_PROMISE = "dev.sigstore.cosign/bundle"
_SIGNED_TYPE = "cosign container image signature"


class CosignImageLayers(JsonEvidence):
    """A layer is a DSSE envelope, or else a note of the image's digest that its annotation signs."""

    def read(self, document: dict[str, Any], source: str, signed_file: Artifact | None) -> list[Attestation]:
        """Read one layer with its annotations."""
        annotations = document.get("annotations")
        if document.keys() != {"annotations", "layer"} or not isinstance(annotations, dict):
            return []
        layer = from_base64(document["layer"])
        content = parse_json(layer, source)
        certificate = leaf_certificate(str(annotations.get(_CERTIFICATE, "")).encode(errors="replace"))

        if signature := from_base64(annotations.get(_SIGNATURE)):
            bundle = Bundle.of_signature(signature, hashlib.sha256(layer).digest(), certificate, source)
            subjects: tuple[Subject, ...] = (_image_named_in(content, source),)
        else:
            bundle = Bundle.of_envelope(content, certificate, source)
            subjects = bundle.subjects
        if promise := annotations.get(_PROMISE):
            bundle = bundle.with_entry(entry_from_promise(parse_json(str(promise), source), source), source)
        return [replace(BundleAttestation.of(bundle, source), subjects=subjects)]


def _image_named_in(note: Any, source: str) -> Subject:
    try:
        critical = note["critical"]
        algorithm, digest = critical["image"]["docker-manifest-digest"].split(":")
        is_of_an_image = critical["type"] == _SIGNED_TYPE
    except (LookupError, TypeError, ValueError, AttributeError) as error:
        raise InputError(f"{source} names no image") from error
    if not is_of_an_image:
        raise InputError(f"{source} is not the signature of an image")
    return Subject(digest={algorithm: digest})
