"""The smallest headers that make a file ELF, Mach-O or PE."""

import struct

_ELF = {
    "x64": (62, 2),
    "arm64": (183, 2),
    "riscv64": (243, 2),
    "x86": (3, 1),
    "armv7": (40, 1),
    "ppc64": (21, 2),
}
_MACH_O = {"x64": 0x01000007, "arm64": 0x0100000C}
_PE = {"x64": 0x8664, "arm64": 0xAA64, "x86": 0x14C}


def elf(arch, *, osabi=0, loader=None):
    machine, word_class = _ELF[arch]
    ident = b"\x7fELF" + bytes([word_class, 1, 1, osabi]) + bytes(8)
    if word_class == 1:
        return ident + struct.pack("<HHIIIIIHHHHHH", 2, machine, 1, 0, 0, 0, 0, 52, 32, 0, 40, 0, 0)
    header = ident + struct.pack("<HHIQQQIHHHHHH", 2, machine, 1, 0, 64, 0, 0, 64, 56, bool(loader), 64, 0, 0)
    if not loader:
        return header
    path = loader.encode() + b"\0"
    return header + struct.pack("<IIQQQQQQ", 3, 4, 120, 0, 0, len(path), len(path), 1) + path


def mach_o(arch):
    return struct.pack("<8I", 0xFEEDFACF, _MACH_O[arch], 0, 2, 0, 0, 0, 0)


def universal(*arches):
    slices = b"".join(struct.pack(">5I", _MACH_O[arch], 0, 0, 0, 0) for arch in arches)
    return struct.pack(">II", 0xCAFEBABE, len(arches)) + slices


def pe(arch, *, managed=False):
    optional_header = bytes(96 + 14 * 8) + struct.pack("<II", 0x2008 * managed, 72 * managed) + bytes(8)
    return b"MZ" + bytes(58) + struct.pack("<I4sH18x", 64, b"PE\0\0", _PE[arch]) + optional_header


def executable_for(target):
    system, arch = target.split("-")[:2]
    return {"linux": elf, "macos": mach_o, "windows": pe}[system](arch)
