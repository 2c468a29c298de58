"""Versions that their authors have yanked. Only PyPI and Cargo registries have such a mark."""

from collections.abc import Sequence

from relkit.audit.checks.check import WITHHELD, Verdict, private_verdict
from relkit.audit.registries.crates import yanked_crates
from relkit.audit.registries.pypi import yanked_releases
from relkit.audit.unknown import Unknown
from relkit.config.audit import AuditPolicy
from relkit.dependencies.dependency import Dependency, Package
from relkit.dependencies.ecosystems import CARGO, PYPI
from relkit.dependencies.source import Origin
from relkit.model.report import Status

_REGISTRIES = {PYPI: yanked_releases, CARGO: yanked_crates}
_OFFLINE = Unknown("offline, the registry cannot be asked; leave this check out with --only")


class YankedCheck:
    name = "yanked"

    def __init__(self, public: Sequence[Dependency], *, offline: bool) -> None:
        self._found: dict[Dependency, bool | Unknown] = {}
        for ecosystem, ask in _REGISTRIES.items():
            own = [each for each in public if each.ecosystem is ecosystem and _can_be_yanked(each)]
            self._found |= dict.fromkeys(own, _OFFLINE) if offline else ask(own)

    def judge(self, package: Package, policy: AuditPolicy) -> Sequence[Verdict]:
        if not (policy.yanked and isinstance(package, Dependency) and _can_be_yanked(package)):
            return []
        if private := private_verdict(package, policy):
            return [private]
        if (found := self._found.get(package)) is None:
            return [WITHHELD]
        if isinstance(found, Unknown):
            return [Verdict(Status.UNCHECKED, found.reason)]
        if found:
            return [Verdict(Status(policy.yanked), "this version is yanked; move to another")]
        return [Verdict(Status.PASS, "a version that is not yanked")]


def _can_be_yanked(dependency: Dependency) -> bool:
    return dependency.ecosystem in _REGISTRIES and dependency.source.origin in (
        Origin.REGISTRY,
        Origin.UNSTATED,
    )
