"""The check of bundles: gathers them, has them judged, and reports on each file."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from relkit.model import names
from relkit.model.report import Report, Result, Status
from relkit.model.repository import Repository
from relkit.provenance.bundle import Bundle
from relkit.system.errors import IncompleteError
from relkit.verify.coverage import Coverage, Finding
from relkit.verify.evidence import Evidence, detached_signatures, local_evidence, stored_evidence
from relkit.verify.judge import Judge, Verdict
from relkit.verify.listing import Artifact, Listing
from relkit.verify.request import Request
from relkit.verify.trust import Trust


@dataclass(frozen=True)
class Attested:
    report: Report
    accepted: tuple[Verdict, ...] = ()


def check_bundles(listing: Listing, trust: Trust, request: Request, judge: Judge) -> Attested:
    check = "signature" if trust.signature_only else "provenance"
    evidence = local_evidence(listing, request.bundle)
    if trust.signature_only and not trust.identity:
        evidence = Evidence.joined([evidence, detached_signatures(listing)])
    coverage = Coverage(listing, judge)
    coverage.add(bundle for bundle in evidence.bundles if _is_wanted(bundle, trust))
    sums_files = [sums.file for sums in listing.sums]
    # In a sealed release, a file that the sums do not list has failed already.
    files = [
        each
        for each in listing.artifacts
        if not (listing.is_sealed and listing.sums) or each.name in listing.sums[0].digests
    ]
    store = None if any(map(coverage.mentions, sums_files + files)) else _store(listing, trust, request)
    if store:
        try:
            evidence = Evidence.joined(
                [evidence, *_look_up(store, sums_files + files, listing, trust, coverage)]
            )
        except IncompleteError as error:
            return Attested(Report((Result(check, Status.UNCHECKED, store.path, str(error)),)))
    unsigned = [each for each in sums_files if files and not (listing.is_sealed or coverage.mentions(each))]
    needed = [each for each in sums_files if each not in unsigned] + files
    findings = coverage.findings(needed, _why_nothing(evidence, listing, trust, request, store))
    accepted = tuple(
        {
            each.verdict.bundle: each.verdict
            for each in findings
            if each.verdict and each.status is Status.PASS
        }.values()
    )
    results = [
        *_grouped(check, findings, listing),
        *(Result(check, Status.WARN, each.artifact.name, each.warning) for each in findings if each.warning),
        *(Result(check, Status.WARN, each.bundle.source, each.warning) for each in accepted if each.warning),
        *(
            Result(check, Status.WARN, each.name, "is not itself signed, so it may leave files out")
            for each in unsigned
            if accepted and listing.is_whole
        ),
        *_left_out(check, accepted, listing),
    ]
    return Attested(Report(tuple(results)), accepted)


def _is_wanted(bundle: Bundle, trust: Trust) -> bool:
    return (
        bundle.statement.predicate_type == trust.predicate_type if bundle.statement else trust.signature_only
    )


def _store(listing: Listing, trust: Trust, request: Request) -> Repository | None:
    """The repository whose stored attestations may stand in for a bundle."""
    is_own_bundle_due = (
        listing.is_sealed
        and listing.is_release
        and (request.tag is None or names.PROVENANCE in listing.present)
    )
    if trust.identity is None or trust.offline or request.bundle or is_own_bundle_due:
        return None
    return trust.identity.repository


def _look_up(
    store: Repository, artifacts: Sequence[Artifact], listing: Listing, trust: Trust, coverage: Coverage
) -> Iterator[Evidence]:
    """One request where one bundle covers all, since GitHub allows few without a token."""
    for artifact in artifacts:
        through_sums = any(sums.covers(artifact) and coverage.accepts(sums.file) for sums in listing.sums)
        if not (through_sums or coverage.accepts(artifact)):
            found = stored_evidence(store, artifact)
            coverage.add(bundle for bundle in found.bundles if _is_wanted(bundle, trust))
            yield found


def _why_nothing(
    evidence: Evidence, listing: Listing, trust: Trust, request: Request, store: Repository | None
) -> str:
    others = [bundle for bundle in evidence.bundles if not _is_wanted(bundle, trust)]
    causes = [*evidence.problems[:3], *dict.fromkeys(_why_unwanted(bundle, trust) for bundle in others[:3])]
    if wanted := [bundle.source for bundle in evidence.bundles if _is_wanted(bundle, trust)]:
        causes.insert(0, f"its digest is not in {wanted[0] if len(wanted) == 1 else 'any bundle'}")
    elif store:
        causes.insert(0, f"GitHub has no such attestation in {store.path}, or needs GH_TOKEN to show it")
    elif not causes and listing.is_sealed and listing.is_release:
        causes.append(f"{names.PROVENANCE} is missing")
    elif not causes:
        offline = (
            ", and --offline keeps relkit from asking GitHub" if trust.offline and trust.identity else ""
        )
        causes.append(f"no bundle came with it{offline}; name one with --bundle")
    if (
        not (trust.signature_only or request.bundle or others)
        and not listing.is_sealed
        and detached_signatures(listing).bundles
    ):
        causes.append("a .sig file is no provenance, but --signature-only with --key checks one")
    return f"{'not signed' if trust.signature_only else 'not attested'}: {'; '.join(causes)}"


def _why_unwanted(bundle: Bundle, trust: Trust) -> str:
    if bundle.statement is None:
        return f"{bundle.source} is a plain signature, not provenance; --signature-only checks it"
    return (
        f"expected predicate type {trust.predicate_type}, found {bundle.statement.predicate_type} "
        f"in {bundle.source}; --predicate-type names another"
    )


def _grouped(check: str, findings: Sequence[Finding], listing: Listing) -> Iterator[Result]:
    """What holds for several files because of one bundle is said once, of that bundle."""
    groups: dict[tuple[str, Status, str], list[Finding]] = defaultdict(list)
    is_bundle_gone = listing.is_sealed and listing.is_release and len({each.detail for each in findings}) == 1
    for each in findings:
        source = (
            each.verdict.bundle.source
            if each.verdict
            else names.PROVENANCE
            if is_bundle_gone
            else each.artifact.name
        )
        groups[source, each.status, each.detail].append(each)
    for (source, status, detail), group in groups.items():
        name = group[0].artifact.name
        if len(group) > 1:
            yield Result(
                check,
                status,
                source,
                f"{detail}, for {len(group)} files" if status is Status.PASS else detail,
            )
        else:
            yield Result(check, status, name, f"{source}: {detail}" if group[0].verdict else detail)


def _left_out(check: str, accepted: Sequence[Verdict], listing: Listing) -> Iterator[Result]:
    """The files that a bundle attests and the folder lacks, where no checksum file has missed them."""
    if not listing.is_whole:
        return
    noticed = listing.present.union(*(sums.digests for sums in listing.sums))
    for verdict in accepted:
        attested = {subject.file_name for subject in verdict.bundle.subjects} - {""}
        # Other builders also attest files that they do not release.
        status = Status.FAIL if {names.SUMS, names.MANIFEST} <= attested else Status.WARN
        for name in sorted(attested - noticed):
            yield Result(check, status, name, f"is missing, but {verdict.bundle.source} attests it")
