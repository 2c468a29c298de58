import json
from dataclasses import replace

from relkit.model.report import Report, Result, Status
from relkit.report import sarif
from relkit.report.sarif import render_sarif
from tests.support.reports import MIXED


def sarif_run(report):
    (run,) = json.loads(render_sarif(report))["runs"]
    return run


def place(result):
    (location,) = result["locations"]
    physical = location["physicalLocation"]
    return physical["artifactLocation"]["uri"], physical["region"]["startLine"]


def test_sarif_has_a_result_for_all_but_what_passed_or_is_waived():
    run = sarif_run(MIXED)
    assert [(result["ruleId"], result["level"], *place(result)) for result in run["results"]] == [
        ("pin", "error", "my%20dir/ci.yml", 12),
        ("signature", "error", "sha256%3Aabc", 1),
        ("pin", "warning", "ci.yml", 9),
    ]
    assert run["properties"]["not_asked"] == ["the pins (--source)"]
    assert sarif_run(Report(MIXED.results[:1]))["results"] == []


def test_each_advisory_is_a_rule_with_its_severity():
    found = Result(
        "advisory", Status.FAIL, "a", "x", "uv.lock", ids=("A-1", "CVE-1"), title="Overflow", score=9.8
    )
    unscored = replace(found, ids=("B-1",), title=None, score=None)
    run = sarif_run(Report((found, replace(found, subject="b", score=5.0), unscored)))
    assert [result["ruleId"] for result in run["results"]] == ["A-1", "A-1", "B-1"]
    assert [
        (rule["shortDescription"]["text"], rule["properties"].get("security-severity"))
        for rule in run["tool"]["driver"]["rules"]
    ] == [("A-1: Overflow", "9.8"), ("B-1", None)]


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
    assert len({result["partialFingerprints"]["primaryLocationLineHash"] for result in run["results"]}) == 6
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
    assert "2 more results" in rest["message"]["text"]


def test_sarif_names_files_from_the_top_of_the_repository(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    (tmp_path / "cli").mkdir()
    (tmp_path / "cli/uv.lock").touch()
    monkeypatch.chdir(tmp_path / "cli")
    elsewhere = tmp_path.parent / "elsewhere/uv.lock"
    files = ["uv.lock", str(tmp_path / "cli/uv.lock"), ".github/workflows/ci.yml", str(elsewhere)]
    run = sarif_run(Report(tuple(Result("ban", Status.FAIL, "x", "banned", file) for file in files)))
    assert [place(result)[0] for result in run["results"]] == [
        "cli/uv.lock",
        "cli/uv.lock",
        ".github/workflows/ci.yml",
        elsewhere.as_uri(),
    ]
