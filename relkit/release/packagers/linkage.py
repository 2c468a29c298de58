"""What a pack's executables need of the system that loads them."""

import posixpath
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

from relkit.release.executables import HEADER_SIZE, inspect_for, looks_executable
from relkit.release.packagers.payload import target_of
from relkit.release.plan import Role
from relkit.release.staged import Pack
from relkit.system.errors import CheckError
from relkit.system.files import MIB, open_regular

_ELF = b"\x7fELF"
_MACH_O_HEADER_SIZES = {b"\xcf\xfa\xed\xfe": 32, b"\xce\xfa\xed\xfe": 28}
# The layout of an entry, as far as the slice's offset, and the entry's size.
_UNIVERSAL_ENTRIES = {b"\xca\xfe\xba\xbe": (">8xI", 20), b"\xca\xfe\xba\xbf": (">8xQ", 32)}
_ARM64, _FIRST_MACOS_ON_ARM64 = 0x0100000C, (11, 0)
_LOAD_DYLIB, _REEXPORT_DYLIB, _VERSION_MIN_MACOSX, _BUILD_VERSION = 0x0C, 0x8000001F, 0x24, 0x32


@dataclass
class Linkage:
    """What one executable or library needs."""

    source: str
    libraries: dict[str, list[str]] = field(default_factory=dict)
    """The symbol versions, such as GLIBC_2.34, by library."""
    loader: str | None = None
    is_64_bit: bool = False
    oldest_macos: tuple[int, ...] = ()


def outside_needs(pack: Pack, *roles: Role) -> list[Linkage]:
    """Describe the executables with these roles, less their need for libraries that the pack holds."""
    shipped = {posixpath.basename(file.path) for file in pack.files("data")}
    linkages = list(_linkages(pack, roles))
    for linkage in linkages:
        for library in list(linkage.libraries):
            # The loader looks for an absolute path nowhere else.
            if not library.startswith("/") and posixpath.basename(library) in shipped:
                del linkage.libraries[library]
    return linkages


def _linkages(pack: Pack, roles: tuple[Role, ...]) -> Iterator[Linkage]:
    for file in pack.files(*roles):
        if file.link is not None:
            continue
        path = pack.folder / file.location
        with open_regular(path) as opened:
            if not looks_executable(opened.read(HEADER_SIZE)):
                continue
            try:
                executable = inspect_for(target_of(pack.job), path, file.source)
            except CheckError:
                # Data may hold files for other systems. A program that does not fit was refused before.
                continue
            if executable:
                yield _read(opened, file.source)


def _read(file: BinaryIO, source: str) -> Linkage:
    linkage = Linkage(source)
    magic = _bytes_at(file, 0, 4)
    try:
        if magic == _ELF:
            _read_elf(file, linkage)
        elif magic in _MACH_O_HEADER_SIZES:
            _read_mach_o(file, 0, linkage)
        elif magic in _UNIVERSAL_ENTRIES:
            layout, size = _UNIVERSAL_ENTRIES[magic]
            for index in range(int.from_bytes(_bytes_at(file, 4, 4))):
                (offset,) = struct.unpack_from(layout, _bytes_at(file, 8 + index * size, size))
                _read_mach_o(file, offset, linkage)
    except Exception as error:
        # On a damaged file pyelftools raises errors of many kinds besides its own.
        raise CheckError(f"{source} is damaged, so relkit cannot tell which libraries it needs") from error
    return linkage


def _bytes_at(file: BinaryIO, offset: int, size: int) -> bytes:
    file.seek(offset)
    return file.read(min(size, MIB))


def _read_elf(file: BinaryIO, linkage: Linkage) -> None:
    from elftools.elf.dynamic import DynamicSegment
    from elftools.elf.elffile import ELFFile
    from elftools.elf.gnuversions import GNUVerNeedSection
    from elftools.elf.segments import InterpSegment

    elf = ELFFile(file)
    linkage.is_64_bit = elf.elfclass == 64
    for segment in elf.iter_segments():
        if isinstance(segment, InterpSegment):
            linkage.loader = segment.get_interp_name()
        elif isinstance(segment, DynamicSegment):
            for tag in segment.iter_tags("DT_NEEDED"):
                linkage.libraries[vars(tag)["needed"]] = []
    for section in elf.iter_sections():
        if isinstance(section, GNUVerNeedSection):
            for library, versions in section.iter_versions():
                linkage.libraries[str(library.name)] = [str(version.name) for version in versions]


def _read_mach_o(file: BinaryIO, start: int, linkage: Linkage) -> None:
    magic, cpu, count, size = struct.unpack("<4sI8xII", _bytes_at(file, start, 24))
    commands = memoryview(_bytes_at(file, start + _MACH_O_HEADER_SIZES[magic], size))
    for _ in range(count):
        kind, length, first = struct.unpack_from("<III", commands)
        if length < 12:
            raise ValueError("a load command of no length")
        if kind in (_LOAD_DYLIB, _REEXPORT_DYLIB):
            linkage.libraries[bytes(commands[first:length]).partition(b"\0")[0].decode()] = []
        elif kind in (_VERSION_MIN_MACOSX, _BUILD_VERSION):
            # LC_BUILD_VERSION has the platform first.
            minor, major = struct.unpack_from("<xBH", commands, 12 if kind == _BUILD_VERSION else 8)
            # Every Mac with Apple's own CPU has macOS 11, so that says nothing of an Intel slice.
            if cpu != _ARM64 or (major, minor) > _FIRST_MACOS_ON_ARM64:
                linkage.oldest_macos = max(linkage.oldest_macos, (major, minor))
        commands = commands[length:]
