"""A folder that a static host serves: one subfolder a tag."""

import shutil
from dataclasses import dataclass
from pathlib import Path

from relkit import git
from relkit.config.load import Workspace
from relkit.model import names
from relkit.publish.hosts.host import other_bytes, require_tag_at
from relkit.publish.verified import VerifiedRelease, verify
from relkit.system import console
from relkit.system.errors import CheckError
from relkit.system.files import file_digest
from relkit.system.staging import atomic_folder


@dataclass(frozen=True)
class FolderHost:
    workspace: Workspace
    root: Path

    def place(self, tag: str) -> str:
        return str(self.root / tag)

    def has(self, tag: str) -> bool:
        return (self.root / tag / names.SUMS).exists()

    def put(self, release: VerifiedRelease, *, dry_run: bool) -> VerifiedRelease:
        tag, clone = release.manifest.tag, self.workspace.root
        require_tag_at(
            release, git.resolve_commit(f"refs/tags/{tag}", clone) if git.work_tree(clone) else None
        )
        folder = self.root / tag
        if held := self._held(release, folder):
            console.say(f"{folder} holds this release already")
            return held
        if not dry_run:
            with atomic_folder(folder) as staged:
                for name, digest in release.digests.items():
                    shutil.copy(release.folder / name, staged / name)
                    if file_digest(staged / name) != digest:
                        raise CheckError(f"the copy of {name} differs from the file that was verified")
                if _holds_anything(folder):
                    raise CheckError(f"{folder} was written by something else meanwhile; run this again")
        return release

    def _held(self, release: VerifiedRelease, folder: Path) -> VerifiedRelease | None:
        if not _holds_anything(folder):
            return None
        if not self.has(release.manifest.tag) or file_digest(folder / names.SUMS) != release.digest:
            raise other_bytes(release, str(folder), [names.SUMS])
        return verify(self.workspace, folder, f"the release in {folder}", version=release.version)


def _holds_anything(folder: Path) -> bool:
    return folder.exists() and any(folder.iterdir())
