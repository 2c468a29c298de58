"""Requirements files, read as pip reads them but for every platform: no marker drops a line."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pip_requirements_parser as pip  # type: ignore[import-untyped]
from packaging.markers import Marker

from relkit import git
from relkit.dependencies.dependency import Dependency, Inventory, Package, Skipped
from relkit.dependencies.ecosystems import PYPI
from relkit.dependencies.file_names import is_for_development
from relkit.dependencies.readers.python_requirement import linked, unpinned
from relkit.dependencies.source import Origin, Source
from relkit.git.tree import Tree
from relkit.system.errors import InputError
from relkit.system.files import absolute, is_inside, label

MOST_FILES = 100
LONGEST_LINE = 256 * 1024
_INCOMPLETE = "what the packages of {} need in turn, unless it lists that too: only hashes would show it does"


@dataclass
class _Lines:
    """A file and all that it includes. Each requirement is the parser's InstallRequirement."""

    requirements: list[Any] = field(default_factory=list)
    constraints: list[Any] = field(default_factory=list)
    unreadable: list[Skipped] = field(default_factory=list)
    index: str = ""
    extra_indexes: list[str] = field(default_factory=list)
    seen: set[tuple[Path, bool]] = field(default_factory=set)


def read(path: Path, tree: Tree) -> Inventory:
    lines = _Lines()
    _gather(path, tree, lines, as_constraints=False)
    index = Source.registry(PYPI, lines.index, *lines.extra_indexes)
    development = is_for_development(path)
    packages = [_package(each, index, development) for each in lines.requirements]
    dependencies = tuple(each for each in packages if isinstance(each, Dependency))
    # pip installs a file with hashes only if it lists all that is needed, also by the project's own folders.
    is_complete = any(each.hash_options for each in lines.requirements)
    stated = list(zip(packages, lines.requirements, strict=True))
    skipped = [
        package
        for package, each in stated
        if isinstance(package, Skipped) and not (is_complete and _is_folder(each, package))
    ]
    skipped += [replace(each, development=development) for each in lines.unreadable]
    return Inventory(
        label(path),
        dependencies,
        tuple(skipped),
        pins={package: str(each.req) for package, each in stated if isinstance(package, Dependency)},
        constraints=tuple(str(each.req) for each in lines.constraints if each.req and not each.link),
        caveat=None if is_complete or not dependencies else _INCOMPLETE.format(label(path)),
    )


def _gather(path: Path, tree: Tree, lines: _Lines, *, as_constraints: bool) -> None:
    lines.seen.add((path, as_constraints))
    file = label(path)
    for number, parsed in _parse(tree.read(path), file):
        if parsed is None:
            # The line is not quoted: an included file could be anything, and hold a secret.
            lines.unreadable.append(Skipped("relkit cannot read this line as a requirement", file, number))
        elif isinstance(parsed, pip.InstallRequirement):
            (lines.constraints if as_constraints else lines.requirements).append(parsed)
        else:
            lines.index = parsed.get("index_url") or lines.index
            lines.extra_indexes += parsed.get("extra_index_urls", []) + parsed.get("find_links", [])
            for option in ("requirements", "constraints"):
                for name in parsed.get(option, ()):
                    try:
                        _include(path, name, tree, lines, as_constraints=option == "constraints")
                    except InputError as error:
                        lines.unreadable.append(Skipped(str(error), file, number))


def _include(parent: Path, name: str, tree: Tree, lines: _Lines, *, as_constraints: bool) -> None:
    if "://" in name or "\0" in name:
        raise InputError("it includes an address, which relkit does not fetch")
    path, top = absolute(parent.parent / name), git.work_tree(parent.parent)
    if top and not is_inside(path, top):
        raise InputError(f"it includes {name}, which is outside the repository")
    if (path, as_constraints) not in lines.seen:
        if len(lines.seen) >= MOST_FILES:
            raise InputError(f"it includes more than the limit of {MOST_FILES} files")
        _gather(path, tree, lines, as_constraints=as_constraints)


def _parse(data: bytes, file: str) -> Iterator[tuple[int, Any]]:
    """Each line's number, with its requirement, its options, or None if it is neither.

    The parser's own loop reads only from disk, and a commit's files are not there.
    """
    try:
        content = pip.auto_decode(data)
    except (UnicodeError, LookupError) as error:
        raise InputError(f"{file} is not UTF-8 text; save the file as UTF-8") from error
    parse_line = pip.get_line_parser()
    for number, whole in pip.join_lines(enumerate(content.splitlines(), 1)):
        if len(whole) > LONGEST_LINE:
            raise InputError(f"{file}, line {number}: longer than the limit of {LONGEST_LINE} characters")
        if line := pip.COMMENT_RE.sub("", " ".join(whole.split())).strip():
            try:
                wanted, options, arguments = parse_line(line)
                place = pip.RequirementLine(line, number, file)
                for each in pip.handle_line(pip.ParsedLine(place, wanted, options, False, arguments)):
                    if isinstance(each, pip.ParsedRequirement):
                        yield number, _requirement(each)
                    else:
                        yield number, each.options if isinstance(each, pip.OptionLine) else None
            except Exception:  # The parser has no one type of error, and catches all in its own loop.
                yield number, None


def _requirement(parsed: Any) -> Any:
    stated = pip.build_req_from_parsedreq(parsed)
    if stated.req:
        # The parser keeps the marker apart. One that cannot be written back raises here, and not later.
        stated.req.marker = stated.marker and Marker(str(stated.marker))
    return stated


def _package(stated: Any, index: Source, development: bool) -> Package:
    file, line = stated.filename, stated.line_number
    name = PYPI.canonical(stated.req.name) if stated.req else None
    if stated.link or name is None:
        return linked(stated.link.url if stated.link else "", name, file, line, development=development)
    pins = [each.version for each in stated.req.specifier if each.operator in ("==", "===")]
    if len(pins) == 1 and not pins[0].endswith("*"):
        return Dependency(PYPI, name, pins[0], file, line, index, development, tuple(stated.hash_options))
    return unpinned(stated.req, file, line, development=development, index=index)


def _is_folder(stated: Any, package: Skipped) -> bool:
    return package.source.origin is Origin.PATH and not (stated.is_archive or stated.is_wheel)
