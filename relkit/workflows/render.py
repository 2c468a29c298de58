"""Renders a workflow: the template, the config's values as YAML, and the pins that regenerating keeps."""

import json
import posixpath
import re
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, partial
from textwrap import indent
from typing import Any

import jinja2
import yaml

from relkit.model.names import sbom_name
from relkit.render.templates import environment
from relkit.system.errors import UsageError
from relkit.workflows.pipeline import NOT_FOR_PACKING, PINS, Pipeline
from relkit.workflows.runners import LINUX
from relkit.workflows.user_jobs import RELEASE_OUTPUTS, UserJobs

# It leaves out the action's name, or Dependabot would rewrite it along with the pin.
_MARK = "# relkit.toml asks for @"
_PINNED_LINE = re.compile(
    rf"^(?: *{re.escape(_MARK)}(?P<asked>\S+)\n)?"
    r" *(?:- )?uses: (?P<action>[^@\s]+)@(?P<pin>(?:[0-9a-f]{40}|sha256:[0-9a-f]{64})(?: +#[ -~]*)?)$",
    re.MULTILINE,
)


def render_workflow(pipeline: Pipeline, kind: str, existing: str) -> str:
    """Return the workflow of one kind, with the updated pins of the text that it replaces."""
    kept = KeptPins.read(existing)
    anchors: set[str] = set()

    def is_new_anchor(name: str) -> bool:
        is_new = name not in anchors
        anchors.add(name)
        return is_new

    template = _jinja().get_template(f"workflows/{kind.partition('-')[0]}.yml.j2")
    text = template.render(
        kind=kind,
        pipeline=pipeline,
        config=pipeline.config,
        ci=pipeline.config.ci,
        user=UserJobs(pipeline, kind),
        pin=kept.own,
        as_steps=partial(as_steps, kept=kept),
        as_job=partial(as_job, kept=kept),
        is_new_anchor=is_new_anchor,
    )
    return f"{first_line(pipeline)}\n{text}"


@cache
def _jinja() -> jinja2.Environment:
    """Return an environment in which a macro's call can stand on a line of its own."""
    jinja = environment({"text": as_text, "filter": as_filter, "basename": posixpath.basename})
    jinja = jinja.overlay(finalize=lambda value: str(value).removesuffix("\n"))
    jinja.globals = {
        **jinja.globals,
        "NOT_FOR_PACKING": NOT_FOR_PACKING,
        "OUTPUTS": RELEASE_OUTPUTS,
        "HOSTED_RUNNER": LINUX,
        "sbom_name": sbom_name,
    }
    return jinja


def first_line(pipeline: Pipeline) -> str:
    """Return the comment that marks a workflow as written from this project's config."""
    return f"# Written by `relkit generate`. To change it, edit {as_text(pipeline.config_path)}."


@dataclass(frozen=True)
class KeptPins:
    """What Dependabot or `relkit pin` made of the pins in a generated workflow."""

    raised: Mapping[str, str]
    """relkit's own actions, where a later version than its own is pinned."""
    configured: Mapping[tuple[str, str], str]
    """The config's actions, by their name and the ref that the config asked for at the time."""

    @classmethod
    def read(cls, workflow: str) -> "KeptPins":
        """Find the pins in a workflow's text."""
        raised: dict[str, str] = {}
        configured: dict[tuple[str, str], str] = {}
        for line in _PINNED_LINE.finditer(workflow):
            action, pin = line["action"], line["pin"]
            if line["asked"]:
                configured[action, line["asked"]] = pin
            elif action in PINS and _version_of(pin) > _version_of(raised.get(action, PINS[action])):
                raised[action] = pin
        return cls(raised, configured)

    def own(self, action: str) -> str:
        """Return the `uses` for one of relkit's own actions."""
        return f"{action}@{self.raised.get(action, PINS[action])}"

    def for_config(self, uses: str) -> tuple[str, str]:
        """Return a comment line that records what the config asks for, if any, and the `uses` to write."""
        action, _, pin = uses.partition("@")
        asked = pin.partition(" ")[0]
        if not asked:
            return "", uses
        return f"{_MARK}{asked}\n", f"{action}@{self.configured.get((action, asked), pin)}"


def _version_of(pin: str) -> tuple[int, ...]:
    if match := re.search(r"# *v?([0-9]{1,9}(?:\.[0-9]{1,9})*)$", pin):
        return tuple(map(int, match[1].split(".")))
    return ()


def as_text(value: str | Sequence[str | Sequence[str]]) -> str:
    """Write a name, or a list of them, so that neither YAML nor GitHub takes it for anything but text."""
    if not isinstance(value, str):
        return f"[{', '.join(map(as_text, value))}]"
    if "${{" in value or not value.isprintable():
        raise UsageError(f"{value!r} cannot stand in a workflow as plain text; rename it")
    return json.dumps(value, ensure_ascii=False)


def as_filter(path: str) -> str:
    """Write a path as a filter of `on` that matches it alone."""
    return re.sub(r"[*?+\[\]!\\]", r"\\\g<0>", path)


def as_steps(steps: Sequence[Mapping[str, Any]], kept: KeptPins) -> str:
    """Write the user's steps as the items of a list. Their expressions stay expressions."""
    return "".join(_as_mapping(step, kept, bullet="- ") for step in steps)


def as_job(job: Mapping[str, Any], kept: KeptPins) -> str:
    """Write one of the user's jobs, with its steps last."""
    settings = _as_mapping({key: value for key, value in job.items() if key != "steps"}, kept)
    if "steps" not in job:
        return settings
    return f"{settings}steps:\n{indent(as_steps(job['steps'], kept), '  ')}"


def _as_mapping(table: Mapping[str, Any], kept: KeptPins, bullet: str = "") -> str:
    """Write a table. Its `uses` comes first and is not dumped, since that may end in a comment."""
    mark, body = "", ""
    if "uses" in table:
        mark, uses = kept.for_config(table["uses"])
        body = f"uses: {uses}\n"
    if others := {key: value for key, value in table.items() if key != "uses"}:
        body += yaml.dump(others, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=sys.maxsize)
    margin = " " * len(bullet)
    return mark + bullet + indent(body, margin).removeprefix(margin)


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_str(self, data: str) -> yaml.ScalarNode:
        return self.represent_scalar("tag:yaml.org,2002:str", data, _scalar_style(data))


_Dumper.add_representer(str, _Dumper.represent_str)


def _scalar_style(text: str) -> str | None:
    # GitHub reads YAML 1.2, in which more looks like a number than PyYAML thinks.
    if re.fullmatch(r"[-+.0-9][\w.+-]*", text) or not text.replace("\n", "").isprintable():
        return '"'
    if "\n" not in text:
        return None
    # A block that ends in a blank line would also take in the one between two jobs.
    if "\n" in text.strip() and not text.endswith("\n\n"):
        return "|"
    return '"'
