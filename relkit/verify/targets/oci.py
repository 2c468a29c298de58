"""oci:IMAGE: a container image, by its manifest's digest, with the evidence that its registry holds.

The manifest names every layer by its digest, so no layer is downloaded.
"""

import json
import re
from base64 import b64encode
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from relkit.provenance.bundle import BUNDLE_LIMIT
from relkit.system.errors import IncompleteError, InputError, UsageError
from relkit.system.files import MIB, format_size
from relkit.system.parsing import parse_json
from relkit.verify.listing import Artifact, FileListing, LoneFiles, VerifyOptions
from relkit.verify.targets.target import VerifyTarget
from relkit.verify.trust import Trust

if TYPE_CHECKING:
    from relkit.services.oci import RegistryClient

MOST_SIGNATURES = 200
EVIDENCE_LIMIT = 256 * MIB

_ARGUMENT = re.compile(
    r"oci:(//)?(?P<name>([A-Za-z0-9.-]+(:[0-9]+)?/)?[a-z0-9][a-z0-9._-]*(/[a-z0-9][a-z0-9._-]*)*)"
    r"(:(?P<tag>\w[\w.-]{0,127}))?(@(?P<digest>sha256:[0-9a-f]{64}))?",
    re.ASCII,
)
_BUNDLE_TYPE = "application/vnd.dev.sigstore.bundle"
# In the tag that stands in for the referrers API, some clients give a bundle the type of its empty config.
_EMPTY_TYPE = "application/vnd.oci.empty"


@dataclass(frozen=True)
class ImageTarget(VerifyTarget):
    """An image in a registry, which is asked with the login that docker has for it."""

    name: str
    reference: str
    """A digest, or else a tag."""
    downloads = is_in_a_registry = True
    has_files = has_files_to_pick = False

    @classmethod
    def parse(cls, argument: str) -> Self | None:
        """Take oci:NAME[:TAG][@DIGEST]. As for docker, a digest wins over a tag."""
        if not argument.startswith("oci:"):
            return None
        match = _ARGUMENT.fullmatch(argument)
        if match is None:
            raise UsageError(f"{argument!r} should be oci:NAME:TAG, or oci:NAME@sha256:HEX")
        return cls(match["name"], match["digest"] or match["tag"] or "latest")

    @property
    def place(self) -> str:
        """The image, as it was named."""
        if self.reference.startswith("sha256:"):
            return f"{self.name}@{self.reference}"
        return f"{self.name}:{self.reference}"

    def list_files(self, trust: Trust, options: VerifyOptions, cleanup: ExitStack) -> FileListing:
        """List the manifest's digest, with its referrers' bundles and what cosign 2 stored for it."""
        from relkit.services.docker_login import find_login
        from relkit.services.oci import RegistryClient, digest_of, mirrors_from_environment, split_image_name

        host, _repository = split_image_name(self.name)
        registry = RegistryClient(self.name, mirrors_from_environment(), find_login(host))
        manifest = registry.fetch_manifest(self.reference)
        if manifest is None:
            raise IncompleteError(f"{host} has no image {self.place}; check the name and the tag")
        digest = digest_of(manifest)

        image = Artifact(f"{self.name}@{digest}", known_digests={"sha256": digest.removeprefix("sha256:")})
        evidence = {}
        if options.bundle is None:
            evidence = _gather(registry, digest)
        return LoneFiles(
            place=self.place,
            files=(image,),
            selection=frozenset([image.name]),
            registry_evidence=evidence,
            left_out=("the image's name and tag: only its digest is compared, so pull it by that",),
        )


def _gather(registry: "RegistryClient", digest: str) -> dict[str, bytes]:
    evidence: dict[str, bytes] = {}
    for number, data in enumerate(_evidence_of(registry, digest), 1):
        evidence[f"the registry's signature #{number}"] = data
        if number > MOST_SIGNATURES or sum(map(len, evidence.values())) > EVIDENCE_LIMIT:
            limit = f"{MOST_SIGNATURES} signatures, or {format_size(EVIDENCE_LIMIT)} of them"
            raise IncompleteError(f"{digest} has more than the limit of {limit}; name one with --bundle")
    return evidence


def _evidence_of(registry: "RegistryClient", digest: str) -> Iterator[bytes]:
    """Yield each Sigstore bundle that refers to the digest, and each layer under cosign 2's tags for it."""
    for referrer in registry.referrers(digest):
        if not str(referrer.get("artifactType") or _EMPTY_TYPE).startswith((_BUNDLE_TYPE, _EMPTY_TYPE)):
            continue
        for layer in _layers(registry, str(referrer.get("digest"))):
            if str(layer.get("mediaType")).startswith(_BUNDLE_TYPE):
                yield registry.fetch_blob(str(layer.get("digest")), BUNDLE_LIMIT)

    for ending in ("sig", "att"):
        for layer in _layers(registry, f"{digest.replace(':', '-')}.{ending}"):
            content = b64encode(registry.fetch_blob(str(layer.get("digest")), BUNDLE_LIMIT)).decode()
            yield json.dumps({"annotations": layer.get("annotations") or {}, "layer": content}).encode()


def _layers(registry: "RegistryClient", reference: str) -> list[dict[str, Any]]:
    """List the layers of a manifest. One that is not there has none."""
    manifest = registry.fetch_manifest(reference)
    if manifest is None:
        return []
    try:
        document = parse_json(manifest, f"the manifest {reference}")
    except InputError as error:
        raise IncompleteError(str(error)) from error
    match document:
        case {"layers": list() as layers}:
            return [layer for layer in layers if isinstance(layer, dict)]
    return []
