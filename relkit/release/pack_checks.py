"""The checks that every pack must pass: when `pack` makes it, and when `codesign` or `seal` reads it.

A pack is untrusted input, since a build job may have written anything into its own.
"""

import hashlib
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from relkit.config.revision import Revision
from relkit.git.tree import FILE_LIMIT
from relkit.model import names
from relkit.model.manifest import (
    refuse_later_schema,
)
from relkit.model.validation import validate
from relkit.release.checkout import folders_above
from relkit.release.credentials import refuse_secrets
from relkit.release.executables import HEADER_SIZE, inspect_for, inspect_library, loadable_libraries
from relkit.release.headers import Executable
from relkit.release.links import require_links_inside
from relkit.release.plan import ARCHIVED, Job, PathPattern, Plan
from relkit.release.staged import (
    ENVIRONMENT,
    PACK_AGAIN,
    RECORD_LIMIT,
    SCHEMA,
    Pack,
    PackRecord,
    StagedFile,
    changed_error,
    entries_below,
    recorded_locations,
    without_litter,
)
from relkit.system import console
from relkit.system.errors import CheckError, InputError, UsageError
from relkit.system.files import is_desktop_litter, open_regular, read_bytes
from relkit.system.parsing import parse_json

_LFS_POINTERS = (b"version https://git-lfs.github.com/spec/", b"version https://hawser.github.com/spec/")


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
    programs, libraries = [], {}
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
            if file.role == "data" and (library := inspect_library(opened)):
                libraries[file.source] = library
        if file.role == "binaries" and job.target:
            programs.append(inspect_for(job.target, folder / file.location, file.source))
    if job.target and job.target.os == "linux":
        programs += loadable_libraries(job.target, libraries)
    return tuple(filter(None, programs))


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
            raise CheckError(f"the pack of {job.name} is refused: {error}; {PACK_AGAIN}") from error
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


def _plain_files(folder: Path) -> dict[str, int]:
    """Return the size of each file in a pack, and refuse anything but plain files."""
    if folder.is_symlink() or not folder.is_dir():
        raise CheckError(f"{folder} is a link or a file, not a pack")
    sizes = {}
    for location, entry in entries_below(folder):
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
            raise CheckError(f"{folder} was packed for {what} {found}, not {expected}; {PACK_AGAIN}")


def _require_asked_for(folder: Path, record: PackRecord, job: Job) -> None:
    """Refuse a pack that adds, renames or leaves out a file. A job may choose only the bytes."""
    for file in record.files:
        is_plain_path = {"", ".", "..", ".git"}.isdisjoint(file.source.lower().split("/"))
        if not (is_plain_path and any(_asks_for(job, pattern, file) for pattern in job.patterns)):
            raise CheckError(f"{folder} holds {file.path}, which relkit.toml does not ask for")
        if file.role == "binaries" and file.mode != "755":
            raise CheckError(f"{folder} holds the program {file.path} with mode {file.mode}; {PACK_AGAIN}")
    for pattern in job.patterns:
        # Another machine may make an asset, so those are looked for in all the packs together.
        if pattern.role != "assets" and not any(_satisfies(file, pattern) for file in record.files):
            raise CheckError(f"{folder} holds no file for {pattern.text}; {PACK_AGAIN}")


def _asks_for(job: Job, pattern: PathPattern, file: StagedFile) -> bool:
    if pattern.role != file.role or not pattern.matches(file.source):
        return False
    return job.destination(pattern, file.source) == file.path


def _satisfies(file: StagedFile, pattern: PathPattern) -> bool:
    # Where two keys put a file at the same path, the record has the earlier key.
    has_role = file.role == pattern.role or (pattern.role in ARCHIVED and file.role in ARCHIVED)
    return has_role and pattern.matches(file.source)


def _require_recorded(folder: Path, record: PackRecord, sizes: Mapping[str, int]) -> None:
    recorded = recorded_locations(record)
    if missing := recorded - sizes.keys():
        raise CheckError(f"{folder / min(missing)} is missing; copy the pack whole, hidden files too")
    if extra := without_litter(sizes.keys() - recorded):
        raise CheckError(
            f"{folder / extra[0]} is not in its pack's record; delete that pack and {PACK_AGAIN}"
        )
    for file in record.files:
        if file.link is None and sizes[file.location] != file.size:
            raise changed_error(folder / file.location)


def _read_environment(folder: Path, record: PackRecord) -> bytes | None:
    if record.environment is None:
        return None
    described = read_bytes(folder / ENVIRONMENT, FILE_LIMIT)
    if hashlib.sha256(described).hexdigest() != record.environment:
        raise changed_error(folder / ENVIRONMENT)
    return described
