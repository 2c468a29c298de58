"""The files under check, with the checksum files and the manifest that came with them."""

import hashlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from relkit.model.checksums import algorithm_of
from relkit.model.manifest import Manifest
from relkit.model.report import Result
from relkit.system.files import file_digest


@dataclass(frozen=True, eq=False)
class Artifact:
    """A file, or a digest that stands for one."""

    name: str
    path: Path | None = None
    data: bytes | None = None
    """Kept for a file that is parsed, so that the bytes that are checked are those that were read."""
    known: dict[str, str] = field(default_factory=dict)

    def digest(self, algorithm: str = "sha256") -> str:
        """Empty where only a digest of another kind was given."""
        if algorithm not in self.known and self.data is not None:
            self.known[algorithm] = hashlib.new(algorithm, self.data).hexdigest()
        elif algorithm not in self.known and self.path:
            self.known[algorithm] = file_digest(self.path, algorithm)
        return self.known.get(algorithm, "")


@dataclass(frozen=True)
class Sums:
    file: Artifact
    digests: Mapping[str, str]

    def covers(self, artifact: Artifact) -> bool:
        listed = self.digests.get(artifact.name)
        return listed is not None and artifact.digest(algorithm_of(listed)) == listed


@dataclass(frozen=True)
class Listing:
    artifacts: tuple[Artifact, ...]
    folder: Path | None = None
    present: frozenset[str] = frozenset()
    is_whole: bool = False
    """Whether the folder is checked as a release, so that no file may be missing or extra."""
    is_sealed: bool = False
    """Whether relkit made it, so that it must have what `seal` writes. Its only sums are SHA256SUMS."""
    sums: tuple[Sums, ...] = ()
    manifest: Manifest | None = None
    """Only one that matches the sums."""
    sidecars: tuple[Artifact, ...] = ()
    """Files that no checksum file lists, and that are named like signatures or bundles."""
    problems: tuple[Result, ...] = ()
    chosen: frozenset[str] = frozenset()
    """The files that were named, where the folder was not."""
    passed_over: tuple[Result, ...] = ()
    """The checksum files beside those that cannot be read, and so may be about other things."""

    @classmethod
    def of_digest(cls, algorithm: str, digest: str) -> "Listing":
        return cls((Artifact(f"{algorithm}:{digest}", known={algorithm: digest}),))

    @property
    def is_release(self) -> bool:
        """Whether names count. A lone file may have been saved under any name."""
        return self.is_whole or bool(self.sums)

    @property
    def is_sealed_release(self) -> bool:
        return self.is_sealed and self.is_release
