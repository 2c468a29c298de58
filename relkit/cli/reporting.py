"""How `verify` and `audit` hand over their report."""

import os
import sys
from typing import NoReturn

import click

from relkit.model.report import Report
from relkit.report.json import render_json
from relkit.report.text import render_text
from relkit.system import console

format_option = click.option(
    "--format",
    "report_format",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="The report's format.",
)


def finish(report: Report, report_format: str) -> NoReturn:
    """Print the report, and exit with its code."""
    if report_format == "json":
        console.result(render_json(report))
    else:
        colour = sys.stdout.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        console.result(render_text(report, colour=colour, passes=console.verbosity > console.Verbosity.QUIET))
    raise click.exceptions.Exit(report.exit_code)
