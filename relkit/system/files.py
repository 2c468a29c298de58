"""Bounded reads, digests, and writes that are whole or absent."""

import hashlib
import os
import shutil
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedReader
from pathlib import Path
from typing import BinaryIO

from relkit.system.errors import InputError

KIB = 1024
MIB = 1024 * KIB
GIB = 1024 * MIB


def format_size(size: int) -> str:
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
    with open_regular(path) as file:
        size = os.fstat(file.fileno()).st_size
        if size > limit:
            raise InputError(f"{path} is larger than the limit of {format_size(limit)}")
        return file.read(size)


def file_digest(path: Path, algorithm: str = "sha256") -> str:
    with open_regular(path) as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


@contextmanager
def atomic_file(path: Path, *, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block ends well. The umask applies to `mode`."""
    path.parent.mkdir(parents=True, exist_ok=True)
    staged = _staging_name(path)
    try:
        with open(staged, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            yield file
        staged.replace(path)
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

    What `path` held is deleted, so the caller first makes sure that relkit wrote it.
    """
    path = path.resolve()
    staged, old = _staging_name(path), _staging_name(path)
    staged.mkdir(parents=True)
    try:
        yield staged
        if path.exists():
            path.rename(old)
        staged.rename(path)
    finally:
        if old.exists() and not path.exists():
            old.rename(path)
        shutil.rmtree(staged, ignore_errors=True)
        shutil.rmtree(old, ignore_errors=True)


def _staging_name(path: Path) -> Path:
    return path.with_name(f".relkit-{uuid.uuid4().hex}.tmp")
