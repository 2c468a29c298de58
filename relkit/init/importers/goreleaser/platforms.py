"""The platforms that one of GoReleaser's builds is for, and relkit's target for each."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

from relkit.dependencies.shape import Table
from relkit.init.importers.settings import ToolSettings
from relkit.model.targets import Target, known_target


class _Level(NamedTuple):
    """The setting that chooses among the kinds of one CPU."""

    key: str
    field: str
    default: str


_MIPS = _Level("gomips", "Mips", "hardfloat")
_PPC64 = _Level("goppc64", "Ppc64", "power8")
_LEVELS = {
    "amd64": _Level("goamd64", "Amd64", "v1"),
    "386": _Level("go386", "I386", "sse2"),
    "arm": _Level("goarm", "Arm", "6"),
    "arm64": _Level("goarm64", "Arm64", "v8.0"),
    "riscv64": _Level("goriscv64", "Riscv64", "rva20u64"),
    **dict.fromkeys(("ppc64", "ppc64le"), _PPC64),
    **dict.fromkeys(("mips", "mipsle", "mips64", "mips64le"), _MIPS),
}
# GoReleaser passes over any other pair.
_PORTS = {
    "aix": "ppc64",
    "android": "386 amd64 arm arm64",
    "darwin": "amd64 arm64",
    "dragonfly": "amd64",
    "freebsd": "386 amd64 arm arm64",
    "illumos": "amd64",
    "ios": "arm64",
    "js": "wasm",
    "linux": "386 amd64 arm arm64 loong64 mips mips64 mips64le mipsle ppc64 ppc64le riscv64 s390x",
    "netbsd": "386 amd64 arm arm64",
    "openbsd": "386 amd64 arm arm64 riscv64",
    "plan9": "386 amd64 arm",
    "solaris": "amd64",
    "wasip1": "wasm",
    "windows": "386 amd64 arm64",
}
_FIRST_CLASS = (
    "darwin_amd64 darwin_arm64 linux_386 linux_amd64 linux_arm linux_arm64 windows_386 windows_amd64"
)
_RUST_TARGETS = (
    *("x86_64-unknown-linux-gnu", "x86_64-apple-darwin", "x86_64-pc-windows-gnu"),
    *("aarch64-unknown-linux-gnu", "aarch64-apple-darwin"),
)


@dataclass(frozen=True)
class Platform:
    """A platform in GoReleaser's words, and relkit's target for it."""

    target: Target
    goos: str
    goarch: str
    level: str = ""
    """Such as GOARM's or GOAMD64's value."""
    triple: str = ""
    """Only for a Rust build."""

    @property
    def spelling(self) -> str:
        """Its name in build.targets."""
        return self.triple or self.target.name

    @property
    def ending(self) -> str:
        """That of a program's name."""
        if self.goarch == "wasm":
            return ".wasm"
        return self.target.exe

    @property
    def path_ending(self) -> str:
        """The same, in a form that most targets share."""
        if self.goarch == "wasm":
            return ".wasm"
        return "{exe}"

    @property
    def fields(self) -> dict[str, str]:
        """What templates know of it."""
        fields = {level.field: "" for level in _LEVELS.values()}
        if self.level:
            fields[_LEVELS[self.goarch].field] = self.level.partition(",")[0]
        name = self.triple or "_".join(filter(None, (self.goos, self.goarch, self.level)))
        fields |= {"Os": self.goos, "Arch": self.goarch, "Target": name, "Ext": self.ending}
        return fields | {"Abi": "".join(self.triple.split("-")[3:]) or self.level.partition(",")[2]}

    @property
    def env(self) -> dict[str, str]:
        """The variables that make Go build for it."""
        env = {"GOOS": "{goos}", "GOARCH": "{goarch}"}
        level = _LEVELS.get(self.goarch)
        if level and (self.level != level.default or self.goarch == "arm"):
            variable = level.key.upper()
            if self.goarch.startswith("mips64"):
                variable = "GOMIPS64"
            env[variable] = self.level
        return env

    @property
    def definition(self) -> Table:
        """What [target.X] must say of a target that relkit does not know."""
        if not self.target.is_custom:
            return {}
        return {"os": self.target.os, "arch": self.target.arch, "goos": self.goos, "goarch": self.goarch}

    def is_named_by(self, override: ToolSettings) -> bool:
        """Tell whether one of a build's `overrides` is for this platform."""
        level = _LEVELS.get(self.goarch)
        if level and override.text(level.key, level.default) != self.level:
            return False
        return (override.text("goos"), override.text("goarch")) == (self.goos, self.goarch)


def go_platforms(build: ToolSettings) -> list[Platform]:
    """List a Go build's platforms, from its `targets` or else from its matrix."""
    matrix = list(_matrix(build))
    listed = " ".join(build.texts("targets"))
    if listed:
        matrix = []
        for name in re.sub(r"go(_118)?_first_class", _FIRST_CLASS, listed).split():
            goos, goarch, level, *_ = [*name.split("_"), "", ""]
            if goarch in _LEVELS:
                matrix.append((goos, goarch, level or _LEVELS[goarch].default))
            else:
                matrix.append((goos, goarch, ""))
    platforms = []
    for goos, goarch, level in dict.fromkeys(matrix):
        if not re.fullmatch(r"[a-z0-9]+_[a-z0-9]+_[a-z0-9.,]*", f"{goos}_{goarch}_{level}"):
            build.leave("targets", f"{goos}_{goarch} is no platform of Go's; see targets under [build]")
            continue
        levels = sorted(other for *pair, other in matrix if pair == [goos, goarch])
        platforms.append(Platform(_target(goos, goarch, level, levels), goos, goarch, level))
    return platforms


def rust_platforms(build: ToolSettings) -> Iterator[Platform]:
    """Yield a Rust build's platforms."""
    for written in build.texts("targets") or _RUST_TARGETS:
        triple = re.sub(r"\.[0-9.]+$", "", written)
        target = known_target(triple)
        if target is None or triple.count("-") < 2:
            build.leave("targets", f"relkit does not know {written}; define it under [target.{triple}]")
            continue
        cpu, _, goos, *_ = triple.split("-")
        if cpu.startswith(("riscv", "loong", "mips", "armv5")):
            # GoReleaser leaves these as Rust spells them.
            yield Platform(target, goos, cpu, triple=triple)
        else:
            yield Platform(target, goos, target.goarch, target.goarm, triple)


def _matrix(build: ToolSettings) -> Iterator[tuple[str, str, str]]:
    levels = {goarch: build.texts(level.key) or [level.default] for goarch, level in _LEVELS.items()}
    ignored = [{key: rule.text(key) for key in rule if key in rule} for rule in build.tables("ignore")]
    cpus = build.texts("goarch") or ["amd64", "arm64", "386"]
    for goos in build.texts("goos") or ["linux", "darwin", "windows"]:
        for goarch in (cpu for cpu in cpus if cpu in _PORTS.get(goos, "").split()):
            for level in levels.get(goarch, [""]):
                own = {"goos": goos, "goarch": goarch}
                if level:
                    own[_LEVELS[goarch].key] = level
                if not any(rule.items() <= own.items() for rule in ignored):
                    yield goos, goarch, level


def _target(goos: str, goarch: str, level: str, levels: list[str]) -> Target:
    """Return a platform's target. Of a CPU's levels, installers get the one that most machines run."""
    cpu = goarch
    if goarch == "arm":
        cpu = f"armv{level[0]}"
    usual = known_target(f"{goos}-{cpu}")
    if usual is None:
        return replace(Target.of(goos, cpu), is_custom=True)
    widest = min(levels, key=lambda name: (name != "softfloat", len(name), name))
    if goarch == "arm" or level == widest:
        return usual
    return replace(Target.of(usual.os, f"{usual.arch}_{re.sub('[.,]', '_', level)}"), is_custom=True)
