"""GitHub's own "latest" and "prerelease" flags, and the warning on a withdrawn release's page."""

import json
import re
from typing import Self

from relkit.config.channels import LATEST
from relkit.config.document import Config
from relkit.model.validation import validate
from relkit.model.version import Version, version_in_tag
from relkit.publish.notes import above_notes, as_markdown_text
from relkit.publish.state import Withdrawal
from relkit.publish.stores.store import Goal, Store, StoreContext
from relkit.services.github.releases import MOST_LISTED_RELEASES, GitHubRelease, Releases
from relkit.system import console
from relkit.system.parsing import parse_json

_WITHDRAWN = re.compile(r"^<!-- relkit:withdrawn (\{[^<>\n]*\}) -->", re.MULTILINE)
_ONE_PAGE = 100


class GitHubFlags(Store):
    """Makes the version of `latest` GitHub's latest release, and each withdrawn one a prerelease.

    A list of releases is slow to read, so releases are asked for by tag wherever that will do.
    """

    name = "github"

    def __init__(self, releases: Releases, config: Config) -> None:
        self._releases = releases
        self._project = config.project
        self._latest_setting = config.release.latest
        self._seen: dict[str, GitHubRelease] = {}
        self._has_listed_all = False

    @classmethod
    def of(cls, context: StoreContext) -> Self | None:
        """Return None for a project whose files are served from elsewhere, unless there is a token."""
        config = context.workspace.config
        if config.release.url and context.releases.api.token is None:
            return None
        return cls(context.releases, config)

    def require_access(self, channel: str, *, is_revert: bool) -> None:
        """Refuse to move `latest`, or to revert, without a token."""
        if channel == LATEST or is_revert:
            self._releases.api.require_token()

    def shows(self, goal: Goal) -> bool:
        """Read the flags of the latest version and of the withdrawn ones."""
        return not self._unflagged_latest(goal) and not self._unflagged_withdrawals(goal)

    def point(self, goal: Goal) -> None:
        """Set the flags. The latest moves first, so that users are never left without one."""
        if release := self._unflagged_latest(goal):
            self.make_latest(release)
        for release, withdrawal in self._unflagged_withdrawals(goal):
            body = _with_withdrawal(release, withdrawal)
            self._releases.update(release, prerelease=True, make_latest="false", body=body)

    def moves_latest(self) -> bool:
        """Tell whether GitHub's latest release is this project's to move.

        A tag prefix may mean a repository of several projects, so by default it takes the flag from no other.
        """
        if self._latest_setting is not None:
            return self._latest_setting
        if not self._project.has_tag_prefix:
            return True
        latest = self._releases.latest()
        return latest is None or self._remember(latest) is not None

    def make_latest(self, release: GitHubRelease) -> None:
        """Make this a full release, and GitHub's latest if that is this project's to move."""
        moves_latest = self.moves_latest()
        self._releases.update(release, prerelease=False, make_latest=json.dumps(moves_latest))
        if not moves_latest and self._latest_setting is None:
            console.say(
                f"GitHub's latest release is left alone, since its tag is no {self._project.tag_pattern}. "
                "If it is this project's all the same, set release.latest = true"
            )

    def note_withdrawal(self, withdrawal: Withdrawal) -> None:
        """Write the withdrawal into the release's notes, and leave its flags."""
        if release := self.look_up(Version.parse(withdrawal.version)):
            self._releases.update(release, body=_with_withdrawal(release, withdrawal))

    def flagged_latest(self) -> Version | None:
        """Return the version of GitHub's latest release, if this project keeps that flag and holds it."""
        if self._latest_setting is False:
            return None
        release = self._releases.latest()
        if release is None:
            return None
        return self._remember(release)

    def latest(self) -> Version | None:
        """Return the version that the releases show as the project's latest.

        Where the flag is or may have been another project's, that is the highest full release.
        """
        if self._latest_setting is not False and not self._project.has_tag_prefix:
            release = self._releases.latest()
            if release is None:
                return None
            if version := self._remember(release):
                return version
        return max(filter(None, [self.flagged_latest(), *self.standing_versions()]), default=None)

    def standing_versions(self) -> set[Version]:
        """Return the versions of all full releases, less those that a revert went back past."""
        self.look_at_all()
        versions = self.full_versions()
        for withdrawal in self.withdrawals():
            low, high = Version.parse(withdrawal.replacement), Version.parse(withdrawal.version)
            versions = {version for version in versions if not low < version < high}
        return versions

    def look_up(self, version: Version) -> GitHubRelease | None:
        """Read a version's public release, or return None if it has none."""
        release = self._releases.by_tag(self._project.tag_for(version))
        if release:
            self._remember(release)
        return release

    def look_at_newest(self, count: int = _ONE_PAGE) -> None:
        """Read the newest releases."""
        for release in self._releases.newest(count):
            self._remember(release)

    def look_at_all(self) -> None:
        """Read as many releases as GitHub lists, once."""
        if not self._has_listed_all:
            self.look_at_newest(MOST_LISTED_RELEASES)
            self._has_listed_all = True

    def full_versions(self) -> set[Version]:
        """Return, of the releases read so far, the versions that are neither prereleases nor withdrawn."""
        versions = set()
        for tag, release in self._seen.items():
            version = version_in_tag(tag, self._project.tag_pattern)
            if version and not (version.is_prerelease or release.prerelease or _withdrawal_in(release)):
                versions.add(version)
        return versions

    def withdrawals(self) -> list[Withdrawal]:
        """Return the withdrawals in the notes of the releases read so far, oldest first."""
        withdrawals = filter(None, map(_withdrawal_in, self._seen.values()))
        return sorted(withdrawals, key=lambda withdrawal: withdrawal.date)

    def _remember(self, release: GitHubRelease) -> Version | None:
        """Keep a public release of this project, and return its version."""
        version = version_in_tag(release.tag_name, self._project.tag_pattern)
        if version and not release.draft:
            self._seen[release.tag_name] = release
        return version

    def _unflagged_latest(self, goal: Goal) -> GitHubRelease | None:
        """Return the release that `latest` points at, if GitHub has it and does not show it so."""
        version = goal.state.version_of(LATEST)
        if LATEST not in goal.channels or version is None:
            return None
        release = self.look_up(version)
        if release is None or release.prerelease:
            return release
        if not self.moves_latest():
            return None
        latest = self._releases.latest()
        if latest and latest.id == release.id:
            return None
        return release

    def _unflagged_withdrawals(self, goal: Goal) -> list[tuple[GitHubRelease, Withdrawal]]:
        """List the withdrawn releases that GitHub does not show so."""
        if not (goal.is_revert or LATEST in goal.channels):
            return []
        unflagged = []
        for withdrawal in goal.state.withdrawn:
            release = self.look_up(Version.parse(withdrawal.version))
            if release and not (release.prerelease and _withdrawal_in(release)):
                unflagged.append((release, withdrawal))
        return unflagged


def _withdrawal_in(release: GitHubRelease) -> Withdrawal | None:
    match = _WITHDRAWN.search(above_notes(release.body or ""))
    if match is None:
        return None
    source = f"the withdrawal in the notes of {release.html_url}"
    return validate(Withdrawal, parse_json(match[1], source), source)


def _with_withdrawal(release: GitHubRelease, withdrawal: Withdrawal) -> str:
    """Return the release's notes below a warning, and below a record that relkit can read back."""
    body = release.body or ""
    if _withdrawal_in(release):
        return body
    record = json.dumps(withdrawal.model_dump()).replace("<", r"\u003c").replace(">", r"\u003e")
    # Released installers look for these words on the release's page.
    warning = f"Withdrawn in favour of {withdrawal.replacement}: {as_markdown_text(withdrawal.reason)}"
    return f"<!-- relkit:withdrawn {record} -->\n> [!CAUTION]\n> {warning}\n\n{body}"
