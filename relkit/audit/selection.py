"""Sets up the checks that a run asks for, and names those that it does not. Each is imported only if used."""

from collections.abc import Iterator, Sequence
from functools import partial

from relkit.audit.advisories.service import AdvisoryService
from relkit.audit.checks.advisory import AdvisoryCheck
from relkit.audit.checks.ban import BanCheck
from relkit.audit.checks.check import Check
from relkit.audit.checks.input import InputCheck
from relkit.audit.checks.source import SourceCheck
from relkit.audit.request import CHECKS, Request
from relkit.config.audit import AuditPolicy
from relkit.dependencies.dependency import Dependency
from relkit.model.report import Result, Status

_TOPICS = {
    "advisory": "advisories",
    "license": "licences",
    "source": "sources",
    "ban": "banned packages",
    "yanked": "yanked versions",
}


def advisory_service(request: Request) -> AdvisoryService | None:
    if "advisory" not in request.checks:
        return None
    if request.database:
        from relkit.audit.advisories.database import OsvDatabase

        return OsvDatabase(request.database, request.database_max_age, request.export_url)
    if request.offline:
        return None
    from relkit.audit.advisories.api import OsvApi

    return OsvApi(request.osv_url)


def chosen_checks(
    request: Request,
    policies: Sequence[AuditPolicy],
    public: Sequence[Dependency],
    service: AdvisoryService | None,
) -> Iterator[Check]:
    """Only the `public` dependencies are ever named to a service."""
    yield InputCheck()
    if "advisory" in request.checks:
        yield AdvisoryCheck(public, service)
    if "license" in request.checks and any(policy.licenses.allow is not None for policy in policies):
        yield _license_check(request, policies, public)
    if "source" in request.checks:
        yield SourceCheck()
    if "ban" in request.checks:
        yield BanCheck()
    if "yanked" in request.checks and any(policy.yanked for policy in policies):
        from relkit.audit.checks.yanked import YankedCheck

        yield YankedCheck(public, offline=request.offline)


def asked_in_vain(request: Request, policy: AuditPolicy) -> Iterator[Result]:
    """A check that was asked for by name must not pass for want of a policy."""
    for check, key in _unset_keys(policy).items():
        # Git dependencies are checked with no list of sources.
        if check in request.only and check != "source":
            yield Result(
                check, Status.UNCHECKED, _TOPICS[check], f"there is no policy; set {key} under [audit]"
            )


def not_asked(request: Request, policy: AuditPolicy) -> Iterator[str]:
    unset = _unset_keys(policy)
    for check in CHECKS:
        if check not in request.checks:
            yield f"{_TOPICS[check]}: add --only {check}, or leave --only out"
        elif key := unset.get(check):
            yield f"{_TOPICS[check]}: set {key} under [audit]"
    if policy.development == "skip":
        yield 'development dependencies: set development = "fail" under [audit]'
    elif not policy.licenses.development:
        yield "the licences of development dependencies: set licenses.development = true under [audit]"
    if not request.paths:
        yield "lockfiles: name a folder beside --env"


def _unset_keys(policy: AuditPolicy) -> dict[str, str]:
    keys = {
        "license": ("licenses.allow", policy.licenses.allow is not None),
        "source": ("sources.allow", policy.sources.allow is not None),
        "ban": ("ban", bool(policy.ban)),
        "yanked": ("yanked", bool(policy.yanked)),
    }
    return {check: key for check, (key, is_set) in keys.items() if not is_set}


def _license_check(request: Request, policies: Sequence[AuditPolicy], public: Sequence[Dependency]) -> Check:
    from relkit.audit.checks.license import LicenseCheck
    from relkit.audit.licenses.cargo import from_cargo_metadata
    from relkit.audit.licenses.installed import from_node_modules, from_python_environments
    from relkit.audit.licenses.source import LicenseSource

    sources: list[LicenseSource] = [
        partial(from_python_environments, request.environments),
        from_node_modules,
        from_cargo_metadata,
    ]
    if not request.offline:
        from relkit.audit.licenses.deps_dev import from_deps_dev

        sources.append(partial(from_deps_dev, request.deps_dev_url))
    return LicenseCheck(public, policies, sources)
