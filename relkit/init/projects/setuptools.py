"""setup.cfg and setup.py, as the [project] table that they stand for. setup.py is read, never run."""

import ast
import configparser
import warnings
from contextlib import suppress
from pathlib import Path
from typing import Any

from relkit.dependencies.shape import Table, reading, table, text, texts
from relkit.init.projects.draft import MANIFEST_LIMIT
from relkit.system.errors import InputError
from relkit.system.files import read_bytes
from relkit.system.parsing import decode_text

CONFIG = "setup.cfg"
SCRIPT = "setup.py"
_KEYS = {
    "name": "name",
    "description": "description",
    "license": "license",
    "url": "repository",
    "python_requires": "requires-python",
}


def project_table(root: Path) -> Table:
    project: dict[str, Any] = {}
    for path, read in ((root / CONFIG, _config_options), (root / SCRIPT, _script_options)):
        if path.is_file():
            with reading(str(path)):
                project |= _as_project(read(path))
    return project


def _as_project(options: Table) -> Table:
    project = {key: text(options, option) for option, key in _KEYS.items()}
    entries = (line.partition("=") for line in _lines(table(options, "entry_points"), "console_scripts"))
    scripts = {name.strip(): reference for name, _, reference in entries}
    lists = {"scripts": scripts, "classifiers": _lines(options, "classifiers")}
    return {key: value for key, value in (project | lists).items() if value}


def _lines(options: Table, key: str) -> list[str]:
    """setuptools takes a list, or text with an item a line."""
    lines = options[key].splitlines() if isinstance(options.get(key), str) else texts(options, key)
    return [line.strip() for line in lines if line.strip()]


def _config_options(path: Path) -> Table:
    sections = _sections(decode_text(read_bytes(path, MANIFEST_LIMIT), str(path)), path)
    options = {**table(sections, "options"), **table(sections, "metadata")}
    plain = {key: value for key, value in options.items() if not value.startswith(("attr:", "file:"))}
    return plain | {"entry_points": table(sections, "options.entry_points")}


def _sections(source: str, path: Path) -> Table:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    try:
        parser.read_string(source, path.name)
    except configparser.Error as error:
        raise InputError(f"{path}: {error}") from error
    return {name: dict(section) for name, section in parser.items()}


def _script_options(path: Path) -> Table:
    """The arguments of setup() that are written out, there or in a constant."""
    try:
        with warnings.catch_warnings(action="ignore"):
            module = ast.parse(read_bytes(path, MANIFEST_LIMIT))
    except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
        raise InputError(f"{path} is not Python that relkit can read: {error}") from error
    assignments = (node for node in module.body if isinstance(node, ast.Assign))
    constants = {
        name.id: node.value for node in assignments for name in node.targets if isinstance(name, ast.Name)
    }
    calls = (node for node in ast.walk(module) if isinstance(node, ast.Call) and _is_setup(node.func))
    options = {}
    for argument in (argument for call in calls for argument in call.keywords):
        value = argument.value
        written = constants.get(value.id, value) if isinstance(value, ast.Name) else value
        with suppress(ValueError, TypeError, RecursionError):
            options[argument.arg or ""] = _with_lists(ast.literal_eval(written))
    if isinstance(ini := options.get("entry_points"), str):
        groups = _sections("\n".join(map(str.strip, ini.splitlines())), path)
        scripts = [f"{name}={value}" for name, value in table(groups, "console_scripts").items()]
        options["entry_points"] = {"console_scripts": scripts}
    return options


def _is_setup(function: ast.expr) -> bool:
    return getattr(function, "id", None) == "setup" or getattr(function, "attr", None) == "setup"


def _with_lists(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_lists(item) for key, item in value.items()}
    return list(value) if isinstance(value, tuple) else value
