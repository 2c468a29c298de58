"""Writes the new relkit.toml, and the scripts beside it. A project's text stays text in both."""

import json
import re
from collections.abc import Callable, Mapping, Sequence

from relkit.config.location import CONFIG_NAME
from relkit.dependencies.shape import Table
from relkit.init.projects.draft import Leftover
from relkit.render import quoting
from relkit.render.templates import environment

_LONGEST_LIST = 88
_ORDER = ("project", "build", "target", "packages", "release", "channels", "sbom", "audit", "trust", "ci")


def config_text(tables: Mapping[str, Table], leftovers: Sequence[Leftover] = ()) -> bytes:
    """Write tables, which are named by their titles, and after them the settings that were left over."""
    titles = sorted(tables, key=lambda title: _ORDER.index(title.partition(".")[0]))
    written = {title: _stated(title, tables[title]) for title in titles}
    needed = {title: table for title, table in written.items() if table or title.startswith("packages.")}
    return render(CONFIG_NAME, tables=needed, leftovers=leftovers)


def render(template: str, **values: object) -> bytes:
    """Render one of init's templates."""
    filters: dict[str, Callable[..., str]] = {
        "toml": _as_toml,
        "python": _as_string,
        "one_line": quoting.one_line,
    }
    return environment(filters).get_template(f"init/{template}.j2").render(values).encode()


def _stated(title: str, table: Table) -> Table:
    """Leave out what is empty, but for a target's own settings, where it replaces what [build] says."""
    if title.startswith("target."):
        return table
    return {key: value for key, value in table.items() if value or value is False}


def _as_toml(value: object) -> str:
    """Write a key's value. A long list gets several lines."""
    line = _as_inline_toml(value)
    if not isinstance(value, list) or len(line) <= _LONGEST_LIST:
        return line
    lines: list[str] = []
    for item in value:
        written = f"{_as_inline_toml(item)},"
        if (
            lines
            and isinstance(item, str)
            and lines[-1][0] == '"'
            and len(lines[-1] + written) < _LONGEST_LIST
        ):
            lines[-1] += f" {written}"
        else:
            lines.append(written)
    return "[\n" + "".join(f"  {line}\n" for line in lines) + "]"


def _as_inline_toml(value: object) -> str:
    if isinstance(value, dict):
        entries = (
            f"{_as_key(key)} = {_as_inline_toml(item)}" for key, item in value.items() if item is not None
        )
        return f"{{ {', '.join(entries)} }}"
    if isinstance(value, list):
        return f"[{', '.join(map(_as_inline_toml, value))}]"
    if isinstance(value, str):
        return _as_string(value)
    return json.dumps(value)


def _as_key(key: object) -> str:
    if re.fullmatch(r"[A-Za-z0-9_-]+", str(key)):
        return str(key)
    return _as_string(str(key))


def _as_string(text: str) -> str:
    """Write text in the quotes and escapes that TOML and Python share."""

    def escape(character: str) -> str:
        if character in '"\\\n':
            return json.dumps(character)[1:-1]
        if character.isprintable():
            return character
        return f"\\U{ord(character):08X}"

    return f'"{"".join(map(escape, text))}"'
