"""What an ELF, Mach-O or PE file was built for, and the refusal of one that cannot run on its target."""

import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from relkit.model.manifest import Libc
from relkit.model.targets import ARCHITECTURES, OPERATING_SYSTEMS, Target
from relkit.system.errors import CheckError
from relkit.system.files import open_regular

_ELF_CPUS = {
    ("EM_X86_64", 64): "x64",
    ("EM_AARCH64", 64): "arm64",
    ("EM_386", 32): "x86",
    ("EM_ARM", 32): "armv7",
    ("EM_RISCV", 64): "riscv64",
}
_ELF_SYSTEMS = ("freebsd", "netbsd", "openbsd", "dragonfly", "solaris", "android")
_MACH_O_CPUS = {0x01000007: "x64", 0x0100000C: "arm64", 7: "x86", 12: "armv7"}
_PE_CPUS = {0x8664: "x64", 0xAA64: "arm64", 0x14C: "x86", 0x1C4: "armv7", 0x5064: "riscv64"}
# A Java class has a universal binary's magic number, with its version, 45 or more, for the count.
_MOST_SLICES = 44


@dataclass(frozen=True)
class Executable:
    os: str
    cpus: tuple[str, ...]
    libc: Libc = "static"
    glibc: tuple[int, ...] = ()


def inspect_for(target: Target, path: Path) -> Executable | None:
    """None for a script, or any other file that names no platform."""
    found = _inspect(path)
    if found is None:
        return None
    # A target that the config defines has names that no file header uses.
    wrong_os = found.os != target.os and target.os in OPERATING_SYSTEMS
    other_cpus = target.arch not in found.cpus
    wrong_cpu = other_cpus and (target.arch in ARCHITECTURES or "x64" in found.cpus or "arm64" in found.cpus)
    if wrong_os or wrong_cpu:
        built_for = f"{found.os}-{'+'.join(found.cpus)}"
        raise CheckError(f"{path} is built for {built_for}, not for {target.name}; check how it is built")
    if target.os == "linux" and found.libc == ("glibc" if target.musl else "musl"):
        fitting = Target.of(target.os, target.arch, musl=not target.musl).name
        raise CheckError(
            f"{path} needs {found.libc}, so it cannot serve {target.name}; its target is {fitting}"
        )
    return found


def _inspect(path: Path) -> Executable | None:
    with open_regular(path) as file:
        magic = file.read(4)
        if not magic:
            raise CheckError(f"{path} is empty")
        try:
            if magic == b"\x7fELF":
                return _elf(file)
            if magic in (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe"):
                return Executable("macos", (_cpu(_MACH_O_CPUS, _number(file, 4, "<I")),))
            if magic in (b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf"):
                return _universal(file, entry_size=20 if magic[3] == 0xBE else 32)
            # MZqF starts a Cosmopolitan binary, which runs on every system.
            return _pe(file) if magic.startswith(b"MZ") and magic != b"MZqF" else None
        except (struct.error, ValueError) as error:
            raise CheckError(f"{path} starts as an executable does, but is cut short or damaged") from error


def _number(file: BinaryIO, offset: int, layout: str) -> int:
    file.seek(offset)
    return int(struct.unpack(layout, file.read(struct.calcsize(layout)))[0])


def _cpu(names: dict[int, str], code: int) -> str:
    return names.get(code, f"cpu{code:#x}")


def _universal(file: BinaryIO, entry_size: int) -> Executable | None:
    count = _number(file, 4, ">I")
    if count > _MOST_SLICES:
        return None
    codes = (_number(file, 8 + index * entry_size, ">I") for index in range(count))
    return Executable("macos", tuple(_cpu(_MACH_O_CPUS, code) for code in codes))


def _pe(file: BinaryIO) -> Executable:
    header = _number(file, 0x3C, "<I")
    if _number(file, header, "<I") != 0x4550:
        raise ValueError("no PE header")
    cpu = _cpu(_PE_CPUS, _number(file, header + 4, "<H"))
    # A .NET program for any CPU calls itself x86; its runtime header, directory 14, gives it away.
    file.seek(header + 24 + 96 + 14 * 8)
    is_managed = cpu == "x86" and any(file.read(4))
    return Executable("windows", ARCHITECTURES if is_managed else (cpu,))


def _elf(file: BinaryIO) -> Executable:
    from elftools.elf.elffile import ELFFile
    from elftools.elf.gnuversions import GNUVerNeedSection
    from elftools.elf.segments import InterpSegment, NoteSegment

    try:
        elf = ELFFile(file)
        loader, marks = "", [str(elf["e_ident"]["EI_OSABI"]).removeprefix("ELFOSABI_")]
        for segment in elf.iter_segments():
            if isinstance(segment, InterpSegment):
                loader = segment.get_interp_name()
            elif isinstance(segment, NoteSegment):
                marks += [str(note["n_name"]) for note in segment.iter_notes()]
        needs = [
            str(need.name)
            for section in elf.iter_sections()
            if isinstance(section, GNUVerNeedSection)
            for _, section_needs in section.iter_versions()
            for need in section_needs
        ]
    except OSError:
        raise
    except Exception as error:
        # On a damaged file pyelftools raises errors of many kinds besides its own.
        raise ValueError(error) from error
    system = next((mark.lower() for mark in marks if mark.lower() in _ELF_SYSTEMS), "linux")
    machine = str(elf["e_machine"])
    cpu = _ELF_CPUS.get((machine, elf.elfclass)) if elf.little_endian else None
    versions = [
        tuple(map(int, need[6:].split("."))) for need in needs if re.fullmatch(r"GLIBC_\d+(\.\d+)+", need)
    ]
    libc: Libc = "musl" if "musl" in loader else "glibc" if loader or versions else "static"
    return Executable(system, (cpu or machine.removeprefix("EM_").lower(),), libc, max(versions, default=()))
