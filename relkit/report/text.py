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
    """Render the report with the worst results last, where they stay on the screen.

    A release's report opens with its verdict and summary, and has its facts only with --verbose.
    """
    painted_verdict = _paint(verdict(report), _EXIT_COLOURS[report.exit_code], colour)
    is_short = bool(report.summaries) and verbosity is not Verbosity.VERBOSE

    blocks = [_opening(report, painted_verdict, verbosity), _result_rows(report, verbosity, colour)]
    if not is_short:
        blocks += [_topic(topic, facts) for topic, facts in fact_rows(report).items()]
    if report.not_asked and not (is_short and verbosity is Verbosity.QUIET):
        blocks.append(["Not asked to check", *(printable(f"  {item}") for item in report.not_asked)])
    blocks.append([f"{painted_verdict}: {tally(report)}"])
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _opening(report: Report, painted_verdict: str, verbosity: Verbosity) -> list[str]:
    if not report.summaries:
        return []
    subjects = ", ".join(dict.fromkeys(summary.subject for summary in report.summaries))
    lines = []
    for summary in report.summaries:
        if summary.signers and len(report.summaries) > 1:
            lines.append(f"{summary.subject}:")
        lines += summary.signers
        if verbosity is Verbosity.NORMAL:
            lines += summary.details
    return [f"{painted_verdict}: {printable(subjects)}", *map(printable, lines)]


def _result_rows(report: Report, verbosity: Verbosity, colour: bool) -> list[str]:
    shown = sorted(listed(report, verbosity), key=severity)
    status_width = max((len(result.status) for result in shown), default=0)
    check_width = max((len(result.check) for result in shown), default=0)
    return [
        f"{_paint(result.status.ljust(status_width), _COLOURS[result.status], colour)}  "
        f"{result.check.ljust(check_width)}  {printable(describe(result))}"
        for result in shown
    ]


def _paint(text: str, name: str, colour: bool) -> str:
    if not colour:
        return text
    return click.style(text, fg=name, bold=True)


def _topic(heading: str, rows: list[tuple[str, str]]) -> list[str]:
    width = max(len(label) for label, _ in rows)
    return [printable(heading), *(printable(f"  {label.ljust(width)}  {value}") for label, value in rows)]
