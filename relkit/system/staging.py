"""Writes that are whole or absent: each is staged beside its place, then renamed into it."""

import errno
import os
import re
import shutil
import stat
import sys
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from relkit.system import console
from relkit.system.errors import IncompleteError
from relkit.system.retry import ATTEMPTS, retry

_STAGING_NAME = re.compile(r"\.relkit-[0-9a-f]{32}\.tmp")
# A staging folder holds a lock for as long as its run lives, the new folder, and the one that it replaces.
_LOCK, _NEW, _OLD = "lock", "new", "old"


def is_staging_name(name: str) -> bool:
    """Tell whether relkit stages its writes under this name. Such a file or folder is never shipped."""
    return _STAGING_NAME.fullmatch(name) is not None


@contextmanager
def atomic_file(path: Path, *, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block ends well.

    The umask applies to `mode`. On Windows, a mode with nothing for group and others admits this user alone.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = _staging_path(path.parent)
    try:
        with open(staged, "xb", opener=lambda name, flags: _create(name, flags, mode)) as file:
            yield file
        _move_when_free(lambda: staged.replace(path), path)
    finally:
        staged.unlink(missing_ok=True)


def write_atomic(path: Path, data: bytes) -> None:
    """Create or replace a file. An existing one keeps its permissions, and a link stays a link."""
    real = path.resolve()
    with atomic_file(real) as file:
        file.write(data)
        with suppress(FileNotFoundError):
            shutil.copymode(real, file.name)


@contextmanager
def atomic_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder that takes the place of `path` once the block ends well.

    What `path` held as the block began is deleted, so the block first makes sure that relkit wrote it.
    Whatever is put there or changed in the meantime is kept.
    """
    path = path.resolve()
    with _staging_folder(path.parent) as staging:
        new, old = staging / _NEW, staging / _OLD / path.name
        before = _entry_states(path)
        yield new
        if path.exists():
            old.parent.mkdir()
            _move_when_free(lambda: path.rename(old), path)
        for name, state in _entry_states(old).items():
            if before.get(name) != state:
                _keep(old / name, new, path)
        _move_when_free(lambda: new.rename(path), path)


@contextmanager
def new_folder(path: Path) -> Iterator[Path]:
    """Yield an empty folder that becomes `path` once the block ends well, and never replaces a file.

    Raises FileExistsError if `path` holds anything by then.
    """
    path = path.resolve()
    with _staging_folder(path.parent) as staging:
        yield staging / _NEW
        try:
            with suppress(FileNotFoundError):
                path.rmdir()
            _move_when_free(lambda: (staging / _NEW).rename(path), path)
        except OSError as error:
            if path.exists():
                raise FileExistsError(error.errno, error.strerror, str(path)) from error
            raise


def clear_abandoned(parent: Path) -> None:
    """Delete the staging folders that killed runs left in `parent`, and put back what they had set aside."""
    from filelock import FileLock

    for staging in parent.glob(".relkit-*.tmp"):
        if is_staging_name(staging.name) and staging.is_dir() and not staging.is_symlink():
            # A live run holds the lock, and another user's folder is not ours to clear.
            with suppress(OSError):
                with FileLock(staging / _LOCK, blocking=False):
                    _restore(staging)
                    # If its run is alive after all, and about to take the lock, this sends it elsewhere.
                    (staging / _NEW).mkdir(exist_ok=True)
                _delete_folder(staging.rename(_staging_path(parent)))


@contextmanager
def _staging_folder(parent: Path) -> Iterator[Path]:
    """Yield a locked staging folder that holds an empty new folder, and delete it afterwards."""
    from filelock import FileLock  # Slow to import, and most commands stage no folder.

    clear_abandoned(parent)
    for attempts_left in reversed(range(ATTEMPTS)):
        staging = _staging_path(parent)
        staging.mkdir(parents=True)
        with ExitStack() as cleanup:
            cleanup.callback(_delete_folder, staging)
            cleanup.callback(_restore, staging)
            try:
                cleanup.enter_context(FileLock(staging / _LOCK))
                (staging / _NEW).mkdir()
            except (FileExistsError, FileNotFoundError):
                # Another run took the folder for abandoned before it was locked.
                if attempts_left:
                    continue
                raise
            yield staging
            return


def _create(name: str, flags: int, mode: int) -> int:
    if sys.platform == "win32" and not mode & (stat.S_IRWXG | stat.S_IRWXO):
        from relkit.system.windows import create_private_file

        return create_private_file(name)
    return os.open(name, flags, mode)


def _move_when_free(move: Callable[[], object], path: Path) -> None:
    """Move something to or from `path`. On Windows, outwait a virus scanner that has a new file open."""

    def attempt() -> None:
        try:
            move()
        except PermissionError as error:
            if sys.platform == "win32":
                raise IncompleteError(str(error), is_transient=True) from error
            raise

    try:
        retry(attempt)
    except IncompleteError as error:
        cause = "it is read-only or in use; close any program or terminal that has it open"
        raise PermissionError(errno.EACCES, cause, str(path)) from error


def _delete_folder(folder: Path) -> None:
    """Delete as much as can be. A later run clears the rest."""
    shutil.rmtree(folder, ignore_errors=True)
    if sys.platform == "win32" and folder.exists():
        # Windows deletes no read-only file. `rmtree` has removed the links, so none leads outside.
        for parent, _, names in os.walk(folder):
            for name in names:
                with suppress(OSError):
                    Path(parent, name).chmod(stat.S_IWRITE)
        shutil.rmtree(folder, ignore_errors=True)


def _restore(staging: Path) -> None:
    """Put back a folder that was set aside, if nothing has taken its place."""
    for old in staging.glob(f"{_OLD}/*"):
        if not (staging.parent / old.name).exists():
            old.rename(staging.parent / old.name)


def _entry_states(folder: Path) -> dict[str, tuple[int, int, int]]:
    """Record enough of each entry to notice that it was replaced or written to."""
    if not folder.is_dir():
        return {}
    statuses = {entry.name: entry.lstat() for entry in folder.iterdir()}
    return {name: (status.st_ino, status.st_size, status.st_mtime_ns) for name, status in statuses.items()}


def _keep(entry: Path, new: Path, final_path: Path) -> None:
    """Copy an entry into the new folder. A move would lose it if the swap then failed."""
    kept = new / entry.name
    while os.path.lexists(kept):
        kept = kept.with_name(f"{kept.name}.kept")
    if entry.is_dir() and not entry.is_symlink():
        shutil.copytree(entry, kept, symlinks=True)
    else:
        shutil.copy2(entry, kept, follow_symlinks=False)
    console.warn(f"{entry.name} was put into {final_path} meanwhile; it is kept there as {kept.name}")


def _staging_path(parent: Path) -> Path:
    return parent / f".relkit-{uuid.uuid4().hex}.tmp"
