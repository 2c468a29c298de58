"""Writes values from the config as a workflow's YAML."""

import json
import re
import sys
from collections.abc import Mapping, Sequence
from textwrap import indent
from typing import Any

import yaml

from relkit.system.errors import UsageError
from relkit.workflows.actions import KeptPins


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # GitHub reads YAML 1.2, in which more looks like a number than PyYAML thinks.
        needs_quotes = re.fullmatch(r"[-+.0-9][\w.+-]*", data) or not data.replace("\n", "").isprintable()
        # A block that ends in a blank line would also take in the one between two jobs.
        is_block = "\n" in data.strip() and not data.endswith("\n\n")
        style = '"' if needs_quotes or ("\n" in data and not is_block) else "|" if is_block else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)


_Dumper.add_representer(str, _Dumper.represent_str)


def text(value: str | Sequence[str]) -> str:
    """A name, or a list of them, that neither YAML nor GitHub takes for anything but text."""
    if not isinstance(value, str):
        return f"[{', '.join(map(text, value))}]"
    if "${{" in value or not value.isprintable():
        raise UsageError(f"{value!r} cannot stand in a workflow as plain text; rename it")
    return json.dumps(value, ensure_ascii=False)


def steps(given: Sequence[Mapping[str, Any]], kept: KeptPins) -> str:
    """The user's steps as the items of a list. Their expressions stay expressions."""
    return "".join(_table(step, kept, first="- ", rest="  ") for step in given)


def job(given: Mapping[str, Any], kept: KeptPins) -> str:
    settings = _table({key: value for key, value in given.items() if key != "steps"}, kept)
    return settings + (f"steps:\n{indent(steps(given['steps'], kept), '  ')}" if "steps" in given else "")


def _table(table: Mapping[str, Any], kept: KeptPins, first: str = "", rest: str = "") -> str:
    others = {key: value for key, value in table.items() if key != "uses"}
    dumped = yaml.dump(others, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize)
    mark, uses = kept.for_config(table["uses"]) if "uses" in table else (None, None)
    body = (f"uses: {uses}\n" if uses else "") + (dumped if others else "")
    return (f"{mark}\n" if mark else "") + first + indent(body, rest).removeprefix(rest)
