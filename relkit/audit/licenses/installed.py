"""Licences from installed packages of the same name and version: in Python environments and node_modules."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from relkit import git
from relkit.audit.licenses.source import Declared, Licenses
from relkit.dependencies.dependency import Dependency
from relkit.dependencies.ecosystems import NPM, PYPI
from relkit.dependencies.installed import Distribution, metadata_paths
from relkit.dependencies.readers.npm import declared_license
from relkit.dependencies.shape import MalformedError, as_table
from relkit.git.tree import FILE_LIMIT
from relkit.system.errors import InputError
from relkit.system.files import absolute, label, read_bytes
from relkit.system.parsing import parse_json


def from_python_environments(named: Sequence[Path], dependencies: Sequence[Dependency]) -> Licenses:
    wanted = [each for each in dependencies if each.ecosystem is PYPI]
    beside = (place for file in sorted({each.file for each in wanted}) for place in _environments_near(file))
    installed: dict[tuple[str, str], Declared] = {}
    for environment in dict.fromkeys((*named, *beside)) if wanted else ():
        for path in metadata_paths(environment):
            with suppress(InputError):
                found = Distribution(path)
                installed.setdefault((found.name, found.version), Declared(found.license, label(environment)))
    return {each: installed[key] for each in wanted if (key := (each.name, each.version)) in installed}


def from_node_modules(dependencies: Sequence[Dependency]) -> Licenses:
    found = {}
    for each in (each for each in dependencies if each.ecosystem is NPM):
        path = Path(each.file).parent / "node_modules" / each.name / "package.json"
        with suppress(InputError, MalformedError, ValueError):
            manifest = as_table(parse_json(read_bytes(path, FILE_LIMIT), str(path)))
            if (manifest.get("name"), manifest.get("version")) == (each.name, each.version):
                found[each] = Declared(declared_license(manifest) or "", "node_modules")
    return found


def _environments_near(file: str) -> Iterator[Path]:
    path = absolute(Path(file))
    top = git.work_tree(path.parent) or (Path.cwd() if path.is_relative_to(Path.cwd()) else path.parent)
    yield from (folder / ".venv" for folder in path.parents if folder.is_relative_to(top))
    if active := os.environ.get("VIRTUAL_ENV"):
        yield Path(active)
