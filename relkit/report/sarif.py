"""A report as SARIF 2.1.0, with all that GitHub code scanning requires."""

import hashlib
from collections import Counter
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from relkit.model.report import Report, Result, Status
from relkit.report.json import dump
from relkit.report.wording import alert, findings, from_repository_top, tally, verdict
from relkit.system.secrets import scrub

# Code scanning rejects a run that has more.
RESULT_LIMIT = 25_000

# Code scanning opens an alert for a suppressed result too, so what is waived is left out.
_LEVELS = {Status.FAIL: "error", Status.UNCHECKED: "error", Status.WARN: "warning"}
# A rule's description is the title of its alerts, so it says what is wrong.
_TITLES = {
    "pin": "An action or image is not known to be pinned",
    "checksum": "A file is not known to match its checksum",
    "signature": "The release has no trusted signature",
    "provenance": "The release has no trusted provenance",
    "advisory": "A dependency could not be checked for advisories",
    "license": "A dependency's licence is not known to be allowed",
    "source": "A dependency's source is not known to be allowed",
    "ban": "A dependency is banned",
    "yanked": "A dependency's version is yanked, or could not be looked up",
    "duplicate": "A dependency is locked at several versions",
    "wildcard": "A requirement admits any version",
    "input": "Dependencies could not be audited",
    "policy": "An ignore is expired or unused",
}
_HELP = "The message names the cause. `Not checked` means that the check could not run, which is not a pass."

Json = dict[str, Any]


def render_sarif(report: Report) -> str:
    """Render the findings for code scanning. Passes and waived results are left out."""
    shown = findings(report, RESULT_LIMIT, _LEVELS)
    driver = {"name": "relkit", "version": version("relkit"), "rules": _rules(shown)}
    run = {
        "tool": {"driver": driver},
        # Code scanning drops every result of a run that calls itself unsuccessful.
        "invocations": [
            {
                "executionSuccessful": True,
                "exitCode": report.exit_code,
                "exitCodeDescription": f"{verdict(report)}: {tally(report)}",
            }
        ],
        "results": list(_results(shown)),
        "properties": {"ok": report.ok, "not_asked": report.not_asked, "facts": report.facts},
    }
    return dump(
        {"$schema": "https://json.schemastore.org/sarif-2.1.0.json", "version": "2.1.0", "runs": [run]},
        indent=2,
    )


def _is_advisory(result: Result) -> bool:
    return result.check == "advisory" and bool(result.ids)


def _rule_id(result: Result) -> str:
    if _is_advisory(result):
        return result.ids[0]
    return result.check


def _rules(results: list[Result]) -> list[Json]:
    """Return a rule for each advisory and for each other check. An advisory has its highest score."""
    worst = {_rule_id(result): result for result in sorted(results, key=lambda result: result.score or 0)}
    return [_rule(worst[identifier]) for identifier in sorted(worst)]


def _rule(result: Result) -> Json:
    title = _TITLES.get(result.check, f"relkit's {result.check} check did not pass")
    rule: Json = {"id": _rule_id(result), "help": {"text": _HELP}, "properties": {"tags": ["security"]}}
    if _is_advisory(result):
        title = ": ".join(filter(None, (result.ids[0], result.title)))
        rule["helpUri"] = f"https://osv.dev/vulnerability/{_quote(result.ids[0], safe='')}"
        rule["help"] = {"text": f"See {rule['helpUri']}. Its ids: {', '.join(result.ids)}."}
    if result.score is not None:
        rule["properties"]["security-severity"] = f"{result.score:.1f}"
    return rule | {"shortDescription": {"text": title}, "fullDescription": {"text": title}}


def _results(results: list[Result]) -> Iterator[Json]:
    uris = {file: _uri(file) for file in {result.file for result in results} if file}
    seen: Counter[str] = Counter()
    for result in results:
        # Code scanning shows no result without a place, so the subject stands in for a file.
        uri = uris.get(result.file or "") or _quote(result.subject or result.check, safe="")
        # Without the line, so that an alert outlives edits above it.
        identity = hashlib.sha256(
            ascii((result.check, uri, result.subject, result.ids[:1])).encode()
        ).hexdigest()
        seen[identity] += 1
        place = {"artifactLocation": {"uri": uri}, "region": {"startLine": result.line or 1}}
        yield {
            "ruleId": _rule_id(result),
            "level": _LEVELS[result.status],
            # In SARIF, [text](target) is a link.
            "message": {"text": alert(result).replace("](", "] (")},
            "locations": [{"physicalLocation": place}],
            "partialFingerprints": {"primaryLocationLineHash": f"{identity[:16]}:{seen[identity]}"},
            "properties": {"status": result.status, "subject": result.subject, "ids": result.ids},
        }


def _uri(file: str) -> str:
    path = Path(from_repository_top(file))
    if path.is_absolute():
        return path.as_uri()
    return _quote(path.as_posix(), safe="/")


def _quote(text: str, *, safe: str) -> str:
    return quote(scrub(text), safe=safe, errors="backslashreplace")
