"""Turns the paths, folders and globs of the config into files that are safe to ship."""

import glob
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from relkit.release.private_keys import refuse_private_key
from relkit.system.errors import CheckError, IncompleteError, UsageError

MOST_FILES = 100_000


@dataclass(frozen=True)
class Selector:
    root: Path
    """Patterns are relative to this folder."""
    work_tree: Path
    own_output: tuple[Path, ...]
    """Folders that no pattern sweeps up, or each run would pack the one before."""

    def files(self, pattern: str, *, folders: bool) -> list[Path]:
        """What the pattern names, sorted. With `folders`, a folder stands for all that it holds."""
        literal = self.root / pattern
        if literal.exists() or literal.is_symlink() or not glob.has_magic(pattern):
            self._require_inside(literal)
            matches: Iterator[Path] = iter([literal] if literal.exists() else [])
        else:
            matches = (self.root / match for match in glob.iglob(pattern, root_dir=self.root, recursive=True))  # noqa: PTH207
        found = set(islice(self._expand_once(matches, folders), MOST_FILES + 1))
        if len(found) > MOST_FILES:
            raise UsageError(f"{pattern!r} names more than the limit of {MOST_FILES:,} files")
        for path in found:
            refuse_private_key(path, swept_by=None if path == literal else pattern)
        return sorted(found)

    def required(self, key: str, pattern: str, *, folders: bool = False) -> list[Path]:
        found = self.files(pattern, folders=folders)
        if not found:
            raise IncompleteError(
                f"{key}: there is no file {pattern} in {self.root}; was it built, and there?"
            )
        return found

    def _expand_once(self, matches: Iterator[Path], folders: bool) -> Iterator[Path]:
        seen: set[Path] = set()

        def expand(path: Path) -> Iterator[Path]:
            if path in seen or path.name == ".git":
                return
            seen.add(path)
            real = self._require_inside(path)
            if any(real.is_relative_to(folder) for folder in self.own_output):
                return
            if real.is_file():
                yield path
            elif not real.is_dir():
                raise CheckError(f"{path} is a broken link, or not a regular file")
            elif path.is_symlink() and any(parent.resolve() == real for parent in path.parents):
                raise CheckError(f"{path} is a link to a folder that holds it")
            elif folders:
                for entry in path.iterdir():
                    yield from expand(entry)

        for match in matches:
            yield from expand(match)

    def _require_inside(self, path: Path) -> Path:
        try:
            real = path.resolve()
        except RuntimeError as error:
            raise CheckError(f"{path} is a link to itself") from error
        if not real.is_relative_to(self.work_tree):
            raise UsageError(f"{path} leads to {real}, outside the work tree; copy the file in to ship it")
        if ".git" in real.relative_to(self.work_tree).parts:
            raise UsageError(f"{path} lies in git's own folder, which can hold credentials")
        return real
