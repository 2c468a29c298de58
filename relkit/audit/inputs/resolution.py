"""Turns unpinned Python requirements into the versions that pip would install today."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from relkit.audit.lookups import FailedLookup
from relkit.audit.privacy import NamePrivacy
from relkit.dependencies.addresses import PackageSource
from relkit.dependencies.dependency import Dependency, Inventory, Skipped
from relkit.dependencies.ecosystems import PYPI, version_key
from relkit.system import console
from relkit.system.errors import IncompleteError
from relkit.system.urls import is_secure

# pip would fill in ${NAME}, which may be a secret, and a marker's quotes can hold a new line or an option.
_NOT_PLAIN = re.compile(r"\$\{| -|[^ -~]")
_OFFLINE = "resolving it needs the network; commit a lockfile from `uv lock` or `pip lock .`"
_OTHER_MACHINE = "its marker keeps pip from resolving it on this machine"
_WOULD_LEAK = (
    "pip would tell its name to several indexes; commit a lockfile, "
    "or list those that hold nothing secret in sources.mirrors under [audit]"
)


class _PipQuestion(NamedTuple):
    requirements: tuple[str, ...]
    constraints: tuple[str, ...]
    indexes: tuple[str, ...]


class RequirementResolver:
    """Remembers its answers, so that what a change left alone is the same on both of its sides."""

    def __init__(self, privacy: NamePrivacy, *, offline: bool) -> None:
        self._privacy = privacy
        self._offline = offline
        self._answers: dict[_PipQuestion, dict[str, str] | FailedLookup] = {}
        self._slow_indexes: dict[tuple[str, ...], FailedLookup] = {}

    def resolve(self, inventory: Inventory) -> Inventory:
        """Put versions in place of the requirements that pip can resolve, and say why not for the others."""
        obstacles = {}
        groups: dict[tuple[bool, bool, PackageSource], list[Skipped]] = defaultdict(list)
        for skipped in inventory.skipped:
            if not skipped.requirement or (self._privacy.is_private(skipped) and not self._offline):
                continue
            if obstacle := self._obstacle(skipped):
                obstacles[skipped] = obstacle
            else:
                groups[skipped.development, skipped.wanted.for_build, skipped.source].append(skipped)
        inventory = _with_reasons(inventory, obstacles)
        # Development is resolved second, around what ships.
        for key in sorted(groups, key=lambda key: key[:2]):
            inventory = self._with_versions(inventory, groups[key])
        return inventory

    def _obstacle(self, skipped: Skipped) -> str | None:
        if self._offline:
            return _OFFLINE
        if not (self._privacy.is_public(skipped) or self._privacy.has_own_registry(skipped)):
            return _WOULD_LEAK
        if not _is_for_this_machine(str(skipped.requirement)):
            return _OTHER_MACHINE
        return None

    def _with_versions(self, inventory: Inventory, wanted: list[Skipped]) -> Inventory:
        caveat = f"what {inventory.file} needs on other platforms and Pythons; a lockfile would tell"
        inventory = replace(inventory, caveats=(*inventory.caveats, caveat))
        versions = self._ask(self._question(inventory, wanted), inventory.file)
        if isinstance(versions, FailedLookup):
            failure = f"it could not be resolved from wheels: {versions.reason}"
            return _with_reasons(inventory, dict.fromkeys(wanted, failure))

        stated = {skipped.name: skipped for skipped in wanted}
        known = {
            (pin.name, version_key(PYPI, pin.version)) for pin in (*inventory.dependencies, *inventory.pins)
        }
        found = []
        for name, version in versions.items():
            if (name, version_key(PYPI, version)) in known or name in inventory.members:
                continue
            place = stated.get(name) or replace(wanted[0], file=inventory.file, line=None)
            found.append(
                Dependency(PYPI, name, version, place.file, place.line, place.source, place.development)
            )

        resolved = {skipped for skipped in wanted if skipped.name in versions}
        inventory = replace(
            inventory,
            dependencies=(*inventory.dependencies, *found),
            skipped=tuple(skipped for skipped in inventory.skipped if skipped not in resolved),
        )
        return _with_reasons(inventory, dict.fromkeys(wanted, "pip-audit left it out"))

    def _question(self, inventory: Inventory, wanted: Sequence[Skipped]) -> _PipQuestion:
        source = wanted[0].source
        requirements = {str(skipped.requirement) for skipped in wanted}
        if wanted[0].wanted.for_build:
            return _PipQuestion(tuple(sorted(requirements)), (), source.urls)
        for pin, line in inventory.pins.items():
            if pin.source == source and not self._privacy.is_private(pin):
                requirements.add(line)
        constraints = list(inventory.constraints)
        for dependency in inventory.dependencies:
            if not dependency.development and dependency not in inventory.pins:
                constraints.append(f"{dependency.name}=={dependency.version}")
        return _PipQuestion(tuple(sorted(requirements)), tuple(sorted(constraints)), source.urls)

    def _ask(self, question: _PipQuestion, file: str) -> dict[str, str] | FailedLookup:
        from relkit.audit.inputs import pip_audit

        if any(_NOT_PLAIN.search(line) for lines in question for line in lines):
            return FailedLookup(
                "the file uses an environment variable, or text that pip would take for an option"
            )
        if not all(is_secure(url) for url in question.indexes if url):
            return FailedLookup("the file names an index that is not HTTPS")
        if question in self._answers:
            return self._answers[question]
        if question.indexes in self._slow_indexes:
            return self._slow_indexes[question.indexes]
        console.say(f"Resolving {file} with pip-audit")
        try:
            self._answers[question] = pip_audit.resolve(*question)
        except IncompleteError as error:
            self._answers[question] = FailedLookup(str(error))
            if isinstance(error, pip_audit.SlowIndexError):
                self._slow_indexes[question.indexes] = FailedLookup(str(error))
        return self._answers[question]


def _with_reasons(inventory: Inventory, further_reasons: dict[Skipped, str]) -> Inventory:
    skipped = []
    for entry in inventory.skipped:
        if entry in further_reasons:
            skipped.append(replace(entry, reason=f"{entry.reason}, and {further_reasons[entry]}"))
        else:
            skipped.append(entry)
    return replace(inventory, skipped=tuple(skipped))


def _is_for_this_machine(requirement: str) -> bool:
    from packaging.requirements import Requirement

    try:
        marker = Requirement(requirement).marker
        return marker is None or marker.evaluate()
    except (ValueError, KeyError):
        return False
