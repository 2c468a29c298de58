"""The Cargo command for one target, and what CI must install for it."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from relkit.dependencies.shape import Table, reading, table
from relkit.init.projects.draft import folders_upwards, read_manifest, will_reach_ci
from relkit.model.targets import Target

ADD_TARGET = {
    "name": "Add the target",
    "run": 'rustup target add "$TRIPLE"',
    "env": {"TRIPLE": "${{ matrix.triple }}"},
}

# Panic messages and debug information hold the paths of sources.
_REMAPPED = ("{root}=.", "{cargohome}=/cargo")
_ON_HOSTED_RUNNERS = ("x64", "arm64")
# Ubuntu's cross compilers. Its hard-float one makes code that an ARMv6 cannot run.
_CROSS_COMPILERS = {
    "x86": "i686-linux-gnu",
    "armv7": "arm-linux-gnueabihf",
    "armv5": "arm-linux-gnueabi",
    "riscv64": "riscv64-linux-gnu",
    "ppc64le": "powerpc64le-linux-gnu",
    "ppc64": "powerpc64-linux-gnu",
    "ppc": "powerpc-linux-gnu",
    "s390x": "s390x-linux-gnu",
}


@dataclass(frozen=True)
class CargoBuild:
    """How a project's programs are built."""

    root: Path
    top: Path
    """The folder of the workspace."""
    options: Sequence[str]
    """Those that choose the package and its features."""
    profile: str = "release"

    @cached_property
    def output(self) -> str:
        """Cargo's folder for what it builds, from the project's."""
        return Path(os.path.relpath(self.top / "target", self.root)).as_posix()

    @property
    def programs_folder(self) -> str:
        """The folder that a target's programs are left in."""
        name = {"dev": "debug"}.get(self.profile, self.profile)
        return f"{self.output}/{{triple}}/{name}"

    def settings(self, target: Target, compiler_flags: Sequence[str] = ()) -> dict[str, Any]:
        """Return a target's `command`, `env` and `setup`."""
        command = ["cargo", "build", "--profile", self.profile, *self._locked, *self.options]
        command += ["--target", "{triple}", "--target-dir", self.output]
        flags = [json.dumps(flag) for flag in compiler_flags]
        # In these quotes, a path may hold backslashes and apostrophes.
        flags += [f"'''--remap-path-prefix={paths}'''" for paths in _REMAPPED]
        for key, kept in self._keys_for_flags(target):
            command += ["--config", f"{key}.rustflags=[{', '.join([*map(json.dumps, kept), *flags])}]"]
        return {"command": command, **self._toolchain(target)}

    def _keys_for_flags(self, target: Target) -> Iterator[tuple[str, list[str]]]:
        """Yield the tables of Cargo's config to add flags to, each with flags that must be repeated there.

        Cargo takes the flags of every matching [target], and those of [build] only if there are none.
        So flags are added wherever the project has its own. RUSTFLAGS would replace them all.
        """
        conditions = [name for name, settings in self._configured("target") if "rustflags" in settings]
        if target.triple in conditions:
            yield 'target."cfg(all())"', []
            return
        for condition in dict.fromkeys(conditions):
            if condition.startswith("cfg("):
                yield f"target.{json.dumps(f'cfg(all{condition[3:]})')}", []
        flags: object = next(
            (build["rustflags"] for _, build in self._configured("build") if "rustflags" in build), []
        )
        if isinstance(flags, str):
            # Cargo cannot add a list to a string.
            yield 'target."cfg(all())"', flags.split()
        else:
            yield "build", []

    def _toolchain(self, target: Target) -> Table:
        if target.os == "linux" and target.musl and target.arch in _ON_HOSTED_RUNNERS:
            return {"setup": [apt_step("Get a C compiler for musl", ["musl-tools"])]}
        compiler = _cross_compiler(target)
        if compiler is None:
            return {}
        setup = [apt_step("Get a cross compiler", [f"gcc-{compiler}", f"g++-{compiler}"])]
        if any(name == target.triple and "linker" in own for name, own in self._configured("target")):
            return {"setup": setup}
        variable = target.triple.replace("-", "_")
        names = (f"CARGO_TARGET_{variable.upper()}_LINKER", f"CC_{variable}")
        return {"env": dict.fromkeys(names, f"{compiler}-gcc"), "setup": setup}

    def _configured(self, kind: str) -> Iterator[tuple[str, Table]]:
        """Yield [build], or each [target.X] with its X, from the repository's Cargo configs."""
        for path, config in self._configs.items():
            with reading(str(path)):
                if kind == "build":
                    yield kind, table(config, kind)
                else:
                    yield from ((name, table(config, kind, name)) for name in table(config, kind))

    @cached_property
    def _configs(self) -> dict[Path, Table]:
        names = (".cargo/config", ".cargo/config.toml")
        paths = (folder / name for folder in folders_upwards(self.root) for name in names)
        return {path: read_manifest(path) for path in paths if path.is_file()}

    @cached_property
    def _locked(self) -> list[str]:
        if "--locked" in self.options or not will_reach_ci(self.top / "Cargo.lock"):
            return []
        return ["--locked"]


def apt_step(name: str, packages: Sequence[str]) -> Table:
    """Return a step that installs packages, whose names need no quotes."""
    return {"name": name, "run": f"sudo apt-get update && sudo apt-get install -y {' '.join(packages)}"}


def toolchain_notes(targets: Sequence[Target]) -> tuple[str, ...]:
    """Name the targets for which no hosted runner has a linker, and relkit knows none to install."""
    lacking = [
        target.triple
        for target in targets
        if target.os not in ("macos", "windows")
        and not (target.os == "linux" and target.arch in _ON_HOSTED_RUNNERS)
        and _cross_compiler(target) is None
    ]
    if not lacking:
        return ()
    return (f"Give {', '.join(lacking)} a linker: set runner, or setup and env, under each one's [target].",)


def _cross_compiler(target: Target) -> str | None:
    if target.os != "linux":
        return None
    if target.variant == "softfloat":
        return _CROSS_COMPILERS["armv5"]
    return _CROSS_COMPILERS.get(target.arch)
