"""The libraries that PyInstaller packs into a program, and unpacks each time that it starts."""

import struct
import zlib
from collections.abc import Iterator
from tempfile import TemporaryFile
from typing import IO

from relkit.system.files import GIB, KIB, MIB

_MAGIC = b"MEI\x0c\x0b\x0a\x0b\x0e"
# The archive's last bytes: its size, the place and size of its index, and Python's version and library.
_TRAILER = struct.Struct("!8sIIII64s")
# An entry's own size, the place and stored size of its data, the full size, its compression and its type.
_ENTRY = struct.Struct("!IIIIBc")
_LIBRARY = b"b"
_INDEX_LIMIT = 64 * MIB
_UNPACKED_LIMIT = 32 * GIB
# Deflate makes at most about a thousand bytes of one, so this bounds each step's memory.
_STEP = 16 * KIB


def bundled_libraries(program: IO[bytes], end: int) -> Iterator[IO[bytes]]:
    """Yield each library of the archive that ends at `end`, in a file that lasts until the next one.

    Raises ValueError, struct.error or zlib.error if the archive is damaged.
    """
    program.seek(end - _TRAILER.size)
    magic, size, index_start, index_size, _, _ = _TRAILER.unpack(program.read(_TRAILER.size))
    if magic != _MAGIC:
        return
    start = end - size
    program.seek(start + index_start)
    index = program.read(min(index_size, _INDEX_LIMIT))
    position = unpacked = 0
    while position < index_size:
        entry_size, offset, stored_size, full_size, is_compressed, kind = _ENTRY.unpack_from(index, position)
        position += max(entry_size, _ENTRY.size)
        if kind != _LIBRARY:
            continue
        unpacked += max(full_size, stored_size)
        if unpacked > _UNPACKED_LIMIT:
            raise ValueError("the bundled libraries are too large")
        with TemporaryFile() as library:
            for chunk in _data(program, start + offset, stored_size, is_compressed):
                library.write(chunk)
                if library.tell() > full_size:
                    raise ValueError("a bundled library is larger than it says")
            yield library


def _data(program: IO[bytes], offset: int, size: int, is_compressed: bool) -> Iterator[bytes]:
    inflater = zlib.decompressobj()
    program.seek(offset)
    for done in range(0, size, _STEP):
        chunk = program.read(min(_STEP, size - done))
        yield inflater.decompress(chunk) if is_compressed else chunk
