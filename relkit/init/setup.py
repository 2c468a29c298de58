"""`relkit init`: writes relkit.toml, a key, the workflows and .gitignore, from what the project says."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from relkit.config.document import Config
from relkit.config.load import Workspace
from relkit.config.location import CONFIG_NAME
from relkit.config.project import Project
from relkit.config.revision import Revision, read_version_file
from relkit.dependencies.shape import Table
from relkit.init.config_text import config_text, render
from relkit.init.gate import GateFit
from relkit.init.importers import import_configs
from relkit.init.importers.settings import ImportRequest
from relkit.init.projects import detect_project
from relkit.init.projects.draft import (
    OUT,
    ConfigDraft,
    IgnoreRule,
    Leftover,
    folders_upwards,
    licence_in_files,
    shipped_documents,
)
from relkit.init.published import PublishedRelease
from relkit.init.relkit_source import RelkitSource, find_relkit_source
from relkit.init.repository import ask_github, find_repository, plan_gitignores, tag_spelling
from relkit.model.repository import Repository
from relkit.model.spdx import spdx_expression
from relkit.model.validation import validate
from relkit.model.version import Version
from relkit.provenance.keys import PublicKey, write_key_pair
from relkit.release.outline import outline
from relkit.release.plan import plan_release
from relkit.render import quoting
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
    imports: bool = True
    fetches_includes: bool = False


@dataclass(frozen=True)
class InitOutcome:
    """What `init` found and wrote."""

    draft: ConfigDraft
    pipeline: Pipeline
    written: tuple[Path, ...]
    private_key: Path | None
    """None where the project has a public key whose other half is not on this machine."""
    gate: GateFit
    source: RelkitSource


def initialise(root: Path, options: InitOptions) -> InitOutcome:
    """Set a project up. Everything is worked out before the first write, and relkit.toml is written last."""
    _require_absent(root / CONFIG_NAME, "to write the workflows from it, run `relkit generate`")
    draft = detect_project(root)
    source = find_relkit_source(options.relkit_source)
    repository = find_repository(root, options.repository, draft.repository)
    is_public, last_release = options.is_public, None
    if is_public is None:
        # In a monorepo, the latest release may be another member's.
        is_public, last_release = ask_github(repository, for_release=options.imports and not _is_member(root))
    if options.imports:
        draft = import_configs(ImportRequest(root, repository, options.fetches_includes, last_release), draft)

    gate = GateFit.of(root, draft)
    tables = _draft_tables(root, draft, repository, options.name)
    tables["ci"] = {"relkit-source": source.address, **tables["ci"]}
    _fit_gate(tables, gate)
    _name_workflows(root, tables, is_public=is_public)
    workspace = _workspace(root, tables)
    if last_release:
        draft = replace(draft, leftovers=(*draft.leftovers, *_lost_links(workspace, last_release)))

    pipeline = Pipeline.of(workspace)
    own_outputs = (IgnoreRule(root, "/release/"), IgnoreRule(root, "/release.pack/"))
    files = _plan_new_files(workspace, draft) | plan_gitignores([*own_outputs, *draft.outputs])
    key_path = private_key_path(workspace.config.project, pipeline.top)
    written = [root / CONFIG_NAME, *files]
    if not (root / PUBLIC_KEY).exists():
        written.insert(1, root / PUBLIC_KEY)
    files[root / CONFIG_NAME] = config_text(tables, draft.leftovers)

    private_key = _provide_key(root / PUBLIC_KEY, key_path)
    for path, data in files.items():
        write_atomic(path, data)
    return InitOutcome(draft, pipeline, tuple(written), private_key, gate, source)


def _is_member(root: Path) -> bool:
    return folders_upwards(root)[-1] != root


def _draft_tables(root: Path, draft: ConfigDraft, repository: Repository, given_name: str | None) -> _Tables:
    is_member = _is_member(root)
    folder_name = root.name if is_member else repository.path.rpartition("/")[2]
    name = given_name or draft.name or folder_name
    project = {
        "name": name,
        "description": quoting.one_line(draft.description),
        "license": _licence(root, draft.license),
        "repository": repository.url,
        "tag": tag_spelling(root, name, is_member=is_member),
        "version-file": _version_file(root, draft.version_file),
    }
    build = dict(draft.build)
    has_programs = draft.has_program or any("binaries" in table for table in draft.overrides.values())
    if has_programs and not draft.keeps_old_names:
        build["include"] = shipped_documents(root)
    setup = list(draft.ci.get("setup", []))
    if (folders_upwards(root)[-1] / ".gitmodules").exists():
        setup.insert(0, _GET_SUBMODULES)
    tables: _Tables = {
        "project": project,
        "build": build,
        **{f"target.{spelling}": dict(table) for spelling, table in draft.overrides.items()},
        "release": {"latest": False} if is_member else {},
        "sbom": dict(draft.sbom),
        "audit": {},
        "trust": {"keys": [PUBLIC_KEY]},
        "ci": {**draft.ci, "setup": setup},
    }
    for title, table in draft.tables.items():
        tables[title] = {**tables.get(title, {}), **table}
    return tables


def _fit_gate(tables: _Tables, gate: GateFit) -> None:
    audit = tables["audit"]
    audit["ignore"] = [*audit.get("ignore", []), *gate.exemptions_from_cargo_policy(tables)]
    audit["exclude"] = gate.exclusions
    # With nothing to check, the audit would stop every release.
    if not (gate.has_dependencies or tables["sbom"].get("environment")):
        tables["ci"]["audit"] = False
    tables["sbom"]["exclude"] = gate.unshipped


def _name_workflows(root: Path, tables: _Tables, *, is_public: bool) -> None:
    """Give the workflows names that are free, and have a public repository's sign its releases."""
    pipeline = Pipeline.of(_workspace(root, tables))
    if foreign_files(pipeline):
        tables["ci"]["prefix"] = f"{pipeline.prefix}relkit-"
    if is_public:
        workflow = Pipeline.of(_workspace(root, tables)).paths["release"]
        tables["trust"] = {"workflow": workflow, **tables["trust"]}


def _lost_links(workspace: Workspace, release: PublishedRelease) -> list[Leftover]:
    """List the files of the latest release that the new config would not make for the same version."""
    revision = Revision(
        workspace.config.project.name, Version.parse(release.version), release.tag, "0" * 40, 0
    )
    planned = [file.name for file in outline(plan_release(workspace, revision, workspace.root / "release"))]
    lost = [name for name in sorted(release.assets) if not any(fnmatchcase(name, own) for own in planned)]
    if not lost:
        return []
    advice = "the next release will have no such file; see `relkit plan`, and assets under [build]"
    return [Leftover(f"{release.tag}: {', '.join(lost)}", advice)]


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


def _workspace(root: Path, tables: Mapping[str, Table]) -> Workspace:
    """Read the config back from its text, so that what is checked is what will be written."""
    source = f"the new {CONFIG_NAME}"
    try:
        return Workspace(root, validate(Config, parse_toml(config_text(tables), source), source))
    except InputError as error:
        if "project.name" in str(error):
            raise UsageError(f"{error}\nChoose a name with --name.") from error
        raise UsageError(f"{error}\nIf that comes from another tool's config, pass --no-import.") from error


def _plan_new_files(workspace: Workspace, draft: ConfigDraft) -> dict[Path, bytes]:
    """Return the scripts and the workflows, or refuse if one would replace a file of the project's."""
    files = {}
    for name, template in draft.scripts.items():
        path, data = workspace.root / name, render(template, out=OUT, **draft.script_values)
        if path.parent.is_symlink():
            _require_absent(path.parent, "move it away")
        is_from_earlier_run = path.is_file() and not path.is_symlink() and path.read_bytes() == data
        if not is_from_earlier_run:
            _require_absent(path, "move it away")
        files[path] = data
    if not workspace.config.ci.relkit_source:
        return files
    for change in plan_changes(workspace):
        if change.new is None:
            _require_absent(change.path, "it is left from an earlier relkit.toml; delete it")
        files[change.path] = (change.new or "").encode()
    return files


def _require_absent(path: Path, advice: str) -> None:
    if path.exists() or path.is_symlink():
        raise UsageError(f"{path} exists, and init overwrites nothing; {advice}")


def private_key_path(project: Project, top: Path) -> Path:
    """Return where this machine keeps a project's private key, which is outside its repository."""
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
