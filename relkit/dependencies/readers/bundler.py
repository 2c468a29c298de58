"""Bundler: Gemfile.lock, and the plain `gem` lines of a Gemfile, which is Ruby and is never run."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from relkit.dependencies.addresses import LOCAL_PATH, UNSTATED, PackageSource, SourceKind
from relkit.dependencies.dependency import Dependency, Inventory, Skipped, Wanted
from relkit.dependencies.ecosystems import RUBYGEMS
from relkit.dependencies.graph import LockGraph
from relkit.dependencies.readers import FileFormat, read_text, read_yaml
from relkit.dependencies.shape import MalformedError, text
from relkit.git.tree import Tree
from relkit.system.errors import InputError
from relkit.system.files import label

MOST_REMOTES = 100
LONGEST_GEMFILE_LINE = 2000
DEEPEST_BLOCK = 100

_SOURCE_SECTIONS = ("GEM", "GIT", "PATH", "PLUGIN SOURCE")
_SPEC = re.compile(r" {4}([^\s()]++) \(([^\s()-]++)(?:-[^\s()]*+)?\)")
_EDGE = re.compile(r" *+([^\s()!]++)(?: \([^()]*+\))?!?")
_OPTION = re.compile(r" {2}([a-z_]++):(?: (.*))?")
_CHECKSUM = re.compile(r" {2}(\S++) \(([^\s()-]++)[^\s()]*+\) (\S++)")
# Bundler is never among the specs, and the others are asked for only on Windows.
_NOT_LOCKED = {"bundler", "tzinfo-data", "wdm"}

_GEM_LINE = re.compile(r"""gem[ (]\s*+(["'])([\w.-]++)\1((?:\s*+,\s*+["'][^"'#]*+["'])*+)(.*)""")
_QUOTED = re.compile(r"""["']([^"']*+)["']""")
_KEYWORD = re.compile(r""":?\b(\w++)(?::|\s*+=>)\s*+(%[iw][\[(][^\])]*+|\[[^\]]*+|["'][^"']*+|[^,\s]++)""")
_OPENS_BLOCK = re.compile(r"(?:if|unless|case|def|begin|while|class|module)\b|.*\bdo(?:\s*+\|[^|]*+\|)?$")
_DEVELOPMENT_GROUP = re.compile(r"development|dev|test|docs?|lint|rubocop|benchmarks?")
_FOR_DEVELOPMENT = re.compile(r"""add_(development_|runtime_|)dependency[ (]\s*+["']([\w.-]++)""")


@dataclass
class _Section:
    """A part of a lockfile, such as GEM or DEPENDENCIES."""

    title: str
    lines: list[tuple[int, str]] = field(default_factory=list)

    def options(self, key: str) -> list[str]:
        """List the values of an option such as `remote`."""
        matches = (_OPTION.fullmatch(line) for _, line in self.lines)
        return [match[2] or "" for match in matches if match and match[1] == key]

    def specs(self) -> Iterator[tuple[int, str, str, list[str]]]:
        """Yield each gem's line, name and version, and the names that it needs."""
        found: list[tuple[int, str, str, list[str]]] = []
        for number, line in self.lines:
            if spec := _SPEC.fullmatch(line):
                found.append((number, spec[1], spec[2], []))
            elif found and line.startswith(" " * 6):
                found[-1][3].append(_edge_name(number, line))
            elif not _OPTION.fullmatch(line):
                raise _malformed(number)
        yield from found


@dataclass(frozen=True)
class _Scope:
    """What the blocks around a line of a Gemfile say of it."""

    source: PackageSource | None = None
    groups: tuple[str, ...] = ()
    is_conditional: bool = False


def read_lockfile(path: Path, tree: Tree) -> Inventory:
    """Read the gems of every platform, with their graph. The Gemfile tells which are for development."""
    file = label(path)
    sections = _sections(read_text(path, tree))
    mirrors, hashes = _mirrors(path.parent, tree), _hashes(sections)
    sources = [section for section in sections if section.title in _SOURCE_SECTIONS]
    graph = LockGraph(file, RUBYGEMS)
    for section in sources:
        for line, name, _, _ in section.specs():
            graph.register(name, str(line))

    folders, for_development = set(), set()
    for section in sources:
        source = _source(section, mirrors)
        if source == LOCAL_PATH:
            folders.add(posixpath.normpath("".join(section.options("remote")[:1])))
        for line, name, version, edges in section.specs():
            needs = _targets(edges, graph, _NOT_LOCKED)
            if source == LOCAL_PATH:
                graph.add_member(str(line), name, needs, development=True)
                for_development |= _development_gems(path.with_name(f"{Path(name).name}.gemspec"), tree)
            else:
                gem = Dependency(
                    RUBYGEMS, name, version, file, line, source, hashes=tuple(hashes[name, version])
                )
                graph.add_package(str(line), gem, needs)

    asked = _requirements_beside(path, tree)
    for_development |= {requirement.name or "" for requirement in asked if requirement.development}
    for_development -= {requirement.name or "" for requirement in asked if not requirement.development}
    optional = _NOT_LOCKED | {
        requirement.name or "" for requirement in asked if requirement.wanted.may_be_absent
    }
    direct = [
        _edge_name(*line) for section in sections if section.title == "DEPENDENCIES" for line in section.lines
    ]
    needs = _targets([name for name in direct if name not in for_development], graph, optional)
    development_needs = _targets([name for name in direct if name in for_development], graph, optional)
    graph.add_member("project", ".", needs, development_needs)
    inventory = graph.inventory()
    return replace(inventory, members=inventory.members | folders)


def read_manifest(path: Path, tree: Tree) -> Inventory:
    """Read the gems that a Gemfile names in plain text. One that it computes cannot be compared."""
    file = label(path)
    reason = "no lockfile holds it; run `bundle lock`"
    scopes, requirements, is_computed = [_Scope()], [], False
    for number, line in _statements(read_text(path, tree)):
        if gem := _GEM_LINE.fullmatch(line):
            scope = _within(scopes[-1], gem[4])
            wanted = Wanted(",".join(_QUOTED.findall(gem[3])), scope.source)
            if scope.is_conditional or gem[2] in _NOT_LOCKED:
                wanted = Wanted(may_be_absent=True)
            development = bool(scope.groups) and all(map(_DEVELOPMENT_GROUP.fullmatch, scope.groups))
            requirements.append(
                Skipped(reason, file, number, RUBYGEMS, gem[2], UNSTATED, development, wanted=wanted)
            )
            is_computed |= scope.is_conditional
        elif _OPENS_BLOCK.match(line):
            scopes.append(_block(scopes[-1], line))
        elif re.match(r"end\b", line) and len(scopes) > 1:
            scopes.pop()
        elif line.startswith(("source ", "source(")) and len(scopes) == 1:
            scopes[0] = _block(scopes[0], line)
        elif re.match(r"gem|eval|instance_eval|load", line):
            is_computed = True
        if len(scopes) > DEEPEST_BLOCK:
            raise MalformedError(f"its blocks are nested deeper than the limit of {DEEPEST_BLOCK}")
    if is_computed or not requirements:
        requirements.append(Skipped("only Bundler can tell all that it asks for; run `bundle lock`", file))
    return Inventory(file, skipped=tuple(requirements))


def _sections(content: str) -> list[_Section]:
    sections: list[_Section] = []
    for number, whole in enumerate(content.split("\n"), 1):
        line = whole.rstrip()
        if line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
            raise MalformedError(f"line {number} is the mark of a merge conflict; run `bundle lock`")
        if re.fullmatch(r"[A-Z][A-Z ]*", line):
            sections.append(_Section(line))
        elif line.startswith(" ") and sections:
            sections[-1].lines.append((number, line))
        elif line and not line.startswith("#"):
            raise _malformed(number)
    if "DEPENDENCIES" not in {section.title for section in sections}:
        raise MalformedError("it has no DEPENDENCIES, so it is cut short; run `bundle lock`")
    return sections


def _malformed(line: int) -> MalformedError:
    return MalformedError(f"line {line} is not as Bundler writes it; run `bundle lock`")


def _edge_name(number: int, line: str) -> str:
    if match := _EDGE.fullmatch(line):
        return match[1]
    raise _malformed(number)


def _targets(names: list[str], graph: LockGraph, optional: set[str]) -> list[str]:
    keys = []
    for name in dict.fromkeys(names):
        if graph.keys_named(name) or name in optional:
            keys += graph.keys_named(name)
        else:
            keys.append(graph.add_missing(name))
    return keys


def _source(section: _Section, mirrors: list[str]) -> PackageSource:
    remotes = section.options("remote")
    if len(remotes) + len(mirrors) > MOST_REMOTES:
        raise MalformedError(f"a source has more than the limit of {MOST_REMOTES} remotes and mirrors")
    if section.title == "PATH":
        return LOCAL_PATH
    if section.title == "GEM" and remotes:
        return PackageSource.registry(RUBYGEMS, *mirrors, *remotes)
    if section.title == "GIT" and remotes:
        requested = [value for key in ("ref", "tag", "branch") for value in section.options(key)]
        locked = "".join(section.options("revision"))
        return PackageSource.repository(remotes[0], locked=locked, requested="".join(requested[:1]))
    return UNSTATED


def _mirrors(folder: Path, tree: Tree) -> list[str]:
    """List the registries that the repository's .bundle/config puts in the place of others."""
    path = folder / ".bundle" / "config"
    if not tree.is_file(path):
        return []
    settings = read_yaml(path, tree)
    return [
        text(settings, key) for key in settings if key.startswith("BUNDLE_MIRROR__") and "TIMEOUT" not in key
    ]


def _hashes(sections: list[_Section]) -> dict[tuple[str, str], list[str]]:
    hashes: dict[tuple[str, str], list[str]] = defaultdict(list)
    for _, line in (line for section in sections if section.title == "CHECKSUMS" for line in section.lines):
        if match := _CHECKSUM.fullmatch(line):
            hashes[match[1], match[2]] += match[3].replace("=", ":").split(",")
    return hashes


def _requirements_beside(lockfile: Path, tree: Tree) -> tuple[Skipped, ...]:
    """With no Gemfile that can be read, every gem counts as shipped."""
    name = lockfile.name.replace("gems.locked", "gems.rb").removesuffix(".lock")
    with suppress(InputError, MalformedError):
        return read_manifest(lockfile.with_name(name), tree).skipped
    return ()


def _development_gems(gemspec: Path, tree: Tree) -> set[str]:
    with suppress(InputError, ValueError):
        found = _FOR_DEVELOPMENT.findall(read_text(gemspec, tree))
        return {name for kind, name in found if kind == "development_"}
    return set()


def _statements(content: str) -> Iterator[tuple[int, str]]:
    """Yield each line less its comment, joined with the next if it ends in a comma."""
    statement, start = "", 1
    for number, line in enumerate(content.split("\n"), 1):
        if not statement:
            start = number
        statement += re.split(r"(?:^|\s)#(?!\{)", line, maxsplit=1)[0].strip()
        if len(statement) > LONGEST_GEMFILE_LINE:
            raise MalformedError(
                f"line {start} is longer than the limit of {LONGEST_GEMFILE_LINE} characters"
            )
        if not statement.endswith(","):
            yield start, statement
            statement = ""


def _block(outer: _Scope, line: str) -> _Scope:
    """Return the scope of a block. `group :test do` says what the option `group: :test` does."""
    method, arguments = re.findall(r"(\w*)[ (]*(.*)", line.removesuffix("do"))[0]
    if method == "group":
        return replace(outer, groups=(*outer.groups, *_group_names(arguments.partition("optional")[0])))
    if method in ("source", "git", "github", "path"):
        return _within(outer, f"{method}: {arguments}")
    return replace(outer, is_conditional=True)


def _within(outer: _Scope, options: str) -> _Scope:
    """Return the scope of a gem with these options."""
    stated = {key: value.lstrip("\"'") for key, value in _KEYWORD.findall(options)}
    groups = _group_names(stated.get("group", "") + " " + stated.get("groups", ""))
    is_conditional = bool(re.search(r"\b(?:if|unless|platforms?|install_if)\b", options))
    scope = _Scope(outer.source, (*outer.groups, *groups), outer.is_conditional or is_conditional)
    revision = stated.get("ref") or stated.get("tag") or stated.get("branch") or ""
    address = stated.get("git") or stated.get("source") or ""
    if "path" in stated:
        return replace(scope, source=LOCAL_PATH)
    if "#{" in options or (address and ":" not in address[1:]):
        return replace(scope, source=None)
    if "github" in stated:
        return replace(
            scope,
            source=PackageSource(SourceKind.REPOSITORY, _on_github(stated["github"]), revision=revision),
        )
    if "git" in stated:
        return replace(scope, source=PackageSource.repository(address, locked="", requested=revision))
    if "source" in stated:
        return replace(scope, source=PackageSource.registry(RUBYGEMS, address))
    return scope


def _on_github(name: str) -> str:
    """`rails` stands for rails/rails. A pull request's address stands for a fork that only GitHub knows."""
    if "://" in name:
        return ""
    if "/" not in name:
        name = f"{name}/{name}"
    return f"https://github.com/{name}"


def _group_names(spelling: str) -> list[str]:
    return re.findall(r"\w+", re.sub(r"%[iw]", "", spelling))


FORMATS = (
    FileFormat(r"(.+\.)?gemfile\.lock|gemfile[._].+\.lock|gems\.locked", "ruby", read_lockfile),
    FileFormat(r"gemfile|gems\.rb", "ruby", read_manifest, is_manifest=True, lockfile="{name}.lock"),
)
