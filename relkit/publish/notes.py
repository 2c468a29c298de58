"""The text of a release's page: what changed, and how to install and verify it."""

import re
from collections.abc import Mapping
from functools import cached_property
from shlex import quote
from typing import TYPE_CHECKING

from relkit.config.load import Workspace
from relkit.model import names
from relkit.model.repository import Repository
from relkit.model.version import Version, version_in_tag
from relkit.render.quoting import one_line, powershell
from relkit.services.github.releases import Releases
from relkit.system import console
from relkit.system.urls import GITHUB

if TYPE_CHECKING:
    from relkit.verify.run import VerifiedRelease

# GitHub takes 125,000 characters; the rest is room for the other parts and a withdrawal.
LONGEST_CHANGES = 100_000
RELEASES_SEARCHED = 200

_OURS_FROM_HERE = "<!-- relkit:notes -->"
_OCTET_STREAM = "application/octet-stream"


class ReleaseNotes:
    """The notes of one release. Nothing is read, or asked of GitHub, until their text is."""

    def __init__(
        self,
        workspace: Workspace,
        release: "VerifiedRelease",
        releases: Releases,
        signatures: Mapping[str, str],
        *,
        dry_run: bool,
    ) -> None:
        """`signatures` names the signature file of each key that signed, by the key's path."""
        self._workspace = workspace
        self._project = workspace.config.project
        self._release = release
        self._manifest = release.manifest
        self._releases = releases
        self._signatures = signatures
        self._dry_run = dry_run

    def text(self, draft: str, api_addresses: Mapping[str, str]) -> str:
        """Return the notes, below a mark, and below what a person or a bot wrote into the draft."""
        own_text = above_notes(draft)
        changes = self._changes
        # A bot has often copied the same changes there.
        if changes and " ".join(changes.split()) in " ".join(own_text.split()):
            changes = None
        parts = [own_text, _OURS_FROM_HERE, changes, *self._install(api_addresses), *self._verify()]
        return "\n\n".join(filter(None, parts)) + "\n"

    @cached_property
    def _changes(self) -> str | None:
        if self._workspace.config.release.notes == "github":
            return self._changes_from_github()
        return self._changes_from_changelog()

    def _changes_from_github(self) -> str:
        # GitHub lists them only for a token that may write, which a dry run need not have.
        if self._dry_run:
            return "(GitHub's list of the changes goes here.)"
        changes = self._releases.generate_notes(
            self._manifest.tag, self._manifest.commit, self._previous_tag()
        )
        return _shortened(changes, "the repository's history")

    def _previous_tag(self) -> str | None:
        """Return the tag to list the changes from. GitHub might choose a nightly, or another project's.

        A final version counts from the last full release, so it covers the betas and any withdrawn version.
        """
        own = self._release.version
        candidates = self._releases.newest(RELEASES_SEARCHED)
        if latest := self._releases.latest():
            candidates.append(latest)
        earlier: dict[Version, str] = {}
        for release in candidates:
            version = version_in_tag(release.tag_name, self._project.tag_pattern)
            if release.draft or version is None or version >= own:
                continue
            if own.is_prerelease or not (release.prerelease or version.is_prerelease):
                earlier[version] = release.tag_name
        if not earlier:
            return None
        return earlier[max(earlier)]

    def _changes_from_changelog(self) -> str | None:
        from relkit.publish.changelog import changelog_section, find_changelogs  # Markdown is slow to import.

        root, version = self._workspace.root, self._release.version
        changelogs = {path.relative_to(root).as_posix(): path for path in find_changelogs(root)}
        for name, path in changelogs.items():
            if section := changelog_section(path, version):
                return _shortened(section, as_markdown_text(name))
        if changelogs:
            console.warn(
                f"{next(iter(changelogs))} has no section for {version}, so the notes list no changes"
            )
        return None

    @cached_property
    def _needs_login(self) -> bool:
        """Whether the files' own addresses answer 404 to a plain download."""
        return self._workspace.config.release.url is None and self._releases.is_private()

    def _install(self, api_addresses: Mapping[str, str]) -> list[str]:
        from relkit.release.packagers.instructions import (
            install_commands,  # The packagers are slow to import.
        )

        if self._needs_login:
            parts = self._install_with_login() + self._install_with_token(api_addresses)
        else:
            parts = self._install_openly()
        for caption, lines in install_commands(self._manifest):
            parts += [f"{as_markdown_text(caption)}:", _code("sh", lines)]
        if not parts:
            return []
        return ["## Install", *parts]

    def _install_openly(self) -> list[str]:
        url, parts = self._manifest.url, []
        if names.SHELL_INSTALLER in self._release.digests:
            parts.append(_code("sh", [f"curl -fsSL {quote(f'{url}/{names.SHELL_INSTALLER}')} | sh"]))
        if names.POWERSHELL_INSTALLER in self._release.digests:
            parts.append(
                _code("powershell", [f"irm {powershell(f'{url}/{names.POWERSHELL_INSTALLER}')} | iex"])
            )
        return parts

    def _install_with_login(self) -> list[str]:
        tag, parts = self._manifest.tag, []
        options = f"--repo {self._repository_for_gh} --output - --pattern"
        if names.SHELL_INSTALLER in self._release.digests:
            parts.append(
                _code("sh", [f"gh release download {quote(tag)} {options} {names.SHELL_INSTALLER} | sh"])
            )
        if names.POWERSHELL_INSTALLER in self._release.digests:
            download = f"gh release download {powershell(tag)} {options} {names.POWERSHELL_INSTALLER}"
            parts.append(_code("powershell", [f"{download} | Out-String | iex"]))
        if not parts:
            return []
        return ["The repository is private. With gh's login:", *parts]

    def _install_with_token(self, api_addresses: Mapping[str, str]) -> list[str]:
        parts = []
        if address := api_addresses.get(names.SHELL_INSTALLER):
            # On curl's command line, other users of the machine could read the token.
            header = "printf 'Authorization: Bearer %s' \"$GH_TOKEN\""
            download = f"curl -fsSL -H @- -H 'Accept: {_OCTET_STREAM}' {quote(address)}"
            parts.append(_code("sh", [f"{header} | {download} | sh"]))
        if address := api_addresses.get(names.POWERSHELL_INSTALLER):
            headers = f"@{{Authorization = \"Bearer $env:GH_TOKEN\"; Accept = '{_OCTET_STREAM}'}}"
            parts.append(_code("powershell", [f"irm -Headers {headers} {powershell(address)} | iex"]))
        if not parts:
            return []
        return ["Without gh, export a token that may read the repository as `GH_TOKEN`:", *parts]

    def _verify(self) -> list[str]:
        parts = ["## Verify", f"`{names.SUMS}` has the digest `{self._release.digest}`."]
        if self._manifest.trust.keyless:
            parts += ["The provenance names the workflow that built these files:", self._keyless_commands()]
        for key, signature in self._signatures.items():
            commands = [
                f"openssl dgst -sha256 -verify {quote(key)} -signature {signature} {names.SUMS}",
                f"sha256sum --check --ignore-missing {names.SUMS}",
            ]
            parts += [f"With {as_markdown_text(key)} from the repository:", _code("sh", commands)]
        return parts

    def _keyless_commands(self) -> str:
        repository = self._repository_for_gh
        with_relkit = f"relkit verify {quote(self._manifest.url)} --repo {repository}"
        if self._needs_login:
            with_relkit = f"GH_TOKEN=${{GH_TOKEN:-$(gh auth token)}} {with_relkit}"
        if self._project.home.server != GITHUB:
            return _code("sh", [with_relkit])
        file = quote(next((asset.name for asset in self._manifest.assets), names.SUMS))
        with_gh = f"gh attestation verify {file} --repo {repository} --bundle {names.PROVENANCE}"
        return _code("sh", [with_relkit, with_gh])

    @property
    def _repository_for_gh(self) -> str:
        """The repository as `--repo` takes it, in gh and in relkit."""
        home = Repository.parse(self._manifest.repository)
        if home.server == GITHUB:
            return home.path
        return home.url


def above_notes(body: str) -> str:
    """Return the part of a release's text that is not from `ReleaseNotes`."""
    return body.partition(_OURS_FROM_HERE)[0].rstrip()


def as_markdown_text(text: str) -> str:
    """Escape text, so that Markdown shows it as it is, on one line."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", one_line(text))


def _shortened(changes: str, source: str) -> str:
    if len(changes) <= LONGEST_CHANGES:
        return changes
    kept = changes[:LONGEST_CHANGES].rpartition("\n")[0]
    return f"{kept}\n\nThe rest is in {source}."


def _code(language: str, lines: list[str]) -> str:
    text = "\n".join(lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
