"""Runs the dependency gate on a folder, with a small database that is always fresh."""

from dataclasses import dataclass
from pathlib import Path

from tests.support.commands import Outcome, relkit
from tests.support.osv import record, write_database
from tests.support.repositories import commit, write_files

# Every address is set, so that a look-up that no test expects goes nowhere.
_ADDRESSES = ("RELKIT_OSV_URL", "RELKIT_OSV_EXPORT_URL", "RELKIT_DEPS_DEV_URL", "PIP_INDEX_URL")
RECORDS = [
    record("PYSEC-1", "bad", aliases=["CVE-1"]),
    record("PYSEC-2", "worse"),
    record("GHSA-1", "bad", ecosystem="npm"),
    record("RUSTSEC-1", "bad", ecosystem="crates.io"),
    record("GO-1", "example.com/bad", ecosystem="Go"),
]


class Audited(Outcome):
    def results(self, status=None, check=None):
        return [
            e for e in self.json["results"] if status in (None, e["status"]) and check in (None, e["check"])
        ]

    def subjects(self, status=None, check=None):
        return sorted(each["subject"] for each in self.results(status, check))

    def detail(self, status, check=None):
        (only,) = self.results(status, check)
        return only["detail"]


@dataclass
class Gate:
    root: Path
    database: Path
    dead_end: str

    def write(self, files, policy=None):
        write_files(self.root, files | ({} if policy is None else {"relkit.toml": f"[audit]\n{policy}\n"}))
        return self

    def commit(self, files, policy=None):
        return commit(self.write(files, policy).root)

    def knows(self, *records):
        write_database(self.database, records)
        return self

    def online(self, *arguments, env=None, cwd="."):
        settings = dict.fromkeys(_ADDRESSES, self.dead_end) | {"VIRTUAL_ENV": ""} | (env or {})
        return Audited(
            **vars(relkit("audit", "--format=json", *arguments, cwd=self.root / cwd, env=settings))
        )

    def run(self, *arguments, **options):
        return self.online("--db", self.database, *arguments, **options)
