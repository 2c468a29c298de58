"""GitHub's own "latest" and "prerelease" flags.

They follow the channel repository. Without one they are the state, and a withdrawal lives in the notes.
"""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass

from relkit.config.channels import LATEST
from relkit.config.project import Project
from relkit.model.validation import validate
from relkit.model.version import Version, version_in_tag
from relkit.publish.channels.state import Change, ChannelState, Move, Pointer, Withdrawal
from relkit.publish.notes import above_notes, as_markdown_text
from relkit.services.github.releases import GitHubRelease, Releases
from relkit.system.errors import CheckError
from relkit.system.parsing import parse_json

_WITHDRAWN = re.compile(r"^<!-- relkit:withdrawn (\{[^<>\n]*\}) -->", re.MULTILINE)


@dataclass(frozen=True)
class Flags:
    releases: Releases
    project: Project

    def latest(self) -> Version | None:
        """Where GitHub's latest is not one of this project's versions, the highest full release stands in."""
        if not self.project.has_tag_prefix:
            release = self.releases.latest()
            if release is None:
                return None
            if version := version_in_tag(release.tag_name, self.project.tag_pattern):
                return version
        return max(self._full(self._public()), default=None)

    def read(self) -> ChannelState:
        public = self._public()
        withdrawn = [entry for release in public.values() if (entry := _withdrawal_in(release))]
        withdrawn.sort(key=lambda entry: entry.date)
        current = self.latest()
        # A revert is decided once its note is written, even if the flag has yet to move.
        for entry in withdrawn:
            if current == Version.parse(entry.version):
                current = Version.parse(entry.replacement)
        moves = [Move(action="promote", channel=LATEST, version=str(each)) for each in self._full(public)]
        moves += [_as_move(entry) for entry in withdrawn]
        past = [move for move in moves if current and Version.parse(str(move.version)) <= current]
        return ChannelState(
            name=self.project.name,
            channels={LATEST: Pointer(version=str(current))} if current else {},
            withdrawn=tuple(withdrawn),
            history=tuple(sorted(past, key=lambda move: Version.parse(str(move.version)))),
        )

    def change(self, decide: Callable[[ChannelState], Change]) -> ChannelState:
        """Returns the state as read back."""
        public = self._public()
        change = decide(self.read())
        version = change.state.version_of(LATEST)
        if version and self.project.tag_for(version) not in public:
            raise CheckError(f"{self.project.repository} has no public release of {version}")
        for entry in change.state.withdrawn:
            release = public.get(self.project.tag_for(Version.parse(entry.version)))
            if release and not _withdrawal_in(release):
                self.releases.update(release, body=_with_withdrawal(release, entry))
        self.follow(change.state, change.channels)
        # GitHub has no lock: a higher version that was promoted meanwhile gets its place back.
        rivals = self._full(self._public()) - self._full(public)
        if version and rivals and max(rivals) > version:
            self._make_latest(max(rivals))
        return self.read()

    def follow(self, state: ChannelState, channels: tuple[str, ...]) -> bool:
        """Returns whether a flag was behind."""
        version = state.version_of(LATEST) if LATEST in channels else None
        changed = [version is not None and self._make_latest(version)]
        public = self._public() if state.withdrawn else {}
        for entry in state.withdrawn:
            release = public.get(self.project.tag_for(Version.parse(entry.version)))
            changed.append(release is not None and self._withdraw(release, entry))
        return any(changed)

    def _make_latest(self, version: Version) -> bool:
        release = self.releases.by_tag(self.project.tag_for(version))
        if release is None:
            return False
        shared = self.project.has_tag_prefix
        if not release.prerelease and (shared or self.releases.latest() == release):
            return False
        self.releases.update(release, prerelease=False, make_latest="false" if shared else "true")
        return True

    def _withdraw(self, release: GitHubRelease, entry: Withdrawal) -> bool:
        if release.prerelease and _withdrawal_in(release):
            return False
        self.releases.update(
            release, prerelease=True, make_latest="false", body=_with_withdrawal(release, entry)
        )
        return True

    def _public(self) -> dict[str, GitHubRelease]:
        """This project's releases, by tag."""
        return {
            release.tag_name: release
            for release in self.releases.newest()
            if not release.draft and version_in_tag(release.tag_name, self.project.tag_pattern)
        }

    def _full(self, public: dict[str, GitHubRelease]) -> set[Version]:
        tags = (tag for tag, release in public.items() if not (release.prerelease or _withdrawal_in(release)))
        versions = (version_in_tag(tag, self.project.tag_pattern) for tag in tags)
        return {version for version in versions if version and not version.is_prerelease}


def _withdrawal_in(release: GitHubRelease) -> Withdrawal | None:
    match = _WITHDRAWN.search(above_notes(release.body or ""))
    source = f"the withdrawal in the notes of {release.html_url}"
    return validate(Withdrawal, parse_json(match[1], source), source) if match else None


def _with_withdrawal(release: GitHubRelease, entry: Withdrawal) -> str:
    body = release.body or ""
    if _withdrawal_in(release):
        return body
    record = json.dumps(entry.model_dump()).replace("<", r"\u003c").replace(">", r"\u003e")
    warning = f"Withdrawn in favour of {entry.replacement}: {as_markdown_text(entry.reason)}"
    return f"<!-- relkit:withdrawn {record} -->\n> [!CAUTION]\n> {warning}\n\n{body}"


def _as_move(entry: Withdrawal) -> Move:
    return Move(
        action="revert",
        channel=LATEST,
        version=entry.replacement,
        previous=entry.version,
        date=entry.date,
        reason=entry.reason,
    )
