"""package.json: npm's tarball, and for each `bin` a binary that needs no Node."""

import re
from dataclasses import replace
from pathlib import Path

from relkit.dependencies.shape import MalformedError, Table, table, text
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
from relkit.model.placeholders import placeholders_in
from relkit.workflows.pipeline import pinned

MANIFEST = "package.json"
_TARGETS = ("linux-x64", "linux-arm64", "macos-x64", "macos-arm64", "windows-x64")
_BUN = "npx --yes bun@1.5.0"
_BUNDLERS = {"@vercel/ncc", "esbuild", "rolldown", "rollup", "tsdown", "tsup", "vite", "webpack"}
_INSTALLS = {
    "package-lock.json": "npm ci",
    "npm-shrinkwrap.json": "npm ci",
    "pnpm-lock.yaml": "npx --yes corepack@0.34.0 pnpm install --frozen-lockfile",
    "yarn.lock": "npx --yes corepack@0.34.0 yarn install --frozen-lockfile",
    "bun.lock": f"{_BUN} install --frozen-lockfile",
}
# By default a compiled program would obey .env and bunfig.toml in whatever folder it is run from.
_COMPILE = f"{_BUN} build --compile --no-compile-autoload-dotenv --no-compile-autoload-bunfig"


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
    before = [install.split(), ["npm", "run", "build", "--if-present"]]
    stem = text(package, "name").removeprefix("@").replace("/", "-")
    tarball = {"assets": [f"{stem}-{{version}}.tgz"]}
    outputs = [f"/{OUT}/"]
    notes = []
    if is_packed:
        outputs.append(f"/{stem}-*.tgz")
    if is_packed and "files" not in package and (root / ".npmignore").exists():
        listed = ", ".join([*outputs, "/release/"])
        notes.append(f"Add {listed} and /release.pack/ to .npmignore too, or npm will pack the last build.")
    repository = _text_or_field(package, "repository", "url")
    library = ConfigDraft(
        kind="a Node library",
        name=release_name(programs, name),
        description=text(package, "description"),
        license=_text_or_field(package, "license", "type"),
        repository=re.sub(r"^(github:)?(?=[\w.-]+/[\w.-]+$)", "https://github.com/", repository),
        version_file=MANIFEST if text(package, "version") else None,
        build={"before": before, "command": ["npm", "pack"], **tarball},
        sbom={"development": _bundles_its_dependencies(package) or None},
        ci={"setup": [_setup_step(root)]},
        outputs=(
            *(IgnoreRule(root, pattern) for pattern in outputs),
            IgnoreRule(installs_in, "node_modules/"),
        ),
        notes=tuple(notes),
    )
    if not programs:
        return library
    binaries = binaries_in(f"{OUT}/{{target}}", programs)
    *others, last = (
        [*_COMPILE.split(), "--target", "bun-{goos}-{arch}", "--outfile", binary, f"./{file}"]
        for binary, file in zip(binaries, programs.values(), strict=True)
    )
    overrides = {}
    if is_packed:
        overrides["linux-x64"] = {"after": [["npm", "pack"]], **tarball}
    return replace(
        library,
        kind="a Node program",
        build={
            "targets": list(_TARGETS),
            "before": [*before, *others],
            "command": last,
            "binaries": binaries,
        },
        overrides=overrides,
        notes=(*notes, "Run the trial's binary. Bun makes it, and bundles only what is imported."),
    )


def _bundles_its_dependencies(package: Table) -> bool:
    return not table(package, "dependencies") and not _BUNDLERS.isdisjoint(table(package, "devDependencies"))


def _setup_step(root: Path) -> Table:
    version = {"node-version": "lts/*"}
    if version_file := nearest(root, ".nvmrc", ".node-version"):
        version = {"node-version-file": from_top(version_file)}
    return {"uses": pinned("actions/setup-node"), "with": version | {"package-manager-cache": False}}


def _programs(package: Table, name: str) -> dict[str, str]:
    if isinstance(package.get("bin"), str):
        programs = {name: text(package, "bin")}
    else:
        programs = {program: text(package["bin"], program) for program in table(package, "bin")}
    if unfit := [file for file in programs.values() if placeholders_in(file)]:
        raise MalformedError(
            f"relkit.toml would take the braces of {unfit[0]!r} for a placeholder; rename it"
        )
    return programs


def _text_or_field(package: Table, key: str, field: str) -> str:
    """Return a value that npm takes as text, or as a field of a table."""
    if isinstance(package.get(key), dict):
        return text(package[key], field)
    return text(package, key)
