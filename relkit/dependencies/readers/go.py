"""Go: go.mod with the hashes of go.sum, and go.work. Since Go 1.17 a go.mod lists all that a build uses."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from relkit.dependencies.dependency import Dependency, Inventory, Skipped
from relkit.dependencies.ecosystems import GO, version_key
from relkit.dependencies.readers import FileFormat, folders_upwards, read_once
from relkit.dependencies.shape import MalformedError, reading
from relkit.git.tree import Tree
from relkit.system.errors import InputError
from relkit.system.files import absolute, label
from relkit.system.parsing import decode_text

UNKNOWN_COMPILER = "the Go that really builds it: audit the program, or set `toolchain` in go.mod"

_FIRST_COMPLETE = (1, 17)
_TOKEN = re.compile(r'//.*|"[^"]*"|`[^`]*`|=>|[()]|(?:(?!//|=>)[^\s()"`])+')
_GO_VERSION = re.compile(r"(?:go)?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4})|(beta|rc)(\d{1,4}))?(?:[-+].*)?")
_VERB = re.compile("module|go|toolchain|godebug|require|exclude|replace|retract|tool|ignore|use")

ModuleVersion = tuple[str, str]
"""A module's path, and its version. The version is empty for a folder, or where every version is meant."""


@dataclass(frozen=True)
class _Directive:
    verb: str
    words: list[str]
    is_indirect: bool
    file: str
    line: int

    def malformed(self) -> MalformedError:
        return MalformedError(f"line {self.line} is not a `{self.verb}` directive that Go would accept")


class _GoFile:
    """A go.mod or go.work, which share their syntax."""

    def __init__(self, path: Path, tree: Tree) -> None:
        self.file = label(path)
        with reading(self.file):
            directives = list(_directives(decode_text(tree.read(path), self.file), self.file))
            self.modules = [directive.words[0] for directive in _with_words(directives, "module", 1)]
            self.folders = [directive.words[0] for directive in _with_words(directives, "use", 1)]
            self.requirements = _with_words(directives, "require", 2)
            self.replacements = dict(_replacement(line) for line in directives if line.verb == "replace")
            last = {directive.verb: directive for directive in directives}
            self.standard_library = _standard_library(last.get("go"), last.get("toolchain"))
            self.lists_all = not self.requirements or _language(last.get("go")) >= _FIRST_COMPLETE
        self.hashes = _hashes(path.with_name(f"{path.name.removesuffix('.mod')}.sum"), tree)

    def replacement_of(self, module: ModuleVersion) -> tuple[ModuleVersion, _Directive] | None:
        """Return what is built in place of a module, and the line that says so."""
        return self.replacements.get(module) or self.replacements.get((module[0], ""))


def read_module(path: Path, tree: Tree) -> Inventory:
    """Read a go.mod. In a workspace, what the workspace builds is added, and only that ships."""
    module = _read_go_mod(path, tree)
    alone = _module_inventory(module)
    work_file = next(
        filter(tree.is_file, (folder / "go.work" for folder in folders_upwards(path.parent))), None
    )
    if work_file is None or path.parent not in _used_folders(work_file, tree):
        return alone

    # `go install` and GOWORK=off build the module alone, so its own versions are audited too.
    together = read_workspace(work_file, tree)
    own = {dependency.purl for dependency in alone.dependencies}
    built = {dependency.purl for dependency in together.dependencies}
    added = [dependency for dependency in together.dependencies if dependency.purl not in own]
    return replace(
        alone,
        dependencies=(*alone.dependencies, *added),
        skipped=tuple(dict.fromkeys((*alone.skipped, *together.skipped))),
        direct=alone.direct | together.direct,
        unshipped=frozenset(own - built),
    )


@read_once
def read_workspace(path: Path, tree: Tree) -> Inventory:
    """Read a go.work: the highest version that any of its modules requires, or what replaces that."""
    work = _GoFile(path, tree)
    top = folders_upwards(path.parent)[-1]
    modules, skipped = [], []
    for folder in _used_folders(path, tree):
        try:
            if not folder.is_relative_to(top):
                raise InputError("it is outside the repository")
            modules.append(_read_go_mod(folder / "go.mod", tree))
        except InputError as error:
            skipped.append(Skipped(f"the module in {label(folder)} cannot be read: {error}", work.file))

    members = frozenset(module.modules[0] for module in modules)
    required = [line for module in modules for line in module.requirements if line.words[0] not in members]
    inventory = _build_list(work.file, _highest(required), [work, *modules], work.standard_library)
    skipped += [gap for module in modules for gap in _gaps(module)]
    return replace(inventory, skipped=tuple(skipped), members=members)


def _read_go_mod(path: Path, tree: Tree) -> _GoFile:
    module = _GoFile(path, tree)
    if not module.modules:
        raise InputError(f"{module.file}: it has no `module` line")
    return module


@read_once
def _used_folders(work_file: Path, tree: Tree) -> list[Path]:
    names = _GoFile(work_file, tree).folders
    return list(dict.fromkeys(absolute(work_file.parent / name.replace("\0", "")) for name in names))


def _module_inventory(module: _GoFile) -> Inventory:
    inventory = _build_list(module.file, module.requirements, [module], module.standard_library)
    return replace(inventory, skipped=_gaps(module), members=frozenset(module.modules[-1:]))


def _gaps(module: _GoFile) -> tuple[Skipped, ...]:
    if module.lists_all:
        return ()
    return (
        Skipped("before Go 1.17 it leaves out indirect modules; run `go mod tidy -go=1.17`", module.file),
    )


def _highest(requirements: list[_Directive]) -> list[_Directive]:
    """Keep the highest version of each module, and any version that cannot be put in order."""
    highest: dict[str, _Directive] = {}
    unordered = []
    for requirement in requirements:
        name, version = requirement.words
        key = version_key(GO, version)
        if key is None:
            unordered.append(requirement)
        elif name not in highest or key > version_key(GO, highest[name].words[1]):
            highest[name] = requirement
    return [*highest.values(), *unordered]


def _build_list(
    file: str, requirements: list[_Directive], go_files: list[_GoFile], standard_library: Dependency | None
) -> Inventory:
    """List the required modules, each as the first of the files that replaces it has it."""
    hashes = {module: digest for go_file in go_files for module, digest in go_file.hashes.items()}
    dependencies, direct = {}, set()
    for requirement in requirements:
        module, place = (requirement.words[0], requirement.words[1]), requirement
        replacements = [go_file.replacement_of(module) for go_file in go_files]
        if replacement := next(filter(None, replacements), None):
            module = replacement[0]
            if replacement[1].file != requirement.file:
                place = replacement[1]
        # A module that is replaced by a folder is the project's own.
        if not module[1]:
            continue
        dependencies[module] = Dependency(GO, *module, place.file, place.line, hashes=hashes.get(module, ()))
        if not requirement.is_indirect:
            direct.add(dependencies[module].purl)
    if standard_library:
        dependencies[standard_library.name, standard_library.version] = standard_library
        direct.add(standard_library.purl)
    inventory = Inventory(file, tuple(dependencies.values()), direct=frozenset(direct))
    if standard_library and standard_library.is_minimum:
        return replace(inventory, caveats=(UNKNOWN_COMPILER,))
    return inventory


def _directives(content: str, file: str) -> Iterator[_Directive]:
    block = None
    for number, line in enumerate(content.split("\n"), 1):
        tokens = _TOKEN.findall(line)
        comment = ""
        if tokens and tokens[-1].startswith("//"):
            comment = tokens.pop().removeprefix("//").strip()
        words = [token.strip('"`') for token in tokens]
        if not words or (block is None and words[1:] == ["(", ")"]):
            continue
        if block and words == [")"]:
            block = None
            continue
        verb = block or words.pop(0)
        if not _VERB.fullmatch(verb):
            raise MalformedError(f"line {number} starts with no directive that relkit knows")
        if words == ["("]:
            block = verb
        else:
            yield _Directive(verb, words, comment.startswith("indirect"), file, number)
    if block:
        raise MalformedError(f"its `{block}` block is never closed")


def _with_words(directives: list[_Directive], verb: str, count: int) -> list[_Directive]:
    found = [directive for directive in directives if directive.verb == verb]
    for directive in found:
        # Go reads escapes in a quoted word, which would hide a module's real name.
        if len(directive.words) != count or (verb == "require" and "\\" in "".join(directive.words)):
            raise directive.malformed()
    return found


def _replacement(directive: _Directive) -> tuple[ModuleVersion, tuple[ModuleVersion, _Directive]]:
    if "=>" not in directive.words:
        raise directive.malformed()
    arrow = directive.words.index("=>")
    old, new = directive.words[:arrow], directive.words[arrow + 1 :]
    if len(old) not in (1, 2) or len(new) not in (1, 2):
        raise directive.malformed()
    if "\\" in "".join(old) or (len(new) == 2 and "\\" in "".join(new)):
        raise directive.malformed()
    return (old[0], "".join(old[1:])), ((new[0], "".join(new[1:])), directive)


def _go_version(directive: _Directive) -> re.Match[str]:
    if match := _GO_VERSION.fullmatch(" ".join(directive.words)):
        return match
    raise directive.malformed()


def _language(go_line: _Directive | None) -> tuple[int, ...]:
    if go_line is None:
        return ()
    return tuple(map(int, _go_version(go_line).group(1, 2)))


def _standard_library(go_line: _Directive | None, toolchain: _Directive | None) -> Dependency | None:
    """`go 1.19` names no patch, so it stands for the last, as in osv-scanner."""
    compiler = go_line
    if toolchain and toolchain.words != ["default"]:
        compiler = toolchain
    if compiler is None:
        return None
    library = _library(_go_version(compiler), compiler.file, unstated_patch="99")
    return replace(library, line=compiler.line, is_minimum=compiler is go_line)


def compiler_library(compiler: str, file: str) -> Dependency | None:
    """Return the standard library of a compiler such as `go1.26.3`, or None if that is no release."""
    if match := _GO_VERSION.fullmatch(compiler):
        return _library(match, file, unstated_patch="0")
    return None


def _library(go_version: re.Match[str], file: str, *, unstated_patch: str) -> Dependency:
    major, minor, patch, stage, number = go_version.groups()
    version = f"v{major}.{minor}.{patch or unstated_patch}"
    if stage:
        version = f"v{major}.{minor}.0-{stage}.{number}"
    return Dependency(GO, "stdlib", version, file, license="BSD-3-Clause")


def module_hashes(checksum: str) -> tuple[str, ...]:
    """Return a module's `h1:` checksum as `Dependency.hashes` has it."""
    with suppress(ValueError):
        if checksum.startswith("h1:"):
            return (f"sha256:{base64.b64decode(checksum.removeprefix('h1:')).hex()}",)
    return ()


def _hashes(path: Path, tree: Tree) -> dict[ModuleVersion, tuple[str, ...]]:
    if not tree.is_file(path):
        return {}
    lines = [line.split() for line in decode_text(tree.read(path), label(path)).splitlines()]
    return {(words[0], words[1]): module_hashes(words[2]) for words in lines if len(words) == 3}


FORMATS = (
    FileFormat(r"go\.mod", "go", read_module),
    FileFormat(r"go\.work", "go", read_workspace, is_partial=True),
)
