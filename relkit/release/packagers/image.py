"""A container image for every Linux platform, as an OCI layout in a tar.

The image's index is a release file too. Its SHA-256 is the image's digest, so SHA256SUMS and the
provenance name that digest as they name any file's.
"""

import hashlib
import json
import tarfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

from relkit.model.manifest import IMAGE, IMAGE_INDEX, Asset, Package
from relkit.release.packagers import payload
from relkit.release.packagers.streams import flatten, tar
from relkit.release.packagers.versions import image_tag
from relkit.release.plan import Plan, PlannedFile
from relkit.release.staged import Pack, write_hashed


class ImagePackager:
    """Writes NAME.oci.tar, and from that its index as NAME.oci.json."""

    libraries = ("zlib-ng", "certifi")

    def plan(self, plan: Plan) -> list[PlannedFile]:
        """Name the layout and its index."""
        settings = plan.workspace.config.packages.image
        if settings is None:
            return []
        image_tag(plan.revision.version)  # Refuses a version before anything is built.
        jobs = tuple(payload.jobs_for(plan, settings))
        return [
            PlannedFile(_layout_name(plan), IMAGE, jobs, serves_all_targets=True),
            PlannedFile(f"{plan.revision.name}.oci.json", IMAGE_INDEX, jobs, serves_all_targets=True),
        ]

    def write(self, file: PlannedFile, packs: Sequence[Pack], plan: Plan, folder: Path) -> Asset:
        """Write the layout, or the index of the layout that was written before."""
        settings = plan.workspace.config.packages.image
        assert settings is not None
        if file.kind == IMAGE:
            from relkit.release.packagers.image_layout import Layout  # It imports the registry's client.

            with ExitStack() as stack:
                members = Layout(settings, plan, folder, stack).build(packs)
                size, digest = write_hashed(
                    folder / file.name, flatten(tar(members, plan.revision.timestamp))
                )
            index = _read_index(folder / file.name)
        else:
            index = _read_index(folder / _layout_name(plan))
            size, digest = write_hashed(folder / file.name, [index])
        package = Package(
            name=settings.name,
            version=image_tag(plan.revision.version),
            digest=f"sha256:{hashlib.sha256(index).hexdigest()}",
        )
        return Asset(name=file.name, kind=file.kind, size=size, sha256=digest, package=package)


def _layout_name(plan: Plan) -> str:
    return f"{plan.revision.name}.oci.tar"


def _read_index(layout: Path) -> bytes:
    with tarfile.open(layout) as archive:

        def read(name: str) -> bytes:
            file = archive.extractfile(name)
            assert file is not None
            return file.read()

        (descriptor,) = json.loads(read("index.json"))["manifests"]
        return read(f"blobs/{descriptor['digest'].replace(':', '/')}")
