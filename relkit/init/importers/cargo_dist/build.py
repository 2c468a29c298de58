"""How cargo-dist builds and archives one package."""

import os
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from relkit.dependencies.shape import Table, table
from relkit.init.importers.settings import ToolSettings, extend, source_archive
from relkit.init.projects import rust
from relkit.init.projects.cargo_build import CargoBuild, apt_step
from relkit.init.projects.draft import binaries_in, read_manifest
from relkit.model.targets import Target, known_target

_FORMATS = (".tar.gz", ".tar.xz", ".zip")
# cargo-dist's own. A newer Ubuntu would make programs that need a newer glibc than the old releases did.
_RUNNERS = {"linux-x64": "ubuntu-22.04", "linux-arm64": "ubuntu-22.04-arm"}
_PACKAGE_MANAGERS = {"linux": "apt", "macos": "homebrew", "windows": "chocolatey"}
_DOCUMENTS = (("README",), ("LICENSE", "UNLICENSE"), ("CHANGELOG", "RELEASES"))


class DistPackage:
    """A package, with its own settings over the workspace's."""

    def __init__(self, root: Path, crate: rust.Crate, config: Path, shared: Table) -> None:
        own = dict(table(crate.manifest, "package", "metadata", "dist"))
        if (crate.folder / "dist.toml").is_file():
            own |= table(read_manifest(crate.folder / "dist.toml"), "dist")
        self._root = root
        self._crate = crate
        self._folder = config.parent
        self._own_keys = set(own)
        self._settings = ToolSettings({**shared, **own}, self._from_root(config))

    @property
    def settings(self) -> ToolSettings:
        """The settings that apply to the package."""
        return self._settings

    def targets(self) -> list[Target]:
        """List the targets that relkit knows."""
        targets = []
        for triple in dict.fromkeys(self._settings.texts("targets")):
            if target := known_target(triple):
                targets.append(target)
            else:
                self._settings.leave("targets", f"relkit does not know {triple}; define it under [target]")
        return targets

    @cached_property
    def _cargo(self) -> CargoBuild:
        profile = "release"
        if "dist" in table(read_manifest(self._crate.top / rust.MANIFEST), "profile"):
            profile = "dist"
        return CargoBuild(self._root, self._crate.top, self._options(), profile)

    def _options(self) -> list[str]:
        options = ["--package", self._crate.name]
        if not self._settings.flag("default-features", default=True):
            options.append("--no-default-features")
        features = self.features()
        if self._settings.flag("all-features"):
            options.append("--all-features")
        elif features and self._settings.stays_text("features", *features):
            options.append(f"--features={','.join(features)}")
        return options

    def features(self) -> list[str]:
        """List the package's features. A workspace's list may name some that only other packages have."""
        manifest = self._crate.manifest
        platforms = [table(manifest, "target", name) for name in table(manifest, "target")]
        known = {self._crate.name, *table(manifest, "features")}
        known |= {name for section in (manifest, *platforms) for name in table(section, "dependencies")}
        return [name for name in self._settings.texts("features") if name.partition("/")[0] in known]

    def _programs(self, target: Target) -> list[str]:
        features = self.features()
        if self._settings.flag("all-features"):
            features = list(table(self._crate.manifest, "features"))
        if self._settings.flag("default-features", default=True):
            features.append("default")
        listed = self._settings.table("binaries")
        usual = listed.texts("*") or self._crate.programs(features)
        return listed.texts(target.triple) or usual

    def recipe(self, target: Target) -> dict[str, Any]:
        """Return the settings that make the package's archive for a target."""
        cargo = self._cargo
        flags = []
        if self._settings.flag("msvc-crt-static", default=True) and target.triple.endswith("-msvc"):
            flags.append("-Ctarget-feature=+crt-static")
        archive_format = self._format(target)
        recipe = {
            **cargo.settings(target, flags),
            "binaries": binaries_in(cargo.programs_folder, self._programs(target)),
            "include": self._included(),
            "archive": f"{self._crate.name}-{{triple}}",
            "format": [archive_format],
            "wrap": archive_format != "zip",
            "runner": custom_runner(self._settings, target.triple) or _RUNNERS.get(target.name),
        }
        extend(recipe, {"setup": self._package_steps(target)})
        return recipe

    def _format(self, target: Target) -> str:
        endings = {
            "windows-archive": self._settings.text("windows-archive", ".zip"),
            "unix-archive": self._settings.text("unix-archive", ".tar.xz"),
        }
        key = "unix-archive"
        if target.os == "windows":
            key = "windows-archive"
        if endings[key] not in _FORMATS:
            self._settings.leave(
                key, f"relkit makes no {endings[key]}, so those links will break; it uses .tar.xz"
            )
            return "tar.xz"
        return endings[key].removeprefix(".")

    def _included(self) -> list[str | Table]:
        """List the files that go to the archive's root, as all of cargo-dist's do."""
        paths: list[Path] = []
        if self._settings.flag("auto-includes", default=True):
            paths += self._documents()
        written = [
            name for name in self._settings.texts("include") if self._settings.stays_text("include", name)
        ]
        paths += [self._folder_of("include") / name for name in written]
        entries: list[str | Table] = []
        for name in dict.fromkeys(self._from_root(path) for path in paths):
            own_name = name.rpartition("/")[2]
            if name == own_name:
                entries.append(name)
            else:
                entries.append({"from": name, "to": own_name})
        return entries

    def _documents(self) -> Iterator[Path]:
        """Yield the package's README, licences and changelog, or for each that it lacks the workspace's."""
        package = table(self._crate.manifest, "package")
        for starts, key in zip(_DOCUMENTS, ("readme", "license-file", None), strict=True):
            stated = package.get(key or "")
            if isinstance(stated, str) and (self._crate.folder / stated).is_file():
                yield self._crate.folder / stated
                continue
            for folder in (self._crate.folder, self._crate.top):
                named = (path for path in sorted(folder.iterdir()) if path.name.startswith(starts))
                if found := [path for path in named if path.is_file() and not path.is_symlink()]:
                    yield found[0]
                    if key == "license-file":
                        yield from found[1:]
                    break

    def _folder_of(self, key: str) -> Path:
        if key in self._own_keys:
            return self._crate.folder
        return self._folder

    def _from_root(self, path: Path) -> str:
        return Path(os.path.relpath(path, self._root)).as_posix()

    def _package_steps(self, target: Target) -> list[Table]:
        manager = _PACKAGE_MANAGERS.get(target.os, "apt")
        packages = list(system_packages(self._settings, manager, "build", target.triple))
        title = "Get the system's packages"
        if not packages:
            return []
        if manager == "apt":
            return [apt_step(title, ["=".join(filter(None, package)) for package in packages])]
        if manager == "homebrew":
            return [{"name": title, "run": f"brew install {' '.join(name for name, _ in packages)}"}]
        commands = (
            f"choco install --yes {name}{version and f' --version={version}'}" for name, version in packages
        )
        return [{"name": title, "run": " && ".join(commands)}]

    def add_assets(self, recipe: dict[str, Any]) -> None:
        """Have one target make the files that belong to none."""
        cargo = self._cargo
        folder = self._folder_of("extra-artifacts")
        for extra in self._settings.tables("extra-artifacts"):
            command, files = extra.texts("build"), extra.texts("artifacts")
            if command and extra.stays_text("build", *command, *files):
                step = {"command": command, "dir": self._from_root(folder)}
                extend(
                    recipe, {"after": [step], "assets": [self._from_root(folder / name) for name in files]}
                )
        if self._settings.flag("source-tarball", default=True):
            extend(
                recipe, source_archive(f"{cargo.output}/source.tar.gz", f"{self._crate.name}-{{version}}/")
            )


def custom_runner(settings: ToolSettings, triple: str) -> str:
    """Return the runner that the config names for a target, if it names one."""
    runners = settings.table("github-custom-runners")
    if not isinstance(runners.peek(triple), dict):
        return runners.text(triple)
    own = runners.table(triple)
    own.text("host")
    if "container" in own:
        own.leave("container", "relkit builds on the runner itself; start the container from command")
    return own.text("runner")


def system_packages(
    settings: ToolSettings, manager: str, stage: str, triple: str | None = None
) -> Iterator[tuple[str, str]]:
    """Yield the name and version of each system package for a stage, and for a target if one is given."""
    listed = settings.table("dependencies").table(manager)
    for name in listed:
        for entry in listed.tables(name, short="version"):
            version, triples = entry.text("version", "*").strip("*"), entry.texts("targets")
            stages = entry.texts("stage") or ["build"]
            if not re.fullmatch(r"\w[\w.+@/:-]*=[\w.+:~-]*", f"{name}={version}", re.ASCII):
                listed.leave(name, "install it with setup under [target]")
            elif stage in stages and (not triples or triple in (None, *triples)):
                yield name, version
