"""Whether a genuine release is also the one that was asked for: its project, version, tag and pins."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from relkit.model import names
from relkit.model.report import Report, Result, Status
from relkit.model.repository import Repository
from relkit.model.version import VERSION_PATTERN, Version
from relkit.provenance.identity import Certificate
from relkit.provenance.key_bundle import Sealed
from relkit.verify.checks.signers import SignerVerdict
from relkit.verify.listing import FileListing, PackageFiles, ReleaseTag, RelkitRelease, VerifyOptions
from relkit.verify.trust import Trust

if TYPE_CHECKING:
    from relkit.config.pins import PinPolicy

DEVELOPMENT_BUILD = "is a development build; only `relkit verify --dev`, by its builder, accepts it"

# The first dotted number in a file's name, with what follows it.
_NUMBERS_IN_A_NAME = re.compile(r"(?P<numbers>[0-9]+(?:\.[0-9]+)+)(?P<rest>.*)")
_START_OF_A_SUFFIX = re.compile(
    r"[a-z+~]|[._-](?:[0-9]|(?:a|b|rc|alpha|beta|pre|preview|dev|post|next|nightly|snapshot|canary)(?![a-z]))",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class ReleaseClaims:
    """What a release says of itself, and what its certificates say of it."""

    sealed: tuple[Sealed, ...]
    """From its manifest, or else from key-signed provenance."""
    certificates: tuple[Certificate, ...]
    are_signed: bool
    """Whether every check of signatures and provenance passed. If not, a claim can fail, but never pass."""
    version_in_names: Version | None = None
    """The version in the name of every file, where those names are signed."""

    @classmethod
    def of(
        cls,
        listing: FileListing,
        accepted: Sequence[SignerVerdict],
        signed_names: Collection[str],
        *,
        are_signed: bool,
    ) -> "ReleaseClaims":
        """Collect the claims of a listing and of the attestations that were accepted for it."""
        sealed = [signer.attestation.sealed for signer in accepted if signer.attestation.sealed]
        if isinstance(listing, RelkitRelease) and listing.manifest:
            sealed = [Sealed.of(listing.manifest)]
        certificates = [signer.certificate for signer in accepted if signer.certificate]
        return cls(
            tuple(dict.fromkeys(sealed)),
            tuple(certificates),
            are_signed,
            _version_in_names(listing, signed_names),
        )


def check_project(listing: FileListing, claims: ReleaseClaims, trust: Trust) -> Report:
    """Report a release of another project, a development build, and a manifest that cannot be relied on."""
    results: list[Result] = []
    for sealed in claims.sealed:
        for status, detail in _faults_of(sealed, claims.certificates, trust):
            results.append(Result("release", status, f"{sealed.name} {sealed.version}", detail))

    if isinstance(listing, RelkitRelease) and listing.later_schema:
        # Anyone can write a later schema, so it is believed only once it is signed.
        detail = listing.later_schema
        if not claims.are_signed:
            detail = "cannot be read until the signatures pass"
        results.append(Result("release", Status.UNCHECKED, names.MANIFEST, detail))
    elif claims.are_signed and trust.project and not (claims.sealed or trust.identity):
        # A workflow's identity tells the project, but one key may sign for many.
        detail = f"nothing that was signed names the project; put the release's {names.MANIFEST} beside it"
        results.append(Result("release", Status.UNCHECKED, trust.project.name, detail))
    return Report(tuple(dict.fromkeys(results)))


def check_version_and_tag(
    listing: FileListing, claims: ReleaseClaims, trust: Trust, options: VerifyOptions
) -> Report:
    """Compare what was signed with the version and the tag that were asked for."""
    results = []
    if isinstance(listing, PackageFiles):
        results.append(_check_package_version(listing, options.version))
    elif version := options.version or listing.implied_version:
        results.append(_check_version(version, claims, trust))
    if listing.tag:
        results.append(_check_tag(listing.tag, claims, trust))
    if not results:
        return Report(not_asked=("that it is the version you want: pass --version V",))
    if claims.are_signed:
        return Report(tuple(results))
    return Report(tuple(map(_never_a_pass, results)))


def check_pins(listing: FileListing, claims: ReleaseClaims, trust: Trust, options: VerifyOptions) -> Report:
    """Check that the workflow that built the release had its actions pinned at that commit."""
    source: Path | Repository
    if options.source:
        source = options.source
    elif listing.tag and options.online:
        source = listing.tag.repository
    elif listing.tag:
        return Report(not_asked=("the pins of the workflow that built it: pass --source CLONE, or --online",))
    else:
        return Report(not_asked=("the pins of the workflow that built it: pass --source CLONE",))

    # A key names no workflow, so every workflow at its commit is checked.
    builds = [(certificate.commit, certificate.workflow or None) for certificate in claims.certificates]
    builds = builds or [(sealed.commit, None) for sealed in claims.sealed]
    if not (claims.are_signed and builds and all(commit for commit, _workflow in builds)):
        detail = "no trusted signature names the commit that was built"
        return Report((Result("pin", Status.UNCHECKED, "the workflows", detail),))

    from relkit.pins.check import check_at_commit

    policy = _pin_policy(trust, options)
    report = Report()
    for commit, workflow in dict.fromkeys(builds):
        report += check_at_commit(source, commit, workflow, policy, online=options.online)
    return report


def _pin_policy(trust: Trust, options: VerifyOptions) -> "PinPolicy":
    """Return the exceptions of whoever asks: never those at the attested commit, or in another's clone."""
    from relkit import git
    from relkit.config.load import load_settings
    from relkit.config.pins import PinPolicy

    is_own_clone = options.source and git.work_tree(options.source) == git.work_tree(Path.cwd())
    if is_own_clone or trust.project:
        return load_settings(Path()).pins
    return PinPolicy()


def _faults_of(
    sealed: Sealed, certificates: Sequence[Certificate], trust: Trust
) -> Iterator[tuple[Status, str]]:
    project = trust.project
    if project and (sealed.name != project.name or not _is_at(sealed, project.repository, trust)):
        expected, found = f"{project.name} of {project.repository}", f"{sealed.name} of {sealed.repository}"
        yield (
            Status.FAIL,
            f"expected the project {expected}, found {found}; for another's, pass --repo or --key",
        )
    if sealed.development and not trust.development:
        yield Status.FAIL, DEVELOPMENT_BUILD
    if trust.development and not sealed.development:
        yield Status.FAIL, "is not a development build; leave out --dev"
    if sealed.dirty:
        yield Status.WARN, f"was built with changes that commit {sealed.commit[:12]} does not hold"
    for certificate in certificates:
        for what, stated, certified in (
            ("commit", sealed.commit, certificate.commit),
            ("repository", sealed.repository, certificate.repository),
        ):
            if certified and stated.lower() != certified.lower():
                detail = f"{names.MANIFEST} names {what} {stated}, but the certificate {certified}"
                yield Status.FAIL, f"{detail}; do not use the release"


def _is_at(sealed: Sealed, repository: str, trust: Trust) -> bool:
    """Tell whether a release was sealed in the repository, under its present address or a former one."""
    addresses = [repository, *(former.url for former in trust.former_repositories)]
    if trust.project:
        addresses.append(trust.project.repository)
    return sealed.repository.lower() in map(str.lower, addresses)


def _version_in_names(listing: FileListing, signed_names: Collection[str]) -> Version | None:
    """Return the version that every file has in its signed name, unless it may be a prerelease's."""
    found = set()
    for file in listing.files:
        match = _NUMBERS_IN_A_NAME.search(file.name)
        if file.name not in signed_names or match is None or _START_OF_A_SUFFIX.match(match["rest"]):
            return None
        found.add(match["numbers"])
    if len(found) != 1 or not re.fullmatch(VERSION_PATTERN, numbers := found.pop()):
        return None
    return Version.parse(numbers)


def _check_package_version(package: PackageFiles, asked: Version | None) -> Result:
    """A package's files pass only under names that hold its version."""
    if asked and not (
        re.fullmatch(VERSION_PATTERN, package.version) and Version.parse(package.version) == asked
    ):
        detail = f"expected version {asked}, found {package.version}; ask for one version"
        return Result("version", Status.FAIL, str(asked), detail)
    return Result("version", Status.PASS, package.version, "is the version that was signed")


def _check_version(asked: Version, claims: ReleaseClaims, trust: Trust) -> Result:
    signed: list[Version | None] = [Version.parse(sealed.version) for sealed in claims.sealed]
    if not signed:
        signed = [_version_of_ref(certificate.ref, trust) for certificate in claims.certificates]
    for version in signed:
        if version and version != asked:
            detail = f"expected version {asked}, found {version}; get the version that you want"
            return Result("version", Status.FAIL, str(asked), detail)
    if signed and all(signed):
        return Result("version", Status.PASS, str(asked), "is the version that was signed")
    if claims.version_in_names == asked:
        return Result("version", Status.PASS, str(asked), "is in the signed name of every file")
    detail = (
        f"nothing that was signed names a version: no {names.MANIFEST}, and no tag in a certificate; "
        "to check the rest, leave out --version"
    )
    return Result("version", Status.UNCHECKED, str(asked), detail)


def _version_of_ref(ref: str, trust: Trust) -> Version | None:
    if not ref.startswith("refs/tags/"):
        return None
    return trust.version_of_tag(ref.removeprefix("refs/tags/"))


def _check_tag(tag: ReleaseTag, claims: ReleaseClaims, trust: Trust) -> Result:
    repository = tag.repository.url
    if trust.identity and trust.identity.repository:
        repository = trust.identity.repository.url  # --repo may name who built what another one serves.
    for sealed in claims.sealed:
        if sealed.tag != tag.name or not _is_at(sealed, repository, trust):
            detail = f"expected {tag.name} of {repository}, found {sealed.tag} of {sealed.repository}"
            return Result("tag", Status.FAIL, tag.name, f"{detail}; ask for that release, or do not use it")

    refs = {certificate.ref for certificate in claims.certificates}
    if claims.sealed or refs == {f"refs/tags/{tag.name}"}:
        return Result("tag", Status.PASS, tag.name, "is the tag that was signed")
    # The check of signers has refused every certificate for another tag, or for another commit.
    if refs and all(certificate.ref or certificate.commit for certificate in claims.certificates):
        detail = "points at the commit that was signed; the run was on no tag, so no tag's name was signed"
        return Result("tag", Status.PASS, tag.name, detail)
    if claims.version_in_names and claims.version_in_names == trust.version_of_tag(tag.name):
        detail = "has the version that is in the signed name of every file; the tag itself is not signed"
        return Result("tag", Status.PASS, tag.name, detail)
    detail = (
        "nothing that was signed names a tag or a commit, so these may be the files of another release; "
        "to accept that, download them and verify the files"
    )
    return Result("tag", Status.UNCHECKED, tag.name, detail)


def _never_a_pass(result: Result) -> Result:
    if result.status is Status.FAIL:
        return result
    return replace(result, status=Status.UNCHECKED, detail="cannot be told until the signatures pass")
