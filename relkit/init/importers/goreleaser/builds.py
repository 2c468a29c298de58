"""GoReleaser's `builds` and `universal_binaries`: each program, its target, and the commands that make it."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePosixPath
from typing import Any

from relkit.dependencies.shape import Table
from relkit.init.importers.goreleaser.config import Templates
from relkit.init.importers.goreleaser.platforms import Platform, go_platforms, rust_platforms
from relkit.init.importers.settings import ToolSettings
from relkit.init.projects import go, rust
from relkit.init.projects.cargo_build import ADD_TARGET, CargoBuild
from relkit.init.projects.draft import OUT
from relkit.model.names import is_portable
from relkit.model.targets import UNIVERSAL, Target

_LDFLAGS = (
    "-s -w -X main.version={{.Version}} -X main.commit={{.Commit}} -X main.date={{.Date}} "
    "-X main.builtBy=goreleaser"
)
_FOLDER = f"{OUT}/{{target}}"
_MAC_RUNNER = "macos-15"


@dataclass(frozen=True)
class BuiltProgram:
    """One program for one platform."""

    build_id: str
    platform: Platform
    name: str
    """Its path in an archive."""
    path: str
    """Where the build leaves it."""
    command: Table
    """As a table of `before` is."""
    before: Sequence[Table] = ()
    after: Sequence[Table] = ()
    settings: Table = field(default_factory=dict)
    """What it needs of CI under [target.X]."""

    @property
    def binary(self) -> str:
        """The value of .Binary."""
        return posixpath.basename(self.name).removesuffix(self.platform.ending)


class Builds:
    """Reads the builds, and notes what CI must set up for them."""

    def __init__(self, root: Path, templates: Templates) -> None:
        self._root = root
        self._templates = templates
        self._modules: dict[Path, go.GoModule] = {}
        self.setup: dict[str, Table] = {}
        """The step for each builder that is used."""

    def programs(self, config: ToolSettings) -> list[BuiltProgram]:
        """List every program. With no `builds`, GoReleaser has one with every default."""
        programs: list[BuiltProgram] = []
        for build in config.tables("builds") or [ToolSettings({}, config.file, "builds[0]")]:
            builder = build.text("builder", "go")
            if self._templates.is_true(build, "skip"):
                build.skip()
            elif builder == "go":
                programs += self._go_programs(build)
            elif builder == "rust":
                programs += self._rust_programs(build)
            else:
                build.leave_all(f"only Go and Rust builds are read; set [build] up for this {builder} build")
        for universal in config.tables("universal_binaries"):
            programs = self._with_universal(universal, programs)
        return programs

    def _go_programs(self, build: ToolSettings) -> Iterator[BuiltProgram]:
        folder = self._templates.fixed_text(build, "dir", ".")
        module_root = folder and self._module_root(folder)
        if not (folder and module_root):
            build.leave_all("its dir is in no Go module of the project; set [build] up for it")
            return
        if build.text("buildmode") not in ("", "default", "exe", "pie"):
            build.leave_all("it makes a library; build it with after under [build], and list it under assets")
            return
        self.setup["go"] = go.setup_step(module_root)
        if module_root not in self._modules:
            self._modules[module_root] = go.GoModule.read(module_root)
        module = self._modules[module_root]
        platforms = go_platforms(build)
        for override in build.tables("overrides"):
            if not any(platform.is_named_by(override) for platform in platforms):
                override.skip()
        for platform in platforms:
            templates = self._templates.with_fields(**platform.fields).with_env(build)
            for name, package in self._go_packages(build, templates, module, module_root, folder).items():
                yield self._go_program(build, templates, platform, module, (folder, package, name))

    def _module_root(self, folder: str) -> Path | None:
        start = (self._root / folder).resolve()
        inside = (path for path in (start, *start.parents) if path.is_relative_to(self._root))
        return next((path for path in inside if (path / go.MANIFEST).is_file()), None)

    def _go_packages(
        self, build: ToolSettings, templates: Templates, module: go.GoModule, module_root: Path, folder: str
    ) -> dict[str, str]:
        """Return the package of each program, by its name. `./...` stands for every main package."""
        main = templates.fixed_text(build, "main", ".")
        name = self._name(build, templates)
        if main is None or name is None:
            return {}
        if not main.endswith("/..."):
            return {name: main or "."}
        start = (self._root / folder).resolve()
        paths = (module_root / path for path in module.mains)
        found = [path for path in paths if path.is_relative_to(start / main.removesuffix("/..."))]
        return {
            module.name if path == module_root else path.name: f"./{path.relative_to(start).as_posix()}"
            for path in found
        }

    def _go_program(
        self,
        build: ToolSettings,
        templates: Templates,
        platform: Platform,
        module: go.GoModule,
        source: tuple[str, str, str],
    ) -> BuiltProgram:
        folder, package, name = source
        path = f"{_FOLDER}/{name}{platform.path_ending}"
        override = next((table for table in build.tables("overrides") if platform.is_named_by(table)), None)
        own = templates.with_env(override or ToolSettings({}, build.file))
        flags = _go_flags(build, override, own, module)
        tool = templates.text(build, "tool", build.text("gobinary", "go")) or "go"
        words = [tool, "build", *flags, "-o", path, package]
        if PurePosixPath(folder).parts:
            words = [tool, "-C", folder, "build", *flags, "-o", f"{{root}}/{path}", package]
        command = {"command": words, "env": own.env | platform.env}
        return self._program(build, templates, platform, (name, path), command)

    def _rust_programs(self, build: ToolSettings) -> Iterator[BuiltProgram]:
        folder = self._templates.fixed_text(build, "dir", ".") or "."
        crates = rust.crates_with_programs(self._root)
        if not crates or PurePosixPath(folder).parts:
            build.leave_all("its Cargo.toml is in another folder; run `relkit init` there")
            return
        self.setup["rust"] = ADD_TARGET
        if (build.text("tool", "cargo"), build.text("command", "zigbuild")) != ("cargo", "build"):
            advice = "relkit runs `cargo build` on each system's own runner, so Linux builds need its glibc"
            build.leave("command", advice)
        for platform in rust_platforms(build):
            templates = self._templates.with_fields(**platform.fields).with_env(build)
            options, profile = _cargo_options(templates.texts(build, "flags"))
            cargo = CargoBuild(self._root, crates[0].top, options, profile)
            settings = cargo.settings(platform.target)
            command = {"command": settings.pop("command"), "env": templates.env | settings.pop("env", {})}
            if name := self._name(build, templates):
                path = f"{cargo.programs_folder}/{posixpath.basename(name)}{{exe}}"
                yield replace(
                    self._program(build, templates, platform, (name, path), command), settings=settings
                )

    def _name(self, build: ToolSettings, templates: Templates) -> str | None:
        name = templates.text(build, "binary", "{{ .ProjectName }}")
        if name and not all(is_portable(re.sub("[{}]", "", part)) for part in name.split("/")):
            build.leave("binary", f"relkit cannot install {name!r}; use only letters, digits and . _ + @ -")
            return None
        return name

    def _program(
        self,
        build: ToolSettings,
        templates: Templates,
        platform: Platform,
        file: tuple[str, str],
        command: Table,
    ) -> BuiltProgram:
        name, path = file
        templates = templates.with_path(name + platform.ending, path)
        hooks = build.table("hooks")
        return BuiltProgram(
            build_id=build.text("id", self._templates.fields["ProjectName"]),
            platform=platform,
            name=name + platform.ending,
            path=path,
            command=command,
            before=templates.hooks(hooks, "pre"),
            after=templates.hooks(hooks, "post"),
        )

    def _with_universal(self, universal: ToolSettings, programs: list[BuiltProgram]) -> list[BuiltProgram]:
        """Add the program that holds a build's macOS programs, which only a Mac's lipo can join."""
        own_id = universal.text("id", self._templates.fields["ProjectName"])
        ids = universal.texts("ids") or [own_id]
        for_macs = (program for program in programs if program.platform.goos == "darwin")
        parts = [program for program in for_macs if program.build_id in ids and not program.platform.triple]
        name = self._templates.text(universal, "name_template", "{{ .ProjectName }}")
        if not (parts and name):
            universal.leave_all("it joins no Go program; build the target macos-universal with lipo")
            return programs
        steps: list[Table] = []
        paths = []
        for part in parts:
            target = part.platform.target
            values = {"{target}": f"{{target}}/{target.arch}", "{goarch}": target.goarch}
            steps += _respelt([*part.before, part.command, *part.after], values)
            paths.append(_respelt(part.path, values))
        platform = Platform(Target.of("macos", UNIVERSAL), "darwin", "all")
        path = f"{OUT}/{name.replace('/', '-')}-universal"
        templates = self._templates.with_fields(**platform.fields).with_path(name, path)
        hooks = universal.table("hooks")
        settings: dict[str, Any] = {"runner": _MAC_RUNNER}
        joined = BuiltProgram(
            build_id=own_id,
            platform=platform,
            name=name,
            path=path,
            command={"command": ["lipo", "-create", "-output", path, *paths]},
            before=[*steps, *templates.hooks(hooks, "pre")],
            after=templates.hooks(hooks, "post"),
            settings=settings,
        )
        if universal.flag("replace"):
            return [*(program for program in programs if program not in parts), joined]
        return [*programs, joined]


def _go_flags(
    build: ToolSettings, override: ToolSettings | None, templates: Templates, module: go.GoModule
) -> list[str]:
    def owner(key: str) -> ToolSettings:
        if override and key in override:
            return override
        return build

    flags = templates.texts(owner("flags"), "flags")
    for key in ("asmflags", "gcflags"):
        flags += [f"-{key}={value}" for value in templates.texts(owner(key), key)]
    if tags := templates.texts(owner("tags"), "tags"):
        flags.append(f"-tags={','.join(tags)}")
    if mode := owner("buildmode").text("buildmode"):
        flags.append(f"-buildmode={mode}")
    written = owner("ldflags").texts("ldflags") or [_LDFLAGS]
    pieces = (
        templates.fill(owner("ldflags"), "ldflags", piece)
        for text in written
        for piece in _split_ldflags(text)
    )
    ldflags = " ".join(piece.strip() for piece in pieces if piece)
    sets_version = "{version}" in ldflags and (
        written != [_LDFLAGS] or "main.version" in module.version_variables
    )
    given = {flag.partition("=")[0] for flag in flags}
    added = [
        flag
        for flag in module.reproducible_flags(sets_version=sets_version)
        if flag.partition("=")[0] not in given
    ]
    return [*added, *flags, f"-ldflags={ldflags}"]


def _split_ldflags(template: str) -> list[str]:
    """Split before each -X, so that one variable that cannot be evaluated does not cost the others."""
    if re.search(r"\{\{-?\s*(if|with|range|\$)|-\}\}|\{\{-", template):
        return [template]
    return re.split(r"\s+(?=-X[ =])(?![^{]*\}\})", template)


def _cargo_options(flags: list[str]) -> tuple[list[str], str]:
    """Return a build's flags less those that choose the profile, and the profile."""
    options = []
    profile = "dev"
    words = iter(flags or ["--release"])
    for word in words:
        if word in ("--release", "-r"):
            profile = "release"
        elif word.startswith("--profile"):
            profile = word.partition("=")[2] or next(words, profile)
        else:
            options.append(word)
    return options, profile


def _respelt(value: Any, values: dict[str, str]) -> Any:
    """Replace placeholders throughout a command."""
    if isinstance(value, dict):
        return {key: _respelt(item, values) for key, item in value.items()}
    if isinstance(value, list):
        return [_respelt(item, values) for item in value]
    return re.sub(r"\{[a-z]+\}", lambda match: values.get(match[0], match[0]), value)
