"""The draft that one run fills on GitHub.

A tag can have any number of drafts, and a draft only one file of each name. So a draft belongs to the
build whose SHA256SUMS it holds: that file goes up first, and is never replaced. A build that finds no
draft of its own, and none that is free, makes another.

GitHub shows a running upload as it does a broken one, so two runs of one build must not share a draft
either: one could delete a file that the other has just finished. A mark in the draft's text names the
one run that may delete from it or make it public. A run takes a draft over by writing its mark before it
lists the files, and reads the mark again after each list that it acts on. So if one run saw an upload
unfinished, the run that later sees it whole also sees that the draft is no longer its own, and starts
another.
"""

import re
import secrets
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from relkit.hosts.host import SIGNATURE_LIMIT, Upload, private_file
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

_MARK = re.compile(r"\n?<!-- relkit:build (?P<build>[0-9a-f]{64})(?: run (?P<run>[0-9a-f]+))? -->\s*\Z")


class _UnfinishedError(IncompleteError):
    """The draft is not yet as it should be, and another round may get it there."""


class _NotOursError(IncompleteError):
    """Another run may be relying on the draft as it is."""

    def __init__(self, draft: GitHubRelease) -> None:
        super().__init__(f"another run is publishing {draft.tag_name} too; publish again once it has ended")


@dataclass(frozen=True)
class _DraftChanges:
    """What makes a draft equal to the release."""

    delete: list[GitHubAsset]
    upload: list[str]

    @property
    def files(self) -> list[str]:
        return sorted({*self.upload, *(asset.name for asset in self.delete)})


class ReleaseDraft:
    """A draft of the release's tag, seen from one run."""

    def __init__(self, releases: Releases, release: GitHubRelease, upload: Upload, run: str) -> None:
        self.release = release
        self._releases = releases
        self._upload = upload
        self._run = run
        self._was_another_runs = _run_named_in(release) not in (None, run)
        self._assets: dict[str, GitHubAsset] = {}
        self._errors: list[HttpError] = []

    def text(self) -> str:
        """Return the text for the public page: the notes, below whatever a person wrote."""
        addresses = {name: self._releases.api.url(asset.api_path) for name, asset in self._assets.items()}
        return self._upload.notes(_unmarked(self.release.body), addresses)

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
        mark = _MARK.search(self.release.body or "")
        if mark and mark["build"] != self._upload.digest:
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

    def take_over(self) -> None:
        """Mark the draft as this run's, and only then list its files."""
        if _run_named_in(self.release) == self._run or self._releases.by_tag(self.release.tag_name):
            return
        body = _marked(self.text(), self._upload, self._run)
        self.release = self._releases.update(self.release, body=body)
        self.refresh()

    def claim(self) -> None:
        """Upload SHA256SUMS, unless it is there. Of two builds that try at once, one succeeds."""
        if self.is_claimed():
            return
        if self.is_another_builds():
            raise self._unfinished([names.SUMS])
        if broken := self._assets.get(names.SUMS):
            self._delete([broken])
        self._send(names.SUMS)
        self.refresh()
        if not self.is_claimed():
            raise self._unfinished([names.SUMS])

    def fill(self) -> None:
        """Upload what the draft lacks, until GitHub's own list shows exactly the release's files."""

        def work_one_round() -> None:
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
        self._require_ours()

    def _require_ours(self) -> None:
        self.release = self._releases.reread(self.release)
        if not self.release.draft or _run_named_in(self.release) != self._run:
            raise _NotOursError(self.release)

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
        elif self._was_another_runs:
            raise _NotOursError(self.release)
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
        if not assets:
            return
        public = self._releases.by_tag(self.release.tag_name)
        if public and public.id == self.release.id:
            raise IncompleteError(f"another run has just published {self.release.tag_name}; publish again")
        self._require_ours()
        for asset in assets:
            self._releases.delete_asset(asset)

    def _send(self, name: str) -> None:
        """Upload a private copy of the file, which nothing can change once it has been checked."""
        with private_file() as copy:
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


def fill_draft(releases: Releases, tag: str, upload: Upload) -> ReleaseDraft | None:
    """Return a whole draft that this run may make public, or None if another run has published the tag."""
    try:
        draft = _claim_draft(releases, tag, upload, may_take_over=True)
        draft.fill()
    except _NotOursError:
        if releases.by_tag(tag):
            return None
        # It takes over no second draft, or two runs could go on taking each other's.
        console.say(f"Another run has worked on the draft of {tag}; starting a new one")
        draft = _claim_draft(releases, tag, upload, may_take_over=False)
        draft.fill()
    return draft


def find_draft(
    releases: Releases, tag: str, upload: Upload, run: str = "", *, may_take_over: bool = True
) -> tuple[ReleaseDraft | None, list[GitHubRelease]]:
    """Return the draft that this run may fill, if there is one, and the drafts that it must leave alone."""
    usable, others = [], []
    for release in sorted(releases.newest(RELEASES_SEARCHED), key=lambda release: release.id):
        if not release.draft or release.tag_name != tag:
            continue
        draft = ReleaseDraft(releases, release, upload, run)
        draft.refresh()
        is_within_reach = may_take_over or _run_named_in(release) == run
        if is_within_reach and not draft.is_another_builds():
            usable.append(draft)
        else:
            others.append(release)
    if not usable:
        return None, others
    chosen = next((draft for draft in usable if draft.is_claimed()), usable[0])
    chosen.require_no_foreign_file()
    return chosen, others


def _claim_draft(releases: Releases, tag: str, upload: Upload, *, may_take_over: bool) -> ReleaseDraft:
    """Return a draft with this run's mark and this build's SHA256SUMS, and make one if need be."""
    run = secrets.token_hex(8)
    others: list[GitHubRelease] = []

    # A request may take effect and still fail, so each attempt looks first.
    def attempt() -> ReleaseDraft:
        nonlocal others
        draft, others = find_draft(releases, tag, upload, run, may_take_over=may_take_over)
        if draft is None:
            # What a person wrote for this version is not lost with the build that came before.
            earlier_text = next((_unmarked(release.body) for release in reversed(others)), "")
            body = _marked(upload.notes(earlier_text, {}), upload, run)
            created = releases.create(tag_name=tag, name=upload.title, body=body, draft=True)
            draft = ReleaseDraft(releases, created, upload, run)
        draft.take_over()
        draft.claim()
        return draft

    claimed = retry(attempt)
    whose = "another build's"
    if not may_take_over:
        whose = "another run's"
    for release in others:
        console.warn(
            f"{release.html_url} is {whose} draft of {tag}, and stays as it is; "
            "it is safe to delete while it is a draft"
        )
    return claimed


def _marked(text: str, upload: Upload, run: str) -> str:
    return f"{text}\n<!-- relkit:build {upload.digest} run {run} -->"


def _unmarked(body: str | None) -> str:
    return _MARK.sub("", body or "")


def _run_named_in(draft: GitHubRelease) -> str | None:
    mark = _MARK.search(draft.body or "")
    if mark is None:
        return None
    return mark["run"]
