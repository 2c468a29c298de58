"""A report for programs."""

import json

from relkit.model.report import Report, Result


def render_json(report: Report) -> str:
    """One result a line, which suits grep and is several times faster to write than full indentation."""
    rows = ",".join(f"\n  {dump(_fields(result))}" for result in report.results)
    rest = f'"not_asked": {dump(report.not_asked)}, "facts": {dump(report.facts)}'
    return f'{{"ok": {dump(report.ok)}, "results": [{rows}\n], {rest}}}'


def dump(document: object, indent: int | None = None) -> str:
    """The Actions runner obeys `##[name]` anywhere in a line, so a string spells that with an escape."""
    return json.dumps(document, indent=indent).replace("##[", "#\\u0023[")


def _fields(result: Result) -> dict[str, object]:
    return {key: value for key, value in vars(result).items() if value not in (None, ())}
