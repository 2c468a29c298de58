"""OSV's API. Which advisories apply is asked on every run; their records are cached until they change."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from urllib.parse import quote

from relkit.audit.advisories.advisory import Advisory, advisory_for
from relkit.audit.advisories.service import Answer
from relkit.audit.unknown import Unknown
from relkit.dependencies.dependency import Dependency
from relkit.dependencies.ecosystems import GO, PYPI
from relkit.dependencies.shape import MalformedError, Table, as_table, required_text, tables, text
from relkit.system import console, http
from relkit.system.errors import InputError
from relkit.system.files import cache_folder, read_bytes
from relkit.system.parallel import parallel_map
from relkit.system.parsing import parse_json
from relkit.system.staging import write_atomic

BATCH = 1000
MOST_PAGES = 100

Stub = tuple[str, str]
"""A record's id, and when it last changed."""


class OsvApi:
    def __init__(self, url: str) -> None:
        self.url = url.rstrip("/")
        self._outage: Unknown | None = None

    @property
    def description(self) -> str:
        return self.url

    def look_up(self, dependencies: Sequence[Dependency]) -> Mapping[str, Answer]:
        console.say(f"Asking {self.url} about {len(dependencies)} packages")
        stubs: dict[str, list[Stub]] = {each.purl: [] for each in dependencies}
        gaps: dict[str, str] = {}
        for start in range(0, len(dependencies), BATCH):
            batch = dependencies[start : start + BATCH]
            try:
                self._query(batch, stubs)
            except (http.HttpError, MalformedError) as error:
                gaps |= {each.purl: f"OSV gave no whole answer: {error}" for each in batch}
        wanted = sorted({stub for found in stubs.values() for stub in found})
        records = dict(zip(wanted, parallel_map(self._record, wanted), strict=True))
        return {
            each.purl: Answer(
                [found for stub in stubs[each.purl] if (found := _advisory(stub, records[stub], each))],
                gaps.get(each.purl),
            )
            for each in dependencies
        }

    def _query(self, batch: Sequence[Dependency], stubs: dict[str, list[Stub]]) -> None:
        pending = [(each, "") for each in batch]
        for _ in range(MOST_PAGES):
            body = {"queries": [_question(each, token) for each, token in pending]}
            reply = http.request("POST", f"{self.url}/v1/querybatch", json=body).require_success()
            results = tables(as_table(reply.json(), "the reply"), "results")
            if len(results) != len(pending):
                raise MalformedError(f"{len(results)} results came for {len(pending)} queries")
            answered = [(each, result) for (each, _), result in zip(pending, results, strict=True)]
            for each, result in answered:
                stubs[each.purl] += [
                    (required_text(v, "id"), text(v, "modified")) for v in tables(result, "vulns")
                ]
            pending = [
                (each, token) for each, result in answered if (token := text(result, "next_page_token"))
            ]
            if not pending:
                return
        raise MalformedError(f"its reply runs past the limit of {MOST_PAGES} pages")

    def _record(self, stub: Stub) -> Table | Unknown:
        identifier, modified = stub
        url = f"{self.url}/v1/vulns/{quote(identifier, safe='')}"
        path = cache_folder() / "advisories" / f"{hashlib.sha256(url.encode()).hexdigest()}.json"
        with suppress(InputError, MalformedError):
            cached = as_table(parse_json(read_bytes(path, 2 * http.REPLY_LIMIT), str(path)))
            if modified and cached.get("modified") == modified:
                return as_table(cached.get("record"))
        if self._outage:
            return self._outage
        try:
            record = as_table(http.request("GET", url).require_success().json(), "the record")
            if text(record, "id") != identifier:
                raise MalformedError("another record came")
        except (http.HttpError, MalformedError) as error:
            if isinstance(error, http.HttpError) and error.status is None:
                self._outage = Unknown(str(error))
            return Unknown(str(error))
        with suppress(OSError):  # A cache that cannot be written costs only time.
            write_atomic(path, json.dumps({"modified": modified, "record": record}).encode())
        return record


def _question(dependency: Dependency, token: str) -> dict[str, object]:
    ecosystem, version = dependency.ecosystem, dependency.version
    if ecosystem is PYPI:
        # OSV puts 2.0.1+cpu after 2.0.1, and so past a range that ends there.
        version = version.partition("+")[0]
    return {
        "package": {"ecosystem": ecosystem.name, "name": dependency.name},
        "version": version.removeprefix("v") if ecosystem is GO else version,
        **({"page_token": token} if token else {}),
    }


def _advisory(stub: Stub, record: Table | Unknown, dependency: Dependency) -> Advisory | None:
    if not isinstance(record, Unknown):
        try:
            return advisory_for(record, dependency, confirmed=True)
        except MalformedError as error:
            record = Unknown(str(error))
    return Advisory.unread(stub[0], record.reason)
