"""A report for a person at a terminal."""

import click

from relkit.model.report import Report, Result, Status
from relkit.system.console import printable

_COLOURS = {
    Status.PASS: "green",
    Status.FAIL: "red",
    Status.UNCHECKED: "yellow",
    Status.IGNORED: "cyan",
    Status.WARN: "yellow",
}
_COUNTED_AS = {
    Status.PASS: "passed",
    Status.FAIL: "failed",
    Status.UNCHECKED: "unchecked",
    Status.IGNORED: "ignored",
    Status.WARN: "warned",
}
_VERDICTS = {0: ("OK", Status.PASS), 1: ("FAILED", Status.FAIL), 3: ("INCOMPLETE", Status.UNCHECKED)}


def render_text(report: Report, *, colour: bool, passes: bool) -> str:
    """With `passes` off, passed results are only counted."""

    def paint(text: str, status: Status) -> str:
        return click.style(text, fg=_COLOURS[status], bold=True) if colour else text

    shown = [result for result in report.results if passes or result.status is not Status.PASS]
    status_width = max((len(result.status) for result in shown), default=0)
    check_width = max((len(result.check) for result in shown), default=0)
    rows = [
        f"{paint(result.status.ljust(status_width), result.status)}  "
        f"{result.check.ljust(check_width)}  {printable(_describe(result))}"
        for result in shown
    ]
    blocks = [rows, *(_topic(topic, facts) for topic, facts in fact_rows(report).items())]
    if report.not_asked:
        blocks.append(["Not asked to check", *(printable(f"  {item}") for item in report.not_asked)])
    word, status = _VERDICTS[report.exit_code]
    blocks.append([f"{paint(word, status)}: {tally(report)}"])
    return "\n\n".join("\n".join(block) for block in blocks if block)


def tally(report: Report) -> str:
    counts = [f"{count} {word}" for status, word in _COUNTED_AS.items() if (count := report.count(status))]
    return ", ".join(counts) or "there was nothing to check"


def location(result: Result) -> str:
    return f"{result.file}:{result.line}" if result.file and result.line else result.file or ""


def fact_rows(report: Report) -> dict[str, list[tuple[str, str]]]:
    """The facts under their headings, one label and one value a row."""
    return {
        topic.replace("_", " ").capitalize(): [
            (label.replace("_", " "), value)
            for label, values in facts.items()
            for value in ((values,) if isinstance(values, str) else values)
        ]
        for topic, facts in report.facts.items()
    }


def _describe(result: Result) -> str:
    place = location(result)
    prefix = f"{place}: " if place and place != result.subject else ""
    return f"{prefix}{result.subject}: {result.detail}"


def _topic(heading: str, rows: list[tuple[str, str]]) -> list[str]:
    width = max((len(label) for label, _ in rows), default=0)
    return (
        [printable(heading), *(printable(f"  {label.ljust(width)}  {value}") for label, value in rows)]
        if rows
        else []
    )
