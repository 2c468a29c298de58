"""The words, the order and the file names that the formats share."""

import os
from collections import Counter, defaultdict
from collections.abc import Container, Iterable
from dataclasses import replace
from pathlib import Path

from relkit.model.report import Report, Result, Status
from relkit.system.console import Verbosity
from relkit.system.files import absolute

# More passes of one check than this are counted, unless all are asked for.
LISTED_PASSES = 20
# A release's summary says what passed, and its files mostly share their results.
LISTED_FILES = 2

_WORST_FIRST = (Status.FAIL, Status.UNCHECKED, Status.WARN, Status.IGNORED, Status.PASS)
_COUNTED_AS = {
    Status.PASS: "passed",
    Status.FAIL: "failed",
    Status.UNCHECKED: "unchecked",
    Status.IGNORED: "ignored",
    Status.WARN: "warned",
}
_VERDICTS = {0: "OK", 1: "FAILED", 3: "INCOMPLETE"}
_NOTHING_CHECKED = Result("report", Status.UNCHECKED, "relkit", "there was nothing to check")


def verdict(report: Report) -> str:
    """Name the outcome in one word."""
    return _VERDICTS[report.exit_code]


def tally(report: Report) -> str:
    """Count the results by status, as in `3 passed, 1 failed`."""
    counts = [f"{count} {word}" for status, word in _COUNTED_AS.items() if (count := report.count(status))]
    return ", ".join(counts) or _NOTHING_CHECKED.detail


def severity(result: Result) -> int:
    """Rank a result for sorting: the worse it is, the higher."""
    return -_WORST_FIRST.index(result.status)


def findings(report: Report, limit: int, statuses: Container[Status]) -> list[Result]:
    """Return at most `limit` results, worst first. An empty report gives one, so it cannot look clean."""
    results = report.results or (_NOTHING_CHECKED,)
    ordered = sorted((result for result in results if result.status in statuses), key=severity, reverse=True)
    if len(ordered) <= limit:
        return ordered
    shown, rest = ordered[: limit - 1], ordered[limit - 1 :]
    detail = f"left out at the limit of {limit:,}; --format json has them all"
    return [*shown, Result("report", rest[0].status, f"{len(rest)} more results", detail)]


def listed(report: Report, verbosity: Verbosity) -> list[Result]:
    """Choose the rows for a person, so that neither passes nor repeats drown the rest."""
    if verbosity is Verbosity.VERBOSE:
        return list(report.results)
    rows = _fold_groups(report.results)
    most_passes = LISTED_PASSES
    if report.summaries:
        rows, most_passes = _fold_repeats(rows), LISTED_FILES
    if verbosity is Verbosity.QUIET:
        return [result for result in rows if result.status is not Status.PASS]
    return _fold_passes(rows, most_passes)


def location(result: Result) -> str:
    """Return `FILE:LINE`, or as much of it as the result has."""
    if result.file and result.line:
        return f"{result.file}:{result.line}"
    return result.file or ""


def message(result: Result) -> str:
    """Join the subject and the detail, unless the detail starts with the subject itself."""
    if result.detail.startswith((f"{result.subject} ", f"{result.subject},", f"{result.subject}:")):
        return result.detail
    return f"{result.subject}: {result.detail}"


def alert(result: Result) -> str:
    """Word the message for a format that shows a level in place of the status."""
    prefix = {Status.UNCHECKED: "Not checked: ", Status.IGNORED: "Ignored: "}.get(result.status, "")
    return prefix + message(result)


def describe(result: Result) -> str:
    """Put a result's location and message on one line."""
    place = location(result)
    if place and place != result.subject:
        return f"{place}: {message(result)}"
    return message(result)


def fact_rows(report: Report) -> dict[str, list[tuple[str, str]]]:
    """Lay the facts out under their headings, with one label and one value a row."""
    topics: dict[str, list[tuple[str, str]]] = {}
    for topic, facts in report.facts.items():
        if any(facts.values()):
            rows = [row for label, values in facts.items() for row in _rows(label.replace("_", " "), values)]
            topics[topic.replace("_", " ").capitalize()] = rows
    return topics


def from_repository_top(file: str) -> str:
    """Name a file from the top of the work tree, as GitHub wants it. Any other text stays as it is."""
    from relkit import git  # Slow to import, and only SARIF and annotations come here.

    path = absolute(Path(file))
    top = git.work_tree(Path.cwd()) or Path.cwd()
    if path.is_relative_to(top) and os.path.lexists(path):
        return path.relative_to(top).as_posix()
    return file


def _fold_groups(results: Iterable[Result]) -> list[Result]:
    """Make one row of the warnings about a subject that share a group."""
    rows = []
    counts: Counter[Result] = Counter()
    for result in results:
        if result.status is Status.WARN and result.group:
            counts[
                Result(result.check, Status.WARN, result.subject, result.group, result.file, result.line)
            ] += 1
        else:
            rows.append(result)
    for row, count in counts.items():
        rows.append(replace(row, detail=f"{row.detail} ({count}); --verbose lists them"))
    return rows


def _fold_repeats(results: Iterable[Result]) -> list[Result]:
    """Make one row of a finding that many files share word for word."""
    rows = []
    repeats: dict[tuple[str, Status, str], list[Result]] = defaultdict(list)
    for result in results:
        if result.status is Status.PASS or result.file:
            rows.append(result)
        else:
            repeats[result.check, result.status, result.detail].append(result)
    for first, *others in repeats.values():
        if len(others) < LISTED_FILES:
            rows += [first, *others]
        else:
            rows.append(replace(first, subject=f"{first.subject} and {len(others)} more"))
    return rows


def _fold_passes(results: list[Result], most: int) -> list[Result]:
    """Count the passes of each check that has more than `most`."""
    passes = Counter(result.check for result in results if result.status is Status.PASS)
    folded = {
        check: Result(check, Status.PASS, f"{count} results", "--verbose lists them")
        for check, count in passes.items()
        if count > most
    }
    rest = [result for result in results if result.status is not Status.PASS or result.check not in folded]
    return [*folded.values(), *rest]


def _rows(label: str, values: str | tuple[str, ...]) -> list[tuple[str, str]]:
    if isinstance(values, str):
        return [(label, values)]
    return [(label, value) for value in values]
