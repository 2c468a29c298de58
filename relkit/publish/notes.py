"""The text of a release's page: what changed, and how to install and verify it."""

import re
from collections.abc import Mapping
from shlex import quote
from typing import TYPE_CHECKING

from relkit.config.load import Workspace
from relkit.model import names
from relkit.model.manifest import Manifest
from relkit.model.repository import Repository
from relkit.render.quoting import one_line, powershell
from relkit.system import console
from relkit.system.urls import GITHUB

if TYPE_CHECKING:
    from relkit.verify.run import VerifiedRelease

# GitHub takes 125,000 characters; the rest is room for the other parts and a withdrawal.
LONGEST_CHANGES = 100_000

_OURS_FROM_HERE = "<!-- relkit:notes -->"


def release_notes(workspace: Workspace, release: "VerifiedRelease", signatures: Mapping[str, str]) -> str:
    """Return the notes, below a mark that tells them from a person's own text.

    `signatures` names the signature file of each key that signed, by the key's path in the repository.
    """
    parts = [_changes(workspace, release), *_install(release), *_verify(release, signatures)]
    return "\n\n".join([_OURS_FROM_HERE, *filter(None, parts)]) + "\n"


def above_notes(body: str) -> str:
    """Return the part of a release's text that came neither from `release_notes` nor from the changelog."""
    return body.partition(_OURS_FROM_HERE)[0].rstrip()


def below_own_text(draft: str, notes: str) -> str:
    """Return the notes below what a person or another tool wrote into the draft."""
    if own_text := above_notes(draft):
        return f"{own_text}\n\n{notes}"
    return notes


def as_markdown_text(text: str) -> str:
    """Escape text, so that Markdown shows it as it is, on one line."""
    return re.sub(r"[!-/:-@\[-`{-~]", r"\\\g<0>", one_line(text))


def _changes(workspace: Workspace, release: "VerifiedRelease") -> str | None:
    from relkit.publish.changelog import changelog_section, find_changelog  # Markdown is slow to import.

    path = find_changelog(workspace.root)
    if path is None:
        return None
    section = changelog_section(path, release.version)
    if section is None:
        console.warn(f"{path.name} has no section for {release.version}, so the notes list no changes")
    elif len(section) > LONGEST_CHANGES:
        kept = section[:LONGEST_CHANGES].rpartition("\n")[0]
        return f"{kept}\n\nThe rest is in {as_markdown_text(path.name)}."
    return section


def _install(release: "VerifiedRelease") -> list[str]:
    def address(name: str) -> str:
        return f"{release.manifest.url}/{name}"

    parts = []
    if names.SHELL_INSTALLER in release.digests:
        parts.append(_code("sh", [f"curl -fsSL {quote(address(names.SHELL_INSTALLER))} | sh"]))
    if names.POWERSHELL_INSTALLER in release.digests:
        parts.append(_code("powershell", [f"irm {powershell(address(names.POWERSHELL_INSTALLER))} | iex"]))
    if not parts:
        return []
    return ["## Install", *parts]


def _verify(release: "VerifiedRelease", signatures: Mapping[str, str]) -> list[str]:
    manifest = release.manifest
    parts = ["## Verify", f"`{names.SUMS}` has the digest `{release.digest}`."]
    if manifest.trust.keyless:
        parts += ["The provenance names the workflow that built these files:", _keyless_commands(manifest)]
    for key, signature in signatures.items():
        commands = [
            f"openssl dgst -sha256 -verify {quote(key)} -signature {signature} {names.SUMS}",
            f"sha256sum --check --ignore-missing {names.SUMS}",
        ]
        parts += [f"With {as_markdown_text(key)} from the repository:", _code("sh", commands)]
    return parts


def _keyless_commands(manifest: Manifest) -> str:
    home = Repository.parse(manifest.repository)
    if home.server != GITHUB:
        return _code("sh", [f"relkit verify {quote(manifest.url)} --repo {home.url}"])
    file = quote(next((asset.name for asset in manifest.assets), names.SUMS))
    commands = [
        f"relkit verify {quote(manifest.url)} --repo {home.path}",
        f"gh attestation verify {file} --repo {home.path} --bundle {names.PROVENANCE}",
    ]
    return _code("sh", commands)


def _code(language: str, lines: list[str]) -> str:
    text = "\n".join(lines)
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}{language}\n{text}\n{fence}"
