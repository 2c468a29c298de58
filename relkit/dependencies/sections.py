"""The named sections of ELF, Mach-O and PE files. Nothing is run, and no large file is read whole."""

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO

from relkit.dependencies.shape import MalformedError
from relkit.system.files import MIB, format_size

READ_LIMIT = 128 * MIB
WRITABLE_SEGMENT = b"(writable segment)"
"""The name under which an ELF file without sections gives its data."""

_ELF = b"\x7fELF"
_ELF_SECTION_WITHOUT_BYTES = 8
_ELF_LOADED_SEGMENT = 1
_ELF_WRITABLE = 2
_MACH_O_WORD_SIZES = {b"\xce\xfa\xed\xfe": 4, b"\xcf\xfa\xed\xfe": 8}
# For each kind of universal file: the layout of an entry, which yields the offset of a program.
_UNIVERSAL_ENTRIES = {b"\xca\xfe\xba\xbe": ">8xI8x", b"\xca\xfe\xba\xbf": ">8xQ16x"}
# Java's class files start as universal files do, and have a version from 45 where those have a count.
_MOST_SLICES = 20
_MOST_MACH_O_ENTRIES = 10_000
_SEARCH_OVERLAP = 64

MAGIC_NUMBERS = (_ELF, b"MZ", *_MACH_O_WORD_SIZES, *_UNIVERSAL_ENTRIES)


@dataclass(frozen=True)
class ProgramSection:
    """Where a section's bytes lie in the file."""

    name: bytes
    offset: int
    size: int


class ProgramFile:
    """An open file that may be a program. A part that lies outside it is a MalformedError."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._size = file.seek(0, 2)

    def images(self) -> list[list[ProgramSection]]:
        """List the sections of each program in the file: none, one, or several in a universal file."""
        magic = self.read(0, min(4, self._size))
        if magic == _ELF:
            return [self._elf_sections()]
        if magic in _MACH_O_WORD_SIZES:
            return [list(self._mach_o_sections(0))]
        if magic in _UNIVERSAL_ENTRIES:
            (count,) = self.unpack(">I", 4)
            if count > _MOST_SLICES:
                return []
            slices = self._table(_UNIVERSAL_ENTRIES[magic], 8, count)
            return [list(self._mach_o_sections(offset)) for (offset,) in slices]
        if magic.startswith(b"MZ"):
            return [self._pe_sections()]
        return []

    def read(self, offset: int, size: int) -> bytes:
        """Return exactly these bytes."""
        if size > READ_LIMIT:
            raise MalformedError(f"a part of it is larger than the limit of {format_size(READ_LIMIT)}")
        if size < 0 or offset + size > self._size:
            raise MalformedError("it is cut short or damaged")
        self._file.seek(offset)
        return self._file.read(size)

    def unpack(self, layout: str, offset: int) -> tuple[int, ...]:
        """Return the numbers at an offset."""
        return struct.unpack(layout, self.read(offset, struct.calcsize(layout)))

    def search(self, section: ProgramSection, pattern: re.Pattern[bytes]) -> Iterator[int]:
        """Yield the offset of each match of a short pattern in a section."""
        end = section.offset + section.size
        for start in range(section.offset, end, MIB):
            chunk = self.read(start, min(MIB + _SEARCH_OVERLAP, end - start))
            yield from (start + match.start() for match in pattern.finditer(chunk) if match.start() < MIB)

    def _table(self, layout: str, offset: int, count: int) -> list[tuple[int, ...]]:
        return list(struct.iter_unpack(layout, self.read(offset, count * struct.calcsize(layout))))

    def _elf_sections(self) -> list[ProgramSection]:
        word_size, byte_order = self.unpack("BB", 4)
        order = "<"
        if byte_order == 2:
            order = ">"
        # The header; a section's name, type, offset and size; a segment's type, flags, offset and size.
        header, section, segment = "32xQQ8xH2xHH", "II16xQQ24x", "IIQ16xQ16x"
        if word_size == 1:
            header, section, segment = "28xII8xH2xHH", "II8xII16x", "II8xI4xI4x"
        segments_at, sections_at, segment_count, count, names_index = self.unpack(order + header, 0)

        if names_index < count:
            entries = self._table(order + section, sections_at, count)
            names = self.read(*entries[names_index][2:])
            return [
                ProgramSection(names[name : name + 32].partition(b"\0")[0], offset, size)
                for name, kind, offset, size in entries
                if kind != _ELF_SECTION_WITHOUT_BYTES
            ]
        sections = []
        for fields in self._table(order + segment, segments_at, segment_count):
            kind, flags, offset, size = fields
            if word_size == 1:
                kind, offset, size, flags = fields
            if kind == _ELF_LOADED_SEGMENT and flags & _ELF_WRITABLE:
                sections.append(ProgramSection(WRITABLE_SEGMENT, offset, size))
        return sections

    def _mach_o_sections(self, start: int) -> Iterator[ProgramSection]:
        word_size = _MACH_O_WORD_SIZES.get(self.read(start, 4))
        if word_size is None:
            return
        # The command that loads a segment, the size of its fixed part, and a section's name, size and offset.
        load_segment, segment_size, layout = 0x19, 72, "<16s24xQI28x"
        if word_size == 4:
            load_segment, segment_size, layout = 0x1, 56, "<16s20xII24x"
        (command_count,) = self.unpack("<I", start + 16)
        position, entries = start + 24 + word_size, command_count
        for _ in range(command_count):
            command, command_size = self.unpack("<II", position)
            count = 0
            if command == load_segment:
                (count,) = self.unpack("<I", position + segment_size - 8)
            entries += count
            if entries > _MOST_MACH_O_ENTRIES:
                raise MalformedError(f"it has more than the limit of {_MOST_MACH_O_ENTRIES:,} sections")
            table = self.read(position + segment_size, count * struct.calcsize(layout))
            for name, size, offset in struct.iter_unpack(layout, table):
                # A file of debug symbols lists the sections, and has no bytes for them.
                if offset:
                    yield ProgramSection(name.rstrip(b"\0"), start + offset, size)
            position += command_size

    def _pe_sections(self) -> list[ProgramSection]:
        (header,) = self.unpack("<I", 0x3C)
        signature, count, optional_size = self.unpack("<I2xH12xH", header)
        if signature != 0x4550:
            raise MalformedError("it has no PE header")
        table = self.read(header + 24 + optional_size, 40 * count)
        return [
            ProgramSection(name.rstrip(b"\0"), offset, size)
            for name, size, offset in struct.iter_unpack("<8s8xII16x", table)
        ]
