"""CMakeLists.txt: the executables that it installs, or else those that it adds. It is read, never run."""

import re
from collections.abc import Iterator
from pathlib import Path

from relkit.init.projects.draft import (
    OUT,
    ConfigDraft,
    IgnoreRule,
    binaries_in,
    helpers_note,
    read_source,
    release_name,
    without_helpers,
)
from relkit.model.names import is_portable

MANIFEST = "CMakeLists.txt"
MOST_FILES = 200
_TARGETS = ("linux-x64", "linux-arm64", "macos-x64", "macos-arm64", "windows-x64")
_BUILD = f"{OUT}/{{target}}/build"
_PROGRAMS = f"{OUT}/{{target}}/bin"
_COMMAND = re.compile(r"^[ \t]*(\w+)[ \t]*\(([^()]*)\)", re.MULTILINE)
_NOT_SHIPPED = re.compile(
    r"(^|/)(tests?|examples?|samples?|bench\w*|fuzz\w*|docs?|deps|vendor|extern\w*|(third|3rd).?party)(/|$)",
    re.IGNORECASE,
)
_LONGEST_VALUE = 1000


def read(root: Path) -> ConfigDraft | None:
    """Draft the config of a project that adds an executable."""
    variables: dict[str, str] = {}
    executables: dict[str, str] = {}
    installed: set[str] = set()
    for command, (first, *rest) in _commands(root, variables, set()):
        if command == "add_executable" and not {"IMPORTED", "ALIAS"} & set(rest) and is_portable(first):
            executables[first] = first
        elif command == "install" and first == "TARGETS":
            installed.update(rest)
        elif first in executables and command.startswith("set_target_prop") and "OUTPUT_NAME" in rest[:-1]:
            executables[first] = rest[rest.index("OUTPUT_NAME") + 1]
    if not executables:
        return None
    project = variables.get("CMAKE_PROJECT_NAME", "")
    shipped = [name for name in executables if name in installed] or without_helpers(executables, project)
    programs = [executables[name] for name in shipped]
    configure = [
        *("cmake", "-S", ".", "-B", _BUILD, "-DCMAKE_BUILD_TYPE=Release"),
        *("-DBUILD_SHARED_LIBS=OFF", "-DBUILD_TESTING=OFF"),
        f"-DCMAKE_RUNTIME_OUTPUT_DIRECTORY_RELEASE={{root}}/{_PROGRAMS}",
    ]
    return ConfigDraft(
        kind="a CMake project",
        is_compiled=True,
        name=release_name(programs, project),
        build={
            "targets": list(_TARGETS),
            "before": [configure],
            "command": ["cmake", "--build", _BUILD, "--config", "Release", "--target", *shipped],
            "binaries": binaries_in(_PROGRAMS, programs),
        },
        overrides={"macos-x64": {"before": [[*configure, "-DCMAKE_OSX_ARCHITECTURES=x86_64"]]}},
        outputs=(IgnoreRule(root, f"/{OUT}/"),),
        notes=helpers_note(executables, shipped),
    )


def _commands(folder: Path, variables: dict[str, str], seen: set[Path]) -> Iterator[tuple[str, list[str]]]:
    """Yield the commands of a folder and of the subfolders that it adds, with plain variables filled in."""
    path = folder / MANIFEST
    if path.resolve() in seen or len(seen) >= MOST_FILES or not path.is_file():
        return
    seen.add(path.resolve())
    for name, written in _COMMAND.findall(re.sub(r"#.*", "", read_source(path))):
        filled = re.sub(r"\$\{(\w+)\}", lambda use: variables.get(use[1], use[0]), written)
        command, words = name.lower(), filled.replace('"', " ").split()
        if not words:
            continue
        if command == "project":
            variables["PROJECT_NAME"] = words[0]
            variables.setdefault("CMAKE_PROJECT_NAME", words[0])
        elif command == "set" and len(words) > 1:
            variables[words[0]] = words[1][:_LONGEST_VALUE]
        elif command == "add_subdirectory":
            if all(map(is_portable, words[0].split("/"))) and not _NOT_SHIPPED.search(words[0]):
                yield from _commands(folder / words[0], variables, seen)
        else:
            yield command, words
