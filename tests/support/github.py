"""GitHub on loopback, for one repository, laid out as Enterprise Server is.

with LoopbackGitHub() as github:
    github.tags["v1.0.0"] = commit
    github.add_release("v1.0.0", folder)
    relkit("verify", "github:acme/hello@v1.0.0", env=github.env)
"""

import hashlib
import itertools
import json
import threading
from contextlib import contextmanager
from dataclasses import dataclass

import cramjam

from tests.support.github_routes import TOKEN, GitHubRoutes, StoredAsset, StoredRelease, refusal
from tests.support.github_settings import SettingsRoutes
from tests.support.server import Server


@dataclass
class Fault:
    number: int
    after: bool
    status: int | None
    lasting: bool


class LoopbackGitHub(GitHubRoutes, SettingsRoutes):
    """Assets and bundles are served by `storage`, another host, which refuses a token as GitHub's does."""

    def __init__(self, path="acme/hello", **options):
        self._first_path = path
        self.server = Server(self.with_faults(self._route))
        self.storage = Server(self.with_faults(self._stored))
        self.url = self.server.url
        self.env = {"GITHUB_SERVER_URL": self.url, "GITHUB_API_URL": f"{self.url}/api/v3", "GH_TOKEN": TOKEN}
        self._lock = threading.RLock()
        self.reset(**options)

    def reset(self, *, private=False, immutable=False, page_size=100, digests=True):
        """Start again as an empty repository. Without `digests`, assets are listed as older servers do."""
        self.private, self.immutable, self.page_size, self.digests = private, immutable, page_size, digests
        self.path, self.former_paths = self._first_path, []
        self.tags = {}
        """Commits by tag. `annotate` makes one an annotated tag."""
        self.releases = []
        self.other_workflows = set()
        """Commits whose workflows are not the default branch's. A job's token cannot aim a release at one."""
        self.watch = lambda _request: None
        """Called before each request; a Response that it returns is sent in place of GitHub's."""
        self.upload_root = f"{self.url}/api/uploads"
        self.reset_settings()
        self.served = 0
        self.server.requests.clear()
        self.storage.requests.clear()
        self._ids = itertools.count(1)
        self._annotated, self._attestations, self._blobs = {}, {}, {}
        self._chosen_latest = self._fault = None

    def __enter__(self):
        self.server.__enter__()
        self.storage.__enter__()
        return self

    def __exit__(self, *error):
        self.server.__exit__(*error)
        self.storage.__exit__(*error)

    @property
    def repository(self):
        return f"{self.url}/{self.path}"

    def rename(self, path):
        """Rename or transfer the repository. Its earlier names redirect, on the web and in the API."""
        self.former_paths.append(self.path)
        self.path = path

    def add_release(self, tag, files, *, draft=False, prerelease=False):
        """`files` is a folder, or bytes by name. A full release becomes the latest."""
        if not isinstance(files, dict):
            files = {path.name: path.read_bytes() for path in sorted(files.iterdir())}
        release = StoredRelease(next(self._ids), tag, draft=draft, prerelease=prerelease)
        release.assets = [StoredAsset(next(self._ids), name, data) for name, data in files.items()]
        self.releases.append(release)
        if not (draft or prerelease):
            self._chosen_latest = release
        return release

    def make_latest(self, tag):
        self._chosen_latest = self.published(tag)
        self._chosen_latest.prerelease = False

    def annotate(self, tag):
        self._annotated[tag] = hashlib.sha1(tag.encode()).hexdigest()

    def add_attestation(self, sha256, bundle, *, inline=True):
        """`bundle` is JSON as bytes. One that is not `inline` is served at its `bundle_url` alone."""
        url = self._store(bytes(cramjam.snappy.compress_raw(bundle)))
        entry = {"bundle": json.loads(bundle) if inline else None, "bundle_url": url, "repository_id": 1}
        self._attestations.setdefault(sha256, []).append(entry)

    def fail(self, number, *, after=False, status=502, lasting=False):
        """Fail the `number`th request from now, before or `after` it takes effect.

        A `status` of None drops the connection. A `lasting` fault fails all later requests too, until `mend`.
        """
        self._fault = Fault(self.served + number, after, status, lasting)

    def mend(self):
        self._fault = None

    @contextmanager
    def unlocked(self):
        """Requests are served one at a time; within this, a `watch` lets others overtake its own."""
        self._lock.release()
        try:
            yield
        finally:
            self._lock.acquire()

    def with_faults(self, route):
        """An `answer` whose requests are counted, watched and failed along with this GitHub's."""

        def answer(request):
            with self._lock:
                self.served += 1
                fault = self._fault
                if (
                    not fault
                    or self.served < fault.number
                    or (self.served > fault.number and not fault.lasting)
                ):
                    return self.watch(request) or route(request)
                if self.served == fault.number and fault.after:
                    route(request)
                elif self.served == fault.number and request.path.startswith("/api/uploads/"):
                    self._break_upload(route(request))
                return fault.status and refusal(fault.status, "Server Error")

        return answer

    def _break_upload(self, response):
        if response.status == 201:
            _, asset = self._asset(response.body["id"])
            asset.data, asset.state = b"", "starter"
