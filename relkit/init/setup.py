"""`relkit init`: relkit.toml, a key and the workflows, from what the project says about itself."""

import json
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from relkit.config.document import Config
from relkit.config.load import Workspace
from relkit.config.location import CONFIG_NAME
from relkit.config.version_file import read_version_file
from relkit.init.auditability import declares_dependencies
from relkit.init.project_key import PUBLIC_KEY, ProjectKey
from relkit.init.projects.discovery import discover
from relkit.init.projects.documents import licence_in_files, shipped_documents
from relkit.init.projects.draft import OUT, Draft, folders_upwards
from relkit.init.tags import tag_spelling
from relkit.model.spdx import spdx_expression
from relkit.model.validation import validate
from relkit.render import quoting
from relkit.render.templates import environment
from relkit.system import console
from relkit.system.errors import InputError, UsageError
from relkit.system.parsing import parse_toml
from relkit.system.staging import write_atomic
from relkit.workflows import origins
from relkit.workflows.generate import foreign_files, plan_changes
from relkit.workflows.pipeline import Pipeline

Tables = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Answers:
    """What the command line says; None leaves it to the project."""

    name: str | None
    repository: str | None
    is_public: bool | None
    relkit_source: str | None


@dataclass(frozen=True)
class Setup:
    draft: Draft
    pipeline: Pipeline
    written: tuple[Path, ...]
    private_key: Path | None


def initialise(root: Path, answers: Answers) -> Setup:
    """Everything is worked out before the first write, and relkit.toml is written last."""
    _require_absent(root / CONFIG_NAME, "to write the workflows from it, run `relkit generate`")
    draft = discover(root)
    source = origins.relkit_source(answers.relkit_source)
    tables = _settle(root, _tables(root, draft, answers, source), answers.is_public)
    text = _render(CONFIG_NAME, tables=tables, overrides=draft.overrides)
    workspace = _workspace(root, parse_toml(text, CONFIG_NAME))
    pipeline = Pipeline.of(workspace)
    files = (
        {root / draft.script: _render(draft.script, out=OUT, **draft.script_values)} if draft.script else {}
    )
    for change in plan_changes(workspace):
        _require_absent(change.path, "it is left from an earlier relkit.toml; delete it")
        files[change.path] = (change.new or "").encode()
    for path, data in files.items():
        if not (path.is_file() and path.read_bytes() == data):
            _require_absent(path, "move it away")

    key = ProjectKey.locate(workspace.config.project, root, pipeline.top)
    new_key = () if key.public.exists() else (key.public,)
    private_key = key.provide()
    for path, data in (files | {root / CONFIG_NAME: text}).items():
        write_atomic(path, data)
    return Setup(draft, pipeline, (root / CONFIG_NAME, *new_key, *files), private_key)


def _tables(root: Path, draft: Draft, answers: Answers, source: str) -> Tables:
    repository = origins.find_repository(root, answers.repository, draft.repository)
    upwards = folders_upwards(root)
    is_member = len(upwards) > 1
    name = draft.name or (root.name if is_member else repository.path.rpartition("/")[2])
    project = {
        "name": answers.name or name,
        "description": quoting.one_line(draft.description),
        "license": spdx_expression(draft.license) or (None if draft.license else licence_in_files(root)),
        "repository": repository.url,
        "tag": tag_spelling(root, answers.name or name, is_member=is_member),
        "version-file": _version_file(root, draft.version_file),
    }
    has_archives = draft.has_program or any("binaries" in table for table in draft.overrides.values())
    submodules = {"name": "Get the submodules", "run": "git submodule update --init --recursive --depth=1"}
    setup = [*([submodules] if (upwards[-1] / ".gitmodules").exists() else []), *draft.ci.get("setup", [])]
    tables: Tables = {
        "project": project,
        "build": {**draft.build, "include": shipped_documents(root) if has_archives else None},
        "sbom": dict(draft.sbom),
        "trust": {"keys": [PUBLIC_KEY]},
        "ci": {"relkit-source": source, **draft.ci, "setup": setup},
    }
    return {name: {key: value for key, value in table.items() if value} for name, table in tables.items()}


def _settle(root: Path, tables: Tables, is_public: bool | None) -> Tables:
    """Add what can be asked only of a valid config."""
    workspace = _workspace(root, tables)
    pipeline = Pipeline.of(workspace)
    ci = dict(tables["ci"])
    if foreign_files(pipeline):
        ci["prefix"] = f"{pipeline.prefix}relkit-"
    if not declares_dependencies(root):
        ci["audit"] = False
    settled = tables | {"ci": ci}
    if origins.is_public(workspace.config.project.home) if is_public is None else is_public:
        workflow = Pipeline.of(_workspace(root, settled)).paths["release"]
        return settled | {"trust": {"workflow": workflow, **tables["trust"]}}
    return settled


def _version_file(root: Path, stated: str | None) -> str | None:
    name = stated or ("VERSION" if (root / "VERSION").is_file() else None)
    try:
        return name if name and read_version_file(root / name) else None
    except InputError as error:
        console.warn(f"versions will come from tags alone: {error}")
        return None


def _workspace(root: Path, tables: Mapping[str, Any]) -> Workspace:
    try:
        return Workspace(root, validate(Config, tables, f"the new {CONFIG_NAME}"))
    except InputError as error:
        advice = "\nChoose a name with --name." if "project.name" in str(error) else ""
        raise UsageError(f"{error}{advice}") from error


def _require_absent(path: Path, advice: str) -> None:
    if path.exists() or path.is_symlink():
        raise UsageError(f"{path} exists, and init overwrites nothing; {advice}")


def _render(name: str, **values: object) -> bytes:
    filters: dict[str, Callable[..., str]] = {"toml": _toml, "python": _string, "sh": quoting.sh}
    return environment(filters).get_template(f"init/{name}.j2").render(values).encode()


def _toml(value: object, top: bool = True) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_toml(item, False)}" for key, item in value.items()) + " }"
    if not isinstance(value, list):
        return _string(value) if isinstance(value, str) else json.dumps(value)
    items = [_toml(item, False) for item in value]
    is_steps = top and isinstance(value[0], dict)
    return "[\n" + "".join(f"  {item},\n" for item in items) + "]" if is_steps else f"[{', '.join(items)}]"


def _string(text: str) -> str:
    """In the quotes and escapes that TOML and Python share."""
    escaped = re.sub(r'["\\]', r"\\\g<0>", text)
    return '"' + "".join(each if each.isprintable() else f"\\U{ord(each):08X}" for each in escaped) + '"'
