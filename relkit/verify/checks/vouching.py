"""What the trusted keys and the trusted identity must each have signed, for each kind of listing."""

from dataclasses import replace

from relkit.model import names
from relkit.model.report import Report, Result, Status
from relkit.provenance.keys import PublicKey
from relkit.verify.checks.attestations import AttestationCheck, Attested
from relkit.verify.checks.signers import (
    IdentityCheck,
    KeyCheck,
    check_sums_signatures,
    judge_foreign_sums_signatures,
    signing_key_ids,
)
from relkit.verify.evidence import Evidence
from relkit.verify.evidence.attestation import Attestation
from relkit.verify.listing import FileListing, RelkitRelease, VerifyOptions
from relkit.verify.trust import Trust


def check_key_signatures(
    listing: FileListing, evidence: Evidence, trust: Trust, options: VerifyOptions
) -> Attested:
    """Check what the keys must have signed apart from the provenance."""
    if not trust.keys:
        return Attested()
    if isinstance(listing, RelkitRelease) or (trust.identity and trust.expects_relkit_release):
        return _check_sealed_sums(listing, evidence, trust)
    if trust.identity:
        keys_alone = replace(trust, identity=None, signature_only=True)
        return AttestationCheck(listing, evidence, keys_alone, KeyCheck(trust.keys), options.bundle).run()
    return Attested()  # The next step checks these keys.


def _check_sealed_sums(listing: FileListing, evidence: Evidence, trust: Trust) -> Attested:
    """Check the signature on relkit's SHA256SUMS: relkit's own or, by a key of another tool, that tool's."""
    report = check_sums_signatures(listing, trust.keys)
    if report.ok or not isinstance(listing, RelkitRelease):
        return Attested(report, sums_key_ids=signing_key_ids(listing, trust.keys))
    readings = [reading for found in evidence.files.values() for reading in found]
    attestations = [reading for reading in readings if isinstance(reading, Attestation)]
    verdicts = judge_foreign_sums_signatures(listing, attestations, trust.keys)
    accepted = tuple(verdict for verdict in verdicts if verdict.status is Status.PASS)
    results = [
        Result("signature", verdict.status, names.SUMS, f"{verdict.detail} ({verdict.attestation.source})")
        for verdict in accepted or verdicts
    ]
    if accepted or (results and not any(isinstance(key, PublicKey) for key in trust.keys)):
        return Attested(Report(tuple(results)), accepted)
    return Attested(report)


def check_provenance(
    listing: FileListing, evidence: Evidence, trust: Trust, options: VerifyOptions, signatures: Attested
) -> Attested:
    """Check the attestations: by the trusted identity if there is one, and else by the keys."""
    if trust.identity:
        identity_check = IdentityCheck(trust, trust.identity, listing)
        return AttestationCheck(listing, evidence, trust, identity_check, options.bundle).run()

    signed_release = None
    if isinstance(listing, RelkitRelease):
        if trust.accepts_signatures:
            return Attested()
        if signatures.report.ok:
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
