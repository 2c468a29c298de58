"""What a setup.cfg declares. A setup.py is never run, so it is understood only if it adds nothing."""

import configparser
import re
from dataclasses import replace
from pathlib import Path

from relkit.dependencies.dependency import Inventory, Skipped
from relkit.dependencies.ecosystems import PYPI
from relkit.dependencies.readers import FileFormat, read_text
from relkit.dependencies.readers.pyproject import build_requirements, parse_requirement
from relkit.dependencies.readers.python import repository_indexes
from relkit.dependencies.shape import MalformedError
from relkit.git.tree import Tree
from relkit.system.files import label

_COMPUTED = "its build computes its requirements; commit a lockfile, as from `pip lock .`"
_MAY_ADD_REQUIREMENTS = re.compile(rb"require|\*\*|pbr")


def read_config(path: Path, tree: Tree) -> Inventory:
    """Read the requirements of the project, of its extras, of its tests and of its build."""
    file = label(path)
    sections = _sections(read_text(path, tree))
    options = sections.get("options", {})
    own_name = PYPI.canonical(sections.get("metadata", {}).get("name", ""))
    indexes, pythons = repository_indexes(path.parent, tree), options.get("python_requires", "")

    lists = [(options.get("install_requires", ""), False), (options.get("tests_require", ""), True)]
    lists += [(value, False) for value in sections.get("options.extras_require", {}).values()]
    skipped = []
    for value, development in lists:
        if value.strip().startswith("file:"):
            reason = "it takes its requirements from another file; commit a lockfile, as from `pip lock .`"
            skipped.append(Skipped(reason, file, development=development))
            continue
        # A line such as %(test)s repeats another extra, which is read by itself.
        for line in _lines(value):
            if not line.startswith("%("):
                skipped.append(parse_requirement(line, file, indexes, pythons, development=development))

    build = build_requirements(_lines(options.get("setup_requires", "")), file, indexes, pythons)
    skipped = [requirement for requirement in skipped if requirement.name != own_name]
    return replace(build, skipped=(*skipped, *build.skipped))


def read_script(path: Path, tree: Tree) -> Inventory:
    """Report a setup.py as unreadable, unless nothing in it can add to the setup.cfg beside it."""
    file = label(path)
    if tree.is_file(path.with_name("setup.cfg")) and not _MAY_ADD_REQUIREMENTS.search(tree.read(path)):
        return Inventory(file)
    return Inventory(file, skipped=(Skipped(_COMPUTED, file),))


def _sections(content: str) -> dict[str, dict[str, str]]:
    parser = configparser.RawConfigParser(default_section="")
    try:
        parser.read_string(content)
    except configparser.Error as error:
        # The parser's message quotes the line, which may hold a token.
        raise MalformedError("it is not a config file that setuptools can read") from error
    return {
        section: {key.replace("-", "_"): value for key, value in parser.items(section)}
        for section in parser.sections()
    }


def _lines(value: str) -> list[str]:
    """As in setuptools, a value on one line is split at semicolons."""
    parts = value.splitlines()
    if len(parts) == 1:
        parts = value.split(";")
    lines = [part.partition(" #")[0].strip() for part in parts]
    return [line for line in lines if line and not line.startswith("#")]


FORMATS = (
    FileFormat(r"setup\.cfg", "python", read_config, is_manifest=True, mark=b"require"),
    FileFormat(r"setup\.py", "python", read_script, is_manifest=True, mark=b"setup("),
)
