"""A container registry. The image has its version as a tag, and each channel is a tag that moves."""

import io
import json
import os
import shutil
import tarfile
from functools import cached_property
from typing import IO, TYPE_CHECKING, Self

from relkit.hosts.host import private_file
from relkit.model import names
from relkit.model.manifest import IMAGE, Asset
from relkit.model.version import Version
from relkit.publish.stores.registry import LOGIN_REFUSED, Delivery, RegistryStore
from relkit.publish.stores.store import Goal, StoreContext
from relkit.services import oci
from relkit.services.docker_login import Login, find_login
from relkit.system import console
from relkit.system.errors import CheckError, UsageError
from relkit.system.http import HttpError
from relkit.system.parsing import parse_json
from relkit.system.secrets import Secret

if TYPE_CHECKING:
    from relkit.verify.run import VerifiedRelease

TOKEN = Secret("RELKIT_REGISTRY_TOKEN")
USER_VARIABLE = "RELKIT_REGISTRY_USER"

_EMPTY_CONFIG = b"{}"
_EMPTY_CONFIG_TYPE = "application/vnd.oci.empty.v1+json"


class ImageRegistry(RegistryStore):
    """Pushes the image by its digest, then its provenance, and only then gives it any tag."""

    name = "oci"
    title = "the container registry"

    @classmethod
    def of(cls, context: StoreContext) -> Self | None:
        """Return the store of a project with [packages.image]."""
        settings = context.workspace.config.packages.image
        if settings is None:
            return None
        return cls(context, settings.name)

    def require_access(self, channel: str, *, is_revert: bool) -> None:
        """Refuse to move a channel with no login for the registry."""
        if self._login is None:
            raise UsageError(
                f"set {USER_VARIABLE} and {TOKEN.variable} to push {self._package}, or use `docker login`"
            )

    def assets_in(self, release: "VerifiedRelease") -> list[Asset]:
        """List the image's layout. It goes where the config says now, since the login is for that host."""
        return [asset for asset in release.manifest.assets if asset.kind == IMAGE]

    def holds(self, delivery: Delivery) -> bool:
        """Compare each tag with the image's digest, and look for the provenance."""
        version_tag, digest = _tag_and_digest(delivery)
        tagged = self._client.find_tag(version_tag)
        if tagged is None:
            return False
        if tagged != digest:
            raise self._other_bytes(f"{self._package}:{version_tag}")
        if any(self._client.find_tag(tag) != digest for tag in delivery.tags):
            return False
        listed = [entry.get("digest") for entry in self._client.referrers(digest)]
        return oci.digest_of(_provenance_manifest(delivery)) in listed

    def require_deliverable(self, delivery: Delivery, *, dry_run: bool) -> None:
        """Refuse a login that may not push, and a release with no provenance to put beside the image."""
        _provenance_manifest(delivery)
        if dry_run:
            return
        try:
            self._client.require_push_access()
        except HttpError as error:
            if error.status not in LOGIN_REFUSED:
                raise
            raise UsageError(f"this login may not push to {self._package}: {error}") from error

    def deliver(self, delivery: Delivery) -> None:
        """Push what is missing. The channel's tag goes last, since GHCR offers the newest to install."""
        version_tag, digest = _tag_and_digest(delivery)
        client = self._client
        if client.find_tag(version_tag) is None:
            console.say(f"Pushing {self._package}:{version_tag}")
            with delivery.open(delivery.assets[0]) as file, tarfile.open(fileobj=file) as layout:
                self._push_from(layout, digest)

        for blob in (_EMPTY_CONFIG, _provenance(delivery)):
            client.push_blob(oci.digest_of(blob), io.BytesIO(blob))
        client.push_referrer(_provenance_manifest(delivery))

        for tag in (version_tag, *reversed(delivery.tags)):
            if client.find_tag(tag) != digest:
                client.push_manifest(tag, oci.INDEX_TYPE, _index(delivery))

    def steps_left(self, goal: Goal, withdrawn: Version) -> list[str]:
        """Ask to deal with a tag that has no image to go back to. Few registries can delete only a tag."""
        from relkit.release.packagers.versions import image_tag

        steps = []
        for tag in self._stranded_tags(goal):
            digest = self._client.find_tag(tag)
            if digest and digest == self._client.find_tag(image_tag(withdrawn)):
                steps.append(
                    f"{self._package}:{tag} stays on {withdrawn}, since no earlier release has an image; "
                    "move or delete that tag"
                )
        return steps

    @cached_property
    def _login(self) -> Login | None:
        user, token = os.environ.get(USER_VARIABLE, "").strip(), TOKEN.token()
        if token is None:
            return find_login(oci.split_image_name(self._package)[0])
        if not user:
            raise UsageError(f"set {USER_VARIABLE} to the user whose token {TOKEN.variable} is")
        return Login(user, token)

    @cached_property
    def _client(self) -> oci.RegistryClient:
        # No mirror is asked: it would take no push, and might be behind.
        return oci.RegistryClient(self._package, {}, self._login, pushes=self._login is not None)

    def _push_from(self, layout: tarfile.TarFile, digest: str) -> None:
        """Push a manifest or an index by its digest, after all that it lists."""
        data = _open_blob(layout, digest).read()
        document = json.loads(data)
        for manifest in document.get("manifests", []):
            self._push_from(layout, manifest["digest"])
        for blob in filter(None, [document.get("config"), *document.get("layers", [])]):
            # In a file of its own, since an upload takes its length from the file's.
            with private_file() as copy:
                shutil.copyfileobj(_open_blob(layout, blob["digest"]), copy)
                copy.flush()
                self._client.push_blob(blob["digest"], copy)
        self._client.push_manifest(digest, document["mediaType"], data)


def _open_blob(layout: tarfile.TarFile, digest: str) -> IO[bytes]:
    blob = layout.extractfile(f"blobs/{digest.replace(':', '/')}")
    assert blob is not None
    return blob


def _tag_and_digest(delivery: Delivery) -> tuple[str, str]:
    package = delivery.assets[0].package
    if package is None or package.digest is None:
        raise CheckError(f"{names.MANIFEST} of {delivery.release.version} does not name its image's digest")
    return package.version, package.digest


def _index(delivery: Delivery) -> bytes:
    """Return the image's index, which is a release file of its own."""
    _, digest = _tag_and_digest(delivery)
    for name, sha256 in delivery.release.digests.items():
        if f"sha256:{sha256}" == digest:
            return delivery.release.read(name)
    raise CheckError(f"{delivery.release.version} has no file with its image's index, {digest}")


def _provenance(delivery: Delivery) -> bytes:
    if names.PROVENANCE not in delivery.release.digests:
        raise CheckError(f"{delivery.release.version} has no {names.PROVENANCE} to put beside its image")
    return delivery.release.read(names.PROVENANCE)


def _provenance_manifest(delivery: Delivery) -> bytes:
    """Return the manifest that attaches the provenance to the image, in cosign's form.

    It holds no date, so that a second run finds the first one's.
    """
    from relkit.provenance.statement import SLSA_V1

    bundle = _provenance(delivery)
    bundle_type = parse_json(bundle, names.PROVENANCE)["mediaType"]
    manifest = {
        "schemaVersion": 2,
        "mediaType": oci.MANIFEST_TYPE,
        "artifactType": bundle_type,
        "config": oci.describe(_EMPTY_CONFIG_TYPE, _EMPTY_CONFIG),
        "layers": [oci.describe(bundle_type, bundle)],
        "subject": oci.describe(oci.INDEX_TYPE, _index(delivery)),
        "annotations": {
            "dev.sigstore.bundle.content": "dsse-envelope",
            "dev.sigstore.bundle.predicateType": SLSA_V1,
        },
    }
    return json.dumps(manifest).encode()
