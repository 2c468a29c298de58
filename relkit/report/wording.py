"""The words and the order that the formats share."""

from collections import Counter
from collections.abc import Container

from relkit.model.report import Report, Result, Status
from relkit.system.console import Verbosity

# More passes of one check than this are counted, unless all are asked for.
LISTED_PASSES = 20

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
    return _VERDICTS[report.exit_code]


def tally(report: Report) -> str:
    counts = [f"{count} {word}" for status, word in _COUNTED_AS.items() if (count := report.count(status))]
    return ", ".join(counts) or _NOTHING_CHECKED.detail


def severity(result: Result) -> int:
    return -_WORST_FIRST.index(result.status)


def findings(report: Report, limit: int, statuses: Container[Status]) -> list[Result]:
    """At most `limit` results, worst first. An empty report gives one, so that it cannot look clean."""
    chosen = (result for result in report.results or (_NOTHING_CHECKED,) if result.status in statuses)
    ordered = sorted(chosen, key=severity, reverse=True)
    if len(ordered) <= limit:
        return ordered
    shown, rest = ordered[: limit - 1], ordered[limit - 1 :]
    detail = f"left out at the limit of {limit:,}; --format json has them all"
    return [*shown, Result("report", rest[0].status, f"{len(rest)} more results", detail)]


def listed(report: Report, verbosity: Verbosity) -> list[Result]:
    """The rows for a person, in which passes do not drown the rest."""
    if verbosity is Verbosity.VERBOSE:
        return list(report.results)
    if verbosity is Verbosity.QUIET:
        return [result for result in report.results if result.status is not Status.PASS]
    passes = Counter(result.check for result in report.results if result.status is Status.PASS)
    counted = {
        check: Result(check, Status.PASS, f"{count} results", "--verbose lists them")
        for check, count in passes.items()
        if count > LISTED_PASSES
    }
    rest = (
        result for result in report.results if result.status is not Status.PASS or result.check not in counted
    )
    return [*counted.values(), *rest]


def location(result: Result) -> str:
    return f"{result.file}:{result.line}" if result.file and result.line else result.file or ""


def message(result: Result) -> str:
    """The subject and the detail, which may start with the subject itself."""
    repeats = result.detail.startswith((f"{result.subject} ", f"{result.subject},", f"{result.subject}:"))
    return result.detail if repeats else f"{result.subject}: {result.detail}"


def alert(result: Result) -> str:
    """The message, for where a level stands in place of the status."""
    prefix = {Status.UNCHECKED: "Not checked: ", Status.IGNORED: "Ignored: "}.get(result.status, "")
    return prefix + message(result)


def describe(result: Result) -> str:
    place = location(result)
    return f"{place}: {message(result)}" if place and place != result.subject else message(result)


def fact_rows(report: Report) -> dict[str, list[tuple[str, str]]]:
    """The facts under their headings, one label and one value a row."""
    return {
        topic.replace("_", " ").capitalize(): [
            (label.replace("_", " "), value)
            for label, values in facts.items()
            for value in ((values,) if isinstance(values, str) else values)
        ]
        for topic, facts in report.facts.items()
        if any(facts.values())
    }
