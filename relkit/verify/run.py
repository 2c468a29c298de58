"""Verification from top to bottom: a target gives a listing, evidence gives attestations, checks judge them.

`check_listing` has the steps in order. The public functions above it differ only in what they are asked.
"""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

from relkit.config.location import find_config
from relkit.model import names
from relkit.model.manifest import Manifest
from relkit.model.report import Report, Result, Status
from relkit.model.version import Version
from relkit.provenance.bundle import BUNDLE_LIMIT
from relkit.system.errors import CheckError, IncompleteError, InputError, UsageError
from relkit.system.files import is_desktop_litter
from relkit.verify import summary
from relkit.verify.checks.attestations import AttestationCheck, Attested
from relkit.verify.checks.checksums import check_checksums
from relkit.verify.checks.claims import ReleaseClaims, check_pins, check_project, check_version_and_tag
from relkit.verify.checks.signers import IdentityCheck, KeyCheck, check_sums_signatures
from relkit.verify.evidence import Evidence, gather_evidence
from relkit.verify.evidence.attestation import Attestation
from relkit.verify.listing import Artifact, FileListing, LoneFiles, RelkitRelease, VerifyOptions
from relkit.verify.targets import parse_targets
from relkit.verify.targets.local import FolderTarget
from relkit.verify.targets.target import VerifyTarget
from relkit.verify.trust import Trust
from relkit.verify.trust.flags import TrustFlags, refuse_trust_from_inside, resolve_trust

DEFAULT_RELEASE = "release"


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
    """List one target's files, and check them."""
    with ExitStack() as cleanup:
        try:
            listing = target.list_files(trust, options, cleanup)
        except CheckError as error:
            return Report((Result("download", Status.FAIL, target.place, str(error)),))
        except IncompleteError as error:
            return Report((Result("download", Status.UNCHECKED, target.place, str(error)),))
        # A lone file may lie anywhere, even beside the user's keys.
        if not isinstance(listing, LoneFiles):
            refuse_trust_from_inside(trust.all_files, target)
        return check_listing(listing, trust, options)


def check_listing(listing: FileListing, trust: Trust, options: VerifyOptions) -> Report:
    """Run every check on a listing."""
    # 1. Find the evidence. Every other file is one that something trusted must vouch for.
    evidence = gather_evidence(listing, options.bundle)
    listing = listing.setting_aside(evidence.files)

    # 2. The files match their checksum files, and none is missing.
    report = check_checksums(listing, evidence)

    # 3. Where keys are trusted, one of them signed the files.
    signatures = _check_key_signatures(listing, evidence, trust, options)

    # 4. Provenance from a trusted signer covers every file.
    provenance = _check_provenance(listing, evidence, trust, options, sums_are_signed=signatures.report.ok)
    vouching = signatures.report + provenance.report

    # 5. Something was checked, and it is what the user named.
    used = _used_names(evidence, signatures, provenance)
    vouching += _check_something_was_checked(listing, vouching)
    report += vouching + _check_selection_was_used(listing, used)

    # 6. What was signed is the project, version and tag that were asked for.
    claims = ReleaseClaims.of(listing, provenance.accepted, are_signed=vouching.ok)
    report += check_project(listing, claims, trust)
    report += check_version_and_tag(listing, claims, trust, options)

    # 7. Say whom that rests on, and what was passed over. Only a release that passed is described.
    facts = dict(summary.trust_facts(trust, provenance.accepted))
    if report.ok:
        facts |= summary.build_facts(claims, trust)
    report += Report(not_asked=tuple(summary.passed_over(listing, evidence, trust, used)), facts=facts)

    # 8. On request: the workflow that built it had its actions pinned.
    return report + check_pins(listing, claims, trust, options)


def _check_key_signatures(
    listing: FileListing, evidence: Evidence, trust: Trust, options: VerifyOptions
) -> Attested:
    """Check what the keys must have signed apart from the provenance."""
    if not trust.keys:
        return Attested()
    if isinstance(listing, RelkitRelease) or (trust.identity and trust.expects_relkit_release):
        return Attested(check_sums_signatures(listing, trust.keys))
    if trust.identity:
        keys_alone = replace(trust, identity=None, signature_only=True)
        return AttestationCheck(listing, evidence, keys_alone, KeyCheck(trust.keys), options.bundle).run()
    return Attested()  # The next step checks these keys.


def _check_provenance(
    listing: FileListing, evidence: Evidence, trust: Trust, options: VerifyOptions, *, sums_are_signed: bool
) -> Attested:
    """Check the attestations: by the trusted identity if there is one, and else by the keys."""
    if trust.identity:
        identity_check = IdentityCheck(trust, trust.identity, listing)
        return AttestationCheck(listing, evidence, trust, identity_check, options.bundle).run()

    signed_release = None
    if isinstance(listing, RelkitRelease):
        if trust.signature_only:
            return Attested()
        if sums_are_signed:
            if not options.bundle and _has_keyless_provenance(listing, evidence):
                return Attested(Report(not_asked=("provenance, which is keyless: add --repo OWNER/REPO",)))
            signed_release = listing
    key_check = KeyCheck(trust.keys, signed_release)
    return AttestationCheck(listing, evidence, trust, key_check, options.bundle).run()


def _has_keyless_provenance(release: RelkitRelease, evidence: Evidence) -> bool:
    """Tell whether a release whose sums are signed leaves its provenance to a workflow."""
    if release.manifest:
        return release.manifest.trust.keyless is not None and names.PROVENANCE in release.present
    if release.later_schema:  # The release cannot pass, so the bundle's own word will do.
        return any(isinstance(reading, Attestation) and reading.certificate for reading in evidence.offered)
    return False


def _used_names(evidence: Evidence, *outcomes: Attested) -> set[str]:
    """Name the files that were checked, and those with an attestation that was accepted."""
    used: set[str] = set()
    for outcome in outcomes:
        accepted = {signer.attestation for signer in outcome.accepted}
        used.update(name for name, readings in evidence.files.items() if accepted.intersection(readings))
        used.update(result.subject for result in outcome.report.results)
        used.update(outcome.checked_names)
    return used


def _check_something_was_checked(listing: FileListing, vouching: Report) -> Report:
    if vouching.results:
        return Report()
    detail = "holds no file to check, but for any signatures"
    return Report((Result("release", Status.UNCHECKED, listing.place, detail),))


def _check_selection_was_used(listing: FileListing, used: set[str]) -> Report:
    """Report `unchecked` if the user named only signature files, and no check used any of them."""
    unused = {file.name for file in listing.set_aside} - used
    if listing.selection is None or not listing.selection <= unused:
        return Report()
    detail = "is a signature, and nothing that was checked vouches for it or rests on it"
    return Report(
        tuple(Result("release", Status.UNCHECKED, name, detail) for name in sorted(listing.selection))
    )
