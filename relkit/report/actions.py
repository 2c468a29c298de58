"""A report for GitHub Actions: annotations and the step summary."""

import os

from relkit.model.report import Report, Result, Status
from relkit.report.wording import alert, findings, from_repository_top
from relkit.system.console import Verbosity, printable
from relkit.system.files import KIB, format_size
from relkit.system.secrets import scrub

ANNOTATION_LIMIT = 50
# GitHub drops a step's whole summary past 1 MiB, and a step may hold several reports.
SUMMARY_LIMIT = 256 * KIB

_COMMANDS = {Status.FAIL: "error", Status.UNCHECKED: "error", Status.WARN: "warning"}
_MESSAGE_ESCAPES = str.maketrans({"%": "%25"})
_PROPERTY_ESCAPES = str.maketrans({"%": "%25", ":": "%3A", ",": "%2C"})


def in_actions() -> bool:
    """Tell whether this is a job of GitHub Actions."""
    return os.environ.get("GITHUB_ACTIONS") == "true"


def render_annotations(report: Report) -> list[str]:
    """Render the findings as workflow commands, one a line."""
    return [_annotation(result) for result in findings(report, ANNOTATION_LIMIT, _COMMANDS)]


def render_summary(report: Report) -> bytes:
    """Render the Markdown report, cut to the limit of a step summary."""
    from relkit.report.markdown import markdown_lines

    summary = bytearray(b"\n")
    for line in markdown_lines(report, Verbosity.NORMAL):
        row = f"{line}\n".encode()
        if len(summary) + len(row) > SUMMARY_LIMIT:
            summary += (
                f"\nCut at the limit of {format_size(SUMMARY_LIMIT)}; the report has the rest.\n".encode()
            )
            break
        summary += row
    return bytes(summary + b"\n")


def _annotation(result: Result) -> str:
    properties = {
        "file": result.file and from_repository_top(result.file),
        "line": result.file and result.line,
        "title": f"relkit {result.check}",
    }
    given = ",".join(
        f"{name}={_one_line(str(value)).translate(_PROPERTY_ESCAPES)}"
        for name, value in properties.items()
        if value
    )
    return f"::{_COMMANDS[result.status]} {given}::{_one_line(alert(result)).translate(_MESSAGE_ESCAPES)}"


def _one_line(text: str) -> str:
    return printable(scrub(text))
