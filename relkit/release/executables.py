"""Refuses a program that cannot run on its target, and finds what the libraries beside it need."""

import codecs
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO

from relkit.model.targets import ARCHITECTURES, ARM_32, OPERATING_SYSTEMS, UNIVERSAL, Target
from relkit.release.headers import (
    ANY_ARM,
    COSMOPOLITAN,
    ELF,
    MACH_O,
    MOST_SLICES,
    UNIVERSAL_ENTRY_SIZES,
    Executable,
    read_at,
    read_executable,
)
from relkit.system.errors import CheckError
from relkit.system.files import KIB, open_regular

HEADER_SIZE = KIB

_WINDOWS_SCRIPT_ENDINGS = (".cmd", ".bat", ".ps1", ".vbs", ".js", ".wsf")
_WEB_PAGE = re.compile(rb"\s*<(!doctype|html|head|body)", re.IGNORECASE)


def looks_executable(header: bytes) -> bool:
    """Tell from its first bytes whether a file is a script or an executable."""
    if header.startswith(b"MZ"):
        return b"\0" in header
    if header[:4] in UNIVERSAL_ENTRY_SIZES:
        return int.from_bytes(header[4:8]) <= MOST_SLICES
    # `#![` starts a file of Rust.
    return header.startswith((ELF, *MACH_O, *COSMOPOLITAN, b"#!")) and not header.startswith(b"#![")


def inspect_for(target: Target, path: Path, source: str) -> Executable | None:
    """Refuse a file that is neither an executable for the target nor a script. Return None for a script."""
    with open_regular(path) as file:
        header = file.read(HEADER_SIZE)
        try:
            executable = read_executable(file)
        except ValueError as error:
            raise CheckError(
                f"{source} starts as an executable does, but is cut short, damaged or not linked"
            ) from error
    if executable is None:
        _require_script(target, header, source)
    else:
        _require_platform(target, executable, source)
    return executable


def inspect_library(file: IO[bytes]) -> Executable | None:
    """Describe a file of data if it is Linux code that needs a C library."""
    if read_at(file, 0, len(ELF)) != ELF:
        return None
    try:
        library = read_executable(file)
    except ValueError:
        return None
    if library is None or library.os != "linux" or library.libc == "static":
        return None
    return library


def loadable_libraries(target: Target, libraries: Mapping[str, Executable]) -> list[Executable]:
    """Return those of a Linux target's libraries, given by source, that it can load.

    Data may hold code for other platforms too, as an npm package does, but not for others alone.
    """
    loadable = [
        library
        for library in libraries.values()
        if _fits_cpu(target, library) and library.libc != _other_libc(target)
    ]
    if not loadable and not target.is_custom:
        for source, library in libraries.items():
            _require_platform(target, library, source)
    return loadable


def _require_script(target: Target, header: bytes, source: str) -> None:
    if not header:
        raise CheckError(f"{source} is empty")
    if header.startswith(COSMOPOLITAN):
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
    if not (_fits_system(target, executable) and _fits_cpu(target, executable)):
        built_for = f"{executable.os}-{'+'.join(executable.cpus)}"
        raise CheckError(f"{source} is built for {built_for}, not for {target.name}; check how it is built")
    if target.os == "linux" and executable.libc == _other_libc(target):
        fitting = Target.of(target.os, target.arch, musl=not target.musl).name
        raise CheckError(
            f"{source} needs {executable.libc}, so it cannot serve {target.name}; its target is {fitting}"
        )


def _other_libc(target: Target) -> str:
    return "glibc" if target.musl else "musl"


def _fits_system(target: Target, executable: Executable) -> bool:
    # A system that the config defines has a name that no header uses.
    if executable.os == target.os or target.os not in OPERATING_SYSTEMS:
        return True
    if target.os == "android":
        return (executable.os, executable.libc) == ("linux", "static")
    return (target.os, executable.os) == ("illumos", "solaris")


def _fits_cpu(target: Target, executable: Executable) -> bool:
    cpu, _, label = target.arch.partition("_")
    if label and cpu in (*ARCHITECTURES, UNIVERSAL):
        # A further build for a known CPU, such as x64_v3.
        return _fits_cpu(replace(target, arch=cpu), executable)
    cpus = set(executable.cpus)
    if target.arch == UNIVERSAL:
        return cpus >= {"x64", "arm64"}
    if target.arch not in ARCHITECTURES:
        # Of a CPU that the config defines, only the usual mistake can be told: a build for this machine.
        return cpus.isdisjoint({"x64", "arm64"})
    if target.arch not in ARM_32:
        return target.arch in cpus
    # Code that picks its instructions at run time can be marked newer than it needs, so a config that
    # defines the target is believed.
    generations = ARM_32 if target.is_custom else ARM_32[: ARM_32.index(target.arch) + 1]
    return not cpus.isdisjoint({ANY_ARM, *generations})
