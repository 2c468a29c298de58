"""All that one `relkit verify` is asked for, as one report."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from relkit.config.location import find_config
from relkit.model.manifest import Manifest
from relkit.model.report import Report
from relkit.model.version import Version
from relkit.system.errors import CheckError, UsageError
from relkit.verify.facts import merged
from relkit.verify.listing import Listing
from relkit.verify.release import read_folder, verify_folder, verify_listing
from relkit.verify.request import Request
from relkit.verify.targets import Digest, Local, OnGitHub, Served, Target, parse_targets
from relkit.verify.trust.flags import TrustFlags, resolve_trust
from relkit.verify.trust.policy import Trust

DEFAULT_RELEASE = "release"


@dataclass(frozen=True)
class VerifiedRelease:
    """A release that passed, as it was when it was checked."""

    report: Report
    folder: Path
    manifest: Manifest
    digests: Mapping[str, str]
    """The SHA-256 of every file by name, the sums and signatures too."""


def verify_release(
    folder: Path, trust: Trust, *, refusal: str, version: Version | None = None, source: Path | None = None
) -> VerifiedRelease:
    """Check a release that relkit sealed, and return what passed, or raise a ReportError with `refusal`."""
    request = Request(version=version, source=source)
    listing = read_folder(folder, trust, request, None)
    report = verify_listing(listing, trust, request)
    report.require_ok(refusal)
    if listing.manifest is None:
        raise CheckError(f"{refusal} it is not a release that relkit sealed")
    files = (*listing.artifacts, *listing.sidecars, listing.sums[0].file)
    digests = dict(sorted((file.name, file.digest()) for file in files))
    return VerifiedRelease(report, folder, listing.manifest, digests)


def verify_targets(arguments: Sequence[str], flags: TrustFlags, request: Request) -> Report:
    targets = parse_targets(arguments)
    if flags.offline and any(isinstance(target, Served | OnGitHub) for target in targets):
        raise UsageError("--offline downloads nothing; name a folder or a file")
    if request.online and not request.source and not all(isinstance(target, OnGitHub) for target in targets):
        raise UsageError("--online checks pins; add --source CLONE, or name a release on GitHub")
    return _verify_each(targets, flags, request)


def verify_project(flags: TrustFlags, request: Request, *, needs_a_release: bool) -> Report:
    """The bare `relkit verify`: release/ and this repository's workflows, whichever exist."""
    from relkit.pins.check import check_workflows
    from relkit.pins.selection import select

    config = find_config(Path())
    release = (config.parent if config else Path()) / DEFAULT_RELEASE
    if release.is_dir() or needs_a_release:
        report = _verify_each([Local(release)], flags, request)
    else:
        report = Report(
            not_asked=(f"a release: there is no {DEFAULT_RELEASE}/; name one, or run `relkit build`",)
        )
    if any(selection.files for selection in select([])):
        return report + check_workflows([], online=request.online)
    return report + Report(not_asked=("workflows: there are none here",))


def _verify_each(targets: Sequence[Target], flags: TrustFlags, request: Request) -> Report:
    trusts = [resolve_trust(flags, target) for target in targets]
    reports = [_verify(target, trust, request) for target, trust in zip(targets, trusts, strict=True)]
    return replace(sum(reports, Report()), facts=merged([report.facts for report in reports]))


def _verify(target: Target, trust: Trust, request: Request) -> Report:
    if isinstance(target, Local):
        return verify_folder(target.folder, trust, request, target.chosen)
    if isinstance(target, Digest):
        return verify_listing(Listing.of_digest(target.algorithm, target.value), trust, request)
    from relkit.verify.remote import verify_remote

    return verify_remote(target, trust, request)
