"""A report for programs."""

import json

from relkit.model.report import Report, Result


def render_json(report: Report) -> str:
    """Render one result a line, which suits grep and is several times faster than full indentation."""
    rows = ",".join(f"\n  {dump(_fields(result))}" for result in report.results)
    rest = f'"not_asked": {dump(report.not_asked)}, "facts": {dump(report.facts)}'
    return f'{{"ok": {dump(report.ok)}, "results": [{rows}\n], {rest}}}'


def dump(document: object, indent: int | None = None) -> str:
    """Write JSON in which no string spells `##[name]`, which the Actions runner obeys anywhere."""
    return json.dumps(document, indent=indent).replace("##[", "#\\u0023[")


def _fields(result: Result) -> dict[str, object]:
    return {key: value for key, value in vars(result).items() if value not in (None, ())}
