"""The platforms that a release is built for, and their names in other tools."""

import re
from dataclasses import dataclass, replace

OPERATING_SYSTEMS = ("linux", "macos", "windows", "freebsd")
ARCHITECTURES = ("x64", "arm64", "x86", "armv7", "riscv64")

_RUST_ARCH = {"x64": "x86_64", "arm64": "aarch64", "x86": "i686", "armv7": "armv7", "riscv64": "riscv64gc"}
_GO_ARCH = {"x64": "amd64", "arm64": "arm64", "x86": "386", "armv7": "arm", "riscv64": "riscv64"}
_ARCH_BY_SPELLING = {
    spelling: arch for arch in ARCHITECTURES for spelling in (arch, _RUST_ARCH[arch], _GO_ARCH[arch])
} | {"i386": "x86", "armv7l": "armv7"}
_OS_BY_SPELLING = {os: os for os in OPERATING_SYSTEMS} | {"darwin": "macos"}

_OS_FIRST = re.compile(r"(?P<os>[a-z]+)[-/_](?P<arch>\w+)(-(?P<abi>musl))?")
_RUST_TRIPLE = re.compile(
    r"(?P<arch>\w+)-(unknown|pc|apple)-(?P<os>[a-z]+)(-(?P<abi>msvc|gnullvm|(gnu|musl)(eabihf)?))?"
)


@dataclass(frozen=True)
class Target:
    """A platform, with its names in relkit, Rust and Go."""

    name: str
    os: str
    arch: str
    musl: bool
    triple: str
    goos: str
    goarch: str

    @classmethod
    def of(cls, os: str, arch: str, *, musl: bool = False) -> "Target":
        """Make the target for one of relkit's names of a system and of a CPU."""
        name = f"{os}-{arch}-musl" if musl else f"{os}-{arch}"
        goos = "darwin" if os == "macos" else os
        return cls(name, os, arch, musl, _triple(os, arch, musl), goos, _GO_ARCH.get(arch, arch))

    @property
    def exe(self) -> str:
        """The ending of a program's name."""
        return ".exe" if self.os == "windows" else ""


def known_target(spelling: str) -> Target | None:
    """Return the target that relkit's name, Go's `os/arch` or a Rust triple stands for."""
    spelling = spelling.lower()
    triple = _RUST_TRIPLE.fullmatch(spelling)
    match = triple or _OS_FIRST.fullmatch(spelling)
    if not match:
        return None
    os, arch = _OS_BY_SPELLING.get(match["os"]), _ARCH_BY_SPELLING.get(match["arch"])
    musl = (match["abi"] or "").startswith("musl")
    if not os or not arch or (musl and os != "linux"):
        return None
    target = Target.of(os, arch, musl=musl)
    if triple:
        return replace(target, triple=spelling)
    return target


def canonical_name(spelling: str) -> str:
    """Return relkit's name for a target, or the spelling itself for one that relkit does not know."""
    if target := known_target(spelling):
        return target.name
    return spelling


def _triple(os: str, arch: str, musl: bool) -> str:
    abi = "musl" if musl else "gnu"
    if arch == "armv7":
        abi += "eabihf"
    system = {"linux": f"unknown-linux-{abi}", "macos": "apple-darwin", "windows": "pc-windows-msvc"}
    return f"{_RUST_ARCH.get(arch, arch)}-{system.get(os, f'unknown-{os}')}"
