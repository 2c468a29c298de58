"""tar, gzip and zip as streams of bytes, compressed on all cores. Their number does not change the bytes.

A large file is deflated apart from what surrounds it, so its blocks are the same in every format. Within
`sharing_blocks` they are made once, however many archives and packages hold the file.
"""

import hashlib
import shutil
import stat
import struct
import tarfile
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryFile
from typing import IO, Any, Literal

from zlib_ng import zlib_ng

from relkit.system.files import GIB, KIB, MIB
from relkit.system.parallel import cores

BLOCK = MIB
LARGE_FILE = 8 * MIB

# On executables this comes within 1% of the usual level 6 in size, and is much faster.
_LEVEL, _MEMORY_LEVEL = 5, 9
_WINDOW = 32 * KIB
_MOST_BLOCKS_IN_MEMORY = 64
# Deflate, no flags, no time, no extra flags, Unix.
_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03"
_ZIP_EARLIEST, _ZIP_LATEST = 315532800, 2**31 - 1
# No release file's name starts with a dot.
_SHARED_BLOCKS = ".blocks"
_CHECKSUM_SIZE = 4


@dataclass(frozen=True, slots=True)
class Member:
    """A file of an archive; a symbolic link if it has `link`; a folder if its name ends in a slash."""

    name: str
    mode: int
    size: int = 0
    chunks: Iterable[bytes] = ()
    sha256: str | None = None
    """With it, a large file's blocks can be shared."""
    link: str | None = None
    owner: int = 0
    """The number of its user and group, in a tar."""

    @classmethod
    def of_bytes(cls, name: str, data: bytes, mode: int = 0o644) -> "Member":
        """Make a member of bytes that are in memory."""
        return cls(name, mode, len(data), (data,), hashlib.sha256(data).hexdigest())

    @property
    def is_folder(self) -> bool:
        """Whether this is a folder."""
        return self.name.endswith("/")

    @property
    def unix_mode(self) -> int:
        """The mode with the bits for the file's type."""
        if self.link is not None:
            return stat.S_IFLNK | 0o777
        if self.is_folder:
            return stat.S_IFDIR | self.mode
        return stat.S_IFREG | self.mode


Piece = bytes | Member
"""Part of an uncompressed stream. A member stands for its content."""


def flatten(pieces: Iterable[Piece]) -> Iterator[bytes]:
    """Yield the bytes that the pieces stand for."""
    for piece in pieces:
        if isinstance(piece, Member):
            yield from piece.chunks
        else:
            yield piece


def tar(members: Iterable[Member], timestamp: int, *, gnu: bool = False) -> Iterator[Piece]:
    """Yield a tar archive in the PAX format, or in GNU's, which dpkg needs for long names."""
    dialect: Literal[1, 2] = tarfile.GNU_FORMAT if gnu else tarfile.PAX_FORMAT
    for member in members:
        header = tarfile.TarInfo(member.name)
        header.mode, header.mtime = stat.S_IMODE(member.unix_mode), timestamp
        header.uid = header.gid = member.owner
        if member.link is not None:
            header.type, header.linkname = tarfile.SYMTYPE, member.link
        elif member.is_folder:
            header.type = tarfile.DIRTYPE
        else:
            header.size = member.size
        yield header.tobuf(dialect, "utf-8")
        if header.isfile():
            yield member
            yield bytes(-member.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


def gzip(pieces: Iterable[Piece], folder: Path) -> Iterator[bytes]:
    """Yield the pieces as a single gzip member. `folder` is the one that the release is written to."""
    deflated = Deflated(pieces, folder)
    yield _GZIP_HEADER
    yield from deflated
    yield struct.pack("<II", deflated.checksum, deflated.size % 2**32)


def zip_time(timestamp: int) -> datetime:
    """Return the nearest time that a zip can hold."""
    return datetime.fromtimestamp(min(max(timestamp, _ZIP_EARLIEST), _ZIP_LATEST), UTC)


def zip_archive(members: Sequence[Member], timestamp: int) -> Iterator[bytes]:
    """Yield a zip, with Unix modes."""
    from stream_zip import ZIP_32, ZIP_64, stream_zip

    # Old unzippers lack zip64, so it is used only where the sizes may need it.
    is_large = sum(member.size for member in members) > 3 * GIB or len(members) >= 0xFFFF
    method = ZIP_64 if is_large else ZIP_32
    time = zip_time(timestamp)
    files = ((member.name, time, member.unix_mode, method, content_or_link(member)) for member in members)
    with ThreadPoolExecutor(cores()) as pool:
        compressor: Any = partial(ParallelDeflate, pool)
        yield from stream_zip(files, chunk_size=BLOCK, get_compressobj=compressor)


def content_or_link(member: Member) -> Iterable[bytes]:
    """Return what zip and cpio store for a member: for a link, that is where it leads."""
    if member.link is not None:
        return (member.link.encode(),)
    return member.chunks


@contextmanager
def spooled(name: str, chunks: Iterable[bytes], folder: Path) -> Iterator[Member]:
    """Hold a stream on disk, for a format that states its size or digest before it."""
    digest = hashlib.sha256()
    with TemporaryFile(dir=folder) as file:
        for chunk in chunks:
            digest.update(chunk)
            file.write(chunk)
        yield Member(name, 0o644, file.tell(), read_blocks(file), digest.hexdigest())


def read_blocks(file: IO[bytes], offset: int = 0) -> Iterator[bytes]:
    """Yield an open file's bytes from an offset on."""
    file.seek(offset)
    yield from iter(partial(file.read, BLOCK), b"")


@contextmanager
def sharing_blocks(folder: Path) -> Iterator[None]:
    """Keep the blocks of large files in the release's folder meanwhile, so that each is deflated once."""
    (folder / _SHARED_BLOCKS).mkdir()
    try:
        yield
    finally:
        shutil.rmtree(folder / _SHARED_BLOCKS, ignore_errors=True)


class Deflated:
    """A raw deflate stream. Once it has been read, `checksum` and `size` describe its input."""

    def __init__(self, pieces: Iterable[Piece], folder: Path) -> None:
        self._pieces = pieces
        self._shared = folder / _SHARED_BLOCKS
        self.checksum = 0
        self.size = 0

    def __iter__(self) -> Iterator[bytes]:
        with ThreadPoolExecutor(cores()) as pool:
            deflate = ParallelDeflate(pool)
            for piece in self._pieces:
                if isinstance(piece, Member) and piece.size >= LARGE_FILE:
                    yield deflate.flush(zlib_ng.Z_FULL_FLUSH)
                    yield from self._large_file(piece, deflate)
                else:
                    yield from self._compress(flatten([piece]), deflate)
            yield deflate.flush()

    def _compress(self, chunks: Iterable[bytes], deflate: "ParallelDeflate") -> Iterator[bytes]:
        for chunk in chunks:
            self.checksum = zlib_ng.crc32(chunk, self.checksum)
            self.size += len(chunk)
            if compressed := deflate.compress(chunk):
                yield compressed

    def _large_file(self, member: Member, deflate: "ParallelDeflate") -> Iterator[bytes]:
        """Yield a file's own blocks. Its own checksum is kept with them, and joined to the stream's."""
        checksum_before, self.checksum = self.checksum, 0
        if member.sha256 is None or not self._shared.is_dir():
            yield from self._own_blocks(member, deflate)
        elif (self._shared / member.sha256).exists():
            with (self._shared / member.sha256).open("rb") as kept:
                self.checksum = int.from_bytes(kept.read(_CHECKSUM_SIZE))
                self.size += member.size
                yield from read_blocks(kept, _CHECKSUM_SIZE)
        else:
            yield from self._keep(self._own_blocks(member, deflate), self._shared / member.sha256)
        self.checksum = zlib_ng.crc32_combine(checksum_before, self.checksum, member.size)

    def _own_blocks(self, member: Member, deflate: "ParallelDeflate") -> Iterator[bytes]:
        yield from self._compress(member.chunks, deflate)
        yield deflate.flush(zlib_ng.Z_FULL_FLUSH)

    def _keep(self, blocks: Iterable[bytes], path: Path) -> Iterator[bytes]:
        # The blocks get their name only at the end, when the file's digest has been checked.
        with NamedTemporaryFile(dir=self._shared, delete=False) as kept:
            kept.seek(_CHECKSUM_SIZE)
            for block in blocks:
                kept.write(block)
                yield block
            kept.seek(0)
            kept.write(self.checksum.to_bytes(_CHECKSUM_SIZE))
        Path(kept.name).replace(path)


class ParallelDeflate:
    """Acts as zlib's compressobj does, for raw deflate, on all cores.

    Each block is primed with the end of the one before and ends on a byte boundary, so that the blocks
    join into a single stream.
    """

    def __init__(self, pool: Executor) -> None:
        self._pool = pool
        self._most_pending = min(4 * cores(), _MOST_BLOCKS_IN_MEMORY)
        self._start_anew()

    def _start_anew(self) -> None:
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

    def flush(self, ending: int = zlib_ng.Z_FINISH) -> bytes:
        """Return the rest of the output. After Z_FULL_FLUSH the stream goes on, with no history."""
        last = _deflate(b"".join(self._waiting), self._history, ending)
        output = b"".join([*(block.result() for block in self._pending), last])
        self._start_anew()
        return output


def _deflate(block: bytes, history: bytes, ending: int) -> bytes:
    compressor = zlib_ng.compressobj(
        _LEVEL, zlib_ng.DEFLATED, -zlib_ng.MAX_WBITS, _MEMORY_LEVEL, zdict=history
    )
    return compressor.compress(block) + compressor.flush(ending)
