"""Published versions, downloaded from where users get them and verified again."""

from pathlib import Path
from tempfile import mkdtemp

from relkit.config.load import Workspace
from relkit.model import names
from relkit.model.placeholders import fill
from relkit.model.version import Version
from relkit.publish.verified import VerifiedRelease, verify
from relkit.system.errors import CheckError
from relkit.verify.download import download_from_github, download_from_url


class Published:
    """Each version is fetched once."""

    def __init__(self, workspace: Workspace, scratch: Path) -> None:
        self._workspace, self._scratch = workspace, scratch
        self._known: dict[Version, VerifiedRelease] = {}

    def remember(self, release: VerifiedRelease) -> None:
        """For a release whose every file was just compared with the host's."""
        self._known[release.version] = release

    def get(self, version: Version) -> VerifiedRelease:
        if version not in self._known:
            config, folder = self._workspace.config, Path(mkdtemp(dir=self._scratch))
            tag = config.project.tag_for(version)
            if config.release.url:
                _download(fill(config.patterns.url, {"version": str(version), "tag": tag}), folder)
            else:
                download_from_github(config.project.home, tag, folder)
            self.remember(verify(self._workspace, folder, f"the published {version}", version=version))
        return self._known[version]


def _download(url: str, folder: Path) -> None:
    try:
        download_from_url(url, folder)
    except CheckError as error:
        if any(folder.iterdir()):
            raise
        raise CheckError(
            f"{url} has no {names.SUMS}; check the version, and upload what `relkit publish --to` wrote"
        ) from error
