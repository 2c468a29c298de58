"""What the config asks for, with its placeholders filled in: `pack` acts on it, `seal` checks against it."""

import glob
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from itertools import takewhile
from pathlib import Path
from typing import Literal

from relkit import git
from relkit.config.build import Recipe
from relkit.config.load import Workspace
from relkit.config.revision import Revision
from relkit.model import names
from relkit.model.placeholders import TARGET_PLACEHOLDERS, fill, placeholders_in
from relkit.model.targets import Target, find_target
from relkit.system.errors import UsageError
from relkit.system.files import absolute
from relkit.system.secrets import Secret

TARGETLESS = "assets"

Role = Literal["binaries", "man", "completions", "data", "include", "assets", "packaged"]
"""The key of [build] that asks for a file. `packaged` is for what [packages] adds."""
ARCHIVED: tuple[Role, ...] = ("binaries", "man", "completions", "data", "include")

_RECIPE_ROLES: tuple[Role, ...] = (*ARCHIVED, "assets")
_SHELL_BY_ENDING = {".bash": "bash", ".zsh": "zsh", ".fish": "fish", ".ps1": "powershell"}


@dataclass(frozen=True)
class PathPattern:
    """A path, folder or glob of the config. It matches in the same way on every system.

    A *source*, here and in a pack's record, is a file's POSIX path from the top of the work tree.
    """

    role: Role
    text: str
    parts: tuple[str, ...]
    """From the top of the work tree."""
    to: str | None = None
    """Where the config puts it."""

    @cached_property
    def literal(self) -> str:
        """The source that the pattern names if it is no glob."""
        return "/".join(self.parts)

    @property
    def takes_folders(self) -> bool:
        """Whether a folder that matches stands for all that it holds."""
        return self.role not in ("binaries", "assets")

    def matches(self, source: str) -> bool:
        """Tell whether the pattern asks for a file, from its path alone."""
        return self._matches_rest(self.parts, source.split("/"))

    def moved(self, source: str, to: str) -> str:
        """Return where `to` puts a source.

        A file gets that path, unless it ends in a slash. What a folder holds goes below it, and so does
        what a glob finds, with its path from the glob's last fixed folder.
        """
        steps = source.split("/")
        folder = [part for part in to.split("/") if part not in ("", ".")]
        if source == self.literal:
            if folder and not to.endswith("/"):
                return "/".join(folder)
            return "/".join([*folder, steps[-1]])
        fixed = self.parts
        if tuple(steps[: len(fixed)]) != fixed:
            fixed = tuple(takewhile(lambda part: not glob.has_magic(part), fixed))
        return "/".join([*folder, *steps[len(fixed) :]])

    def _matches_rest(self, parts: Sequence[str], steps: Sequence[str]) -> bool:
        if not parts:
            return self.takes_folders or not steps
        if parts[0] == "**" and self._matches_rest(parts[1:], steps):
            return True
        if not steps or not name_matches(steps[0], parts[0]):
            return False
        if parts[0] == "**":
            return self._matches_rest(parts, steps[1:])
        return self._matches_rest(parts[1:], steps[1:])


def name_matches(name: str, part: str) -> bool:
    """Tell whether a name fits one part of a glob. Case counts, and a wildcard passes over dot files."""
    if name.startswith(".") and not part.startswith("."):
        return False
    return name == part or fnmatchcase(name, part)


@dataclass(frozen=True)
class Job:
    """One run of the build script, and the pack that comes of it."""

    target: Target | None
    recipe: Recipe
    values: Mapping[str, str]
    """Those of the placeholders."""
    root: Path
    """The folder of relkit.toml."""
    work_tree: Path
    packaged: tuple[str, ...] = ()
    """The paths and globs that only the target's packages hold."""

    @property
    def name(self) -> str:
        """The name of the job's pack."""
        if self.target is None:
            return TARGETLESS
        return self.target.name

    @property
    def is_for_windows(self) -> bool:
        """Whether the job's files are unpacked on Windows."""
        return self.target is not None and self.target.os == "windows"

    @cached_property
    def patterns(self) -> tuple[PathPattern, ...]:
        """All that the job ships, by role and then in the order of the config."""
        patterns = []
        for role in _RECIPE_ROLES:
            for entry in getattr(self.recipe, role):
                patterns.append(self.pattern(role, self.fill(entry.source), entry.to and self.fill(entry.to)))
        patterns += [self.pattern("packaged", self.fill(text)) for text in self.packaged]
        return tuple(patterns)

    @property
    def formats(self) -> tuple[str, ...]:
        """The forms in which the job's programs are shipped, the one to install first."""
        if self.target is None or not self.recipe.binaries:
            return ()
        if self.recipe.format:
            return self.recipe.format
        return ("zip",) if self.is_for_windows else ("tar.gz",)

    def pattern(self, role: Role, text: str, to: str | None = None) -> PathPattern:
        """Read a path or glob that is relative to relkit.toml, and refuse one that leaves the work tree."""
        path = absolute(self.root / text.replace("\\", "/"))
        if not path.is_relative_to(self.work_tree):
            # The work tree itself may be reached through a link.
            path = Path(os.path.realpath(path))
        if not path.is_relative_to(self.work_tree):
            raise UsageError(f"{text} leads to {path}, outside the work tree; copy the file in to ship it")
        if to and (to.startswith("/") or "\\" in to or ".." in to.split("/")):
            raise UsageError(f"{role}: to = {to!r} should be a path inside the archive, written with /")
        return PathPattern(role, text, path.relative_to(self.work_tree).parts, to)

    def fill(self, text: str, **further: str) -> str:
        """Fill in the job's placeholders, and any further ones."""
        unknown = set(placeholders_in(text)) & set(TARGET_PLACEHOLDERS) - set(self.values)
        if unknown:
            raise UsageError(f"{text!r} uses {{{unknown.pop()}}}, but build.targets is empty")
        return fill(text, {**self.values, **further})

    def destination(self, pattern: PathPattern, source: str) -> str:
        """Return a file's path in the archive, or an asset's name. Refuse a name that would not work."""
        if pattern.to:
            path = pattern.moved(source, pattern.to)
        else:
            path = self._usual_destination(pattern.role, source)
        if pattern.role == "assets":
            if not names.is_asset_name(path):
                raise UsageError(f"assets: the name of {source!r} would not work on every system; rename it")
            return path
        if pattern.role in ("binaries", "man", "completions"):
            _require_installable_name(pattern.role, path, source)
        for part in path.split("/"):
            self.require_unpackable(part, source)
        return path

    def require_unpackable(self, name: str, source: str) -> None:
        """Refuse the name of a file or folder that the target's system cannot create."""
        if not names.is_flat(name):
            raise UsageError(f"the name of {source!r} would not unpack on every system; rename it")
        if self.is_for_windows and names.is_reserved_on_windows(name):
            raise UsageError(
                f"{source} would not unpack on Windows, which allows no name such as {name!r}; "
                f"rename it, or leave it out under [target.{self.name}]"
            )

    def _usual_destination(self, role: Role, source: str) -> str:
        if role == "packaged":
            return source
        name = source.rpartition("/")[2]
        if role in ("binaries", "assets"):
            return name
        if role in ("man", "completions"):
            return f"{role}/{name}"
        if role == "data":
            for folder, place in self._program_folders:
                if source.startswith(folder):
                    return place + source.removeprefix(folder)
        return self._path_from_config(source)

    @cached_property
    def _program_folders(self) -> list[tuple[str, str]]:
        """The folders around each program, the deepest first, each with its place in the archive.

        Data below one keeps its place as seen from that program.
        """
        places: dict[str, str] = {}
        for pattern in self.patterns:
            if pattern.role != "binaries":
                continue
            path = pattern.moved(pattern.literal, pattern.to or ".").split("/")
            for steps_up in range(1, len(path) + 1):
                folder, place = pattern.parts[:-steps_up], path[:-steps_up]
                # What lies in the project's own folder is no build's output, and keeps its path.
                if folder != self._root_parts[: len(folder)]:
                    places.setdefault("/".join([*folder, ""]), "/".join([*place, ""]))
        return sorted(places.items(), key=lambda pair: len(pair[0]), reverse=True)

    @cached_property
    def _root_parts(self) -> tuple[str, ...]:
        return self.root.relative_to(self.work_tree).parts

    def _path_from_config(self, source: str) -> str:
        """Return the path from relkit.toml's folder, less any steps upwards."""
        parts = source.split("/")
        for folder in self._root_parts:
            if len(parts) == 1 or parts[0] != folder:
                break
            del parts[0]
        return "/".join(parts)


def _require_installable_name(role: Role, path: str, source: str) -> None:
    if role == "man" and not re.search(r"\.[1-8](\.gz)?$", path):
        raise UsageError(f"man: the name of {source} should end in its section, as hello.1 does")
    if not all(map(names.is_portable, path.split("/"))):
        raise UsageError(f"{source} gets installed, so its name may hold only letters, digits and ._+@-")
    if role == "completions":
        shell_of(path)


def shell_of(path: str) -> str:
    """Return the shell that a completion script is for, or refuse a name that does not tell."""
    name = path.rpartition("/")[2]
    for ending, shell in _SHELL_BY_ENDING.items():
        if name.endswith(ending):
            return shell
    if name.startswith("_"):
        return "zsh"
    endings = ", ".join(_SHELL_BY_ENDING)
    raise UsageError(f"completions: name {name} for its shell, with {endings} or a leading _")


@dataclass(frozen=True)
class PlannedFile:
    """A file of the release that a packager makes."""

    name: str
    kind: str
    jobs: tuple[Job, ...]
    """The jobs whose packs it is made from."""
    serves_all_targets: bool = False
    """Whether it belongs to no one target, even in a release that has only one."""


@dataclass(frozen=True)
class Plan:
    """One release of a project."""

    workspace: Workspace
    revision: Revision
    out: Path
    """The release's folder."""
    jobs: tuple[Job, ...]
    """Those of the targets that were chosen."""
    all_jobs: tuple[Job, ...]

    @property
    def work_tree(self) -> Path:
        """The top of the git work tree."""
        return self.all_jobs[0].work_tree

    @property
    def installer_copies(self) -> dict[str, str]:
        """The second name that release.installer-name gives each installer."""
        pattern = self.workspace.config.release.installer_name
        if pattern is None:
            return {}
        stem = fill(pattern, self.revision.placeholders)
        return {names.SHELL_INSTALLER: f"{stem}.sh", names.POWERSHELL_INSTALLER: f"{stem}.ps1"}

    @property
    def own_names(self) -> tuple[str, ...]:
        """The names that are kept for the files that relkit generates."""
        own = (*names.generated_names(self.revision.name), names.PROVENANCE, *self.installer_copies.values())
        if self.workspace.config.keyless_signer:
            return (*own, names.TRUSTED_ROOT)
        return own

    @property
    def packs_folder(self) -> Path:
        """The folder that holds a pack for each job."""
        return self.out.with_name(f"{self.out.name}.pack")


def plan_release(workspace: Workspace, revision: Revision, out: Path, only: Sequence[str] = ()) -> Plan:
    """Plan a job for each target in `only`, or for all. No program inherits a signer's secret after this."""
    config, root = workspace.config, workspace.root.resolve()
    for variable in config.codesign.secrets:
        Secret(variable)
    work_tree = git.work_tree(root) or root
    jobs = []
    for target in config.targets:
        recipe = config.recipe_for(target)
        values = revision.placeholders | _placeholders(target, recipe)
        jobs.append(Job(target, recipe, values, root, work_tree, config.packages.sources(target)))
    if not jobs:
        jobs.append(Job(None, config.build, revision.placeholders, root, work_tree))
    for job in jobs:
        _require_complete_recipe(job)
    wanted = {job_named(spelling, jobs, "--target").name for spelling in only}
    chosen = tuple(job for job in jobs if not wanted or job.name in wanted)
    return Plan(workspace, revision, out, chosen, tuple(jobs))


def _placeholders(target: Target, recipe: Recipe) -> dict[str, str]:
    return {
        "target": target.name,
        "os": recipe.names.get(target.os, target.os),
        "arch": recipe.names.get(target.arch, target.arch),
        "exe": target.exe,
        "triple": target.triple,
        "goos": target.goos,
        "goarch": target.goarch,
        "goarm": target.goarm,
    }


def _require_complete_recipe(job: Job) -> None:
    recipe = job.recipe
    if (recipe.before or recipe.after) and not recipe.command:
        raise UsageError("before and after run around the build script; set command too")
    if recipe.binaries:
        return
    if not recipe.assets:
        subject = f" for {job.name}" if job.target else ""
        raise UsageError(f"there is nothing to ship{subject}: set binaries or assets under [build]")
    if recipe.data or recipe.include or recipe.man or recipe.completions:
        raise UsageError(
            "data, include, man and completions go into an archive with binaries; set binaries too"
        )


def job_named(spelling: str, jobs: Sequence[Job], option: str) -> Job:
    """Return the job for a target in any spelling, or refuse the option that named it."""
    target = find_target(spelling, [job.target for job in jobs if job.target])
    for job in jobs:
        if job.name == spelling or (target and job.target == target):
            return job
    raise UsageError(f"{option} {spelling} is not among the targets: {', '.join(job.name for job in jobs)}")
