"""Whether a genuine release is also the one that was asked for: its project, version and tag."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from relkit.model import names
from relkit.model.report import Report, Result, Status
from relkit.model.version import VERSION_PATTERN, Version, version_in_tag
from relkit.provenance.key_bundle import Sealed
from relkit.verify.judge import Verdict
from relkit.verify.listing import Listing
from relkit.verify.request import Request, Tag
from relkit.verify.trust.policy import Trust

_VERSION_AT_THE_END = re.compile(rf"(?:^|[/_@]|(?<=[A-Za-z])-)v?(?P<version>{VERSION_PATTERN})$")


def version_named_by(tag: str) -> Version | None:
    """For tags of any project: 1.2.0, v1.2.0, cli/v1.2.0, hello-1.2.0."""
    match = _VERSION_AT_THE_END.search(tag)
    return Version.parse(match["version"]) if match else None


def sealed_as(listing: Listing, accepted: Sequence[Verdict]) -> list[Sealed]:
    """What the release says of itself, in its manifest or else in key-signed provenance."""
    if listing.manifest:
        return [Sealed.of(listing.manifest)]
    stated = (Sealed.stated_in(each.bundle) for each in accepted)
    return list(dict.fromkeys(filter(None, stated)))


def check_claims(
    sealed: Sequence[Sealed], accepted: Sequence[Verdict], trust: Trust, request: Request, *, is_genuine: bool
) -> Report:
    """Unless the release `is_genuine`, what it says of itself can fail, but never pass."""
    own = [*dict.fromkeys(result for each in sealed for result in _check_release(each, trust, accepted))]
    asked = [
        *([_check_version(request.version, sealed, accepted, trust)] if request.version else []),
        *([_check_tag(request.tag, sealed, accepted, trust)] if request.tag else []),
    ]
    if not is_genuine:
        doubt = "cannot be told until the signatures pass"
        asked = [
            each if each.status is Status.FAIL else replace(each, status=Status.UNCHECKED, detail=doubt)
            for each in asked
        ]
    # A workflow's identity tells the project, but one key may sign for many.
    if is_genuine and trust.project and not (sealed or trust.identity):
        detail = f"nothing that was signed names the project; put the release's {names.MANIFEST} beside it"
        own.append(Result("release", Status.UNCHECKED, trust.project.name, detail))
    return Report((*own, *asked), () if asked else ("that it is the version you want: pass --version V",))


def _check_release(sealed: Sealed, trust: Trust, accepted: Sequence[Verdict]) -> Iterator[Result]:
    def result(status: Status, detail: str) -> Result:
        return Result("release", status, f"{sealed.name} {sealed.version}", detail)

    project = trust.project
    if project and (sealed.name, sealed.repository.lower()) != (project.name, project.repository.lower()):
        found = f"{sealed.name} of {sealed.repository}"
        yield result(
            Status.FAIL, f"expected the project {project.name} of {project.repository}, found {found}"
        )
    if sealed.development and not trust.development:
        yield result(
            Status.FAIL, "is a development build; only `relkit verify --dev`, by its builder, accepts it"
        )
    if trust.development and not sealed.development:
        yield result(Status.FAIL, "is not a development build; leave out --dev")
    if sealed.dirty:
        yield result(Status.WARN, f"was built with changes that commit {sealed.commit[:12]} does not hold")
    for certificate in filter(None, (each.certificate for each in accepted)):
        for what, own, certified in (
            ("commit", sealed.commit, certificate.commit),
            ("repository", sealed.repository, certificate.repository),
        ):
            if certified and own.lower() != certified.lower():
                yield result(
                    Status.FAIL, f"{names.MANIFEST} names {what} {own}, but the certificate {certified}"
                )


def _check_version(
    asked: Version, sealed: Sequence[Sealed], accepted: Sequence[Verdict], trust: Trust
) -> Result:
    found: list[Version | None] = [Version.parse(each.version) for each in sealed]
    found = found or [
        _version_of_ref(each.certificate.ref if each.certificate else "", trust) for each in accepted
    ]
    if wrong := next((each for each in found if each and each != asked), None):
        return Result("version", Status.FAIL, str(asked), f"expected version {asked}, found {wrong}")
    if found and all(found):
        return Result("version", Status.PASS, str(asked), "is the version that was signed")
    detail = f"nothing that was signed names a version: no {names.MANIFEST}, and no tag in a certificate"
    return Result("version", Status.UNCHECKED, str(asked), detail)


def _version_of_ref(ref: str, trust: Trust) -> Version | None:
    tag = ref.removeprefix("refs/tags/")
    if tag == ref:
        return None
    return version_in_tag(tag, trust.project.tag_pattern) if trust.project else version_named_by(tag)


def _check_tag(tag: Tag, sealed: Sequence[Sealed], accepted: Sequence[Verdict], trust: Trust) -> Result:
    # --repo may name the repository that built what another one serves.
    repository = ((trust.identity and trust.identity.repository) or tag.repository).url
    for each in sealed:
        if (each.tag, each.repository.lower()) != (tag.name, repository.lower()):
            detail = f"expected {tag.name} of {repository}, found {each.tag} of {each.repository}"
            return Result("tag", Status.FAIL, tag.name, detail)
    # The judge has refused every certificate that names another ref and commit.
    certified = [each.certificate and (each.certificate.ref or each.certificate.commit) for each in accepted]
    if sealed or (certified and all(certified)):
        return Result("tag", Status.PASS, tag.name, "is the tag that was signed")
    detail = "nothing that was signed names a tag or a commit, so these may be the files of another release"
    return Result("tag", Status.UNCHECKED, tag.name, detail)
