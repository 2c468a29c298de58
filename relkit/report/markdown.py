"""A report as GitHub's Markdown. All outside text stands in table cells, where it stays text."""

import html
import re
from collections.abc import Iterable, Iterator

from relkit.model.report import Report, Result, Status
from relkit.report.wording import fact_rows, listed, location, severity, tally, verdict
from relkit.system.console import Verbosity, printable
from relkit.system.secrets import scrub

_COLUMNS = ("Status", "Check", "Subject", "Place", "Detail")
_MARKUP = re.compile(r"[\\`*~$\[\]]|(?<=\])\(|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])")
# GitHub makes links, mentions and emoji of these after it has undone escapes.
_LINKED = re.compile(
    r"(?:https?|ftp|mailto|xmpp)(?=:)|www(?=\.)|(?<![a-z0-9])@|@(?=[\w-]{1,64}\.[\w.-]{0,200}[a-z])"
    r"|#(?=[0-9])|:(?=[\w+-]{1,64}:)",
    re.IGNORECASE,
)
_WORD_JOINER = "&#8288;"


def render_markdown(report: Report, verbosity: Verbosity) -> str:
    """Render the report for a comment or an issue."""
    return "\n".join(markdown_lines(report, verbosity))


def markdown_lines(report: Report, verbosity: Verbosity) -> Iterator[str]:
    """Yield the lines of the report, with the verdict and the worst results first."""
    yield f"### relkit {verdict(report)}: {tally(report)}"
    shown = sorted(listed(report, verbosity), key=severity, reverse=True)
    if shown:
        yield from _table(_COLUMNS, map(_cells, shown))
    for topic, rows in fact_rows(report).items():
        yield from _table((topic, ""), (map(_escape, row) for row in rows))
    if report.not_asked:
        yield from _table(("Not asked to check",), ([_escape(item)] for item in report.not_asked))


def _cells(result: Result) -> list[str]:
    status = str(result.status)
    if result.status in (Status.FAIL, Status.UNCHECKED):
        status = f"**{status}**"
    return [status, *map(_escape, (result.check, result.subject, location(result), result.detail))]


def _table(columns: tuple[str, ...], rows: Iterable[Iterable[str]]) -> Iterator[str]:
    yield ""
    yield _row(map(_escape, columns))
    yield _row("---" for _ in columns)
    yield from map(_row, rows)


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"


def _escape(text: str) -> str:
    # Scrubbed first, since a secret with escapes in it would no longer be recognised.
    plain = html.escape(printable(scrub(text)), quote=False)
    unlinked = _LINKED.sub(rf"\g<0>{_WORD_JOINER}", plain)
    return _MARKUP.sub(r"\\\g<0>", unlinked).replace("|", "&#124;")
