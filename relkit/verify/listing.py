"""What is checked: the files of a target, and what is asked about them. Nothing here is verified yet."""

import hashlib
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from relkit.model import names
from relkit.model.checksums import algorithm_of
from relkit.model.manifest import Manifest
from relkit.model.report import Result
from relkit.model.repository import Repository
from relkit.model.version import Version
from relkit.provenance.keys import PublicKey
from relkit.system.errors import InputError
from relkit.system.files import file_digest, read_bytes

MOST_KEYS = 100


@dataclass(frozen=True)
class VerifyOptions:
    """What the user asks of a release, beyond who signed it."""

    version: Version | None = None
    bundle: Path | None = None
    source: Path | None = None
    """A clone in which to check the pins at the attested commit."""
    online: bool = False
    """Whether the check of pins may use the network."""


@dataclass(frozen=True)
class ReleaseTag:
    """The tag that a release was downloaded under."""

    name: str
    repository: Repository
    commit: Callable[[], str | None]
    """Asks the host, so it is called only where the name does not settle it."""


@dataclass(frozen=True, eq=False)
class Artifact:
    """A file, or a digest that stands for one. Its first SHA-256 holds for the whole run."""

    name: str
    path: Path | None = None
    known_digests: dict[str, str] = field(default_factory=dict)

    def digest(self, algorithm: str = "sha256") -> str:
        """Return the digest in hex, or "" where there is no file and only another digest was given."""
        if algorithm not in self.known_digests and self.path:
            self.known_digests[algorithm] = file_digest(self.path, algorithm)
        return self.known_digests.get(algorithm, "")

    def read(self, limit: int) -> bytes:
        """Return the file's bytes, and refuse any but those that `digest` stands for."""
        if self.path is None:
            raise InputError(f"{self.name} is no file")
        data = read_bytes(self.path, limit)
        digest = hashlib.sha256(data).hexdigest()
        if self.known_digests.setdefault("sha256", digest) != digest:
            raise InputError(f"{self.path} changed while it was being checked")
        return data


@dataclass(frozen=True, eq=False)
class ChecksumFile:
    """A checksum file that could be read."""

    file: Artifact
    data: bytes
    digests: Mapping[str, str]

    def matches(self, artifact: Artifact) -> bool:
        """Tell whether this lists the artifact's bytes under the artifact's name."""
        listed = self.digests.get(artifact.name)
        return listed is not None and artifact.digest(algorithm_of(listed)) == listed


@dataclass(frozen=True, kw_only=True)
class FileListing:
    """The files of one target. It is a RelkitRelease, a ForeignRelease or LoneFiles."""

    place: str
    files: tuple[Artifact, ...] = ()
    """Something trusted must vouch for each of these."""
    set_aside: tuple[Artifact, ...] = ()
    """Signatures and desktop litter. One is checked only if an attestation mentions it."""
    present: Mapping[str, Artifact] = field(default_factory=dict)
    """All that the folder holds, by name, whether or not it was asked about."""
    selection: frozenset[str] | None = None
    """The names that were asked about. None stands for the whole folder, where no file may be missing."""
    sums: tuple[ChecksumFile, ...] = ()
    problems: tuple[Result, ...] = ()
    """A failure for each file that cannot be read."""
    tag: ReleaseTag | None = None
    implied_version: Version | None = None
    """The version that the target's address asks for."""

    @cached_property
    def listed_names(self) -> frozenset[str]:
        """The names in the checksum files."""
        return frozenset(name for sums in self.sums for name in sums.digests)

    @cached_property
    def checked_names(self) -> frozenset[str]:
        """The names of the files under check, and of their checksum files."""
        checked = (*self.files, *(sums.file for sums in self.sums))
        return frozenset(file.name for file in checked)

    def file_signed_by(self, name: str, suffixes: Collection[str]) -> Artifact | None:
        """Return FILE for the name FILE.SUFFIX, if FILE is there and either of the two is under check."""
        stem, _, suffix = name.rpartition(".")
        if suffix == "sig" and names.is_signature(name):
            stem = names.SUMS  # A further key's signature has the key's id in its name.
        if suffix not in suffixes or self.checked_names.isdisjoint((name, stem)):
            return None
        return self.present.get(stem)

    def setting_aside(self, file_names: Collection[str]) -> Self:
        """Return this listing with the named files set aside, but for those that a checksum file lists."""
        moved = set(file_names) - self.listed_names
        return replace(
            self,
            files=tuple(file for file in self.files if file.name not in moved),
            set_aside=(*self.set_aside, *(file for file in self.files if file.name in moved)),
        )


@dataclass(frozen=True, kw_only=True)
class RelkitRelease(FileListing):
    """A release that relkit sealed, or some files of one. Its one checksum file, SHA256SUMS, lists it all."""

    manifest: Manifest | None = None
    """Only one that matches the sums."""
    later_schema: str | None = None
    """Why there is no manifest, where it matches the sums but needs a later relkit."""

    @cached_property
    def embedded_keys(self) -> list[PublicKey]:
        """The keys that it names for its installers. They can show damage, but nothing passes by them."""
        keys: list[PublicKey] = []
        if self.manifest is None:
            return keys
        for pem in self.manifest.trust.keys[:MOST_KEYS]:
            with suppress(InputError):
                keys.append(PublicKey.parse(pem.encode(), names.MANIFEST))
        return keys

    def is_own_signature(self, name: str) -> bool:
        """Tell whether `seal` writes this file for this release, after the sums."""
        if not names.is_signature(name):
            return False
        if self.manifest is None or name == names.PROVENANCE:
            return True
        if name == names.SUMS_SIGNATURE:
            return bool(self.embedded_keys)
        return any(name == names.further_signature(key.id) for key in self.embedded_keys)


@dataclass(frozen=True, kw_only=True)
class ForeignRelease(FileListing):
    """Another tool's release, or some files that its checksum files concern. Names count, as in relkit's."""


@dataclass(frozen=True, kw_only=True)
class LoneFiles(FileListing):
    """Files or a digest that no checksum file concerns. Such a file may have been saved under any name."""

    unreadable_sums: tuple[Result, ...] = ()
    """The checksum files beside them that cannot be read, and so may be about other things."""
