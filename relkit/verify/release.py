"""The checks of a release, in order."""

from collections.abc import Sequence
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
from relkit.verify.judge import KeyJudge
from relkit.verify.listing import Listing, list_digest, list_folder
from relkit.verify.request import Request
from relkit.verify.signatures import check_sums_signatures
from relkit.verify.source import check_source
from relkit.verify.trust import Trust, from_inside, lies_in


def verify_release(
    folder: Path, trust: Trust, *, version: Version | None = None, source: Path | None = None
) -> Report:
    return verify_folder(folder, trust, Request(version=version, source=source))


def verify_folder(
    folder: Path, trust: Trust, request: Request, chosen: Sequence[str] | None = None
) -> Report:
    """The whole folder as a release, or only the `chosen` files of it."""
    if not folder.is_dir():
        raise UsageError(f"there is no release folder {folder}; `relkit build` makes one")
    for file in trust.all_files:
        if chosen is None and lies_in(file, folder):
            raise from_inside(file, folder)
    must_be_sealed = trust.project is not None or trust.development
    listing = list_folder(folder, chosen, must_be_sealed=must_be_sealed, bundle=request.bundle)
    for file in trust.all_files:
        if listing.is_release and lies_in(file, folder, at_any_depth=False):
            raise from_inside(file, folder)
    return _verify(listing, trust, request)


def verify_digest(algorithm: str, digest: str, trust: Trust, request: Request) -> Report:
    return _verify(list_digest(algorithm, digest), trust, request)


def _verify(listing: Listing, trust: Trust, request: Request) -> Report:
    signed = _check_key_signatures(listing, trust, request)
    attested = _check_provenance(listing, trust, request, sums_are_signed=signed.ok)
    vouching = signed + attested.report
    claims = check_claims(listing, trust, request, attested.accepted, is_genuine=vouching.ok)
    report = check_checksums(listing) + vouching + Report(tuple(claims), _not_asked(listing, trust, request))
    if not vouching.results:
        detail = (
            "holds no file to check"
            if listing.is_whole
            else "only signatures were named; name what they sign"
        )
        report += Report((Result("release", Status.UNCHECKED, str(listing.folder), detail),))
    roots = tuple(dict.fromkeys(each.root for each in attested.accepted if each.root))
    report += Report(facts={"trust": trust.facts() | ({"root": roots} if roots else {})})
    sealed = sealed_as(listing, attested.accepted)
    if report.ok:
        report += Report(facts=build_facts(sealed, attested.accepted, signature_only=trust.signature_only))
    return report + check_source(request, trust, sealed, attested.accepted, is_genuine=vouching.ok)


def _check_key_signatures(listing: Listing, trust: Trust, request: Request) -> Report:
    """What the keys must have signed apart from the provenance."""
    if trust.keys and listing.is_sealed and (listing.is_release or trust.identity):
        return check_sums_signatures(listing, trust.keys)
    if trust.keys and trust.identity:
        keys_alone = replace(trust, identity=None, signature_only=True)
        return check_bundles(listing, keys_alone, request, KeyJudge(trust.keys, listing)).report
    return Report()


def _check_provenance(listing: Listing, trust: Trust, request: Request, *, sums_are_signed: bool) -> Attested:
    if trust.identity:
        from relkit.verify.keyless_judge import KeylessJudge

        return check_bundles(
            listing, trust, request, KeylessJudge(trust, trust.identity, listing, request.tag)
        )
    if trust.signature_only and listing.is_sealed and listing.is_release:
        return Attested(Report())
    manifest = listing.manifest
    if sums_are_signed and manifest and manifest.trust.keyless and names.PROVENANCE in listing.present:
        return Attested(Report(not_asked=("provenance, which is keyless: add --repo OWNER/REPO",)))
    return check_bundles(listing, trust, request, KeyJudge(trust.keys, listing, sums_are_signed))


def _not_asked(listing: Listing, trust: Trust, request: Request) -> tuple[str, ...]:
    notes = {
        "how it was built: leave out --signature-only": trust.signature_only,
        f"{names.SUMS_SIGNATURE}: add --key FILE": names.SUMS_SIGNATURE in listing.present
        and listing.is_release
        and not trust.keys,
        "that it is the version you want: pass --version V": not (request.version or request.tag),
    }
    return tuple(note for note, applies in notes.items() if applies)
