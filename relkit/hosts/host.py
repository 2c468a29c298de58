"""What every host does, and what it is given to publish."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile
from typing import BinaryIO, Self, cast

from relkit.model import names
from relkit.system.errors import CheckError, IncompleteError
from relkit.system.files import GIB, MIB, file_digest, open_regular

FILE_LIMIT = 8 * GIB
SIGNATURE_LIMIT = 32 * MIB


@dataclass(frozen=True)
class Upload:
    """A release to make public. Its files lie in `folder`, but `digests` says which, and with what bytes."""

    folder: Path
    digests: Mapping[str, str]
    """The SHA-256 of every file, the sums and signatures too."""
    commit: str
    title: str
    notes: Callable[[str, Mapping[str, str]], str]
    """Returns the text for the release's page, given the text that is there already and, for each file
    that is uploaded, the address that serves it to a token."""
    is_prerelease: Callable[[], bool]
    """Asked as the release becomes public, by a host that has such a flag."""
    with_signatures: Callable[[Mapping[str, Path]], "Upload | None"]
    """Returns the release with these signatures from another run, or None if they will not do."""

    @property
    def digest(self) -> str:
        """The digest of SHA256SUMS, which tells this build from any other."""
        return self.digests[names.SUMS]

    def copy(self, name: str, target: BinaryIO) -> None:
        """Copy one file, and refuse it if the bytes that were copied are not the verified ones."""
        copy_verified(self.folder / name, self.digests[name], target)


class Host(ABC):
    """The place of one release."""

    address: str
    """Where a person finds the release."""

    @classmethod
    @abstractmethod
    def at(cls, address: str) -> Self | None:
        """Return the host for an address, or None if the address is for another kind."""

    @abstractmethod
    def is_public(self) -> bool:
        """Tell whether a release is there for users to fetch."""

    @abstractmethod
    def list_files(self) -> Mapping[str, int] | None:
        """Return the size of each file by its name, or None if this kind of host cannot list."""

    @abstractmethod
    def fetch(self, name: str, destination: Path, limit: int) -> bool:
        """Write a file of at most `limit` bytes, whole or not at all. Return False if the host lacks it."""

    @abstractmethod
    def put(self, upload: Upload, *, dry_run: bool) -> bool:
        """Make a release public, whole or not at all, and never change one that is public.

        Return False if one was public from the start. Another run may also come first, so in either
        case the caller reads back what the host holds.
        """

    def digest(self, name: str) -> str | None:
        """Return the SHA-256 of a file, or None if the host lacks it."""
        with TemporaryDirectory(prefix="relkit-") as scratch:
            copy = Path(scratch, "copy")
            if not self.fetch(name, copy, FILE_LIMIT):
                return None
            return file_digest(copy)

    def awaits_files(self, commit: str) -> bool:
        """Tell whether another tool has announced this commit's release, and given it no files."""
        return False

    def can_become_draft(self) -> bool:
        """Tell whether the public release can be taken back and published again with nothing lost."""
        return False


@contextmanager
def private_file() -> Iterator[BinaryIO]:
    """Yield an empty file for what is about to be uploaded. Nothing else can open it by a name."""
    with TemporaryFile(prefix="relkit-") as file:
        yield cast("BinaryIO", file)  # On Windows it is a wrapper that acts as one.


def copy_verified(source: Path, digest: str, target: BinaryIO) -> None:
    """Copy a file, and refuse it unless the very bytes that were copied have this SHA-256."""
    copied = hashlib.sha256()
    with open_regular(source) as file:
        try:
            while chunk := file.read(MIB):
                copied.update(chunk)
                target.write(chunk)
            target.flush()
        except OSError as error:
            raise IncompleteError(f"cannot copy {source}: {error.strerror}") from error
    if copied.hexdigest() != digest:
        raise CheckError(f"{source} changed after it was verified; find out what changed it, and build again")


def require_tag_at(tag: str, found: str | None, built: str) -> None:
    """Refuse a tag that exists at another commit than the one that was built."""
    if found not in (None, built):
        raise CheckError(
            f"the tag {tag} points at {found}, but the release was built from {built}; "
            "build it from the tag, or release another version"
        )
