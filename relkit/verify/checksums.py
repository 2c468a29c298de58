"""The files against their checksum files. Whether those are genuine is for the other checks to say."""

from collections.abc import Iterator, Mapping

from relkit.model import names
from relkit.model.checksums import algorithm_of
from relkit.model.report import Report, Result, Status
from relkit.verify.listing import Artifact, Listing


def check_checksums(listing: Listing) -> Report:
    absent = {
        digest: name
        for sums in listing.sums
        for name, digest in sums.digests.items()
        if name not in listing.present
    }
    results = [
        *listing.problems,
        *(result for artifact in listing.artifacts for result in _compare(artifact, listing, absent)),
        *_missing(listing),
    ]
    not_asked = [f"checksums: {each.detail}" for each in listing.passed_over]
    if not (listing.sums or listing.problems or not_asked or (listing.is_whole and listing.is_sealed)):
        not_asked.append("checksums: no checksum file came with it")
    if not listing.is_whole and listing.sums:
        not_asked.append("the other files of the release: name the folder")
    return Report(tuple(results), tuple(not_asked))


def _compare(artifact: Artifact, listing: Listing, absent: Mapping[str, str]) -> Iterator[Result]:
    listed_in = [sums for sums in listing.sums if artifact.name in sums.digests]
    for sums in listed_in:
        expected = sums.digests[artifact.name]
        if sums.covers(artifact):
            yield Result("checksum", Status.PASS, artifact.name, f"matches {sums.file.name}")
        else:
            found = artifact.digest(algorithm_of(expected))
            yield _failed(artifact.name, f"was changed: {sums.file.name} says {expected}, but it is {found}")
    if listed_in or not listing.sums:
        return
    where = " or ".join(sums.file.name for sums in listing.sums)
    if former := absent.get(artifact.digest()):
        yield _failed(artifact.name, f"was renamed: {where} lists these bytes as {former}")
    elif listing.is_sealed:
        yield _failed(artifact.name, f"is an extra file: {where} does not list it")


def _missing(listing: Listing) -> Iterator[Result]:
    if not listing.is_whole:
        return
    for sums in listing.sums:
        for name in sorted(sums.digests.keys() - listing.present):
            yield _failed(name, f"is missing, but {sums.file.name} lists it")
    if listing.is_sealed and names.SUMS not in listing.present:
        yield _failed(names.SUMS, "is missing")
    elif listing.is_sealed and listing.sums and names.MANIFEST not in listing.sums[0].digests:
        yield _failed(
            names.SUMS, f"does not list {names.MANIFEST}, so this is not a release that relkit sealed"
        )


def _failed(name: str, detail: str) -> Result:
    return Result("checksum", Status.FAIL, name, detail)
