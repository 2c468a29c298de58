"""The files of an OCI layout: each platform's layers, config and manifest, under one index."""

import hashlib
import json
import posixpath
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from relkit.config.package_platforms import image_architecture
from relkit.config.packages import ImageSettings
from relkit.release.packagers import payload
from relkit.release.packagers.image_base import GZIP_LAYER, Base, BaseContents, BaseImage, Layer
from relkit.release.packagers.linkage import outside_needs
from relkit.release.packagers.streams import Member, flatten, gzip, spooled, tar
from relkit.release.packagers.versions import image_tag
from relkit.release.plan import Plan
from relkit.release.staged import Pack
from relkit.services.oci import INDEX_TYPE, MANIFEST_TYPE
from relkit.system import console
from relkit.system.errors import CheckError

_CONFIG = "application/vnd.oci.image.config.v1+json"
_PREFIX = "usr/local"
# The number that distroless images use.
_NONROOT = 65532
_CERTIFICATES = "etc/ssl/certs/ca-certificates.crt"
_EMPTY_BASE_SETTINGS = {
    "User": f"{_NONROOT}:{_NONROOT}",
    "Env": ["PATH=/usr/local/bin:/usr/bin:/bin", f"SSL_CERT_FILE=/{_CERTIFICATES}"],
    "WorkingDir": "/home/nonroot",
}

Json = dict[str, Any]


def _encoded(document: Json) -> bytes:
    return json.dumps(document, sort_keys=True, separators=(",", ":")).encode()


class Layout:
    """Gathers the blobs of one image. They can be read until `stack` closes."""

    def __init__(self, settings: ImageSettings, plan: Plan, folder: Path, stack: ExitStack) -> None:
        self._settings, self._plan, self._folder, self._stack = settings, plan, folder, stack
        self._blobs: dict[str, Member] = {}
        self._created = datetime.fromtimestamp(plan.revision.timestamp, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        self._base_image = None
        if settings.base:
            scratch = stack.enter_context(TemporaryDirectory(prefix=".base-", dir=folder))
            self._base_image = BaseImage(settings.base, Path(scratch))

    def build(self, packs: Sequence[Pack]) -> list[Member]:
        """Return the layout's files."""
        builds: dict[str, list[Pack]] = {}
        for pack in packs:
            builds.setdefault(str(image_architecture(payload.target_of(pack.job))), []).append(pack)
        manifests = [
            self._add_platform(architecture, builds[architecture]) for architecture in sorted(builds)
        ]
        index = {
            "schemaVersion": 2,
            "mediaType": INDEX_TYPE,
            "manifests": manifests,
            "annotations": self._labels(),
        }
        tag = image_tag(self._plan.revision.version)
        names = {
            "org.opencontainers.image.ref.name": tag,
            "io.containerd.image.name": f"{self._settings.name}:{tag}",
        }
        top = self._add_document(INDEX_TYPE, index) | {"annotations": names}
        return [
            Member.of_bytes("oci-layout", _encoded({"imageLayoutVersion": "1.0.0"})),
            Member.of_bytes(
                "index.json", _encoded({"schemaVersion": 2, "mediaType": INDEX_TYPE, "manifests": [top]})
            ),
            Member("blobs/", 0o755),
            Member("blobs/sha256/", 0o755),
            *(replace(blob, name=f"blobs/sha256/{digest}") for digest, blob in sorted(self._blobs.items())),
        ]

    def _add_platform(self, architecture: str, builds: Sequence[Pack]) -> Json:
        """Add one platform's image, and return the descriptor of its manifest."""
        base = self._base_image.pull(architecture) if self._base_image else self._empty_base()
        pack = self._runnable_build(builds, base)
        layers = [*base.layers, self._layer(self._files(pack))]
        platform = {
            "os": "linux",
            **dict(zip(("architecture", "variant"), architecture.split("/"), strict=False)),
        }
        step = {"created": self._created, "created_by": f"relkit: {self._plan.revision.name}"}
        config = {
            **platform,
            "created": self._created,
            "config": self._container_settings(pack, base),
            "rootfs": {"type": "layers", "diff_ids": [layer.diff_id for layer in layers]},
            # Where there is a history, it must have a step for each layer.
            "history": [*(base.history or [{}] * len(base.layers)), step],
        }
        manifest = {
            "schemaVersion": 2,
            "mediaType": MANIFEST_TYPE,
            "config": self._add_document(_CONFIG, config),
            "layers": [self._add(layer.media_type, layer.blob) for layer in layers],
            "annotations": self._labels(),
        }
        return self._add_document(MANIFEST_TYPE, manifest) | {"platform": platform}

    def _runnable_build(self, builds: Sequence[Pack], base: Base) -> Pack:
        """Return a platform's static build, or else the first that can start on the base."""
        ordered = sorted(builds, key=lambda pack: payload.c_library(pack)[0] != "static")
        if not _system_files(ordered[0]):
            return ordered[0]
        contents = self._base_image.contents(base) if self._base_image else BaseContents(frozenset(), ())
        if contents is None:
            console.warn("the base has zstd layers, so relkit cannot check that the programs start on it")
            return ordered[0]
        for pack in ordered:
            if _obstacle(pack, contents) is None:
                return pack
        remedy = "and the image has no base; link statically, or set packages.image.base"
        if self._base_image:
            remedy = f"which the base {self._base_image.name} lacks; choose another base"
        raise CheckError(f"{_obstacle(ordered[0], contents)}, {remedy}")

    def _files(self, pack: Pack) -> list[Member]:
        name, share = self._plan.revision.name, f"{_PREFIX}/share"
        files = [
            *payload.installed_programs(pack, _PREFIX, name),
            *payload.man_pages(pack, share),
            *payload.completions(pack, share),
            *payload.in_folder(f"{share}/licenses/{name}", payload.licences(self._plan, pack)),
        ]
        if self._base_image is None:
            return payload.with_folders(files)
        # A folder would take the place of a link that the base has at its path.
        return payload.with_folders(files, lambda folder: payload.is_own_folder(folder, name))

    def _empty_base(self) -> Base:
        """Make what a static program still expects: CA certificates, a user, a home and /tmp."""
        import certifi

        users = (
            f"root:x:0:0::/root:/sbin/nologin\nnonroot:x:{_NONROOT}:{_NONROOT}::/home/nonroot:/sbin/nologin\n"
        )
        files = [
            Member.of_bytes(_CERTIFICATES, Path(certifi.where()).read_bytes()),
            Member.of_bytes("etc/passwd", users.encode()),
            Member.of_bytes("etc/group", f"root:x:0:\nnonroot:x:{_NONROOT}:\n".encode()),
            Member("home/nonroot/", 0o755, owner=_NONROOT),
            Member("root/", 0o700),
            Member("tmp/", 0o1777),
        ]
        return Base((self._layer(payload.with_folders(files)),), _EMPTY_BASE_SETTINGS, ())

    def _layer(self, members: Sequence[Member]) -> Layer:
        pieces = list(tar(members, self._plan.revision.timestamp))
        uncompressed = hashlib.sha256()
        for chunk in flatten(pieces):
            uncompressed.update(chunk)
        blob = self._stack.enter_context(spooled("layer", gzip(pieces, self._folder), self._folder))
        return Layer(GZIP_LAYER, blob, f"sha256:{uncompressed.hexdigest()}")

    def _container_settings(self, pack: Pack, base: Base) -> Json:
        first_command = next(iter(payload.commands(pack)))
        entrypoint = self._settings.entrypoint or (f"/{_PREFIX}/bin/{first_command}",)
        # The base's command would become the program's arguments, and its labels describe another image.
        settings = {key: value for key, value in base.settings.items() if key != "Cmd"}
        settings |= {"Entrypoint": list(map(pack.job.fill, entrypoint)), "Labels": self._labels()}
        if self._settings.user:
            settings["User"] = self._settings.user
        return settings

    def _labels(self) -> dict[str, str]:
        about, revision = payload.About.of(self._plan), self._plan.revision
        labels = {
            "title": revision.name,
            "description": about.summary,
            "version": str(revision.version),
            "revision": revision.commit,
            "created": self._created,
            "source": self._plan.workspace.config.project.repository,
            "url": about.homepage,
            "licenses": about.licence,
            "authors": about.maintainer,
        }
        if self._base_image:
            labels |= {"base.name": self._base_image.name, "base.digest": self._base_image.digest}
        return {f"org.opencontainers.image.{key}": value for key, value in labels.items() if value}

    def _add_document(self, media_type: str, document: Json) -> Json:
        return self._add(media_type, Member.of_bytes("document", _encoded(document)))

    def _add(self, media_type: str, blob: Member) -> Json:
        """Keep a blob, and return its descriptor."""
        self._blobs[str(blob.sha256)] = blob
        return {"mediaType": media_type, "digest": f"sha256:{blob.sha256}", "size": blob.size}


def _system_files(pack: Pack) -> list[tuple[str, str]]:
    """List each program with the path of each loader, library or interpreter that it needs."""
    needs = []
    for linkage in outside_needs(pack, "binaries"):
        # libc.so is musl's, whose loader is its C library too.
        paths = [linkage.loader, *linkage.libraries]
        needs += [(linkage.source, path) for path in paths if path and path != "libc.so"]
    for file in pack.files("binaries"):
        if interpreter := payload.interpreter_of(pack, file):
            needs.append((file.source, interpreter))
    return needs


def _obstacle(pack: Pack, contents: BaseContents) -> str | None:
    """Say what a pack's programs need and a base lacks, if anything."""
    for source, path in _system_files(pack):
        if posixpath.basename(path) not in contents.names:
            return f"{source} needs {path}"
    _, glibc = payload.c_library(pack)
    if glibc and tuple(map(int, glibc.split("."))) > contents.glibc:
        return f"the build for {pack.job.name} needs glibc {glibc}"
    return None
