import json
import re

import pytest
from hypothesis import example, given
from markdown_it import MarkdownIt

from relkit.model.report import ReleaseSummary, Report, Result, Status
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


def test_warnings_of_one_group_are_one_row():
    grouped = [
        Result("advisory", Status.WARN, "stdlib", f"GO-{n}", "go.mod", group="uncalled") for n in range(3)
    ]
    report = Report((*grouped, Result("advisory", Status.FAIL, "stdlib", "GO-9", "go.mod", group="uncalled")))
    for verbosity in (Verbosity.NORMAL, Verbosity.QUIET):
        assert text(report, verbosity).splitlines()[:2] == [
            "warn  advisory  go.mod: stdlib: uncalled (3); --verbose lists them",
            "fail  advisory  go.mod: stdlib: GO-9",
        ]
    assert text(report, Verbosity.VERBOSE).count("GO-") == 4


def test_a_release_opens_with_its_verdict_and_signer():
    passes = tuple(Result("checksum", Status.PASS, name, "matches") for name in "abc")
    summary = ReleaseSummary("hello 1.0.0", ("Built by acme\x1b",), ("  commit  abc",))
    report = Report(passes, ("the pins",), {"trust": {"from": "here"}}, (summary,))
    assert text(report).splitlines() == [
        "OK: hello 1.0.0",
        "Built by acme\\x1b",
        "  commit  abc",
        "",
        "pass  checksum  3 results: --verbose lists them",
        "",
        "Not asked to check",
        "  the pins",
        "",
        "OK: 3 passed",
    ]
    assert text(report, Verbosity.QUIET) == "OK: hello 1.0.0\nBuilt by acme\\x1b\n\nOK: 3 passed"
    assert "Trust\n  from  here" in text(report, Verbosity.VERBOSE)
    assert json.loads(render_json(report)).keys() == {"ok", "results", "not_asked", "facts"}

    failed = report + Report(tuple(Result("provenance", Status.FAIL, name, "not attested") for name in "abc"))
    assert text(failed).startswith("FAILED: hello 1.0.0\n")
    assert "fail  provenance  a and 2 more: not attested" in text(failed)
    assert text(failed, Verbosity.VERBOSE).count("not attested") == 3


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
