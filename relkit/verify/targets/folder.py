"""Reads a folder, and decides once whether it holds relkit's release, another tool's, or lone files."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from relkit.model import names
from relkit.model.checksums import MOST_FILES, SUMS_LIMIT, is_sums_name, parse_sums
from relkit.model.manifest import MANIFEST_LIMIT, Manifest
from relkit.model.report import Result, Status
from relkit.system.errors import InputError, LaterSchemaError
from relkit.system.files import is_desktop_litter
from relkit.system.parallel import cores, parallel_map
from relkit.verify.listing import (
    Artifact,
    ChecksumFile,
    FileListing,
    ForeignRelease,
    LoneFiles,
    RelkitRelease,
)
from relkit.verify.trust import Trust

MOST_ENTRIES = 2 * MOST_FILES
MOST_SUMS_FILES = 32

Entries = Mapping[str, Artifact]


def list_folder(folder: Path, trust: Trust, *, may_hold_litter: bool) -> FileListing:
    """List a whole folder as a release. No file manager writes to a host, so a download has no litter."""
    present = _entries(folder)
    if len(present) > MOST_ENTRIES:
        raise InputError(f"{folder} holds more than the limit of {MOST_ENTRIES:,} files")
    files, problems = _hash(present.values(), may_be_links=False)
    release = _relkit_release(folder, present, trust) or _foreign_release(folder, present)
    release = _with_files(release, files, problems)
    if may_hold_litter:
        return release.setting_aside([name for name in present if is_desktop_litter(name)])
    return release


def list_selection(
    folder: Path, selection: frozenset[str], trust: Trust, *, has_named_bundle: bool
) -> FileListing:
    """List some files of a folder: as part of a release, or as lone files if no checksum file is theirs."""
    present = _entries(folder)
    # Where names ignore case, a file may be named otherwise than the folder spells it.
    selected = [present.get(name) or Artifact(name, folder / name) for name in sorted(selection)]
    files, problems = _hash(selected, may_be_links=True)
    listing = _relkit_release(folder, present, trust) or _foreign_release(folder, present)

    # Beside relkit's provenance, the sums are the release's. Elsewhere they may be those of other downloads.
    sums_are_theirs = names.PROVENANCE in present and not has_named_bundle
    if not sums_are_theirs:
        listing = replace(listing, sums=tuple(sums for sums in listing.sums if _concerns(sums, files)))
    if not listing.sums:
        lone = LoneFiles(place=str(folder), present=present)
        if sums_are_theirs:
            listing = replace(lone, problems=listing.problems)
        else:
            listing = replace(lone, unreadable_sums=listing.problems)
    return _with_files(replace(listing, selection=selection), files, problems)


def _entries(folder: Path) -> dict[str, Artifact]:
    return {name: Artifact(name, folder / name) for name in sorted(path.name for path in folder.iterdir())}


def _hash(artifacts: Collection[Artifact], *, may_be_links: bool) -> tuple[list[Artifact], list[Result]]:
    """Hash each file. Return those that could be read, and a failure for each of the others."""
    outcomes = parallel_map(partial(_hash_one, may_be_link=may_be_links), artifacts, workers=cores())
    files = [outcome for outcome in outcomes if isinstance(outcome, Artifact)]
    problems = [outcome for outcome in outcomes if isinstance(outcome, Result)]
    return files, problems


def _hash_one(artifact: Artifact, *, may_be_link: bool) -> Artifact | Result:
    if not may_be_link and artifact.path and artifact.path.is_symlink():
        return Result(
            "checksum", Status.FAIL, artifact.name, "is a link, and a release holds only plain files"
        )
    try:
        artifact.digest()
    except InputError as error:
        return Result("checksum", Status.FAIL, artifact.name, str(error))
    return artifact


def _relkit_release(folder: Path, present: Entries, trust: Trust) -> RelkitRelease | None:
    """Read SHA256SUMS and release.json, or return None for another tool's release.

    Under a project's own trust it is never another tool's, so that removing a file drops no check.
    """
    sums, problems = _read_sums(present, present.keys() & {names.SUMS})
    release = RelkitRelease(place=str(folder), present=present, sums=sums, problems=problems)
    if names.MANIFEST not in release.listed_names:
        if trust.expects_relkit_release:
            return release
        return None
    if not (folder / names.MANIFEST).is_file() or names.MANIFEST not in present:
        return release

    # The manifest is checked even where only other files were named, since its claims are used.
    file = present[names.MANIFEST]
    try:
        data = file.read(MANIFEST_LIMIT)
        release = replace(release, files=(file,))
        if not sums[0].matches(file):
            return release
        return replace(release, manifest=Manifest.parse(data))
    except LaterSchemaError as error:
        return replace(release, later_schema=str(error))
    except InputError as error:
        if trust.expects_relkit_release or names.PROVENANCE in present:
            return replace(release, problems=(Result("release", Status.FAIL, names.MANIFEST, str(error)),))
        return None  # Other tools have a release.json of their own.


def _foreign_release(folder: Path, present: Entries) -> FileListing:
    sums_names = [name for name in present if is_sums_name(name) and not is_desktop_litter(name)]
    if len(sums_names) > MOST_SUMS_FILES:
        raise InputError(f"{folder} holds more than the limit of {MOST_SUMS_FILES} checksum files")
    sums, problems = _read_sums(present, sums_names)
    return ForeignRelease(place=str(folder), present=present, sums=sums, problems=problems)


def _read_sums(
    present: Entries, sums_names: Iterable[str]
) -> tuple[tuple[ChecksumFile, ...], tuple[Result, ...]]:
    """Read the named checksum files. Return those that could be read, and a failure for each other."""
    parsed, problems = [], []
    for name in sums_names:
        try:
            data = present[name].read(SUMS_LIMIT)
            digests = parse_sums(data, name)
        except InputError as error:
            problems.append(Result("checksum", Status.FAIL, name, str(error)))
            continue
        # `sha256sum * > SHA256SUMS` lists the file itself, with a digest that cannot be right.
        digests.pop(name, None)
        parsed.append(ChecksumFile(present[name], data, digests))

    # One that cannot be read is a file like any other, if another lists it.
    listed = {name for sums in parsed for name in sums.digests}
    return tuple(parsed), tuple(problem for problem in problems if problem.subject not in listed)


def _concerns(sums: ChecksumFile, files: Iterable[Artifact]) -> bool:
    """Tell whether the checksum file is one of the files, or lists one by its name or its bytes."""
    digests = set(sums.digests.values())
    return any(file is sums.file or file.name in sums.digests or file.digest() in digests for file in files)


def _with_files(listing: FileListing, files: Iterable[Artifact], problems: Iterable[Result]) -> FileListing:
    """Add the hashed files. A checksum file counts among them only if another one lists it."""
    problems_by_name = {problem.subject: problem for problem in (*listing.problems, *problems)}
    sums_files = [sums.file for sums in listing.sums]
    left_out = {file.name for file in sums_files} - listing.listed_names
    left_out.update(problems_by_name)
    every_file = dict.fromkeys((*files, *listing.files, *sums_files))
    return replace(
        listing,
        files=tuple(file for file in every_file if file.name not in left_out),
        problems=tuple(problems_by_name.values()),
    )
