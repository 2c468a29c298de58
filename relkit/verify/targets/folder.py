"""Reads a folder, and decides once whether it holds relkit's release, another tool's, or lone files."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

from relkit.model import names
from relkit.model.checksums import MOST_FILES, SUMS_LIMIT, digested_name, is_sums_name, parse_sums
from relkit.model.manifest import MANIFEST_LIMIT, Manifest
from relkit.model.report import Result, Status
from relkit.system.errors import InputError, LaterSchemaError
from relkit.system.files import is_desktop_litter
from relkit.system.parallel import cores, parallel_map
from relkit.verify.checks import NEXT_STEP_IF_CHANGED
from relkit.verify.listing import (
    Artifact,
    ChecksumFile,
    FileListing,
    ForeignRelease,
    LoneFiles,
    RelkitRelease,
)
from relkit.verify.targets.sums import find_sums, read_digest_files
from relkit.verify.trust import Trust

MOST_ENTRIES = 2 * MOST_FILES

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
    folder: Path, selection: frozenset[str], trust: Trust, *, has_named_bundle: bool, kept_names: bool = False
) -> FileListing:
    """List some files of a folder: as part of a release, or as lone files if no checksum file is theirs.

    Files that have `kept_names`, as relkit's own downloads do, are never lone.
    """
    present = _entries(folder)
    # Where names ignore case, a file may be named otherwise than the folder spells it.
    selected = [present.get(name) or Artifact(name, folder / name) for name in sorted(selection)]
    files, problems = _hash(selected, may_be_links=True)

    # Beside relkit's provenance, the sums are the release's. Elsewhere they may be those of other downloads.
    sums_are_theirs = names.PROVENANCE in present and not has_named_bundle
    listing: FileListing | None = _relkit_release(folder, present, trust)
    if listing and any(sums_are_theirs or _concerns(sums, files) for sums in listing.sums):
        unsealed = {name: file for name, file in present.items() if name not in listing.listed_names}
        digest_files = read_digest_files({file.name: file for file in files}, unsealed)
        listing = replace(listing, unsealed_sums=tuple(digest_files))
    else:
        listing = _foreign_selection(folder, present, files, sums_are_theirs=sums_are_theirs)
        if not (listing.sums or kept_names):
            listing = LoneFiles(
                place=listing.place,
                present=present,
                problems=listing.problems,
                unreadable_sums=listing.unreadable_sums,
            )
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
            "checksum",
            Status.FAIL,
            artifact.name,
            "is a link, and a release holds only plain files; put the file in its place",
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
    sums, problems = _read_own_sums(present)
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
    found = find_sums(present)
    release = ForeignRelease(place=str(folder), present=present, sums=tuple(found.readable))
    return replace(release, problems=_broken_sums(found.unreadable, release))


def _foreign_selection(
    folder: Path, present: Entries, files: Collection[Artifact], *, sums_are_theirs: bool
) -> FileListing:
    """Keep the checksum files that concern the files, and those that list these in turn."""
    found = find_sums(present)
    theirs = [sums for sums in found.readable if _concerns(sums, files)]
    their_files = [sums.file for sums in theirs]
    theirs += [sums for sums in found.readable if sums not in theirs and _concerns(sums, their_files)]
    if sums_are_theirs:
        theirs += [sums for sums in found.readable if sums not in theirs and is_sums_name(sums.file.name)]
    release = ForeignRelease(place=str(folder), present=present, sums=tuple(theirs))
    if sums_are_theirs:
        release = replace(release, problems=_broken_sums(found.unreadable, release))

    file_names = {file.name for file in files}
    unreadable = [
        reason
        for name, reason in found.unreadable.items()
        if is_sums_name(name) or digested_name(name) in file_names or digested_name(name) not in present
    ]
    return replace(release, unreadable_sums=tuple(unreadable))


def _broken_sums(unreadable: Mapping[str, str], release: FileListing) -> tuple[Result, ...]:
    """Fail what can only be a checksum file and is none. If another lists it, it is a file like any other."""
    return tuple(
        Result("checksum", Status.FAIL, name, f"{reason}; {NEXT_STEP_IF_CHANGED}")
        for name, reason in unreadable.items()
        if is_sums_name(name) and name not in release.listed_names
    )


def _read_own_sums(present: Entries) -> tuple[tuple[ChecksumFile, ...], tuple[Result, ...]]:
    """Read SHA256SUMS as strictly as relkit writes it. Return it, or the failure to read it."""
    if names.SUMS not in present:
        return (), ()
    try:
        data = present[names.SUMS].read(SUMS_LIMIT)
        digests = parse_sums(data, names.SUMS)
    except InputError as error:
        return (), (Result("checksum", Status.FAIL, names.SUMS, f"{error}; {NEXT_STEP_IF_CHANGED}"),)
    digests.pop(names.SUMS, None)
    return (ChecksumFile(present[names.SUMS], data, digests),), ()


def _concerns(sums: ChecksumFile, files: Iterable[Artifact]) -> bool:
    """Tell whether the checksum file is one of the files, or lists one by its name or its bytes."""
    listed, digests = sums.names, set(sums.digests.values())
    return any(file is sums.file or file.name in listed or file.digest() in digests for file in files)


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
