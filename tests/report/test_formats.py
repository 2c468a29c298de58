import json
import re

import pytest
from hypothesis import example, given
from markdown_it import MarkdownIt

from relkit.model.report import Report, Result, Status
from relkit.report import sarif
from relkit.report.json import render_json
from relkit.report.markdown import render_markdown
from relkit.report.sarif import render_sarif
from relkit.report.text import render_text
from relkit.system.console import Verbosity, printable
from tests.support.reports import MIXED, hostile_report, hostile_text

MANY_PASSES = Report(
    (
        Result("pin", Status.FAIL, "a/b@v1", "not pinned"),
        *(Result("pin", Status.PASS, f"c/d{number}", "pinned") for number in range(5000)),
        Result("signature", Status.PASS, "SHA256SUMS", "signed"),
    )
)


def text(report, verbosity=Verbosity.NORMAL):
    return render_text(report, verbosity, colour=False)


def sarif_run(report):
    (run,) = json.loads(render_sarif(report))["runs"]
    return run


def place(result):
    (location,) = result["locations"]
    physical = location["physicalLocation"]
    return physical["artifactLocation"]["uri"], physical["region"]["startLine"]


def test_text_puts_the_worst_last_and_says_what_was_not_asked():
    assert text(MIXED).splitlines() == [
        "pass       checksum   hello.zip: matches",
        "ignored    advisory   uv.lock: pkg:pypi/flask@2.0.1: no upgrade path",
        "warn       pin        ci.yml:9: c/d@abc: the comment has drifted",
        "unchecked  signature  sha256:abc: no verifier",
        "fail       pin        my dir/ci.yml:12: a/b@v1: not pinned",
        "",
        "Built by",
        "  source ref  refs/tags/v1",
        "",
        "Not asked to check",
        "  the pins (--source)",
        "",
        "FAILED: 1 passed, 1 failed, 1 unchecked, 1 ignored, 1 warned",
    ]


def test_thousands_of_passes_do_not_hide_a_failure():
    assert text(MANY_PASSES).splitlines() == [
        "pass  pin        5000 results: --verbose lists them",
        "pass  signature  SHA256SUMS: signed",
        "fail  pin        a/b@v1: not pinned",
        "",
        "FAILED: 5001 passed, 1 failed",
    ]
    verbose, quiet = text(MANY_PASSES, Verbosity.VERBOSE), text(MANY_PASSES, Verbosity.QUIET)
    assert verbose.count("pass  ") == 5001
    assert verbose.splitlines()[-3].startswith("fail")
    assert "pass  " not in quiet


def test_colour_marks_the_status_only_when_asked_for():
    assert "\x1b[31m\x1b[1mfail" in render_text(MIXED, Verbosity.NORMAL, colour=True)
    assert "\x1b" not in text(MIXED)


def test_json_holds_every_result_and_leaves_out_empty_fields():
    document = json.loads(render_json(MIXED))
    assert document["ok"] is False
    assert document["results"][0] == {
        "check": "checksum",
        "status": "pass",
        "subject": "hello.zip",
        "detail": "matches",
    }
    assert document["results"][1]["line"] == 12
    assert document["results"][3]["ids"] == ["PYSEC-2023-62", "CVE-2023-30861"]
    assert document["not_asked"] == ["the pins (--source)"]
    assert document["facts"] == {"built_by": {"source_ref": "refs/tags/v1"}}
    assert len(json.loads(render_json(MANY_PASSES))["results"]) == 5002


def test_markdown_puts_the_verdict_and_the_worst_first():
    lines = render_markdown(MIXED, Verbosity.NORMAL).splitlines()
    assert lines[0] == "### relkit FAILED: 1 passed, 1 failed, 1 unchecked, 1 ignored, 1 warned"
    assert lines[4] == "| **fail** | pin | a/b@v1 | my dir/ci.yml:12 | not pinned |"
    assert {"| source ref | refs/tags/v1 |", "| the pins (--source) |"} < set(lines)


@pytest.mark.parametrize("report", [Report(), Report((Result("pin", Status.UNCHECKED, "ci.yml", "broken"),))])
def test_an_empty_or_unchecked_report_looks_clean_in_no_format(report):
    assert text(report).splitlines()[-1].startswith("INCOMPLETE")
    assert render_markdown(report, Verbosity.QUIET).startswith("### relkit INCOMPLETE")
    assert json.loads(render_json(report))["ok"] is False
    (result,) = sarif_run(report)["results"]
    assert result["level"] == "error"
    assert result["message"]["text"].startswith("Not checked")


def test_sarif_has_a_result_for_all_but_the_passes():
    run = sarif_run(MIXED)
    assert [(result["ruleId"], result["level"], *place(result)) for result in run["results"]] == [
        ("pin", "error", "my%20dir/ci.yml", 12),
        ("signature", "error", "sha256%3Aabc", 1),
        ("pin", "warning", "ci.yml", 9),
        ("advisory", "note", "uv.lock", 1),
    ]
    assert ["suppressions" in result for result in run["results"]] == [False, False, False, True]
    assert run["properties"]["not_asked"] == ["the pins (--source)"]
    assert sarif_run(Report(MIXED.results[:1]))["results"] == []


def test_sarif_has_all_that_code_scanning_requires():
    log = json.loads(render_sarif(MIXED + MIXED))
    assert log["version"] == "2.1.0"
    assert log["$schema"]
    (run,) = log["runs"]
    rules = {rule["id"]: rule for rule in run["tool"]["driver"]["rules"]}
    for result in run["results"]:
        assert all(
            rules[result["ruleId"]][part]["text"] for part in ("shortDescription", "fullDescription", "help")
        )
    assert len({result["partialFingerprints"]["primaryLocationLineHash"] for result in run["results"]}) == 8
    assert run["invocations"][0]["executionSuccessful"] is True
    assert run["invocations"][0]["exitCode"] == 1


def test_an_alert_keeps_its_identity_when_its_line_moves():
    before, after = (Report((Result("pin", Status.FAIL, "a/b@v1", "x", "ci.yml", line),)) for line in (5, 9))
    assert (
        sarif_run(before)["results"][0]["partialFingerprints"]
        == sarif_run(after)["results"][0]["partialFingerprints"]
    )


def test_sarif_past_the_limit_keeps_the_worst_and_counts_the_rest(monkeypatch):
    monkeypatch.setattr(sarif, "RESULT_LIMIT", 2)
    first, rest = sarif_run(MIXED)["results"]
    assert first["message"]["text"] == "a/b@v1: not pinned"
    assert rest["level"] == "error"
    assert "3 more results" in rest["message"]["text"]


def test_sarif_names_files_from_the_top_of_the_repository(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    (tmp_path / "cli").mkdir()
    (tmp_path / "cli/uv.lock").touch()
    monkeypatch.chdir(tmp_path / "cli")
    files = ["uv.lock", str(tmp_path / "cli/uv.lock"), ".github/workflows/ci.yml", "/elsewhere/uv.lock"]
    run = sarif_run(Report(tuple(Result("ban", Status.FAIL, "x", "banned", file) for file in files)))
    assert [place(result)[0] for result in run["results"]] == [
        "cli/uv.lock",
        "cli/uv.lock",
        ".github/workflows/ci.yml",
        "file:///elsewhere/uv.lock",
    ]


@given(hostile_text)
def test_text_cannot_steer_a_terminal_or_the_runner(given_text):
    report = hostile_report(given_text)
    assert len(text(report).splitlines()) == len(text(hostile_report("x")).splitlines())
    assert "\x1b" not in text(report)
    for output in (
        text(report),
        render_json(report),
        render_sarif(report),
        render_markdown(report, Verbosity.NORMAL),
    ):
        assert "##[" not in output
        assert not any(line.lstrip().startswith("::") for line in output.splitlines())
    assert json.loads(render_json(report))["results"][0]["detail"] == given_text
    (result,) = sarif_run(report)["results"]
    assert re.fullmatch(r"(file://)?[\w%/.~-]+", place(result)[0], re.ASCII)
    assert "](" not in result["message"]["text"]


@given(hostile_text)
@example("a_b _c_ __d__ \\| e\\")
def test_text_in_markdown_stays_text(given_text):
    markdown = render_markdown(hostile_report(given_text), Verbosity.NORMAL)
    parser = MarkdownIt("commonmark").enable(["table", "strikethrough"])
    tokens, plain = (
        parser.parse(markdown),
        parser.parse(render_markdown(hostile_report("x"), Verbosity.NORMAL)),
    )
    assert [token.type for token in tokens] == [token.type for token in plain]
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for cell in cells for child in cell} <= {"text", "strong_open", "strong_close"}
    shown = ["".join(child.content for child in cell).replace("\u2060", "") for cell in cells]
    assert shown[-1].strip() == printable(given_text).strip()


@pytest.mark.parametrize(
    "bait", ["https://a.example", "www.a.example", "me@a.example", "@owner", "#12", ":x:"]
)
def test_github_finds_no_link_mention_or_emoji_in_markdown(bait):
    assert bait not in render_markdown(hostile_report(f"see {bait}"), Verbosity.NORMAL)
