"""package.json: npm's tarball, and for each `bin` a binary that needs no Node."""

import re
from pathlib import Path

from relkit.dependencies.shape import Table, table, text
from relkit.init.projects.draft import OUT, Draft, binaries_in, from_top, nearest, read_manifest
from relkit.workflows.actions import pinned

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


def read(root: Path) -> Draft | None:
    package = read_manifest(root / MANIFEST)
    name = text(package, "name").rpartition("/")[2]
    programs = _programs(package, name)
    is_packed = bool(name and text(package, "version")) and not package.get("private")
    if not (programs or is_packed):
        return None
    tarball = {"assets": [f"{OUT}/npm/*.tgz"]}
    binaries = {
        "targets": list(_TARGETS),
        "command": ["sh", _SCRIPT, f"{OUT}/{{target}}", "bun-{goos}-{arch}"],
        "binaries": binaries_in(f"{OUT}/{{target}}", programs),
    }
    lock = nearest(root, *_INSTALLS)
    version_file = nearest(root, ".nvmrc", ".node-version")
    version = {"node-version-file": from_top(version_file)} if version_file else {"node-version": "lts/*"}
    setup = {"uses": pinned("actions/setup-node"), "with": version | {"package-manager-cache": False}}
    notes = []
    if is_packed and "files" not in package and (root / ".npmignore").exists():
        notes.append("Add /release/ and /release.pack/ to .npmignore too, or npm will pack the last build.")
    if programs:
        notes.append(
            f"Run the trial's binary. {_SCRIPT} makes it with Bun, which bundles only what is imported."
        )
    return Draft(
        kind="a Node program" if programs else "a Node library",
        name=next(iter(programs)) if len(programs) == 1 else name,
        description=text(package, "description"),
        license=_either_form(package, "license", "type"),
        repository=re.sub(
            r"^(github:)?(?=[\w.-]+/[\w.-]+$)",
            "https://github.com/",
            _either_form(package, "repository", "url"),
        ),
        version_file=MANIFEST if text(package, "version") else None,
        build=binaries if programs else {"command": ["sh", _SCRIPT], **tarball},
        overrides={"linux-x64": tarball} if programs and is_packed else {},
        ci={"setup": [setup]},
        script=_SCRIPT,
        script_values={
            "install": _INSTALLS[lock.name] if lock else "npm install --no-package-lock",
            "programs": programs,
            "is_packed": is_packed,
        },
        outputs=(OUT,),
        notes=tuple(notes),
    )


def _programs(package: Table, name: str) -> dict[str, str]:
    if isinstance(package.get("bin"), str):
        return {name: text(package, "bin")}
    return {program: text(package["bin"], program) for program in table(package, "bin")}


def _either_form(package: Table, key: str, inner: str) -> str:
    """npm takes text, or a table that holds it."""
    return text(package[key], inner) if isinstance(package.get(key), dict) else text(package, key)
