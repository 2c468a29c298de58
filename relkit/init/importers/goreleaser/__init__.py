"""GoReleaser's config: its builds, archives, checksums, packages, tap and bucket."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from relkit.dependencies.shape import Table, reading
from relkit.init.importers.goreleaser import advice, publishing
from relkit.init.importers.goreleaser.archives import PlannedArchive, ProjectFiles, plan_archives, programs_of
from relkit.init.importers.goreleaser.builds import Builds, BuiltProgram
from relkit.init.importers.goreleaser.config import ConfigLoader, Templates, find_config
from relkit.init.importers.goreleaser.packages import package_tables
from relkit.init.importers.settings import ImportRequest, ToolSettings, extend, source_archive
from relkit.init.projects import go
from relkit.init.projects.cargo_build import toolchain_notes
from relkit.init.projects.draft import OUT, ConfigDraft, IgnoreRule, Leftover, folders_upwards
from relkit.init.projects.recipes import fold, second_target
from relkit.init.repository import DEFAULT_TAG, tag_spelling

_COMPLETION = re.compile(r"(^|/)_[^/]+$|\.(bash|zsh|fish|ps1)$")
_MAN_PAGE = re.compile(r"\.[1-8](\.gz)?$")

_Recipes = dict[str, dict[str, Any]]


def apply(request: ImportRequest, draft: ConfigDraft) -> ConfigDraft:
    """Return the draft with GoReleaser's build in place of the one that was detected."""
    name = find_config(request.root)
    if name is None:
        return draft
    if draft.keeps_old_names:
        unused = Leftover(name, f"{draft.imported[-1]} was imported instead, as relkit makes one release")
        return replace(draft, leftovers=(*draft.leftovers, unused))
    loader = ConfigLoader(request, name)
    with reading(name):
        config = loader.load()
        draft = replace(draft, leftovers=(*draft.leftovers, *loader.unread))
        if loader.unread and "builds" not in config:
            # GoReleaser's defaults would be a guess at what the include says.
            return draft
        draft = _import(request, config, draft)
    leftovers = config.leftovers(advice.NO_EFFECT, advice.WHAT_TO_DO)
    return replace(draft, imported=(*draft.imported, name), leftovers=(*draft.leftovers, *leftovers))


def _import(request: ImportRequest, config: ToolSettings, draft: ConfigDraft) -> ConfigDraft:
    root = request.root
    module = ""
    if (root / go.MANIFEST).is_file():
        module = go.module_path(root / go.MANIFEST)
    name = config.text("project_name") or _default_name(request, config, draft)
    tag = tag_spelling(root, name, is_member=folders_upwards(root)[-1] != root) or DEFAULT_TAG
    if prefix := config.table("monorepo").text("tag_prefix"):
        tag = f"{prefix.removesuffix('v')}v{{version}}"
    variables = {key: config.table("variables").peek(key) for key in config.table("variables")}
    config.table("variables").skip()
    templates = Templates.of_release(name, tag, module, variables).with_env(config)

    draft = _with_builds(root, config, templates, replace(draft, name=name))
    project = publishing.project_table(config, templates)
    if prefix:
        project = {**project, "tag": tag}
    tables = {
        "project": project,
        "release": publishing.release_table(config, templates, request.repository),
        **publishing.channel_tables(config, templates),
    }
    return replace(draft, tables=draft.tables_with(tables))


def _default_name(request: ImportRequest, config: ToolSettings, draft: ConfigDraft) -> str:
    """Name the project as GoReleaser does: for its crate, or else its repository."""
    if (request.root / "Cargo.toml").is_file() and draft.name:
        return draft.name
    stated = config.table("release").table("github").peek("name")
    return str(stated or request.repository.path.rpartition("/")[2])


def _with_builds(root: Path, config: ToolSettings, templates: Templates, draft: ConfigDraft) -> ConfigDraft:
    builds = Builds(root, templates)
    config.table("gomod")
    by_target: dict[str, list[BuiltProgram]] = {}
    for program in builds.programs(config):
        by_target.setdefault(program.platform.spelling, []).append(program)
    hooks = templates.hooks(config.table("before"), "hooks")
    has_hooks = bool(hooks) or any(
        program.before or program.after for own in by_target.values() for program in own
    )
    files = ProjectFiles(root, may_be_generated=has_hooks)
    archives = config.tables("archives") or [ToolSettings({}, config.file, "archives[0]")]
    extras = publishing.installed_extras(config, templates)

    recipes: _Recipes = {}
    shipped = {}
    for spelling, programs in by_target.items():
        planned = plan_archives(archives, programs, templates, files)
        for archive in planned[:1]:
            shipped[spelling] = archive.held
            needed = [program for program in programs if program in (*archive.held, *archive.bare)]
            recipes[spelling] = _commands(hooks, needed) | _with_extras(archive.recipe, extras)
        for archive in planned[1:]:
            recipes |= _second_archive(archive, hooks)
    if not recipes:
        for table in (*config.tables("archives"), *config.tables("nfpms"), config.table("before")):
            if any(key in table for key in table):
                table.leave_all("no build was carried over; set this under [build] or [packages]")
        return draft
    for table in archives:
        if not any(programs_of(table, programs) for programs in by_target.values()):
            table.leave_all("it holds no program that was carried over; see archive under [build]")
    _leave_unarchived(config, by_target, shipped)
    _add_assets(config, templates, files, recipes)

    build, overrides = fold(recipes)
    if "rust" not in builds.setup:
        # Whatever else was detected is not what GoReleaser built.
        draft = replace(draft, kind="a Go program", version_file=None, outputs=(), preparations=())
    rust_targets = [held[0].platform.target for held in shipped.values() if held[0].platform.triple]
    return replace(
        draft,
        build={**build, "test": publishing.test_arguments(config, templates)},
        overrides=overrides,
        ci={"cross-compile": not rust_targets or None, "setup": list(builds.setup.values())},
        sbom={},
        tables=draft.tables_with(package_tables(config, shipped, templates, files)),
        scripts={},
        outputs=(*draft.outputs, IgnoreRule(root, f"/{OUT}/"), *_generated_folders(root, recipes)),
        notes=(*toolchain_notes(rust_targets), *_tool_notes(recipes)),
        is_compiled=True,
        keeps_old_names=True,
    )


def _second_archive(archive: PlannedArchive, hooks: Sequence[Table]) -> _Recipes:
    target = archive.held[0].platform.target
    second, definition = second_target(target, archive.label)
    names = {**archive.recipe["names"], second.arch: archive.recipe["names"].get(target.arch, target.arch)}
    own = {**definition, "names": names, "man": [], "completions": []}
    return {second.name: _commands(hooks, archive.held) | archive.recipe | own}


def _leave_unarchived(
    config: ToolSettings, built: Mapping[str, list[BuiltProgram]], shipped: Mapping[str, list[BuiltProgram]]
) -> None:
    """List each package that held a program which is in no archive."""
    lost = [
        program
        for spelling, programs in built.items()
        for program in programs
        if program.platform.goos == "linux" and program not in shipped.get(spelling, ())
    ]
    for nfpm in config.tables("nfpms"):
        if programs_of(nfpm, lost):
            nfpm.leave("ids", "relkit's packages hold only the first archive's programs; see binaries")


def _commands(hooks: Sequence[Table], programs: Sequence[BuiltProgram]) -> dict[str, Any]:
    """Return the settings that build a target's programs. The last one's is the `command`."""
    *earlier, last = programs
    before = [
        *hooks,
        *(step for program in earlier for step in (*program.before, program.command, *program.after)),
    ]
    return {
        **last.platform.definition,
        **last.settings,
        "before": [_short(step) for step in (*before, *last.before)],
        "command": last.command["command"],
        "env": last.command.get("env", {}),
        "after": [_short(step) for step in last.after],
    }


def _short(step: Table) -> Any:
    stated = {key: value for key, value in step.items() if value}
    if len(stated) == 1:
        return stated["command"]
    return stated


def _with_extras(recipe: dict[str, Any], extras: Mapping[str, list[str]]) -> dict[str, Any]:
    """Have the man pages and completions that the formula installed be installed, from their old paths."""
    included = [entry for entry in recipe["include"] if isinstance(entry, str)]
    for key, fitting in (("man", _MAN_PAGE), ("completions", _COMPLETION)):
        paths = [posixpath.normpath(path) for path in extras[key] if fitting.search(path)]
        held = [path for path in paths if any(fnmatchcase(path, f"{entry}*") for entry in included)]
        recipe[key] = [{"from": path, "to": path} for path in held]
    return recipe


def _add_assets(config: ToolSettings, templates: Templates, files: ProjectFiles, recipes: _Recipes) -> None:
    """Have one target ship the files that belong to none."""
    recipe = recipes.get("linux-x64") or next(iter(recipes.values()))
    for extra in config.table("release").tables("extra_files"):
        name = templates.text(extra, "name_template")
        for pattern in files.globs(extra, "glob", templates.text(extra, "glob") or "none*"):
            extend(recipe, {"assets": [{"from": pattern, "to": name or None}]})
    source = config.table("source")
    if not source.flag("enabled"):
        source.skip()
        return
    name = templates.text(source, "name_template", "{{ .ProjectName }}-{{ .Version }}")
    prefix = templates.text(source, "prefix_template")
    if name and prefix is not None:
        # The build has made this folder.
        folder = OUT
        if recipe["command"][0] == "cargo":
            folder = "target"
        extend(recipe, source_archive(f"{folder}/{name}.{source.text('format', 'tar.gz')}", prefix))


def _generated_folders(root: Path, recipes: _Recipes) -> list[IgnoreRule]:
    """List the folders that hooks must make, since archives hold their files."""
    entries = (entry for recipe in recipes.values() for entry in recipe["include"])
    paths = (entry if isinstance(entry, str) else entry["from"] for entry in entries)
    folders = dict.fromkeys(path.partition("/")[0] for path in paths if "/" in path)
    plain = (name for name in folders if re.fullmatch(r"\w[\w.-]*", name))
    return [IgnoreRule(root, f"/{name}/") for name in plain if not (root / name).exists()]


def _tool_notes(recipes: _Recipes) -> list[str]:
    notes = []
    if any(recipe["before"] or recipe["after"] for recipe in recipes.values()):
        notes.append(
            "before and after run for each target. If they need a tool, install it with setup under [ci]."
        )
    if any(recipe["env"].get("CGO_ENABLED") == "1" for recipe in recipes.values()):
        notes.append(
            "cgo needs a C compiler for each target: give each [target] a runner or a setup that has one."
        )
    return notes
