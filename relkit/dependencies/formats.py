"""Every format that relkit knows: which one a file has, and reading it."""

import codecs
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from relkit import git
from relkit.dependencies.addresses import without_tokens
from relkit.dependencies.dependency import Inventory, Skipped
from relkit.dependencies.readers import (
    FileFormat,
    bun,
    bundler,
    cargo,
    composer,
    cyclonedx,
    go,
    gradle,
    node,
    npm,
    nuget,
    pdm,
    pipenv,
    pnpm,
    poetry,
    program,
    pylock,
    pyproject,
    requirements,
    setuptools,
    spdx,
    unsupported,
    uv,
    yarn,
)
from relkit.dependencies.shape import reading
from relkit.git.tree import CommitTree, Tree
from relkit.system.errors import IncompleteError, InputError
from relkit.system.files import MIB, label, open_regular

# Where two formats claim a file, the first has it.
FORMATS = (
    *bun.FORMATS,
    *bundler.FORMATS,
    *cargo.FORMATS,
    *composer.FORMATS,
    *cyclonedx.FORMATS,
    *go.FORMATS,
    *gradle.FORMATS,
    *node.FORMATS,
    *npm.FORMATS,
    *nuget.FORMATS,
    *pdm.FORMATS,
    *pipenv.FORMATS,
    *pnpm.FORMATS,
    *poetry.FORMATS,
    *program.FORMATS,
    *pylock.FORMATS,
    *pyproject.FORMATS,
    *requirements.FORMATS,
    *setuptools.FORMATS,
    *spdx.FORMATS,
    *uv.FORMATS,
    *yarn.FORMATS,
    *unsupported.FORMATS,
)

LOOKALIKE_LIMIT = MIB
STANDARD_INPUT = "-"

_INSTALLED = {"node_modules", "site-packages"}
_COMPOSERS_LIST = ("vendor", "composer", "installed.json")
_ANY_NAME = re.compile("|".join(f"(?P<f{number}>{kind.names})" for number, kind in enumerate(FORMATS)))
_BY_FOLDER = [(re.compile(kind.folder_names), kind) for kind in FORMATS if kind.folder_names]


def format_of(path: Path) -> FileFormat | None:
    """Return the format that a file's name tells, if it tells one."""
    name = path.name.lower()
    if match := _ANY_NAME.fullmatch(name):
        return FORMATS[int(str(match.lastgroup).removeprefix("f"))]
    with_folder = "/".join(path.parts[-2:]).lower()
    return next((kind for pattern, kind in _BY_FOLDER if pattern.fullmatch(with_folder)), None)


def format_of_named(path: Path, tree: Tree) -> FileFormat | None:
    """Return the format of a file that the user pointed at, whose name may be anything."""
    suffix = path.suffix.lower()
    if path.name == STANDARD_INPUT:
        suffix = _suffix_of_input(path, tree)
    by_suffix = next((kind for kind in FORMATS if suffix in kind.named_suffixes), None)
    by_name = format_of(path)
    # Who names requirements.in means its lines, and not a lockfile that was made from it.
    if by_name and not (suffix == ".in" and by_suffix):
        return by_name
    if by_suffix:
        return by_suffix
    start = _start_of(path, tree)
    by_magic = next((kind for kind in FORMATS if start.startswith(kind.named_magic)), None)
    return by_magic or dict(_lookalikes([path], tree)).get(path)


def recognise(paths: Iterable[Path], tree: Tree) -> dict[Path, FileFormat]:
    """Find the files that list dependencies, by name or else by content."""
    found, others = {}, []
    for path in paths:
        kind = format_of(path)
        if kind is None:
            others.append(path)
        elif has_mark(path, kind, tree):
            found[path] = kind
    return found | dict(_lookalikes(others, tree))


def own_files(folder: Path, files: list[Path]) -> Iterator[Path]:
    """Leave out the files of installed or vendored packages, which their project's lockfile covers."""
    crates = {path.parent for path in files if path.name == "Cargo.toml"}
    vendored = crates & {path.parent for path in files if path.name == ".cargo-checksum.json"}
    vendored |= {path.parents[1] for path in files if path.parts[-3:] == _COMPOSERS_LIST}
    depth = len(folder.parts)
    for path in files:
        is_vendored = vendored and not vendored.isdisjoint(path.parents)
        if _INSTALLED.isdisjoint(path.parts[depth:]) and not is_vendored:
            yield path


def has_mark(path: Path, kind: FileFormat, tree: Tree) -> bool:
    """Tell a file of this format from one that only shares its name, as a linter's setup.cfg does."""
    try:
        return not kind.mark or kind.mark in tree.read(path)
    except InputError:
        return True


def read_inventory(path: Path, kind: FileFormat | None, tree: Tree) -> Inventory:
    """Read a file, or raise an InputError that names it."""
    if kind is None or kind.read is None:
        what = "format"
        if kind and kind.is_manifest:
            what = "manifest with no lockfile"
        raise InputError(f"{label(path)}: relkit cannot read this {what}; give it an SBOM instead")
    try:
        with reading(label(path)):
            return kind.read(path, tree)
    except InputError as error:
        raise InputError(without_tokens(str(error))) from error


def read_or_skip(path: Path, kind: FileFormat | None, tree: Tree) -> Inventory:
    """Read a file. One that cannot be read gives one skipped entry, with the cause."""
    try:
        return read_inventory(path, kind, tree)
    except InputError as error:
        file = label(path)
        return Inventory(file, skipped=(Skipped(str(error).removeprefix(f"{file}: "), file),))


def _suffix_of_input(path: Path, tree: Tree) -> str:
    """Standard input holds an SBOM or requirements."""
    with suppress(InputError):
        if tree.read(path).removeprefix(codecs.BOM_UTF8).lstrip().startswith(b"{"):
            return ".json"
    return ".txt"


def _lookalikes(paths: list[Path], tree: Tree) -> Iterator[tuple[Path, FileFormat]]:
    by_suffix = defaultdict(list)
    for kind in FORMATS:
        if kind.lookalike:
            for suffix in kind.lookalike.suffixes:
                by_suffix[suffix].append((kind, kind.lookalike))
    candidates = [path for path in paths if path.suffix.lower() in by_suffix]
    if candidates and isinstance(tree, CommitTree):
        marked = _files_with_a_mark(tree)
        candidates = [path for path in candidates if path in marked]

    for path in candidates:
        content = _start_of(path, tree)
        for kind, lookalike in by_suffix[path.suffix.lower()]:
            if lookalike.mark in content and lookalike.is_match(content):
                yield path, kind
                break


def _files_with_a_mark(tree: CommitTree) -> set[Path]:
    """Ask git, since reading each file of a commit would start a program for each."""
    marked = set()
    for lookalike in (kind.lookalike for kind in FORMATS if kind.lookalike):
        search = ("grep", "--no-color", "-lzF", "-e", lookalike.mark.decode(), tree.commit, "--")
        patterns = [f":(icase)*{suffix}" for suffix in lookalike.suffixes]
        finished = git.run_git(*search, *patterns, cwd=tree.root)
        if finished.code > 1:
            raise IncompleteError(f"git cannot search commit {tree.commit}: {finished.output}")
        for entry in finished.stdout.decode(errors="surrogateescape").split("\0"):
            marked.add(tree.root / entry.removeprefix(f"{tree.commit}:"))
    return marked


def _start_of(path: Path, tree: Tree) -> bytes:
    """Return enough of a file to tell its format, or nothing if it cannot be read."""
    with suppress(InputError, OSError):
        if isinstance(tree, CommitTree):
            return tree.read(path)[:LOOKALIKE_LIMIT]
        with open_regular(path) as file:
            return file.read(LOOKALIKE_LIMIT)
    return b""
