"""What is checked: the files of a target, and what is asked about them. Nothing here is verified yet."""

import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from relkit.model import names
from relkit.model.checksums import SUMS_LIMIT, algorithm_of, digested_name, suggests_sums
from relkit.model.manifest import Manifest
from relkit.model.report import Result
from relkit.model.repository import Repository
from relkit.model.version import Version
from relkit.provenance.keys import PublicKey
from relkit.system.errors import InputError
from relkit.system.files import MIB, file_digest, open_regular, read_bytes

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
    patterns: tuple[str, ...] = ()
    """Globs that pick the files of a release. With none, all are checked."""
    output: Path | None = None
    """The folder that the files which passed are copied to."""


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
            # One pass gives both digests, so that they are of the same bytes.
            hashes = {name: hashlib.new(name, usedforsecurity=False) for name in {"sha256", algorithm}}
            with open_regular(self.path) as file:
                while chunk := file.read(MIB):
                    for running in hashes.values():
                        running.update(chunk)
            self._require_unchanged(hashes["sha256"].hexdigest())
            self.known_digests[algorithm] = hashes[algorithm].hexdigest()
        return self.known_digests.get(algorithm, "")

    def read(self, limit: int) -> bytes:
        """Return the file's bytes, and refuse any but those that `digest` stands for."""
        if self.path is None:
            raise InputError(f"{self.name} is no file")
        data = read_bytes(self.path, limit)
        self._require_unchanged(hashlib.sha256(data).hexdigest())
        return data

    @contextmanager
    def unchanged_content(self) -> Iterator[bytes | Path]:
        """Yield a small file's bytes, or a large one's path. That one is hashed again when the block ends."""
        if self.path is None or self.path.stat().st_size <= SUMS_LIMIT:
            yield self.read(SUMS_LIMIT)
            return
        self.digest()
        yield self.path
        self._require_unchanged(file_digest(self.path))

    def _require_unchanged(self, sha256: str) -> None:
        if self.known_digests.setdefault("sha256", sha256) != sha256:
            raise InputError(f"{self.path} changed while it was being checked")


@dataclass(frozen=True, eq=False)
class ChecksumFile:
    """A checksum file that could be read."""

    file: Artifact
    data: bytes
    digests: Mapping[str, str]
    weak_digests: Mapping[str, str] = field(default_factory=dict)
    """These can show damage, but nothing passes by them."""
    has_other_text: bool = False
    is_clear_signed: bool = False
    holds_names: bool = True
    """Whether the names are part of its text, and so of what a signature on it covers."""

    @property
    def names(self) -> frozenset[str]:
        """Every name that it lists."""
        return frozenset((*self.digests, *self.weak_digests))

    @property
    def is_harmless(self) -> bool:
        """Whether nobody could run it as a program, so that it may lie unsigned among signed files."""
        return not self.has_other_text or suggests_sums(self.file.name)

    @property
    def lists_a_release(self) -> bool:
        """Whether it may say which files a release has, as the digest of one file does not."""
        return bool(self.digests) and self.names != {digested_name(self.file.name)}

    def matches(self, artifact: Artifact) -> bool:
        """Tell whether this lists the artifact's bytes under the artifact's name."""
        listed = self.digests.get(artifact.name)
        return listed is not None and artifact.digest(algorithm_of(listed)) == listed


@dataclass(frozen=True, kw_only=True)
class FileListing:
    """The files of one target. It is a RelkitRelease, a ForeignRelease, PackageFiles or LoneFiles."""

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
    unsealed_sums: tuple[ChecksumFile, ...] = ()
    """Others' digests beside files of relkit's release. They are compared, and vouch for nothing."""
    unreadable_sums: tuple[str, ...] = ()
    """Why checksum files beside some named files cannot be read. They may be about other things."""
    registry_evidence: Mapping[str, bytes] = field(default_factory=dict)
    """The JSON that a registry holds about the files, by its name in a report."""
    problems: tuple[Result, ...] = ()
    """A failure for each file that cannot be read."""
    left_out: tuple[str, ...] = ()
    """What no check of this listing can show, for the report."""
    tag: ReleaseTag | None = None
    implied_version: Version | None = None
    """The version that the target's address asks for."""

    @cached_property
    def listed_names(self) -> frozenset[str]:
        """The names in the checksum files."""
        return frozenset(name for sums in self.sums for name in sums.names)

    @cached_property
    def strongly_listed_names(self) -> frozenset[str]:
        """The names that have a digest which can give a pass."""
        return frozenset(name for sums in self.sums for name in sums.digests)

    @cached_property
    def sums_files(self) -> tuple[Artifact, ...]:
        """The checksum files that are files, as a registry's list is not."""
        return tuple(sums.file for sums in self.sums if sums.file.path)

    @cached_property
    def sums_names(self) -> frozenset[str]:
        """The names of the checksum files."""
        return frozenset(file.name for file in self.sums_files)

    @cached_property
    def clear_signed_names(self) -> frozenset[str]:
        """The names of the checksum files that hold their own signature."""
        return frozenset(sums.file.name for sums in self.sums if sums.is_clear_signed)

    @cached_property
    def checked_names(self) -> frozenset[str]:
        """The names of the files under check, and of their checksum files."""
        return self.sums_names.union(file.name for file in self.files)

    def file_named_in(self, name: str) -> Artifact | None:
        """Return FILE for a name such as FILE.bundle or FILE.sigstore.json, if FILE is there."""
        stem = name.rpartition(".")[0]
        return self.present.get(stem) or self.present.get(stem.rpartition(".")[0])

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
class PackageFiles(FileListing):
    """The files of one version of a package. Their names tell the package and the version."""

    version: str
    subject_name: str | None = None
    """What an attestation must call the file, where its own name leaves doubt about the package."""


@dataclass(frozen=True, kw_only=True)
class LoneFiles(FileListing):
    """Files or a digest that no checksum file concerns. Such a file may have been saved under any name."""
