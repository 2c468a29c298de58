import json
import re

import pytest
from hypothesis import given

from relkit.model.report import Report, Result, Status
from relkit.report.actions import ANNOTATION_LIMIT, render_annotations, render_summary
from relkit.system.console import printable
from tests.support.commands import relkit
from tests.support.reports import MIXED, hostile_report, hostile_text
from tests.support.repositories import write_files
from tests.support.workflows import CI, SHA, workflow


def as_the_runner_reads(line):
    _, head, message = line.split("::", 2)
    command, _, properties = head.partition(" ")
    pairs = [pair.split("=", 1) for pair in properties.split(",")]

    def unescape(text, codes):
        return re.sub(f"%({codes})", lambda match: chr(int(match[1], 16)), text)

    return (
        command,
        [(key, unescape(value, "0D|0A|3A|2C|25")) for key, value in pairs],
        unescape(message, "0D|0A|25"),
    )


def verify_in_actions(folder, *arguments, uses="a/b@v1", env=None):
    write_files(folder, {CI: workflow(uses)})
    actions = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": folder / "summary.md"}
    return relkit("verify", "--workflows", *arguments, cwd=folder, env=actions | (env or {}))


def test_failures_unchecked_results_and_warnings_are_annotated():
    assert render_annotations(MIXED) == [
        "::error file=my dir/ci.yml,line=12,title=relkit pin::a/b@v1: not pinned",
        "::error title=relkit signature::Not checked: sha256:abc: no verifier",
        "::warning file=ci.yml,line=9,title=relkit pin::c/d@abc: the comment has drifted",
    ]
    assert render_annotations(Report(MIXED.results[:1])) == []
    assert "nothing to check" in render_annotations(Report())[0]


@given(hostile_text)
def test_a_file_name_or_message_cannot_inject_a_command_or_a_property(text):
    (line,) = render_annotations(hostile_report(text))
    assert len(line.splitlines()) == 1
    assert "##[" not in line
    command, properties, message = as_the_runner_reads(line)
    assert (command, properties) == (
        "error",
        [("file", printable(text)), ("line", "3"), ("title", "relkit pin")],
    )
    assert message == printable(f"{text}: {text}")


def test_a_huge_report_stays_within_githubs_limits_and_says_that_it_was_cut():
    report = Report(tuple(Result("pin", Status.FAIL, f"a/b{number}", "é" * 200) for number in range(4000)))
    annotations, summary = render_annotations(report), render_summary(report)
    assert len(annotations) == ANNOTATION_LIMIT
    assert "3951 more results" in annotations[-1]
    assert len(summary) < 1024 * 1024
    assert b"4000 failed" in summary
    assert b"Cut at the limit" in summary


@pytest.mark.parametrize("report_format", ["json", "sarif"])
def test_annotations_leave_stdout_to_the_report(tmp_path, report_format):
    outcome = verify_in_actions(tmp_path, "--format", report_format).exits(1)
    assert "a/b@v1" in json.dumps(outcome.json)
    assert outcome.stderr.startswith(f"::error file={CI},line=5,")


def test_each_report_is_added_to_the_step_summary(tmp_path):
    verify_in_actions(tmp_path).exits(1)
    verify_in_actions(tmp_path, "--format", "markdown", uses=f"a/b@{SHA}").exits(0)
    headings = re.findall("^### (.*)", (tmp_path / "summary.md").read_text(), re.MULTILINE)
    assert headings == ["relkit FAILED: 1 failed", "relkit OK: 1 passed"]


def test_outside_actions_there_is_neither(tmp_path):
    assert verify_in_actions(tmp_path, env={"GITHUB_ACTIONS": ""}).exits(1).stderr == ""
    assert not (tmp_path / "summary.md").exists()


def test_a_summary_that_cannot_be_written_does_not_change_the_verdict(tmp_path):
    outcome = verify_in_actions(tmp_path, env={"GITHUB_STEP_SUMMARY": tmp_path}).exits(1)
    assert "cannot write the step summary" in outcome.stderr


@pytest.mark.parametrize("report_format", ["text", "json", "markdown", "sarif"])
def test_a_secret_reaches_no_format_annotation_or_summary(tmp_path, report_format):
    secret = "_hidden%word*"
    outcome = verify_in_actions(
        tmp_path, "--format", report_format, uses=f"a/b@{secret}", env={"GH_TOKEN": secret}
    )
    assert "hidden" not in outcome.exits(1).output + (tmp_path / "summary.md").read_text()
