"""Paths, bounded reads and digests."""

import hashlib
import os
import stat
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedReader
from pathlib import Path

from relkit.system.errors import InputError

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB

_DESKTOP_LITTER = (".ds_store", "thumbs.db", "desktop.ini", ".directory")


def format_size(size: int) -> str:
    """Spell a size for a person, such as `1.5 MiB`."""
    for unit, name in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")):
        if size >= unit:
            return f"{round(size / unit, 1):g} {name}"
    return f"{size} bytes"


@contextmanager
def open_regular(path: Path) -> Iterator[BufferedReader]:
    """Open a file for reading, but not a pipe or device, which might never end."""
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise InputError(f"{path} is not a regular file")
        file = path.open("rb")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error
    with file:
        yield file


def read_bytes(path: Path, limit: int) -> bytes:
    """Read a regular file, or refuse it at once if it is larger than the limit."""
    with open_regular(path) as file:
        size = os.fstat(file.fileno()).st_size
        if size > limit:
            raise InputError(f"{path} is larger than the limit of {format_size(limit)}")
        return file.read(size)


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    """Hash a regular file, and return the digest in hex."""
    with open_regular(path) as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def absolute(path: Path) -> Path:
    """Make a path absolute, with no `..`, and with links left as they are."""
    return Path(os.path.normpath(path.absolute()))


def is_inside(path: Path, folder: Path) -> bool:
    """Tell whether the path, with links followed, lies in the folder."""
    # `Path.resolve` would raise on a loop of links.
    return Path(os.path.realpath(path)).is_relative_to(folder)


def label(path: Path) -> str:
    """Name a file for a report: from the current folder, where it lies below that."""
    try:
        return path.relative_to(Path.cwd()).as_posix()
    except ValueError:
        return path.as_posix()


def is_desktop_litter(name: str) -> bool:
    """Tell whether a file manager writes a file of this name into folders that it shows or copies."""
    return name.lower() in _DESKTOP_LITTER or name.startswith("._")


def cache_folder() -> Path:
    """Return where relkit keeps what it can fetch again. The folder may not exist yet."""
    import platformdirs

    return Path(os.environ.get("RELKIT_CACHE_DIR") or platformdirs.user_cache_dir("relkit", appauthor=False))


def config_folder() -> Path:
    """Return where relkit keeps a user's own keys. The folder may not exist yet."""
    import platformdirs

    return Path(
        os.environ.get("RELKIT_CONFIG_DIR") or platformdirs.user_config_dir("relkit", appauthor=False)
    )
