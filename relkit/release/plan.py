"""What the config asks for, with its placeholders filled in: `pack` acts on it, `seal` checks against it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from relkit.config.build import Recipe
from relkit.config.document import Config
from relkit.config.revision import Revision
from relkit.model import names
from relkit.model.placeholders import TARGET_PLACEHOLDERS, fill, placeholders_in
from relkit.model.targets import Target, canonical_name
from relkit.system.errors import UsageError

TARGETLESS = "assets"


@dataclass(frozen=True)
class Job:
    """One run of the build script, and the pack that comes of it."""

    target: Target | None
    recipe: Recipe
    values: dict[str, str]

    @property
    def name(self) -> str:
        return self.target.name if self.target else TARGETLESS

    @property
    def format(self) -> Literal["tar.gz", "zip"]:
        return self.recipe.format or ("zip" if self.target and self.target.os == "windows" else "tar.gz")

    @property
    def archive_name(self) -> str | None:
        if not self.recipe.binaries:
            return None
        return self._portable("archive", f"{self._archive_stem}.{self.format}")

    @property
    def top_folder(self) -> str | None:
        wrap = self.recipe.wrap
        if not wrap:
            return None
        return self._portable("wrap", self._archive_stem if wrap is True else self.fill(wrap))

    @property
    def asset_patterns(self) -> list[str]:
        return [self.fill(pattern) for pattern in self.recipe.assets]

    def fill(self, text: str) -> str:
        unknown = set(placeholders_in(text)) & set(TARGET_PLACEHOLDERS) - set(self.values)
        if unknown:
            raise UsageError(f"{text!r} uses {{{unknown.pop()}}}, but build.targets is empty")
        return fill(text, self.values)

    @property
    def _archive_stem(self) -> str:
        return self.fill(self.recipe.archive).removesuffix(f".{self.format}")

    def _portable(self, key: str, name: str) -> str:
        if not names.is_portable(name):
            raise UsageError(f"build.{key} gives {name!r}; use only letters, digits and . _ + @ -")
        return name


def plan_jobs(config: Config, revision: Revision, only: Sequence[str] = ()) -> list[Job]:
    """A job for each target in `only`, or for all."""
    jobs = [_job(config, revision, target) for target in config.targets]
    jobs = jobs or [Job(None, config.build, revision.placeholders)]
    owners: dict[str, str] = {}
    for job in jobs:
        recipe = job.recipe
        if not recipe.binaries and not recipe.assets:
            subject = f" for {job.name}" if job.target else ""
            raise UsageError(f"there is nothing to ship{subject}: set binaries or assets under [build]")
        if not recipe.binaries and (recipe.include or recipe.man or recipe.completions):
            raise UsageError(
                "include, man and completions go into an archive with binaries; set binaries too"
            )
        if (archive := job.archive_name) and owners.setdefault(archive.lower(), job.name) != job.name:
            raise UsageError(
                f"build.archive gives {archive} for both {owners[archive.lower()]} and {job.name}; "
                "put {target} in it"
            )
    return _chosen(jobs, only)


def _chosen(jobs: list[Job], only: Sequence[str]) -> list[Job]:
    wanted = {canonical_name(spelling) for spelling in only}
    available = [job.name for job in jobs]
    if unknown := sorted(wanted - set(available)):
        raise UsageError(f"--target {unknown[0]} is not among the targets: {', '.join(available)}")
    return [job for job in jobs if not wanted or job.name in wanted]


def _job(config: Config, revision: Revision, target: Target) -> Job:
    recipe = config.recipe_for(target)
    values = {
        "target": target.name,
        "os": recipe.names.get(target.os, target.os),
        "arch": recipe.names.get(target.arch, target.arch),
        "exe": target.exe,
        "triple": target.triple,
        "goos": target.goos,
        "goarch": target.goarch,
    }
    return Job(target, recipe, revision.placeholders | values)
