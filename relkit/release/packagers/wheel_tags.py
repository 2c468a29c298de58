"""A wheel's platform tags, from what its programs really need."""

import re
from collections.abc import Sequence

from relkit.config.package_platforms import wheel_architecture
from relkit.release.packagers.linkage import Linkage, outside_needs
from relkit.release.packagers.payload import c_library, target_of
from relkit.release.staged import Pack
from relkit.system.errors import CheckError

# What the manylinux policies let a wheel expect of a system, as auditwheel has it, with the first
# glibc 2.N that promises each library.
_MANYLINUX_LIBRARIES = {
    **dict.fromkeys(("libc.so.6", "libm.so.6", "libdl.so.2", "librt.so.1", "libpthread.so.0"), 5),
    **dict.fromkeys(("libutil.so.1", "libresolv.so.2", "libnsl.so.1", "libanl.so.1", "libz.so.1"), 5),
    **dict.fromkeys(("libgcc_s.so.1", "libstdc++.so.6", "libatomic.so.1", "libGL.so.1"), 5),
    **dict.fromkeys(("libX11.so.6", "libXext.so.6", "libXrender.so.1", "libICE.so.6", "libSM.so.6"), 5),
    **dict.fromkeys(("libglib-2.0.so.0", "libgobject-2.0.so.0", "libgthread-2.0.so.0"), 5),
    "libexpat.so.1": 12,
    "libmvec.so.1": 24,
}
# The latest symbol version of each family that a system with glibc 2.N has.
_SYMBOL_VERSIONS: dict[str, dict[int, tuple[int, ...]]] = {
    "GLIBCXX": {17: (3, 4, 19), 24: (3, 4, 22), 27: (3, 4, 24), 31: (3, 4, 28), 34: (3, 4, 29),
                35: (3, 4, 30), 39: (3, 4, 33)},
    "CXXABI": {17: (1, 3, 7), 24: (1, 3, 10), 27: (1, 3, 11), 31: (1, 3, 12), 34: (1, 3, 13), 39: (1, 3, 15)},
    "GCC": {17: (4, 8, 0), 27: (7, 0, 0), 35: (12, 0, 0), 39: (14, 0, 0)},
    "ZLIB": {17: (1, 2, 5, 2), 27: (1, 2, 9), 37: (1, 2, 12)},
    "LIBATOMIC": {24: (1, 2)},
}  # fmt: skip
_NAMED_SYMBOL_VERSIONS = {
    "GLIBC_ABI_DT_RELR": 36,
    "CXXABI_TM_1": 17,
    "CXXABI_ARM_1.3.3": 17,
    "CXXABI_FLOAT128": 24,
}
# Installers look for no older tag.
_OLDEST_GLIBC, _OLDEST_GLIBC_ON_RISCV = 17, 31
_LOADER = re.compile(r"ld(-linux.*|64)?\.so\.[0-9]")
_MUSL_LIBRARIES = re.compile(r"libc\.so|(libc\.|ld-)musl-.*\.so\.1|libz\.so\.1")
_MACOS_LIBRARIES = ("/usr/lib/", "/System/Library/", "@rpath/libswift")
_OLDEST_MACOS = {"x86_64": (10, 9), "universal2": (10, 9), "arm64": (11, 0)}


def platform_tags(pack: Pack, *, has_musl_twin: bool) -> list[str]:
    """Return the tags of a pack's wheel, or refuse programs that fit no policy.

    `has_musl_twin` says that another wheel serves musl on this CPU.
    """
    target = target_of(pack.job)
    cpu = wheel_architecture(target)
    assert cpu is not None
    if target.os == "windows":
        return [cpu]
    linkages = outside_needs(pack, "binaries", "data")
    if target.os == "macos":
        return [_macos_tag(linkages, cpu)]

    libc, glibc = c_library(pack)
    if libc == "musl":
        if cpu == "armv6l":
            raise CheckError(f"PyPI has no tag for {target.name} unless it is linked statically")
        _require_musl_policy(linkages)
        return _linux_tags(cpu, glibc=None, musl="1_2")
    floor = _OLDEST_GLIBC_ON_RISCV if cpu == "riscv64" else _OLDEST_GLIBC
    oldest = max([floor, int((glibc or "2.0").split(".")[1]), *map(_glibc_needed, linkages)])
    runs_on_musl = libc == "static" and not any(linkage.libraries for linkage in linkages)
    return _linux_tags(cpu, glibc=oldest, musl="1_1" if runs_on_musl and not has_musl_twin else None)


def _linux_tags(cpu: str, glibc: int | None, musl: str | None) -> list[str]:
    # PyPI has no other tag for ARMv6.
    if cpu == "armv6l":
        return ["linux_armv6l"]
    tags = []
    if glibc:
        tags.append(f"manylinux_2_{glibc}_{cpu}")
    if glibc == _OLDEST_GLIBC:
        tags.append(f"manylinux2014_{cpu}")
    if musl and cpu != "ppc64":
        tags.append(f"musllinux_{musl}_{cpu}")
    return sorted(tags)


def _outside_policy(linkage: Linkage, need: str, policy: str) -> CheckError:
    return CheckError(
        f"{linkage.source} needs {need}, which a {policy} wheel cannot expect of a system. Link that "
        "statically, ship it with build.data and an rpath to it, or leave the target out with "
        "packages.pypi.targets"
    )


def _glibc_needed(linkage: Linkage) -> int:
    """Return N for the oldest manylinux_2_N whose systems have all that a file needs."""
    needed = [0]
    for library, versions in linkage.libraries.items():
        if library not in _MANYLINUX_LIBRARIES and not _LOADER.fullmatch(library):
            raise _outside_policy(linkage, library, "manylinux")
        needed.append(_MANYLINUX_LIBRARIES.get(library, 0))
        for version in versions:
            first = _first_glibc_with(version)
            if first is None:
                raise _outside_policy(linkage, f"{version} of {library}", "manylinux")
            needed.append(first)
    return max(needed)


def _first_glibc_with(symbol_version: str) -> int | None:
    match = re.fullmatch(r"([A-Z]+)_([0-9]+(\.[0-9]+)+)", symbol_version)
    if match is None:
        return _NAMED_SYMBOL_VERSIONS.get(symbol_version)
    family, numbers = match[1], tuple(map(int, match[2].split(".")))
    if family == "GLIBC":
        return numbers[1]
    return next(
        (glibc for glibc, latest in _SYMBOL_VERSIONS.get(family, {}).items() if numbers <= latest), None
    )


def _require_musl_policy(linkages: Sequence[Linkage]) -> None:
    for linkage in linkages:
        for library in linkage.libraries:
            if not _MUSL_LIBRARIES.fullmatch(library):
                raise _outside_policy(linkage, library, "musllinux")


def _macos_tag(linkages: Sequence[Linkage], cpu: str) -> str:
    for linkage in linkages:
        for library in linkage.libraries:
            if not library.startswith(_MACOS_LIBRARIES):
                raise _outside_policy(linkage, library, "macOS")
    major, minor = max([_OLDEST_MACOS[cpu], *(linkage.oldest_macos for linkage in linkages)])
    # From macOS 11 on, installers know only the major number.
    if major >= 11:
        minor = 0
    return f"macosx_{major}_{minor}_{cpu}"
