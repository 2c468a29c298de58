"""GoReleaser's `nfpms`, as [packages.deb] and [packages.rpm]."""

import glob
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from relkit.config import package_platforms
from relkit.config.packages import DebSettings, FurtherFile, RpmSettings
from relkit.dependencies.shape import Table
from relkit.init.importers.goreleaser.archives import PLATFORM_IN_NAMES, ProjectFiles, for_program
from relkit.init.importers.goreleaser.builds import BuiltProgram
from relkit.init.importers.goreleaser.config import Templates
from relkit.init.importers.goreleaser.platforms import Platform
from relkit.init.importers.goreleaser.template import mark
from relkit.init.importers.settings import ToolSettings
from relkit.model.placeholders import fill

_MODELS = {"deb": DebSettings, "rpm": RpmSettings}
_RELATIONS = {
    "dependencies": "depends",
    "recommends": "recommends",
    "conflicts": "conflicts",
    "provides": "provides",
    "replaces": "replaces",
}
_SCRIPTS = ("preinstall", "postinstall", "preremove", "postremove")
# Where the name that nFPM puts in a file's name is not the one that relkit gives the CPU.
_NFPM_CPUS = {("rpm", "x86"): "i386"}


def package_tables(
    config: ToolSettings,
    shipped: Mapping[str, Sequence[BuiltProgram]],
    templates: Templates,
    files: ProjectFiles,
) -> dict[str, Table]:
    """Return the tables for the first package of each format. `shipped` has each target's programs."""
    tables: dict[str, Table] = {}
    for nfpm in config.tables("nfpms"):
        formats = nfpm.texts("formats")
        wanted = [kind for kind in formats if kind in _MODELS and f"packages.{kind}" not in tables]
        ids = nfpm.texts("ids") + nfpm.texts("builds")
        held = {
            spelling: programs
            for spelling, programs in shipped.items()
            if programs[0].platform.goos == "linux"
            and any(not ids or program.build_id in ids for program in programs)
        }
        if nfpm.flag("meta") or not (wanted and held):
            nfpm.leave_all(
                "relkit makes one deb and one rpm of each Linux archive; make others with after and assets"
            )
            continue
        if others := [kind for kind in formats if kind not in wanted]:
            nfpm.leave(
                "formats",
                f"relkit makes no {', '.join(others)}; make it with after, and list it under assets",
            )
        _check_programs(nfpm, [program for programs in held.values() for program in programs], ids)
        for kind in nfpm.table("overrides"):
            if kind not in wanted:
                nfpm.table("overrides").table(kind).skip()
        is_for_all = len(held) == sum(programs[0].platform.goos == "linux" for programs in shipped.values())
        for kind in wanted:
            table = _Package(nfpm, kind, templates, files).table([programs[0] for programs in held.values()])
            if not is_for_all:
                table = {"targets": list(held), **table}
            tables[f"packages.{kind}"] = table
    return tables


def _check_programs(nfpm: ToolSettings, programs: Sequence[BuiltProgram], ids: Sequence[str]) -> None:
    folder = nfpm.text("bindir", "/usr/bin").rstrip("/")
    if any(f"{folder}/{program.name}" != f"/usr/bin/{program.binary}" for program in programs):
        nfpm.leave("bindir", "relkit's packages put programs in /usr/bin; update whatever names the old path")
    if ids and any(program.build_id not in ids for program in programs):
        nfpm.leave("ids", "relkit's packages hold all of an archive's programs, so they gain the others")


class _Package:
    def __init__(self, nfpm: ToolSettings, kind: str, templates: Templates, files: ProjectFiles) -> None:
        self._nfpm = nfpm
        self._kind = kind
        self._templates = templates.with_fields(Format=kind)
        self._files = files

    def table(self, programs: Sequence[BuiltProgram]) -> Table:
        project = self._templates.fields["ProjectName"]
        name = self._templates.fixed_text(self._owner("package_name"), "package_name") or project
        self._templates = self._templates.with_fields(PackageName=name)
        table: dict[str, Any] = {"name": name if name != project else None, **self._file_names(programs)}
        for key, own_key in _RELATIONS.items():
            relations = self._owner(key).texts(key)
            fitting = (
                item
                for item in relations
                if self._owner(key).fits(key, _MODELS[self._kind], {own_key: [item]})
            )
            table[own_key] = list(fitting)
        table["contents"] = [
            entry
            for content in self._owner("contents").tables("contents")
            for entry in self._contents(content)
        ]
        table["scripts"] = {moment: path for moment in _SCRIPTS if (path := self._script(moment))}
        return table

    def _owner(self, key: str) -> ToolSettings:
        """Return the format's overrides if they have the key, and else the package's table."""
        overrides = self._nfpm.table("overrides").table(self._kind)
        if key in overrides:
            return overrides
        return self._nfpm

    def _script(self, moment: str) -> str | None:
        overridden = self._nfpm.table("overrides").table(self._kind).table("scripts")
        return self._templates.text(overridden, moment) or self._templates.text(
            self._nfpm.table("scripts"), moment
        )

    def _file_names(self, programs: Sequence[BuiltProgram]) -> Table:
        """Return a `file-name` for most targets, and `file-names` for those that it does not spell."""
        owner = self._owner("file_name_template")
        names = {}
        for program in programs:
            platform = program.platform
            cpu = self._cpu(platform)
            if cpu is None:
                self._nfpm.leave("formats", f"relkit makes no {self._kind} for {platform.spelling}")
                continue
            templates = for_program(self._templates, self._owner("replacements"), program)
            default = "{{ .PackageName }}_" + PLATFORM_IN_NAMES
            if name := templates.with_fields(**self._conventions(platform, cpu)).text(
                owner, "file_name_template", default
            ):
                names[platform] = name.removesuffix(f".{self._kind}")

        def spelt_by(template: str) -> list[Platform]:
            return [
                platform
                for platform, name in names.items()
                if fill(
                    template, {"goarch": platform.target.goarch, "packagearch": self._cpu(platform) or ""}
                )
                == name
            ]

        candidates = [
            name.replace(word, placeholder)
            for platform, name in names.items()
            for word, placeholder in (
                (platform.goarch, "{goarch}"),
                (self._cpu(platform) or "", "{packagearch}"),
            )
        ]
        usual = max(candidates, key=lambda template: len(spelt_by(template)), default="")
        spelt = spelt_by(usual)
        others = {platform.spelling: name for platform, name in names.items() if platform not in spelt}
        return {"file-name": usual, "file-names": others}

    def _cpu(self, platform: Platform) -> str | None:
        if self._kind == "deb":
            return package_platforms.deb_architecture(platform.target)
        return package_platforms.rpm_architecture(platform.target)

    def _conventions(self, platform: Platform, cpu: str) -> dict[str, str]:
        """Return the fields with nFPM's own name for the package."""
        name, version = self._templates.fields["PackageName"], mark("version")
        release = str(self._owner("release").peek("release") or "")
        cpu = _NFPM_CPUS.get((self._kind, platform.target.arch), cpu)
        conventional = f"{name}-{version}-{release or 1}.{cpu}.rpm"
        if self._kind == "deb":
            conventional = f"{name}_{version}{release and f'-{release}'}_{cpu}.deb"
        return {
            "ConventionalFileName": conventional,
            "ConventionalExtension": f".{self._kind}",
            "Release": release,
        }

    def _contents(self, content: ToolSettings) -> Iterator[Table]:
        if content.text("packager") not in ("", self._kind):
            if content.text("packager") not in _MODELS:
                content.skip()
            return
        kind = content.text("type", "file")
        if kind not in ("file", "tree", "config", "config|noreplace", "doc", "license", "licence", "readme"):
            content.leave_all(
                f"relkit's packages hold no entry of the type {kind}; make it in a postinstall script"
            )
            return
        source, to = self._templates.text(content, "src"), self._templates.text(content, "dst")
        if not (source and to):
            return
        for pattern in self._files.globs(content, "src", source):
            entry: dict[str, Any] = {"from": pattern, "to": f"/{to.lstrip('/')}"}
            if glob.has_magic(pattern):
                entry["to"] = f"{entry['to'].rstrip('/')}/"
            if kind.startswith("config") != entry["to"].startswith("/etc/"):
                entry["config"] = kind.startswith("config")
            if isinstance(content.table("file_info").peek("mode"), int):
                entry["mode"] = f"{int(content.table('file_info').text('mode')):o}"
            if content.fits("dst", FurtherFile, entry):
                yield entry
