"""What every kind of target does."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterable
from contextlib import ExitStack
from fnmatch import fnmatchcase
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import ClassVar, Self

from relkit.model.repository import Repository
from relkit.system.errors import UsageError
from relkit.verify.listing import FileListing, VerifyOptions
from relkit.verify.trust import Trust


class VerifyTarget(ABC):
    """Something that `relkit verify` can be asked about."""

    downloads: ClassVar[bool] = False
    is_in_a_registry: ClassVar[bool] = False
    """Whether it is a package or an image, which the project's [trust] is not about."""
    has_files: ClassVar[bool] = True
    has_files_to_pick: ClassVar[bool] = True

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

    def require_options(self, options: VerifyOptions) -> None:
        """Refuse an option that would do nothing for this target."""
        if options.patterns and not self.has_files_to_pick:
            raise UsageError(f"--pattern picks the files of a release, and {self.place} has none to pick")
        if options.output and not self.has_files:
            raise UsageError(f"--output keeps files, and {self.place} has none")

    def holds(self, file: Path) -> bool:
        """Tell whether a file on this machine is part of the target, and so cannot vouch for it."""
        return False

    def named_release(self) -> tuple[Repository, str | None] | None:
        """Return the repository that the target's address names, with the tag if it names one."""
        return None


def pick(file_names: Collection[str], patterns: Iterable[str], place: str) -> frozenset[str]:
    """Return the names that match any of the globs. Refuses a glob that matches none."""
    picked: set[str] = set()
    for pattern in patterns:
        matching = [name for name in file_names if fnmatchcase(name, pattern)]
        if not matching:
            some = ", ".join(sorted(file_names)[:10])
            raise UsageError(f"--pattern {pattern} matches no file of {place}, such as {some}")
        picked.update(matching)
    return frozenset(picked)


def scratch_folder(cleanup: ExitStack) -> Path:
    """Make a folder for downloads that is removed when the checks end."""
    return Path(cleanup.enter_context(TemporaryDirectory(prefix="relkit-")))
