"""The checks of a release, in order."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from relkit.model import names
from relkit.model.report import Report, Result, Status
from relkit.model.version import Version
from relkit.system.errors import UsageError
from relkit.verify.attestations import Attested, check_bundles
from relkit.verify.checksums import check_checksums
from relkit.verify.claims import check_claims, sealed_as
from relkit.verify.facts import build_facts
from relkit.verify.folder import list_folder
from relkit.verify.judge import KeyJudge
from relkit.verify.listing import Listing
from relkit.verify.request import Request
from relkit.verify.signatures import check_sums_signatures
from relkit.verify.source import check_source
from relkit.verify.trust.policy import Trust, refuse_from_inside


def verify_release(
    folder: Path, trust: Trust, *, version: Version | None = None, source: Path | None = None
) -> Report:
    return verify_folder(folder, trust, Request(version=version, source=source))


def verify_folder(
    folder: Path, trust: Trust, request: Request, chosen: Sequence[str] | None = None
) -> Report:
    """The whole folder as a release, or only the `chosen` files of it."""
    return verify_listing(read_folder(folder, trust, request, chosen), trust, request)


def read_folder(folder: Path, trust: Trust, request: Request, chosen: Sequence[str] | None) -> Listing:
    if not folder.is_dir():
        raise UsageError(f"there is no release folder {folder}; `relkit build` makes one")
    must_be_sealed = trust.project is not None or trust.development
    listing = list_folder(folder, chosen, must_be_sealed=must_be_sealed, bundle=request.bundle)
    if listing.is_release:
        refuse_from_inside(trust.all_files, folder, at_any_depth=listing.is_whole)
    return listing


def verify_listing(listing: Listing, trust: Trust, request: Request) -> Report:
    signed = _check_key_signatures(listing, trust, request)
    attested = _check_provenance(listing, trust, request, sums_are_signed=signed.report.ok)
    accepted, vouching = attested.accepted, signed.report + attested.report
    if not vouching.results:
        detail = "holds no file to check, but for any signatures"
        vouching += Report((Result("release", Status.UNCHECKED, str(listing.folder), detail),))
    used = signed.looked_at | attested.looked_at | {each.subject for each in vouching.results}
    sealed = sealed_as(listing, accepted)
    claims = check_claims(sealed, accepted, trust, request, is_genuine=vouching.ok)
    report = check_checksums(listing) + vouching + claims + _unchecked_choice(listing, used)
    facts = {"trust": trust.facts(roots=[each.root for each in accepted if each.root])}
    built = build_facts(sealed, accepted, signature_only=trust.signature_only) if report.ok else {}
    report += Report(not_asked=tuple(_not_asked(listing, trust, used)), facts={**facts, **built})
    return report + check_source(sealed, accepted, trust, request, is_genuine=vouching.ok)


def _check_key_signatures(listing: Listing, trust: Trust, request: Request) -> Attested:
    """What the keys must have signed apart from the provenance."""
    if trust.keys and listing.is_sealed and (listing.is_release or trust.identity):
        return Attested(check_sums_signatures(listing, trust.keys))
    if trust.keys and trust.identity:
        keys_alone = replace(trust, identity=None, signature_only=True)
        return check_bundles(listing, keys_alone, request, KeyJudge(trust.keys, listing))
    return Attested(Report())


def _check_provenance(listing: Listing, trust: Trust, request: Request, *, sums_are_signed: bool) -> Attested:
    if trust.identity:
        from relkit.verify.keyless_judge import KeylessJudge

        return check_bundles(
            listing, trust, request, KeylessJudge(trust, trust.identity, listing, request.tag)
        )
    if trust.signature_only and listing.is_sealed_release:
        return Attested(Report())
    manifest = listing.manifest
    is_keyless = (
        sums_are_signed and manifest and manifest.trust.keyless and names.PROVENANCE in listing.present
    )
    if is_keyless and not request.bundle:
        return Attested(Report(not_asked=("provenance, which is keyless: add --repo OWNER/REPO",)))
    return check_bundles(listing, trust, request, KeyJudge(trust.keys, listing, sums_are_signed))


def _unchecked_choice(listing: Listing, used: frozenset[str]) -> Report:
    """A glob sweeps up signatures, but where nothing else is named, the files beside them cannot stand in."""
    if not listing.chosen <= {each.name for each in listing.sidecars} - used:
        return Report()
    detail = "is named like a signature, and nothing that was checked vouches for it or rests on it"
    return Report(tuple(Result("release", Status.UNCHECKED, name, detail) for name in sorted(listing.chosen)))


def _not_asked(listing: Listing, trust: Trust, used: frozenset[str]) -> Iterator[str]:
    if trust.signature_only:
        yield "provenance: leave out --signature-only"
    unused = listing.present - used - {names.PROVENANCE}
    by_key = sorted(filter(names.is_signature, unused)) if listing.is_release else []
    if by_key:
        yield f"{', '.join(by_key)}: add the signer's key with --key"
    if others := sorted(unused.intersection(each.name for each in listing.sidecars).difference(by_key)):
        yield f"the signatures, bundles and digests that vouch for nothing here: {', '.join(others)}"
