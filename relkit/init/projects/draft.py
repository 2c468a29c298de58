"""The part of relkit.toml that follows from a project's own files, and what the readers share."""

import re
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from relkit import git
from relkit.dependencies.shape import MalformedError, Table, as_table
from relkit.model.names import is_portable
from relkit.model.targets import Target
from relkit.system.files import KIB, MIB, open_regular, read_bytes
from relkit.system.parsing import parse_json, parse_toml

MANIFEST_LIMIT = 4 * MIB
# Where builds go: a name that no project uses already, and that no Python package can have.
OUT = "relkit-out"

_LICENCE_FILE = re.compile(r"((UN)?LICEN[CS]E|COPYING)([-.][\w.-]+)?", re.IGNORECASE | re.ASCII)
_OTHER_FILE = re.compile(r"(README|NOTICE)(\.(md|markdown|mkd|txt|rst|adoc|org))?", re.IGNORECASE)
_HEAD_OF_FILE = 64 * KIB
_HELPER_WORD = re.compile(
    r"(code|doc|docs|man|mock|schema)?gen(erate|erator)?(docs?|man)?|(mk|make)?(docs?|man|manpages?)"
    r"|bench(mark)?s?|(unit)?tests?|testing|e2e|fuzz(er)?|examples?|demos?|samples?|mocks?|devtools?|xtask"
)
# The GNU licences are missing, since their text does not say whether later versions apply.
_PHRASES = {
    "MIT": "permission is hereby granted, free of charge, to any person obtaining a copy of this software"
    ".{0,600} this permission notice shall be included",
    "Apache-2.0": r"apache license version 2\.0, january 2004",
    "BSD-3-Clause": r"provided with the distribution\. .{0,10}neither the name",
    "BSD-2-Clause": r"provided with the distribution\. this software is provided",
    "ISC": "for any purpose with or without fee is hereby granted, provided that the above copyright",
    "MPL-2.0": r"^mozilla public license,? version 2\.0",
    "Unlicense": "this is free and unencumbered software released into the public domain",
}


class IgnoreRule(NamedTuple):
    """A line for the .gitignore of a folder."""

    folder: Path
    pattern: str


class Leftover(NamedTuple):
    """A setting of another tool that was not carried over."""

    setting: str
    advice: str


@dataclass(frozen=True)
class ConfigDraft:
    """What a reader found, and what the importers added."""

    kind: str
    """For a person, such as "a Go program"."""
    build: Table
    """[build]"""
    name: str = ""
    description: str = ""
    license: str = ""
    repository: str = ""
    version_file: str | None = None
    overrides: Mapping[str, Table] = field(default_factory=dict)
    """[target.X]"""
    ci: Table = field(default_factory=dict)
    sbom: Table = field(default_factory=dict)
    tables: Mapping[str, Table] = field(default_factory=dict)
    """Further settings, by the title of their table, such as "packages.deb"."""
    is_compiled: bool = False
    """Whether its programs are built from Go, Rust, Zig or C, and so hold no script's packages."""
    python_lockfile: str | None = None
    """The one file that a Python program's packages are installed from."""
    recipe_for: Callable[[Target], Table] | None = None
    """Gives any target's settings, where the language can build for targets beyond the usual."""
    scripts: Mapping[str, str] = field(default_factory=dict)
    """The files to write, each with the name of its template."""
    script_values: Mapping[str, Any] = field(default_factory=dict)
    outputs: tuple[IgnoreRule, ...] = ()
    """The folders that the build writes. Unless git ignores them, the next build is dirty."""
    preparations: tuple[str, ...] = ()
    """Steps left to a person before the first build."""
    notes: tuple[str, ...] = ()
    """What a person should know of the config."""
    imported: tuple[str, ...] = ()
    """The other tools' files that were read."""
    leftovers: tuple[Leftover, ...] = ()
    keeps_old_names: bool = False
    """Whether the files' names come from the project's earlier releases."""

    @property
    def has_program(self) -> bool:
        """Tell whether every target ships a program."""
        return "binaries" in self.build

    def tables_with(self, more: Mapping[str, Table]) -> dict[str, Table]:
        """Return the further settings with these added."""
        titles = dict.fromkeys([*self.tables, *more])
        return {title: {**self.tables.get(title, {}), **more.get(title, {})} for title in titles}


def binaries_in(folder: str, programs: Collection[str]) -> list[str]:
    """Return `build.binaries` for programs in one folder, or refuse a name that cannot be shipped."""
    if unfit := [name for name in programs if not is_portable(name)]:
        raise MalformedError(f"the program {unfit[0]!r} needs a name of letters, digits and . _ + @ -")
    return [f"{folder}/{name}{{exe}}" for name in programs]


def release_name(programs: Collection[str], package: str) -> str:
    """Name a release for its program if it has just one, and else for its package."""
    if len(programs) == 1:
        return next(iter(programs))
    return package


def without_helpers(programs: Collection[str], project: str) -> list[str]:
    """Leave out the programs whose names show that only the project's developers run them, as gen-docs."""

    def is_helper(name: str) -> bool:
        if name.startswith("protoc-gen-"):
            return False
        words = set(re.split(r"[-_.]", name.lower())) - set(re.split(r"[-_.]", project.lower()))
        return any(map(_HELPER_WORD.fullmatch, words))

    return [name for name in programs if not is_helper(name)] or list(programs)


def helpers_note(programs: Collection[str], shipped: Collection[str]) -> tuple[str, ...]:
    """Say which programs were taken for helpers, if any were."""
    helpers = [name for name in programs if name not in shipped]
    if not helpers:
        return ()
    return (f"Not shipped, as the name suggests a helper: {', '.join(helpers)}. See [build] to add one.",)


def read_source(path: Path) -> str:
    """Read a build file, in which relkit looks only for plain ASCII words."""
    return read_bytes(path, MANIFEST_LIMIT).decode("utf-8-sig", "replace").replace("\r\n", "\n")


def read_manifest(path: Path) -> Table:
    """Read a JSON or TOML manifest."""
    data = read_bytes(path, MANIFEST_LIMIT)
    if path.suffix == ".json":
        return as_table(parse_json(data, str(path)))
    return parse_toml(data, str(path))


def folders_upwards(root: Path) -> list[Path]:
    """List the folders from the project's own to the top of its repository."""
    top = git.work_tree(root) or root
    return [folder for folder in (root, *root.parents) if folder.is_relative_to(top)]


def nearest(root: Path, *names: str) -> Path | None:
    """Find the closest of these files that CI will have. A workspace keeps its lockfile above its members."""
    paths = (folder / name for folder in folders_upwards(root) for name in names)
    return next((path for path in paths if will_reach_ci(path)), None)


def will_reach_ci(path: Path) -> bool:
    """Tell whether a file exists and is not ignored. Some projects have git ignore their lockfile."""
    return path.is_file() and git.run_git("check-ignore", "--", path.name, cwd=path.parent).code != 0


def from_top(path: Path) -> str:
    """Return a file's path as the inputs of actions take it."""
    return path.relative_to(folders_upwards(path.parent)[-1]).as_posix()


def shipped_documents(root: Path) -> list[str]:
    """List the README and licence files. A monorepo's member with no licence file has the repository's."""
    licences = [
        Path(*[".."] * len(root.relative_to(path.parent).parts), path.name) for path in _licence_files(root)
    ]
    return [path.name for path in _files(root, _OTHER_FILE)] + [path.as_posix() for path in licences]


def licence_in_files(root: Path) -> str | None:
    """Return an SPDX expression, where the licence files leave no doubt."""
    files = _licence_files(root)
    found = [_licences_in(path) for path in files]
    is_choice = all(path.name.upper().startswith(("LICENSE-", "LICENCE-", "UNLICENSE")) for path in files)
    if not files or any(len(names) != 1 for names in found) or (len(files) > 1 and not is_choice):
        return None
    return " OR ".join(dict.fromkeys(names[0] for names in found))


def _licence_files(root: Path) -> list[Path]:
    return next(filter(None, (_files(folder, _LICENCE_FILE) for folder in folders_upwards(root))), [])


def _files(folder: Path, pattern: re.Pattern[str]) -> list[Path]:
    sources = (".go", ".py", ".js", ".rs", ".sh")
    named = (path for path in sorted(folder.iterdir()) if pattern.fullmatch(path.name))
    return [path for path in named if path.is_file() and path.suffix not in sources]


def _licences_in(path: Path) -> list[str]:
    with open_regular(path) as file:
        words = " ".join(file.read(_HEAD_OF_FILE).decode("utf-8-sig", "replace").lower().split())
    return [name for name, phrase in _PHRASES.items() if re.search(phrase, words)]
