"""cargo-dist's config, from dist-workspace.toml, dist.toml or Cargo's metadata."""

import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from relkit.config.channels import SeparateRepository as SeparateRepository
from relkit.config.ci import Ci
from relkit.config.packages import NpmPackageSettings as NpmPackageSettings
from relkit.config.project import Hosting as Hosting
from relkit.config.project import Project as Project
from relkit.dependencies.shape import Table, reading, table
from relkit.init.importers.cargo_dist.build import DistPackage, custom_runner
from relkit.init.importers.cargo_dist.publishing import OWN_JOB, publishing_tables
from relkit.init.importers.settings import ImportRequest, ToolSettings, load_yaml
from relkit.init.importers.settings import extend as extend
from relkit.init.importers.settings import source_archive as source_archive
from relkit.init.projects import rust
from relkit.init.projects.cargo_build import CargoBuild as CargoBuild
from relkit.init.projects.cargo_build import apt_step as apt_step
from relkit.init.projects.cargo_build import toolchain_notes
from relkit.init.projects.draft import ConfigDraft, Leftover, folders_upwards, read_manifest
from relkit.init.projects.draft import binaries_in as binaries_in
from relkit.init.projects.recipes import fold, second_target
from relkit.model.targets import Target as Target
from relkit.model.targets import known_target as known_target
from relkit.system.files import is_inside, read_bytes
from relkit.system.urls import GITHUB as GITHUB
from relkit.system.yaml_tree import SIZE_LIMIT

_ARM_RUNNER = "ubuntu-24.04-arm"
_FILES = ("dist-workspace.toml", "dist.toml")

# They steer cargo-dist's own run, or ask for what relkit always does.
_NO_EFFECT = """
cargo-dist-version cargo-dist-url-override ci allow-dirty dist pr-run-mode fail-fast merge-tasks cache-builds
precise-builds create-release github-release github-action-commits github-attestations
github-attestations-phase github-attestations-filters min-glibc-version npm-shrinkwrap cargo-cyclonedx
always-use-latest-updater display display-name
"""
_WHAT_TO_DO = {
    "install-path": "relkit's installers use ~/.local/bin, and say so if an older copy comes first on PATH",
    "plan-jobs": "add that workflow to gate under [ci]",
    "local-artifacts-jobs": "make those files with after under [build], and list them under assets",
    "global-artifacts-jobs": "make those files with after under one [target], and list them under assets",
    "host-jobs": OWN_JOB,
    "post-announce-jobs": OWN_JOB,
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
        package = crate and DistPackage(root, crate, path, shared)
        if not (crate and package and package.targets()):
            left = Leftover(name, "it names no Cargo package with targets that relkit knows; set [build] up")
            return replace(draft, leftovers=(*draft.leftovers, left))
        others = {
            other: DistPackage(root, other_crate, path, shared)
            for other, other_crate in _other_crates(root, crate).items()
        }
        draft = _import(root, crate, package, others, draft)
        leftovers = [
            *package.settings.leftovers(_NO_EFFECT.split(), _WHAT_TO_DO),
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


def _other_crates(root: Path, main: rust.Crate) -> dict[str, rust.Crate]:
    """Return by name the packages that a tag releases beside the main one: those of its version."""
    return {
        crate.name: crate
        for crate in rust.crates_with_programs(root)
        if crate.is_released
        and crate.folder != main.folder
        and crate.field("version") == main.field("version")
    }


def _import(
    root: Path, crate: rust.Crate, package: DistPackage, others: dict[str, DistPackage], draft: ConfigDraft
) -> ConfigDraft:
    settings, targets = package.settings, package.targets()
    for key in settings:
        # A switch that is off asks for nothing.
        if key in _WHAT_TO_DO and settings.peek(key) is False:
            settings.flag(key)
    recipes = {target.triple: package.recipe(target) for target in targets}
    package.add_assets(recipes.get("x86_64-unknown-linux-gnu") or recipes[targets[0].triple])
    for name, other in others.items():
        recipes |= _second_archives(name, other)
    build, overrides = fold(recipes)
    used = {name for own in (package, *others.values()) for name in own.features()}
    if unused := [name for name in settings.texts("features") if name not in used]:
        settings.leave("features", f"no released package has {', '.join(unused)}; see command under [build]")

    runners = {triple: custom_runner(settings, triple) for triple in settings.table("github-custom-runners")}
    ci = {
        **draft.ci,
        "setup": [*_own_steps(root, settings), *draft.ci["setup"]],
        "branch": settings.text("release-branch"),
        "runner": runners.get("global"),
    }
    return replace(
        draft,
        name=crate.name,
        build=build,
        overrides=overrides,
        ci=ci,
        tables=draft.tables_with(publishing_tables(settings, crate)),
        notes=(*draft.notes, *toolchain_notes(targets)),
        keeps_old_names=True,
    )


def _second_archives(name: str, package: DistPackage) -> dict[str, dict[str, Any]]:
    recipes = {}
    for target in package.targets():
        second, definition = second_target(target.named_by_variant(), name)
        recipe = {**definition, **package.recipe(target)}
        if (target.os, target.arch) == ("linux", "arm64"):
            recipe["runner"] = recipe["runner"] or _ARM_RUNNER
        recipes[second.name] = recipe
    return recipes


def _own_steps(root: Path, settings: ToolSettings) -> Sequence[Table]:
    name = settings.text("github-build-setup")
    if not name:
        return []
    top = folders_upwards(root)[-1]
    path = Path(os.path.normpath(top / ".github/workflows" / name))
    if not (is_inside(path, top) and path.is_file()):
        settings.leave("github-build-setup", f"{name} is no file here; add its steps to setup under [ci]")
        return []
    steps: Sequence[Table] = load_yaml(read_bytes(path, SIZE_LIMIT), str(path)) or []
    if not settings.fits("github-build-setup", Ci, {"setup": steps}):
        return []
    if re.search(r"matrix\.(?!runner\b)", str(steps)):
        settings.leave("github-build-setup", "its steps use dist's matrix; relkit's has target and triple")
    return steps


def _lost_files(root: Path, main: rust.Crate, config_name: str) -> Iterator[Leftover]:
    yield Leftover(
        f"{config_name}: dist-manifest.json",
        "relkit writes release.json instead, which axoupdater cannot read; users run the installer once more",
    )
    released_together = _other_crates(root, main)
    for crate in rust.crates_with_programs(root):
        setting = f"{config_name}: the package {crate.name}"
        if crate.name in released_together:
            yield Leftover(setting, "its archives are kept, but it has no installer or formula of its own")
        elif crate.is_released and crate.folder != main.folder:
            folder = crate.folder.relative_to(root).as_posix()
            yield Leftover(setting, f"it has a version of its own; set it up with `relkit -C {folder} init`")
