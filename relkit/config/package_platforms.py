"""What each package format calls a target. A target that a format has no name for gets no package."""

from typing import NamedTuple

from relkit.model.targets import UNIVERSAL, Target


class _Cpu(NamedTuple):
    deb: str | None
    rpm: str | None
    npm: str | None
    """As Node's `process.arch` has it."""
    pypi: str | None
    """On Linux, and only where PyPI takes the tag."""
    image: str | None


_CPUS = {
    "x64": _Cpu("amd64", "x86_64", "x64", "x86_64", "amd64"),
    "arm64": _Cpu("arm64", "aarch64", "arm64", "aarch64", "arm64"),
    "x86": _Cpu("i386", "i686", "ia32", "i686", "386"),
    "armv7": _Cpu("armhf", "armv7hl", "arm", "armv7l", "arm/v7"),
    # Raspberry Pi OS calls its ARMv6 port armhf.
    "armv6": _Cpu("armhf", "armv6hl", "arm", "armv6l", "arm/v6"),
    "armv5": _Cpu("armel", "armv5tel", "arm", None, "arm/v5"),
    "riscv64": _Cpu("riscv64", "riscv64", "riscv64", "riscv64", "riscv64"),
    "s390x": _Cpu("s390x", "s390x", "s390x", "s390x", "s390x"),
    "ppc64le": _Cpu("ppc64el", "ppc64le", "ppc64", "ppc64le", "ppc64le"),
    "ppc64": _Cpu("ppc64", "ppc64", "ppc64", "ppc64", "ppc64"),
    "ppc": _Cpu("powerpc", "ppc", "ppc", None, None),
    "loongarch64": _Cpu("loong64", "loongarch64", "loong64", None, "loong64"),
    "mips": _Cpu("mips", "mips", "mips", None, "mips"),
    "mipsel": _Cpu("mipsel", "mipsel", "mipsel", None, "mipsle"),
    "mips64": _Cpu("mips64", "mips64", None, None, "mips64"),
    "mips64el": _Cpu("mips64el", "mips64el", "mips64el", None, "mips64le"),
    "sparc64": _Cpu("sparc64", "sparc64", None, None, None),
}
_VARIANTS = {
    ("armv7", "softfloat"): _Cpu("armel", "armv7l", "arm", None, "arm/v7"),
    ("armv6", "softfloat"): _Cpu("armel", "armv6l", "arm", None, "arm/v6"),
    ("x86", "i586"): _Cpu("i386", "i586", "ia32", "i686", "386"),
}
_UNKNOWN_CPU = _Cpu(None, None, None, None, None)

_NPM_SYSTEMS = {
    "linux": "linux",
    "macos": "darwin",
    "windows": "win32",
    "freebsd": "freebsd",
    "openbsd": "openbsd",
    "netbsd": "netbsd",
    "android": "android",
    "aix": "aix",
    "illumos": "sunos",
    "solaris": "sunos",
}
_WHEEL_CPUS = {
    "macos": {"x64": "x86_64", "arm64": "arm64", UNIVERSAL: "universal2"},
    "windows": {"x64": "win_amd64", "arm64": "win_arm64", "x86": "win32"},
}


def _linux_cpu(target: Target) -> _Cpu:
    if target.os != "linux":
        return _UNKNOWN_CPU
    return _VARIANTS.get((target.arch, target.variant)) or _CPUS.get(target.arch, _UNKNOWN_CPU)


def deb_architecture(target: Target) -> str | None:
    """Return Debian's name for a target's CPU."""
    return _linux_cpu(target).deb


def rpm_architecture(target: Target) -> str | None:
    """Return rpm's name for a target's CPU."""
    return _linux_cpu(target).rpm


def image_architecture(target: Target) -> str | None:
    """Return an image's architecture, with any variant after a slash."""
    return _linux_cpu(target).image


def wheel_architecture(target: Target) -> str | None:
    """Return the end of a wheel's platform tag, which on Windows is all of it."""
    if target.os in _WHEEL_CPUS:
        return _WHEEL_CPUS[target.os].get(target.arch)
    if target.musl and target.arch == "ppc64":
        return None
    return _linux_cpu(target).pypi


def npm_platform(target: Target) -> tuple[str, tuple[str, ...]] | None:
    """Return the system and the CPUs that a target serves, as Node names them."""
    system = _NPM_SYSTEMS.get(target.os)
    if system and target.arch == UNIVERSAL:
        return system, ("x64", "arm64")
    cpu = _CPUS.get(target.arch, _UNKNOWN_CPU).npm
    if system and cpu:
        return system, (cpu,)
    return None
