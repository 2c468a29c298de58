"""A repository's releases, with their assets and tags."""

import re
from collections.abc import Callable, Mapping
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import BinaryIO, Literal, TypeVar
from urllib.parse import quote, urlencode

from pydantic import Field

from relkit.model.manifest import Commit, FileName, Record
from relkit.services.github.api import Api, read_as
from relkit.system import http
from relkit.system.errors import IncompleteError
from relkit.system.files import GIB, file_digest
from relkit.system.http import HttpError, RateLimitError
from relkit.system.retry import retry

LARGEST_ASSET = 2 * GIB - 1
MOST_ASSETS = 1000
# GitHub may refuse the page after these.
MOST_LISTED_RELEASES = 1000
MOST_NESTED_TAGS = 10

Outcome = TypeVar("Outcome")


class GitHubRelease(Record):
    """A release or a draft, as the API describes it."""

    id: int
    tag_name: str
    target_commitish: str
    draft: bool
    prerelease: bool
    immutable: bool = False
    body: str | None = None
    html_url: str
    upload_url: str


class GitHubAsset(Record):
    """A file of a release, as the API describes it."""

    id: int
    name: FileName
    size: int = Field(ge=0)
    state: str
    digest: str | None = None
    """`sha256:HEX`. Older assets and older servers have none."""
    browser_download_url: str

    @property
    def is_whole(self) -> bool:
        """Whether its upload ended well. One that broke, or is running, leaves another state."""
        return self.state == "uploaded"

    @property
    def api_path(self) -> str:
        """Its address in the API, below the repository."""
        return f"/releases/assets/{self.id}"


class _GitObject(Record):
    type: Literal["commit", "tag", "tree", "blob"]
    sha: Commit


class _GitReference(Record):
    object: _GitObject


class _RepositoryFacts(Record):
    private: bool


class _GeneratedNotes(Record):
    body: str


class _LagError(HttpError):
    """GitHub does not show something that is known to exist. Its reads lag behind its writes."""


class Releases:
    """Reads and writes the releases of one repository."""

    def __init__(self, api: Api) -> None:
        self.api = api
        self._tags_seen_public: set[str] = set()
        self._computed_digests: dict[int, str] = {}
        self._facts: _RepositoryFacts | None = None

    def require_visible(self) -> None:
        """Refuse a repository that the token cannot see, in which every release would seem to be missing."""
        self._repository_facts()

    def is_private(self) -> bool:
        """Tell whether the repository's files are served only to those who are logged in."""
        return self._repository_facts().private

    def by_tag(self, tag: str, *, is_expected: bool = False) -> GitHubRelease | None:
        """Return the tag's public release, or None. Wait for one that is expected, or was seen before."""

        def look() -> GitHubRelease | None:
            release = self.api.find(_by_tag(tag), GitHubRelease)
            if release:
                self._tags_seen_public.add(tag)
            elif is_expected or tag in self._tags_seen_public:
                raise _LagError(f"GitHub does not show {tag} as public; run this again", is_transient=True)
            return release

        return retry(look, after=_LagError)

    def reread(self, release: GitHubRelease) -> GitHubRelease:
        """Return a release or a draft as it is now."""
        reply = _despite_lag(lambda: self.api.send("GET", f"/releases/{release.id}"))
        return read_as(GitHubRelease, reply.json(), reply.url)

    def latest(self) -> GitHubRelease | None:
        """Return the release that GitHub calls the latest, if there is one."""
        return self.api.find("/releases/latest", GitHubRelease)

    def newest(self, count: int = MOST_LISTED_RELEASES) -> list[GitHubRelease]:
        """List the newest releases, with the drafts if the token may write. Pages are large: ask for few."""
        return _despite_lag(lambda: list(islice(self.api.items("/releases", GitHubRelease), count)))

    def assets(self, release: GitHubRelease) -> list[GitHubAsset]:
        """List a release's assets, those that are not whole too."""
        return _despite_lag(lambda: list(self.api.items(f"/releases/{release.id}/assets", GitHubAsset)))

    def download(self, asset: GitHubAsset, destination: Path, *, limit: int = LARGEST_ASSET) -> None:
        """Download an asset. Only the API serves a private one; the web address spares the API's quota."""
        if self.api.token:
            _despite_lag(lambda: self.api.download(asset.api_path, destination, limit=limit))
        else:
            _despite_lag(lambda: http.download(asset.browser_download_url, destination, limit=limit))

    def sha256(self, asset: GitHubAsset) -> str:
        """Return the digest that GitHub states for an asset. Where it states none, download the asset."""
        if asset.digest and asset.digest.startswith("sha256:"):
            return asset.digest.removeprefix("sha256:")
        if asset.id not in self._computed_digests:
            with TemporaryDirectory(prefix="relkit-") as scratch:
                self.download(asset, Path(scratch, "asset"))
                self._computed_digests[asset.id] = file_digest(Path(scratch, "asset"))
        return self._computed_digests[asset.id]

    def create(self, **fields: object) -> GitHubRelease:
        """Make a release or a draft."""
        return self._write("POST", "/releases", fields)

    def update(self, release: GitHubRelease, **fields: object) -> GitHubRelease:
        """Change some fields of a release."""
        if release.draft:
            # A draft that is edited without its tag loses it.
            fields["tag_name"] = release.tag_name
        try:
            return _despite_lag(lambda: self._write("PATCH", f"/releases/{release.id}", fields))
        except HttpError as error:
            target = str(fields.get("target_commitish", release.target_commitish))
            if not _is_refusal(error) or not re.fullmatch("[0-9a-f]{40}", target):
                raise
            raise HttpError(
                f"{error}\nGitHub also refuses a release at {target} if that commit's workflows differ from "
                "the default branch's; run this with a token that may change workflows, which a job's cannot",
                error.status,
            ) from error

    def make_draft(self, release: GitHubRelease) -> GitHubRelease:
        """Turn a public release into a draft. Its tag stays. GitHub refuses this for an immutable one."""
        draft = self.update(release, draft=True, tag_name=release.tag_name)

        def require_hidden() -> None:
            shown = self.api.find(_by_tag(release.tag_name), GitHubRelease)
            if shown and shown.id == release.id:
                raise _LagError(f"GitHub still shows {release.tag_name}; run this again", is_transient=True)

        retry(require_hidden, after=_LagError)
        self._tags_seen_public.discard(release.tag_name)
        return draft

    def generate_notes(self, tag: str, commit: str, previous_tag: str | None) -> str:
        """Return GitHub's own list of the changes since another tag. This stores nothing."""
        fields = {"tag_name": tag, "target_commitish": commit}
        if previous_tag:
            fields["previous_tag_name"] = previous_tag
        reply = retry(lambda: self.api.send("POST", "/releases/generate-notes", fields))
        return read_as(_GeneratedNotes, reply.json(), reply.url).body

    def upload(self, release: GitHubRelease, name: str, content: BinaryIO) -> None:
        """Add an asset. The request is not repeated after a fault, since it may have taken effect."""
        url = f"{release.upload_url.partition('{')[0]}?{urlencode({'name': name})}"
        _despite_lag(lambda: self.api.upload(url, content))

    def delete_asset(self, asset: GitHubAsset) -> None:
        """Delete an asset, unless it is gone already."""
        try:
            self.api.send("DELETE", asset.api_path)
        except HttpError as error:
            if error.status != 404:
                raise

    def tag_commit(self, tag: str) -> str | None:
        """Return the commit behind a tag, through any annotated tags, or None if there is no such tag."""
        reference = self.api.find(f"/git/ref/tags/{quote(tag)}", _GitReference)
        if reference is None:
            return None
        for _ in range(MOST_NESTED_TAGS):
            if reference is None or reference.object.type != "tag":
                break
            reference = self.api.find(f"/git/tags/{reference.object.sha}", _GitReference)
        if reference is None or reference.object.type != "commit":
            raise IncompleteError(f"the tag {tag} of {self.api.repository.url} does not lead to a commit")
        return reference.object.sha

    def ensure_tag(self, tag: str, commit: str) -> str | None:
        """Make the tag unless it exists, and return its commit. Return None if the token may not make it."""

        def find_or_create() -> str | None:
            if existing := self.tag_commit(tag):
                return existing
            try:
                self.api.send("POST", "/git/refs", {"ref": f"refs/tags/{tag}", "sha": commit})
            except HttpError as error:
                if _is_refusal(error):
                    return None
                # 422 is the answer if another run has just made it, or if GitHub lacks the commit.
                raise HttpError(
                    f"cannot make the tag {tag} at {commit}: {error}",
                    error.status,
                    is_transient=error.is_transient or error.status == 422,
                ) from error
            return commit

        return retry(find_or_create)

    def _repository_facts(self) -> _RepositoryFacts:
        if self._facts is None:
            reply = self.api.send("GET", "")
            self._facts = read_as(_RepositoryFacts, reply.json(), reply.url)
        return self._facts

    def _write(self, method: str, path: str, fields: Mapping[str, object]) -> GitHubRelease:
        reply = self.api.send(method, path, fields)
        return read_as(GitHubRelease, reply.json(), reply.url)


def _by_tag(tag: str) -> str:
    return f"/releases/tags/{quote(tag, safe='')}"


def _is_refusal(error: HttpError) -> bool:
    """Tell whether the token may not do this. GitHub answers a rate limit with 403 too."""
    return error.status in (403, 404) and not isinstance(error, RateLimitError)


def _despite_lag(request: Callable[[], Outcome]) -> Outcome:
    """Repeat a request about something that is known to exist, if the answer is "not found"."""

    def attempt() -> Outcome:
        try:
            return request()
        except HttpError as error:
            if error.status != 404:
                raise
            raise _LagError(str(error), error.status, is_transient=True) from error

    return retry(attempt, after=_LagError)
