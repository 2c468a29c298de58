"""The part of relkit.toml that follows from a project's own files."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from relkit import git
from relkit.dependencies.shape import MalformedError, Table, as_table
from relkit.model.names import is_portable
from relkit.system.files import MIB, read_bytes
from relkit.system.parsing import parse_json, parse_toml

MANIFEST_LIMIT = 4 * MIB
# Where builds go: a name that no project uses already, and that no Python package can have.
OUT = "relkit-out"


@dataclass(frozen=True)
class Draft:
    kind: str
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
    script: str | None = None
    """The name of a build script to write, from the template of that name."""
    script_values: Mapping[str, Any] = field(default_factory=dict)
    outputs: tuple[str, ...] = ()
    """The folders that the build writes."""
    notes: tuple[str, ...] = ()
    """Steps left to a person."""

    @property
    def has_program(self) -> bool:
        return "binaries" in self.build


def binaries_in(folder: str, programs: Collection[str]) -> list[str]:
    if unfit := [name for name in programs if not is_portable(name)]:
        raise MalformedError(f"the program {unfit[0]!r} needs a name of letters, digits and . _ + @ -")
    return [f"{folder}/{name}{{exe}}" for name in programs]


def read_manifest(path: Path) -> Table:
    data = read_bytes(path, MANIFEST_LIMIT)
    return as_table(parse_json(data, str(path))) if path.suffix == ".json" else parse_toml(data, str(path))


def folders_upwards(root: Path) -> list[Path]:
    """From the project's folder to the top of its repository."""
    top = git.work_tree(root) or root
    return [folder for folder in (root, *root.parents) if folder.is_relative_to(top)]


def nearest(root: Path, *names: str) -> Path | None:
    """A workspace keeps its lockfile above its members."""
    paths = (folder / name for folder in folders_upwards(root) for name in names)
    return next((path for path in paths if will_reach_ci(path)), None)


def will_reach_ci(path: Path) -> bool:
    """Some projects have git ignore their lockfile."""
    return path.is_file() and git.run_git("check-ignore", "--", path.name, cwd=path.parent).code != 0


def from_top(path: Path) -> str:
    """A file's path as the inputs of actions take it."""
    return path.relative_to(folders_upwards(path.parent)[-1]).as_posix()
