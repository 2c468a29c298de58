"""Which advisories apply, and what the policy makes of them."""

from datetime import UTC, datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relkit.audit.advisories.ranges import match_entry
from relkit.audit.advisories.severity import cvss_score
from relkit.dependencies.dependency import Dependency
from relkit.dependencies.ecosystems import NPM, PYPI
from tests.support.locks import cargo_lock, crate, cyclonedx, npm_lock
from tests.support.osv import affects, record

BAD = {"requirements.txt": "bad==1.0.0\n"}
LOW = [{"type": "CVSS_V3", "score": "CVSS:3.1/AV:L/AC:H/PR:H/UI:R/S:U/C:L/I:N/A:N"}]
VERSION_4 = "CVSS:4.0/AV:N/AC:L/AT:N/PR:N/UI:N/VC:N/VI:N/VA:H/SC:N/SI:N/SA:N"  # 8.7
HIGH = [{"type": "CVSS_V3", "score": "CVSS:3.1/AV:N/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:H"}]


def day(offset):
    return (datetime.now(UTC) + timedelta(days=offset)).date()


def test_with_no_policy_an_advisory_fails(gate):
    (result,) = gate.write({"requirements.txt": "# pinned\nBad==1.0.0\n"}).run().exits(1).results()
    assert result == {
        "title": "A fault in bad",
        "check": "advisory",
        "status": "fail",
        "subject": "pkg:pypi/bad@1.0.0",
        "detail": "PYSEC-1 (severity unknown, fixed in 2.0.0): A fault in bad",
        "file": "requirements.txt",
        "line": 2,
        "ids": ["PYSEC-1", "CVE-1"],
    }


def test_a_pass_says_what_was_looked_at_and_what_was_not(gate):
    outcome = gate.write({"requirements.txt": "bad==2.0.0\n"}).run().exits(0)
    assert outcome.detail("pass") == "1 of 1 package with no known advisory"
    topics = [each.split(":")[0] for each in outcome.json["not_asked"]]
    assert topics[:4] == ["licences", "sources", "banned packages", "yanked versions"]
    assert "need in turn" in topics[4]


@pytest.mark.parametrize(
    ("events", "version", "affected", "fix"),
    [
        ("introduced=1.0 fixed=2.0", "1.0", True, "2.0"),
        ("introduced=1.0 fixed=2.0", "2.0.0", False, None),
        ("introduced=1.0 fixed=2.0", "2.0rc1", True, "2.0"),
        ("introduced=0 fixed=1.0", "0.0.0.dev1", True, "1.0"),
        ("introduced=0 last_affected=2.0", "2.0", True, None),
        ("introduced=0 last_affected=2.0", "2.0+cpu", True, None),
        ("introduced=0 last_affected=2.0", "2.0.1", False, None),
        ("last_affected=2.0 introduced=2.0", "2.1", False, None),
        ("introduced=3 fixed=3.5 introduced=1 fixed=1.10", "1.9", True, "1.10"),
        ("introduced=3 fixed=3.5 introduced=1 fixed=1.10", "3.5", False, None),
        ("introduced=0 fixed=2 introduced=2 fixed=3", "2", True, "3"),
        ("introduced=0 fixed=0.2.0-n653", "0.1.9", True, "0.2.0-n653"),
        ("introduced=0 fixed=0.2.0-n653", "0.3", False, None),
        ("introduced=0 fixed=0.2.0-n653", "0.2", None, None),
        ("introduced=0 fixed=next", "1", None, None),
    ],
)
def test_ranges(events, version, affected, fix):
    entry = record("X", "a", events=[dict([each.split("=")]) for each in events.split()])["affected"][0]
    found = match_entry(entry, Dependency(PYPI, "a", version, "lock"))
    assert (found.affected, found.fix) == (affected, fix)


SEMVER = st.builds(
    "{}.{}.0{}".format, st.integers(0, 3), st.integers(0, 11), st.sampled_from(["", "-rc.2", "-rc.10"])
)


@given(st.dictionaries(SEMVER, st.sampled_from(["introduced", "fixed", "last_affected"]), min_size=1), SEMVER)
def test_ranges_agree_with_the_schema(bounds, version):
    entry = record("X", "a", ecosystem="npm", events=[{kind: at} for at, kind in bounds.items()])["affected"][
        0
    ]
    assert match_entry(entry, Dependency(NPM, "a", version, "lock")).affected == affects(entry, version)


@pytest.mark.parametrize(
    ("metrics", "score"),
    [
        ("AV:N/AC:L/PR:N/UI:N/S:U/C:H/I:H/A:H", 9.8),
        ("AV:N/AC:L/PR:N/UI:N/S:C/C:H/I:H/A:H", 10.0),
        ("AV:N/AC:L/PR:N/UI:R/S:C/C:L/I:L/A:N", 6.1),
        ("AV:N/AC:L/PR:L/UI:N/S:C/C:L/I:L/A:N", 6.4),
        ("AV:L/AC:L/PR:L/UI:N/S:U/C:H/I:H/A:H/E:U", 7.8),
        ("AV:N/AC:H/PR:N/UI:N/S:U/C:L/I:N/A:N", 3.7),
        ("AV:P/AC:L/PR:N/UI:N/S:U/C:N/I:N/A:N", 0.0),
        ("AV:N/AC:L", None),
    ],
)
def test_cvss_scores(metrics, score):
    assert cvss_score(f"CVSS:3.1/{metrics}") == score


def test_a_listed_version_is_affected_however_it_is_spelt(gate):
    gate.knows(record("X-1", "Odd_Name", entry={"ranges": [], "versions": ["1.0"]}))
    gate.write({"requirements.txt": "odd.name==1.0.0\n"}).run().exits(1)


def test_withdrawn_records_and_other_ecosystems_do_not_count(gate):
    spanning = record("X-2", "other")
    spanning["affected"] += record("X-2", "bad", ecosystem="npm")["affected"]
    gate.knows(record("X-1", "bad", withdrawn="2020-01-01T00:00:00Z"), spanning).write(BAD).run().exits(0)


def test_versions_that_cannot_be_ordered_are_unchecked(gate):
    gate.knows(record("GHSA-9", "core", ecosystem="Hex"))
    sbom = cyclonedx({"name": "core", "purl": "pkg:hex/core@1.0.0"})
    outcome = gate.write({"bom.json": sbom, "requirements.txt": "fine===latest\n"}).run().exits(3)
    assert outcome.subjects() == ["pkg:hex/core@1.0.0", "pkg:pypi/fine@latest"]


def test_aliases_are_merged_through_each_other(gate):
    gate.knows(
        record("A-1", "bad", aliases=["CVE-1"], severity=LOW),
        record("B-1", "bad", aliases=["CVE-2"], fixed="3.0.0", severity=HIGH),
        record("C-1", "bad", aliases=["CVE-1", "CVE-2"]),
        record("D-1", "bad", related=["CVE-1"], upstream=["A-1"]),
    )
    merged, apart = gate.write(BAD).run().exits(1).results()
    assert (merged["ids"], apart["ids"]) == (["A-1", "B-1", "C-1", "CVE-1", "CVE-2"], ["D-1"])
    assert "(severity high 7.5, fixed in 3.0.0)" in merged["detail"]


@pytest.mark.parametrize(
    ("fields", "policy", "status"),
    [
        ({"severity": LOW}, "", "fail"),
        ({"severity": LOW}, 'severity = "medium"', "warn"),
        ({"severity": HIGH}, 'severity = "high"', "fail"),
        ({"severity": HIGH}, 'severity = "critical"', "warn"),
        ({"database_specific": {"severity": "MODERATE"}}, 'severity = "high"', "warn"),
        ({"database_specific": {"severity": "HIGH"}, "severity": LOW}, 'severity = "high"', "fail"),
        ({}, 'severity = "critical"', "fail"),
        ({"severity": [{"type": "CVSS_V4", "score": "CVSS:4.0/AV:P"}]}, 'severity = "critical"', "fail"),
        ({"severity": [{"type": "CVSS_V4", "score": VERSION_4}]}, 'severity = "critical"', "warn"),
        ({"severity": [{"type": "CVSS_V4", "score": VERSION_4}]}, 'severity = "high"', "fail"),
        ({"fixed": None}, "", "fail"),
        ({"fixed": None}, "only-fixed = true", "warn"),
        ({}, "only-fixed = true", "fail"),
    ],
)
def test_thresholds(gate, fields, policy, status):
    outcome = gate.knows(record("X-1", "bad", **fields)).write(BAD, policy).run().exits(status == "fail")
    assert [each["status"] for each in outcome.results()] == [status]


@pytest.mark.parametrize(
    "malware",
    [
        record("MAL-1", "bad", fixed=None, severity=LOW),
        record("GHSA-2", "bad", fixed=None, severity=LOW, database_specific={"cwe_ids": ["CWE-506"]}),
        record("X-1", "bad", fixed=None, entry={"database_specific": {"categories": ["malicious"]}}),
    ],
)
def test_malware_fails_under_every_threshold(gate, malware):
    policy = 'severity = "critical"\nonly-fixed = true\ndevelopment = "warn"'
    gate.knows(malware).write({"requirements-dev.txt": "bad==1.0.0\n"}, policy)
    assert "(malware, no fix)" in gate.run().exits(1).detail("fail")


@pytest.mark.parametrize(
    ("policy", "code"), [("", 0), ('fail-notices = ["unsound"]', 0), ('fail-notices = ["unmaintained"]', 1)]
)
def test_notices_warn_unless_the_policy_fails_them(gate, policy, code):
    notice = {"database_specific": {"informational": "unmaintained"}}
    gate.knows(record("RUSTSEC-2", "old", ecosystem="crates.io", entry=notice))
    outcome = gate.write({"Cargo.lock": cargo_lock(crate("old"))}, policy).run().exits(code)
    assert "(unmaintained" in outcome.detail("fail" if code else "warn")


@pytest.mark.parametrize(
    ("choice", "code", "statuses"), [("fail", 1, ["fail"]), ("warn", 0, ["warn"]), ("skip", 0, [])]
)
def test_development_dependencies(gate, choice, code, statuses):
    lock = npm_lock({"fine": {}, "bad": {"dev": True}})
    outcome = gate.write({"package-lock.json": lock}, f'development = "{choice}"').run().exits(code)
    assert [each["status"] for each in outcome.results() if "ids" in each] == statuses
    assert any("development" in each for each in outcome.json["not_asked"]) == (choice == "skip")
    gate.write({"package-lock.json": npm_lock({"bad": {}})}).run().exits(1)


@pytest.mark.parametrize("identifier", ["PYSEC-1", "cve-1", "GHSA-far"])
def test_an_ignore_matches_any_alias(gate, identifier):
    gate.knows(record("PYSEC-1", "bad", aliases=["CVE-1"]), record("GHSA-far", "other", aliases=["CVE-1"]))
    gate.write(BAD, f'ignore = [{{ id = "{identifier}", reason = "not reached", until = {day(0)} }}]')
    (result,) = gate.run().exits(0).results()
    assert result["status"] == "ignored"
    assert result["detail"].endswith(f"ignored until {day(0)}: not reached")


def test_an_expired_ignore_fails_even_if_nothing_needs_it(gate):
    gate.write(BAD, f'ignore = [{{ id = "CVE-1", reason = "soon", until = {day(-1)} }}]')
    assert gate.run().exits(1).subjects("fail") == ["CVE-1", "pkg:pypi/bad@1.0.0"]
    assert "expired" in gate.write({"requirements.txt": "bad==2.0.0"}).run().exits(1).detail("fail", "policy")


def test_an_unused_ignore_warns(gate):
    gate.write(BAD, 'ignore = [{ id = "CVE-1", package = "other", reason = "not reached" }]')
    outcome = gate.run().exits(1)
    assert "unused" in outcome.detail("warn", "policy")
    assert outcome.subjects("fail") == ["pkg:pypi/bad@1.0.0"]


@pytest.mark.parametrize(
    ("policy", "words"),
    [
        ('ignore = [{ id = "CVE-1" }]', "reason: is required"),
        ('ignore = [{ id = "CVE-1", reason = " " }]', "reason"),
        ('ignore = [{ package = "bad", reason = "all of them" }]', "needs the advisory's id"),
        ('ignore = [{ check = "ban", reason = "all of them" }]', "set package"),
        ('licenses.allow = ["Apache 2"]', "SPDX"),
        ('licenses.allow = ["MIT OR ISC"]', "by itself"),
        ('sources.allow = ["github.com"]', "an address"),
        ('osv-url = "https://osv.example"', "unknown key"),
    ],
)
def test_a_wrong_policy_is_a_usage_error(gate, policy, words):
    assert words in gate.write(BAD, policy).run().exits(2).stderr


def test_leaving_advisories_out_is_said(gate):
    outcome = gate.write(BAD, 'ban = [{ package = "x", reason = "no" }]').online("--only=ban").exits(0)
    assert outcome.results(check="advisory") == []
    assert outcome.json["not_asked"][0].startswith("advisories: ")


def test_a_run_in_which_no_check_applies_does_not_pass(gate):
    assert "no check applied" in gate.write(BAD).online("--only=source").exits(3).detail("unchecked")


@pytest.mark.parametrize("check", ["license", "ban", "yanked"])
def test_a_check_that_is_asked_for_by_name_needs_a_policy(gate, check):
    gate.write({"requirements.txt": "fine==1\n"}).run("--only=advisory", "--only", check).exits(3).detail(
        "unchecked", check
    )


def test_offline_with_no_database_is_unchecked(gate):
    assert "--db" in gate.write(BAD).online("--offline").exits(3).detail("unchecked")


@pytest.mark.parametrize(
    ("fields", "score"),
    [
        ({"severity": HIGH}, "7.5"),
        ({"database_specific": {"severity": "CRITICAL"}}, "9.0"),
        ({"aliases": ["MAL-1"]}, "10.0"),
    ],
)
def test_code_scanning_learns_the_severity(gate, fields, score):
    outcome = gate.knows(record("X-1", "bad", **fields)).write(BAD).run("--format=sarif").exits(1)
    (rule,) = outcome.json["runs"][0]["tool"]["driver"]["rules"]
    assert (rule["id"], rule["properties"]["security-severity"]) == ("X-1", score)


@pytest.mark.parametrize(("name", "status"), [("near", "fail"), ("far", "warn")])
def test_a_notice_can_fail_in_direct_dependencies_alone(gate, name, status):
    lock = cargo_lock(crate("app", needs=["near"], source=None), crate("near", needs=["far"]), crate("far"))
    gate.knows(
        record("X-1", name, ecosystem="crates.io", entry={"database_specific": {"informational": "unsound"}})
    )
    assert "unsound" in gate.write({"Cargo.lock": lock}, 'fail-direct-notices = ["unsound"]').run().detail(
        status
    )
