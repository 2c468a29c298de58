"""go.mod: a module with main packages."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from relkit import git
from relkit.dependencies.shape import Table
from relkit.init.projects.draft import (
    MANIFEST_LIMIT,
    OUT,
    ConfigDraft,
    IgnoreRule,
    binaries_in,
    from_top,
    helpers_note,
    nearest,
    read_source,
    release_name,
    without_helpers,
)
from relkit.init.projects.recipes import fold, targets_named
from relkit.model.targets import Target
from relkit.system.errors import InputError
from relkit.system.files import KIB, open_regular, read_bytes
from relkit.system.parsing import decode_text
from relkit.workflows.pipeline import pinned

MANIFEST = "go.mod"
_TARGETS = ("linux-x64", "linux-arm64", "macos-x64", "macos-arm64", "windows-x64", "windows-arm64")
_NOT_SHIPPED = {"example", "examples", "hack", "internal", "script", "scripts", "test", "tools"}
_HEAD_OF_FILE = 64 * KIB
_VERSION_PACKAGES = ("build", "buildinfo", "cmd", "version")
_VERSION_VARIABLE = re.compile(
    r'^(?:var[ \t]+|var \(\n(?:(?:\t.*)?\n){0,50}?\t)([Vv]ersion)(?:[ \t]+string\b|[ \t]*=[ \t]*")',
    re.MULTILINE,
)
_LEFT_OUT = re.compile(r"^//(go:build| \+build) (ignore|tools|mage|generate)\b", re.MULTILINE)


@dataclass(frozen=True)
class GoModule:
    """What a module's sources say."""

    path: str
    mains: tuple[PurePosixPath, ...]
    """The folders of its main packages."""
    version_variables: tuple[str, ...]
    """As the linker's -X names them."""
    reads_build_info: bool

    @classmethod
    def read(cls, root: Path) -> "GoModule":
        """Read go.mod, and the start of each source file."""
        path = module_path(root / MANIFEST)
        mains, variables, reads_build_info = set(), set(), False
        for file in _sources(root):
            with open_regular(root / file) as opened:
                head = opened.read(_HEAD_OF_FILE).decode("utf-8-sig", "replace").replace("\r\n", "\n")
            package = re.search(r"^package[ \t]+(\w+)", head, re.MULTILINE)
            if not package or _LEFT_OUT.search(head):
                continue
            reads_build_info |= "ReadBuildInfo(" in head
            if package[1] == "main":
                mains.add(file.parent)
                variables |= {f"main.{name}" for name in _VERSION_VARIABLE.findall(head)}
            elif package[1] in _VERSION_PACKAGES or file.name == "version.go":
                owner = PurePosixPath(path, file.parent)
                variables |= {f"{owner}.{name}" for name in _VERSION_VARIABLE.findall(head)}
        plain = (name for name in variables if re.fullmatch(r"[\w./~-]+", name, re.ASCII))
        return cls(path, tuple(sorted(mains)), tuple(sorted(plain)), reads_build_info)

    @property
    def unversioned_path(self) -> str:
        """The module's path with no /v2 at its end."""
        return re.sub(r"/v([2-9]|[1-9][0-9]+)$", "", self.path)

    @property
    def name(self) -> str:
        """The name that `go build` gives a program at the module's top."""
        return PurePosixPath(self.unversioned_path).name

    def reproducible_flags(self, *, sets_version: bool) -> list[str]:
        """Return the flags that keep the folder and the state of the clone out of a program."""
        if self.reads_build_info and not sets_version:
            # Its version is the one that Go takes from git.
            return ["-trimpath"]
        return ["-trimpath", "-buildvcs=false"]


def read(root: Path) -> ConfigDraft | None:
    """Draft the config of a module with main packages."""
    module = GoModule.read(root)
    found = _programs(module)
    if not found:
        return None
    programs = {name: found[name] for name in without_helpers(found, module.name)}
    repository = ""
    if module.path.startswith("github.com/"):
        repository = f"https://{'/'.join(module.path.split('/')[:3])}"

    def recipe_for(target: Target) -> Table:
        return _recipe(module, programs, target)

    build, overrides = fold({target.name: recipe_for(target) for target in targets_named(*_TARGETS)})
    return ConfigDraft(
        kind="a Go program",
        is_compiled=True,
        name=release_name(programs, module.name),
        repository=repository,
        build=build,
        overrides=overrides,
        recipe_for=recipe_for,
        ci={"cross-compile": True, "setup": [setup_step(root)]},
        outputs=(IgnoreRule(root, f"/{OUT}/"),),
        notes=helpers_note(found, programs),
    )


def setup_step(root: Path) -> Table:
    """Return the step that installs Go. go.mod's `go` line is a minimum, which may lack security fixes."""
    version: dict[str, object] = {"go-version": "stable"}
    if version_file := nearest(root, ".go-version"):
        version = {"go-version-file": from_top(version_file)}
    elif re.search(r"^toolchain[ \t]+go", read_source(root / MANIFEST), re.MULTILINE):
        version = {"go-version-file": from_top(root / MANIFEST)}
    # With no cache, since any run of the repository's workflows can write to one.
    return {"uses": pinned("actions/setup-go"), "with": version | {"check-latest": True, "cache": False}}


def _recipe(module: GoModule, programs: Mapping[str, str], target: Target) -> Table:
    stamps = [f"-X {name}={{version}}" for name in module.version_variables or ["main.version"]]
    flags = module.reproducible_flags(sets_version=bool(module.version_variables))
    flags += ["-ldflags", " ".join(["-s", "-w", *stamps])]
    env = {"CGO_ENABLED": "0", "GOOS": "{goos}", "GOARCH": "{goarch}"}
    if target.goarm:
        env["GOARM"] = "{goarm}"
    return {
        "command": ["go", "build", *flags, "-o", f"{OUT}/{{target}}/", *programs.values()],
        "env": env,
        "binaries": binaries_in(f"{OUT}/{{target}}", programs),
    }


def module_path(manifest: Path) -> str:
    """Return what go.mod calls the module."""
    source = decode_text(read_bytes(manifest, MANIFEST_LIMIT), str(manifest))
    declared = re.search(r'^[ \t]*module[ \t]+"?([^\s"]+)', source, re.MULTILINE)
    if not declared:
        raise InputError(f"{manifest} has no module line")
    return declared[1]


def _sources(root: Path) -> list[PurePosixPath]:
    """List the files that `go build ./...` looks at."""
    files = [PurePosixPath(name) for name in git.unignored_files(root)]
    other_modules = {file.parent for file in files if file.name == MANIFEST and file.parent.parts}
    return [
        file
        for file in files
        if file.suffix == ".go"
        and not file.stem.endswith("_test")
        and not any(part in ("testdata", "vendor") or part.startswith((".", "_")) for part in file.parts)
        and other_modules.isdisjoint(file.parents)
    ]


def _programs(module: GoModule) -> dict[str, str]:
    """Return the main packages that users would run, by the name that `go build` gives their program."""
    folders = [folder for folder in module.mains if _NOT_SHIPPED.isdisjoint(folder.parts)]
    usual = [folder for folder in folders if not folder.parts or folder.parts[:-1] == ("cmd",)]
    return {folder.name or module.name: f"./{folder}".removesuffix("/.") for folder in usual or folders}
