"""Cargo.toml: a package with programs, or a workspace with one such package."""

import glob
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

from relkit.dependencies.shape import Table, reading, required_text, table, tables, text, texts
from relkit.init.projects.cargo_build import ADD_TARGET, CargoBuild
from relkit.init.projects.draft import ConfigDraft, IgnoreRule, binaries_in, folders_upwards, read_manifest
from relkit.init.projects.recipes import fold, targets_named
from relkit.model.targets import Target
from relkit.system.errors import UsageError
from relkit.workflows.source import origin_address, web_address

MANIFEST = "Cargo.toml"
_TARGETS = (
    *("linux-x64", "linux-x64-musl", "linux-arm64", "linux-arm64-musl"),
    *("macos-x64", "macos-arm64", "windows-x64"),
)


@dataclass(frozen=True)
class Crate:
    """A package, and the workspace that it inherits from."""

    folder: Path
    manifest: Table
    top: Path
    """The workspace's folder."""
    workspace: Table

    @property
    def name(self) -> str:
        """The package's name."""
        return required_text(table(self.manifest, "package"), "name")

    @property
    def is_released(self) -> bool:
        """Whether it is meant for users. Tools such as xtask are kept off crates.io."""
        package = table(self.manifest, "package")
        return table(package, "metadata", "dist").get("dist", package.get("publish")) not in (False, [])

    def field(self, key: str) -> str:
        """Return a text of [package], which may be the workspace's."""
        package = table(self.manifest, "package")
        if isinstance(package.get(key), dict):
            return text(table(self.workspace, "package"), key)
        return text(package, key)

    def programs(self, features: Collection[str] = ("default",)) -> list[str]:
        """List the programs as Cargo finds them, less those that these features leave out."""
        declared = {required_text(binary, "name"): binary for binary in tables(self.manifest, "bin")}
        by_path = {path: path.stem for path in sorted(self.folder.glob("src/bin/*.rs"))}
        by_path |= {path: path.parent.name for path in sorted(self.folder.glob("src/bin/*/main.rs"))}
        by_path |= dict.fromkeys(self.folder.glob("src/main.rs"), self.name)
        claimed = {self.folder / text(binary, "path") for binary in declared.values()}
        finds_itself = table(self.manifest, "package").get("autobins") is not False
        found = [name for path, name in by_path.items() if finds_itself and path not in claimed]
        implied = table(self.manifest, "features")
        enabled = set(features)
        while more := {name for feature in enabled for name in texts(implied, feature)} - enabled:
            enabled |= more
        names = sorted({*declared, *found})
        return [name for name in names if enabled >= set(texts(declared.get(name, {}), "required-features"))]


def read(root: Path) -> ConfigDraft | None:
    """Draft the config of a package with programs, or of a workspace with one such package."""
    crate = main_crate(root)
    if crate is None:
        return None
    cargo = CargoBuild(root, crate.top, ["--package", crate.name])
    binaries = binaries_in(cargo.programs_folder, crate.programs())

    def recipe_for(target: Target) -> Table:
        return {**cargo.settings(target), "binaries": binaries}

    lock = crate.top / "Cargo.lock"
    targets = targets_named(*_TARGETS)
    if _needs_system_openssl(lock):
        targets = [target for target in targets if not target.musl]
    build, overrides = fold({target.name: recipe_for(target) for target in targets})
    preparations = []
    if not lock.is_file():
        preparations.append("Make Cargo.lock, or the first build leaves it behind:\ncargo generate-lockfile")
    version_file = None
    if crate.field("version"):
        version_file = (crate.folder / MANIFEST).relative_to(root).as_posix()
    return ConfigDraft(
        kind="a Rust program",
        is_compiled=True,
        name=_release_name(root, crate),
        description=crate.field("description"),
        license=crate.field("license"),
        repository=crate.field("repository"),
        version_file=version_file,
        build=build,
        overrides=overrides,
        recipe_for=recipe_for,
        ci={"setup": [ADD_TARGET]},
        outputs=(IgnoreRule(crate.top, "/target/"),),
        preparations=tuple(preparations),
    )


def main_crate(root: Path) -> Crate | None:
    """Return the package in this folder if it has programs, or else the one that its workspace releases."""
    found = crates_with_programs(root)
    if found and found[0].folder == root:
        return found[0]
    found = [crate for crate in found if crate.is_released] or found
    project_names = _project_names(root)
    found = [crate for crate in found if crate.name.removesuffix("-cli") in project_names] or found
    if len(found) > 1:
        choices = [crate.folder.relative_to(root).as_posix() for crate in found]
        raise UsageError(
            f"the workspace has several packages with programs ({', '.join(choices)}); "
            f"set up each that you release, as in `relkit -C {choices[0]} init`"
        )
    return next(iter(found), None)


def crates_with_programs(root: Path) -> list[Crate]:
    """List the packages with programs: this folder's first, then the members of its workspace."""
    top, workspace = _workspace(root)
    folders = [root]
    if top == root:
        patterns = texts(workspace, "default-members") or texts(workspace, "members")
        matches = (Path(match) for pattern in patterns for match in glob.glob(pattern, root_dir=root))  # noqa: PTH207
        members = {root / match for match in matches if not match.is_absolute()}
        folders += sorted(members - {root, *(root / path for path in texts(workspace, "exclude"))})
    found = []
    for folder in folders:
        if not (folder / MANIFEST).is_file():
            continue
        crate = Crate(folder, read_manifest(folder / MANIFEST), top, workspace)
        with reading(str(folder / MANIFEST)):
            if table(crate.manifest, "package") and crate.name and crate.programs():
                found.append(crate)
    return found


def _project_names(root: Path) -> tuple[str, str]:
    return root.name, (web_address(origin_address(root)) or "").rpartition("/")[2]


def _release_name(root: Path, crate: Crate) -> str:
    """Name the release for the crate, or for the project if the crate is only its command line."""
    short = crate.name.removesuffix("-cli")
    if crate.folder != root and short in _project_names(root):
        return short
    return crate.name


def _needs_system_openssl(lock: Path) -> bool:
    """Tell whether the build links to the runner's OpenSSL, which is built for glibc and not for musl."""
    if not lock.is_file():
        return False
    locked = {text(crate, "name") for crate in tables(read_manifest(lock), "package")}
    return "openssl-sys" in locked and "openssl-src" not in locked


def _workspace(root: Path) -> tuple[Path, Table]:
    for folder in folders_upwards(root):
        if (folder / MANIFEST).is_file() and "workspace" in (manifest := read_manifest(folder / MANIFEST)):
            workspace = table(manifest, "workspace")
            if any(root.is_relative_to(folder / path) for path in texts(workspace, "exclude")):
                break
            return folder, workspace
    return root, {}
