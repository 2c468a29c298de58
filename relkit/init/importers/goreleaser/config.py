"""Finds and reads GoReleaser's config with its includes, and gives its templates their fields."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from relkit.dependencies.shape import Table
from relkit.init.importers.goreleaser.template import (
    TemplateError,
    evaluate,
    format_time,
    mark,
    with_placeholders,
)
from relkit.init.importers.settings import ImportRequest, ToolSettings, load_yaml
from relkit.init.projects.draft import Leftover, folders_upwards
from relkit.model.placeholders import fill, placeholders_in
from relkit.system import http
from relkit.system.errors import InputError
from relkit.system.files import is_inside, read_bytes
from relkit.system.urls import is_secure
from relkit.system.yaml_tree import SIZE_LIMIT

MOST_INCLUDES = 20

# In the order in which GoReleaser tries them.
_FILES = tuple(
    f"{stem}.{ending}"
    for stem in (".config/goreleaser", ".goreleaser", "goreleaser")
    for ending in ("yml", "yaml")
)
_RAW_GITHUB = "https://raw.githubusercontent.com/"
# They only fetch what the build fetches anyway, or would change committed files.
_NEEDLESS_HOOK = re.compile(
    r"go mod (download|tidy|verify)( -[\w=.]+)*|cargo fetch( --locked)?|rustup default stable"
)


def find_config(root: Path) -> str | None:
    """Return the name of the project's config, if it has one."""
    return next((name for name in _FILES if (root / name).is_file()), None)


class ConfigLoader:
    """Reads a config, with GoReleaser Pro's includes. A file's own settings win over those it includes."""

    def __init__(self, request: ImportRequest, name: str) -> None:
        self._request = request
        self._name = name
        self._count = 0
        self.unread: list[Leftover] = []

    def load(self) -> ToolSettings:
        """Read the config."""
        return ToolSettings(self._with_includes(self._read_file(self._name), self._name), self._name)

    def _with_includes(self, data: bytes, source: str) -> Table:
        document = load_yaml(data, source) or {}
        merged: Table = {}
        for include in ToolSettings(document, source).tables("includes"):
            self._count += 1
            if self._count > MOST_INCLUDES:
                raise InputError(f"{self._name} has more than the limit of {MOST_INCLUDES} includes")
            if path := include.table("from_file").text("path"):
                merged = _merge(merged, self._with_includes(self._read_file(path), path))
                continue
            address = include.table("from_url").text("url")
            if self._request.fetches_includes:
                merged = _merge(merged, self._with_includes(_download(address), address))
            else:
                advice = (
                    f"{address} was not read, so names and settings may differ from your releases'; "
                    "delete relkit.toml, and run `relkit init --fetch-includes`"
                )
                self.unread.append(Leftover(f"{source}: {include.path}", advice))
        return _merge(merged, {key: value for key, value in document.items() if key != "includes"})

    def _read_file(self, name: str) -> bytes:
        path = self._request.root / name
        if "\0" in name or not is_inside(path, folders_upwards(self._request.root)[-1]):
            raise InputError(f"{self._name}: {name} is outside the repository")
        return read_bytes(path, SIZE_LIMIT)


def _download(address: str) -> bytes:
    url = address
    if "://" not in address:
        url = _RAW_GITHUB + address
    if not is_secure(url):
        raise InputError(f"the include {address} should be an HTTPS address")
    return http.request("GET", url, limit=SIZE_LIMIT).require_success().body


def _merge(base: Table, over: Table) -> Table:
    merged = dict(base)
    for key, value in over.items():
        if isinstance(value, dict) and isinstance(merged.get(key), dict):
            merged[key] = _merge(merged[key], value)
        else:
            merged[key] = value
    return merged


@dataclass(frozen=True)
class Templates:
    """Evaluates settings for a release. One that cannot be evaluated is listed, and gives None."""

    fields: Mapping[str, Any]

    @classmethod
    def of_release(
        cls, name: str, tag_pattern: str, module: str, variables: Mapping[str, Any]
    ) -> "Templates":
        """Return the fields that every template has. The commit's time stands for the build's."""
        tag = fill(tag_pattern, {"name": name, "version": mark("version")})
        fields: dict[str, Any] = {"ProjectName": name, "Tag": tag, "Summary": tag, "ModulePath": module}
        marks = {
            "version": ["Version"],
            "commit": ["Commit", "FullCommit"],
            "shortcommit": ["ShortCommit"],
            "datetime": ["Date", "CommitDate"],
            "timestamp": ["Timestamp", "CommitTimestamp"],
            "major": ["Major"],
            "minor": ["Minor"],
            "patch": ["Patch"],
        }
        fields |= {key: mark(placeholder) for placeholder, keys in marks.items() for key in keys}
        fields |= dict.fromkeys(("IsSnapshot", "IsNightly", "IsDraft", "IsSingleTarget", "IsGitDirty"), False)
        fields |= {
            "RawVersion": ".".join(map(mark, ("major", "minor", "patch"))),
            "IsGitClean": True,
            "GitTreeState": "clean",
            "Now": {"Format": format_time},
            "Runtime": {"Goos": "linux", "Goarch": "amd64"},
            "Env": {},
            "Var": variables,
        }
        return cls(fields)

    def with_fields(self, **fields: Any) -> "Templates":
        """Return these templates with more fields."""
        return replace(self, fields={**self.fields, **fields})

    def with_marks(self, **texts: str) -> "Templates":
        """Return these templates with more fields, whose values hold relkit's placeholders."""
        marks = {name: mark(name) for text in texts.values() for name in placeholders_in(text)}
        return self.with_fields(**{key: fill(text, marks) for key, text in texts.items()})

    def with_path(self, name: str, path: str) -> "Templates":
        """Return these templates with the fields that a build's hooks have."""
        return self.with_marks(Name=name, Path=f"{{root}}/{path}")

    def marked(self, settings: ToolSettings, key: str, template: str) -> str | None:
        """Evaluate one of a setting's templates into a value for another template's field."""
        try:
            text = evaluate(template, self.fields)
            with_placeholders(text)
        except TemplateError as error:
            settings.leave(
                key, f"{template.strip()!r} cannot be evaluated, as {error}; set it in relkit.toml"
            )
            return None
        return text

    def fill(self, settings: ToolSettings, key: str, template: str) -> str | None:
        """Evaluate one of a setting's templates into a text with relkit's placeholders."""
        text = self.marked(settings, key, template)
        return text and with_placeholders(text)

    def text(self, settings: ToolSettings, key: str, default: str = "") -> str | None:
        """Evaluate a setting."""
        return self.fill(settings, key, settings.text(key, default))

    def fixed_text(self, settings: ToolSettings, key: str, default: str = "") -> str | None:
        """Evaluate a setting whose place in relkit.toml takes no placeholder."""
        text = self.marked(settings, key, settings.text(key, default))
        if text and "\0" in text:
            settings.leave(key, "it changes with each release, and relkit's does not; set it in relkit.toml")
            return None
        return text

    def texts(self, settings: ToolSettings, key: str) -> list[str]:
        """Evaluate a list, less the items that come out empty."""
        return [text for template in settings.texts(key) if (text := self.fill(settings, key, template))]

    def is_true(self, settings: ToolSettings, key: str) -> bool:
        """Evaluate a setting that is true or false."""
        return (self.text(settings, key) or "").strip().lower() == "true"

    def with_env(self, settings: ToolSettings) -> "Templates":
        """Return these templates with the variables of a table's `env`."""
        templates = self
        for entry in settings.texts("env"):
            if re.search(r"\$[\w{]", re.sub(r"\{\{.*?\}\}", "", entry)):
                settings.leave("env", f"{entry!r} uses the environment of the run; set it in a script")
                continue
            name, is_set, value = (templates.marked(settings, "env", entry) or "").partition("=")
            if name and is_set:
                templates = templates.with_fields(Env={**templates.fields["Env"], name: value})
        return templates

    @property
    def env(self) -> dict[str, str]:
        """The variables that the config has set."""
        return {name: with_placeholders(value) for name, value in self.fields["Env"].items()}

    def hooks(self, settings: ToolSettings, key: str) -> list[Table]:
        """Evaluate hooks into commands for `before` and `after`."""
        commands: list[Table] = []
        for hook in settings.tables(key, short="cmd"):
            own = self.with_env(hook)
            line, folder = own.text(hook, "cmd"), own.text(hook, "dir")
            if not line or folder is None or _NEEDLESS_HOOK.fullmatch(line.strip()):
                hook.skip()
            elif key == "post" and re.search(r"sign|notar|\b(gon|quill)\b", line, re.IGNORECASE):
                hook.leave_all("it seems to sign, and builds get no secrets; move it to [codesign]")
            elif words := _words(hook, line):
                hook.text("output")
                commands.append({"command": words, "env": own.env, "dir": folder})
        return commands


def _words(hook: ToolSettings, line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError:
        hook.leave_all("its quotes do not match; add it to before or after under [build]")
        return []
