"""Cargo.toml: a package with programs, or a workspace with one such package."""

import glob
import os
from dataclasses import dataclass
from pathlib import Path

from relkit.dependencies.shape import Table, reading, required_text, table, tables, text, texts
from relkit.init.projects.draft import (
    ConfigDraft,
    IgnoreRule,
    binaries_in,
    folders_upwards,
    read_manifest,
    will_reach_ci,
)
from relkit.system.errors import UsageError

MANIFEST = "Cargo.toml"
_MUSL = "linux-x64-musl"
_TARGETS = ("linux-x64", _MUSL, "linux-arm64", "macos-x64", "macos-arm64", "windows-x64")
_GET_MUSL = {
    "name": "Get a C compiler for musl",
    "run": "sudo apt-get update && sudo apt-get install -y musl-tools",
}
_ADD_TARGET = {
    "name": "Add the target",
    "run": 'rustup target add "$TRIPLE"',
    "env": {"TRIPLE": "${{ matrix.triple }}"},
}


@dataclass(frozen=True)
class _Crate:
    manifest: Path
    fields: Table
    programs: tuple[str, ...]


def read(root: Path) -> ConfigDraft | None:
    """Draft the config of a package with programs, or of a workspace with one such package."""
    top, workspace = _workspace(root)
    package = _choose(root, workspace if top == root else {})
    if package is None:
        return None

    def field(key: str) -> str:
        if isinstance(package.fields.get(key), dict):
            return text(table(workspace, "package"), key)
        return text(package.fields, key)

    lock = top / "Cargo.lock"
    has_musl = not _needs_system_openssl(lock)
    preparations = []
    if not lock.is_file():
        preparations.append("Make Cargo.lock, or the first build leaves it behind:\ncargo generate-lockfile")
    output = Path(os.path.relpath(top / "target", root)).as_posix()
    command = ["cargo", "build", "--release"]
    if will_reach_ci(lock):
        command.append("--locked")
    command += ["--package", field("name"), "--target", "{triple}", "--target-dir", output]
    return ConfigDraft(
        kind="a Rust program",
        name=field("name"),
        description=field("description"),
        license=field("license"),
        repository=field("repository"),
        version_file=package.manifest.relative_to(root).as_posix() if field("version") else None,
        build={
            "targets": [target for target in _TARGETS if has_musl or target != _MUSL],
            "command": command,
            "binaries": binaries_in(f"{output}/{{triple}}/release", package.programs),
        },
        overrides={_MUSL: {"setup": [_GET_MUSL]}} if has_musl else {},
        ci={"setup": [_ADD_TARGET]},
        outputs=(IgnoreRule(top, "/target/"),),
        preparations=tuple(preparations),
    )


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


def _choose(root: Path, workspace: Table) -> _Crate | None:
    if own := _package(root):
        return own
    patterns = texts(workspace, "default-members") or texts(workspace, "members")
    matches = (Path(match) for pattern in patterns for match in glob.glob(pattern, root_dir=root))  # noqa: PTH207
    folders = {root / match for match in matches if not match.is_absolute()}
    members = sorted(folders - {root / path for path in texts(workspace, "exclude")})
    found = [package for folder in members if (package := _package(folder))]
    # Tools such as xtask are kept off crates.io.
    found = [package for package in found if package.fields.get("publish") is not False] or found
    found = [package for package in found if package.fields["name"] == root.name] or found
    if len(found) > 1:
        choices = [package.manifest.parent.relative_to(root).as_posix() for package in found]
        raise UsageError(
            f"the workspace has several packages with programs ({', '.join(choices)}); "
            f"set up each that you release, as in `relkit -C {choices[0]} init`"
        )
    return next(iter(found), None)


def _package(folder: Path) -> _Crate | None:
    path = folder / MANIFEST
    if not path.is_file():
        return None
    manifest = read_manifest(path)
    with reading(str(path)):
        fields = table(manifest, "package")
        if fields and (programs := _programs(folder, manifest, required_text(fields, "name"))):
            return _Crate(path, fields, programs)
    return None


def _programs(folder: Path, manifest: Table, package: str) -> tuple[str, ...]:
    """List the programs as Cargo finds them, less those that the default features leave out."""
    declared = {required_text(binary, "name"): binary for binary in tables(manifest, "bin")}
    by_path = {path: path.stem for path in sorted(folder.glob("src/bin/*.rs"))}
    by_path |= {path: path.parent.name for path in sorted(folder.glob("src/bin/*/main.rs"))}
    by_path |= dict.fromkeys(folder.glob("src/main.rs"), package)
    claimed = {folder / text(binary, "path") for binary in declared.values()}
    finds_itself = table(manifest, "package").get("autobins") is not False
    found = [name for path, name in by_path.items() if finds_itself and path not in claimed]
    features = table(manifest, "features")
    enabled = {"default"}
    while more := {name for feature in enabled for name in texts(features, feature)} - enabled:
        enabled |= more
    names = sorted({*declared, *found})
    return tuple(name for name in names if enabled >= set(texts(declared.get(name, {}), "required-features")))
