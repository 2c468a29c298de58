"""The project's latest release on GitHub: the names that people's scripts already hold."""

import lzma
import re
import tarfile
import tempfile
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from relkit.model.repository import Repository
from relkit.model.version import VERSION_PATTERN
from relkit.services.github.api import Api
from relkit.services.github.releases import GitHubAsset, Releases
from relkit.system.files import MIB

LARGEST_ARCHIVE = 100 * MIB
LARGEST_UNPACKED = 2000 * MIB
MOST_MEMBERS = 2000


@dataclass(frozen=True)
class PublishedRelease:
    """A release that was made before relkit. Only names are taken from it, so it is not verified."""

    tag: str
    version: str
    assets: dict[str, GitHubAsset]
    releases: Releases

    @classmethod
    def latest_of(cls, repository: Repository) -> "PublishedRelease | None":
        """Ask GitHub for the latest release, if there is one whose tag ends in a version."""
        releases = Releases(Api.of(repository))
        release = releases.latest()
        version = release and re.search(rf"(?<![0-9.])({VERSION_PATTERN})$", release.tag_name)
        if not (release and version):
            return None
        return cls(
            release.tag_name, version[1], {asset.name: asset for asset in releases.assets(release)}, releases
        )

    def paths_in(self, name: str) -> list[str] | None:
        """List the files of an archive, without unpacking it. None stands for one too large or unreadable."""
        if self.assets[name].size > LARGEST_ARCHIVE:
            return None
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, "archive")
            self.releases.download(self.assets[name], path, limit=LARGEST_ARCHIVE)
            try:
                paths = list(islice(_members(path, name), MOST_MEMBERS + 1))
            except (
                tarfile.TarError,
                zipfile.BadZipFile,
                lzma.LZMAError,
                zlib.error,
                EOFError,
                OSError,
                ValueError,
            ):
                return None
        if len(paths) > MOST_MEMBERS:
            return None
        return [path.removeprefix("./") for path in paths if path and not path.endswith("/")]


def _members(path: Path, name: str) -> Iterator[str]:
    if name.endswith(".zip"):
        with zipfile.ZipFile(path) as zipped:
            yield from zipped.namelist()
        return
    with tarfile.open(path, "r|*") as archive:
        for member in archive:
            if member.offset_data + member.size > LARGEST_UNPACKED:
                raise tarfile.TarError("it is too large")
            yield "" if member.isdir() else member.name
