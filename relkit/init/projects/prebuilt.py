"""Files that something else has built: programs, with their targets in their paths, and packages."""

import glob
import platform
import re
from itertools import islice
from pathlib import Path, PurePosixPath

from relkit import git
from relkit.dependencies.shape import Table
from relkit.init.projects.draft import ConfigDraft, release_name
from relkit.init.projects.recipes import target_in
from relkit.model.targets import Target, known_target
from relkit.system.files import open_regular

MOST_FILES = 10_000
_FOLDERS = ("dist", "out", "prebuilt", "bin", "build")
_PACKAGE = re.compile(r"\.(tar\.(gz|xz|zst|bz2)|tgz|zip|whl|deb|rpm|apk|msi|dmg|pkg|jar|AppImage|vsix|wasm)$")
_NOT_PROGRAMS = re.compile(r"\.(so(\.[0-9]+)*|dylib|dll|o|node)$")
_BINARY_STARTS = (b"\x7fELF", b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba\xbe", b"MZ")
_SCRIPT_TARGETS = ("linux-x64", "linux-arm64", "macos-x64", "macos-arm64")
_USUAL_TARGETS = (*_SCRIPT_TARGETS, "windows-x64")


def read(root: Path) -> ConfigDraft:
    """Draft a config from the first usual folder with built files, or else one for the user to fill in."""
    for folder in _FOLDERS:
        paths = (path for path in islice((root / folder).rglob("*"), MOST_FILES) if path.is_file())
        files = sorted(PurePosixPath(path.relative_to(root).as_posix()) for path in paths)
        if draft := _from_files(root, folder, files):
            return draft
    return ConfigDraft(
        kind="a project with no program or package that relkit knows",
        build={"targets": list(_USUAL_TARGETS), "binaries": ["dist/{target}/{name}{exe}"]},
        ci={"cross-compile": True},
        preparations=(
            "Under [build], set targets, binaries (where your programs are) and command (what builds them).",
        ),
    )


def _from_files(root: Path, folder: str, files: list[PurePosixPath]) -> ConfigDraft | None:
    packages = {
        f"{glob.escape(str(file.parent))}/*{end[0]}" for file in files if (end := _PACKAGE.search(file.name))
    }
    programs = _programs(root, [file for file in files if not _PACKAGE.search(file.name)])
    if not (packages or programs):
        return None
    recipes = {target.name: _recipe(target, own) for target, own in programs.items()}
    build: dict[str, object] = {"targets": list(recipes)}
    first_recipe = next(iter(recipes.values()), {})
    if all(recipe == first_recipe for recipe in recipes.values()):
        build |= first_recipe
        recipes = {}
    preparations = []
    if not (git.work_tree(root) and git.git("ls-files", "--", folder, cwd=root)):
        preparations.append(
            f"{folder}/ is not in git, so CI will lack it: set command under [build] to what makes it."
        )
    return ConfigDraft(
        kind=f"prebuilt files in {folder}/",
        name=release_name({_plain_name(file) for own in programs.values() for file in own}, ""),
        build=build | {"assets": sorted(packages)},
        overrides=recipes,
        ci={"cross-compile": True},
        preparations=tuple(preparations),
    )


def _programs(root: Path, files: list[PurePosixPath]) -> dict[Target, list[PurePosixPath]]:
    starts = {file: _start(root / file) for file in files if not _NOT_PROGRAMS.search(file.name)}
    programs = [file for file, start in starts.items() if start.startswith((*_BINARY_STARTS, b"#!"))]
    found: dict[Target, list[PurePosixPath]] = {}
    for file in programs:
        if target := next(filter(None, (target_in(part)[0] for part in reversed(file.parts))), None):
            found.setdefault(target, []).append(file)
    plain = [file for file in programs if len(file.parts) == 2]
    if found or not plain:
        return found
    is_portable = all(starts[file].startswith(b"#!") for file in plain)
    spellings = _SCRIPT_TARGETS if is_portable else [f"{platform.system()}-{platform.machine()}"]
    return {target: plain for spelling in spellings if (target := known_target(spelling))}


def _start(path: Path) -> bytes:
    with open_regular(path) as file:
        return file.read(4)


def _plain_name(file: PurePosixPath) -> str:
    return target_in(file.name)[1].removesuffix(".exe").lstrip("-_.") or file.name


def _recipe(target: Target, files: list[PurePosixPath]) -> Table:
    def with_placeholders(file: PurePosixPath) -> str:
        path = str(file).replace(target.name, "{target}").replace(target.triple, "{triple}")
        if not path.endswith(target.exe):
            return path
        return f"{path.removesuffix(target.exe)}{{exe}}"

    if not any(target_in(file.name)[0] for file in files):
        return {"binaries": [with_placeholders(file) for file in files]}
    return {
        "binaries": [{"from": with_placeholders(file), "to": f"{_plain_name(file)}{{exe}}"} for file in files]
    }
