"""Advisories from a folder that is laid out as OSV's bulk export is: <Ecosystem>/all.zip.

Each archive has an index in relkit's cache, which is made again when the archive changes.
"""

import hashlib
import json
import sqlite3
import tempfile
import time
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from datetime import datetime
from pathlib import Path

from relkit.audit.advisories import AdvisoryAnswer
from relkit.audit.advisories.advisory import Advisory, advisory_for, summary_of
from relkit.dependencies.dependency import Dependency
from relkit.dependencies.ecosystems import CARGO, GO, MAVEN, NPM, PYPI, Ecosystem
from relkit.dependencies.shape import Table, as_table, reading, required_text, table, tables, text, texts
from relkit.system import console
from relkit.system.errors import IncompleteError, InputError
from relkit.system.files import GIB, MIB, cache_folder, format_size, open_regular
from relkit.system.parsing import parse_json
from relkit.system.staging import atomic_file

DOWNLOAD_LIMIT = 4 * GIB
UNPACKED_LIMIT = 16 * GIB
RECORD_LIMIT = 32 * MIB
MOST_RECORDS = 5_000_000

_DAY = 24 * 60 * 60
_INDEX_LAYOUT = 2
_CHANGE_DAILY = (PYPI, CARGO, NPM, GO, MAVEN)
_KEPT_FIELDS = ("id", "aliases", "severity", "affected", "database_specific")
_TABLES = """
    PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;
    CREATE TABLE about (signature TEXT, newest TEXT);
    CREATE TABLE record (number INTEGER PRIMARY KEY, body TEXT);
    CREATE TABLE affects (name TEXT, number INTEGER, PRIMARY KEY (name, number)) WITHOUT ROWID;
    CREATE TABLE called (id TEXT, number INTEGER, PRIMARY KEY (id, number)) WITHOUT ROWID;
    CREATE INDEX called_by_number ON called (number);
"""
_RECORDS = """
    SELECT name, body FROM affects JOIN record USING (number) WHERE name IN (SELECT value FROM json_each(?))
"""
_ALIASES = """
    WITH RECURSIVE alias(id) AS (
        SELECT ? UNION
        SELECT other.id FROM alias JOIN called USING (id) JOIN called AS other USING (number)
    ) SELECT id FROM alias
"""


@dataclass(frozen=True)
class OsvDatabase:
    """A folder of archives. No package's name leaves the machine."""

    folder: Path
    max_age_days: int
    """0 for any age."""
    export_url: str | None = None
    """If set, each archive that is needed is first downloaded from here."""
    reuse_seconds: float = 0
    """How long a downloaded archive serves before it is downloaded again."""

    @classmethod
    def in_cache(cls, export_url: str, max_age_days: int) -> "OsvDatabase":
        """Return a database that relkit keeps by itself, and downloads again after a day."""
        name = hashlib.sha256(export_url.encode()).hexdigest()[:16]
        return cls(cache_folder() / "exports" / name, max_age_days, export_url, _DAY)

    @property
    def description(self) -> str:
        """How a report names it."""
        if self.reuse_seconds:
            return f"a download from {self.export_url} that is at most a day old"
        if self.max_age_days:
            return f"{self.folder}, at most {self.max_age_days} days old"
        return f"{self.folder}, of any age"

    def look_up(self, dependencies: Sequence[Dependency]) -> Mapping[str, AdvisoryAnswer]:
        """Return an answer for each purl."""
        by_ecosystem: dict[Ecosystem, dict[str, Dependency]] = defaultdict(dict)
        for dependency in dependencies:
            by_ecosystem[dependency.ecosystem][dependency.purl] = dependency
        answers: dict[str, AdvisoryAnswer] = {}
        for ecosystem, by_purl in by_ecosystem.items():
            archive = self.folder / ecosystem.name / "all.zip"
            failure = self._refresh(archive, ecosystem)
            try:
                answers |= self._search(archive, ecosystem, by_purl, failure)
            except InputError as error:
                gap = failure or f"{error}; {self._remedy}"
                answers |= dict.fromkeys(by_purl, AdvisoryAnswer(gap=gap))
        return answers

    @property
    def _remedy(self) -> str:
        if self.reuse_seconds:
            return "delete it to have it downloaded again"
        return "--refresh-db downloads it"

    def _search(
        self, archive: Path, ecosystem: Ecosystem, by_purl: dict[str, Dependency], gap: str | None
    ) -> dict[str, AdvisoryAnswer]:
        if not archive.exists():
            raise InputError(f"there is no database for {ecosystem.name} at {archive}")
        try:
            with closing(_ArchiveIndex(archive, ecosystem)) as index, reading(str(archive)):
                gap = gap or self._staleness(archive, ecosystem, index.newest)
                return dict.fromkeys(by_purl, AdvisoryAnswer(gap=gap)) | index.answers(by_purl.values(), gap)
        except (OSError, sqlite3.Error) as error:
            advice = "set RELKIT_CACHE_DIR to a folder with room"
            raise IncompleteError(f"cannot make an index of {archive}: {error}; {advice}") from error

    def _staleness(self, archive: Path, ecosystem: Ecosystem, newest_record: str) -> str | None:
        made = archive.stat().st_mtime
        # A copy gives an old file a new date, but in the large ecosystems some record changes every day.
        with suppress(ValueError, OverflowError, OSError):
            changed = datetime.fromisoformat(newest_record).timestamp()
            if ecosystem in _CHANGE_DAILY and changed > 0:
                made = min(made, changed)
        days = (time.time() - made) / _DAY
        if not self.max_age_days or days <= self.max_age_days:
            return None
        return (
            f"{archive} is {days:.0f} days old, past the limit of {self.max_age_days}; "
            f"{self._remedy}, and --db-max-age sets the limit"
        )

    def _refresh(self, archive: Path, ecosystem: Ecosystem) -> str | None:
        """Download the archive if that is due. Return what went wrong, in which case the old one stays."""
        if self.export_url is None:
            return None
        with suppress(OSError):
            if 0 <= time.time() - archive.stat().st_mtime < self.reuse_seconds:
                return None
        from relkit.system import http

        url = f"{self.export_url.rstrip('/')}/{ecosystem.name}/all.zip"
        console.say(f"Downloading {url}")
        try:
            archive.parent.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(dir=archive.parent, prefix=".relkit-") as staging:
                fresh = Path(staging) / archive.name
                http.download(url, fresh, limit=DOWNLOAD_LIMIT)
                # Reading each record checks it against its checksum.
                if not sum(1 for _ in _records(fresh, url)):
                    raise InputError(f"{url} holds no advisory")
                fresh.replace(archive)
        except (http.HttpError, InputError, OSError) as error:
            return f"the database was not refreshed: {error}"
        return None


class _ArchiveIndex:
    """An archive's records by package. Raises InputError for an archive that cannot be read whole."""

    def __init__(self, archive: Path, ecosystem: Ecosystem) -> None:
        stat = archive.stat()
        signature = f"{_INDEX_LAYOUT} {stat.st_ino} {stat.st_size} {stat.st_mtime_ns} {stat.st_ctime_ns}"
        name = hashlib.sha256(bytes(archive.resolve()) + ecosystem.name.encode()).hexdigest()
        path = cache_folder().absolute() / "databases" / f"{name}.sqlite"
        try:
            if not _is_current(path, signature):
                console.detail(f"indexing {archive}")
                with atomic_file(path) as staged, closing(sqlite3.connect(staged.name)) as new:
                    _fill(new, archive, ecosystem, signature)
            self._connection = _open(path)
        except (OSError, sqlite3.Error) as error:
            # A cache that cannot be written, as in a read-only home, costs only time.
            console.detail(f"the index is not kept: {error}")
            self._connection = sqlite3.connect("")
            _fill(self._connection, archive, ecosystem, signature)
        self.newest: str = self._connection.execute("SELECT newest FROM about").fetchone()[0]
        """When a record last changed, as RFC 3339."""

    def answers(self, dependencies: Iterable[Dependency], gap: str | None) -> dict[str, AdvisoryAnswer]:
        """Return an answer for each purl that an advisory affects."""
        by_name: dict[str, list[Dependency]] = defaultdict(list)
        for dependency in dependencies:
            by_name[dependency.ecosystem.identity(dependency.name)].append(dependency)
        found: dict[str, list[Advisory]] = defaultdict(list)
        # One query for all names is far faster than one for each.
        for name, body in self._connection.execute(_RECORDS, (json.dumps(list(by_name)),)):
            record = parse_json(body, "the index")
            for dependency in by_name[name]:
                if advisory := advisory_for(record, dependency):
                    aliases = self._connection.execute(_ALIASES, (advisory.ids[0],))
                    known_as = frozenset(alias for (alias,) in aliases)
                    found[dependency.purl].append(replace(advisory, aliases=known_as))
        return {purl: AdvisoryAnswer(advisories, gap) for purl, advisories in found.items()}

    def close(self) -> None:
        self._connection.close()


def _open(path: Path) -> sqlite3.Connection:
    return sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)


def _is_current(path: Path, signature: str) -> bool:
    if not path.is_file():
        return False
    try:
        with closing(_open(path)) as connection:
            return connection.execute("SELECT signature FROM about").fetchall() == [(signature,)]
    except sqlite3.Error:
        return False


def _fill(connection: sqlite3.Connection, archive: Path, ecosystem: Ecosystem, signature: str) -> None:
    connection.executescript(_TABLES)
    newest = ""
    affects: list[tuple[str, int]] = []
    called: list[tuple[str, int]] = []
    for number, (source, data) in enumerate(_records(archive, str(archive))):
        with reading(source):
            record = as_table(parse_json(data, source))
            ids = {required_text(record, "id"), *texts(record, "aliases")}
            names = _package_names(record, ecosystem)
            newest = max(newest, text(record, "modified"))
            if not names or record.get("withdrawn"):
                continue
            kept = {key: record[key] for key in _KEPT_FIELDS if key in record} | {
                "summary": summary_of(record)
            }
        connection.execute("INSERT INTO record VALUES (?, ?)", (number, json.dumps(kept)))
        affects += [(name, number) for name in names]
        called += [(identifier, number) for identifier in ids]
    if not affects:
        raise InputError(f"{archive} holds no advisory for {ecosystem.name}")
    connection.executemany("INSERT INTO affects VALUES (?, ?)", affects)
    connection.executemany("INSERT INTO called VALUES (?, ?)", called)
    connection.execute("INSERT INTO about VALUES (?, ?)", (signature, newest))
    connection.commit()


def _package_names(record: Table, ecosystem: Ecosystem) -> set[str]:
    packages = [table(entry, "package") for entry in tables(record, "affected")]
    own = [package for package in packages if text(package, "ecosystem").partition(":")[0] == ecosystem.name]
    return {ecosystem.identity(text(package, "name")) for package in own}


def _records(archive: Path, source: str) -> Iterator[tuple[str, bytes]]:
    """Yield each record's name for messages, and its bytes."""
    try:
        with open_regular(archive) as file, zipfile.ZipFile(file) as zipped:
            members = [member for member in zipped.infolist() if member.filename.endswith(".json")]
            sizes = [member.file_size for member in members]
            if (
                len(sizes) > MOST_RECORDS
                or sum(sizes) > UNPACKED_LIMIT
                or max(sizes, default=0) > RECORD_LIMIT
            ):
                raise InputError(
                    f"{source} is past the limit of {MOST_RECORDS} records, "
                    f"of {format_size(RECORD_LIMIT)} each and {format_size(UNPACKED_LIMIT)} in all"
                )
            for member in members:
                with zipped.open(member) as record:
                    yield f"{source}: {member.filename}", record.read(RECORD_LIMIT)
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError) as error:
        raise InputError(f"{source} is not a whole zip archive: {error}") from error
