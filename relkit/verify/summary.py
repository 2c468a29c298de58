"""What a report says beside its results: whom it trusted, who built the release, and what it passed over."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from relkit.model import names
from relkit.model.report import Facts, ReleaseSummary
from relkit.provenance.identity import Certificate
from relkit.provenance.statement import SLSA_V1
from relkit.verify.checks.attestations import claim_shown
from relkit.verify.checks.claims import ReleaseClaims
from relkit.verify.checks.signers import SignerVerdict
from relkit.verify.evidence import Evidence
from relkit.verify.evidence.attestation import Attestation, Claim
from relkit.verify.listing import FileListing, LoneFiles, PackageFiles
from relkit.verify.trust import Trust

Topic = dict[str, str | tuple[str, ...]]

_TOPICS = {
    Claim.PROVENANCE: "built_by",
    Claim.PUBLISH: "published_by",
    Claim.SIGNATURE: "signed_by",
    Claim.OTHER: "signed_by",
}
_MOST_NAMED_FILES = 2


def trust_facts(trust: Trust, accepted: Sequence[SignerVerdict]) -> Facts:
    """Say whom the check trusted, and where that came from."""
    topic: Topic = {"from": trust.origin, "key": tuple(key.id for key in trust.keys)}
    if policy := trust.identity:
        if policy.repository:
            topic["repository"] = policy.repository.url
        topic["signer"] = policy.signer_workflow or policy.identity or ""
        topic["ref"] = policy.ref or ""
        topic["commit"] = policy.commit or ""
        topic["issuer"] = policy.issuer
    topic["root"] = tuple(dict.fromkeys(signer.root for signer in accepted if signer.root))
    return {"trust": _without_empty(topic)}


def build_facts(claims: ReleaseClaims, accepted: Sequence[SignerVerdict], trust: Trust) -> Facts:
    """Say what was built and, where a certificate tells, who built, published or signed it."""
    parts: list[Facts] = []
    for sealed in claims.sealed:
        parts.append({"release": sealed.model_dump(exclude={"development", "dirty"})})
    parts += [{topic: _describe_run(certificate)} for topic, certificate in _runs(accepted, trust)]
    return merge_facts(parts)


def summarise(
    listing: FileListing,
    claims: ReleaseClaims,
    accepted: Sequence[SignerVerdict],
    keys: Iterable[str],
    trust: Trust,
) -> ReleaseSummary:
    """Say in a few lines who vouches for a listing that passed, given the ids of the keys that signed."""
    signers = []
    details: list[tuple[str, object]] = []
    for topic, certificate in _runs(accepted, trust):
        who = certificate.repository or certificate.signer
        if certificate.ref:
            who += f", on {certificate.ref}"
        signers.append(f"{topic.replace('_', ' ').capitalize()} {who}")
        run = _describe_run(certificate)
        details += [(label, run[label]) for label in ("workflow", "signer", "commit") if label in run]
        details.append(("signed", " in ".join(str(run[label]) for label in ("time", "run") if label in run)))
    signers += [f"Signed by key {key}" for key in dict.fromkeys(keys)]
    if not claims.certificates:
        details += [("commit", sealed.commit) for sealed in claims.sealed]
    details.append(("trust", f"from {trust.origin}"))
    details += [("root", root) for root in dict.fromkeys(signer.root for signer in accepted if signer.root)]

    subject = ", ".join(f"{sealed.name} {sealed.version}" for sealed in claims.sealed)
    if not subject or listing.selection is not None:
        subject = " of ".join(filter(None, (name_of(listing), subject)))
    lines = tuple(f"  {label:8}  {value}" for label, value in dict.fromkeys(details))
    return ReleaseSummary(subject, tuple(dict.fromkeys(signers)), lines)


def name_of(listing: FileListing) -> str:
    """Name what was checked: the files if they are few, and else their place."""
    if listing.selection is None or isinstance(listing, PackageFiles):
        return listing.place
    if len(listing.selection) > _MOST_NAMED_FILES:
        return f"{len(listing.selection)} files in {listing.place}"
    return ", ".join(sorted(listing.selection))


def limits_of(accepted: Sequence[SignerVerdict], trust: Trust) -> Iterator[str]:
    """Say where the evidence that passed shows less than provenance would."""
    claims = {claim_shown(signer.attestation, trust) for signer in accepted}
    if trust.signature_only and trust.can_show_provenance:
        yield "provenance: leave out --signature-only"
    elif Claim.SIGNATURE in claims and not trust.identity:
        yield "provenance: a signature shows who signed, not how it was built"
    if Claim.PUBLISH in claims:
        yield f"provenance: this shows who published, not how it was built; pass --predicate-type {SLSA_V1}"


def merge_facts(parts: Iterable[Facts]) -> Facts:
    """Join facts. Topics that differ between the parts are numbered, so that none hides another."""
    variants: dict[str, dict[object, Topic]] = {}
    for facts in parts:
        for title, topic in facts.items():
            variants.setdefault(title.rstrip("_0123456789"), {})[tuple(topic.items())] = dict(topic)
    merged = {}
    for title, topics in variants.items():
        first, *others = topics.values()
        merged[title] = first
        for number, other in enumerate(others, 2):
            merged[f"{title}_{number}"] = other
    return merged


def passed_over(listing: FileListing, evidence: Evidence, used: Collection[str]) -> Iterator[str]:
    """Name what the checks did not rest on. `used` has the names of the files that they did."""
    by_key = []
    if not isinstance(listing, LoneFiles):
        for name, readings in evidence.files.items():
            is_sums_signature = names.is_signature(name) and name != names.PROVENANCE
            if is_sums_signature and name not in used and isinstance(readings[0], Attestation):
                by_key.append(name)
    if by_key:
        yield f"{', '.join(by_key)}: add the signer's key with --key"

    unused = sorted(file.name for file in listing.set_aside if file.name not in used)
    signatures = [name for name in unused if name in evidence.files and name not in by_key]
    # Where relkit's own provenance goes unused, the report has said why.
    if signatures := [name for name in signatures if name != names.PROVENANCE]:
        yield f"the signatures, bundles and digests that vouch for nothing here: {', '.join(signatures)}"
    if litter := [name for name in unused if name not in evidence.files]:
        yield f"what a file manager left, which is no part of the release: {', '.join(litter)}"


def _runs(accepted: Iterable[SignerVerdict], trust: Trust) -> list[tuple[str, Certificate]]:
    """Return one certificate for each run that signed, with the topic that says what the run did."""
    runs = {}
    for signer in accepted:
        if found := signer.certificate:
            topic = _TOPICS[claim_shown(signer.attestation, trust)]
            runs[topic, found.signer, found.ref, found.commit, found.run] = topic, found
    return list(runs.values())


def _describe_run(certificate: Certificate) -> Topic:
    topic: Topic = {"repository": certificate.repository, "workflow": certificate.workflow}
    if certificate.signer != certificate.config:
        topic["signer"] = certificate.signer
    topic |= {
        "ref": certificate.ref,
        "commit": certificate.commit,
        "run": certificate.run,
        "runner": certificate.runner,
        "time": f"{certificate.issued:%Y-%m-%dT%H:%M:%SZ}",
    }
    return _without_empty(topic)


def _without_empty(topic: Topic) -> Topic:
    return {label: value for label, value in topic.items() if value}
