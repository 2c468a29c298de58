"""go.mod, with the hashes of go.sum. Since Go 1.17 it lists every module that a build uses."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from relkit.dependencies.dependency import Dependency, Inventory, Skipped
from relkit.dependencies.ecosystems import GO
from relkit.dependencies.shape import MalformedError
from relkit.git.tree import Tree
from relkit.system.files import label
from relkit.system.parsing import decode_text

_FIRST_COMPLETE = (1, 17)
_TOKEN = re.compile(r'//.*|"[^"]*"|`[^`]*`|=>|[()]|(?:(?!//|=>)[^\s()"`])+')
_GO_VERSION = re.compile(r"(?:go)?(\d{1,4})\.(\d{1,4})(?:\.(\d{1,4})|(beta|rc)(\d{1,4}))?(?:[-+].*)?")
_VERBS = {
    "module",
    "go",
    "toolchain",
    "godebug",
    "require",
    "exclude",
    "replace",
    "retract",
    "tool",
    "ignore",
}

Module = tuple[str, str]


@dataclass(frozen=True)
class _Directive:
    verb: str
    words: list[str]
    indirect: bool
    line: int

    def malformed(self) -> MalformedError:
        return MalformedError(f"line {self.line} is not a `{self.verb}` directive that Go would accept")


def read(path: Path, tree: Tree) -> Inventory:
    file = label(path)
    directives = list(_directives(decode_text(tree.read(path), file)))
    single = {each.verb: each for each in directives}
    if "module" not in single:
        raise MalformedError("it has no `module` line")
    if len(single["module"].words) != 1:
        raise single["module"].malformed()
    replacements = dict(_replacement(each) for each in directives if each.verb == "replace")
    hashes = _hashes(path.with_name("go.sum"), tree)

    dependencies, direct = {}, set()
    required = [each for each in directives if each.verb == "require"]
    for each in required:
        if len(each.words) != 2:
            raise each.malformed()
        stated = (each.words[0], each.words[1])
        module = replacements.get(stated) or replacements.get((stated[0], "")) or stated
        if module[1]:  # One that is replaced by a folder is the project's own.
            dependency = Dependency(GO, *module, file, each.line, hashes=hashes.get(module, ()))
            dependencies[module] = dependency
            direct |= set() if each.indirect else {dependency.purl}

    language = single.get("go")
    toolchain = single.get("toolchain")
    compiler = toolchain if toolchain and toolchain.words != ["default"] else language
    runtime = [_runtime(compiler, file)] if compiler else []
    inventory = Inventory(
        file,
        (*dependencies.values(), *runtime),
        members=frozenset(single["module"].words),
        direct=frozenset(direct | {each.purl for each in runtime}),
    )
    if not required or (language and tuple(map(int, _go_version(language).group(1, 2))) >= _FIRST_COMPLETE):
        return inventory
    reason = "before Go 1.17 it leaves out indirect modules; run `go mod tidy -go=1.17`"
    return replace(inventory, skipped=(Skipped(reason, file),))


def _directives(content: str) -> Iterator[_Directive]:
    block = None
    for number, line in enumerate(content.split("\n"), 1):
        tokens = _TOKEN.findall(line)
        comment = tokens.pop() if tokens and tokens[-1].startswith("//") else ""
        words = [token.strip('"`') for token in tokens]
        if not words or (block is None and words[1:] == ["(", ")"]):
            continue
        if block and words == [")"]:
            block = None
        elif (verb := block or words.pop(0)) not in _VERBS:
            raise MalformedError(f"line {number} starts with no directive that relkit knows")
        elif words == ["("]:
            block = verb
        else:
            yield _Directive(verb, words, comment.removeprefix("//").strip().startswith("indirect"), number)
    if block:
        raise MalformedError(f"its `{block}` block is never closed")


def _replacement(directive: _Directive) -> tuple[Module, Module]:
    words = directive.words
    arrow = words.index("=>") if "=>" in words else 0
    old, new = words[:arrow], words[arrow + 1 :]
    if len(old) not in (1, 2) or len(new) not in (1, 2):
        raise directive.malformed()
    return (old[0], "".join(old[1:])), (new[0], "".join(new[1:]))


def _go_version(directive: _Directive) -> re.Match[str]:
    if match := _GO_VERSION.fullmatch(" ".join(directive.words)):
        return match
    raise directive.malformed()


def _runtime(directive: _Directive, file: str) -> Dependency:
    """The standard library. `go 1.19` names no patch, so it stands for the last, as in osv-scanner."""
    major, minor, patch, stage, number = _go_version(directive).groups()
    version = f"v{major}.{minor}.0-{stage}.{number}" if stage else f"v{major}.{minor}.{patch or 99}"
    return Dependency(GO, "stdlib", version, file, directive.line, license="BSD-3-Clause")


def _hashes(path: Path, tree: Tree) -> dict[Module, tuple[str, ...]]:
    found: dict[Module, tuple[str, ...]] = {}
    for line in decode_text(tree.read(path), label(path)).splitlines() if tree.is_file(path) else ():
        with suppress(ValueError):
            module, version, digest = line.split()
            found[module, version] = (f"sha256:{base64.b64decode(digest.removeprefix('h1:')).hex()}",)
    return found
