"""GoReleaser's `archives`: for each target, the archive's name, its formats and what it holds."""

import glob
import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from os.path import commonprefix
from pathlib import Path
from typing import Any

from relkit.dependencies.shape import Table
from relkit.init.importers.goreleaser.builds import BuiltProgram
from relkit.init.importers.goreleaser.config import Templates
from relkit.init.importers.settings import ToolSettings, extend
from relkit.init.projects.recipes import naming
from relkit.model.names import is_portable
from relkit.model.placeholders import placeholders_in

PLATFORM_IN_NAMES = (
    "{{ .Version }}_{{ .Os }}_{{ .Arch }}{{ with .Arm }}v{{ . }}{{ end }}{{ with .Mips }}_{{ . }}{{ end }}"
    '{{ if not (eq .Amd64 "v1") }}{{ .Amd64 }}{{ end }}'
)
_FORMATS = ("tar.gz", "tar.xz", "zip", "binary")
_DOCUMENTS = ("license*", "LICENSE*", "readme*", "README*", "changelog*", "CHANGELOG*")


@dataclass(frozen=True)
class ProjectFiles:
    """Finds what a config's globs name."""

    root: Path
    may_be_generated: bool
    """Whether a hook may make files that are not there yet."""

    def matches(self, pattern: str) -> list[str]:
        """List the files that a glob names now."""
        names = glob.glob(pattern, root_dir=self.root, recursive=True)  # noqa: PTH207
        return sorted(Path(name).as_posix() for name in names)

    def globs(self, settings: ToolSettings, key: str, pattern: str) -> list[str]:
        """Return a glob in relkit's form. One that can match nothing is passed over, as GoReleaser does."""
        if choice := re.search(r"\{([^{}]*,[^{}]*)\}", pattern):
            start, end = pattern[: choice.start()], pattern[choice.end() :]
            if "," not in end:
                spelt_out = (start + word + end for word in choice[1].split(","))
                return [found for plain in spelt_out for found in self.globs(settings, key, plain)]
        # GoReleaser's ** stands for any text, so **/ needs a folder, and **.md takes any depth.
        plain = re.sub(r"\*\*(?=[^/])", "**/*", posixpath.normpath(pattern).replace("**/", "*/**/"))
        if plain.startswith(("/", "dist/")) or "," in plain:
            settings.leave(
                key, f"relkit cannot ship {pattern}; have the build put it in the project's folder"
            )
            return []
        if self.matches(plain) or placeholders_in(plain):
            return [plain]
        # Such as none*, the usual way to ask for no files.
        is_dummy = re.fullmatch(r"(?i:no|dummy|empty|[-_]).*\*", plain)
        if self.may_be_generated and not is_dummy:
            return [plain]
        if not is_dummy:
            settings.leave(key, f"no file is named {pattern}; if CI makes it, add that step and ship it")
        return []


@dataclass(frozen=True)
class PlannedArchive:
    """One of a platform's archives."""

    label: str
    """Tells it from the platform's others."""
    recipe: dict[str, Any]
    held: list[BuiltProgram]
    bare: list[BuiltProgram]
    """Those that its target also ships as they are."""


def plan_archives(
    archives: Sequence[ToolSettings],
    programs: Sequence[BuiltProgram],
    templates: Templates,
    files: ProjectFiles,
) -> list[PlannedArchive]:
    """Return the archives of one platform's programs. Installers take the first."""
    wanted = []
    for archive in archives:
        held = programs_of(archive, programs)
        if archive.flag("meta"):
            archive.leave_all("make this archive with after under [build], and list it under assets")
        elif held and (formats := _formats(archive, held[0].platform.goos)):
            wanted.append((archive, formats, held))
    wanted.sort(key=lambda found: found[1] == ["binary"])

    planned: list[PlannedArchive] = []
    for archive, formats, held in wanted:
        # The format `binary` is for a target's one program. Any other is shipped as an asset.
        is_asset = "binary" in formats and bool(planned or len(held) > 1)
        own_formats = [name for name in formats if name != "binary" or not is_asset]
        if own_formats or not planned:
            recipe = _recipe(archive, own_formats or ["tar.gz"], held, templates, files)
            _add(planned, PlannedArchive(archive.text("id", "second"), recipe, held, []))
        else:
            archive.skip()
        if is_asset:
            extend(planned[0].recipe, {"assets": _bare_programs(archive, held, templates)})
            planned[0].bare.extend(held)
    return planned


def programs_of(table: ToolSettings, programs: Sequence[BuiltProgram]) -> list[BuiltProgram]:
    """List the programs that an archive or a package holds."""
    ids = table.texts("ids") + table.texts("builds")
    return [program for program in programs if not ids or program.build_id in ids]


def _add(planned: list[PlannedArchive], new: PlannedArchive) -> None:
    """Add an archive, or only its formats if another has the same name and files."""
    for archive in planned:
        if all(archive.recipe[key] == value for key, value in new.recipe.items() if key != "format"):
            extend(archive.recipe, {"format": new.recipe["format"]})
            return
    planned.append(new)


def _formats(archive: ToolSettings, goos: str) -> list[str]:
    formats = archive.texts("formats") + archive.texts("format") or ["tar.gz"]
    overrides = [
        (override.text("goos"), override.texts("formats") + override.texts("format"))
        for override in archive.tables("format_overrides")
    ]
    formats = next((own for system, own in overrides if system and own and goos.startswith(system)), formats)
    wanted = [name for name in formats if name != "none"]
    if unknown := [name for name in wanted if name not in _FORMATS]:
        archive.leave(
            "formats", f"relkit makes no {unknown[0]}, so those links will break; see format under [build]"
        )
    if not wanted:
        return []
    return [name for name in wanted if name in _FORMATS] or ["tar.gz"]


def _recipe(
    archive: ToolSettings,
    formats: list[str],
    held: Sequence[BuiltProgram],
    templates: Templates,
    files: ProjectFiles,
) -> dict[str, Any]:
    templates = for_program(templates, archive, held[0])
    name = _name(archive, templates) or "{name}-{target}"
    wrap = archive.text("wrap_in_directory", "false")
    folder = {"true": name, "false": ""}.get(wrap)
    if folder is None:
        folder = _portable(archive, "wrap_in_directory", templates.text(archive, "wrap_in_directory"))
    strips = archive.flag("strip_binary_directory") or archive.flag("strip_parent_binary_folder")
    included = list(_included(archive, templates, files))
    if formats == ["binary"]:
        included, folder, strips = [], "", True
    return {
        "binaries": [_binary(program, strips) for program in held],
        "include": included,
        **naming(held[0].platform.target, name, folder),
        "format": list(formats),
    }


def for_program(templates: Templates, table: ToolSettings, program: BuiltProgram) -> Templates:
    """Return the templates for a program's archive or package, with that table's `replacements`."""
    replacements = table.table("replacements")
    spellings = {word: replacements.text(word) for word in replacements}
    fields = {key: spellings.get(word, word) for key, word in program.platform.fields.items()}
    return templates.with_fields(**fields).with_marks(Binary=program.binary)


def _name(archive: ToolSettings, templates: Templates) -> str:
    is_bare = "binary" in archive.texts("formats") + archive.texts("format")
    start = "{{ .ProjectName }}_"
    if is_bare:
        start = "{{ .Binary }}_"
    return _portable(
        archive, "name_template", templates.text(archive, "name_template", start + PLATFORM_IN_NAMES)
    )


def _portable(archive: ToolSettings, key: str, name: str | None) -> str:
    if name and not is_portable(re.sub("[{}]", "", name)):
        archive.leave(key, f"relkit cannot use the name {name!r}; see archive and wrap under [build]")
        return ""
    return name or ""


def _binary(program: BuiltProgram, strips: bool) -> str | Table:
    folder, _, name = program.name.rpartition("/")
    if strips:
        folder = ""
    if posixpath.basename(program.path).replace("{exe}", program.platform.ending) != name:
        return {"from": program.path, "to": posixpath.join(folder, name)}
    if folder:
        return {"from": program.path, "to": f"{folder}/"}
    return program.path


def _bare_programs(archive: ToolSettings, held: Sequence[BuiltProgram], templates: Templates) -> list[Table]:
    named = ((program, _name(archive, for_program(templates, archive, program))) for program in held)
    return [{"from": program.path, "to": name + program.platform.ending} for program, name in named if name]


def _included(archive: ToolSettings, templates: Templates, files: ProjectFiles) -> Iterator[str | Table]:
    if "files" not in archive:
        yield from (pattern for pattern in _DOCUMENTS if files.matches(pattern))
    for entry in archive.tables("files", short="src"):
        source, folder, strips = templates.text(entry, "src"), entry.text("dst"), entry.flag("strip_parent")
        entry.table("info")
        if not source or not entry.stays_text("dst", folder):
            continue
        for pattern in files.globs(entry, "src", source):
            yield from _placed(pattern, folder, strips, files)


def _placed(pattern: str, folder: str, strips: bool, files: ProjectFiles) -> Iterator[str | Table]:
    """Yield the entries that put a glob's files where GoReleaser's `dst` and `strip_parent` do."""
    if not (folder or strips):
        yield pattern
        return
    folder = posixpath.normpath(folder.lstrip("/") or ".")
    is_folder = (files.root / pattern).is_dir()
    if not (glob.has_magic(pattern) or is_folder or strips):
        # For one file, `dst` is its new path.
        yield {"from": pattern, "to": folder}
        return
    found = [
        name
        for name in files.matches(pattern) + files.matches(f"{pattern}/**")
        if (files.root / name).is_file()
    ]
    fixed = pattern
    if not is_folder:
        fixed = posixpath.dirname(re.split(r"[*?\[]", pattern)[0])
    parents = dict.fromkeys(map(posixpath.dirname, found))
    if strips and set(parents) - {fixed}:
        yield from ({"from": name, "to": f"{folder}/"} for name in dict.fromkeys(found))
        return
    shared = posixpath.dirname(commonprefix(found))  # noqa: RUF071
    if found and not is_folder and shared != fixed:
        # GoReleaser drops every folder that the files share, and relkit only those that the glob spells out.
        yield from (
            {"from": name, "to": posixpath.join(folder, posixpath.relpath(name, shared))}
            for name in dict.fromkeys(found)
        )
        return
    yield {"from": pattern, "to": f"{folder}/"}
