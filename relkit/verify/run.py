"""Verification from top to bottom: a target gives a listing, evidence gives attestations, checks judge them.

`_run_checks` has the steps in order. The public functions above it differ only in what they are asked.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from relkit.config.location import find_config
from relkit.model import names
from relkit.model.manifest import Manifest
from relkit.model.report import ReleaseSummary, Report, Result, Status
from relkit.model.version import Version
from relkit.provenance.bundle import BUNDLE_LIMIT
from relkit.provenance.statement import SLSA_V1
from relkit.system.errors import CheckError, IncompleteError, InputError, UsageError
from relkit.system.files import is_desktop_litter
from relkit.verify import summary
from relkit.verify.checks.attestations import Attested
from relkit.verify.checks.checksums import check_checksums
from relkit.verify.checks.claims import (
    DEVELOPMENT_BUILD,
    ReleaseClaims,
    check_pins,
    check_project,
    check_version_and_tag,
)
from relkit.verify.checks.unsigned import can_judge, check_unjudged, check_unsigned, signatures_of
from relkit.verify.checks.vouching import check_key_signatures, check_provenance
from relkit.verify.evidence import Evidence, gather_evidence
from relkit.verify.evidence.attestation import Attestation, Claim
from relkit.verify.listing import Artifact, FileListing, LoneFiles, RelkitRelease, VerifyOptions
from relkit.verify.output import keep_files
from relkit.verify.targets import parse_targets
from relkit.verify.targets.local import FolderTarget
from relkit.verify.targets.target import VerifyTarget
from relkit.verify.trust import Trust
from relkit.verify.trust.flags import TrustFlags, refuse_trust_from_inside, resolve_trust

DEFAULT_RELEASE = "release"
_NOT_PASSING = (Status.FAIL, Status.UNCHECKED)


@dataclass(frozen=True)
class CheckedListing:
    """The outcome of every check of one listing."""

    report: Report
    file_names: frozenset[str] = frozenset()
    """The files that passed if the report is OK, with the sums and signatures that they passed by."""


@dataclass(frozen=True)
class VerifiedRelease:
    """A release that passed, as it was when it was checked."""

    report: Report
    folder: Path
    manifest: Manifest
    digests: Mapping[str, str]
    """The SHA-256 of every file by name, the sums and relkit's signatures too."""
    foreign_signatures: tuple[str, ...] = ()
    """Other tools' signatures in the folder. Nothing verified them, so `digests` leaves them out."""

    @property
    def version(self) -> Version:
        """The version that was signed."""
        return Version.parse(self.manifest.version)

    @property
    def digest(self) -> str:
        """The digest of SHA256SUMS. Two releases are the same when this is."""
        return self.digests[names.SUMS]

    def read(self, name: str) -> bytes:
        """Return a small file's bytes, and refuse any but those that were verified."""
        file = Artifact(name, self.folder / name)
        try:
            data = file.read(BUNDLE_LIMIT)
        except InputError as error:
            raise CheckError(f"{file.path} changed after it was verified: {error}") from error
        if file.digest() != self.digests[name]:
            raise CheckError(f"{file.path} changed after it was verified; run this again")
        return data


def verify_release(
    folder: Path, trust: Trust, *, refusal: str, version: Version | None = None, source: Path | None = None
) -> VerifiedRelease:
    """Check a release that relkit sealed, and return what passed. Else raise a ReportError with `refusal`."""
    target, options = FolderTarget(folder), VerifyOptions(version=version, source=source)
    refuse_trust_from_inside(trust.all_files, target)
    release = target.list_files(trust, options, ExitStack())
    report = check_listing(release, trust, options)
    report.require_ok(refusal)
    if not isinstance(release, RelkitRelease) or release.manifest is None:
        raise CheckError(f"{refusal} it is not a release that relkit sealed")

    digests, foreign_signatures = {}, []
    for name, file in release.present.items():
        if name in release.listed_names or name == names.SUMS or release.is_own_signature(name):
            digests[name] = file.digest()
        elif not is_desktop_litter(name):
            foreign_signatures.append(name)
    return VerifiedRelease(report, folder, release.manifest, digests, tuple(foreign_signatures))


def verify_arguments(arguments: Sequence[str], flags: TrustFlags, options: VerifyOptions) -> Report:
    """Check what the arguments of `relkit verify` name, as one report."""
    targets = parse_targets(arguments)
    if flags.offline and any(target.downloads for target in targets):
        raise UsageError("--offline downloads nothing; name a folder or a file")
    if options.online and not options.source and not all(target.named_release() for target in targets):
        raise UsageError("--online checks pins; add --source CLONE, or name a release on GitHub")
    for target in targets:
        target.require_options(options)

    # A wrong flag stops the run before any download.
    trusts = [resolve_trust(flags, target) for target in targets]
    reports = [verify_target(target, trust, options) for target, trust in zip(targets, trusts, strict=True)]
    return replace(sum(reports, Report()), facts=summary.merge_facts(report.facts for report in reports))


def verify_project(flags: TrustFlags, options: VerifyOptions, *, needs_a_release: bool) -> Report:
    """Check release/ and this repository's workflows, whichever exist, as the bare `relkit verify` does."""
    from relkit.pins.check import check_workflows, has_workflows

    root = Path()
    if config_path := find_config(root):
        root = config_path.parent
    target = FolderTarget(root / DEFAULT_RELEASE)
    if target.folder.is_dir() or needs_a_release:
        report = verify_target(target, resolve_trust(flags, target), options)
    else:
        report = Report(
            not_asked=(f"a release: there is no {DEFAULT_RELEASE}/; name one, or run `relkit build`",)
        )
    if has_workflows():
        return report + check_workflows([], online=options.online)
    return report + Report(not_asked=("workflows: there are none here",))


def verify_target(target: VerifyTarget, trust: Trust, options: VerifyOptions) -> Report:
    """List one target's files and check them. Keep those that passed, if that was asked for."""
    with ExitStack() as cleanup:
        try:
            listing = target.list_files(trust, options, cleanup)
        except CheckError as error:
            return _not_downloaded(target, Status.FAIL, error)
        except IncompleteError as error:
            return _not_downloaded(target, Status.UNCHECKED, error)
        # A lone file may lie anywhere, even beside the user's keys.
        if not isinstance(listing, LoneFiles):
            refuse_trust_from_inside(trust.all_files, target)
        checked = _run_checks(listing, trust, options)
        if options.output:
            passed = _names_that_pass(listing, checked, trust, options)
            keep_files(
                [listing.present[name] for name in sorted(passed & listing.present.keys())], options.output
            )
        return checked.report


def check_listing(listing: FileListing, trust: Trust, options: VerifyOptions) -> Report:
    """Run every check on a listing."""
    return _run_checks(listing, trust, options).report


def _run_checks(listing: FileListing, trust: Trust, options: VerifyOptions) -> CheckedListing:
    # 1. Find the evidence. Every other file is one that something trusted must vouch for.
    evidence = gather_evidence(listing, options.bundle)
    listing = listing.setting_aside(evidence.files)

    # 2. The files match their checksum files, and none is missing.
    report = check_checksums(listing, evidence)
    if stray_build := _check_for_a_stray_development_build(listing, trust):
        return _failed_early(listing, report + stray_build)

    # 3. With --checksums-only that is all, unless the release has a signature after all.
    if trust.checksums_only:
        found = signatures_of(listing, evidence)
        if not found:
            return _check_unsigned_listing(listing, report, options)
        if not can_judge(found, trust):
            return _failed_early(listing, report + check_unjudged(listing, evidence, found))
        claims_found = {signature.claim for signature in found if isinstance(signature, Attestation)}
        trust = replace(trust, signature_only=claims_found == {Claim.SIGNATURE})

    return _check_signed_listing(listing, evidence, report, trust, options)


def _check_signed_listing(
    listing: FileListing, evidence: Evidence, report: Report, trust: Trust, options: VerifyOptions
) -> CheckedListing:
    """Go on from the report of the checksums."""
    # relkit's own releases have provenance, so nothing less will do for one.
    if trust.can_show_provenance and (isinstance(listing, RelkitRelease) or trust.expects_relkit_release):
        trust = replace(trust, predicate_type=trust.predicate_type or SLSA_V1)

    # 4. Where keys are trusted, one of them signed the files.
    signatures = check_key_signatures(listing, evidence, trust, options)

    # 5. Provenance from a trusted signer covers every file.
    provenance = check_provenance(listing, evidence, trust, options, signatures)
    vouching = signatures.report + provenance.report

    # 6. Something was checked, and it is what the user named.
    used = _used_names(evidence, signatures, provenance)
    vouching += _check_something_was_checked(listing, vouching)
    report += vouching + _check_selection_was_used(listing, used)

    # 7. What was signed is the project, version and tag that were asked for.
    claims = ReleaseClaims.of(listing, provenance.accepted, provenance.signed_names, are_signed=vouching.ok)
    report += check_project(listing, claims, trust)
    report += check_version_and_tag(listing, claims, trust, options)

    # 8. Say whom that rests on, and what was passed over. Only a release that passed is described.
    accepted = (*signatures.accepted, *provenance.accepted)
    facts = dict(summary.trust_facts(trust, accepted))
    described = ReleaseSummary(summary.name_of(listing))
    if report.ok:
        facts |= summary.build_facts(claims, accepted, trust)
        key_ids = [*signatures.key_ids, *provenance.key_ids]
        described = summary.summarise(listing, claims, accepted, key_ids, trust)
    not_asked = (*summary.limits_of(accepted, trust), *summary.passed_over(listing, evidence, used))
    report += Report(not_asked=not_asked, facts=facts, summaries=(described,))

    # 9. On request: the workflow that built it had its actions pinned.
    report += check_pins(listing, claims, trust, options)
    return CheckedListing(report, _names_to_keep(listing, signatures, provenance, used))


def _check_unsigned_listing(listing: FileListing, report: Report, options: VerifyOptions) -> CheckedListing:
    """Go on from the report of the checksums, for --checksums-only."""
    report += check_unsigned(listing)
    for check, is_asked in (("version", options.version), ("pin", options.source or options.online)):
        if is_asked:
            detail = "nobody signed the release, so nothing tells what it is or how it was built"
            report += Report((Result(check, Status.UNCHECKED, listing.place, detail),))
    described = ReleaseSummary(summary.name_of(listing))
    if report.ok:
        described = replace(described, signers=("Nobody vouches for it: only checksums were compared",))
    not_asked = ("who made it, and that it is the version you want: leave out --checksums-only",)
    report += Report(not_asked=not_asked, summaries=(described,))
    return CheckedListing(report, frozenset(file.name for file in listing.files))


def _check_for_a_stray_development_build(listing: FileListing, trust: Trust) -> Report | None:
    """Name the cause at once where a release says that it is one. Its signatures would only seem forged."""
    if not (isinstance(listing, RelkitRelease) and listing.manifest):
        return None
    if trust.development or not listing.manifest.development:
        return None
    subject = f"{listing.manifest.name} {listing.manifest.version}"
    return Report((Result("release", Status.FAIL, subject, DEVELOPMENT_BUILD),))


def _failed_early(listing: FileListing, report: Report) -> CheckedListing:
    return CheckedListing(report + Report(summaries=(ReleaseSummary(summary.name_of(listing)),)))


def _not_downloaded(target: VerifyTarget, status: Status, error: Exception) -> Report:
    result = Result("download", status, target.place, str(error))
    return Report((result,), summaries=(ReleaseSummary(target.place),))


def _names_to_keep(
    listing: FileListing, signatures: Attested, provenance: Attested, used: set[str]
) -> frozenset[str]:
    """Name the files that were vouched for and, of a whole release, the evidence that did it."""
    vouched = signatures.checked_names | provenance.checked_names
    if isinstance(listing, RelkitRelease):
        vouched |= listing.checked_names
    if listing.selection is not None:
        return vouched & listing.selection
    return vouched | (used & {file.name for file in listing.set_aside})


def _names_that_pass(
    listing: FileListing, checked: CheckedListing, trust: Trust, options: VerifyOptions
) -> frozenset[str]:
    """Name the files that passed. Where some did not, the others must pass when checked without them."""
    if checked.report.ok:
        return checked.file_names
    doubted = {result.subject for result in checked.report.results if result.status in _NOT_PASSING}
    if not doubted.isdisjoint((names.MANIFEST, *listing.sums_names)):
        return frozenset()
    others = tuple(file for file in listing.files if file.name not in doubted)
    selection = frozenset(file.name for file in others) & (listing.selection or listing.checked_names)
    again = _run_checks(replace(listing, files=others, selection=selection), trust, options)
    if again.report.ok:
        return again.file_names
    return frozenset()


def _used_names(evidence: Evidence, *outcomes: Attested) -> set[str]:
    """Name the files that were checked, and those with an attestation that was accepted."""
    used: set[str] = set()
    for outcome in outcomes:
        accepted = {signer.attestation for signer in outcome.accepted}
        used.update(name for name, readings in evidence.files.items() if accepted.intersection(readings))
        used.update(result.subject for result in outcome.report.results)
        used.update(outcome.checked_names)
        used.update(name for attestation in accepted for name in attestation.companions)
    return used


def _check_something_was_checked(listing: FileListing, vouching: Report) -> Report:
    if vouching.results:
        return Report()
    detail = "holds no file to check, but for any signatures; name the files themselves"
    return Report((Result("release", Status.UNCHECKED, listing.place, detail),))


def _check_selection_was_used(listing: FileListing, used: set[str]) -> Report:
    """Report `unchecked` if the user named only signature files, and no check used any of them."""
    unused = {file.name for file in listing.set_aside} - used
    if listing.selection is None or not listing.selection <= unused:
        return Report()
    detail = "is a signature, and nothing that was checked vouches for it or rests on it; name its file"
    return Report(
        tuple(Result("release", Status.UNCHECKED, name, detail) for name in sorted(listing.selection))
    )
