"""Reads what an ELF, Mach-O, PE or XCOFF file was built for, and by which compiler."""

import re
import struct
from dataclasses import dataclass, replace
from typing import IO, TYPE_CHECKING

from relkit.model.targets import ARCHITECTURES
from relkit.release.pyinstaller import bundled_libraries
from relkit.system.files import KIB, MIB

if TYPE_CHECKING:
    from elftools.elf.elffile import ELFFile

ELF = b"\x7fELF"
MACH_O = (b"\xcf\xfa\xed\xfe", b"\xce\xfa\xed\xfe")
UNIVERSAL_ENTRY_SIZES = {b"\xca\xfe\xba\xbe": 20, b"\xca\xfe\xba\xbf": 32}
# A Java class has a universal binary's magic number, with its version, 45 or more, for the count.
MOST_SLICES = 44
# A Cosmopolitan binary runs on every system.
COSMOPOLITAN = (b"MZqFpD=", b"jartsr=")
ANY_ARM = "arm"
"""The CPU of a 32-bit ARM binary that does not say which generation it needs."""

_XCOFF_CPUS = {b"\x01\xf7": "ppc64", b"\x01\xdf": "ppc"}
# By machine, word size, and whether it is little-endian.
_ELF_CPUS = {
    ("EM_X86_64", 64, True): "x64",
    ("EM_AARCH64", 64, True): "arm64",
    ("EM_386", 32, True): "x86",
    ("EM_ARM", 32, True): ANY_ARM,
    ("EM_RISCV", 64, True): "riscv64",
    ("EM_PPC64", 64, True): "ppc64le",
    ("EM_PPC64", 64, False): "ppc64",
    ("EM_PPC", 32, False): "ppc",
    ("EM_S390", 64, False): "s390x",
    ("EM_LOONGARCH", 64, True): "loongarch64",
    ("EM_MIPS", 32, False): "mips",
    ("EM_MIPS", 32, True): "mipsel",
    ("EM_MIPS", 64, False): "mips64",
    ("EM_MIPS", 64, True): "mips64el",
    ("EM_SPARCV9", 64, False): "sparc64",
}
# By ARM's Tag_CPU_arch: 1 to 5 are ARMv4 and ARMv5, 8 is ARMv6T2, and all from 10 on need ARMv7.
_ARM_GENERATIONS = dict.fromkeys(range(6), "armv5") | dict.fromkeys((6, 7, 9), "armv6")
_ELF_SYSTEMS = ("freebsd", "netbsd", "openbsd", "dragonfly", "solaris", "android")
_SYSTEM_BY_LOADER = {
    "/system/bin/linker": "android",
    "/system/bin/linker64": "android",
    "/usr/libexec/ld-elf.so.2": "dragonfly",
    "/lib/amd64/ld.so.1": "solaris",
    "/usr/lib/amd64/ld.so.1": "solaris",
    "/usr/lib/sparcv9/ld.so.1": "solaris",
}
_MACH_O_CPUS = {0x01000007: "x64", 0x0100000C: "arm64", 7: "x86", 12: "armv7"}
_MACH_O_OBJECT = 1
_PE_CPUS = {0x8664: "x64", 0xAA64: "arm64", 0x14C: "x86", 0x1C4: "armv7", 0x5064: "riscv64"}

# Since Go 1.18, a header of 32 bytes and a length come before the version.
_GO_BUILD_INFO = re.compile(rb"\xff Go buildinf:.{18}(.)(go[ -~]+)", re.DOTALL)
_GO_SETTING = re.compile(rb"\nbuild\t(GOOS|GOARM)=([a-z0-9]+)")
# The linker keeps the mark of every compiler that had a part. C's is there for the start-up code too.
_COMPILER_MARKS = (rb"rustc version [ -~]+", rb"[ -~]*clang version [ -~]+", rb"GCC: [ -~]+")
_LONGEST_COMPILER = 200
# A binary with packed relocations asks for this in place of the version that first read them.
_GLIBC_FEATURES = {"GLIBC_ABI_DT_RELR": "GLIBC_2.36"}


@dataclass(frozen=True)
class Executable:
    """What the headers of a program or a library say."""

    os: str
    cpus: tuple[str, ...]
    libc: str = "static"
    glibc: tuple[int, ...] = ()
    compiler: str | None = None


def read_executable(file: IO[bytes]) -> Executable | None:
    """Describe a program or library, or return None for any other file. Raises ValueError if damaged."""
    start = read_at(file, 0, 8)
    try:
        if start.startswith(ELF):
            return _read_elf(file)
        if start.startswith(MACH_O):
            return _read_mach_o(file)
        if start[:4] in UNIVERSAL_ENTRY_SIZES:
            return _read_universal(file, UNIVERSAL_ENTRY_SIZES[start[:4]])
        if start.startswith(b"MZ") and not start.startswith(COSMOPOLITAN):
            return _read_pe(file)
    except struct.error as error:
        raise ValueError("cut short") from error
    if start[:2] in _XCOFF_CPUS:
        return Executable("aix", (_XCOFF_CPUS[start[:2]],))
    return None


def number_at(file: IO[bytes], offset: int, layout: str) -> int:
    """Read one number. Raises struct.error past the end of the file."""
    return int(struct.unpack(layout, read_at(file, offset, struct.calcsize(layout)))[0])


def read_at(file: IO[bytes], offset: int, size: int) -> bytes:
    """Read part of a file's headers: at most 1 MiB, whatever size the file itself states."""
    file.seek(offset)
    return file.read(min(size, MIB))


def _cpu(names: dict[int, str], code: int) -> str:
    return names.get(code, f"cpu{code:#x}")


def _go_version(data: bytes) -> str | None:
    if match := _GO_BUILD_INFO.search(data):
        return match[2][: min(ord(match[1]), _LONGEST_COMPILER)].decode()
    return None


def _read_mach_o(file: IO[bytes]) -> Executable:
    if number_at(file, 12, "<I") == _MACH_O_OBJECT:
        raise ValueError("an object file")
    compiler = None
    # In a section's header, the offset of its data is 48 bytes past its name.
    section = read_at(file, 0, number_at(file, 20, "<I")).find(b"__go_buildinfo\0")
    if section >= 0:
        compiler = _go_version(read_at(file, number_at(file, section + 48, "<I"), KIB))
    return Executable("macos", (_cpu(_MACH_O_CPUS, number_at(file, 4, "<I")),), compiler=compiler)


def _read_universal(file: IO[bytes], entry_size: int) -> Executable | None:
    count = number_at(file, 4, ">I")
    if count > MOST_SLICES:
        return None
    codes = (number_at(file, 8 + index * entry_size, ">I") for index in range(count))
    return Executable("macos", tuple(_cpu(_MACH_O_CPUS, code) for code in codes))


def _read_pe(file: IO[bytes]) -> Executable:
    header = number_at(file, 0x3C, "<I")
    if number_at(file, header, "<I") != 0x4550:
        raise ValueError("no PE header")
    cpu = _cpu(_PE_CPUS, number_at(file, header + 4, "<H"))
    # A .NET program for any CPU calls itself x86; its runtime header, directory 14, gives it away.
    if cpu == "x86" and any(read_at(file, header + 24 + 96 + 14 * 8, 4)):
        return Executable("windows", ARCHITECTURES)
    compiler = None
    sections = header + 24 + number_at(file, header + 20, "<H")
    # A section's header takes 40 bytes, and has the offset of its data at 20.
    data_section = read_at(file, sections, 40 * number_at(file, header + 6, "<H")).find(b".data\0")
    if data_section >= 0:
        compiler = _go_version(read_at(file, number_at(file, sections + data_section + 20, "<I"), 64 * KIB))
    return Executable("windows", (cpu,), compiler=compiler)


def _read_elf(file: IO[bytes]) -> Executable:
    from elftools.elf.elffile import ELFFile

    try:
        elf = ELFFile(file)
        if elf["e_type"] not in ("ET_EXEC", "ET_DYN"):
            raise ValueError("an object file")
        executable = _describe_elf(elf)
        # PyInstaller's own code runs on any glibc, but the Python that it unpacks does not.
        if bundle := elf.get_section_by_name("pydata"):
            libraries = bundled_libraries(file, bundle["sh_offset"] + bundle["sh_size"])
            needs = [_glibc_need(ELFFile(library)) for library in libraries if read_at(library, 0, 4) == ELF]
            executable = replace(executable, glibc=max([executable.glibc, *needs]))
    except Exception as error:
        # On a damaged file pyelftools raises errors of many kinds besides its own.
        raise ValueError(error) from error
    return executable


def _describe_elf(elf: "ELFFile") -> Executable:
    system, loader = _elf_system_and_loader(elf)
    go_build = _section_data(elf, ".go.buildinfo")
    go_settings = {name.decode(): value.decode() for name, value in _GO_SETTING.findall(go_build)}
    glibc = _glibc_need(elf)
    libc = "static"
    if "musl" in loader:
        libc = "musl"
    elif loader or glibc:
        libc = "glibc"
    cpu = _elf_cpu(elf, go_settings.get("GOARM"))
    compiler = _go_version(go_build) or _commented_compiler(_section_data(elf, ".comment"))
    return Executable(go_settings.get("GOOS", system), (cpu,), libc, glibc, compiler)


def _section_data(elf: "ELFFile", name: str) -> bytes:
    section = elf.get_section_by_name(name)
    if section is None:
        return b""
    return read_at(elf.stream, section["sh_offset"], section["sh_size"])


def _elf_cpu(elf: "ELFFile", goarm: str | None) -> str:
    from elftools.elf.sections import ARMAttributesSection

    machine = str(elf["e_machine"])
    unknown = f"{machine.removeprefix('EM_').lower()}/{elf.elfclass}"
    cpu = _ELF_CPUS.get((machine, elf.elfclass, elf.little_endian), unknown)
    if cpu != ANY_ARM:
        return cpu
    if goarm:
        return f"armv{goarm}"
    attributes = elf.get_section_by_name(".ARM.attributes")
    if isinstance(attributes, ARMAttributesSection):
        for vendor in attributes.iter_subsections("aeabi"):
            for scope in vendor.iter_subsubsections():
                for attribute in scope.iter_attributes("TAG_CPU_ARCH"):
                    return _ARM_GENERATIONS.get(attribute.value, "armv7")
    return ANY_ARM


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
    for mark in map(str.lower, marks):
        if mark in _ELF_SYSTEMS:
            return mark, loader
    return _SYSTEM_BY_LOADER.get(loader, "linux"), loader


def _glibc_need(elf: "ELFFile") -> tuple[int, ...]:
    from elftools.elf.gnuversions import GNUVerNeedSection

    needs: list[str] = []
    for section in elf.iter_sections():
        if isinstance(section, GNUVerNeedSection):
            for _, library_needs in section.iter_versions():
                needs += [_GLIBC_FEATURES.get(str(need.name), str(need.name)) for need in library_needs]
    versions = [need.removeprefix("GLIBC_") for need in needs if re.fullmatch(r"GLIBC_\d+(\.\d+)+", need)]
    return max((tuple(map(int, version.split("."))) for version in versions), default=())


def _commented_compiler(comment: bytes) -> str | None:
    for mark in _COMPILER_MARKS:
        for line in comment.split(b"\0"):
            if re.fullmatch(mark, line[:_LONGEST_COMPILER]):
                return line[:_LONGEST_COMPILER].decode()
    return None
