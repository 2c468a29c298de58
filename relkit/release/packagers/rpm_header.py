"""The binary structures of an rpm file of format 4: the lead, a header and the cpio payload."""

import struct
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from relkit.release.packagers.streams import Member, Piece

SIGNATURE_REGION, MAIN_REGION = 62, 63

_HEADER_MAGIC = b"\x8e\xad\xe8\x01\0\0\0\0"
_INT16, _INT32, _STRING, _BINARY, _STRING_ARRAY, _TRANSLATED = 3, 4, 6, 7, 8, 9
_ALIGNMENTS = {_INT16: 2, _INT32: 4}
_INDEX_ENTRY = struct.Struct(">IIiI")


@dataclass(frozen=True)
class TagValue:
    """What a header holds under one tag."""

    type: int
    count: int
    data: bytes


def int16s(numbers: Sequence[int]) -> TagValue:
    """Encode numbers of 16 bits."""
    return TagValue(_INT16, len(numbers), struct.pack(f">{len(numbers)}H", *numbers))


def int32s(numbers: Sequence[int]) -> TagValue:
    """Encode numbers of 32 bits."""
    return TagValue(_INT32, len(numbers), struct.pack(f">{len(numbers)}I", *numbers))


def string(text: str) -> TagValue:
    """Encode one string."""
    return TagValue(_STRING, 1, text.encode() + b"\0")


def translated(text: str) -> TagValue:
    """Encode a string that could have translations, and has none."""
    return TagValue(_TRANSLATED, 1, text.encode() + b"\0")


def strings(texts: Sequence[str]) -> TagValue:
    """Encode a list of strings."""
    return TagValue(_STRING_ARRAY, len(texts), b"".join(text.encode() + b"\0" for text in texts))


def lead(name: str) -> bytes:
    """Return the first 96 bytes: format 3.0, a binary package, for Linux, with a signature header."""
    return struct.pack(">4sBBHH65sxHH16x", b"\xed\xab\xee\xdb", 3, 0, 0, 0, name.encode(), 1, 5)


def header(region: int, values: Mapping[int, TagValue]) -> bytes:
    """Encode a header whose tags all lie in one region, which rpm's digests then cover."""
    index, data = [], bytearray()
    for tag, value in sorted(values.items()):
        if value.count:
            data += bytes(-len(data) % _ALIGNMENTS.get(value.type, 1))
            index.append(_INDEX_ENTRY.pack(tag, value.type, len(data), value.count))
            data += value.data
    index.insert(0, _INDEX_ENTRY.pack(region, _BINARY, len(data), _INDEX_ENTRY.size))
    data += _INDEX_ENTRY.pack(region, _BINARY, -len(index) * _INDEX_ENTRY.size, _INDEX_ENTRY.size)
    return b"".join([_HEADER_MAGIC, struct.pack(">II", len(index), len(data)), *index, data])


def stored_size(member: Member) -> int:
    """Return a member's size as rpm counts it. A link's content is where it leads."""
    if member.link is not None:
        return len(member.link.encode())
    return member.size


def cpio(members: Sequence[Member], timestamp: int) -> Iterator[Piece]:
    """Yield a cpio archive in the "new ASCII" format. Inodes count from 1."""
    for inode, member in enumerate(members, 1):
        size = stored_size(member)
        yield _cpio_header(f"./{member.name.removesuffix('/')}", inode, member.unix_mode, timestamp, size)
        yield member if member.link is None else member.link.encode()
        yield bytes(-size % 4)
    yield _cpio_header("TRAILER!!!", 0, 0, 0, 0)


def _cpio_header(name: str, inode: int, mode: int, timestamp: int, size: int) -> bytes:
    path = name.encode() + b"\0"
    user = group = checksum = 0
    links, devices = 1, (0, 0, 0, 0)
    fields = (inode, mode, user, group, links, timestamp, size, *devices, len(path), checksum)
    encoded = b"070701" + b"".join(b"%08x" % number for number in fields) + path
    return encoded + bytes(-len(encoded) % 4)
