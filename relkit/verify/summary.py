"""What a report says beside its results: whom it trusted, who built the release, and what it passed over."""

from collections.abc import Collection, Iterable, Iterator, Sequence

from relkit.model import names
from relkit.model.report import Facts
from relkit.provenance.identity import Certificate
from relkit.verify.checks.claims import ReleaseClaims
from relkit.verify.checks.signers import SignerVerdict
from relkit.verify.evidence import Evidence
from relkit.verify.evidence.attestation import Attestation
from relkit.verify.listing import FileListing, LoneFiles
from relkit.verify.trust import Trust

Topic = dict[str, str | tuple[str, ...]]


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


def build_facts(claims: ReleaseClaims, trust: Trust) -> Facts:
    """Say what was built and, where a certificate tells, who built or signed it."""
    parts: list[Facts] = []
    for sealed in claims.sealed:
        parts.append({"release": sealed.model_dump(exclude={"development", "dirty"})})
    title = "signed_by" if trust.signature_only else "built_by"
    runs = {(found.signer, found.commit, found.run): found for found in claims.certificates}
    parts += [{title: _describe_run(certificate)} for certificate in runs.values()]
    return merge_facts(parts)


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


def passed_over(
    listing: FileListing, evidence: Evidence, trust: Trust, used: Collection[str]
) -> Iterator[str]:
    """Name what the checks did not rest on. `used` has the names of the files that they did."""
    if trust.signature_only:
        yield "provenance: leave out --signature-only"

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
