"""Turns each target's own settings into [build], and a [target.X] for whatever differs."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from relkit.dependencies.shape import Table
from relkit.model.targets import Target, known_target

_ONLY_FOR_A_TARGET = ("runner", "setup", "os", "arch", "triple", "goos", "goarch", "assets")
# What releases call each system and CPU. Of two words that start alike, the longer comes first.
_WORDS = {
    "macos": "darwin|macos|osx|mac",
    "windows": "windows|win",
    "x64": "x86[-_]64|amd64|x64|64-?bit",
    "x86": "i?[36]86|x86|32-?bit",
    "arm64": "arm64|aarch64",
    "armv7": "arm_?v?7l?|armhf|arm",
    "armv6": "arm_?v?6l?|armhf|arm",
    "armv5": "arm_?v?5|armel|arm",
    "ppc64le": "ppc64le|ppc64el",
    "universal": "universal2?|all",
}


def targets_named(*spellings: str) -> list[Target]:
    """Return the targets that relkit knows by these names."""
    return [target for target in map(known_target, spellings) if target]


def target_in(name: str) -> tuple[Target | None, str]:
    """Return the longest run of a name's words that spells a target, and what is left of the name."""
    words = list(re.finditer(r"[A-Za-z0-9]+", name))
    spans = (
        (first.start(), last.end()) for index, first in enumerate(words) for last in words[index : index + 6]
    )
    for start, end in sorted(spans, key=lambda span: span[0] - span[1]):
        cpu, _, system = name[start:end].rpartition("-")
        if target := known_target(name[start:end]) or known_target(f"{system}-{cpu}"):
            return target, name[:start].rstrip("-_.") + name[end:]
    return None, name


def second_target(target: Target, label: str) -> tuple[Target, Table]:
    """Return a target for a further archive of one platform, and the settings that define it.

    A target has one archive. This one's CPU has a name that no machine reports, so no installer takes it.
    """
    suffix = re.sub("[^A-Za-z0-9]", "_", label)
    second = replace(target, name=f"{target.name}_{suffix}", arch=f"{target.arch}_{suffix}", is_custom=True)
    keys = ("os", "arch", "triple", "goos", "goarch")
    return second, {key: getattr(second, key) for key in keys}


def names_cpu(name: str, target: Target) -> bool:
    """Tell whether a file's name holds one of the usual words for a target's CPU."""
    return bool(_occurrences(name, target.arch, target.goarch))


def _occurrences(name: str, own: str, in_go: str) -> list[re.Match[str]]:
    words = _WORDS.get(own) or f"{re.escape(own)}|{re.escape(in_go)}"
    return list(re.finditer(rf"(?<![a-z0-9{{$])({words})(?![a-z0-9]|[-_]64)", name, re.IGNORECASE))


def naming(target: Target, archive: str, wrap: str = "") -> dict[str, Any]:
    """Return `archive`, `names` and `wrap` for a target's names, in a form that other targets can share."""
    template = archive.replace(target.triple, "{triple}")
    names = {}
    if template == archive:
        for placeholder, own, in_go in (
            ("{os}", target.os, target.goos),
            ("{arch}", target.arch, target.goarch),
        ):
            if found := _occurrences(template, own, in_go):
                names[own] = found[-1][0]
                template = template[: found[-1].start()] + placeholder + template[found[-1].end() :]
    return {"archive": template, "names": names, "wrap": wrap == archive or wrap or False}


def fold(recipes: Mapping[str, Table]) -> tuple[Table, dict[str, Table]]:
    """Return [build] and the [target.X] tables that give each target, by its spelling, its recipe."""
    shared: dict[str, Any] = {"targets": list(recipes)}
    own: dict[str, dict[str, Any]] = {spelling: {} for spelling in recipes}
    for key in dict.fromkeys(key for recipe in recipes.values() for key in recipe):
        values = {spelling: recipe[key] for spelling, recipe in recipes.items() if key in recipe}
        differences: Mapping[str, Any]
        if key == "format":
            shared[key], differences = _fold_formats(recipes)
        elif key in ("env", "names"):
            shared[key], differences = _fold_entries(key, recipes)
        elif key in _ONLY_FOR_A_TARGET or len(values) < len(recipes):
            differences = {spelling: value for spelling, value in values.items() if value}
        else:
            shared[key] = _commonest(list(values.values()))
            differences = {spelling: value for spelling, value in values.items() if value != shared[key]}
        for spelling, value in differences.items():
            own[spelling][key] = value
    build = {key: value for key, value in shared.items() if value}
    return build, {spelling: table for spelling, table in own.items() if table}


def _fold_entries(key: str, recipes: Mapping[str, Table]) -> tuple[Table, dict[str, Table]]:
    """Share the entries of a table that a target's own is merged into."""
    tables = {spelling: recipe.get(key, {}) for spelling, recipe in recipes.items()}
    shared = {}
    for name in dict.fromkeys(name for table in tables.values() for name in table):
        values = [table[name] for table in tables.values() if name in table]
        # A spelling does nothing where it is not used, but a variable cannot be unset for one target.
        if key == "names" or len(values) == len(tables):
            shared[name] = _commonest(values)
    differences = {
        spelling: {name: value for name, value in table.items() if shared.get(name) != value}
        for spelling, table in tables.items()
    }
    if key == "names":
        shared = {name: word for name, word in shared.items() if word != name}
    return shared, {spelling: table for spelling, table in differences.items() if table}


def _fold_formats(recipes: Mapping[str, Table]) -> tuple[list[str], dict[str, list[str]]]:
    """Share a format only if that leaves fewer targets to state their own than relkit's default does."""
    usual = {spelling: ["zip" if "windows" in spelling else "tar.gz"] for spelling in recipes}
    formats = {spelling: recipe.get("format", usual[spelling]) for spelling, recipe in recipes.items()}
    commonest = _commonest(list(formats.values()))
    unusual = {spelling: own for spelling, own in formats.items() if own != usual[spelling]}
    uncommon = {spelling: own for spelling, own in formats.items() if own != commonest}
    if len(uncommon) < len(unusual):
        return commonest, uncommon
    return [], unusual


def _commonest(values: Sequence[Any]) -> Any:
    return max(values, key=values.count)
