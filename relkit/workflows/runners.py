"""Which of GitHub's runners packs, signs and installs each target, unless the config names another."""

from collections.abc import Iterable

from relkit.config.ci import Ci, Runner
from relkit.model.targets import UNIVERSAL, Target

LINUX = "ubuntu-24.04"
LINUX_ARM = "ubuntu-24.04-arm"
MACOS = "macos-15"
WINDOWS = "windows-2025"

# Each of relkit's dependencies has a wheel for these.
WITH_ALL_WHEELS = (LINUX, LINUX_ARM, MACOS, WINDOWS)

# Where the installer chooses a build for that system and CPU.
_INSTALLING = {
    ("linux", "x64"): LINUX,
    ("linux", "arm64"): LINUX_ARM,
    ("macos", "arm64"): MACOS,
    ("macos", UNIVERSAL): MACOS,
    ("macos", "x64"): "macos-15-intel",
    ("windows", "x64"): WINDOWS,
    ("windows", "x86"): WINDOWS,
    ("windows", "arm64"): "windows-11-arm",
}


def packing_runner(target: Target, ci: Ci) -> Runner:
    """Return the runner of the target's own system. What has none is cross-compiled on Linux."""
    if ci.cross_compile:
        return ci.runner
    if (target.os, target.arch) == ("linux", "arm64"):
        return LINUX_ARM
    return {"macos": MACOS, "windows": WINDOWS}.get(target.os, ci.runner)


def signing_runner(system: str, ci: Ci) -> Runner:
    """Return the runner that signs a system's programs. Only Apple's tools need a system of their own."""
    if system == "macos":
        return MACOS
    return ci.runner


def installing_runners(targets: Iterable[Target]) -> list[Runner]:
    """List a runner for each kind of machine that one of the targets is for."""
    machines = {(target.os, target.arch) for target in targets}
    return list(dict.fromkeys(runner for machine, runner in _INSTALLING.items() if machine in machines))
