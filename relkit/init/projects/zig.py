"""build.zig: the executables that it adds. It is read, never run."""

import re
from pathlib import Path

from relkit.dependencies.shape import Table
from relkit.init.projects.draft import (
    OUT,
    ConfigDraft,
    IgnoreRule,
    binaries_in,
    helpers_note,
    read_source,
    release_name,
    without_helpers,
)
from relkit.init.projects.recipes import fold, targets_named
from relkit.model.targets import Target

MANIFEST = "build.zig"
_TARGETS = ("linux-x64", "linux-arm64", "macos-x64", "macos-arm64", "windows-x64", "windows-arm64")
_ZIG_CPUS = {"x64": "x86_64", "arm64": "aarch64", "armv7": "arm", "ppc64le": "powerpc64le"}
# With no cache, since any run of the repository's workflows can write to one.
_SETUP = {
    "uses": "mlugg/setup-zig@d1434d08867e3ee9daa34448df10607b98908d29 # v2.2.1",
    "with": {"use-cache": False},
}
_EXECUTABLE = re.compile(r'addExecutable\(\s*\.\{(?:(?!\.name\b)[^;]){0,500}\.name\s*=\s*"([^"\\]+)"')


def read(root: Path) -> ConfigDraft | None:
    """Draft the config of a project whose build script names an executable."""
    source = re.sub(r"^\s*//.*", "", read_source(root / MANIFEST), flags=re.MULTILINE)
    found = dict.fromkeys(_EXECUTABLE.findall(source))
    if not found:
        return None
    programs = without_helpers(found, root.name)
    preparations = []
    if "standardTargetOptions" not in source:
        preparations.append(f"Have {MANIFEST} take -Dtarget, with b.standardTargetOptions.")

    def recipe_for(target: Target) -> Table:
        return {
            "command": [
                "zig",
                "build",
                "--release=safe",
                "-Dtarget={triple}",
                "--prefix",
                f"{OUT}/{{target}}",
            ],
            "binaries": binaries_in(f"{OUT}/{{target}}/bin", programs),
            "triple": _zig_triple(target),
        }

    build, overrides = fold({target.name: recipe_for(target) for target in targets_named(*_TARGETS)})
    return ConfigDraft(
        kind="a Zig program",
        is_compiled=True,
        name=release_name(programs, ""),
        build=build,
        overrides=overrides,
        recipe_for=recipe_for,
        ci={"cross-compile": True, "setup": [_SETUP]},
        outputs=(IgnoreRule(root, f"/{OUT}/"), IgnoreRule(root, ".zig-cache/")),
        preparations=tuple(preparations),
        notes=helpers_note(found, programs),
    )


def _zig_triple(target: Target) -> str:
    triple = f"{_ZIG_CPUS.get(target.arch, target.arch)}-{target.os}"
    if target.os != "linux":
        return triple
    # A static program runs on any Linux.
    if target.arch == "armv7":
        return f"{triple}-musleabihf"
    return f"{triple}-musl"
