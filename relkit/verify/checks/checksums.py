"""The files against their checksum files. Whether those are genuine is for the other checks to say."""

from collections.abc import Iterator, Mapping

from relkit.model import names
from relkit.model.checksums import algorithm_of
from relkit.model.report import Report, Result, Status
from relkit.verify.evidence import Evidence
from relkit.verify.listing import Artifact, FileListing, LoneFiles, RelkitRelease


def check_checksums(listing: FileListing, evidence: Evidence) -> Report:
    """Fail each file that is unreadable, changed, renamed or missing and, in relkit's release, extra."""
    absent_by_digest = {}
    for sums in listing.sums:
        for name in sorted(sums.digests.keys() - listing.present.keys()):
            absent_by_digest[sums.digests[name]] = name

    results = list(listing.problems)
    for file in listing.files:
        if file.name in listing.listed_names:
            results += _compare(file, listing)
        elif listing.sums:
            results += _check_unlisted(file, listing, evidence, absent_by_digest)
    if listing.selection is None:
        results += _check_nothing_is_missing(listing)
    return Report(tuple(results), tuple(_not_asked(listing)))


def _compare(file: Artifact, listing: FileListing) -> Iterator[Result]:
    for sums in listing.sums:
        if sums.matches(file):
            yield Result("checksum", Status.PASS, file.name, f"matches {sums.file.name}")
        elif expected := sums.digests.get(file.name):
            found = file.digest(algorithm_of(expected))
            yield _failed(file.name, f"was changed: {sums.file.name} says {expected}, but it is {found}")


def _check_unlisted(
    file: Artifact, listing: FileListing, evidence: Evidence, absent_by_digest: Mapping[str, str]
) -> Iterator[Result]:
    """Judge a file that no checksum file lists. In another tool's release, an attestation may cover it."""
    where = " or ".join(sums.file.name for sums in listing.sums)
    if former_name := absent_by_digest.get(file.digest()):
        yield _failed(file.name, f"was renamed: {where} lists these bytes as {former_name}")
        return
    if not isinstance(listing, RelkitRelease):
        return
    fault = evidence.lookalikes.get(file.name)
    if fault is None:
        yield _failed(file.name, f"is an extra file: {where} does not list it")
    elif listing.is_own_signature(file.name):
        yield _failed(file.name, f"was changed: {fault}")
    else:
        yield _failed(file.name, f"is an extra file: {where} does not list it, and {fault}")


def _check_nothing_is_missing(listing: FileListing) -> Iterator[Result]:
    for sums in listing.sums:
        for name in sorted(sums.digests.keys() - listing.present.keys()):
            yield _failed(name, f"is missing, but {sums.file.name} lists it")
    if not isinstance(listing, RelkitRelease):
        return
    if names.SUMS not in listing.present:
        yield _failed(names.SUMS, "is missing")
    elif listing.sums and names.MANIFEST not in listing.listed_names:
        yield _failed(
            names.SUMS, f"does not list {names.MANIFEST}, so this is not a release that relkit sealed"
        )


def _not_asked(listing: FileListing) -> Iterator[str]:
    if listing.sums:
        if listing.selection is not None:
            yield "the other files of the release: name the folder"
    elif isinstance(listing, LoneFiles) and listing.unreadable_sums:
        for problem in listing.unreadable_sums:
            yield f"checksums: {problem.detail}"
    elif not (listing.problems or isinstance(listing, RelkitRelease)):
        yield "checksums: no checksum file came with it"


def _failed(name: str, detail: str) -> Result:
    return Result("checksum", Status.FAIL, name, detail)
