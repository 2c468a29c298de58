"""A pack: one target's staged files, with a record of them."""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from relkit.model import names
from relkit.model.manifest import (
    Asset,
    Commit,
    PortableName,
    Record,
    Sha256,
    VersionText,
)
from relkit.model.validation import validate
from relkit.release.checkout import name_some
from relkit.release.headers import Executable
from relkit.release.plan import ARCHIVED, Job, Role
from relkit.system.errors import CheckError, InputError, UsageError
from relkit.system.files import MIB, format_size, is_desktop_litter, open_regular, read_bytes
from relkit.system.parsing import parse_json

SCHEMA = 2
RECORD_LIMIT = 128 * MIB
ENVIRONMENT = "relkit-environment.json"
CHUNK = MIB

PACK_AGAIN = "run `relkit pack` again"

Mode = Literal["755", "644"]


@dataclass(frozen=True, slots=True)
class StagedFile:
    """A file of a pack. Its mode is in the record alone, since CI artifacts and Windows drop modes."""

    role: Role
    source: str
    """Its path from the top of the work tree."""
    path: str
    """Its path in an archive, below any top folder. For an asset, its name."""
    mode: Mode
    size: int
    sha256: Sha256
    link: str | None = None
    """Where it leads from its own folder, if it is a symbolic link. Then it is in the record alone."""

    @property
    def location(self) -> str:
        """Where it lies in its pack."""
        return location_in_pack(self.role, self.path)


def location_in_pack(role: Role, path: str) -> str:
    """Return where a file with this role and path lies in its pack."""
    if role in ARCHIVED:
        return f"files/{path}"
    return f"{role}/{path}"


class PackRecord(Record):
    """What a pack holds, and what it was made from. Its digest stands for the whole pack."""

    schema_version: Literal[2] = Field(default=2, alias="schema")
    name: PortableName
    version: VersionText
    commit: Commit
    target: PortableName
    dirty: bool
    dirty_files: str = ""
    """Some of the files that made it so, for a message."""
    compiler: Annotated[str, Field(pattern="^[ -~]{1,200}$")] | None = None
    codesigned: bool = False
    environment: Sha256 | None = None
    """The digest of the build environment's description, which is a file of its own."""
    files: tuple[StagedFile, ...]


@dataclass(frozen=True)
class Pack:
    """A pack that passed its checks. The files' digests are checked as `chunks` reads them."""

    job: Job
    folder: Path
    record: PackRecord
    digest: str
    """That of the record."""
    executables: tuple[Executable, ...]
    """The programs, then the libraries among the data."""
    environment: bytes | None

    def files(self, *roles: Role) -> list[StagedFile]:
        """List the files with any of these roles, in the order of the config."""
        return [file for file in self.record.files if file.role in roles]

    def chunks(self, file: StagedFile) -> Iterator[bytes]:
        """Yield a file's bytes, and raise a CheckError at their end unless they are the recorded ones."""
        path = self.folder / file.location
        digest, size = hashlib.sha256(), 0
        with open_regular(path) as opened:
            while size <= file.size and (chunk := opened.read(min(CHUNK, file.size + 1))):
                digest.update(chunk)
                size += len(chunk)
                yield chunk
        if (size, digest.hexdigest()) != (file.size, file.sha256):
            raise changed_error(path)

    def describe(self, asset: Asset) -> Asset:
        """Add to a file that was made from this pack which machines can run its programs."""
        target = self.job.target
        if target is None:
            return asset
        fields: dict[str, object] = {
            "target": target.name,
            "os": target.os,
            "arch": target.arch,
            "variant": target.variant or None,
            "compiler": self.record.compiler,
            "codesigned": self.record.codesigned,
        }
        if target.os == "linux":
            dynamic = [executable.libc for executable in self.executables if executable.libc != "static"]
            fields["libc"] = next(iter(dynamic), "static")
        if glibc := max((executable.glibc for executable in self.executables), default=()):
            fields["glibc"] = ".".join(map(str, glibc))
        return asset.model_copy(update=fields)


def write_hashed(path: Path, chunks: Iterable[bytes]) -> tuple[int, str]:
    """Write a new file, and return its size and its SHA-256."""
    digest = hashlib.sha256()
    with path.open("xb") as file:
        for chunk in chunks:
            digest.update(chunk)
            file.write(chunk)
        return file.tell(), digest.hexdigest()


def write_record(record: PackRecord, folder: Path) -> str:
    """Write a pack's record, and return the pack's digest."""
    # `to_json` takes seconds for a large pack.
    data = record.model_dump_json(by_alias=True, indent=1).encode() + b"\n"
    if len(data) > RECORD_LIMIT:
        limit = format_size(RECORD_LIMIT)
        raise UsageError(f"{record.target} has so many files that its record passes the limit of {limit}")
    return write_hashed(folder / names.PACK_RECORD, [data])[1]


def entries_below(folder: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
    """Yield all that is below a folder and is no folder, by relative path. No link is followed."""
    waiting = [""]
    while waiting:
        prefix = waiting.pop()
        with os.scandir(folder / prefix) as listing:
            for entry in listing:
                if entry.is_dir(follow_symlinks=False):
                    waiting.append(f"{prefix}{entry.name}/")
                else:
                    yield prefix + entry.name, entry


def recorded_locations(record: PackRecord) -> set[str]:
    """Return every file that a pack with this record holds."""
    locations = {names.PACK_RECORD, *(file.location for file in record.files if file.link is None)}
    if record.environment:
        locations.add(ENVIRONMENT)
    return locations


def without_litter(locations: Iterable[str]) -> list[str]:
    """Sort locations, and leave out a file manager's files."""
    return sorted(location for location in locations if not is_desktop_litter(location.rpartition("/")[2]))


def changed_error(path: Path) -> CheckError:
    """Return the error for a staged file that is not the recorded one."""
    return CheckError(f"{path} has changed since it was packed; {PACK_AGAIN}")


def require_own_pack(folder: Path) -> None:
    """Refuse to replace a pack's folder if it holds anything that relkit did not write."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise UsageError(f"{folder} is a file; choose another --out")
    present = {location for location, _entry in entries_below(folder)}
    refuse_foreign_files(folder, without_litter(present - _written_by_relkit(folder)))


def _written_by_relkit(folder: Path) -> set[str]:
    try:
        document = parse_json(read_bytes(folder / names.PACK_RECORD, RECORD_LIMIT), names.PACK_RECORD)
        if document["schema"] == 1:
            return {names.PACK_RECORD, ENVIRONMENT, *(asset["name"] for asset in document["assets"])}
        return recorded_locations(validate(PackRecord, document, names.PACK_RECORD))
    except (InputError, KeyError, TypeError):
        return set()


def refuse_foreign_files(folder: Path, foreign: Sequence[str]) -> None:
    """Raise the error for an output folder that holds these files of someone else's, if there are any."""
    if foreign:
        raise UsageError(
            f"{folder} holds files that relkit did not write, or that were changed since: "
            f"{name_some(foreign)}. Move them away, delete the folder, or choose another --out"
        )
