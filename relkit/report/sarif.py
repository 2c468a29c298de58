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

_LEVELS = {Status.FAIL: "error", Status.UNCHECKED: "error", Status.WARN: "warning", Status.IGNORED: "note"}
_RULES = {
    "pin": "Actions and images are pinned to a commit or a digest",
    "checksum": "Files match their checksums",
    "signature": "The release is signed by a trusted signer",
    "provenance": "The release has trusted provenance",
    "advisory": "Dependencies have no known advisories",
    "license": "Dependencies have allowed licences",
    "source": "Dependencies come from allowed sources",
    "ban": "No dependency is banned",
}
_HELP = "The message names the cause. `Not checked` means that the check could not run, which is not a pass."


def render_sarif(report: Report) -> str:
    """Render the findings for code scanning. Passes are left out."""
    shown = findings(report, RESULT_LIMIT, _LEVELS)
    checks = dict.fromkeys(result.check for result in (*report.results, *shown))
    run = {
        "tool": {
            "driver": {"name": "relkit", "version": version("relkit"), "rules": list(map(_rule, checks))}
        },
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


def _rule(check: str) -> dict[str, Any]:
    description = {"text": _RULES.get(check, f"relkit's {check} check passes")}
    return {
        "id": check,
        "shortDescription": description,
        "fullDescription": description,
        "help": {"text": _HELP},
        "properties": {"tags": ["security"]},
    }


def _results(results: list[Result]) -> Iterator[dict[str, Any]]:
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
        suppression = {"kind": "external", "justification": result.detail}
        yield {
            "ruleId": result.check,
            "level": _LEVELS[result.status],
            # In SARIF, [text](target) is a link.
            "message": {"text": alert(result).replace("](", "] (")},
            "locations": [{"physicalLocation": place}],
            "partialFingerprints": {"primaryLocationLineHash": f"{identity[:16]}:{seen[identity]}"},
            "properties": {"status": result.status, "subject": result.subject, "ids": result.ids},
            **({"suppressions": [suppression]} if result.status is Status.IGNORED else {}),
        }


def _uri(file: str) -> str:
    path = Path(from_repository_top(file))
    return path.as_uri() if path.is_absolute() else _quote(path.as_posix(), safe="/")


def _quote(text: str, *, safe: str) -> str:
    return quote(scrub(text), safe=safe, errors="backslashreplace")
