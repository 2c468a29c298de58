"""What a program was built for and by, and the refusal of one that cannot run on its target."""

import codecs
import re
import struct
from dataclasses import dataclass
from pathlib import Path
from typing import IO, TYPE_CHECKING, BinaryIO

from relkit.model.targets import ARCHITECTURES, OPERATING_SYSTEMS, Target
from relkit.system.errors import CheckError
from relkit.system.files import KIB, open_regular

if TYPE_CHECKING:
    from elftools.elf.elffile import ELFFile

HEADER_SIZE = KIB

_ELF = b"\x7fELF"
_MACH_O = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe")
_UNIVERSAL_ENTRY_SIZES = {b"\xca\xfe\xba\xbe": 20, b"\xca\xfe\xba\xbf": 32}
# A Cosmopolitan binary runs on every system.
_COSMOPOLITAN = (b"MZqFpD=", b"jartsr=")
_WINDOWS_SCRIPT_ENDINGS = (".cmd", ".bat", ".ps1", ".vbs", ".js", ".wsf")
_WEB_PAGE = re.compile(rb"\s*<(!doctype|html|head|body)", re.IGNORECASE)

_ELF_CPUS = {
    ("EM_X86_64", 64): "x64",
    ("EM_AARCH64", 64): "arm64",
    ("EM_386", 32): "x86",
    ("EM_ARM", 32): "armv7",
    ("EM_RISCV", 64): "riscv64",
    ("EM_PPC64", 64): "ppc64le",
}
_ELF_SYSTEMS = ("freebsd", "netbsd", "openbsd", "dragonfly", "solaris", "android")
_MACH_O_CPUS = {0x01000007: "x64", 0x0100000C: "arm64", 7: "x86", 12: "armv7"}
_MACH_O_OBJECT = 1
_PE_CPUS = {0x8664: "x64", 0xAA64: "arm64", 0x14C: "x86", 0x1C4: "armv7", 0x5064: "riscv64"}
# A Java class has a universal binary's magic number, with its version, 45 or more, for the count.
_MOST_SLICES = 44

# Since Go 1.18, a header of 32 bytes and a length come before the version.
_GO_BUILD_INFO = re.compile(rb"\xff Go buildinf:.{18}(.)(go[ -~]+)", re.DOTALL)
# The linker keeps the mark of every compiler that had a part. C's is there for the start-up code too.
_COMPILER_MARKS = (rb"rustc version [ -~]+", rb"[ -~]*clang version [ -~]+", rb"GCC: [ -~]+")
_SEARCHED_FOR_COMPILER = 64 * KIB
_LONGEST_COMPILER = 200


@dataclass(frozen=True)
class Executable:
    """What the headers of an ELF, Mach-O or PE file say."""

    os: str
    cpus: tuple[str, ...]
    libc: str = "static"
    glibc: tuple[int, ...] = ()
    compiler: str | None = None


def looks_executable(header: bytes) -> bool:
    """Tell from its first bytes whether a file is a script or an executable."""
    if header.startswith(b"MZ"):
        return b"\0" in header
    if header[:4] in _UNIVERSAL_ENTRY_SIZES:
        return int.from_bytes(header[4:8]) <= _MOST_SLICES
    # `#![` starts a file of Rust.
    return header.startswith((_ELF, *_MACH_O, *_COSMOPOLITAN, b"#!")) and not header.startswith(b"#![")


def inspect_for(target: Target, path: Path, source: str) -> Executable | None:
    """Refuse a file that is neither an executable for the target nor a script. Return None for a script."""
    with open_regular(path) as file:
        header = file.read(HEADER_SIZE)
        try:
            executable = _read_executable(file, header)
        except (struct.error, ValueError) as error:
            raise CheckError(
                f"{source} starts as an executable does, but is cut short, damaged or not linked"
            ) from error
    if executable is None:
        _require_script(target, header, source)
    else:
        _require_platform(target, executable, source)
    return executable


def _require_script(target: Target, header: bytes, source: str) -> None:
    if not header:
        raise CheckError(f"{source} is empty")
    if header.startswith(_COSMOPOLITAN):
        return
    text = header.removeprefix(codecs.BOM_UTF8)
    if _WEB_PAGE.match(text):
        raise CheckError(f"{source} is a web page, not a program; did a download fail?")
    if text.startswith(b"#!"):
        is_damaged = text != header or text.partition(b"\n")[0].endswith(b"\r")
        if is_damaged and target.os != "windows":
            raise CheckError(
                f"{source} would not start on {target.name}; save it with LF line ends and no byte order mark"
            )
        return
    if target.os == "windows" and source.lower().endswith(_WINDOWS_SCRIPT_ENDINGS):
        return
    # A system that the config defines may have a format of its own, such as WebAssembly.
    if target.os not in OPERATING_SYSTEMS and b"\0" in header:
        return
    raise CheckError(
        f"{source} is neither an executable for {target.name} nor a script that starts with #!; "
        "check how it is built, or list it under include if it is no program"
    )


def _require_platform(target: Target, executable: Executable, source: str) -> None:
    # A target that the config defines has names that no file header uses.
    is_wrong_os = target.os in OPERATING_SYSTEMS and executable.os != target.os
    is_for_build_machine = "x64" in executable.cpus or "arm64" in executable.cpus
    can_tell_cpu = target.arch in ARCHITECTURES or is_for_build_machine
    if is_wrong_os or (can_tell_cpu and target.arch not in executable.cpus):
        built_for = f"{executable.os}-{'+'.join(executable.cpus)}"
        raise CheckError(f"{source} is built for {built_for}, not for {target.name}; check how it is built")
    other_libc = "glibc" if target.musl else "musl"
    if target.os == "linux" and executable.libc == other_libc:
        fitting = Target.of(target.os, target.arch, musl=not target.musl).name
        raise CheckError(
            f"{source} needs {other_libc}, so it cannot serve {target.name}; its target is {fitting}"
        )


def _read_executable(file: BinaryIO, header: bytes) -> Executable | None:
    if header.startswith(_ELF):
        return _read_elf(file)
    if header.startswith(_MACH_O):
        return _read_mach_o(file)
    if header[:4] in _UNIVERSAL_ENTRY_SIZES:
        return _read_universal(file, _UNIVERSAL_ENTRY_SIZES[header[:4]])
    if header.startswith(b"MZ") and not header.startswith(_COSMOPOLITAN):
        return _read_pe(file)
    return None


def _number(file: BinaryIO, offset: int, layout: str) -> int:
    file.seek(offset)
    return int(struct.unpack(layout, file.read(struct.calcsize(layout)))[0])


def _window(file: IO[bytes], offset: int, size: int = _SEARCHED_FOR_COMPILER) -> bytes:
    file.seek(offset)
    return file.read(min(size, _SEARCHED_FOR_COMPILER))


def _cpu(names: dict[int, str], code: int) -> str:
    return names.get(code, f"cpu{code:#x}")


def _go_version(data: bytes) -> str | None:
    if match := _GO_BUILD_INFO.search(data):
        return match[2][: min(ord(match[1]), _LONGEST_COMPILER)].decode()
    return None


def _read_mach_o(file: BinaryIO) -> Executable:
    if _number(file, 12, "<I") == _MACH_O_OBJECT:
        raise ValueError("an object file")
    compiler = None
    # In a section's header, the offset of its data is 48 bytes past its name.
    section = _window(file, 0, _number(file, 20, "<I")).find(b"__go_buildinfo\0")
    if section >= 0:
        compiler = _go_version(_window(file, _number(file, section + 48, "<I")))
    return Executable("macos", (_cpu(_MACH_O_CPUS, _number(file, 4, "<I")),), compiler=compiler)


def _read_universal(file: BinaryIO, entry_size: int) -> Executable | None:
    count = _number(file, 4, ">I")
    if count > _MOST_SLICES:
        return None
    codes = (_number(file, 8 + index * entry_size, ">I") for index in range(count))
    return Executable("macos", tuple(_cpu(_MACH_O_CPUS, code) for code in codes))


def _read_pe(file: BinaryIO) -> Executable:
    header = _number(file, 0x3C, "<I")
    if _number(file, header, "<I") != 0x4550:
        raise ValueError("no PE header")
    cpu = _cpu(_PE_CPUS, _number(file, header + 4, "<H"))
    # A .NET program for any CPU calls itself x86; its runtime header, directory 14, gives it away.
    if cpu == "x86" and any(_window(file, header + 24 + 96 + 14 * 8, 4)):
        return Executable("windows", ARCHITECTURES)
    compiler = None
    sections = header + 24 + _number(file, header + 20, "<H")
    # A section's header takes 40 bytes, and has the offset of its data at 20.
    data_section = _window(file, sections, 40 * _number(file, header + 6, "<H")).find(b".data\0")
    if data_section >= 0:
        compiler = _go_version(_window(file, _number(file, sections + data_section + 20, "<I")))
    return Executable("windows", (cpu,), compiler=compiler)


def _read_elf(file: BinaryIO) -> Executable:
    from elftools.elf.elffile import ELFFile

    try:
        elf = ELFFile(file)
        if elf["e_type"] not in ("ET_EXEC", "ET_DYN"):
            raise ValueError("an object file")
        system, loader = _elf_system_and_loader(elf)
        glibc, compiler = _elf_glibc_and_compiler(elf)
    except Exception as error:
        # On a damaged file pyelftools raises errors of many kinds besides its own.
        raise ValueError(error) from error
    machine = str(elf["e_machine"])
    cpu = machine.removeprefix("EM_").lower()
    if elf.little_endian:
        cpu = _ELF_CPUS.get((machine, elf.elfclass), cpu)
    libc = "static"
    if "musl" in loader:
        libc = "musl"
    elif loader or glibc:
        libc = "glibc"
    return Executable(system, (cpu,), libc, glibc, compiler)


def _elf_system_and_loader(elf: "ELFFile") -> tuple[str, str]:
    from elftools.elf.segments import InterpSegment, NoteSegment

    loader = ""
    marks = [str(elf["e_ident"]["EI_OSABI"]).removeprefix("ELFOSABI_")]
    for segment in elf.iter_segments():
        if segment["p_type"] == "PT_LOAD" and segment["p_offset"] + segment["p_filesz"] > elf.stream_len:
            raise ValueError("cut short")
        if isinstance(segment, InterpSegment):
            loader = segment.get_interp_name()
        elif isinstance(segment, NoteSegment):
            marks += [str(note["n_name"]) for note in segment.iter_notes()]
    systems = [mark.lower() for mark in marks if mark.lower() in _ELF_SYSTEMS]
    return next(iter(systems), "linux"), loader


def _elf_glibc_and_compiler(elf: "ELFFile") -> tuple[tuple[int, ...], str | None]:
    from elftools.elf.gnuversions import GNUVerNeedSection

    needs: list[str] = []
    marks = b""
    for section in elf.iter_sections():
        if isinstance(section, GNUVerNeedSection):
            for _, library_needs in section.iter_versions():
                needs += [str(need.name) for need in library_needs]
        elif section.name in (".go.buildinfo", ".comment"):
            marks += _window(elf.stream, section["sh_offset"], section["sh_size"]) + b"\0"
    versions = [need.removeprefix("GLIBC_") for need in needs if re.fullmatch(r"GLIBC_\d+(\.\d+)+", need)]
    glibc = max((tuple(map(int, version.split("."))) for version in versions), default=())
    return glibc, _go_version(marks) or _commented_compiler(marks)


def _commented_compiler(comment: bytes) -> str | None:
    for mark in _COMPILER_MARKS:
        for line in comment.split(b"\0"):
            if re.fullmatch(mark, line[:_LONGEST_COMPILER]):
                return line[:_LONGEST_COMPILER].decode()
    return None
