"""pyproject.toml, setup.cfg or setup.py: a wheel, an sdist, and for each script a PyInstaller program.

setup.py is read, never run.
"""

import ast
import configparser
import re
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from packaging.specifiers import InvalidSpecifier, SpecifierSet

from relkit.dependencies.shape import MalformedError, Table, reading, table, text, texts
from relkit.init.projects.draft import (
    MANIFEST_LIMIT,
    OUT,
    ConfigDraft,
    IgnoreRule,
    binaries_in,
    nearest,
    read_manifest,
    release_name,
    will_reach_ci,
)
from relkit.model.spdx import spdx_expression
from relkit.system.errors import InputError
from relkit.system.files import read_bytes
from relkit.system.parsing import decode_text
from relkit.workflows.pipeline import pinned

MANIFEST = "pyproject.toml"
SETUP_CONFIG = "setup.cfg"
SETUP_SCRIPT = "setup.py"
_SCRIPT = "relkit-build.py"
# PyInstaller builds only for the machine that it runs on.
_TARGETS = ("linux-x64", "linux-arm64", "macos-arm64", "windows-x64")
_VERSIONS = ("3.13", "3.12", "3.14", "3.11", "3.10")
_PACKAGES = [f"{OUT}/dist/*.whl", f"{OUT}/dist/*.tar.gz"]
_ENTRY_POINT = re.compile(r"\s*(?P<module>\w+(\.\w+)*)\s*:\s*(?P<function>\w+(\.\w+)*)\s*(\[.*\]\s*)?")
_SETUPTOOLS_KEYS = {
    "name": "name",
    "description": "description",
    "license": "license",
    "url": "repository",
    "python_requires": "requires-python",
}


def read(root: Path) -> ConfigDraft | None:
    """Draft the config of a Python package."""
    project = _project_table(root)
    if not text(project, "name"):
        return None
    programs = _programs(project)
    urls = {key.lower(): value for key, value in table(project, "urls").items()}
    setup = {"uses": pinned("actions/setup-python"), "with": {"python-version": _version(project)}}
    is_static = bool(text(project, "version")) and "version" not in texts(project, "dynamic")
    # The script compares a version that only the build can tell with the tag's.
    env = {} if is_static else {"env": {"RELEASE_VERSION": "{version}"}}
    library = ConfigDraft(
        kind="a Python library",
        name=release_name(programs, text(project, "name")),
        description=text(project, "description"),
        license=_licence(project),
        repository=text(project, "repository") or text(urls, "repository") or text(urls, "source"),
        version_file=MANIFEST if is_static else None,
        build={"command": ["python3", _SCRIPT], "assets": _PACKAGES, **env},
        ci={"setup": [setup]},
        scripts={_SCRIPT: _SCRIPT},
        script_values={"programs": {}, "lock": None, "package": project["name"], "is_static": is_static},
        outputs=tuple(IgnoreRule(root, pattern) for pattern in (f"/{OUT}/", "*.egg-info/", "__pycache__/")),
    )
    if not programs:
        return library
    lock = _lockfile(root)
    return replace(
        library,
        kind="a Python program",
        build={
            "targets": list(_TARGETS),
            "command": ["python3", _SCRIPT, f"{OUT}/{{target}}"],
            "binaries": binaries_in(f"{OUT}/{{target}}/app", programs),
            "data": [f"{OUT}/{{target}}/app/_internal"],
            **env,
        },
        overrides={
            # Wheels from two machines would differ, so one machine's is shipped.
            "linux-x64": {"assets": _PACKAGES},
            "windows-x64": {"command": ["python", _SCRIPT, f"{OUT}/{{target}}"]},
        },
        python_lockfile=lock,
        sbom={} if lock else {"environment": f"{OUT}/env"},
        script_values={**library.script_values, "programs": programs, "lock": lock},
        notes=(f"Run the trial's binary. If it misses a data file or a plug-in, add it in {_SCRIPT}.",),
    )


def _project_table(root: Path) -> Table:
    """Return [project], completed from Poetry's table and from the files of setuptools."""
    manifest: Table = {}
    if (root / MANIFEST).is_file():
        manifest = read_manifest(root / MANIFEST)
    project = {**table(manifest, "tool", "poetry"), **table(manifest, "project")}
    if not text(project, "name") or {"scripts", "entry-points"} & set(texts(project, "dynamic")):
        return {**_setuptools_project(root), **project}
    return project


def _programs(project: Table) -> dict[str, list[str]]:
    """Return the module and the function of each script."""
    programs = {}
    scripts = {**table(project, "entry-points", "console_scripts"), **table(project, "scripts")}
    for name, script in scripts.items():
        reference = script
        # Poetry's longer forms; a script of the type "file" is no Python function.
        if isinstance(script, dict):
            if script.get("type") == "file":
                continue
            reference = script.get("reference", script.get("callable"))
        match = isinstance(reference, str) and _ENTRY_POINT.fullmatch(reference)
        if not match:
            raise MalformedError(f'the script {name!r} should be "module:function"')
        programs[name] = [match["module"], match["function"]]
    return programs


def _lockfile(root: Path) -> str | None:
    beside = (root / name for name in ("uv.lock", "pylock.toml", "poetry.lock", "requirements.txt"))
    found = next((path for path in beside if will_reach_ci(path)), None) or nearest(root, "uv.lock")
    if found is None:
        return None
    return found.name


def _version(project: Table) -> str:
    try:
        wanted = SpecifierSet(text(project, "requires-python"))
    except InvalidSpecifier as error:
        raise MalformedError("'requires-python' should be a range of versions, such as >=3.11") from error
    return next((version for version in _VERSIONS if f"{version}.99" in wanted), _VERSIONS[0])


def _licence(project: Table) -> str:
    declared = project.get("license")
    stated = text(declared, "text") if isinstance(declared, dict) else text(project, "license")
    classifiers = [line for line in texts(project, "classifiers") if line.startswith("License ::")]
    if not spdx_expression(stated) and len(classifiers) == 1:
        return classifiers[0]
    return stated


def _setuptools_project(root: Path) -> Table:
    """Return the [project] table that setup.cfg and setup.py stand for."""
    project: dict[str, Any] = {}
    for path, read_options in (
        (root / SETUP_CONFIG, _config_options),
        (root / SETUP_SCRIPT, _script_options),
    ):
        if path.is_file():
            with reading(str(path)):
                project |= _as_project(read_options(path))
    return project


def _as_project(options: Table) -> Table:
    project = {key: text(options, option) for option, key in _SETUPTOOLS_KEYS.items()}
    entries = (line.partition("=") for line in _lines(table(options, "entry_points"), "console_scripts"))
    scripts = {name.strip(): reference for name, _, reference in entries}
    lists = {"scripts": scripts, "classifiers": _lines(options, "classifiers")}
    return {key: value for key, value in (project | lists).items() if value}


def _lines(options: Table, key: str) -> list[str]:
    """Return an option that setuptools takes as a list, or as text with an item a line."""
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
    """Return the arguments of setup() that are written out, there or in a constant."""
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
        written = argument.value
        if isinstance(written, ast.Name):
            written = constants.get(written.id, written)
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
    if isinstance(value, tuple):
        return list(value)
    return value
