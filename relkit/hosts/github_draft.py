"""The draft that one build fills on GitHub, and no other build touches.

A tag can have any number of drafts, and a draft only one file of each name. So a draft belongs to the
build whose SHA256SUMS it holds: that file goes up first, and is never replaced. A build that finds no
draft of its own, and none that is free, makes another.
"""

import re
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from relkit.hosts.host import SIGNATURE_LIMIT, Upload
from relkit.model import names
from relkit.services.github.releases import GitHubAsset, GitHubRelease, Releases
from relkit.system import console
from relkit.system.errors import CheckError, IncompleteError
from relkit.system.files import format_size
from relkit.system.http import HttpError
from relkit.system.parallel import parallel_map
from relkit.system.retry import retry

# GitHub answers many writes at once with its secondary rate limit.
UPLOADS_AT_ONCE = 4
# A draft that is further down the list is left alone, as another build's is.
RELEASES_SEARCHED = 200

# A new draft says whose it is, since it has no SHA256SUMS yet.
_BUILD_MARK = re.compile(r"\n?<!-- relkit:build ([0-9a-f]{64}) -->\s*\Z")


class _UnfinishedError(IncompleteError):
    """The draft is not yet as it should be, and another round may get it there."""


@dataclass(frozen=True)
class _DraftChanges:
    """What makes a draft equal to the release."""

    delete: list[GitHubAsset]
    upload: list[str]

    @property
    def files(self) -> list[str]:
        return sorted({*self.upload, *(asset.name for asset in self.delete)})


class ReleaseDraft:
    """A draft of the release's tag, seen from one build."""

    def __init__(self, releases: Releases, release: GitHubRelease, upload: Upload) -> None:
        self.release = release
        self._releases = releases
        self._upload = upload
        self._assets: dict[str, GitHubAsset] = {}
        self._errors: list[HttpError] = []

    def text(self) -> str:
        """Return the text for the public page: the notes, below whatever a person wrote."""
        return self._upload.notes(_unmarked(self.release.body))

    def refresh(self) -> None:
        """Read the list of assets again."""
        self._assets = {asset.name: asset for asset in self._releases.assets(self.release)}

    def is_claimed(self) -> bool:
        """Tell whether the draft holds this build's SHA256SUMS."""
        return self._holds(names.SUMS)

    def is_another_builds(self) -> bool:
        """Tell whether another build has claimed the draft, or has begun to."""
        if self.is_claimed():
            return False
        mark = _BUILD_MARK.search(self.release.body or "")
        if mark and mark[1] != self._upload.digest:
            return True
        if sums := self._assets.get(names.SUMS):
            # An upload that is not whole may be running still. Only the mark tells whose it is.
            return sums.is_whole or not mark
        shared = self._assets.keys() & self._upload.digests.keys()
        return any(not self._holds(name) for name in shared if not names.is_signature(name))

    def require_no_foreign_file(self) -> None:
        """Refuse a draft with a file that is no part of the release: it would go public unsigned."""
        foreign = [name for name in self._assets if name not in self._upload.digests]
        foreign = [name for name in foreign if not names.is_signature(name)]
        if foreign:
            raise CheckError(
                f"the draft {self.release.html_url} holds {', '.join(foreign[:10])}, which this release "
                "does not; list it under build.assets so that it is signed, or keep a copy and take it "
                "out of the draft"
            )

    def claim(self) -> None:
        """Upload SHA256SUMS, unless it is there. Of two builds that try at once, one succeeds."""
        if self.is_claimed():
            return
        if broken := self._assets.get(names.SUMS):
            self._delete([broken])
        self._send(names.SUMS)
        self.refresh()
        if not self.is_claimed():
            raise self._unfinished([names.SUMS])

    def fill(self) -> None:
        """Upload what the draft lacks, until GitHub's own list shows exactly the release's files."""

        def work_one_round() -> None:
            # An asset that looked broken a while ago may have been an upload that another run has finished.
            if not all(asset.is_whole for asset in self._assets.values()):
                self.refresh()
            work = self._work_left()
            if not work.files:
                return
            self._errors.clear()
            self._delete(work.delete)
            parallel_map(self._send, work.upload, workers=UPLOADS_AT_ONCE)
            self.refresh()
            if left := self._work_left().files:
                raise self._unfinished(left)

        retry(work_one_round, after=_UnfinishedError)

    def _work_left(self) -> _DraftChanges:
        if not self.is_claimed():
            raise IncompleteError(f"something else changed the draft {self.release.html_url}; publish again")
        self.require_no_foreign_file()
        self._adopt_signatures()
        good = {name for name in self._upload.digests if self._holds(name)}
        missing = [name for name in self._upload.digests if name not in good]
        return _DraftChanges(
            delete=[asset for name, asset in self._assets.items() if name not in good],
            upload=sorted(missing, key=self._size, reverse=True),
        )

    def _adopt_signatures(self) -> None:
        """Take over the signatures from another sealing of this build, whose run may be relying on them."""
        others = [
            asset
            for name, asset in self._assets.items()
            if names.is_signature(name) and asset.is_whole and not self._holds(name)
        ]
        if not others:
            return
        with TemporaryDirectory(prefix="relkit-") as scratch:
            copies = {asset.name: Path(scratch, asset.name) for asset in others}
            for asset in others:
                self._releases.download(asset, copies[asset.name], limit=SIGNATURE_LIMIT)
            adopted = self._upload.with_signatures(copies)
        if adopted:
            self._upload = adopted
        else:
            console.say("The draft's signatures are not for this release; replacing them")

    def _holds(self, name: str) -> bool:
        asset = self._assets.get(name)
        if asset is None or not asset.is_whole:
            return False
        return self._releases.sha256(asset) == self._upload.digests.get(name)

    def _size(self, name: str) -> int:
        return (self._upload.folder / name).stat().st_size

    def _delete(self, assets: list[GitHubAsset]) -> None:
        if assets and self._releases.by_tag(self.release.tag_name):
            raise IncompleteError(f"another run has just published {self.release.tag_name}; publish again")
        for asset in assets:
            self._releases.delete_asset(asset)

    def _send(self, name: str) -> None:
        """Upload a private copy of the file, which nothing can change once it has been checked."""
        with TemporaryFile(prefix="relkit-") as copy:
            self._upload.copy(name, copy)
            console.say(f"Uploading {name} ({format_size(copy.tell())})")
            try:
                self._releases.upload(self.release, name, copy)
            except HttpError as error:
                # 422 is the answer for a name that another upload holds, whole or broken.
                if not (error.is_transient or error.status == 422):
                    raise
                self._errors.append(error)

    def _unfinished(self, files: list[str]) -> _UnfinishedError:
        cause = next(map(str, self._errors), "GitHub holds other bytes than were verified")
        return _UnfinishedError(
            f"could not upload {', '.join(files[:10])}: {cause}\nThe release is still a draft; publish again",
            is_transient=True,
        )


def find_draft(
    releases: Releases, tag: str, upload: Upload
) -> tuple[ReleaseDraft | None, list[GitHubRelease]]:
    """Return the draft that this build may fill, if there is one, and the drafts of other builds."""
    usable, others = [], []
    for release in sorted(releases.newest(RELEASES_SEARCHED), key=lambda release: release.id):
        if not release.draft or release.tag_name != tag:
            continue
        draft = ReleaseDraft(releases, release, upload)
        draft.refresh()
        if draft.is_another_builds():
            others.append(release)
        else:
            usable.append(draft)
    if not usable:
        return None, others
    chosen = next((draft for draft in usable if draft.is_claimed()), usable[0])
    chosen.require_no_foreign_file()
    return chosen, others


def claim_draft(releases: Releases, tag: str, upload: Upload) -> ReleaseDraft:
    """Return a draft that holds this build's SHA256SUMS, and make one if need be."""
    others: list[GitHubRelease] = []

    # A request may take effect and still fail, so each attempt looks first.
    def attempt() -> ReleaseDraft:
        nonlocal others
        draft, others = find_draft(releases, tag, upload)
        if draft is None:
            # What a person wrote for this version is not lost with the build that came before.
            earlier_text = next((_unmarked(release.body) for release in reversed(others)), "")
            body = f"{upload.notes(earlier_text)}\n<!-- relkit:build {upload.digest} -->"
            created = releases.create(tag_name=tag, name=upload.title, body=body, draft=True)
            draft = ReleaseDraft(releases, created, upload)
        draft.claim()
        return draft

    claimed = retry(attempt)
    for release in others:
        console.warn(
            f"{release.html_url} is another build's draft of {tag}, and stays as it is; "
            "it is safe to delete while it is a draft"
        )
    return claimed


def _unmarked(body: str | None) -> str:
    return _BUILD_MARK.sub("", body or "")
