"""An index of one ecosystem's all.zip, kept in relkit's cache and made again when the archive changes."""

import hashlib
import json
import sqlite3
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from relkit.audit.advisories.advisory import summary_of
from relkit.dependencies.ecosystems import Ecosystem
from relkit.dependencies.shape import Table, as_table, reading, required_text, table, tables, text, texts
from relkit.system import console
from relkit.system.errors import InputError
from relkit.system.files import GIB, MIB, cache_folder, format_size, open_regular
from relkit.system.parsing import parse_json
from relkit.system.staging import atomic_file

RECORD_LIMIT = 32 * MIB
UNPACKED_LIMIT = 16 * GIB
MOST_RECORDS = 5_000_000
_LAYOUT = 1
_KEPT = ("id", "aliases", "severity", "affected", "database_specific")
_TABLES = """
    PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
    CREATE TABLE about (signature TEXT, newest TEXT);
    CREATE TABLE record (number INTEGER PRIMARY KEY, body TEXT);
    CREATE TABLE affects (name TEXT, number INTEGER, PRIMARY KEY (name, number)) WITHOUT ROWID;
    CREATE TABLE called (id TEXT, number INTEGER, PRIMARY KEY (id, number)) WITHOUT ROWID;
    CREATE INDEX called_by_number ON called (number);
"""
_KIN = """
    WITH RECURSIVE kin(id) AS (
        SELECT ? UNION
        SELECT other.id FROM kin JOIN called USING (id) JOIN called AS other USING (number)
    ) SELECT id FROM kin
"""


class Index:
    """Raises InputError for an archive that cannot be read whole."""

    def __init__(self, archive: Path, ecosystem: Ecosystem) -> None:
        stat = archive.stat()
        signature = f"{_LAYOUT} {stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
        place = hashlib.sha256(bytes(archive.resolve()) + ecosystem.name.encode()).hexdigest()
        self.path = cache_folder().absolute() / "databases" / f"{place}.sqlite"
        if not _is_current(self.path, signature):
            console.detail(f"indexing {archive}")
            with atomic_file(self.path) as staged, closing(sqlite3.connect(staged.name)) as new:
                _fill(new, archive, ecosystem, signature)
        self._connection = _open(self.path)
        self.newest: str = self._connection.execute("SELECT newest FROM about").fetchone()[0]
        """When a record last changed, as RFC 3339."""

    def records(self, name: str) -> list[Table]:
        query = "SELECT body FROM affects JOIN record USING (number) WHERE name = ?"
        return [json.loads(body) for (body,) in self._connection.execute(query, (name,))]

    def kin(self, identifier: str) -> frozenset[str]:
        return frozenset(each for (each,) in self._connection.execute(_KIN, (identifier,)))

    def close(self) -> None:
        self._connection.close()


def require_sound(archive: Path) -> None:
    """Read every record, which checks each against its checksum."""
    if not sum(1 for _ in _members(archive)):
        raise InputError(f"{archive} holds no advisory")


def _open(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)


def _is_current(path: Path, signature: str) -> bool:
    with suppress(sqlite3.Error):
        if path.is_file():
            with closing(_open(path)) as connection:
                return connection.execute("SELECT signature FROM about").fetchall() == [(signature,)]
    return False


def _fill(connection: sqlite3.Connection, archive: Path, ecosystem: Ecosystem, signature: str) -> None:
    connection.executescript(_TABLES)
    newest = ""
    affects: list[tuple[str, int]] = []
    called: list[tuple[str, int]] = []
    for number, (source, data) in enumerate(_members(archive)):
        with reading(source):
            record = as_table(parse_json(data, source))
            ids = {required_text(record, "id"), *texts(record, "aliases")}
            packages = (table(entry, "package") for entry in tables(record, "affected"))
            names = {text(each, "name") for each in packages if each.get("ecosystem") == ecosystem.name}
            newest = max(newest, text(record, "modified"))
            if names and not record.get("withdrawn"):
                kept = {key: record[key] for key in _KEPT if key in record} | {"summary": summary_of(record)}
                connection.execute("INSERT INTO record VALUES (?, ?)", (number, json.dumps(kept)))
                affects += [(name, number) for name in set(map(ecosystem.canonical, names))]
                called += [(identifier, number) for identifier in ids]
    if not affects:
        raise InputError(f"{archive} holds no advisory for {ecosystem.name}")
    connection.executemany("INSERT INTO affects VALUES (?, ?)", affects)
    connection.executemany("INSERT INTO called VALUES (?, ?)", called)
    connection.execute("INSERT INTO about VALUES (?, ?)", (signature, newest))
    connection.commit()


def _members(archive: Path) -> Iterator[tuple[str, bytes]]:
    try:
        with open_regular(archive) as file, zipfile.ZipFile(file) as zipped:
            members = [each for each in zipped.infolist() if each.filename.endswith(".json")]
            sizes = [each.file_size for each in members]
            if (
                len(sizes) > MOST_RECORDS
                or sum(sizes) > UNPACKED_LIMIT
                or max(sizes, default=0) > RECORD_LIMIT
            ):
                raise InputError(
                    f"{archive} is past the limit of {MOST_RECORDS} records, "
                    f"of {format_size(RECORD_LIMIT)} each and {format_size(UNPACKED_LIMIT)} in all"
                )
            for member in members:
                with zipped.open(member) as record:
                    yield f"{archive}: {member.filename}", record.read(RECORD_LIMIT)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"{archive} is not a whole zip archive: {error}") from error
