"""A report for programs."""

import json

from relkit.model.report import Report


def render_json(report: Report) -> str:
    results = [
        {key: value for key, value in vars(result).items() if value not in (None, ())}
        for result in report.results
    ]
    return dump({"ok": report.ok, "results": results, "not_asked": report.not_asked, "facts": report.facts})


def dump(document: object) -> str:
    """The Actions runner obeys `##[name]` anywhere in a line, so a string spells that with an escape."""
    return json.dumps(document, indent=2).replace("##[", "#\\u0023[")
