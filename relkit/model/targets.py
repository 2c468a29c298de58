"""The platforms that a release is built for, and their names in other tools."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple


class _CpuNames(NamedTuple):
    rust: str
    go: str
    others: tuple[str, ...] = ()


_CPUS = {
    "x64": _CpuNames("x86_64", "amd64"),
    "arm64": _CpuNames("aarch64", "arm64"),
    "x86": _CpuNames("i686", "386", ("i386", "i586")),
    "armv7": _CpuNames("armv7", "arm", ("armv7l", "thumbv7neon")),
    "armv6": _CpuNames("arm", "arm", ("armv6l",)),
    "armv5": _CpuNames("armv5te", "arm", ("armv5tel",)),
    "riscv64": _CpuNames("riscv64gc", "riscv64"),
    "ppc64le": _CpuNames("powerpc64le", "ppc64le"),
    "ppc64": _CpuNames("powerpc64", "ppc64"),
    "ppc": _CpuNames("powerpc", "ppc"),
    "s390x": _CpuNames("s390x", "s390x"),
    "loongarch64": _CpuNames("loongarch64", "loong64"),
    "mips": _CpuNames("mips", "mips"),
    "mipsel": _CpuNames("mipsel", "mipsle"),
    "mips64": _CpuNames("mips64", "mips64"),
    "mips64el": _CpuNames("mips64el", "mips64le"),
    "sparc64": _CpuNames("sparc64", "sparc64", ("sparcv9",)),
}
ARCHITECTURES = tuple(_CPUS)
ARM_32 = ("armv5", "armv6", "armv7")
UNIVERSAL = "universal"
"""In place of a CPU: a macOS binary that holds both x64 and arm64."""
OPERATING_SYSTEMS = (
    *("linux", "macos", "windows", "android"),
    *("freebsd", "netbsd", "openbsd", "dragonfly", "illumos", "solaris", "aix"),
)

# Plain `arm` is left out, since it means ARMv6 to Rust and, by default, ARMv7 to Go.
_ARCH_BY_SPELLING = {
    spelling: arch
    for arch, cpu in _CPUS.items()
    for spelling in (arch, cpu.rust, cpu.go, *cpu.others)
    if spelling != "arm"
}
_OS_BY_SPELLING = {os: os for os in OPERATING_SYSTEMS} | {"darwin": "macos"}
_RUST_SYSTEMS = {
    "macos": "apple-darwin",
    "windows": "pc-windows-msvc",
    "solaris": "pc-solaris",
    "aix": "ibm-aix",
}
_WINDOWS_VARIANTS = ("gnu", "gnullvm")

_OS_FIRST = re.compile(
    r"(?P<os>[a-z]+)[-/_](arm[/_]v?(?P<goarm>[567])|(?P<arch>\w+))(?P<musl>-musl)?"
    r"(-(?P<variant>gnu|gnullvm|softfloat|i586))?"
)
_RUST_TRIPLE = re.compile(
    r"(?P<arch>\w+)-((unknown|pc|apple|sun|ibm)-(?P<os>[a-z]+)|linux-(?P<android>android)(eabi)?)"
    r"(-(?P<abi>msvc|gnullvm|eabihf|(gnu|musl)(eabi|eabihf|abi64)?))?"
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
    variant: str = ""
    """What sets it apart from the usual build for its platform: gnu, gnullvm, softfloat or i586."""
    is_custom: bool = False
    """Whether the config states its system and CPU."""

    @classmethod
    def of(cls, os: str, arch: str, *, musl: bool = False, variant: str = "") -> "Target":
        """Make the target for one of relkit's names of a system and of a CPU."""
        name = f"{os}-{arch}"
        if musl:
            name += "-musl"
        cpu = _CPUS.get(arch, _CpuNames(arch, arch))
        triple = f"{_rust_cpu(os, arch, variant) or cpu.rust}-{_rust_system(os, arch, musl, variant)}"
        goos = "darwin" if os == "macos" else os
        return cls(name, os, arch, musl, triple, goos, cpu.go, variant)

    @property
    def exe(self) -> str:
        """The ending of a program's name."""
        return ".exe" if self.os == "windows" else ""

    @property
    def goarm(self) -> str:
        """The value of GOARM, which is empty for any CPU but a 32-bit ARM."""
        if self.arch not in ARM_32:
            return ""
        return self.arch.removeprefix("armv")

    def named_by_variant(self) -> "Target":
        """Return the target with its variant in its name, as in windows-x64-gnu."""
        if not self.variant or self.name.endswith(f"-{self.variant}"):
            return self
        return replace(self, name=f"{self.name}-{self.variant}")


def known_target(spelling: str) -> Target | None:
    """Return the target that relkit's name, Go's `os/arch` or a Rust triple stands for."""
    spelling = spelling.lower()
    if triple := _RUST_TRIPLE.fullmatch(spelling):
        return _from_triple(triple)
    if words := _OS_FIRST.fullmatch(spelling):
        return _from_os_and_arch(words)
    return None


def find_target(spelling: str, targets: Sequence[Target]) -> Target | None:
    """Return the one among a project's targets that a name means, in any spelling."""
    for target in targets:
        if target.name == spelling:
            return target
    meant = known_target(spelling)
    if meant is None:
        return None
    platform = (meant.os, meant.arch, meant.musl)
    alike = [target for target in targets if (target.os, target.arch, target.musl) == platform]
    alike = [target for target in alike if not target.is_custom]
    if len(alike) == 1:
        return alike[0]
    return next((target for target in alike if target.variant == meant.variant), None)


def _from_triple(triple: re.Match[str]) -> Target | None:
    os = _OS_BY_SPELLING.get(triple["os"] or triple["android"])
    arch = _arch_for(os, triple["arch"], plain_arm="armv6")
    abi = triple["abi"] or ""
    musl = abi.startswith("musl")
    if not os or not arch or (musl and os != "linux"):
        return None
    words = [triple["arch"], abi]
    if abi.endswith("eabi"):
        words.append("softfloat")
    variant = next((word for word in words if word in _variants_of(os, arch)), "")
    return replace(Target.of(os, arch, musl=musl, variant=variant), triple=triple[0])


def _from_os_and_arch(words: re.Match[str]) -> Target | None:
    os = _OS_BY_SPELLING.get(words["os"])
    arch = _arch_for(os, words["arch"] or f"armv{words['goarm']}", plain_arm="armv7")
    musl, variant = bool(words["musl"]), words["variant"] or ""
    if not os or not arch or (musl and os != "linux") or variant not in ("", *_variants_of(os, arch)):
        return None
    return Target.of(os, arch, musl=musl, variant=variant).named_by_variant()


def _arch_for(os: str | None, spelling: str, plain_arm: str) -> str | None:
    if spelling == "arm":
        return plain_arm
    if os == "macos" and spelling in (UNIVERSAL, "universal2", "all"):
        return UNIVERSAL
    return _ARCH_BY_SPELLING.get(spelling)


def _variants_of(os: str, arch: str) -> tuple[str, ...]:
    if os == "windows":
        return _WINDOWS_VARIANTS
    if os == "linux" and arch in ("armv6", "armv7"):
        return ("softfloat",)
    if arch == "x86":
        return ("i586",)
    return ()


def _rust_cpu(os: str, arch: str, variant: str) -> str | None:
    """Return Rust's word for a CPU where it is not the usual one."""
    if variant == "i586":
        return variant
    if arch == "armv6" and os not in ("linux", "android"):
        return arch
    if (os, arch) == ("android", "riscv64"):
        return arch
    return None


def _rust_system(os: str, arch: str, musl: bool, variant: str) -> str:
    if os == "linux":
        libc = "musl" if musl else "gnu"
        return f"unknown-linux-{libc}{_rust_linux_abi(arch, variant)}"
    if os == "android":
        return "linux-androideabi" if arch in ARM_32 else "linux-android"
    if os == "netbsd" and arch in ARM_32:
        return "unknown-netbsd-eabihf"
    if os == "windows" and variant:
        return f"pc-windows-{variant}"
    return _RUST_SYSTEMS.get(os, f"unknown-{os}")


def _rust_linux_abi(arch: str, variant: str) -> str:
    if arch == "armv5" or variant == "softfloat":
        return "eabi"
    if arch in ARM_32:
        return "eabihf"
    if arch.startswith("mips64"):
        return "abi64"
    return ""
