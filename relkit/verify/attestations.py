"""The check of bundles: gathers them, has them judged, and reports on each file."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from relkit.model import names
from relkit.model.report import Report, Result, Status
from relkit.model.repository import Repository
from relkit.system.errors import IncompleteError
from relkit.verify.coverage import MOST_CAUSES, Coverage, Finding
from relkit.verify.evidence import Evidence, local_evidence, stored_evidence
from relkit.verify.judge import Judge, Verdict
from relkit.verify.listing import Artifact, Listing
from relkit.verify.request import Request
from relkit.verify.trust.policy import Trust

Line = tuple[Status, str, str]
"""A result's status, subject and detail."""


@dataclass(frozen=True)
class Attested:
    report: Report
    accepted: tuple[Verdict, ...] = ()
    looked_at: frozenset[str] = frozenset()
    """The names of the files that were checked, and of the bundles that vouch for them."""


def check_bundles(listing: Listing, trust: Trust, request: Request, judge: Judge) -> Attested:
    def report(*lines: Line) -> Report:
        return Report(
            tuple(Result("signature" if trust.signature_only else "provenance", *line) for line in lines)
        )

    coverage, gathered = Coverage(listing, judge), [local_evidence(listing, trust, request.bundle)]
    coverage.add(gathered[0].bundles)
    files = _files(listing)
    sums = [each.file for each in listing.sums if each.file not in files]
    store = None if any(map(coverage.mentions, sums + files)) else _store(listing, trust, request)
    if store:
        try:
            gathered += _look_up(store, sums + files, trust, coverage)
        except IncompleteError as error:
            return Attested(report((Status.UNCHECKED, store.path, str(error))))
    nothing = _why_nothing(gathered, listing, trust, store)
    if listing.is_sealed_release and not any(each.bundles for each in gathered):
        return Attested(report((Status.FAIL, str(request.bundle or names.PROVENANCE), nothing)))

    files += [each for each in listing.sidecars if coverage.mentions(each)]
    # Other projects often attest each file, and not the checksum file.
    unsigned = [each for each in sums if files and not (listing.is_sealed or coverage.mentions(each))]
    findings = coverage.findings([each for each in sums if each not in unsigned] + files, nothing)
    accepted = tuple(
        dict.fromkeys(each.verdict for each in findings if each.verdict and each.status is Status.PASS)
    )
    lines = [
        *_grouped(findings),
        *((Status.WARN, each.bundle.source, each.warning) for each in accepted if each.warning),
    ]
    if listing.is_whole and accepted:
        lines += _completeness(listing, findings, accepted, unsigned)
    sources = (each.bundle.source.partition(" #")[0] for each in accepted)
    return Attested(report(*lines), accepted, frozenset([*sources, *(each.name for each in files)]))


def _files(listing: Listing) -> list[Artifact]:
    """In a sealed release, a file that the sums do not list has failed already."""
    if listing.is_sealed and listing.sums:
        return [each for each in listing.artifacts if each.name in listing.sums[0].digests]
    return list(listing.artifacts)


def _store(listing: Listing, trust: Trust, request: Request) -> Repository | None:
    """The repository whose stored attestations may stand in for a bundle."""
    if trust.identity is None or trust.offline or request.bundle:
        return None
    if listing.is_sealed_release and (request.tag is None or names.PROVENANCE in listing.present):
        return None
    return trust.identity.repository


def _look_up(
    store: Repository, artifacts: Sequence[Artifact], trust: Trust, coverage: Coverage
) -> Iterator[Evidence]:
    """One request where one bundle covers all, since GitHub allows few without a token."""
    for artifact in artifacts:
        if not coverage.accepts(artifact):
            found = stored_evidence(store, artifact, trust)
            coverage.add(found.bundles)
            yield found


def _why_nothing(
    gathered: Sequence[Evidence], listing: Listing, trust: Trust, store: Repository | None
) -> str:
    causes = list(dict.fromkeys(problem for each in gathered for problem in each.problems))[:MOST_CAUSES]
    if sources := [bundle.source for each in gathered for bundle in each.bundles]:
        causes.insert(0, f"its digest is not in {sources[0] if len(sources) == 1 else 'any bundle'}")
    elif not causes and listing.is_sealed_release and not store:
        return "is missing"
    elif not causes and store:
        causes = [f"GitHub has no attestation for it in {store.path}, or shows it only to a GH_TOKEN"]
    elif not causes:
        offline = ", and --offline forbids asking GitHub" if trust.offline and trust.identity else ""
        causes = [f"no bundle came with it{offline}; name one with --bundle"]
    return f"{'not signed' if trust.signature_only else 'not attested'}: {'; '.join(causes)}"


def _grouped(findings: Sequence[Finding]) -> Iterator[Line]:
    """What holds for several files because of one bundle is said once, of that bundle."""
    groups: dict[Line, list[str]] = defaultdict(list)
    for each in findings:
        if each.verdict:
            groups[each.status, each.verdict.bundle.source, each.detail].append(each.artifact.name)
        else:
            yield each.status, each.artifact.name, each.detail
        if each.warning:
            yield Status.WARN, each.artifact.name, each.warning
    for (status, source, detail), files in groups.items():
        if len(files) == 1:
            yield status, files[0], f"{detail} ({source})"
        else:
            yield status, source, f"{detail} ({len(files)} files)"


def _completeness(
    listing: Listing, findings: Sequence[Finding], accepted: Sequence[Verdict], unsigned: Sequence[Artifact]
) -> Iterator[Line]:
    """What the bundles leave open about the release as a whole."""
    for sums in unsigned:
        yield Status.WARN, sums.name, "is not itself signed, so it may leave files out"
    for each in findings:
        if each.status is Status.PASS and not each.binds_the_name and each.artifact in listing.artifacts:
            yield Status.WARN, each.artifact.name, "its bytes are signed, but not its name"
    noticed = listing.present.union(*(sums.digests for sums in listing.sums))
    for verdict in accepted:
        attested = {subject.file_name for subject in verdict.bundle.subjects} - {""}
        # Builders other than relkit also attest files that they do not release.
        status = Status.FAIL if {names.SUMS, names.MANIFEST} <= attested else Status.WARN
        for name in sorted(attested - noticed):
            yield status, name, f"is missing, but {verdict.bundle.source} attests it"
