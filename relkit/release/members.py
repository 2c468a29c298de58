"""Reads the members of a tar or zip file, to say how two of them differ."""

import hashlib
import lzma
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from io import BytesIO
from pathlib import Path
from typing import IO

from relkit.release.packagers.streams import BLOCK

UNREADABLE = (tarfile.TarError, zipfile.BadZipFile, lzma.LZMAError, zlib.error, EOFError)


@dataclass(frozen=True)
class MemberDifference:
    """A member that two archives do not share."""

    description: str
    is_in_content: bool
    """False if only its mode differs, or whether it is a link. relkit decides those, not the build."""


@dataclass(frozen=True)
class _Summary:
    mode: int
    sha256: str


def members(path: Path) -> Iterator[tuple[str, int, IO[bytes]]]:
    """Yield the name, mode and content of each file and link. Raises one of UNREADABLE for other files."""
    with path.open("rb") as file:
        is_zip = file.read(4) == b"PK\x03\x04"
    if is_zip:
        with zipfile.ZipFile(path) as zipped:
            for entry in zipped.infolist():
                with zipped.open(entry) as content:
                    yield entry.filename, entry.external_attr >> 16, content
        return
    with tarfile.open(path) as tar:
        for member in tar:
            if member.issym():
                yield member.name, stat.S_IFLNK | member.mode, BytesIO(member.linkname.encode())
            elif member.isfile() and (opened := tar.extractfile(member)):
                yield member.name, stat.S_IFREG | member.mode, opened


def chunks_of(content: IO[bytes]) -> Iterator[bytes]:
    """Yield a member's bytes."""
    while chunk := content.read(BLOCK):
        yield chunk


def member_differences(released: Path, rebuilt: Path) -> list[MemberDifference] | None:
    """Name each member that differs, and how. Return None unless both files are archives."""
    try:
        theirs, ours = _summarise(released), _summarise(rebuilt)
    except UNREADABLE:
        return None
    return [
        _describe(name, theirs.get(name, []), ours.get(name, []))
        for name in sorted(theirs.keys() | ours.keys())
        if theirs.get(name) != ours.get(name)
    ]


def _describe(name: str, theirs: list[_Summary], ours: list[_Summary]) -> MemberDifference:
    if not ours:
        return MemberDifference(f"{name} (only in the release)", is_in_content=True)
    if not theirs:
        return MemberDifference(f"{name} (only in the rebuild)", is_in_content=True)
    if stat.S_ISLNK(theirs[0].mode) != stat.S_ISLNK(ours[0].mode):
        return MemberDifference(f"{name} (a link in only one)", is_in_content=False)
    if [summary.sha256 for summary in theirs] == [summary.sha256 for summary in ours]:
        return MemberDifference(f"{name} (its mode)", is_in_content=False)
    return MemberDifference(name, is_in_content=True)


def _summarise(path: Path) -> dict[str, list[_Summary]]:
    # An archive can hold a name twice.
    summaries: dict[str, list[_Summary]] = {}
    for name, mode, content in members(path):
        digest = hashlib.sha256()
        for chunk in chunks_of(content):
            digest.update(chunk)
        summaries.setdefault(name, []).append(_Summary(mode, digest.hexdigest()))
    return summaries
