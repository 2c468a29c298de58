"""go.mod: a module with main packages."""

import re
from pathlib import Path, PurePosixPath

from relkit import git
from relkit.init.projects.draft import (
    MANIFEST_LIMIT,
    OUT,
    ConfigDraft,
    IgnoreRule,
    binaries_in,
    from_top,
    release_name,
)
from relkit.system.errors import InputError
from relkit.system.files import KIB, open_regular, read_bytes
from relkit.system.parsing import decode_text
from relkit.workflows.pipeline import pinned

MANIFEST = "go.mod"
_TARGETS = ("linux-x64", "linux-arm64", "macos-x64", "macos-arm64", "windows-x64", "windows-arm64")
_NOT_SHIPPED = {"example", "examples", "hack", "internal", "scripts", "test", "testdata", "tools", "vendor"}
_HEAD_OF_FILE = 64 * KIB


def read(root: Path) -> ConfigDraft | None:
    """Draft the config of a module with main packages."""
    path = root / MANIFEST
    declared = re.search(
        r'^[ \t]*module[ \t]+"?([^\s"]+)',
        decode_text(read_bytes(path, MANIFEST_LIMIT), str(path)),
        re.MULTILINE,
    )
    if not declared:
        raise InputError(f"{path} has no module line")
    module = re.sub(r"/v([2-9]|[1-9][0-9]+)$", "", declared[1])
    programs = _programs(root, PurePosixPath(module).name)
    if not programs:
        return None
    flags = ["-trimpath", "-ldflags", "-s -w -X main.version={version}"]
    # With no cache, since any run of the repository's workflows can write to one.
    toolchain = {"go-version-file": from_top(path), "check-latest": True, "cache": False}
    repository = ""
    if module.startswith("github.com/"):
        repository = f"https://{'/'.join(module.split('/')[:3])}"
    return ConfigDraft(
        kind="a Go program",
        name=release_name(programs, PurePosixPath(module).name),
        repository=repository,
        build={
            "targets": list(_TARGETS),
            "command": ["go", "build", *flags, "-o", f"{OUT}/{{target}}/", *programs.values()],
            "env": {"CGO_ENABLED": "0", "GOOS": "{goos}", "GOARCH": "{goarch}"},
            "binaries": binaries_in(f"{OUT}/{{target}}", programs),
        },
        ci={"cross-compile": True, "setup": [{"uses": pinned("actions/setup-go"), "with": toolchain}]},
        outputs=(IgnoreRule(root, f"/{OUT}/"),),
    )


def _programs(root: Path, module_name: str) -> dict[str, str]:
    """Return the main packages, by the name that `go build` gives their program."""
    files = [PurePosixPath(name) for name in git.unignored_files(root)]
    other_modules = {file.parent for file in files if file.name == MANIFEST and file.parent.parts}
    sources = (
        file
        for file in files
        if file.suffix == ".go"
        and not file.stem.endswith("_test")
        and not any(part in _NOT_SHIPPED or part.startswith((".", "_")) for part in file.parts)
        and other_modules.isdisjoint(file.parents)
    )
    folders = sorted({file.parent for file in sources if _is_main(root / file)})
    usual = [folder for folder in folders if not folder.parts or folder.parts[:-1] == ("cmd",)]
    return {folder.name or module_name: f"./{folder}".removesuffix("/.") for folder in usual or folders}


def _is_main(path: Path) -> bool:
    with open_regular(path) as file:
        head = file.read(_HEAD_OF_FILE).decode("utf-8-sig", "replace")
    package = re.search(r"^package[ \t]+(\w+)", head, re.MULTILINE)
    is_left_out = re.search(r"^//(go:build| \+build) (ignore|tools|mage|generate)\b", head, re.MULTILINE)
    return bool(package and package[1] == "main" and not is_left_out)
