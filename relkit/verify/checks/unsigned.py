"""--checksums-only: a release that nobody signed. One that has a signature never passes by its sums alone."""

from collections.abc import Iterator, Sequence

from relkit.model import names
from relkit.model.report import Report, Result, Status
from relkit.verify.checks import NEXT_STEP_IF_CHANGED
from relkit.verify.checks.signers import check_sums_signatures
from relkit.verify.evidence import Evidence
from relkit.verify.evidence.attestation import (
    Attestation,
    MalformedEvidence,
    Reading,
    UnsignedEvidence,
    UnsupportedEvidence,
)
from relkit.verify.listing import Artifact, FileListing, RelkitRelease
from relkit.verify.trust import Trust


def signatures_of(listing: FileListing, evidence: Evidence) -> list[Reading]:
    """Return each signature that bears on the files under check, and each that looks like a damaged one."""
    found = list(evidence.supplied)
    for name, readings in evidence.files.items():
        is_theirs = _belongs_to_the_files(name, listing)
        for reading in readings:
            if not isinstance(reading, UnsignedEvidence) and (
                is_theirs or _mentions_a_file(reading, listing)
            ):
                found.append(reading)
    for name, fault in evidence.lookalikes.items():
        if name not in listing.listed_names and _belongs_to_the_files(name, listing):
            found.append(MalformedEvidence(fault))
    return list(dict.fromkeys(found))


def can_judge(signatures: Sequence[Reading], trust: Trust) -> bool:
    """Tell whether anyone is trusted who may have made one of the signatures."""
    for signature in signatures:
        if not isinstance(signature, Attestation):
            continue
        if signature.certificate and trust.identity:
            return True
        if signature.certificate is None and trust.keys:
            return True
    return False


def check_unsigned(listing: FileListing) -> Report:
    """Require a strong checksum for every file, and say how little that shows."""
    results = []
    for file in listing.files:
        if file.name in listing.strongly_listed_names:
            continue
        if file.name in listing.listed_names:
            detail = "has only a checksum that shows nothing, such as MD5 or SHA-1; ask for a SHA-256"
            results.append(Result("checksum", Status.UNCHECKED, file.name, detail))
        else:
            detail = "is in no checksum file; to leave it out, name the other files or pass --pattern"
            results.append(Result("checksum", Status.FAIL, file.name, detail))
    if not listing.files:
        detail = "holds no file to check, but for any checksum files; name the files themselves"
        results.append(Result("release", Status.UNCHECKED, listing.place, detail))
    detail = "nobody vouches for it: whoever could change a file could change its checksum too"
    results.append(Result("signature", Status.WARN, listing.place, detail))
    return Report(tuple(results))


def check_unjudged(listing: FileListing, evidence: Evidence, signatures: Sequence[Reading]) -> Report:
    """Report signatures whose signers nobody named: as unchecked, or as failed where that needs no trust."""
    results = [result for signature in signatures for result in _doubts(signature, listing)]
    for name, readings in evidence.files.items():
        file = listing.file_named_in(name)
        if file and file.name in listing.checked_names and _sign_other_bytes(readings, file):
            results.append(_changed(file, name))
    if (
        isinstance(listing, RelkitRelease)
        and listing.embedded_keys
        and names.SUMS_SIGNATURE in listing.present
    ):
        by_own_keys = check_sums_signatures(listing, listing.embedded_keys).results
        results += [result for result in by_own_keys if result.status is Status.FAIL]
    return Report(tuple(dict.fromkeys(results)))


def _doubts(signature: Reading, listing: FileListing) -> Iterator[Result]:
    if isinstance(signature, MalformedEvidence):
        yield Result("signature", Status.FAIL, listing.place, f"{signature.reason}; {NEXT_STEP_IF_CHANGED}")
    elif isinstance(signature, UnsupportedEvidence):
        yield Result("signature", Status.UNCHECKED, listing.place, signature.reason)
    elif isinstance(signature, Attestation):
        flag = "--key FILE"
        if signature.certificate:
            flag = "--repo OWNER/REPO"
        detail = f"is a signature, which --checksums-only does not pass over; check it with {flag}"
        yield Result("signature", Status.UNCHECKED, signature.source, detail)
        for name in listing.checked_names.intersection(subject.file_name for subject in signature.subjects):
            if name in listing.present and _sign_other_bytes([signature], listing.present[name]):
                yield _changed(listing.present[name], signature.source)


def _belongs_to_the_files(name: str, listing: FileListing) -> bool:
    if listing.selection is None or name in listing.checked_names:
        return True
    if isinstance(listing, RelkitRelease) and names.is_signature(name):
        return True
    file = listing.file_named_in(name)
    return file is not None and file.name in listing.checked_names


def _mentions_a_file(reading: Reading, listing: FileListing) -> bool:
    if not isinstance(reading, Attestation):
        return True  # Nothing tells what it is about.
    if any(subject.file_name in listing.checked_names for subject in reading.subjects):
        return True
    return any(_holds_digest_of(reading, file) for file in (*listing.files, *listing.sums_files))


def _sign_other_bytes(readings: Sequence[Reading], file: Artifact) -> bool:
    attestations = [reading for reading in readings if isinstance(reading, Attestation)]
    return bool(attestations) and not any(_holds_digest_of(found, file) for found in attestations)


def _holds_digest_of(attestation: Attestation, file: Artifact) -> bool:
    for algorithm in ("sha256", "sha512"):
        digests = {subject.digest.get(algorithm, "").lower() for subject in attestation.subjects} - {""}
        if digests and file.digest(algorithm) in digests:
            return True
    return False


def _changed(file: Artifact, source: str) -> Result:
    detail = f"was changed: {source} signs other bytes; {NEXT_STEP_IF_CHANGED}"
    return Result("signature", Status.FAIL, file.name, detail)
