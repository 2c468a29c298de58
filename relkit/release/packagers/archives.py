"""tar.gz and zip archives, whose bytes follow from the staged files and the commit's time alone."""

import stat
import struct
import tarfile
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from zlib_ng import zlib_ng

from relkit.model import names
from relkit.model.manifest import ARCHIVE, MOST_OTHER_FILES_LISTED, Asset, Completion, Contents
from relkit.release.plan import ARCHIVED, Job, Plan, PlannedFile, shell_of
from relkit.release.staged import Pack, write_hashed
from relkit.system import console
from relkit.system.errors import UsageError
from relkit.system.files import GIB, KIB, MIB
from relkit.system.parallel import cores

BLOCK = MIB
# On executables this comes within 1% of the usual level 6 in size, and is much faster.
_LEVEL, _MEMORY_LEVEL = 5, 9
_WINDOW = 32 * KIB
_MOST_BLOCKS_IN_MEMORY = 64
# Deflate, no flags, no time, no extra flags, Unix.
_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03"
_ZIP_EARLIEST, _ZIP_LATEST = 315532800, 2**31 - 1


@dataclass(frozen=True, slots=True)
class Member:
    """A file of an archive."""

    name: str
    mode: int
    size: int
    chunks: Iterable[bytes]


class ArchivePackager(ABC):
    """Makes an archive for each target that has programs and asks for this format."""

    format: str
    libraries: tuple[str, ...]

    def plan(self, plan: Plan) -> list[PlannedFile]:
        """Name each target's archive."""
        planned = []
        for job in plan.all_jobs:
            if self.format in job.formats:
                self._top_folder(job)  # Refuses a bad name before anything is built.
                name = _portable("archive", f"{self._stem(job)}.{self.format}")
                planned.append(PlannedFile(name, ARCHIVE, (job,)))
        return planned

    def write(self, file: PlannedFile, packs: Sequence[Pack], plan: Plan, folder: Path) -> Asset:
        """Write one target's archive, and describe it for the installers."""
        (pack,) = packs
        top_folder = self._top_folder(pack.job)
        prefix = f"{top_folder}/" if top_folder else ""
        staged = sorted(pack.files(*ARCHIVED), key=lambda file: file.path)
        with (
            console.byte_progress(file.name, sum(member.size for member in staged)) as advance,
            ThreadPoolExecutor(cores()) as pool,
        ):
            members = [
                Member(
                    prefix + member.path,
                    int(member.mode, 8),
                    member.size,
                    _counted(pack.chunks(member), advance),
                )
                for member in staged
            ]
            size, digest = write_hashed(
                folder / file.name, self.encode(members, plan.revision.timestamp, pool)
            )
        contents = _describe_contents(pack, self.format, top_folder)
        return pack.describe(
            Asset(name=file.name, kind=file.kind, size=size, sha256=digest, contents=contents)
        )

    @abstractmethod
    def encode(self, members: Sequence[Member], timestamp: int, pool: Executor) -> Iterator[bytes]:
        """Yield the bytes of an archive of these members."""

    def _stem(self, job: Job) -> str:
        return job.fill(job.recipe.archive).removesuffix(f".{self.format}")

    def _top_folder(self, job: Job) -> str | None:
        wrap = job.recipe.wrap
        if not wrap:
            return None
        name = self._stem(job) if wrap is True else job.fill(wrap)
        job.require_unpackable(_portable("wrap", name), "the folder of build.wrap")
        return name


class TarGzPackager(ArchivePackager):
    """Writes a PAX tar in a single gzip member."""

    format = "tar.gz"
    libraries = ("zlib-ng",)

    def encode(self, members: Sequence[Member], timestamp: int, pool: Executor) -> Iterator[bytes]:
        """Yield the bytes of a tar.gz."""
        deflate, checksum, size = ParallelDeflate(pool), 0, 0
        yield _GZIP_HEADER
        for chunk in _tar(members, timestamp):
            checksum = zlib_ng.crc32(chunk, checksum)
            size += len(chunk)
            if compressed := deflate.compress(chunk):
                yield compressed
        yield deflate.flush() + struct.pack("<II", checksum, size % 2**32)


class ZipPackager(ArchivePackager):
    """Writes a zip, with Unix modes."""

    format = "zip"
    libraries = ("zlib-ng", "stream-zip")

    def encode(self, members: Sequence[Member], timestamp: int, pool: Executor) -> Iterator[bytes]:
        """Yield the bytes of a zip."""
        from stream_zip import ZIP_32, ZIP_64, stream_zip

        def compressor() -> Any:
            return ParallelDeflate(pool)

        # Old unzippers lack zip64, so it is used only where the sizes may need it.
        is_large = sum(member.size for member in members) > 3 * GIB or len(members) >= 0xFFFF
        method = ZIP_64 if is_large else ZIP_32
        time = datetime.fromtimestamp(min(max(timestamp, _ZIP_EARLIEST), _ZIP_LATEST), UTC)
        files = ((member.name, time, stat.S_IFREG | member.mode, method, member.chunks) for member in members)
        yield from stream_zip(files, chunk_size=BLOCK, get_compressobj=compressor)


def _portable(key: str, name: str) -> str:
    if not names.is_portable(name):
        raise UsageError(f"build.{key} gives {name!r}; use only letters, digits and . _ + @ -")
    return name


def _counted(chunks: Iterable[bytes], advance: Callable[[int], None]) -> Iterator[bytes]:
    for chunk in chunks:
        advance(len(chunk))
        yield chunk


def _describe_contents(pack: Pack, archive_format: str, top_folder: str | None) -> Contents:
    other = sorted(file.path for file in pack.files("include"))
    return Contents(
        format=archive_format,
        folder=top_folder,
        binaries=tuple(file.path for file in pack.files("binaries")),
        man=tuple(file.path for file in pack.files("man")),
        completions=tuple(
            Completion(shell=shell_of(file.path), path=file.path) for file in pack.files("completions")
        ),
        other=tuple(other) if len(other) <= MOST_OTHER_FILES_LISTED else (),
        other_count=len(other),
    )


def _tar(members: Sequence[Member], timestamp: int) -> Iterator[bytes]:
    for member in members:
        header = tarfile.TarInfo(member.name)
        header.size, header.mode, header.mtime = member.size, member.mode, timestamp
        yield header.tobuf(tarfile.PAX_FORMAT, "utf-8")
        yield from member.chunks
        yield bytes(-member.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


class ParallelDeflate:
    """Acts as zlib's compressobj does, for raw deflate, on all cores. Their number does not change the bytes.

    Each block is primed with the end of the one before and ends on a byte boundary, so that the blocks
    join into a single stream.
    """

    def __init__(self, pool: Executor) -> None:
        self._pool = pool
        self._most_pending = min(4 * cores(), _MOST_BLOCKS_IN_MEMORY)
        self._pending: deque[Future[bytes]] = deque()
        self._waiting: list[memoryview] = []
        self._room = BLOCK
        self._history = b""

    def compress(self, data: bytes, /) -> bytes:
        """Take more input, and return the output that is due."""
        rest = memoryview(data)
        while len(rest) >= self._room:
            block = b"".join([*self._waiting, rest[: self._room]])
            rest = rest[self._room :]
            self._pending.append(self._pool.submit(_deflate, block, self._history, zlib_ng.Z_SYNC_FLUSH))
            self._waiting, self._room, self._history = [], BLOCK, block[-_WINDOW:]
        self._waiting.append(rest)
        self._room -= len(rest)
        surplus = len(self._pending) - self._most_pending
        return b"".join([self._pending.popleft().result() for _ in range(surplus)])

    def flush(self) -> bytes:
        """End the stream, and return the rest of the output."""
        last = _deflate(b"".join(self._waiting), self._history, zlib_ng.Z_FINISH)
        return b"".join([*(block.result() for block in self._pending), last])


def _deflate(block: bytes, history: bytes, ending: int) -> bytes:
    compressor = zlib_ng.compressobj(
        _LEVEL, zlib_ng.DEFLATED, -zlib_ng.MAX_WBITS, _MEMORY_LEVEL, zdict=history
    )
    return compressor.compress(block) + compressor.flush(ending)
