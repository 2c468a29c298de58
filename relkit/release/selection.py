"""Turns the paths, folders and globs of the config into the files of the work tree that are shipped."""

import glob
import os
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from relkit.release.checkout import Checkout, folders_above
from relkit.release.plan import PathPattern, name_matches
from relkit.system.errors import CheckError, UsageError
from relkit.system.files import is_desktop_litter
from relkit.system.staging import is_staging_name

MOST_FILES = 100_000


class Selector:
    """Finds files as they are after one run of the build script. Paths are from the top of the work tree."""

    def __init__(self, checkout: Checkout, own_output: Sequence[Path]) -> None:
        self._checkout = checkout
        self._top = checkout.top
        # No pattern sweeps these up, or each run would pack the one before.
        self._own_output = {
            folder.relative_to(self._top).as_posix()
            for folder in map(Path.resolve, own_output)
            if folder.is_relative_to(self._top)
        }
        self._real_folders: dict[str, str] = {}
        self._ignored: set[str] = set()
        self._taken: set[str] = set()
        self.links: dict[str, str] = {}
        """The text of each symbolic link that was followed, by its source."""

    @property
    def left_out(self) -> set[str]:
        """What git ignores and a sweep met, less what another pattern then took."""
        return self._ignored - self._taken - self._own_output

    def files(self, pattern: PathPattern) -> dict[str, str]:
        """Return the sources that a pattern names, sorted, each with the path that its links lead to.

        A pattern that meets a tracked file sweeps the project's own files, and leaves out what git ignores.
        Any other sweeps build output, all of which git may ignore.
        """
        matches = list(dict.fromkeys(self._glob("", pattern.parts)))
        if not pattern.takes_folders:
            matches = [match for match in matches if not (self._top / match).is_dir()]
        if matches == [pattern.literal] and not (self._top / pattern.literal).is_dir():
            skips_ignored = False
        else:
            matches = [match for match in matches if match == pattern.literal or not _is_litter(match)]
            skips_ignored = any(map(self._is_tracked, matches))
        found = dict(islice(self._expand(matches, skips_ignored), MOST_FILES + 1))
        if len(found) > MOST_FILES:
            raise UsageError(f"{pattern.text!r} names more than the limit of {MOST_FILES:,} files")
        return {source: found[source] for source in sorted(found)}

    def _glob(self, folder: str, parts: Sequence[str]) -> Iterator[str]:
        """Match as `PathPattern.matches` does. The system's own search ignores case on Windows and macOS."""
        if not parts:
            yield folder
            return
        part, rest = parts[0], parts[1:]
        if part == "**":
            yield from self._glob(folder, rest)
        for entry in self._entries_matching(folder, part):
            path = _join(folder, entry.name)
            if part != "**":
                yield from self._glob(path, rest)
            elif _is_folder(entry) and not self._is_loop(path):
                yield from self._glob(path, parts)
            elif not rest:
                yield path

    def _entries_matching(self, folder: str, part: str) -> list[os.DirEntry[str]]:
        if folder in self._own_output or not (self._top / folder).is_dir():
            return []
        with os.scandir(self._top / folder) as listing:
            entries = list(listing)
        # A name such as f[1].txt means itself where there is such a file.
        exact = [entry for entry in entries if entry.name == part]
        if exact or not glob.has_magic(part):
            return exact
        return [entry for entry in entries if entry.name != ".git" and name_matches(entry.name, part)]

    def _is_tracked(self, source: str) -> bool:
        real = Path(os.path.realpath(self._top / source))
        if real.is_relative_to(self._top) and self._checkout.is_tracked(
            "/".join(real.relative_to(self._top).parts)
        ):
            return True
        # git may track a link to a folder of build output.
        return not real.is_dir() and self._checkout.is_tracked(source)

    def _expand(self, matches: Sequence[str], skips_ignored: bool) -> Iterator[tuple[str, str]]:
        """Yield each file at or below the matches once, with its real path."""
        seen: set[str] = set()

        def visit(source: str, place: str, entry: os.DirEntry[str] | Path) -> Iterator[tuple[str, str]]:
            # `place` is where the entry itself lies, with the links above it followed.
            if source in seen or place in self._own_output:
                return
            seen.add(source)
            if skips_ignored and self._checkout.is_ignored(place):
                self._ignored.add(place)
                return
            real = place
            if _is_link(entry):
                real = self._follow(source)
                if self._is_own_output(real) or (skips_ignored and self._leave_out_if_ignored(real)):
                    return
                self.links[source] = (self._top / source).readlink().as_posix()
            self._taken.add(place)
            if entry.is_file():
                yield source, real
                return
            with os.scandir(self._require_folder(source)) as listing:
                children = [child for child in listing if child.name != ".git" and not _is_litter(child.name)]
            for child in children:
                yield from visit(_join(source, child.name), _join(real, child.name), child)

        for match in matches:
            # Before any link is followed, since one in an ignored folder may lead anywhere.
            if skips_ignored and self._leave_out_if_ignored(match):
                continue
            place = self._place(match)
            if self._is_own_output(place) or (skips_ignored and self._leave_out_if_ignored(place)):
                continue
            yield from visit(match, place, self._top / match)

    def _leave_out_if_ignored(self, path: str) -> bool:
        """Tell whether git ignores a path or a folder above it, and note that for `left_out`."""
        ignored = set(filter(self._checkout.is_ignored, [path, *folders_above(path)]))
        self._ignored |= ignored
        return bool(ignored)

    def _is_own_output(self, path: str) -> bool:
        return not self._own_output.isdisjoint([path, *folders_above(path)])

    def _place(self, source: str) -> str:
        folder, _, name = source.rpartition("/")
        if name.lower() == ".git":
            raise UsageError(f"{source} is git's own folder, which can hold credentials")
        if folder not in self._real_folders:
            self._real_folders[folder] = self._follow(folder)
        return _join(self._real_folders[folder], name)

    def _follow(self, source: str) -> str:
        """Return where a path leads, or refuse it if that is outside the work tree or in git's folder."""
        real = Path(os.path.realpath(self._top / source))
        if not real.is_relative_to(self._top):
            raise UsageError(f"{source} leads to {real}, outside the work tree; copy the file in to ship it")
        parts = real.relative_to(self._top).parts
        if ".git" in map(str.lower, parts):
            raise UsageError(f"{source} lies in git's own folder, which can hold credentials")
        if not real.exists():
            raise CheckError(f"{source} is a broken link")
        return "/".join(parts)

    def _require_folder(self, source: str) -> Path:
        path = self._top / source
        if not path.is_dir():
            raise CheckError(f"{source} is not a regular file")
        if self._is_loop(source):
            raise CheckError(f"{source} is a link to a folder that holds it")
        return path

    def _is_loop(self, source: str) -> bool:
        path = self._top / source
        return _is_link(path) and any(parent.samefile(path) for parent in path.parents)


def _join(folder: str, name: str) -> str:
    return f"{folder}/{name}".strip("/")


def _is_litter(path: str) -> bool:
    """Tell whether a file manager or an interrupted run of relkit left this."""
    parts = path.split("/")
    return is_desktop_litter(parts[-1]) or any(map(is_staging_name, parts))


def _is_folder(entry: os.DirEntry[str]) -> bool:
    # `DirEntry.is_dir` raises on a link to itself.
    return os.path.isdir(entry.path)  # noqa: PTH112


def _is_link(entry: os.DirEntry[str] | Path) -> bool:
    """Tell whether this is a symbolic link or, on Windows, a junction."""
    if entry.is_symlink():
        return True
    return os.name == "nt" and bool(getattr(os.lstat(entry), "st_reparse_tag", 0))
