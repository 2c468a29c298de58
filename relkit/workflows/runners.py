"""Which runner packs each target, and which ones try the installers."""

from dataclasses import dataclass

from relkit.config.document import Config
from relkit.model.targets import Target
from relkit.release.plan import TARGETLESS

Runner = str | tuple[str, ...]

# For each system, the usual machine comes first.
_HOSTED = {
    ("linux", "x64"): "ubuntu-24.04",
    ("linux", "arm64"): "ubuntu-24.04-arm",
    ("macos", "arm64"): "macos-15",
    ("macos", "x64"): "macos-15-intel",
    ("windows", "x64"): "windows-2025",
    ("windows", "arm64"): "windows-11-arm",
}


@dataclass(frozen=True)
class PackJob:
    target: str
    triple: str
    runner: Runner


def pack_jobs(config: Config) -> list[PackJob]:
    jobs = [PackJob(target.name, target.triple, _pack_runner(config, target)) for target in config.targets]
    return jobs or [PackJob(TARGETLESS, "", config.ci.runner)]


def install_runners(config: Config) -> list[str]:
    """One for each system that has an archive which a hosted runner can take."""
    shipped = {(target.os, target.arch) for target in config.targets if config.recipe_for(target).binaries}
    by_system = {os: runner for (os, arch), runner in reversed(_HOSTED.items()) if (os, arch) in shipped}
    return list(reversed(by_system.values()))


def _pack_runner(config: Config, target: Target) -> Runner:
    if own := config.settings_for(target.name).runner:
        return own
    if config.ci.cross_compile:
        return config.ci.runner
    # relkit's dependencies have no wheels for Intel Macs or Windows on Arm, so those are cross-compiled.
    arch = {"macos": "arm64", "windows": "x64"}.get(target.os, target.arch)
    return (
        config.ci.runner
        if (target.os, arch) == ("linux", "x64")
        else _HOSTED.get((target.os, arch), config.ci.runner)
    )
