"""What git knows of the work tree: tracked files and their modes, ignored files, and what makes it dirty."""

import unicodedata
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from relkit import git
from relkit.model import names
from relkit.model.placeholders import fill
from relkit.release.plan import PathPattern, Plan
from relkit.system.files import is_desktop_litter
from relkit.system.staging import is_staging_name

_SUBMODULE_MODE, _EXECUTABLE_MODE = "160000", "100755"
# These only keep a folder for build output in git.
_PLACEHOLDERS = (".gitignore", ".gitkeep", ".keep", ".placeholder")
_MOST_NAMED = 10


class Checkout:
    """A work tree with its submodules. Paths are POSIX paths from its top. git is asked when first needed."""

    def __init__(self, top: Path) -> None:
        self.top = top

    def is_tracked(self, path: str) -> bool:
        """Tell whether git tracks a file that is more than a placeholder, or such a file in a folder."""
        return _composed(path) in self._tracked_files_and_folders

    def is_executable(self, path: str) -> bool | None:
        """Tell whether git has a file as executable. Return None if git does not track it."""
        mode = self._modes.get(_composed(path))
        if mode is None:
            return None
        return mode == _EXECUTABLE_MODE

    def is_ignored(self, path: str) -> bool:
        """Tell whether one of git's rules names this very file or folder, and it is not tracked."""
        return _composed(path) in self._ignored

    def changes(self) -> tuple[list[str], list[str]]:
        """List the tracked files that differ from the commit, and the untracked ones that are not ignored."""
        changed, untracked = [], []
        for state, path in self._status():
            if state == "??":
                untracked.append(path)
            else:
                changed.append(path)
        return changed, untracked

    @cached_property
    def _modes(self) -> dict[str, str]:
        modes: dict[str, str] = {}
        for prefix in self._repositories:
            modes.update(self._index(prefix))
        return modes

    @cached_property
    def _tracked_files_and_folders(self) -> set[str]:
        tracked = {""}
        for path in self._modes:
            if path.rpartition("/")[2] not in _PLACEHOLDERS:
                tracked.update([path, *folders_above(path)])
        return tracked

    @cached_property
    def _ignored(self) -> set[str]:
        return {_composed(path) for state, path in self._status("--ignored=matching") if state == "!!"}

    @cached_property
    def _repositories(self) -> list[str]:
        return list(self._with_submodules(""))

    def _with_submodules(self, prefix: str) -> Iterator[str]:
        yield prefix
        if (self.top / prefix / ".gitmodules").exists():
            for path, mode in self._index(prefix):
                if mode == _SUBMODULE_MODE and (self.top / path / ".git").exists():
                    yield from self._with_submodules(f"{path}/")

    def _index(self, prefix: str) -> Iterator[tuple[str, str]]:
        for entry in git.git("ls-files", "-z", "--stage", cwd=self.top / prefix).split("\0")[:-1]:
            about, _, path = entry.partition("\t")
            yield _composed(prefix + path), about.split()[0]

    def _status(self, *options: str) -> Iterator[tuple[str, str]]:
        # Spelt out, since a user's own settings could hide a change.
        command = ["status", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=untracked"]
        for prefix in self._repositories:
            for entry in git.git(*command, *options, cwd=self.top / prefix).split("\0")[:-1]:
                yield entry[:2], prefix + entry[3:].removesuffix("/")


def folders_above(path: str) -> Iterator[str]:
    """Yield the folders that hold a relative POSIX path, from the nearest."""
    while path := path.rpartition("/")[0]:
        yield path


def _composed(path: str) -> str:
    """Spell accents as git does. macOS may list a name in another form."""
    return unicodedata.normalize("NFC", path)


def dirty_files(plan: Plan) -> list[str]:
    """List the files that keep the work tree from being the commit.

    An untracked file counts, since it may go into the build, unless relkit wrote it or the config ships it.
    """
    top = plan.work_tree
    changed, untracked = Checkout(top).changes()
    if not untracked:
        return changed
    outputs = _output_folders(plan, top, untracked)
    shipped = _shipped_at_any_version(plan)

    def counts(path: str) -> bool:
        parts = path.split("/")
        if is_desktop_litter(parts[-1]) or any(map(is_staging_name, parts)):
            return False
        if not outputs.isdisjoint([path, *folders_above(path)]):
            return False
        return not any(pattern.matches(path) for pattern in shipped)

    return [*changed, *filter(counts, untracked)]


def _output_folders(plan: Plan, top: Path, untracked: Sequence[str]) -> set[str]:
    """Return the folders that this run writes, and those of earlier runs with another --out."""
    own = [plan.out, plan.packs_folder]
    if environment := plan.workspace.config.sbom.environment:
        own.append((plan.workspace.root / environment).resolve())
    folders = {path.relative_to(top).as_posix() for path in own if path.is_relative_to(top)}
    for path in untracked:
        folder, _, name = path.rpartition("/")
        is_release = name == names.PROVENANCE and (top / folder / names.MANIFEST).is_file()
        if is_release or name == names.PACK_RECORD:
            folders.add(folder)
    return folders


def _shipped_at_any_version(plan: Plan) -> set[PathPattern]:
    """Return every target's patterns, widened to what the builds of other versions left."""
    wildcards = dict.fromkeys(
        ("version", "major", "minor", "patch", "date", "datetime", "timestamp"), "[0-9]*"
    )
    for name in ("commit", "shortcommit"):
        wildcards[name] = "[0-9a-f]" * len(plan.revision.placeholders[name])
    wildcards["tag"] = fill(plan.workspace.config.project.tag_pattern, wildcards)
    patterns: set[PathPattern] = set()
    for job in plan.all_jobs:
        patterns.update(job.patterns, replace(job, values={**job.values, **wildcards}).patterns)
    return patterns


def name_some(paths: Sequence[str]) -> str:
    """Name the first few paths for a message, and count the rest."""
    named = ", ".join(paths[:_MOST_NAMED])
    if len(paths) > _MOST_NAMED:
        return f"{named} and {len(paths) - _MOST_NAMED:,} more"
    return named
