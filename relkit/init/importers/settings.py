"""Another tool's settings, read in a way that shows afterwards which of them nothing asked for."""

import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel

from relkit.dependencies.shape import Table, as_text, one_or_many
from relkit.init.projects.draft import Leftover
from relkit.init.published import PublishedRelease
from relkit.model.placeholders import placeholders_in
from relkit.model.repository import Repository
from relkit.model.validation import validate
from relkit.system.errors import InputError
from relkit.system.yaml_tree import parse_yaml, yaml_text

ANY_PROJECT = {"name": "any", "repository": "https://example.com/any/any"}
"""Completes a [project] of which one key is to be checked."""

_NO_SUCH_SETTING = "relkit has no such setting; see whether you still need it"
_EMPTY: tuple[object, ...] = (None, "", [], {})


@dataclass(frozen=True)
class ImportRequest:
    """What the importers work from."""

    root: Path
    repository: Repository
    fetches_includes: bool = False
    last_release: PublishedRelease | None = None


class ToolSettings:
    """A table of another tool's config. A value of the wrong shape is an InputError that names its key."""

    def __init__(self, data: object, file: str, path: str = "") -> None:
        self.file = file
        self.path = path
        """As in builds[0].hooks."""
        if data is not None and not isinstance(data, dict):
            raise InputError(f"{file}: {path or 'the document'} should be a table")
        self._data: dict[str, Any] = {str(key): value for key, value in (data or {}).items()}
        self._read: set[str] = set()
        self._inner: dict[str, list[ToolSettings]] = {}
        self._left: dict[str, str] = {}

    def __contains__(self, key: str) -> bool:
        return self._data.get(key) not in _EMPTY

    def __iter__(self) -> Iterator[str]:
        return iter(self._data)

    def peek(self, key: str) -> Any:
        """Return a value as it is written, without counting it as read."""
        return self._data.get(key)

    def text(self, key: str, default: str = "") -> str:
        """Return a single value as text."""
        self._read.add(key)
        if key not in self:
            return default
        return self._as_text(self._data[key], key)

    def texts(self, key: str) -> list[str]:
        """Return a list of values, or a single one, as texts."""
        self._read.add(key)
        return [self._as_text(value, key) for value in one_or_many(self._data.get(key)) if value is not None]

    def flag(self, key: str, *, default: bool = False) -> bool:
        """Return a value that is true or false."""
        value = self.text(key, str(default)).lower()
        if value not in ("true", "false"):
            raise InputError(f"{self.file}: {self._path_of(key)} should be true or false")
        return value == "true"

    def table(self, key: str) -> "ToolSettings":
        """Return a table, which is empty if the key is absent."""
        if key not in self._inner:
            self._read.add(key)
            self._inner[key] = [ToolSettings(self._data.get(key), self.file, self._path_of(key))]
        return self._inner[key][0]

    def tables(self, key: str, short: str | None = None) -> list["ToolSettings"]:
        """Return a list of tables. An item that is only text stands for a table with the key `short`."""
        if key not in self._inner:
            self._read.add(key)
            self._inner[key] = []
            for index, item in enumerate(one_or_many(self._data.get(key))):
                data = item
                if short and isinstance(item, str):
                    data = {short: item}
                self._inner[key].append(ToolSettings(data, self.file, f"{self._path_of(key)}[{index}]"))
        return self._inner[key]

    def leave(self, key: str, advice: str) -> None:
        """List a setting as not carried over. Of several reasons, the first is kept."""
        self._read.add(key)
        self._left.setdefault(key, advice)

    def leave_all(self, advice: str) -> None:
        """List the whole table as not carried over."""
        self.skip()
        self.leave("", advice)

    def skip(self) -> None:
        """Count the whole table as having no effect."""
        self._read.update(self._data)
        for tables in self._inner.values():
            for table in tables:
                table.skip()

    def fits(self, key: str, model: type[BaseModel], table: Table) -> bool:
        """Tell whether relkit's config takes what a setting was turned into. If not, list the setting."""
        try:
            validate(model, table, "")
        except InputError as error:
            self.leave(
                key, f"set it in relkit.toml, which takes it in another form ({str(error).lstrip(': ')})"
            )
            return False
        return True

    def stays_text(self, key: str, *texts: str) -> bool:
        """Tell whether relkit.toml would take texts as they are. If not, list the setting."""
        if any(placeholders_in(text) or "\0" in text for text in texts):
            self.leave(key, "relkit would take its braces for a placeholder; move it into a script")
            return False
        return True

    def leftovers(self, no_effect: Collection[str], advice: Mapping[str, str]) -> Iterator[Leftover]:
        """Yield what was left or never read. The arguments name settings with no index, as builds.hooks."""
        for key, reason in self._left.items():
            yield Leftover(f"{self.file}: {self._path_of(key)}", reason)
        for key in self._data:
            general = re.sub(r"\[[0-9]+\]", "", self._path_of(key))
            if key in self and key not in self._read and general not in no_effect:
                yield Leftover(f"{self.file}: {self._path_of(key)}", advice.get(general, _NO_SUCH_SETTING))
            for table in self._inner.get(key, ()):
                yield from table.leftovers(no_effect, advice)

    def _path_of(self, key: str) -> str:
        return ".".join(filter(None, (self.path, key)))

    def _as_text(self, value: object, key: str) -> str:
        if isinstance(value, bool):
            return str(value).lower()
        if isinstance(value, dict | list):
            raise InputError(f"{self.file}: {self._path_of(key)} should be text")
        return as_text(str(value), repr(key))


def load_yaml(data: bytes, source: str) -> Any:
    """Parse YAML into plain data, once it is known to be within the limits."""
    text = yaml_text(data, source)
    parse_yaml(text, source)
    try:
        return yaml.load(text, yaml.CSafeLoader)
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{source}: not valid YAML: {str(error).splitlines()[0]}") from error


def source_archive(path: str, prefix: str) -> dict[str, list[Any]]:
    """Return the `after` and `assets` with which one target ships the commit's files as an archive."""
    return {"after": [["git", "archive", f"--prefix={prefix}", f"--output={path}", "HEAD"]], "assets": [path]}


def extend(recipe: dict[str, Any], more: Mapping[str, list[Any]]) -> None:
    """Add to the lists of a target's recipe."""
    for key, items in more.items():
        recipe[key] = [*recipe.get(key, []), *items]
