"""The assets of one release on GitHub, and how a draft's are made equal to the local files."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from relkit.model import names
from relkit.publish.verified import VerifiedRelease
from relkit.services.github.releases import GitHubAsset, GitHubRelease, Releases
from relkit.system import console
from relkit.system.errors import CheckError, IncompleteError
from relkit.system.files import file_digest, format_size
from relkit.system.http import HttpError
from relkit.system.parallel import parallel_map
from relkit.system.retry import retry

# GitHub answers many writes at once with its secondary rate limit.
UPLOADS_AT_ONCE = 4


@dataclass(frozen=True)
class Held:
    asset: GitHubAsset
    digest: str | None
    """None for what a broken upload left, and for a file that is no part of the release."""


def unequal(digests: Mapping[str, str], held: Mapping[str, Held]) -> list[str]:
    """The files that GitHub lacks, or holds with other bytes."""
    return [name for name, digest in digests.items() if name not in held or held[name].digest != digest]


class _UnequalError(IncompleteError):
    """After a round of uploads, the draft still differs from the release."""


class Assets:
    def __init__(self, releases: Releases, hosted: GitHubRelease, scratch: Path) -> None:
        self._releases, self._hosted, self._scratch = releases, hosted, scratch
        self._digests: dict[int, str] = {}

    def held(self, release: VerifiedRelease) -> dict[str, Held]:
        def describe(asset: GitHubAsset) -> Held:
            is_ours = asset.name in release.digests or names.is_signature(asset.name)
            return Held(asset, self._digest(asset) if asset.is_whole and is_ours else None)

        return {each.asset.name: each for each in parallel_map(describe, self._releases.assets(self._hosted))}

    def differences(self, release: VerifiedRelease) -> tuple[list[GitHubAsset], list[Path]]:
        """The assets to delete, and the files to upload. Refuses an asset that is someone else's."""
        held = self.held(release)
        self._refuse_foreign(held, release)
        missing = unequal(release.digests, held)
        stale = [each.asset for name, each in held.items() if name in missing or name not in release.digests]
        return stale, [release.folder / name for name in missing]

    def make_equal_to(self, release: VerifiedRelease) -> None:
        """Returns only once GitHub's own list shows exactly the release's files."""
        stale, missing = self.differences(release)

        def attempt() -> None:
            nonlocal stale, missing
            self._delete(stale)
            missing.sort(key=lambda file: file.stat().st_size, reverse=True)
            errors = list(filter(None, parallel_map(self._upload, missing, workers=UPLOADS_AT_ONCE)))
            stale, missing = self.differences(release)
            if stale or missing:
                wrong = ", ".join(
                    sorted({each.name for each in stale} | {each.name for each in missing})[:10]
                )
                cause = str(errors[0]) if errors else "GitHub holds other bytes than were verified"
                message = f"could not upload {wrong}: {cause}\nThe release is still a draft; publish again"
                raise _UnequalError(message, is_transient=True)

        if stale or missing:
            retry(attempt, after=_UnequalError)

    def _digest(self, asset: GitHubAsset) -> str:
        if asset.digest and asset.digest.startswith("sha256:"):
            return asset.digest.removeprefix("sha256:")
        if asset.id not in self._digests:
            copy = self._scratch / f"asset-{asset.id}"
            self._releases.download(asset, copy)
            self._digests[asset.id] = file_digest(copy)
            copy.unlink()
        return self._digests[asset.id]

    def _refuse_foreign(self, held: dict[str, Held], release: VerifiedRelease) -> None:
        if foreign := [name for name in held if name not in release.digests and not names.is_signature(name)]:
            raise CheckError(
                f"the draft {self._hosted.html_url} holds {', '.join(foreign[:10])}, which this release does "
                "not; delete that from the draft, or list it under build.assets so that it is signed"
            )

    def _delete(self, stale: list[GitHubAsset]) -> None:
        if stale and self._releases.by_tag(self._hosted.tag_name):
            raise IncompleteError(f"another run has just published {self._hosted.tag_name}; publish again")
        for asset in stale:
            self._releases.delete_asset(asset)

    def _upload(self, file: Path) -> HttpError | None:
        """Returns an error that another round may get past."""
        console.say(f"Uploading {file.name} ({format_size(file.stat().st_size)})")
        try:
            with file.open("rb") as content:
                self._releases.upload(self._hosted, file.name, content)
        except HttpError as error:
            # 422 is also the answer for a name that a broken upload still holds.
            if not (error.is_transient or error.status == 422):
                raise
            return error
        return None
