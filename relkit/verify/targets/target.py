"""What every kind of target does."""

from abc import ABC, abstractmethod
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar, Self

from relkit.model.repository import Repository
from relkit.verify.listing import FileListing, VerifyOptions
from relkit.verify.trust import Trust


class VerifyTarget(ABC):
    """Something that `relkit verify` can be asked about."""

    downloads: ClassVar[bool] = False

    @classmethod
    @abstractmethod
    def parse(cls, argument: str) -> Self | None:
        """Return the target for an argument, or None if it is for another kind. Makes no connection."""

    @property
    @abstractmethod
    def place(self) -> str:
        """The target's name in a report."""

    @abstractmethod
    def list_files(self, trust: Trust, options: VerifyOptions, cleanup: ExitStack) -> FileListing:
        """List the files. A kind that downloads puts them, with their evidence, in a `scratch_folder`.

        A CheckError or an IncompleteError becomes the target's result.
        """

    def holds(self, file: Path) -> bool:
        """Tell whether a file on this machine is part of the target, and so cannot vouch for it."""
        return False

    def named_release(self) -> tuple[Repository, str | None] | None:
        """Return the repository that the target's address names, with the tag if it names one."""
        return None


def scratch_folder(cleanup: ExitStack) -> Path:
    """Make a folder for downloads that is removed when the checks end."""
    return Path(cleanup.enter_context(TemporaryDirectory(prefix="relkit-")))
