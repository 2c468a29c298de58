"""A report for programs."""

import json

from relkit.model.report import Report


def render_json(report: Report) -> str:
    results = [
        {key: value for key, value in vars(result).items() if value not in (None, ())}
        for result in report.results
    ]
    return json.dumps(
        {"ok": report.ok, "results": results, "not_asked": report.not_asked, "facts": report.facts}, indent=2
    )
