"""A folder on this machine, such as one that a static host serves."""

import shutil
from pathlib import Path
from typing import Self

from relkit.hosts.host import Host, Upload
from relkit.model import names
from relkit.system.errors import CheckError, InputError
from relkit.system.files import file_digest, format_size, is_desktop_litter, open_regular
from relkit.system.staging import atomic_file, clear_abandoned, new_folder


class FolderHost(Host):
    """The release whose files lie in a folder."""

    def __init__(self, folder: Path) -> None:
        self.address = str(folder)
        self._folder = folder

    @classmethod
    def at(cls, address: str) -> Self | None:
        """Take any address that is not a URL."""
        if "://" in address:
            return None
        return cls(Path(address))

    def is_public(self) -> bool:
        """Tell whether the folder holds the sums."""
        return (self._folder / names.SUMS).exists()

    def list_files(self) -> dict[str, int]:
        """List the folder, less what a file manager left in it."""
        if not self._folder.exists():
            return {}
        paths = sorted(self._folder.iterdir())
        return {path.name: path.lstat().st_size for path in paths if not is_desktop_litter(path.name)}

    def fetch(self, name: str, destination: Path, limit: int) -> bool:
        """Copy one file."""
        path = self._folder / name
        if not path.exists():
            return False
        if path.stat().st_size > limit:
            raise InputError(f"{path} is larger than the limit of {format_size(limit)}")
        with open_regular(path) as source, atomic_file(destination) as target:
            shutil.copyfileobj(source, target)
        return True

    def digest(self, name: str) -> str | None:
        """Hash a file where it lies."""
        if not (self._folder / name).exists():
            return None
        return file_digest(self._folder / name)

    def put(self, upload: Upload, *, dry_run: bool) -> bool:
        """Fill a folder beside this one, and rename it into place unless another run came first."""
        if not dry_run:
            clear_abandoned(self._folder.resolve().parent)
        self._require_free()
        if self.is_public():
            return False
        if dry_run:
            return True
        try:
            with new_folder(self._folder) as staged:
                for name in upload.digests:
                    with (staged / name).open("wb") as target:
                        upload.copy(name, target)
                    if (upload.folder / name).stat().st_mode & 0o100:
                        _make_executable(staged / name)
                self._remove_litter()
        except FileExistsError:
            self._require_free()
            if not self.is_public():
                raise
        return True

    def _require_free(self) -> None:
        """Refuse a folder that holds files, but no release."""
        held = list(self.list_files())
        if held and names.SUMS not in held:
            raise CheckError(
                f"{self._folder} holds {', '.join(held[:10])}, and no {names.SUMS}; "
                "move that away, or release another version"
            )

    def _remove_litter(self) -> None:
        """Empty a folder that only looks empty, so that the release can take its place."""
        if self._folder.is_dir() and not self.list_files():
            for path in self._folder.iterdir():
                if is_desktop_litter(path.name):
                    path.unlink()


def _make_executable(path: Path) -> None:
    """Let whoever may read the file run it."""
    mode = path.stat().st_mode
    path.chmod(mode | (mode & 0o444) >> 2)
