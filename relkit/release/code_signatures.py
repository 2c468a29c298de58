"""Finds the signature inside a PE or Mach-O file, and hashes all that is not part of it.

Whose signature it is, and whether Windows or macOS trusts them, is not judged here.
"""

import hashlib
import os
import struct
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from relkit.release.headers import MACH_O, MOST_SLICES, UNIVERSAL_ENTRY_SIZES, number_at, read_at
from relkit.system.files import KIB, MIB, open_regular

_PE_32_PLUS = 0x20B
_PKCS_7 = 2
_AUTHENTICODE_HASHES = ("sha256", "sha1", "sha384", "sha512")

_SEGMENT, _SEGMENT_64, _CODE_SIGNATURE = 0x1, 0x19, 0x1D
# A program, a shared library and a plug-in. Other types, such as debug symbols, are never loaded.
_LOADED_MACH_O_TYPES = (2, 6, 8)
_CMS_SLOT = 0x10000
_BLOB_HEADER_SIZE = 8
_MOST_BLOBS = 64


@dataclass(frozen=True)
class Code:
    """A file that Windows or macOS can check a signature on."""

    digest: str
    """Stays the same when the file is signed, and changes with anything else."""
    is_signed: bool
    """Whether it holds a signature with a certificate. An ad hoc one, as linkers make, does not count."""


def read_code(path: Path, system: str) -> Code | None:
    """Describe a program or library of `windows` or `macos`. Return None for any other or damaged file."""
    with open_regular(path) as file:
        size = os.fstat(file.fileno()).st_size
        try:
            if system == "windows":
                return _read_pe(file, size)
            if system == "macos":
                return _read_mach_o(file, size)
        except (struct.error, ValueError):
            return None
    return None


def _span(file: IO[bytes], start: int, end: int) -> Iterator[bytes]:
    for offset in range(start, end, MIB):
        yield read_at(file, offset, end - offset)


def _hash(algorithm: str, chunks: Iterable[bytes]) -> bytes:
    digest = hashlib.new(algorithm)
    for chunk in chunks:
        digest.update(chunk)
    return digest.digest()


def _read_pe(file: IO[bytes], size: int) -> Code | None:
    if read_at(file, 0, 2) != b"MZ":
        return None
    header = number_at(file, 0x3C, "<I")
    if read_at(file, header, 4) != b"PE\0\0":
        return None
    optional_header = header + 24
    checksum = optional_header + 64
    directories = optional_header + 96
    if number_at(file, optional_header, "<H") == _PE_32_PLUS:
        directories += 16
    certificate_entry = directories + 4 * 8
    table_start, table_size = struct.unpack("<II", read_at(file, certificate_entry, 8))
    # A signature that is not at the file's end is none: the file was changed after it was signed.
    has_table = table_size > 0 and table_start > certificate_entry and table_start + table_size == size
    end = table_start if has_table else size

    def content() -> Iterator[bytes]:
        """Yield what Authenticode hashes."""
        yield from _span(file, 0, checksum)
        yield from _span(file, checksum + 4, certificate_entry)
        yield from _span(file, certificate_entry + 8, end)
        yield bytes(-end % 8)

    is_signed = False
    if has_table and number_at(file, table_start + 6, "<H") == _PKCS_7:
        signature = read_at(file, table_start, table_size)
        is_signed = any(_hash(algorithm, content()) in signature for algorithm in _AUTHENTICODE_HASHES)
    return Code(_hash("sha256", content()).hex(), is_signed)


def _read_mach_o(file: IO[bytes], size: int) -> Code | None:
    magic = read_at(file, 0, 4)
    if magic in MACH_O:
        return _read_slice(file, 0, size)
    if magic not in UNIVERSAL_ENTRY_SIZES or not 0 < number_at(file, 4, ">I") <= MOST_SLICES:
        return None
    entry_size = UNIVERSAL_ENTRY_SIZES[magic]
    layout = struct.Struct(">8sII" if entry_size == 20 else ">8sQQ")
    digests, is_signed = [], True
    for index in range(number_at(file, 4, ">I")):
        cpu, start, length = layout.unpack(read_at(file, 8 + index * entry_size, layout.size))
        code = _read_slice(file, start, min(start + length, size))
        if code is None:
            return None
        digests.append(cpu + code.digest.encode())
        is_signed = is_signed and code.is_signed
    return Code(_hash("sha256", sorted(digests)).hex(), is_signed)


def _read_slice(file: IO[bytes], start: int, end: int) -> Code | None:
    magic = read_at(file, start, 4)
    if magic not in MACH_O or number_at(file, start + 12, "<I") not in _LOADED_MACH_O_TYPES:
        return None
    header_size = 32 if magic == MACH_O[0] else 28
    # The header's count and size of the load commands are left out, since signing may add a command.
    header = read_at(file, start, 16) + read_at(file, start + 24, header_size - 24)
    table = read_at(file, start + header_size, number_at(file, start + 20, "<I"))

    kept, is_signed = b"", False
    for kind, command in _load_commands(table):
        if kind != _CODE_SIGNATURE:
            kept += _without_linkedit_size(kind, command)
            continue
        offset, length = struct.unpack_from("<II", command, 8)
        if start + offset + length == end:
            end = start + offset
            is_signed = _has_certificate(file, end)
    body_start = start + header_size + len(table)
    # The new command takes the place of zeros, and zeros may come before the signature.
    body = _span(file, body_start, _before_final_zeros(file, body_start, end))
    digest = hashlib.sha256(header + kept.ljust(len(table), b"\0"))
    for chunk in body:
        digest.update(chunk)
    return Code(digest.hexdigest(), is_signed)


def _load_commands(table: bytes) -> Iterator[tuple[int, bytes]]:
    position = 0
    while position < len(table):
        kind, size = struct.unpack_from("<II", table, position)
        if size < 8:
            raise ValueError("a load command is too short")
        yield kind, table[position : position + size]
        position += size


def _without_linkedit_size(kind: int, command: bytes) -> bytes:
    """Blank the sizes, in memory and in the file, of the segment that holds the signature."""
    if kind not in (_SEGMENT, _SEGMENT_64) or not command.startswith(b"__LINKEDIT\0", 8):
        return command
    width = 8 if kind == _SEGMENT_64 else 4
    blanked = bytearray(command)
    for offset in (24 + width, 24 + 3 * width):
        blanked[offset : offset + width] = bytes(width)
    return bytes(blanked)


def _before_final_zeros(file: IO[bytes], start: int, end: int) -> int:
    tail_start = max(start, end - 64 * KIB)
    return tail_start + len(read_at(file, tail_start, max(0, end - tail_start)).rstrip(b"\0"))


def _has_certificate(file: IO[bytes], signature: int) -> bool:
    for index in range(min(number_at(file, signature + 8, ">I"), _MOST_BLOBS)):
        slot, offset = struct.unpack(">II", read_at(file, signature + 12 + 8 * index, 8))
        if slot == _CMS_SLOT:
            return number_at(file, signature + offset + 4, ">I") > _BLOB_HEADER_SIZE
    return False
