"""package.json: npm's tarball, and for each `bin` a binary that needs no Node."""

import re
from dataclasses import replace
from pathlib import Path

from relkit.dependencies.shape import Table, table, text
from relkit.init.projects.draft import (
    OUT,
    ConfigDraft,
    IgnoreRule,
    binaries_in,
    from_top,
    nearest,
    read_manifest,
    release_name,
)
from relkit.workflows.pipeline import pinned

MANIFEST = "package.json"
_SCRIPT = "relkit-build.sh"
_TARGETS = ("linux-x64", "linux-arm64", "macos-x64", "macos-arm64", "windows-x64")
_INSTALLS = {
    "package-lock.json": "npm ci",
    "npm-shrinkwrap.json": "npm ci",
    "pnpm-lock.yaml": "npx --yes corepack@0.34.0 pnpm install --frozen-lockfile",
    "yarn.lock": "npx --yes corepack@0.34.0 yarn install --frozen-lockfile",
    "bun.lock": "bun install --frozen-lockfile",
}


def read(root: Path) -> ConfigDraft | None:
    """Draft the config of a package that has a `bin`, or that npm can pack."""
    package = read_manifest(root / MANIFEST)
    name = text(package, "name").rpartition("/")[2]
    programs = _programs(package, name)
    is_packed = bool(name and text(package, "version")) and not package.get("private")
    if not (programs or is_packed):
        return None
    install, installs_in = "npm install --no-package-lock", root
    if lock := nearest(root, *_INSTALLS):
        install, installs_in = _INSTALLS[lock.name], lock.parent
    notes = []
    if is_packed and "files" not in package and (root / ".npmignore").exists():
        notes.append("Add /release/ and /release.pack/ to .npmignore too, or npm will pack the last build.")
    tarball = {"assets": [f"{OUT}/npm/*.tgz"]}
    repository = _text_or_field(package, "repository", "url")
    library = ConfigDraft(
        kind="a Node library",
        name=release_name(programs, name),
        description=text(package, "description"),
        license=_text_or_field(package, "license", "type"),
        repository=re.sub(r"^(github:)?(?=[\w.-]+/[\w.-]+$)", "https://github.com/", repository),
        version_file=MANIFEST if text(package, "version") else None,
        build={"command": ["sh", _SCRIPT], **tarball},
        ci={"setup": [_setup_step(root)]},
        script=_SCRIPT,
        script_values={"install": install, "programs": programs, "is_packed": is_packed},
        outputs=(IgnoreRule(root, f"/{OUT}/"), IgnoreRule(installs_in, "node_modules/")),
        notes=tuple(notes),
    )
    if not programs:
        return library
    notes.append(f"Run the trial's binary. {_SCRIPT} makes it with Bun, which bundles only what is imported.")
    return replace(
        library,
        kind="a Node program",
        build={
            "targets": list(_TARGETS),
            "command": ["sh", _SCRIPT, f"{OUT}/{{target}}", "bun-{goos}-{arch}"],
            "binaries": binaries_in(f"{OUT}/{{target}}", programs),
        },
        overrides={"linux-x64": tarball} if is_packed else {},
        notes=tuple(notes),
    )


def _setup_step(root: Path) -> Table:
    version = {"node-version": "lts/*"}
    if version_file := nearest(root, ".nvmrc", ".node-version"):
        version = {"node-version-file": from_top(version_file)}
    return {"uses": pinned("actions/setup-node"), "with": version | {"package-manager-cache": False}}


def _programs(package: Table, name: str) -> dict[str, str]:
    if isinstance(package.get("bin"), str):
        return {name: text(package, "bin")}
    return {program: text(package["bin"], program) for program in table(package, "bin")}


def _text_or_field(package: Table, key: str, field: str) -> str:
    """Return a value that npm takes as text, or as a field of a table."""
    if isinstance(package.get(key), dict):
        return text(package[key], field)
    return text(package, key)
