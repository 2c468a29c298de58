"""Targets that need no download: a folder, some files of one, and a digest."""

import re
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from relkit.system.errors import UsageError
from relkit.verify.listing import Artifact, FileListing, LoneFiles, VerifyOptions
from relkit.verify.targets.folder import list_folder, list_selection
from relkit.verify.targets.target import VerifyTarget, pick
from relkit.verify.trust import Trust

_DIGEST = re.compile(r"sha256:[0-9a-f]{64}|sha512:[0-9a-f]{128}")


@dataclass(frozen=True)
class FolderTarget(VerifyTarget):
    """A folder, checked as a whole release."""

    folder: Path

    @classmethod
    def parse(cls, argument: str) -> Self | None:
        """Take the path of a folder."""
        if argument and Path(argument).is_dir():
            return cls(Path(argument))
        return None

    @property
    def place(self) -> str:
        """The folder."""
        return str(self.folder)

    def list_files(self, trust: Trust, options: VerifyOptions, cleanup: ExitStack) -> FileListing:
        """List the folder, with what a file manager left in it set aside."""
        if not self.folder.is_dir():
            raise UsageError(f"there is no release folder {self.folder}; `relkit build` makes one")
        if options.patterns:
            picked = pick([path.name for path in self.folder.iterdir()], options.patterns, self.place)
            has_named_bundle = options.bundle is not None
            return list_selection(
                self.folder, picked, trust, has_named_bundle=has_named_bundle, kept_names=True
            )
        return list_folder(self.folder, trust, may_hold_litter=True)

    def holds(self, file: Path) -> bool:
        """Tell whether the file, or a link on the way to it, lies in the folder at any depth."""
        links = [step for step in file.absolute().parents if step.is_symlink()]
        places = _folders_of(file) + [link.parent.resolve() for link in links]
        return any(_is_same(above, self.folder) for place in places for above in (place, *place.parents))


@dataclass(frozen=True)
class FilesTarget(VerifyTarget):
    """Some files of one folder, checked with the sums and signatures beside them."""

    folder: Path
    names: frozenset[str]
    has_files_to_pick = False

    @classmethod
    def parse(cls, argument: str) -> Self | None:
        """Take the path of a file."""
        path = Path(argument)
        if argument and path.exists():
            return cls(path.parent, frozenset([path.name]))
        return None

    @property
    def place(self) -> str:
        """The files' folder."""
        return str(self.folder)

    def list_files(self, trust: Trust, options: VerifyOptions, cleanup: ExitStack) -> FileListing:
        """List the files, as part of a release if a checksum file beside them concerns them."""
        return list_selection(self.folder, self.names, trust, has_named_bundle=options.bundle is not None)

    def holds(self, file: Path) -> bool:
        """Tell whether the file lies beside the files."""
        return any(_is_same(place, self.folder) for place in _folders_of(file))


@dataclass(frozen=True)
class DigestTarget(VerifyTarget):
    """A digest that stands for a file."""

    algorithm: str
    value: str
    has_files = has_files_to_pick = False

    @classmethod
    def parse(cls, argument: str) -> Self | None:
        """Take sha256:HEX and sha512:HEX, unless a file has that name."""
        digest = argument.lower()
        if not digest.startswith(("sha256:", "sha512:")) or Path(argument).exists():
            return None
        if not _DIGEST.fullmatch(digest):
            raise UsageError(f"{argument!r} should be sha256: with 64 hex digits, or sha512: with 128")
        return cls(*digest.split(":"))

    @property
    def place(self) -> str:
        """The digest, with its algorithm."""
        return f"{self.algorithm}:{self.value}"

    def list_files(self, trust: Trust, options: VerifyOptions, cleanup: ExitStack) -> FileListing:
        """List the digest as a lone file."""
        artifact = Artifact(self.place, known_digests={self.algorithm: self.value})
        return LoneFiles(place=self.place, files=(artifact,), selection=frozenset([artifact.name]))


def _folders_of(file: Path) -> list[Path]:
    """Return the folder that the file is named in and, as it may be a link, the one that it leads to."""
    return [file.absolute().parent.resolve(), file.resolve().parent]


def _is_same(first: Path, second: Path) -> bool:
    return first.exists() and second.exists() and first.samefile(second)
