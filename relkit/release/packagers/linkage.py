"""What a pack's executables need of the system that loads them."""

import posixpath
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO

from relkit.release.executables import HEADER_SIZE, inspect_for, looks_executable
from relkit.release.headers import ELF, MACH_O, UNIVERSAL_ENTRY_SIZES, number_at, read_at
from relkit.release.packagers.payload import target_of
from relkit.release.plan import Role
from relkit.release.staged import Pack, StagedFile
from relkit.system.errors import CheckError
from relkit.system.files import open_regular

_MACH_O_HEADER_SIZES = dict(zip(MACH_O, (32, 28), strict=True))
# A universal binary states where each slice starts in 32 or in 64 bits, as the size of its entries tells.
_SLICE_OFFSETS = {20: ">8xI", 32: ">8xQ"}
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
    can_find_data: bool = True
    """False for a program with no search path of its own, since users start it with no LD_LIBRARY_PATH."""


def outside_needs(pack: Pack, *roles: Role) -> list[Linkage]:
    """Describe the executables with these roles, less their need for libraries that the pack holds."""
    shipped = {posixpath.basename(file.path) for file in pack.files("data")}
    linkages = list(_linkages(pack, roles))
    for linkage in linkages:
        for library in list(linkage.libraries):
            # The loader looks for an absolute path nowhere else.
            if (
                linkage.can_find_data
                and not library.startswith("/")
                and posixpath.basename(library) in shipped
            ):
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
                yield _read(opened, file)


def _read(file: BinaryIO, staged: StagedFile) -> Linkage:
    linkage = Linkage(staged.source)
    magic = read_at(file, 0, 4)
    try:
        if magic == ELF:
            linkage.can_find_data = staged.role != "binaries"
            _read_elf(file, linkage)
        elif magic in _MACH_O_HEADER_SIZES:
            _read_mach_o(file, 0, linkage)
        elif entry_size := UNIVERSAL_ENTRY_SIZES.get(magic):
            for index in range(number_at(file, 4, ">I")):
                start = number_at(file, 8 + index * entry_size, _SLICE_OFFSETS[entry_size])
                _read_mach_o(file, start, linkage)
    except Exception as error:
        # On a damaged file pyelftools raises errors of many kinds besides its own.
        raise CheckError(
            f"{staged.source} is damaged, so relkit cannot tell which libraries it needs"
        ) from error
    return linkage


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
            for tag in segment.iter_tags():
                if tag["d_tag"] == "DT_NEEDED":
                    linkage.libraries[vars(tag)["needed"]] = []
                elif tag["d_tag"] in ("DT_RPATH", "DT_RUNPATH"):
                    linkage.can_find_data = True
    for section in elf.iter_sections():
        if isinstance(section, GNUVerNeedSection):
            for library, versions in section.iter_versions():
                linkage.libraries[str(library.name)] = [str(version.name) for version in versions]


def _read_mach_o(file: BinaryIO, start: int, linkage: Linkage) -> None:
    magic, cpu, count, size = struct.unpack("<4sI8xII", read_at(file, start, 24))
    commands = memoryview(read_at(file, start + _MACH_O_HEADER_SIZES[magic], size))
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
