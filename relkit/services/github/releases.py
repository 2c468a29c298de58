"""A repository's releases and their assets."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import quote, urlencode

from pydantic import Field

from relkit.model.manifest import FileName, Record
from relkit.services.github.api import Api, read_as
from relkit.system import http
from relkit.system.files import GIB
from relkit.system.http import HttpError

LARGEST_ASSET = 2 * GIB - 1
MOST_ASSETS = 1000


class Release(Record):
    id: int
    tag_name: str
    target_commitish: str
    draft: bool
    prerelease: bool
    body: str | None = None
    html_url: str
    upload_url: str


class ReleaseAsset(Record):
    id: int
    name: FileName
    size: int = Field(ge=0)
    state: str
    digest: str | None = None
    """`sha256:HEX`. Older assets and older servers have none."""
    browser_download_url: str

    @property
    def is_whole(self) -> bool:
        """A broken upload leaves an asset in another state."""
        return self.state == "uploaded"


@dataclass(frozen=True)
class Releases:
    api: Api

    def require_visible(self) -> None:
        """GitHub answers "not found" for a repository that the token cannot see, as for a missing release."""
        self.api.send("GET", "")

    def by_tag(self, tag: str) -> Release | None:
        """Never a draft."""
        return self.api.find(f"/releases/tags/{quote(tag, safe='')}", Release)

    def latest(self) -> Release | None:
        return self.api.find("/releases/latest", Release)

    def all(self) -> Iterator[Release]:
        """Drafts too, for a token that may write."""
        return self.api.items("/releases", Release)

    def assets(self, release: Release) -> list[ReleaseAsset]:
        return list(self.api.items(f"/releases/{release.id}/assets", ReleaseAsset))

    def download(self, asset: ReleaseAsset, destination: Path, *, limit: int = LARGEST_ASSET) -> None:
        """Only the API serves a private or draft asset; without a token the web address spares its quota."""
        if self.api.token is None:
            http.download(asset.browser_download_url, destination, limit=limit)
        else:
            url = self.api.url(f"/releases/assets/{asset.id}")
            headers = self.api.headers(url, accept="application/octet-stream")
            http.download(url, destination, limit=limit, headers=headers)

    def create(self, **fields: object) -> Release:
        return self._write("POST", "/releases", fields, "")

    def update(self, release: Release, **fields: object) -> Release:
        # A draft that is edited without its tag loses it.
        tag = {"tag_name": release.tag_name} if release.draft else {}
        return self._write("PATCH", f"/releases/{release.id}", tag | fields, release.target_commitish)

    def upload(self, release: Release, file: Path) -> None:
        self.api.upload(f"{release.upload_url.partition('{')[0]}?{urlencode({'name': file.name})}", file)

    def delete_asset(self, asset: ReleaseAsset) -> None:
        try:
            self.api.send("DELETE", f"/releases/assets/{asset.id}")
        except HttpError as error:
            # An earlier attempt may have deleted it and lost its reply.
            if error.status != 404:
                raise

    def _write(self, method: str, path: str, fields: Mapping[str, object], old_target: str) -> Release:
        try:
            reply = self.api.send(method, path, fields)
        except HttpError as error:
            target = str(fields.get("target_commitish", old_target))
            if error.status not in (403, 404) or not re.fullmatch("[0-9a-f]{40}", target):
                raise
            raise HttpError(
                f"{error}\nGitHub also refuses a release at {target} if that commit's workflows differ from "
                "the default branch's; run this with a token that may change workflows, which a job's cannot",
                error.status,
            ) from error
        return read_as(Release, reply.json(), reply.url)
