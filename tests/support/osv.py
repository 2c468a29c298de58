"""OSV on loopback and on disk. It matches as the OSV schema says, with none of relkit's code."""

import io
import json
import zipfile
from collections import defaultdict
from datetime import UTC, datetime

import semver
from packaging.utils import canonicalize_name
from packaging.version import Version

from tests.support.server import Response, Server


def record(identifier, name, *, ecosystem="PyPI", fixed="2.0.0", events=None, entry=None, **fields):
    """An advisory for all versions before `fixed`. `entry` adds to its one item of `affected`."""
    events = events or [{"introduced": "0"}, *([{"fixed": fixed}] if fixed else [])]
    affected = {
        "package": {"ecosystem": ecosystem, "name": name},
        "ranges": [{"type": "ECOSYSTEM", "events": events}],
        **(entry or {}),
    }
    now = datetime.now(UTC).strftime("%Y-%m-%dT00:00:00Z")
    return {
        "id": identifier,
        "modified": now,
        "summary": f"A fault in {name}",
        "affected": [affected],
        **fields,
    }


def write_database(folder, records):
    by_ecosystem = defaultdict(list)
    for each in records:
        by_ecosystem[each["affected"][0]["package"]["ecosystem"]].append(each)
    for ecosystem, own in by_ecosystem.items():
        (folder / ecosystem).mkdir(parents=True, exist_ok=True)
        with zipfile.ZipFile(folder / ecosystem / "all.zip", "w") as archive:
            for each in own:
                archive.writestr(f"{each['id']}.json", json.dumps(each))
    return folder


def read_database(folder):
    for path in sorted(folder.glob("*/all.zip")):
        with zipfile.ZipFile(path) as archive:
            yield from (json.loads(archive.read(name)) for name in archive.namelist())


class Osv(Server):
    """Gives at most `page_size` ids for a query at a time, and leaves out withdrawn records, as OSV does."""

    def __init__(self, records, page_size=5):
        super().__init__(self.reply)
        self.page_size = page_size
        self.records = {each["id"]: each for each in records}
        self._entries = defaultdict(list)
        for each in self.records.values():
            for entry in () if "withdrawn" in each else each["affected"]:
                self._entries[_key(entry["package"])].append((each["id"], entry))

    def reply(self, request):
        if request.path == "/v1/querybatch":
            queries = request.json["queries"]
            return (
                Response(400)
                if len(queries) > 1000
                else Response(body={"results": list(map(self._page, queries))})
            )
        if request.path.endswith("/all.zip"):
            return self._export(request.path.split("/")[1])
        if request.path == "/v1/query":
            found = [self.records[each] for each in self._matches(request.json)]
            return Response(body={"vulns": found} if found else {})
        found = self.records.get(request.path.removeprefix("/v1/vulns/"))
        return Response(body=found) if found else Response(404, {"code": 5, "message": "Bug not found."})

    @property
    def options(self):
        """Has `relkit audit` use this server as the API and as the bulk export."""
        return ("--osv-url", self.url, "--osv-export-url", self.url)

    def _export(self, ecosystem):
        identifiers = {
            pair[0] for key, pairs in self._entries.items() if key[0] == ecosystem for pair in pairs
        }
        buffer = io.BytesIO()
        with zipfile.ZipFile(buffer, "w") as archive:
            for identifier in sorted(identifiers):
                archive.writestr(f"{identifier}.json", json.dumps(self.records[identifier]))
        return Response(body=buffer.getvalue())

    def _page(self, query):
        found, start = self._matches(query), int(query.get("page_token", 0))
        end = start + self.page_size
        stubs = [{"id": each, "modified": self.records[each]["modified"]} for each in found[start:end]]
        return ({"vulns": stubs} if stubs else {}) | (
            {"next_page_token": str(end)} if end < len(found) else {}
        )

    def _matches(self, query):
        entries = self._entries.get((query["package"]["ecosystem"], query["package"]["name"]), ())
        return sorted({identifier for identifier, entry in entries if affects(entry, query["version"])})


def affects(entry, version):
    parse = Version if entry["package"]["ecosystem"] == "PyPI" else semver.Version.parse
    ranges = [each["events"] for each in entry.get("ranges", ()) if each["type"] != "GIT"]
    return version in entry.get("versions", ()) or any(
        _includes(each, parse(version), parse) for each in ranges
    )


def _includes(events, version, parse):
    pairs = [pair for event in events for pair in event.items()]
    vulnerable = False
    for kind, bound in sorted(pairs, key=lambda pair: (pair[1] != "0", pair[1] != "0" and parse(pair[1]))):
        if kind == "introduced" and (bound == "0" or version >= parse(bound)):
            vulnerable = True
        elif (kind == "fixed" and version >= parse(bound)) or (
            kind == "last_affected" and version > parse(bound)
        ):
            vulnerable = False
    return vulnerable


def _key(package):
    ecosystem, name = package["ecosystem"], package["name"]
    return ecosystem, canonicalize_name(name) if ecosystem == "PyPI" else name
