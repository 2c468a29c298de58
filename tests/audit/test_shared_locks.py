"""Real lockfiles and real advisories, against what osv-scanner and pip-audit find."""

import json
import sys
from urllib.parse import unquote

import pytest

from tests.support.commands import relkit, run
from tests.support.needs import shared_data
from tests.support.osv import Osv, read_database


@pytest.fixture(scope="module")
def expected():
    files = json.loads(shared_data("locks/expected.json").read_bytes())
    found = {
        (file, each["name"], each["version"], identifier)
        for file, packages in files.items()
        for each in packages
        for identifier in each["ids"]
    }
    assert len(found) == 218
    return found


@pytest.fixture(scope="module")
def osv():
    with Osv(read_database(shared_data("osv"))) as server:
        yield server


def audit(osv, *arguments):
    report = relkit("audit", "--format=json", *arguments, cwd=shared_data("locks")).exits(1).json
    assert [each for each in report["results"] if each["status"] == "unchecked"] == []
    found = set()
    for result in report["results"]:
        name, _, version = unquote(result["subject"]).partition("/")[2].rpartition("@")
        ids = osv.records.keys() & result.get("ids", ())
        found |= {(result["file"], name, version.removeprefix("v"), identifier) for identifier in ids}
    return found


def test_the_database_gives_all_218_matches_and_no_others(osv, expected):
    assert audit(osv, "--db", shared_data("osv"), "--db-max-age=0") == expected


def test_an_api_that_pages_gives_all_218_matches_and_no_others(osv, expected):
    osv.requests.clear()
    assert audit(osv, *osv.options, "--db-max-age=0") == expected
    queries = [query for request in osv.requests if request.body for query in request.json["queries"]]
    assert any("page_token" in query for query in queries)


def pip_audit(osv, scratch, *arguments):
    command = [sys.executable, "-m", "pip_audit", "--strict", "--format=json", "--cache-dir", scratch]
    outcome = run(*command, "-s", "osv", "--osv-url", f"{osv.url}/v1/query", *arguments).exits(1)
    listed = outcome.json["dependencies"]
    return {(each["name"], each["version"], found["id"]) for each in listed for found in each["vulns"]}


def test_pip_audit_agrees_on_a_pylock(osv, tmp_path):
    ours = {match[1:] for match in audit(osv, *osv.options, "--db-max-age=0", "pylock")}
    assert pip_audit(osv, tmp_path, "--locked", shared_data("locks/pylock")) == ours


def test_pip_audit_agrees_on_requirements_but_for_the_line_that_it_drops(osv, tmp_path):
    lock = "requirements-hashes/requirements.txt"
    ours = {match[1:] for match in audit(osv, *osv.options, "--db-max-age=0", lock)}
    theirs = pip_audit(osv, tmp_path, "--disable-pip", "-r", shared_data(f"locks/{lock}"))
    only_on_windows = {match for match in ours if match[0] == "waitress"}
    assert (theirs, len(only_on_windows)) == (ours - only_on_windows, 2)


def test_a_finding_shows_severity_fix_and_path():
    arguments = ("npm", "--db", shared_data("osv"), "--db-max-age=0")
    output = relkit("audit", *arguments, cwd=shared_data("locks")).exits(1).stdout
    (line,) = [line for line in output.splitlines() if "pkg:npm/qs@6.7.0" in line]
    assert "(severity high 7.5, fixed in 6.7.3)" in line
    assert line.endswith("through express@4.17.1 > qs@6.7.0")
