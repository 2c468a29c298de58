"""How `verify` and `audit` hand over their report."""

import os
import sys
from pathlib import Path
from typing import NoReturn

import click

from relkit.model.report import Report
from relkit.report.actions import in_actions, render_annotations, render_summary
from relkit.report.json import render_json
from relkit.report.text import render_text
from relkit.system import console

format_option = click.option(
    "--format",
    "report_format",
    type=click.Choice(["text", "json", "markdown", "sarif"]),
    default="text",
    show_default=True,
    help="The report's format.",
)


def finish(report: Report, report_format: str) -> NoReturn:
    """Print the report, and exit with its code."""
    console.result(_render(report, report_format))
    if in_actions():
        # The runner reads commands on stderr too, which leaves stdout to the report.
        for annotation in render_annotations(report):
            click.echo(annotation, err=True)
        _add_to_summary(report)
    raise click.exceptions.Exit(report.exit_code)


def _render(report: Report, report_format: str) -> str:
    match report_format:
        case "json":
            return render_json(report)
        case "markdown":
            from relkit.report.markdown import render_markdown

            return render_markdown(report, console.verbosity)
        case "sarif":
            from relkit.report.sarif import render_sarif

            return render_sarif(report)
    colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    return render_text(report, console.verbosity, colour=colour)


def _add_to_summary(report: Report) -> None:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        try:
            with Path(path).open("ab") as summary:
                summary.write(render_summary(report))
        except OSError as error:
            console.warn(f"cannot write the step summary to {path}: {error.strerror}")
