"""cargo-dist's config, from dist-workspace.toml, dist.toml or Cargo's metadata."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from relkit.config.channels import SeparateRepository
from relkit.config.ci import Ci
from relkit.config.packages import NpmPackageSettings
from relkit.config.project import Hosting, Project
from relkit.dependencies.shape import Table, reading, table
from relkit.init.importers.settings import ImportRequest, ToolSettings, extend, load_yaml, source_archive
from relkit.init.projects import rust
from relkit.init.projects.cargo_build import CargoBuild, apt_step, toolchain_notes
from relkit.init.projects.draft import ConfigDraft, Leftover, binaries_in, folders_upwards, read_manifest
from relkit.init.projects.recipes import fold
from relkit.model.targets import Target, known_target
from relkit.system.files import is_inside, read_bytes
from relkit.system.urls import GITHUB
from relkit.system.yaml_tree import SIZE_LIMIT

_FILES = ("dist-workspace.toml", "dist.toml")
_FORMATS = (".tar.gz", ".tar.xz", ".zip")
# cargo-dist's own. A newer Ubuntu would make programs that need a newer glibc than the old releases did.
_RUNNERS = {"linux-x64": "ubuntu-22.04", "linux-arm64": "ubuntu-22.04-arm"}
_PACKAGE_MANAGERS = {"linux": "apt", "macos": "homebrew", "windows": "chocolatey"}
_DOCUMENTS = (("README",), ("LICENSE", "UNLICENSE"), ("CHANGELOG", "RELEASES"))

# They steer cargo-dist's own run, or ask for what relkit always does.
_NO_EFFECT = """
cargo-dist-version cargo-dist-url-override ci allow-dirty dist pr-run-mode fail-fast merge-tasks cache-builds
precise-builds create-release github-release github-action-commits github-attestations
github-attestations-phase github-attestations-filters min-glibc-version npm-shrinkwrap cargo-cyclonedx
always-use-latest-updater display display-name
"""
_OWN_JOB = "call that workflow from [ci.after-publish] or [ci.after-promote]; it gets no `plan` input"
_WHAT_TO_DO = {
    "install-path": "relkit's installers use ~/.local/bin, and say so if an older copy comes first on PATH",
    "plan-jobs": "add that workflow to gate under [ci]",
    "local-artifacts-jobs": "make those files with after under [build], and list them under assets",
    "global-artifacts-jobs": "make those files with after under one [target], and list them under assets",
    "host-jobs": _OWN_JOB,
    "post-announce-jobs": _OWN_JOB,
    "github-custom-job-permissions": "set permissions on each job under [ci.after-publish]",
    "ssldotcom-windows-sign": "your Windows programs are unsigned until you set [codesign.windows]",
    "macos-sign": "your macOS programs are unsigned until you set [codesign.macos]",
    "bin-aliases": "add each name to binaries under [build], as { from = PROGRAM, to = ALIAS }",
    "package-libraries": "add the libraries to include under [build]",
    "install-libraries": "add the libraries to data under [build]",
    "rust-toolchain-version": "state the version in rust-toolchain.toml",
    "cargo-auditable": "install it with setup under [ci], and put auditable after cargo in command",
    "dispatch-releases": "push a tag, or set branch under [ci] to release when the version changes",
    "tag-namespace": "check tag under [project]",
    "github-releases-repo": "set url under [release], and publish with a token for that repository",
    "simple-download-url": "list the address in mirrors under [release]",
    "publish-prereleases": "send prereleases to a channel of their own; see [channels]",
    "recursive-tarball": "source.tar.gz now lacks the submodules",
}


@dataclass(frozen=True)
class _DistConfig:
    settings: ToolSettings
    folder: Path
    """What its paths start from."""
    own_keys: frozenset[str]
    """Those that the package states. Their paths start from its own folder."""


def apply(request: ImportRequest, draft: ConfigDraft) -> ConfigDraft:
    """Return the draft with cargo-dist's targets, names and features."""
    root = request.root
    found = _workspace_settings(root)
    if found is None:
        return draft
    path, shared = found
    name = Path(os.path.relpath(path, root)).as_posix()
    with reading(name):
        crate = rust.main_crate(root)
        if crate is None:
            left = Leftover(name, "only Cargo's packages are read; set the names under [build]")
            return replace(draft, leftovers=(*draft.leftovers, left))
        own = _package_settings(crate)
        config = _DistConfig(ToolSettings({**shared, **own}, name), path.parent, frozenset(own))
        draft = _DistImport(root, crate, config).into(draft)
        leftovers = [
            *config.settings.leftovers(_NO_EFFECT.split(), _WHAT_TO_DO),
            *_lost_files(root, crate, name),
        ]
    return replace(draft, imported=(*draft.imported, name), leftovers=(*draft.leftovers, *leftovers))


def _workspace_settings(root: Path) -> tuple[Path, Table] | None:
    for folder in reversed(folders_upwards(root)):
        places: list[tuple[str, tuple[str, ...]]] = [(name, ("dist",)) for name in _FILES]
        places += [(rust.MANIFEST, (section, "metadata", "dist")) for section in ("workspace", "package")]
        for name, keys in places:
            if (folder / name).is_file():
                with reading(str(folder / name)):
                    settings = table(read_manifest(folder / name), *keys)
                if settings.keys() - {"dist"}:
                    return folder / name, settings
    return None


def _package_settings(crate: rust.Crate) -> Table:
    settings = dict(table(crate.manifest, "package", "metadata", "dist"))
    if (crate.folder / "dist.toml").is_file():
        settings |= table(read_manifest(crate.folder / "dist.toml"), "dist")
    return settings


def _lost_files(root: Path, crate: rust.Crate, config_name: str) -> Iterator[Leftover]:
    yield Leftover(
        f"{config_name}: dist-manifest.json",
        "relkit writes release.json instead, which axoupdater cannot read; users run the installer once more",
    )
    for other in rust.crates_with_programs(root):
        if other.is_released and other.folder != crate.folder:
            folder = other.folder.relative_to(root).as_posix()
            advice = (
                "relkit makes one archive for each target, so this package's links will break; add its "
                f"programs to [build], or give it releases of its own with `relkit -C {folder} init`"
            )
            yield Leftover(f"{config_name}: the package {other.name}", advice)


class _DistImport:
    def __init__(self, root: Path, crate: rust.Crate, config: _DistConfig) -> None:
        self._root = root
        self._crate = crate
        self._config = config
        self._settings = config.settings

    def into(self, draft: ConfigDraft) -> ConfigDraft:
        settings = self._settings
        for key in settings:
            # A switch that is off asks for nothing.
            if key in _WHAT_TO_DO and settings.peek(key) is False:
                settings.flag(key)
        targets = self._targets()
        if not targets:
            settings.leave("targets", "it names none that relkit knows; set targets under [build]")
            return draft
        has_profile = "dist" in table(read_manifest(self._crate.top / rust.MANIFEST), "profile")
        cargo = CargoBuild(self._root, self._crate.top, self._options(), "dist" if has_profile else "release")
        recipes = {target.triple: self._recipe(cargo, target) for target in targets}
        self._add_assets(cargo, recipes)
        build, overrides = fold(recipes)
        ci = {
            **draft.ci,
            "setup": [*self._own_steps(), *draft.ci["setup"]],
            "branch": settings.text("release-branch"),
        }
        if runner := settings.table("github-custom-runners").text("global"):
            ci["runner"] = runner
        for triple in settings.table("github-custom-runners"):
            if triple not in recipes:
                self._runner(triple)
        tables = {"project": self._project(), "release": self._release(), **self._stores()}
        return replace(
            draft,
            name=self._crate.name,
            build=build,
            overrides=overrides,
            ci=ci,
            tables=draft.tables_with(tables),
            notes=(*draft.notes, *toolchain_notes(targets)),
            keeps_old_names=True,
        )

    def _targets(self) -> list[Target]:
        targets = []
        for triple in dict.fromkeys(self._settings.texts("targets")):
            if target := known_target(triple):
                targets.append(target)
            else:
                self._settings.leave("targets", f"relkit does not know {triple}; define it under [target]")
        return targets

    def _options(self) -> list[str]:
        options = ["--package", self._crate.name]
        if not self._settings.flag("default-features", default=True):
            options.append("--no-default-features")
        features = self._settings.texts("features")
        if self._settings.flag("all-features"):
            options.append("--all-features")
        elif features and self._settings.stays_text("features", *features):
            options.append(f"--features={','.join(features)}")
        return options

    def _programs(self, target: Target) -> list[str]:
        features = self._settings.texts("features")
        if self._settings.flag("all-features"):
            features = list(table(self._crate.manifest, "features"))
        if self._settings.flag("default-features", default=True):
            features.append("default")
        listed = self._settings.table("binaries")
        usual = listed.texts("*") or self._crate.programs(features)
        return listed.texts(target.triple) or usual

    def _recipe(self, cargo: CargoBuild, target: Target) -> dict[str, Any]:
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
            "runner": self._runner(target.triple) or _RUNNERS.get(target.name),
        }
        extend(recipe, {"setup": self._system_packages(target)})
        return recipe

    def _format(self, target: Target) -> str:
        endings = {
            "windows-archive": self._settings.text("windows-archive", ".zip"),
            "unix-archive": self._settings.text("unix-archive", ".tar.xz"),
        }
        key = "windows-archive" if target.os == "windows" else "unix-archive"
        if endings[key] not in _FORMATS:
            self._settings.leave(
                key, f"relkit makes no {endings[key]}, so those links will break; it uses .tar.xz"
            )
            return "tar.xz"
        return endings[key].removeprefix(".")

    def _runner(self, triple: str) -> str:
        runners = self._settings.table("github-custom-runners")
        if not isinstance(runners.peek(triple), dict):
            return runners.text(triple)
        own = runners.table(triple)
        own.text("host")
        if "container" in own:
            own.leave("container", "relkit builds on the runner itself; start the container from command")
        return own.text("runner")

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
            entries.append(name if name == own_name else {"from": name, "to": own_name})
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
                    yield from found if key == "license-file" else found[:1]
                    break

    def _folder_of(self, key: str) -> Path:
        if key in self._config.own_keys:
            return self._crate.folder
        return self._config.folder

    def _from_root(self, path: Path) -> str:
        return Path(os.path.relpath(path, self._root)).as_posix()

    def _dependencies(self, manager: str, stage: str, triple: str | None = None) -> Iterator[tuple[str, str]]:
        """Yield the name and version of each system package for a stage, and for a target if one is given."""
        listed = self._settings.table("dependencies").table(manager)
        for name in listed:
            entry = listed.tables(name, short="version")[0]
            version, triples = entry.text("version", "*").strip("*"), entry.texts("targets")
            stages = entry.texts("stage") or ["build"]
            if not re.fullmatch(r"\w[\w.+@/:-]*=[\w.+:~-]*", f"{name}={version}", re.ASCII):
                listed.leave(name, "install it with setup under [target]")
            elif stage in stages and (not triples or triple in (None, *triples)):
                yield name, version

    def _system_packages(self, target: Target) -> list[Table]:
        manager = _PACKAGE_MANAGERS.get(target.os, "apt")
        packages = list(self._dependencies(manager, "build", target.triple))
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

    def _own_steps(self) -> Sequence[Table]:
        name = self._settings.text("github-build-setup")
        if not name:
            return []
        top = folders_upwards(self._root)[-1]
        path = Path(os.path.normpath(top / ".github/workflows" / name))
        if not (is_inside(path, top) and path.is_file()):
            self._settings.leave(
                "github-build-setup", f"{name} is no file here; add its steps to setup under [ci]"
            )
            return []
        steps: Sequence[Table] = load_yaml(read_bytes(path, SIZE_LIMIT), str(path)) or []
        if not self._settings.fits("github-build-setup", Ci, {"setup": steps}):
            return []
        if re.search(r"matrix\.(?!runner\b)", str(steps)):
            self._settings.leave(
                "github-build-setup", "its steps use dist's matrix; relkit's has target and triple"
            )
        return steps

    def _add_assets(self, cargo: CargoBuild, recipes: dict[str, dict[str, Any]]) -> None:
        """Have one target make the files that belong to none."""
        recipe = next(
            (own for triple, own in recipes.items() if triple.startswith("x86_64-unknown-linux")), None
        )
        recipe = recipe or next(iter(recipes.values()))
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

    def _project(self) -> Table:
        homepage = {"homepage": self._crate.field("homepage")}
        known = {"name": "any", "repository": f"{GITHUB}/any/any"}
        if homepage["homepage"] and self._settings.fits("homepage", Project, known | homepage):
            return homepage
        return {}

    def _release(self) -> Table:
        settings = self._settings
        release: dict[str, Any] = {}
        checksum = settings.text("checksum", "sha256")
        if checksum == "sha256":
            release["checksums"] = ["{asset}.sha256", "sha256.sum"]
        elif checksum != "false":
            settings.leave(
                "checksum", "relkit writes only SHA-256, so scripts that check these files must change"
            )
        installers = settings.texts("installers")
        if {"shell", "powershell"} & set(installers):
            release["installer-name"] = f"{self._crate.name}-installer"
        if others := set(installers) - {"shell", "powershell", "homebrew", "npm"}:
            settings.leave(
                "installers", f"relkit makes no {', '.join(sorted(others))}; make it with after and assets"
            )
        if settings.flag("install-updater"):
            settings.leave(
                "install-updater", "relkit's installers add their own; the old one cannot update to it"
            )
        if settings.flag("force-latest"):
            settings.leave(
                "force-latest", "relkit never makes a prerelease the latest; promote it to a channel"
            )
        if set(settings.texts("hosting")) - {"github"}:
            settings.leave(
                "hosting", "relkit publishes to GitHub Releases; list other hosts in mirrors under [release]"
            )
        wanted = {
            ("install-success-msg", "install-note"): settings.text("install-success-msg"),
            ("dependencies", "homebrew-depends"): [name for name, _ in self._dependencies("homebrew", "run")],
        }
        for (key, own_key), value in wanted.items():
            if value and settings.fits(key, Hosting, {own_key: value}):
                release[own_key] = value
        return release

    def _stores(self) -> dict[str, Table]:
        settings, name = self._settings, self._crate.name
        jobs = settings.texts("publish-jobs")
        if set(jobs) - {"homebrew", "npm"}:
            settings.leave("publish-jobs", _OWN_JOB)
        tables: dict[str, Table] = {}
        tap = {"repository": f"{GITHUB}/{settings.text('tap')}"}
        if "tap" in settings and "homebrew" in jobs and settings.fits("tap", SeparateRepository, tap):
            tables["channels"] = tap
        if (formula := settings.text("formula", name)) != name:
            settings.leave(
                "formula", f"relkit names it {name}; to keep {formula}, make that the name under [project]"
            )
        package = {
            "name": "/".join(filter(None, (settings.text("npm-scope"), settings.text("npm-package", name))))
        }
        if "npm" in settings.texts("installers"):
            settings.leave(
                "npm-package", f"{name}-npm-package.tar.gz gives way to a package for each platform"
            )
            if "npm" in jobs and settings.fits("npm-scope", NpmPackageSettings, package):
                tables["packages.npm"] = package
        return tables
