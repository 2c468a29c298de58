"""What a deb and an rpm have in common: their names, their further files and their install scripts."""

import posixpath
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from glob import has_magic
from itertools import takewhile
from pathlib import Path

from relkit.config.packages import FurtherFile, SystemPackage
from relkit.model import names
from relkit.model.manifest import Asset, Package
from relkit.model.placeholders import fill
from relkit.model.targets import Target
from relkit.model.version import Version
from relkit.release.packagers.payload import c_library, jobs_for, staged_member, target_of
from relkit.release.packagers.streams import Member
from relkit.release.plan import Job, Plan, PlannedFile
from relkit.release.staged import Pack, StagedFile, write_hashed
from relkit.system.errors import CheckError, UsageError
from relkit.system.files import MIB, format_size

SCRIPT_LIMIT = MIB


@dataclass(frozen=True)
class Draft:
    """One deb or rpm, before it is encoded."""

    plan: Plan
    pack: Pack
    settings: SystemPackage
    name: str
    stands_in_for: str | None
    """The usual package, if this is another build for the same architecture, as hello-musl is."""
    version: str
    architecture: str
    libc: str | None
    glibc: str | None
    further_files: Sequence[Member]
    config_files: frozenset[str]
    """The names of those that keep the user's changes."""
    scripts: dict[str, str]
    """The text of each, by its key in the config."""

    @property
    def folder_name(self) -> str:
        """The name of the package's own folders, which is the same for every build."""
        return self.stands_in_for or self.name

    def with_further_files(self, own: Sequence[Member]) -> list[Member]:
        """Add the config's files to relkit's own. One of them may take the place of a document."""
        replaced = {member.name for member in self.further_files if member.name.startswith("usr/share/")}
        return [*(member for member in own if member.name not in replaced), *self.further_files]


class SystemPackager(ABC):
    """Makes a package for each Linux target."""

    kind: str
    default_file_name: str
    libraries = ("zlib-ng",)

    @abstractmethod
    def architecture(self, target: Target) -> str | None:
        """Return the format's name for a target's CPU."""

    @abstractmethod
    def spell(self, version: Version) -> str:
        """Spell a version so that the format orders it as relkit does."""

    @abstractmethod
    def encode(self, draft: Draft, folder: Path) -> Iterator[bytes]:
        """Yield the bytes of the package."""

    def plan(self, plan: Plan) -> list[PlannedFile]:
        """Name each target's package."""
        if self.kind not in plan.workspace.config.packages.formats:
            return []
        jobs = jobs_for(plan, self._settings(plan))
        return [PlannedFile(self._file_name(plan, job), self.kind, (job,)) for job in jobs]

    def write(self, file: PlannedFile, packs: Sequence[Pack], plan: Plan, folder: Path) -> Asset:
        """Write one target's package."""
        (pack,) = packs
        settings = self._settings(plan)
        libc, glibc = c_library(pack)
        name, usual_name = self._name(plan, pack.job), settings.package_name(plan.workspace.config.project)
        further = [(entry, member) for entry in settings.contents for member in _members(pack, entry)]
        draft = Draft(
            plan=plan,
            pack=pack,
            settings=settings,
            name=name,
            stands_in_for=usual_name if name != usual_name else None,
            version=self.spell(plan.revision.version),
            architecture=str(self.architecture(target_of(pack.job))),
            libc=libc,
            glibc=glibc,
            further_files=[member for _, member in further],
            config_files=frozenset(member.name for entry, member in further if _is_config(entry, member)),
            scripts={moment: _script(pack, source) for moment, source in settings.scripts.by_moment.items()},
        )
        size, digest = write_hashed(folder / file.name, self.encode(draft, folder))
        package = Package(name=name, version=draft.version)
        return pack.describe(Asset(name=file.name, kind=file.kind, size=size, sha256=digest, package=package))

    def _settings(self, plan: Plan) -> SystemPackage:
        settings = plan.workspace.config.packages.formats[self.kind]
        assert isinstance(settings, SystemPackage)
        return settings

    def _name(self, plan: Plan, job: Job) -> str:
        """Name a job's package. A further build for one architecture says how it differs, as hello-musl."""
        settings, target = self._settings(plan), target_of(job)
        name = settings.package_name(plan.workspace.config.project)
        targets = map(target_of, jobs_for(plan, settings))
        usual = next(other for other in targets if self.architecture(other) == self.architecture(target))
        if usual.name == target.name:
            return name
        difference = target.name.removeprefix("linux-").removeprefix(f"{usual.arch}-")
        return f"{name}-{difference.lower().replace('_', '-').replace('@', '-')}"

    def _file_name(self, plan: Plan, job: Job) -> str:
        own = {"package": self._name(plan, job), "packagearch": str(self.architecture(target_of(job)))}
        template = self._settings(plan).file_name_for(target_of(job)) or self.default_file_name
        stem = job.fill(fill(template, own))
        name = f"{stem.removesuffix(f'.{self.kind}')}.{self.kind}"
        if not names.is_portable(name):
            raise UsageError(
                f"packages.{self.kind}.file-name gives {name!r}; use only letters, digits and . _ + @ -"
            )
        return name


def _staged(pack: Pack, source: str) -> Iterator[tuple[StagedFile, str]]:
    """Yield the files that a path, folder or glob names, each with its path from the last fixed folder."""
    pattern = pack.job.pattern("packaged", pack.job.fill(source))
    files = [file for file in pack.files("packaged") if pattern.matches(file.source)]
    if not files:
        raise CheckError(f"the pack of {pack.job.name} holds no file for {source}; run `relkit pack` again")
    depth = len(list(takewhile(lambda part: not has_magic(part), pattern.parts)))
    for file in files:
        if file.source == pattern.literal:
            yield file, ""
        else:
            yield file, "/".join(file.source.split("/")[depth:])


def _members(pack: Pack, entry: FurtherFile) -> Iterator[Member]:
    to = pack.job.fill(entry.to).removeprefix("/")
    for file, below in _staged(pack, entry.source):
        name = to
        if below or to.endswith("/"):
            name = posixpath.join(to, below or posixpath.basename(file.source))
        member = staged_member(pack, file, name)
        if entry.mode:
            member = replace(member, mode=int(entry.mode, 8))
        yield member


def _is_config(entry: FurtherFile, member: Member) -> bool:
    if entry.config is None:
        return member.name.startswith("etc/")
    return entry.config


def _script(pack: Pack, source: str) -> str:
    """Read an install script, and refuse one that would fail on the user's machine."""
    (file, below), *others = _staged(pack, source)
    if others or (below and not has_magic(source)):
        raise UsageError(f"{source} should name one install script")
    if file.size > SCRIPT_LIMIT:
        raise UsageError(f"{file.source} is larger than the limit of {format_size(SCRIPT_LIMIT)}")
    data = b"".join(pack.chunks(file))
    text = data.decode(errors="ignore")
    is_text = text.encode() == data and "\0" not in text
    first_line = text.partition("\n")[0]
    if not (is_text and first_line.replace(" ", "").startswith("#!/")) or first_line.endswith("\r"):
        raise CheckError(
            f"the install script {file.source} would not run; start it with a line such as #!/bin/sh, "
            "and save it as UTF-8 with LF line ends and no byte order mark"
        )
    return text
