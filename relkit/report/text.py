"""A report for a person at a terminal."""

import click

from relkit.model.report import Report, Status
from relkit.report.wording import describe, fact_rows, listed, severity, tally, verdict
from relkit.system.console import Verbosity, printable

_COLOURS = {
    Status.PASS: "green",
    Status.FAIL: "red",
    Status.UNCHECKED: "yellow",
    Status.IGNORED: "cyan",
    Status.WARN: "yellow",
}
_EXIT_COLOURS = {0: "green", 1: "red", 3: "yellow"}


def render_text(report: Report, verbosity: Verbosity, *, colour: bool) -> str:
    """Render the report with the worst results last, where they stay on the screen."""

    def paint(text: str, name: str) -> str:
        return click.style(text, fg=name, bold=True) if colour else text

    shown = sorted(listed(report, verbosity), key=severity)
    status_width = max((len(result.status) for result in shown), default=0)
    check_width = max((len(result.check) for result in shown), default=0)
    rows = [
        f"{paint(result.status.ljust(status_width), _COLOURS[result.status])}  "
        f"{result.check.ljust(check_width)}  {printable(describe(result))}"
        for result in shown
    ]
    blocks = [rows, *(_topic(topic, facts) for topic, facts in fact_rows(report).items())]
    if report.not_asked:
        blocks.append(["Not asked to check", *(printable(f"  {item}") for item in report.not_asked)])
    blocks.append([f"{paint(verdict(report), _EXIT_COLOURS[report.exit_code])}: {tally(report)}"])
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _topic(heading: str, rows: list[tuple[str, str]]) -> list[str]:
    width = max(len(label) for label, _ in rows)
    return [printable(heading), *(printable(f"  {label.ljust(width)}  {value}") for label, value in rows)]
