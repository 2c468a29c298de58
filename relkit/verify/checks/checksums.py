"""The files against their checksum files. Whether those are genuine is for the other checks to say."""

from collections.abc import Iterator, Mapping

from relkit.model import names
from relkit.model.checksums import algorithm_of
from relkit.model.report import Report, Result, Status
from relkit.verify.checks import NEXT_STEP_IF_CHANGED
from relkit.verify.evidence import Evidence
from relkit.verify.listing import Artifact, FileListing, PackageFiles, RelkitRelease

_NEXT_STEP_IF_EXTRA = "remove it, or name the files to check"
_NEXT_STEP_IF_MISSING = "download it, or name the files to check"


def check_checksums(listing: FileListing, evidence: Evidence) -> Report:
    """Fail each file that is unreadable, changed, renamed or missing and, in relkit's release, extra."""
    absent_by_digest = {}
    for sums in listing.sums:
        for name in sorted(sums.digests.keys() - listing.present.keys()):
            absent_by_digest[sums.digests[name]] = name

    results = list(listing.problems)
    for file in listing.files:
        results += _compare(file, listing)
        if listing.sums and file.name not in listing.listed_names:
            results += _check_unlisted(file, listing, evidence, absent_by_digest)
    if listing.selection is None:
        results += _check_nothing_is_missing(listing)
    return Report(tuple(results), tuple(_not_asked(listing)))


def _compare(file: Artifact, listing: FileListing) -> Iterator[Result]:
    """Compare a file with each digest that is listed for it. A weak one can fail it, but not pass it."""
    for sums in (*listing.sums, *listing.unsealed_sums):
        expected = sums.digests.get(file.name) or sums.weak_digests.get(file.name)
        if not expected:
            continue
        found = file.digest(algorithm_of(expected))
        if found != expected:
            detail = f"was changed: {sums.file.name} says {expected}, but it is {found}"
            yield _failed(file.name, f"{detail}; {NEXT_STEP_IF_CHANGED}")
        elif file.name in sums.digests:
            yield Result("checksum", Status.PASS, file.name, f"matches {sums.file.name}")


def _check_unlisted(
    file: Artifact, listing: FileListing, evidence: Evidence, absent_by_digest: Mapping[str, str]
) -> Iterator[Result]:
    """Judge a file that no checksum file lists. In another tool's release, an attestation may cover it."""
    if former_name := absent_by_digest.get(file.digest()):
        where = next(sums.file.name for sums in listing.sums if former_name in sums.digests)
        yield _failed(
            file.name, f"was renamed: {where} lists these bytes as {former_name}; give it that name"
        )
        return
    if not isinstance(listing, RelkitRelease):
        return
    extra = f"is an extra file: {names.SUMS} does not list it"
    fault = evidence.lookalikes.get(file.name)
    if fault is None:
        yield _failed(file.name, f"{extra}; {_NEXT_STEP_IF_EXTRA}")
    elif listing.is_own_signature(file.name):
        yield _failed(file.name, f"was changed: {fault}; {NEXT_STEP_IF_CHANGED}")
    else:
        yield _failed(file.name, f"{extra}, and {fault}; {_NEXT_STEP_IF_EXTRA}")


def _check_nothing_is_missing(listing: FileListing) -> Iterator[Result]:
    for sums in listing.sums:
        for name in sorted(sums.names - listing.present.keys()):
            yield _failed(name, f"is missing, but {sums.file.name} lists it; {_NEXT_STEP_IF_MISSING}")
    if not isinstance(listing, RelkitRelease):
        return
    if names.SUMS not in listing.present:
        yield _failed(names.SUMS, "is missing; put the release's own beside its files")
    elif listing.sums and names.MANIFEST not in listing.listed_names:
        yield _failed(
            names.SUMS,
            f"does not list {names.MANIFEST}, so this is not a release that relkit sealed; "
            "for another project's, pass --repo or --key",
        )


def _not_asked(listing: FileListing) -> Iterator[str]:
    for reason in listing.unreadable_sums:
        yield f"checksums: {reason}"
    yield from listing.left_out
    if listing.sums:
        if listing.selection is not None and not isinstance(listing, PackageFiles):
            yield "the other files of the release: name the whole release"
        return
    is_explained = listing.problems or listing.unreadable_sums or isinstance(listing, RelkitRelease)
    if not is_explained and any(file.path for file in listing.files):
        yield "checksums: no checksum file came with it"


def _failed(name: str, detail: str) -> Result:
    return Result("checksum", Status.FAIL, name, detail)
