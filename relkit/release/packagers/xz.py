"""xz on all cores. Their number does not change the bytes.

Each block is compressed as a stream of its own. The blocks are then joined under one index, as
`xz --threads` does, since some readers stop at the end of the first stream.
"""

import struct
import zlib
from collections import deque
from collections.abc import Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

from relkit.system.files import MIB
from relkit.system.parallel import cores

BLOCK = 16 * MIB

# xz's usual preset. Half its dictionary halves the memory that each core needs.
_PRESET, _DICTIONARY = 6, 4 * MIB
# Each block is checked with CRC32, which every reader knows.
_FLAGS = b"\x00\x01"
_HEADER_SIZE = _FOOTER_SIZE = 12


def xz(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """Yield the chunks as a single xz stream."""
    yield b"\xfd7zXZ\x00" + _FLAGS + _crc(_FLAGS)
    records = []
    for stream in _compressed_blocks(chunks):
        block, record = _take_apart(stream)
        records.append(record)
        yield block
    index = b"\x00" + _varint(len(records)) + b"".join(records)
    index += bytes(-len(index) % 4)
    yield index + _crc(index)
    footer = struct.pack("<I", len(index) // 4) + _FLAGS
    yield _crc(footer) + footer + b"YZ"


def _compressed_blocks(chunks: Iterable[bytes]) -> Iterator[bytes]:
    pending: deque[Future[bytes]] = deque()
    with ThreadPoolExecutor(cores()) as pool:
        for block in _blocks(chunks):
            pending.append(pool.submit(_compress, block))
            if len(pending) > cores():
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()


def _blocks(chunks: Iterable[bytes]) -> Iterator[bytearray]:
    block = bytearray()
    for chunk in chunks:
        block += chunk
        while len(block) >= BLOCK:
            rest = block[BLOCK:]
            del block[BLOCK:]
            yield block
            block = rest
    if block:
        yield block


def _compress(block: bytearray) -> bytes:
    # cramjam brings its own liblzma, so release.json can name the version that decides the bytes.
    import cramjam

    lzma = cramjam.xz
    filters = lzma.FilterChain()
    options = lzma.Options().set_preset(_PRESET).set_dict_size(_DICTIONARY)
    filters.append_filter(lzma.FilterChainItem(lzma.Filter.Lzma2, options))
    return bytes(lzma.compress(block, format=lzma.Format.XZ, check=lzma.Check.Crc32, filters=filters))


def _take_apart(stream: bytes) -> tuple[bytes, bytes]:
    """Return the block of a stream that has only one, and its record in the index."""
    index_size = 4 * (int.from_bytes(stream[-8:-4], "little") + 1)
    index_start = len(stream) - _FOOTER_SIZE - index_size
    # A marker and the count come before the record, and padding and a checksum after it.
    record = stream[index_start + 2 : -_FOOTER_SIZE - 4].rstrip(b"\x00")
    return stream[_HEADER_SIZE:index_start], record


def _varint(number: int) -> bytes:
    encoded = bytearray()
    while number >= 0x80:
        encoded.append(number & 0x7F | 0x80)
        number >>= 7
    return bytes([*encoded, number])


def _crc(data: bytes) -> bytes:
    return struct.pack("<I", zlib.crc32(data))
