"""The smallest headers that make a file ELF, Mach-O or PE."""

import struct

# The machine, the word size (1 for 32 bits, 2 for 64) and the byte order.
_ELF = {
    "x64": (62, 2, "<"),
    "arm64": (183, 2, "<"),
    "riscv64": (243, 2, "<"),
    "x86": (3, 1, "<"),
    "armv7": (40, 1, "<"),
    "ppc64le": (21, 2, "<"),
    "ppc64": (21, 2, ">"),
    "ppc": (20, 1, ">"),
    "s390x": (22, 2, ">"),
    "loongarch64": (258, 2, "<"),
    "mips": (8, 1, ">"),
    "mipsel": (8, 1, "<"),
    "mips64": (8, 2, ">"),
    "mips64el": (8, 2, "<"),
    "sparc64": (43, 2, ">"),
}
_MACH_O = {"x64": 0x01000007, "arm64": 0x0100000C}
_PE = {"x64": 0x8664, "arm64": 0xAA64, "x86": 0x14C}


def elf(arch, *, osabi=0, loader=None):
    machine, word_class, order = _ELF[arch]
    ident = b"\x7fELF" + bytes([word_class, 1 + (order == ">"), 1, osabi]) + bytes(8)
    if word_class == 1:
        return ident + struct.pack(f"{order}HHIIIIIHHHHHH", 2, machine, 1, 0, 0, 0, 0, 52, 32, 0, 40, 0, 0)
    fields = (2, machine, 1, 0, 64, 0, 0, 64, 56, bool(loader), 64, 0, 0)
    header = ident + struct.pack(f"{order}HHIQQQIHHHHHH", *fields)
    if not loader:
        return header
    path = loader.encode() + b"\0"
    return header + struct.pack(f"{order}IIQQQQQQ", 3, 4, 120, 0, 0, len(path), len(path), 1) + path


def arm_elf(*, cpu_arch=None, goarm=None):
    """A 32-bit ARM file that states its generation as a C or Rust compiler does, or as Go does."""
    name, kind, data = b".go.buildinfo", 1, f"\nbuild\tGOARM={goarm}\n".encode()
    if cpu_arch is not None:
        name, kind = b".ARM.attributes", 0x70000003
        data = b"A" + struct.pack("<I", 17) + b"aeabi\0" + struct.pack("<BIBB", 1, 7, 6, cpu_arch)
    names = b"\0" + name + b"\0"
    sections = [(0, 0, 0, 0), (0, 3, 172, len(names)), (1, kind, 172 + len(names), len(data))]
    table = b"".join(struct.pack("<II8xII16x", *section) for section in sections)
    header = elf("armv7")[:32] + struct.pack("<IIHHHHHH", 52, 0, 52, 32, 0, 40, 3, 1)
    return header + table + names + data


def signable_pe(code=b"code"):
    """An x64 PE file that is whole enough for osslsigncode."""
    header = b"MZ" + bytes(58) + struct.pack("<I4sHH12xHH", 64, b"PE\0\0", _PE["x64"], 0, 240, 0x22)
    optional_header = struct.pack("<H58xI44xI", 0x20B, 512, 16) + bytes(128)
    return (header + optional_header).ljust(512, b"\0") + code


def signable_mach_o(code=b"code", *, cms=None):
    """An arm64 Mach-O file. With `cms` it has a signature, which is ad hoc if that is empty."""
    body, signature, signature_command = code, b"", b""
    if cms is not None:
        body += bytes(-len(code) % 16)
        blob = struct.pack(">II", 0xFADE0B01, 8 + len(cms)) + cms
        signature = struct.pack(">5I", 0xFADE0CC0, 20 + len(blob), 1, 0x10000, 20) + blob
        signature_command = struct.pack("<4I", 0x1D, 16, 256 + len(body), len(signature))
    size = len(body + signature)
    commands = struct.pack("<II16s4Q16x", 0x19, 72, b"__LINKEDIT", 0, size, 256, size) + signature_command
    header = struct.pack("<8I", 0xFEEDFACF, _MACH_O["arm64"], 0, 2, 1 + bool(signature), len(commands), 0, 0)
    return (header + commands).ljust(256, b"\0") + body + signature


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
