"""OSV's API: batches, pages, retries, the cache, and replies that must not read as clean."""

import pytest

from tests.support.audits import RECORDS
from tests.support.locks import npm_lock
from tests.support.osv import Osv, record
from tests.support.server import Response

BAD = {"requirements.txt": "bad==1.0.0\n"}


@pytest.fixture
def osv():
    with Osv(RECORDS) as server:
        yield server


def paths(server):
    asked = [each.path for each in server.requests]
    server.requests.clear()
    return asked


def test_a_local_build_has_the_advisories_of_its_release(gate):
    events = [{"introduced": "0"}, {"last_affected": "2.0.1"}]
    gate.write({"requirements.txt": "bad==2.0.1+cpu\n"})
    with Osv([record("PYSEC-1", "bad", events=events)]) as osv:
        assert gate.online("--osv-url", osv.url).exits(1).subjects("fail") == ["pkg:pypi/bad@2.0.1%2Bcpu"]


def test_queries_go_in_batches_of_a_thousand(gate, osv):
    gate.write({"package-lock.json": npm_lock({f"p{n}": {} for n in range(1500)} | {"bad": {}})})
    assert gate.online(env={"RELKIT_OSV_URL": osv.url}).exits(1).subjects("fail") == ["pkg:npm/bad@1.0.0"]
    assert [len(each.json["queries"]) for each in osv.requests if each.body] == [1000, 501]


def test_records_are_cached_until_they_change_but_queries_never(gate, osv):
    gate.write(BAD).online("--osv-url", osv.url).exits(1)
    assert paths(osv) == ["/v1/querybatch", "/v1/vulns/PYSEC-1"]
    gate.online("--osv-url", osv.url).exits(1)
    assert paths(osv) == ["/v1/querybatch"]
    osv.records["PYSEC-1"] = record("PYSEC-1", "bad", summary="Amended", modified="2099-01-01T00:00:00Z")
    assert "Amended" in gate.online("--osv-url", osv.url).exits(1).detail("fail")


def test_a_passing_failure_is_retried(gate, osv):
    failures = [Response(503), None, Response(429)]
    osv.answer = lambda request: failures.pop() if failures else osv.reply(request)
    gate.write(BAD).online("--osv-url", osv.url).exits(1)


@pytest.mark.parametrize(
    "reply",
    [
        None,
        Response(500),
        Response(404),
        Response(body=b"<html>"),
        Response(body={}),
        Response(body=[]),
        Response(body={"results": []}),
        Response(body={"results": [{}, {}]}),
        Response(body={"results": [None]}),
        Response(body={"results": [{"vulns": [{}]}]}),
        Response(body={"results": [{"next_page_token": "for ever"}]}),
    ],
)
def test_a_broken_reply_is_unchecked(gate, osv, reply):
    osv.answer = lambda _: reply
    outcome = gate.write(BAD).online("--osv-url", osv.url).exits(3)
    assert [each["status"] for each in outcome.results()] == ["unchecked"]


def test_an_outage_is_reported_once_for_a_file(gate, osv):
    osv.answer = lambda _: Response(500)
    gate.write({"package-lock.json": npm_lock({f"p{n}": {} for n in range(50)})})
    assert (
        gate.online("--osv-url", osv.url).exits(3).detail("unchecked").startswith("50 packages (p0@1.0.0, ")
    )


@pytest.mark.parametrize("reply", [Response(500), Response(body={"id": "PYSEC-1", "affected": 1})])
def test_an_advisory_whose_record_cannot_be_read_fails_under_any_threshold(gate, osv, reply):
    osv.answer = lambda request: osv.reply(request) if request.body else reply
    gate.write(BAD, 'only-fixed = true\nseverity = "critical"')
    assert "could not be read" in gate.online("--osv-url", osv.url).exits(1).detail("fail")


def test_private_names_are_never_sent_out(gate, osv):
    policy = """
        private = [{ package = "Acme_*", reason = "ours" }, { package = "pkg:npm/@acme/*", reason = "ours" }]
        yanked = "fail"
        licenses.allow = ["MIT"]
    """
    lock = npm_lock({"@acme/secret": {}, "fine": {"license": "MIT"}})
    gate.write({"requirements.txt": "acme-secret==1.0\nacme.tool>=1\n", "package-lock.json": lock}, policy)
    outcome = gate.online("--osv-url", osv.url).exits(0)
    assert [query["package"]["name"] for each in osv.requests for query in each.json["queries"]] == ["fine"]
    assert len(set(outcome.subjects("ignored"))) == 3


def test_an_address_must_be_https(gate):
    assert "HTTPS" in gate.write(BAD).run("--osv-url", "ftp://127.0.0.1").exits(2).stderr
