"""A pack: one target's staged files with a record of them, and the checks that every pack must pass.

`seal` takes a pack as untrusted input, since a build job may have written anything into its own.
"""

import hashlib
import os
import unicodedata
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from relkit.config.revision import Revision
from relkit.git.tree import FILE_LIMIT
from relkit.model import names
from relkit.model.manifest import (
    Asset,
    Commit,
    PortableName,
    Record,
    Sha256,
    VersionText,
    refuse_later_schema,
)
from relkit.model.validation import validate
from relkit.release.checkout import folders_above, name_some
from relkit.release.credentials import refuse_secrets
from relkit.release.executables import HEADER_SIZE, inspect_for, inspect_library
from relkit.release.headers import Executable
from relkit.release.links import require_links_inside
from relkit.release.plan import ARCHIVED, Job, PathPattern, Plan, Role
from relkit.system import console
from relkit.system.errors import CheckError, InputError, UsageError
from relkit.system.files import MIB, format_size, is_desktop_litter, open_regular, read_bytes
from relkit.system.parsing import parse_json

SCHEMA = 2
RECORD_LIMIT = 128 * MIB
ENVIRONMENT = "relkit-environment.json"
CHUNK = MIB

_LFS_POINTERS = (b"version https://git-lfs.github.com/spec/", b"version https://hawser.github.com/spec/")
_PACK_AGAIN = "run `relkit pack` again"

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
            raise _changed(path)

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


def require_distinct(files: Iterable[tuple[str, str]]) -> None:
    """Refuse two sources, each given with its location, that Windows or macOS would store as one."""
    source_at: dict[str, str] = {}
    for location, source in files:
        key = unicodedata.normalize("NFC", location).casefold()
        if key in source_at:
            raise _clash(location, source_at[key], source)
        source_at[key] = source
    for location, source in source_at.items():
        for folder in folders_above(location):
            if folder in source_at:
                raise _clash(folder, source_at[folder], source)


def _clash(location: str, first: str, second: str) -> UsageError:
    folder, _, path = location.partition("/")
    if folder == "assets":
        return UsageError(
            f"assets: a release is one flat folder, and the name of {second} is taken by {first}"
        )
    if folder == "commands":
        return UsageError(f"{first} and {second} would both be installed as the command {path}")
    return UsageError(f"{first} and {second} would both take the name {path} in the archive")


def check_contents(job: Job, folder: Path, files: Sequence[StagedFile]) -> tuple[Executable, ...]:
    """Refuse secrets, Git LFS pointers, stray links and programs that cannot run.

    Return what the programs say of themselves, and then the libraries among the data.
    """
    _require_sound_layout(job, files)
    named = {pattern.literal for pattern in job.patterns}
    programs, libraries = [], []
    for file in files:
        if file.link is not None:
            continue
        swept_by = None
        if file.source not in named:
            swept_by = next(pattern.text for pattern in job.patterns if pattern.matches(file.source))
        with open_regular(folder / file.location) as opened:
            if file.size < HEADER_SIZE and opened.peek().startswith(_LFS_POINTERS):
                raise CheckError(f"{file.source} is a Git LFS pointer, not the file; run `git lfs pull`")
            refuse_secrets(opened, file.source, swept_by=swept_by)
            if file.role == "data" and job.target:
                libraries.append(inspect_library(job.target, opened))
        if file.role == "binaries" and job.target:
            programs.append(inspect_for(job.target, folder / file.location, file.source))
    return tuple(filter(None, programs + libraries))


def _require_sound_layout(job: Job, files: Sequence[StagedFile]) -> None:
    """Refuse a link that leads astray, and two programs that would be installed as one command."""
    links = {file.path: file.link for file in files if file.link is not None}
    for file in files:
        if file.link is not None and file.role not in ARCHIVED:
            raise CheckError(f"{file.source} is a link, which only an archive can hold")
    require_links_inside(job, {file.path: file.role for file in files if file.role in ARCHIVED}, links)
    programs = [file for file in files if file.role == "binaries"]
    require_distinct((f"commands/{file.path.rpartition('/')[2]}", file.source) for file in programs)


def read_packs(plan: Plan, expected: Mapping[str, str]) -> list[Pack]:
    """Read and check each job's pack. `expected` has the digest of every pack's record, or is empty."""
    folder = plan.packs_folder
    if missing := [job.name for job in plan.jobs if not (folder / job.name).exists()]:
        raise CheckError(
            f"{folder} has no pack for {', '.join(missing)}; run `relkit pack`, "
            "or copy the packs from the machines that made them"
        )
    packs = []
    for job in plan.jobs:
        try:
            packs.append(_read_pack(folder / job.name, job, plan.revision, expected))
        except UsageError as error:
            raise CheckError(f"the pack of {job.name} is refused: {error}; {_PACK_AGAIN}") from error
    return packs


def warn_of_stray_packs(plan: Plan) -> None:
    """Name what lies among the packs and is not shipped."""
    folder = plan.packs_folder
    for stray in sorted({entry.name for entry in folder.iterdir()} - {job.name for job in plan.jobs}):
        if not stray.startswith(".") and not is_desktop_litter(stray):
            console.warn(f"{folder / stray} is not shipped: it is not a target of this release")


def _read_pack(folder: Path, job: Job, revision: Revision, expected: Mapping[str, str]) -> Pack:
    sizes = _plain_files(folder)
    data = read_bytes(folder / names.PACK_RECORD, RECORD_LIMIT)
    digest = hashlib.sha256(data).hexdigest()
    if expected and digest != expected[job.name]:
        raise CheckError(
            f"{folder} is not the pack that was expected: its digest is {digest}, not {expected[job.name]}"
        )
    record = _parse_record(data, folder)
    _require_same_release(folder, record, job, revision)
    _require_asked_for(folder, record, job)
    require_distinct((file.location, file.source) for file in record.files)
    _require_recorded(folder, record, sizes)
    executables = check_contents(job, folder, record.files)
    return Pack(job, folder, record, digest, executables, _read_environment(folder, record))


def _parse_record(data: bytes, folder: Path) -> PackRecord:
    source = str(folder / names.PACK_RECORD)
    document = parse_json(data, source)
    refuse_later_schema(document, source, SCHEMA)
    if isinstance(document, dict) and document.get("schema") == 1:
        raise InputError(f"{folder} was packed by an earlier relkit")
    return validate(PackRecord, document, source)


def _entries(folder: Path) -> Iterator[tuple[str, os.DirEntry[str]]]:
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


def _plain_files(folder: Path) -> dict[str, int]:
    """Return the size of each file in a pack, and refuse anything but plain files."""
    if folder.is_symlink() or not folder.is_dir():
        raise CheckError(f"{folder} is a link or a file, not a pack")
    sizes = {}
    for location, entry in _entries(folder):
        if not entry.is_file(follow_symlinks=False):
            raise CheckError(f"{folder / location} is a link or a device; a pack holds plain files only")
        sizes[location] = entry.stat().st_size
    return sizes


def _require_same_release(folder: Path, record: PackRecord, job: Job, revision: Revision) -> None:
    for what, found, expected in (
        ("project", record.name, revision.name),
        ("target", record.target, job.name),
        ("version", record.version, str(revision.version)),
        ("commit", record.commit, revision.commit),
    ):
        if found != expected:
            raise CheckError(f"{folder} was packed for {what} {found}, not {expected}; {_PACK_AGAIN}")


def _require_asked_for(folder: Path, record: PackRecord, job: Job) -> None:
    """Refuse a pack that adds, renames or leaves out a file. A job may choose only the bytes."""
    for file in record.files:
        is_plain_path = {"", ".", "..", ".git"}.isdisjoint(file.source.lower().split("/"))
        if not (is_plain_path and any(_asks_for(job, pattern, file) for pattern in job.patterns)):
            raise CheckError(f"{folder} holds {file.path}, which relkit.toml does not ask for")
        if file.role == "binaries" and file.mode != "755":
            raise CheckError(f"{folder} holds the program {file.path} with mode {file.mode}; {_PACK_AGAIN}")
    for pattern in job.patterns:
        # Another machine may make an asset, so those are looked for in all the packs together.
        if pattern.role != "assets" and not any(_satisfies(file, pattern) for file in record.files):
            raise CheckError(f"{folder} holds no file for {pattern.text}; {_PACK_AGAIN}")


def _asks_for(job: Job, pattern: PathPattern, file: StagedFile) -> bool:
    if pattern.role != file.role or not pattern.matches(file.source):
        return False
    return job.destination(pattern, file.source) == file.path


def _satisfies(file: StagedFile, pattern: PathPattern) -> bool:
    # Where two keys put a file at the same path, the record has the earlier key.
    has_role = file.role == pattern.role or (pattern.role in ARCHIVED and file.role in ARCHIVED)
    return has_role and pattern.matches(file.source)


def _require_recorded(folder: Path, record: PackRecord, sizes: Mapping[str, int]) -> None:
    recorded = _recorded_locations(record)
    if missing := recorded - sizes.keys():
        raise CheckError(f"{folder / min(missing)} is missing; copy the pack whole, hidden files too")
    if extra := _without_litter(sizes.keys() - recorded):
        raise CheckError(
            f"{folder / extra[0]} is not in its pack's record; delete that pack and {_PACK_AGAIN}"
        )
    for file in record.files:
        if file.link is None and sizes[file.location] != file.size:
            raise _changed(folder / file.location)


def _recorded_locations(record: PackRecord) -> set[str]:
    locations = {names.PACK_RECORD, *(file.location for file in record.files if file.link is None)}
    if record.environment:
        locations.add(ENVIRONMENT)
    return locations


def _without_litter(locations: Iterable[str]) -> list[str]:
    return sorted(location for location in locations if not is_desktop_litter(location.rpartition("/")[2]))


def _read_environment(folder: Path, record: PackRecord) -> bytes | None:
    if record.environment is None:
        return None
    described = read_bytes(folder / ENVIRONMENT, FILE_LIMIT)
    if hashlib.sha256(described).hexdigest() != record.environment:
        raise _changed(folder / ENVIRONMENT)
    return described


def _changed(path: Path) -> CheckError:
    return CheckError(f"{path} has changed since it was packed; {_PACK_AGAIN}")


def require_own_pack(folder: Path) -> None:
    """Refuse to replace a pack's folder if it holds anything that relkit did not write."""
    if not folder.exists():
        return
    if not folder.is_dir():
        raise UsageError(f"{folder} is a file; choose another --out")
    present = {location for location, _entry in _entries(folder)}
    refuse_foreign_files(folder, _without_litter(present - _written_by_relkit(folder)))


def _written_by_relkit(folder: Path) -> set[str]:
    try:
        document = parse_json(read_bytes(folder / names.PACK_RECORD, RECORD_LIMIT), names.PACK_RECORD)
        if document["schema"] == 1:
            return {names.PACK_RECORD, ENVIRONMENT, *(asset["name"] for asset in document["assets"])}
        return _recorded_locations(validate(PackRecord, document, names.PACK_RECORD))
    except (InputError, KeyError, TypeError):
        return set()


def refuse_foreign_files(folder: Path, foreign: Sequence[str]) -> None:
    """Raise the error for an output folder that holds these files of someone else's, if there are any."""
    if foreign:
        raise UsageError(
            f"{folder} holds files that relkit did not write, or that were changed since: "
            f"{name_some(foreign)}. Move them away, delete the folder, or choose another --out"
        )
