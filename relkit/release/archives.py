"""tar.gz and zip archives whose bytes follow from the members and one timestamp alone."""

import stat
import struct
import tarfile
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from zlib_ng import zlib_ng

from relkit.release.deflate import BLOCK, ParallelDeflate
from relkit.system.errors import IncompleteError
from relkit.system.files import GIB, open_regular
from relkit.system.parallel import cores

# Deflate, no flags, no time, no extra flags, Unix.
_GZIP_HEADER = b"\x1f\x8b\x08\x00\x00\x00\x00\x00\x00\x03"
_ZIP_EARLIEST, _ZIP_LATEST = 315532800, 2**31 - 1


@dataclass(frozen=True)
class Member:
    name: str
    source: Path
    size: int
    executable: bool

    @property
    def mode(self) -> int:
        return 0o755 if self.executable else 0o644


Entries = Sequence[tuple[Member, Iterator[bytes]]]


def archive_chunks(
    archive_format: str, members: Sequence[Member], timestamp: int, advance: Callable[[int], None]
) -> Iterator[bytes]:
    ordered = [
        (member, _contents(member, advance)) for member in sorted(members, key=lambda member: member.name)
    ]
    with ThreadPoolExecutor(cores()) as pool:
        if archive_format == "zip":
            yield from _zip(ordered, timestamp, pool)
        else:
            yield from _gzip(_tar(ordered, timestamp), pool)


def file_chunks(path: Path) -> Iterator[bytes]:
    with open_regular(path) as file:
        while chunk := file.read(BLOCK):
            yield chunk


def _contents(member: Member, advance: Callable[[int], None]) -> Iterator[bytes]:
    size = 0
    for chunk in file_chunks(member.source):
        size += len(chunk)
        advance(len(chunk))
        yield chunk
    if size != member.size:
        raise IncompleteError(f"{member.source} changed while it was being packed; run again")


def _tar(entries: Entries, timestamp: int) -> Iterator[bytes]:
    for member, contents in entries:
        header = tarfile.TarInfo(member.name)
        header.size, header.mode, header.mtime = member.size, member.mode, timestamp
        yield header.tobuf(tarfile.PAX_FORMAT, "utf-8")
        yield from contents
        yield bytes(-member.size % tarfile.BLOCKSIZE)
    yield bytes(2 * tarfile.BLOCKSIZE)


def _gzip(chunks: Iterator[bytes], pool: Executor) -> Iterator[bytes]:
    deflate, checksum, size = ParallelDeflate(pool), 0, 0
    yield _GZIP_HEADER
    for chunk in chunks:
        checksum, size = zlib_ng.crc32(chunk, checksum), size + len(chunk)
        yield deflate.compress(chunk)
    yield deflate.flush() + struct.pack("<II", checksum, size % 2**32)


def _zip(entries: Entries, timestamp: int, pool: Executor) -> Iterator[bytes]:
    from stream_zip import ZIP_32, ZIP_64, stream_zip

    def compressor() -> Any:
        return ParallelDeflate(pool)

    # Old unzippers lack zip64, so it is used only where the sizes may need it.
    is_large = sum(member.size for member, _ in entries) > 3 * GIB or len(entries) >= 0xFFFF
    method = ZIP_64 if is_large else ZIP_32
    time = datetime.fromtimestamp(min(max(timestamp, _ZIP_EARLIEST), _ZIP_LATEST), UTC)
    files = (
        (member.name, time, stat.S_IFREG | member.mode, method, contents) for member, contents in entries
    )
    yield from stream_zip(files, chunk_size=BLOCK, get_compressobj=compressor)
