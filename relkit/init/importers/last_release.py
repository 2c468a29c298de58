"""Takes targets, names and archives' paths from the latest release, where no tool's config gives them."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from relkit.dependencies.shape import Table
from relkit.init.importers.settings import ImportRequest
from relkit.init.projects.cargo_build import toolchain_notes
from relkit.init.projects.draft import ConfigDraft, Leftover, will_reach_ci
from relkit.init.projects.recipes import fold, names_cpu, naming, target_in, targets_named
from relkit.init.published import PublishedRelease
from relkit.model import names
from relkit.model.targets import Target

_ENDING = re.compile(r"\.(tar\.gz|tar\.xz|zip)$")
_CHECKSUM_FILE = re.compile(
    r"(?!.*(512|md5|sha1)).*(checksums?|sha(2-)?256(sums?)?)(\.txt|\.sum)?", re.IGNORECASE
)
_CHECKSUM_ENDINGS = (".sha256", ".sha256sum")


@dataclass(frozen=True)
class _OldAsset:
    name: str
    stem: str
    format: str
    target: Target


def apply(request: ImportRequest, draft: ConfigDraft) -> ConfigDraft:
    """Return the draft with the names of the latest release's archives and checksum files."""
    release = request.last_release
    if release is None or draft.keeps_old_names or not draft.has_program:
        return draft
    recipes = _usual_recipes(draft)
    is_one_file = len(draft.build["binaries"]) == 1 and "data" not in draft.build
    old = _by_target([asset for asset in _old_assets(release) if asset.format != "binary" or is_one_file])
    if draft.recipe_for and old:
        recipes = {spelling: dict(draft.recipe_for(assets[0].target)) for spelling, assets in old.items()}
    else:
        old = {assets[0].target.name: assets for assets in old.values() if assets[0].target.name in recipes}
    tables: dict[str, Table] = {"release": {"checksums": _checksum_files(release)}}
    if not old:
        return replace(draft, tables=draft.tables_with(tables))

    layouts = _Layouts(request.root, release)
    for spelling, assets in old.items():
        recipes[spelling] |= layouts.recipe(assets, recipes[spelling])
    build, overrides = fold(recipes)
    notes = [
        *draft.notes,
        "Only names come from the release. Compare command under [build] with your workflow's.",
    ]
    for kind in ("deb", "rpm"):
        if file_names := _package_names(
            release, kind, {spelling: own[0].target for spelling, own in old.items()}
        ):
            tables[f"packages.{kind}"] = {"targets": list(file_names), "file-names": file_names}
            advice = f"only the names are kept; set their depends and contents under [packages.{kind}]"
            layouts.leftovers.append(Leftover(f"{release.tag}: the {kind} files", advice))
    if draft.build.get("command", [""])[0] == "cargo":
        notes += toolchain_notes([assets[0].target for assets in old.values()])
    return replace(
        draft,
        build=build,
        overrides=overrides,
        tables=draft.tables_with(tables),
        notes=tuple(notes),
        imported=(*draft.imported, f"the release {release.tag}"),
        leftovers=(*draft.leftovers, *layouts.leftovers),
        keeps_old_names=True,
    )


def _usual_recipes(draft: ConfigDraft) -> dict[str, dict[str, Any]]:
    shared = {key: value for key, value in draft.build.items() if key != "targets"}
    targets = targets_named(*draft.build["targets"])
    return {target.name: {**shared, **draft.overrides.get(target.name, {})} for target in targets}


def _old_assets(release: PublishedRelease) -> Iterator[_OldAsset]:
    """Yield the archives and bare programs whose names spell a target."""
    for name in filter(names.is_portable, release.assets):
        stem, archive_format = name.removesuffix(".exe"), "binary"
        if ending := _ENDING.search(name):
            stem, archive_format = name.removesuffix(ending[0]), ending[1]
        target, rest = target_in(stem)
        has_other_ending = "." in rest.replace(release.version, "")
        if target and not has_other_ending:
            yield _OldAsset(name, stem, archive_format, target)


def _by_target(assets: list[_OldAsset]) -> dict[str, list[_OldAsset]]:
    """Return each target's files of one name, archives first. The shortest name is the main program's."""
    found: dict[str, list[_OldAsset]] = {}
    for asset in sorted(assets, key=lambda asset: (asset.format == "binary", len(asset.stem), asset.name)):
        spelling = asset.target.name
        if asset.target.triple in asset.stem:
            spelling = asset.target.triple
        same_target = found.setdefault(spelling, [])
        if not same_target or same_target[0].stem == asset.stem:
            same_target.append(asset)
    return dict(sorted(found.items()))


def _for_any_version(text: str, release: PublishedRelease) -> str:
    return re.sub(rf"(?<![0-9]){re.escape(release.version)}(?![0-9])", "{version}", text)


def _checksum_files(release: PublishedRelease) -> list[str]:
    patterns = []
    for name in filter(names.is_portable, sorted(release.assets)):
        stem, ending = posixpath.splitext(name)
        if stem in release.assets and ending in _CHECKSUM_ENDINGS:
            patterns.append(f"{{asset}}{ending}")
        elif _CHECKSUM_FILE.fullmatch(name) and name != names.SUMS and target_in(name)[0] is None:
            patterns.append(_for_any_version(name, release))
    return list(dict.fromkeys(patterns))


def _package_names(release: PublishedRelease, kind: str, targets: dict[str, Target]) -> dict[str, str]:
    """Return the name of each target's deb or rpm, by the CPU in it and by whether it says musl."""
    file_names: dict[str, str] = {}
    for name in sorted(filter(names.is_portable, release.assets), key=len):
        stem = _for_any_version(name.removesuffix(f".{kind}"), release)
        fitting = [
            spelling
            for spelling, target in targets.items()
            if target.os == "linux" and spelling not in file_names and names_cpu(stem, target)
        ]
        fitting.sort(key=lambda spelling: targets[spelling].musl != ("musl" in stem))
        if name.endswith(f".{kind}") and fitting:
            file_names[fitting[0]] = stem
    return file_names


class _Layouts:
    """Reads one old archive for each system, and takes the others to be laid out alike."""

    def __init__(self, root: Path, release: PublishedRelease) -> None:
        self._root = root
        self._release = release
        self._samples: dict[str, tuple[_OldAsset, list[str]]] = {}
        self.leftovers: list[Leftover] = []

    def recipe(self, assets: list[_OldAsset], usual: Table) -> dict[str, Any]:
        """Return the settings that give a target its old names and paths."""
        first = assets[0]
        recipe: dict[str, Any] = {}
        wrap = ""
        if first.format != "binary":
            sample, paths = self._sample(first)
            top = _top_folder(paths)
            if paths:
                recipe = self._contents(sample, [path.removeprefix(f"{top}/") for path in paths], usual)
            wrap = top.replace(sample.stem, first.stem).replace(sample.target.triple, first.target.triple)
        recipe |= naming(
            first.target, *(_for_any_version(name, self._release) for name in (first.stem, wrap))
        )
        recipe["format"] = [asset.format for asset in assets]
        if recipe["format"] == ["binary"]:
            recipe["include"] = []
        return recipe

    def _sample(self, asset: _OldAsset) -> tuple[_OldAsset, list[str]]:
        if asset.target.os not in self._samples:
            paths = self._release.paths_in(asset.name)
            if paths is None:
                self._leave(asset, "it is too large or could not be read; compare its paths with a trial's")
            self._samples[asset.target.os] = (asset, paths or [])
        return self._samples[asset.target.os]

    def _contents(self, sample: _OldAsset, paths: list[str], usual: Table) -> dict[str, Any]:
        """Put the programs, and those files that the project holds, where they were."""
        if "data" in usual:
            self._leave(sample, "compare its paths with a trial's; see data under [build]")
            return {}
        binaries: list[str | Table] = []
        rest = [path for path in paths if all(map(names.is_portable, path.split("/")))]
        for binary in usual["binaries"]:
            name = isinstance(binary, str) and posixpath.basename(binary).replace("{exe}", sample.target.exe)
            old_path = next((path for path in rest if posixpath.basename(path) == name), "")
            rest = [path for path in rest if path != old_path]
            if folder := posixpath.dirname(old_path):
                binaries.append({"from": binary, "to": f"{folder}/"})
            else:
                binaries.append(binary)
        included: list[str | Table] = []
        missing = []
        for path in rest:
            if will_reach_ci(self._root / path):
                included.append(path)
            elif will_reach_ci(self._root / posixpath.basename(path)):
                included.append({"from": posixpath.basename(path), "to": path})
            else:
                missing.append(path)
        if missing:
            self._leave(
                sample, f"it also held {', '.join(missing)}; make them with after, and list them in include"
            )
        return {"binaries": binaries, "include": included}

    def _leave(self, asset: _OldAsset, advice: str) -> None:
        leftover = Leftover(f"{self._release.tag}: {asset.name}", advice)
        if leftover not in self.leftovers:
            self.leftovers.append(leftover)


def _top_folder(paths: list[str]) -> str:
    tops = {path.partition("/")[0] for path in paths}
    if len(tops) != 1 or not all("/" in path for path in paths) or tops == {"bin"}:
        return ""
    return next(filter(names.is_portable, tops), "")
