"""`relkit init`: writes relkit.toml, a key, the workflows and .gitignore, from what the project says."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from relkit.audit.inputs.discovery import discover
from relkit.config.document import Config
from relkit.config.load import Workspace
from relkit.config.location import CONFIG_NAME
from relkit.config.project import Project
from relkit.config.revision import read_version_file
from relkit.dependencies.dependency import Inventory
from relkit.git.tree import DiskTree
from relkit.init.projects import detect_project
from relkit.init.projects.draft import (
    OUT,
    ConfigDraft,
    IgnoreRule,
    folders_upwards,
    licence_in_files,
    shipped_documents,
)
from relkit.init.repository import find_repository, is_public, plan_gitignores, relkit_source, tag_spelling
from relkit.model.spdx import spdx_expression
from relkit.model.validation import validate
from relkit.provenance.keys import PublicKey, write_key_pair
from relkit.render import quoting
from relkit.render.templates import environment
from relkit.system import console
from relkit.system.errors import InputError, UsageError
from relkit.system.files import config_folder
from relkit.system.parsing import parse_toml
from relkit.system.staging import write_atomic
from relkit.workflows.generate import foreign_files, plan_changes
from relkit.workflows.pipeline import Pipeline

PUBLIC_KEY = "relkit.pub"

_GET_SUBMODULES = {"name": "Get the submodules", "run": "git submodule update --init --recursive --depth=1"}

_Tables = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class InitOptions:
    """What the command line says; None leaves it to the project."""

    name: str | None
    repository: str | None
    is_public: bool | None
    relkit_source: str | None


@dataclass(frozen=True)
class InitOutcome:
    """What `init` found and wrote."""

    draft: ConfigDraft
    pipeline: Pipeline
    written: tuple[Path, ...]
    private_key: Path | None
    """None where the project has a public key whose other half is not on this machine."""
    unauditable_files: tuple[str, ...]
    """Those with packages that the gate's audit can neither look up nor resolve."""


def initialise(root: Path, options: InitOptions) -> InitOutcome:
    """Set a project up. Everything is worked out before the first write, and relkit.toml is written last."""
    _require_absent(root / CONFIG_NAME, "to write the workflows from it, run `relkit generate`")
    draft = detect_project(root)
    inventories = list(discover([root], DiskTree(), lambda _path: False).inventories.values())
    tables = _draft_tables(root, draft, options)
    _complete_tables(root, tables, inventories, options.is_public)
    config_text = _render(CONFIG_NAME, tables=tables, overrides=draft.overrides)
    workspace = _workspace(root, parse_toml(config_text, CONFIG_NAME))
    pipeline = Pipeline.of(workspace)
    own_outputs = (IgnoreRule(root, "/release/"), IgnoreRule(root, "/release.pack/"))
    files = _plan_new_files(workspace, draft) | plan_gitignores([*own_outputs, *draft.outputs])
    key_path = _private_key_path(workspace.config.project, pipeline.top)

    written = [root / CONFIG_NAME, *files]
    if not (root / PUBLIC_KEY).exists():
        written.insert(1, root / PUBLIC_KEY)
    private_key = _provide_key(root / PUBLIC_KEY, key_path)
    for path, data in (files | {root / CONFIG_NAME: config_text}).items():
        write_atomic(path, data)
    return InitOutcome(draft, pipeline, tuple(written), private_key, _unauditable_files(inventories))


def _draft_tables(root: Path, draft: ConfigDraft, options: InitOptions) -> _Tables:
    source = relkit_source(options.relkit_source)
    repository = find_repository(root, options.repository, draft.repository)
    top = folders_upwards(root)[-1]
    is_member = top != root
    folder_name = root.name if is_member else repository.path.rpartition("/")[2]
    name = options.name or draft.name or folder_name
    project = {
        "name": name,
        "description": quoting.one_line(draft.description),
        "license": _licence(root, draft.license),
        "repository": repository.url,
        "tag": tag_spelling(root, name, is_member=is_member),
        "version-file": _version_file(root, draft.version_file),
    }
    build = dict(draft.build)
    if draft.has_program or any("binaries" in table for table in draft.overrides.values()):
        build["include"] = shipped_documents(root)
    setup = list(draft.ci.get("setup", []))
    if (top / ".gitmodules").exists():
        setup.insert(0, _GET_SUBMODULES)
    tables: _Tables = {
        "project": project,
        "build": build,
        "sbom": dict(draft.sbom),
        "trust": {"keys": [PUBLIC_KEY]},
        "ci": {"relkit-source": source, **draft.ci, "setup": setup},
    }
    return {title: {key: value for key, value in table.items() if value} for title, table in tables.items()}


def _complete_tables(root: Path, tables: _Tables, inventories: list[Inventory], public: bool | None) -> None:
    """Add the settings that can be worked out only from a valid config."""
    pipeline = Pipeline.of(_workspace(root, tables))
    if foreign_files(pipeline):
        tables["ci"]["prefix"] = f"{pipeline.prefix}relkit-"
    # With nothing to check, the audit would stop every release.
    if not any(inventory.packages or inventory.members for inventory in inventories):
        tables["ci"]["audit"] = False
    if public is None:
        public = is_public(pipeline.config.project.home)
    if public:
        workflow = Pipeline.of(_workspace(root, tables)).paths["release"]
        tables["trust"] = {"workflow": workflow, **tables["trust"]}


def _unauditable_files(inventories: list[Inventory]) -> tuple[str, ...]:
    return tuple(
        inventory.file
        for inventory in inventories
        if any(not package.requirement for package in inventory.skipped)
    )


def _licence(root: Path, declared: str) -> str | None:
    if declared:
        return spdx_expression(declared)
    return licence_in_files(root)


def _version_file(root: Path, stated: str | None) -> str | None:
    if stated is None and not (root / "VERSION").is_file():
        return None
    name = stated or "VERSION"
    try:
        read_version_file(root / name)
    except InputError as error:
        console.warn(f"versions will come from tags alone: {error}")
        return None
    return name


def _workspace(root: Path, tables: Mapping[str, Any]) -> Workspace:
    try:
        return Workspace(root, validate(Config, tables, f"the new {CONFIG_NAME}"))
    except InputError as error:
        if "project.name" in str(error):
            raise UsageError(f"{error}\nChoose a name with --name.") from error
        raise


def _plan_new_files(workspace: Workspace, draft: ConfigDraft) -> dict[Path, bytes]:
    """Return the build script and the workflows, or refuse if one would replace another file."""
    files = {}
    if draft.script:
        files[workspace.root / draft.script] = _render(draft.script, out=OUT, **draft.script_values)
    for change in plan_changes(workspace):
        _require_absent(change.path, "it is left from an earlier relkit.toml; delete it")
        files[change.path] = (change.new or "").encode()
    for path, data in files.items():
        is_from_earlier_run = path.is_file() and not path.is_symlink() and path.read_bytes() == data
        if not is_from_earlier_run:
            _require_absent(path, "move it away")
    return files


def _require_absent(path: Path, advice: str) -> None:
    if path.exists() or path.is_symlink():
        raise UsageError(f"{path} exists, and init overwrites nothing; {advice}")


def _private_key_path(project: Project, top: Path) -> Path:
    host = project.home.server.partition("://")[2].replace(":", "-")
    parts = (part for part in (host, *project.home.path.lower().split("/")) if part.strip("."))
    path = config_folder().joinpath("keys", *parts, f"{project.name}.key").resolve()
    if path.is_relative_to(top):
        raise UsageError(
            f"the private key would lie in the repository, at {path}; "
            "set RELKIT_CONFIG_DIR to a folder outside it"
        )
    return path


def _provide_key(public: Path, private: Path) -> Path | None:
    """Make what is missing of the key pair, and return the private half if this machine has it."""
    public_copy = private.with_suffix(".pub")
    if public.exists() or public.is_symlink():
        key = PublicKey.read(public)
        if public_copy.exists() and PublicKey.read(public_copy) == key:
            return private
        return None
    if private.exists() and public_copy.exists():
        key = PublicKey.read(public_copy)
    else:
        key = write_key_pair(private, public_copy)
    write_atomic(public, key.pem)
    return private


def _render(name: str, **values: object) -> bytes:
    filters: dict[str, Callable[..., str]] = {"toml": _as_toml, "python": _as_string, "sh": quoting.sh}
    return environment(filters).get_template(f"init/{name}.j2").render(values).encode()


def _as_toml(value: object) -> str:
    """Write a key's value. A list of tables, such as steps, gets a line for each."""
    if isinstance(value, list) and isinstance(value[0], dict):
        return "[\n" + "".join(f"  {_as_inline_toml(table)},\n" for table in value) + "]"
    return _as_inline_toml(value)


def _as_inline_toml(value: object) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{key} = {_as_inline_toml(item)}" for key, item in value.items()) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_inline_toml, value))}]"
    if isinstance(value, str):
        return _as_string(value)
    return json.dumps(value)


def _as_string(text: str) -> str:
    """Write text in the quotes and escapes that TOML and Python share."""

    def escape(character: str) -> str:
        if character in '"\\':
            return f"\\{character}"
        if character.isprintable():
            return character
        return f"\\U{ord(character):08X}"

    return f'"{"".join(map(escape, text))}"'
