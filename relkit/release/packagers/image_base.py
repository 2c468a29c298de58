"""The image that another is built on, pulled by its digest. Every part is checked against its own."""

import posixpath
import re
import tarfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel

from relkit.model.validation import validate
from relkit.release.packagers.streams import Member, read_blocks
from relkit.services.docker_login import find_login
from relkit.services.oci import MANIFEST_LIMIT, RegistryClient, mirrors_from_environment, split_image_name
from relkit.system.errors import IncompleteError, InputError, UsageError
from relkit.system.files import MIB, open_regular, read_bytes
from relkit.system.parsing import parse_json

GZIP_LAYER = "application/vnd.oci.image.layer.v1.tar+gzip"
_ZSTD_LAYER = "application/vnd.oci.image.layer.v1.tar+zstd"
_LAYER_TYPES = (GZIP_LAYER, _ZSTD_LAYER, "application/vnd.oci.image.layer.v1.tar")
_DOCKER_LAYER = "application/vnd.docker.image.rootfs.diff.tar.gzip"
_GLIBC_FILE = re.compile(r"lib[cm](\.so\.6|-2\.[0-9]+\.so)")
_LARGEST_GLIBC_FILE = 32 * MIB


class _OciDocument(BaseModel):
    model_config = ConfigDict(frozen=True, defer_build=True, alias_generator=to_camel)


class _Platform(_OciDocument):
    os: str = ""
    architecture: str = ""
    variant: str = ""

    def serves(self, wanted: str) -> bool:
        """Tell whether this is Linux on an architecture such as amd64 or arm/v7."""
        architecture, _, variant = wanted.partition("/")
        # With no variant stated, the oldest is meant, but for arm.
        variants = {"": ("", "v1", "v8"), "v7": ("v7", "")}.get(variant, (variant,))
        return (self.os, self.architecture) == ("linux", architecture) and self.variant in variants


class _Descriptor(_OciDocument):
    media_type: str = ""
    digest: Annotated[str, Field(pattern="^sha256:[0-9a-f]{64}$")]
    size: Annotated[int, Field(ge=0)]
    platform: _Platform | None = None


class _ManifestOrIndex(_OciDocument):
    manifests: tuple[_Descriptor, ...] = ()
    config: _Descriptor | None = None
    layers: tuple[_Descriptor, ...] = ()


class _RootFileSystem(BaseModel):
    diff_ids: tuple[str, ...]


class _ImageConfig(_Platform):
    config: dict[str, Any] | None = None
    rootfs: _RootFileSystem
    history: tuple[dict[str, Any], ...] | None = None


@dataclass(frozen=True)
class Layer:
    """One layer of an image."""

    media_type: str
    blob: Member
    diff_id: str
    """The digest of its tar, uncompressed."""


@dataclass(frozen=True)
class _StoredBytes:
    """A file's bytes, read anew each time."""

    path: Path

    def __iter__(self) -> Iterator[bytes]:
        with open_regular(self.path) as file:
            yield from read_blocks(file)


@dataclass(frozen=True)
class Base:
    """One platform of a base image."""

    layers: tuple[Layer, ...]
    settings: dict[str, Any]
    """How its containers run: Env, User, WorkingDir and the like."""
    history: tuple[dict[str, Any], ...]


@dataclass(frozen=True)
class BaseContents:
    """What a base offers to a program."""

    names: frozenset[str]
    """Those of its files, in whichever folder."""
    glibc: tuple[int, ...]


class BaseImage:
    """Pulls the platforms of one image into a scratch folder."""

    def __init__(self, reference: str, scratch: Path) -> None:
        tagged_name, _, self.digest = reference.partition("@")
        folder, slash, last = tagged_name.rpartition("/")
        self.name = tagged_name
        name = folder + slash + last.partition(":")[0]
        self._client = RegistryClient(name, mirrors_from_environment(), find_login(split_image_name(name)[0]))
        self._scratch = scratch
        self._top = self._manifest(self.digest)

    def pull(self, architecture: str) -> Base:
        """Download one platform, or refuse a base that lacks it."""
        manifest = self._top
        for descriptor in self._top.manifests:
            if descriptor.platform and descriptor.platform.serves(architecture):
                manifest = self._manifest(descriptor.digest)
                break
        config = self._config(manifest.config) if manifest.config else None
        if config is None or not config.serves(architecture):
            raise UsageError(
                f"the base {self.name} has no image for linux/{architecture}. Pin the digest of its index "
                "for all platforms, or leave that target out with packages.image.targets"
            )
        if len(manifest.layers) != len(config.rootfs.diff_ids):
            raise InputError(f"the base {self.name} is malformed: its config lists other layers")
        layers = map(self._layer, manifest.layers, config.rootfs.diff_ids)
        return Base(tuple(layers), config.config or {}, config.history or ())

    def contents(self, base: Base) -> BaseContents | None:
        """Look through a platform's layers. Return None if one has zstd, which tarfile cannot read."""
        if any(layer.media_type == _ZSTD_LAYER for layer in base.layers):
            return None
        names: set[str] = set()
        glibc_minors = [0]
        for layer in base.layers:
            try:
                with tarfile.open(self._scratch / str(layer.blob.sha256)) as archive:
                    for member in archive:
                        name = posixpath.basename(member.name)
                        names.add(name)
                        if member.isfile() and _GLIBC_FILE.fullmatch(name):
                            glibc_minors += _glibc_minors(archive, member)
            except (tarfile.TarError, EOFError, zlib.error) as error:
                raise InputError(f"the base {self.name} has a damaged layer: {error}") from error
        return BaseContents(frozenset(names), (2, max(glibc_minors)))

    def _manifest(self, digest: str) -> _ManifestOrIndex:
        source = f"{self.name}@{digest}"
        data = self._client.fetch_manifest(digest)
        if data is None:
            raise IncompleteError(f"the registry has no {source}; check packages.image.base")
        return validate(_ManifestOrIndex, parse_json(data, source), source)

    def _config(self, descriptor: _Descriptor) -> _ImageConfig:
        source = f"the config of {self.name}"
        if descriptor.size > MANIFEST_LIMIT:
            raise InputError(f"{source} is too large to be one")
        data = read_bytes(self._download(descriptor), MANIFEST_LIMIT)
        return validate(_ImageConfig, parse_json(data, source), source)

    def _layer(self, descriptor: _Descriptor, diff_id: str) -> Layer:
        media_type = GZIP_LAYER if descriptor.media_type == _DOCKER_LAYER else descriptor.media_type
        if media_type not in _LAYER_TYPES:
            raise InputError(f"the base {self.name} has a layer of the unknown type {media_type}")
        path = self._download(descriptor)
        return Layer(
            media_type, Member(path.name, 0o644, descriptor.size, _StoredBytes(path), path.name), diff_id
        )

    def _download(self, descriptor: _Descriptor) -> Path:
        path = self._scratch / descriptor.digest.removeprefix("sha256:")
        if not path.exists():
            self._client.download_blob(descriptor.digest, descriptor.size, path)
        if path.stat().st_size != descriptor.size:
            raise InputError(f"the base {self.name} states two sizes for {descriptor.digest}")
        return path


def _glibc_minors(archive: tarfile.TarFile, member: tarfile.TarInfo) -> list[int]:
    """Return N of each symbol version GLIBC_2.N that a library names."""
    file = archive.extractfile(member)
    assert file is not None
    return list(map(int, re.findall(rb"GLIBC_2\.([0-9]{1,3})\0", file.read(_LARGEST_GLIBC_FILE))))
