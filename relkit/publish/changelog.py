"""One version's section of the project's changelog."""

import re
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.common.utils import normalizeReference

from relkit.model.version import Version, is_version
from relkit.system.files import MIB, read_bytes
from relkit.system.parsing import decode_text

CHANGELOG_LIMIT = 8 * MIB

_NAMES = [
    stem + suffix
    for stem in ("changelog", "changes", "history", "news", "releases", "release-notes", "release_notes")
    for suffix in (".md", ".markdown", "", ".txt", ".rst")
]
_FOLDERS = ("docs", "doc")
_DOTTED_NUMBER = re.compile(r"(?<![0-9a-z.])v?([0-9]+\.[0-9][0-9a-z.+-]*)")
_LINK_TARGET = re.compile(r"\]\([^()]*\)")


@dataclass(frozen=True)
class _Heading:
    """A heading, with the lines that it takes."""

    rank: int
    start: int
    end: int
    text: str

    def names(self, version: Version) -> bool:
        """Tell whether it names the version. The address in `[1.2.0](…/v1.1.0...v1.2.0)` does not count."""
        for match in _DOTTED_NUMBER.findall(_LINK_TARGET.sub("]", self.text)):
            number = match.rstrip(".-")
            if is_version(number) and Version.parse(number) == version:
                return True
        return False

    @property
    def starts_with_version(self) -> bool:
        """Whether it is surely a release's own heading."""
        return re.match(r"\[?v?[0-9]+\.[0-9]+\.[0-9]", self.text) is not None

    def closes(self, section: "_Heading") -> bool:
        """Tell whether it ends a section. Some tools give a patch release a smaller heading."""
        return self.rank <= section.rank or self.starts_with_version


def find_changelogs(root: Path) -> list[Path]:
    """List the files that have a changelog's usual names: first those at the root, then those in docs/."""
    subfolders = [path for path in sorted(root.iterdir()) if path.name.lower() in _FOLDERS and path.is_dir()]
    found = []
    for folder in (root, *subfolders):
        files = {path.name.lower(): path for path in sorted(folder.iterdir()) if path.is_file()}
        found += [files[name] for name in _NAMES if name in files]
    return found


def changelog_section(path: Path, version: Version) -> str | None:
    """Return the text under the version's heading, with the link definitions that it uses.

    A build with no heading of its own takes its version's, and a prerelease what is "Unreleased".
    """
    lines = re.split(r"\r\n?|\n", decode_text(read_bytes(path, CHANGELOG_LIMIT), str(path)))
    parsed: dict[str, Any] = {}
    tokens = MarkdownIt().disable("inline").parse("\n".join(lines), parsed)
    headings = [
        _Heading(int(opening.tag[1]), opening.map[0], opening.map[1], inline.content.lower())
        for opening, inline in pairwise(tokens)
        if opening.type == "heading_open" and opening.level == 0 and opening.map
    ]
    own = _heading_of(version, headings)
    if own is None:
        return None
    later = (heading for heading in headings if heading.start > own.start)
    end = next((heading.start for heading in later if heading.closes(own)), len(lines))
    text = "\n".join(lines[own.end : end]).strip("\n")
    used = {normalizeReference(label) for label in re.findall(r"\[([^\[\]]+)\]", text)}
    definitions = []
    for label, reference in parsed.get("references", {}).items():
        start, stop = reference["map"]
        if label in used and not own.end <= start < end:
            definitions += lines[start:stop]
    return "\n".join([text, "", *definitions]).rstrip() or None


def _heading_of(version: Version, headings: list[_Heading]) -> _Heading | None:
    spelling = str(version).lower()
    for wanted in (spelling, spelling.partition("+")[0]):
        if candidates := [heading for heading in headings if heading.names(Version.parse(wanted))]:
            # A later release may have a heading such as "Upgrading from 1.2.0".
            return min(candidates, key=lambda heading: (not heading.starts_with_version, heading.rank))
    if not version.is_prerelease:
        return None
    return next((heading for heading in headings if re.match(r"\[?unreleased\b", heading.text)), None)
