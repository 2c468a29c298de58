"""--output: copies the files that passed, with the very bytes that were checked."""

from collections.abc import Sequence
from pathlib import Path

from relkit.system import console
from relkit.system.errors import UsageError
from relkit.system.files import file_digest
from relkit.system.staging import atomic_file
from relkit.verify.listing import Artifact


def keep_files(files: Sequence[Artifact], folder: Path) -> None:
    """Copy files into the folder. Before any is copied, refuse to replace a file that has other bytes."""
    from relkit.hosts.host import copy_verified

    missing = []
    for file in files:
        destination = folder / file.name
        if not (destination.exists() or destination.is_symlink()):
            missing.append(file)
        elif not destination.is_file() or file_digest(destination) != file.digest():
            raise UsageError(f"{destination} exists, and is not the file that passed; move it away")
    for file in missing:
        if file.path:
            with atomic_file(folder / file.name) as copy:
                copy_verified(file.path, file.digest(), copy)
    console.say(f"Kept in {folder}: {', '.join(file.name for file in files) or 'nothing'}")
