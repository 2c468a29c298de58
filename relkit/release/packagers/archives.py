"""The forms that the installers take: tar.gz, tar.xz, zip, and a program on its own."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path, PurePosixPath

from relkit.model import names
from relkit.model.manifest import ARCHIVE, BINARY, MOST_OTHER_FILES_LISTED, Asset, Completion, Contents
from relkit.release.checkout import folders_above
from relkit.release.packagers import streams
from relkit.release.packagers.streams import Member
from relkit.release.packagers.xz import xz
from relkit.release.plan import ARCHIVED, Job, Plan, PlannedFile, shell_of
from relkit.release.staged import Pack, StagedFile, write_hashed
from relkit.system import console
from relkit.system.errors import UsageError

_ENDINGS = (".tar.gz", ".tar.xz", ".zip")


class ArchivePackager(ABC):
    """Makes an archive for each target that has programs and asks for this format."""

    format: str
    libraries: tuple[str, ...]

    def plan(self, plan: Plan) -> list[PlannedFile]:
        """Name each target's archive."""
        planned = []
        for job in plan.all_jobs:
            if self.format in job.formats:
                _top_folder(job)  # Refuses a bad name before anything is built.
                name = _portable("archive", f"{_stem(job)}.{self.format}")
                planned.append(PlannedFile(name, ARCHIVE, (job,)))
        return planned

    def write(self, file: PlannedFile, packs: Sequence[Pack], plan: Plan, folder: Path) -> Asset:
        """Write one target's archive, and describe it for the installers."""
        (pack,) = packs
        top_folder = _top_folder(pack.job)
        prefix = f"{top_folder}/" if top_folder else ""
        staged = sorted(pack.files(*ARCHIVED), key=lambda member: member.path)
        with console.byte_progress(file.name, sum(member.size for member in staged)) as advance:
            members = [_member(pack, member, prefix, advance) for member in staged]
            chunks = self.encode(members, plan.revision.timestamp, folder)
            size, digest = write_hashed(folder / file.name, chunks)
        return _describe(file, size, digest, pack, _describe_contents(pack, self.format, top_folder))

    @abstractmethod
    def encode(self, members: Sequence[Member], timestamp: int, folder: Path) -> Iterator[bytes]:
        """Yield the bytes of an archive of these members, which is written into `folder`."""


class TarGzPackager(ArchivePackager):
    """Writes a PAX tar in a single gzip member."""

    format = "tar.gz"
    libraries = ("zlib-ng",)

    def encode(self, members: Sequence[Member], timestamp: int, folder: Path) -> Iterator[bytes]:
        """Yield the bytes of a tar.gz."""
        return streams.gzip(streams.tar(members, timestamp), folder)


class TarXzPackager(ArchivePackager):
    """Writes a PAX tar in a single xz stream."""

    format = "tar.xz"
    libraries = ("cramjam",)

    def encode(self, members: Sequence[Member], timestamp: int, folder: Path) -> Iterator[bytes]:
        """Yield the bytes of a tar.xz."""
        return xz(streams.flatten(streams.tar(members, timestamp)))


class ZipPackager(ArchivePackager):
    """Writes a zip, with Unix modes."""

    format = "zip"
    libraries = ("zlib-ng", "stream-zip")

    def encode(self, members: Sequence[Member], timestamp: int, folder: Path) -> Iterator[bytes]:
        """Yield the bytes of a zip."""
        return streams.zip_archive(members, timestamp)


class BinaryPackager:
    """Ships a target's one program as it is, under the name that its archive would have."""

    libraries: tuple[str, ...] = ()

    def plan(self, plan: Plan) -> list[PlannedFile]:
        """Name each target's program, and refuse one that cannot work alone."""
        planned = []
        for job in plan.all_jobs:
            if BINARY not in job.formats:
                continue
            if job.recipe.data or len(job.recipe.binaries) > 1:
                raise _needs_an_archive(job)
            ending = self._ending(job)
            name = _portable("archive", _stem(job).removesuffix(ending) + ending)
            planned.append(PlannedFile(name, BINARY, (job,)))
        return planned

    def write(self, file: PlannedFile, packs: Sequence[Pack], plan: Plan, folder: Path) -> Asset:
        """Copy one target's program, and describe it for the installers."""
        (pack,) = packs
        program, *others = pack.files("binaries")
        if others:
            raise _needs_an_archive(pack.job)
        size, digest = write_hashed(folder / file.name, pack.chunks(program))
        (folder / file.name).chmod(0o755)
        command = PurePosixPath(program.path).name
        contents = Contents(
            format=BINARY,
            binaries=(command,),
            digests={command: digest},
            test=_test_arguments(pack.job),
            other_count=0,
        )
        return _describe(file, size, digest, pack, contents)

    def _ending(self, job: Job) -> str:
        """Return the ending without which Windows would not start the program."""
        if not job.is_for_windows:
            return ""
        program = job.patterns[0]
        ending = PurePosixPath(program.moved(program.literal, program.to or ".")).suffix
        if ending[1:].isalpha():
            return ending
        return ".exe"


def _needs_an_archive(job: Job) -> UsageError:
    return UsageError(
        f'format "binary" ships one file, but {job.name} has several programs, or data; '
        "choose an archive, and list under assets any program that should also be served alone"
    )


def _stem(job: Job) -> str:
    name = job.fill(job.recipe.archive)
    for ending in _ENDINGS:
        if name.endswith(ending) and ending[1:] in job.formats:
            return name.removesuffix(ending)
    return name


def _top_folder(job: Job) -> str | None:
    wrap = job.recipe.wrap
    if not wrap:
        return None
    name = _stem(job) if wrap is True else job.fill(wrap)
    job.require_unpackable(_portable("wrap", name), "the folder of build.wrap")
    return name


def _portable(key: str, name: str) -> str:
    if not names.is_portable(name):
        raise UsageError(f"build.{key} gives {name!r}; use only letters, digits and . _ + @ -")
    return name


def _member(pack: Pack, file: StagedFile, prefix: str, advance: Callable[[int], None]) -> Member:
    name, mode = prefix + file.path, int(file.mode, 8)
    if file.link is not None:
        return Member(name, mode, link=file.link)
    return Member(name, mode, file.size, _counted(pack.chunks(file), advance), file.sha256)


def _counted(chunks: Iterable[bytes], advance: Callable[[int], None]) -> Iterator[bytes]:
    for chunk in chunks:
        advance(len(chunk))
        yield chunk


def _describe(file: PlannedFile, size: int, digest: str, pack: Pack, contents: Contents) -> Asset:
    preference = pack.job.formats.index(contents.format)
    return pack.describe(
        Asset(
            name=file.name, kind=file.kind, size=size, sha256=digest, preference=preference, contents=contents
        )
    )


def _describe_contents(pack: Pack, archive_format: str, top_folder: str | None) -> Contents:
    other = sorted(file.path for file in pack.files("include"))
    return Contents(
        format=archive_format,
        folder=top_folder,
        binaries=tuple(file.path for file in pack.files("binaries")),
        digests={file.path: file.sha256 for file in pack.files("binaries") if file.link is None},
        data=_data_roots(pack),
        links={file.path: file.link for file in pack.files("binaries", "data") if file.link},
        test=_test_arguments(pack.job),
        man=tuple(file.path for file in pack.files("man")),
        completions=tuple(
            Completion(shell=shell_of(file.path), path=file.path) for file in pack.files("completions")
        ),
        other=tuple(other) if len(other) <= MOST_OTHER_FILES_LISTED else (),
        other_count=len(other),
    )


def _data_roots(pack: Pack) -> tuple[str, ...]:
    """Return the fewest files and folders that hold all the data, and nothing else."""
    others = pack.files("binaries", "man", "completions", "include")
    mixed = {folder for file in others for folder in folders_above(file.path)}
    roots = set()
    for file in pack.files("data"):
        own = [path for path in (file.path, *folders_above(file.path)) if path not in mixed]
        roots.add(own[-1])
    return tuple(sorted(roots))


def _test_arguments(job: Job) -> tuple[str, ...] | None:
    if job.recipe.test is None:
        return None
    return tuple(map(job.fill, job.recipe.test))
