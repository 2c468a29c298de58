"""GitHub Releases. A release is filled as a draft, compared with what was verified, and then made public."""

import re
from functools import cached_property
from pathlib import Path
from typing import Self
from urllib.parse import quote, unquote

from relkit.hosts.github_draft import ReleaseDraft, fill_draft, find_draft
from relkit.hosts.host import Host, Upload, require_tag_at
from relkit.model import names
from relkit.model.repository import Repository
from relkit.services.github.api import Api
from relkit.services.github.releases import LARGEST_ASSET, MOST_ASSETS, GitHubAsset, GitHubRelease, Releases
from relkit.system import console
from relkit.system.actions import home_server
from relkit.system.errors import CheckError, IncompleteError
from relkit.system.files import format_size
from relkit.system.http import HttpError
from relkit.system.urls import GITHUB

_RELEASE_ADDRESS = re.compile(
    r"(?P<repository>https?://[^/]+/[^/]+/[^/]+)/releases/(latest(/download)?|(tag|download)/(?P<tag>.+?))/?"
)


class GitHubHost(Host):
    """The release that has a tag in a repository."""

    def __init__(self, releases: Releases, tag: str | None) -> None:
        """A `tag` of None stands for the repository's latest release."""
        self.repository = releases.api.repository
        self.address = f"{self.repository.url}/releases/latest"
        self._releases = releases
        self._assets: dict[str, GitHubAsset] | None = None
        if tag is not None:
            self.tag = tag
            self.address = f"{self.repository.url}/releases/tag/{quote(tag, safe='/@')}"

    @classmethod
    def of(cls, repository: Repository, tag: str | None) -> Self:
        """Return the host for a tag, or with None for the latest release."""
        return cls(Releases(Api.of(repository)), tag)

    @classmethod
    def at(cls, address: str) -> Self | None:
        """Take a release's page or download folder, on github.com or on the environment's own server."""
        match = _RELEASE_ADDRESS.fullmatch(address)
        if match is None:
            return None
        try:
            repository = Repository.parse(match["repository"])
        except ValueError:
            return None
        if repository.server not in (GITHUB, home_server()):
            return None
        return cls.of(repository, match["tag"] and unquote(match["tag"]))

    @cached_property
    def tag(self) -> str:
        """The release's tag. That of the latest release is asked for once."""
        latest = self._releases.latest()
        if latest is None:
            raise self._not_found("latest release")
        self.address = latest.html_url
        return latest.tag_name

    def tag_commit(self) -> str | None:
        """Return the commit that the tag points at, or None if there is no such tag."""
        return self._releases.tag_commit(self.tag)

    def is_public(self) -> bool:
        """Tell whether the tag has a release that is no draft."""
        if self._releases.by_tag(self.tag):
            return True
        self._releases.require_visible()
        return False

    def awaits_files(self, commit: str) -> bool:
        """Tell whether the tag is at this commit, and has a public release with no assets."""
        return self._empty_release() is not None and self.tag_commit() == commit

    def can_become_draft(self) -> bool:
        """Tell whether the release is mutable. Once an immutable one is deleted, its tag is lost for good."""
        return not self._public_release().immutable

    def list_files(self) -> dict[str, int]:
        """List the assets, less what broken uploads left."""
        return {name: asset.size for name, asset in self._public_assets().items()}

    def fetch(self, name: str, destination: Path, limit: int) -> bool:
        """Download one asset."""
        asset = self._public_assets().get(name)
        if asset is None:
            return False
        self._releases.download(asset, destination, limit=min(limit, asset.size))
        return True

    def digest(self, name: str) -> str | None:
        """Return the digest that GitHub states. Where it states none, download the asset."""
        asset = self._public_assets().get(name)
        if asset is None:
            return None
        return self._releases.sha256(asset)

    def put(self, upload: Upload, *, dry_run: bool) -> bool:
        """Fill this build's own draft, and make it public. GitHub lets one draft of a tag do that.

        A release that a bot has published with no files becomes that draft, unless it is immutable.
        """
        _require_fit(upload)
        console.detail(upload.notes("", {}))
        require_tag_at(self.tag, self.tag_commit(), upload.commit)
        if self.is_public():
            empty = self._empty_release()
            if empty is None or empty.immutable:
                return False
            if not dry_run and not self._take_back(empty):
                return False
        if dry_run:
            find_draft(self._releases, self.tag, upload)
            return True
        draft = None
        try:
            draft = fill_draft(self._releases, self.tag, upload)
            if draft:
                self._make_public(draft, upload)
        except HttpError:
            # If another run came first, GitHub refuses a second release of the tag.
            if self._releases.by_tag(self.tag) is None:
                raise
        public = self._releases.by_tag(self.tag, is_expected=True)
        if draft and public and public.id != draft.release.id:
            console.warn(f"another run published {self.tag} first; {draft.release.html_url} stays a draft")
        require_tag_at(self.tag, self.tag_commit(), upload.commit)
        return True

    def _empty_release(self) -> GitHubRelease | None:
        """Return the public release if it never had files. One with relkit's notes had, and has lost them."""
        release = self._releases.by_tag(self.tag)
        if release is None or "<!-- relkit:" in (release.body or "") or self._releases.assets(release):
            return None
        return release

    def _take_back(self, empty: GitHubRelease) -> bool:
        """Make an empty release a draft, so that nobody sees it half filled. Return whether it is one now."""
        console.say(f"{empty.html_url} has no files; it is a draft until it has them all")
        draft = self._releases.make_draft(empty)
        if not self._releases.assets(draft):
            return True
        # Another run has filled it since the last look, and a public version never changes.
        self._releases.update(draft, draft=False, make_latest="false")
        return False

    def _make_public(self, draft: ReleaseDraft, upload: Upload) -> None:
        fields = {"body": draft.text(), "prerelease": upload.is_prerelease(), "make_latest": "false"}
        # A release that makes its own tag names the commit. A job's token cannot promote or withdraw such
        # a release once the default branch has other workflows, so the tag is made first where it can be.
        tagged = self._releases.ensure_tag(self.tag, upload.commit)
        require_tag_at(self.tag, tagged, upload.commit)
        if tagged is None:
            console.warn(
                f"GitHub refused to make the tag {self.tag}, so the release will make it. Once the default "
                "branch has other workflows, only a token that may change them can promote or revert it"
            )
            fields["target_commitish"] = upload.commit
        if self._releases.by_tag(self.tag) is None:
            self._releases.update(draft.release, draft=False, **fields)

    def _public_release(self) -> GitHubRelease:
        release = self._releases.by_tag(self.tag)
        if release is None:
            raise self._not_found(f"release {self.tag}")
        return release

    def _public_assets(self) -> dict[str, GitHubAsset]:
        if self._assets is None:
            assets = self._releases.assets(self._public_release())
            self._assets = {asset.name: asset for asset in assets if asset.is_whole}
        return self._assets

    def _not_found(self, what: str) -> IncompleteError:
        return IncompleteError(
            f"{self.repository.url} has no published {what}; "
            "check the name, and for a private repository set GH_TOKEN (`gh auth token` prints gh's own)"
        )


def _require_fit(upload: Upload) -> None:
    """Refuse a release that GitHub would reject or alter, before anything is written."""
    if len(upload.digests) > MOST_ASSETS:
        raise CheckError(f"the release has {len(upload.digests)} files, and GitHub takes {MOST_ASSETS}")
    for name in upload.digests:
        size = (upload.folder / name).stat().st_size
        if size > LARGEST_ASSET:
            raise CheckError(
                f"{name} is {format_size(size)}, and GitHub takes only files under 2 GiB; "
                "split it, or use `relkit publish --to DIR` and another host"
            )
        if size == 0:
            raise CheckError(f"{name} is empty, and GitHub takes no empty file; leave it out of the release")
        if not names.is_portable(name):
            raise CheckError(
                f"GitHub would rename {name}, and {names.SUMS} would no longer match; "
                "use only letters, digits and . _ + @ - in its name"
            )
