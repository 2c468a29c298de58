"""OSV's API. Which advisories apply is asked on every run; their records are cached until they change."""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import quote

from relkit.audit.advisories import AdvisoryAnswer, AdvisoryService
from relkit.audit.advisories.advisory import Advisory, advisory_for
from relkit.audit.lookups import FailedLookup
from relkit.dependencies.dependency import Dependency
from relkit.dependencies.ecosystems import GO, PYPI, python_release
from relkit.dependencies.shape import MalformedError, Table, as_table, required_text, tables, text
from relkit.system import console, http
from relkit.system.errors import InputError
from relkit.system.files import cache_folder, read_bytes
from relkit.system.parallel import parallel_map
from relkit.system.parsing import parse_json
from relkit.system.staging import write_atomic

BATCH = 1000
MOST_PAGES = 100


class _RecordVersion(NamedTuple):
    id: str
    modified: str


class OsvApi:
    """Asks the API about public packages. The others are matched against `database`, on this machine."""

    def __init__(self, url: str, is_public: Callable[[Dependency], bool], database: AdvisoryService) -> None:
        self._url = url.rstrip("/")
        self._is_public = is_public
        self._database = database
        self._outage: FailedLookup | None = None
        self.description = self._url

    def look_up(self, dependencies: Sequence[Dependency]) -> Mapping[str, AdvisoryAnswer]:
        """Return an answer for each purl."""
        public = {dependency.purl: dependency for dependency in dependencies if self._is_public(dependency)}
        others = [dependency for dependency in dependencies if dependency.purl not in public]
        answers: dict[str, AdvisoryAnswer] = {}
        if public:
            answers |= self._ask(list(public.values()))
        if others:
            self.description = (
                f"{self._url}; for packages not known to be public, {self._database.description}"
            )
            answers |= self._database.look_up(others)
        return answers

    def _ask(self, dependencies: list[Dependency]) -> dict[str, AdvisoryAnswer]:
        console.say(f"Asking {self._url} about {len(dependencies)} packages")
        matched: dict[str, list[_RecordVersion]] = {dependency.purl: [] for dependency in dependencies}
        gaps: dict[str, str] = {}
        for start in range(0, len(dependencies), BATCH):
            batch = dependencies[start : start + BATCH]
            try:
                self._query(batch, matched)
            except (http.HttpError, MalformedError) as error:
                gaps |= {dependency.purl: f"OSV gave no whole answer: {error}" for dependency in batch}

        wanted = sorted({version for versions in matched.values() for version in versions})
        records = dict(zip(wanted, parallel_map(self._record, wanted), strict=True))
        answers = {}
        for dependency in dependencies:
            found = (
                _advisory(version.id, records[version], dependency) for version in matched[dependency.purl]
            )
            answers[dependency.purl] = AdvisoryAnswer(list(filter(None, found)), gaps.get(dependency.purl))
        return answers

    def _query(self, batch: Sequence[Dependency], matched: dict[str, list[_RecordVersion]]) -> None:
        """Add the records of each dependency to `matched`, page by page."""
        pending = [(dependency, "") for dependency in batch]
        for _ in range(MOST_PAGES):
            queries = [_question(dependency, token) for dependency, token in pending]
            results = tables(self._send("POST", "/v1/querybatch", {"queries": queries}), "results")
            if len(results) != len(pending):
                raise MalformedError(f"{len(results)} results came for {len(pending)} queries")
            unfinished = []
            for (dependency, _token), result in zip(pending, results, strict=True):
                for record in tables(result, "vulns"):
                    matched[dependency.purl].append(
                        _RecordVersion(required_text(record, "id"), text(record, "modified"))
                    )
                if token := text(result, "next_page_token"):
                    unfinished.append((dependency, token))
            if not unfinished:
                return
            pending = unfinished
        raise MalformedError(f"its reply runs past the limit of {MOST_PAGES} pages")

    def _record(self, version: _RecordVersion) -> Table | FailedLookup:
        route = f"/v1/vulns/{quote(version.id, safe='')}"
        key = hashlib.sha256((self._url + route).encode()).hexdigest()
        path = cache_folder() / "advisories" / f"{key}.json"
        with suppress(InputError, MalformedError):
            cached = as_table(parse_json(read_bytes(path, 2 * http.REPLY_LIMIT), str(path)))
            if version.modified and cached.get("modified") == version.modified:
                return as_table(cached.get("record"))
        try:
            record = self._send("GET", route)
            if text(record, "id") != version.id:
                raise MalformedError("another record came")
        except (http.HttpError, MalformedError) as error:
            return FailedLookup(str(error))
        with suppress(OSError):  # A cache that cannot be written costs only time.
            write_atomic(path, json.dumps({"modified": version.modified, "record": record}).encode())
        return record

    def _send(self, method: str, route: str, body: object = None) -> Table:
        """A server that gave no whole reply is not asked again, or an outage would take hours."""
        if self._outage:
            raise http.HttpError(self._outage.reason)
        try:
            reply = http.request(method, self._url + route, json=body)
        except http.HttpError as error:
            self._outage = FailedLookup(str(error))
            raise
        return as_table(reply.require_success().json(), "the reply")


def _question(dependency: Dependency, page_token: str) -> dict[str, object]:
    version = dependency.version
    if dependency.ecosystem is PYPI:
        # OSV puts 2.0.1+cpu after 2.0.1, and so past a range that ends there.
        version = python_release(version)
    if dependency.ecosystem is GO:
        version = version.removeprefix("v")
    package = {"ecosystem": dependency.ecosystem.name, "name": dependency.name}
    if page_token:
        return {"package": package, "version": version, "page_token": page_token}
    return {"package": package, "version": version}


def _advisory(identifier: str, record: Table | FailedLookup, dependency: Dependency) -> Advisory | None:
    if isinstance(record, FailedLookup):
        return Advisory.unread(identifier, record.reason)
    try:
        return advisory_for(record, dependency, confirmed=True)
    except MalformedError as error:
        return Advisory.unread(identifier, str(error))
