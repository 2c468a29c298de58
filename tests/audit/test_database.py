"""--db: a database that is missing, old or damaged never gives a pass."""

import os
import time
import zipfile

import pytest

from relkit.audit.advisories import database
from relkit.system.files import cache_folder
from tests.support.osv import record, write_database
from tests.support.server import Response, Server, serve_folder

FINE = {"requirements.txt": "fine==1.0.0\n"}


@pytest.fixture
def archive(gate):
    gate.write(FINE)
    return gate.database / "PyPI" / "all.zip"


def age(path, days):
    os.utime(path, (time.time() - days * 86400,) * 2)


def test_a_missing_ecosystem_is_unchecked(gate, archive):
    archive.unlink()
    outcome = gate.run().exits(3)
    assert "no database for PyPI" in outcome.detail("unchecked")
    assert outcome.results("pass") == []


def test_an_old_database_is_unchecked_but_its_findings_stand(gate, archive):
    age(archive, 29)
    gate.run().exits(0)
    age(archive, 31)
    assert "31 days old" in gate.run().exits(3).detail("unchecked")
    gate.run("--db-max-age=32").exits(0)
    gate.run("--db-max-age=0").exits(0)
    gate.write({"requirements.txt": "bad==1.0.0\n"}).run().exits(1)


def test_a_new_copy_of_an_old_database_is_old(gate):
    gate.knows(record("X-1", "bad", modified="2020-01-01T00:00:00Z")).write(FINE).run().exits(3)


@pytest.mark.parametrize(
    "members",
    [
        {},
        {"a.json": "{"},
        {"a.json": "[]"},
        {"a.json": '{"id": "A", "affected": 1}'},
        {"a.json": "[" * 100_000},
    ],
    ids=["empty", "cut", "list", "shape", "deep"],
)
def test_a_damaged_database_is_unchecked(gate, archive, members):
    with zipfile.ZipFile(archive, "a" if members else "w") as zipped:
        for name, content in members.items():
            zipped.writestr(name, content)
    assert "all.zip" in gate.run().exits(3).detail("unchecked")


def test_a_cut_archive_is_unchecked(gate, archive):
    archive.write_bytes(archive.read_bytes()[:-40])
    assert "not a whole zip" in gate.run().exits(3).detail("unchecked")


def test_another_ecosystems_archive_is_unchecked(gate, archive):
    archive.write_bytes((gate.database / "npm" / "all.zip").read_bytes())
    assert "no advisory for PyPI" in gate.run().exits(3).detail("unchecked")


def test_an_oversized_record_is_refused(gate, archive, monkeypatch):
    monkeypatch.setattr(database, "RECORD_LIMIT", 100)
    assert "past the limit" in gate.run().exits(3).detail("unchecked")


def test_the_index_lives_in_the_cache_and_follows_the_archive(gate, archive):
    before = sorted(gate.database.rglob("*"))
    assert "indexing" in gate.run("-v").exits(0).stderr
    assert "indexing" not in gate.run("-v").exits(0).stderr
    assert sorted(gate.database.rglob("*")) == before
    gate.knows(record("X-1", "fine")).run().exits(1)
    (kept,) = cache_folder().rglob("*.sqlite")
    kept.write_bytes(b"damaged")
    gate.run().exits(1)


def test_refreshing_downloads_only_what_is_needed(gate, tmp_path):
    export = write_database(tmp_path / "export", [record("X-1", "fine"), record("X-2", "a", ecosystem="npm")])
    with Server(serve_folder(export)) as server:
        gate.write(FINE).online(
            "--db", tmp_path / "new", "--refresh-db", "--osv-export-url", server.url
        ).exits(1)
    assert [each.path for each in server.requests] == ["/PyPI/all.zip"]
    assert [each.name for each in (tmp_path / "new").rglob("*")] == ["PyPI", "all.zip"]


@pytest.mark.parametrize("reply", [Response(503), Response(body=b"<html>Sign in</html>")])
def test_a_failed_refresh_is_unchecked_and_keeps_the_old_archive(gate, archive, reply):
    before = archive.read_bytes()
    with Server(lambda _: reply) as server:
        outcome = gate.run("--refresh-db", "--osv-export-url", server.url).exits(3)
    assert "not refreshed" in outcome.detail("unchecked")
    assert (archive.read_bytes(), list(archive.parent.iterdir())) == (before, [archive])


def test_refreshing_needs_a_folder(gate):
    gate.online("--refresh-db").exits(2)
