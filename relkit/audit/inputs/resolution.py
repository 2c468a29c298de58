"""Turns unpinned Python requirements into the versions that pip would install today."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from packaging.requirements import Requirement
from packaging.utils import canonicalize_version

from relkit.audit.inputs import pip_audit
from relkit.audit.unknown import Unknown
from relkit.dependencies.dependency import Dependency, Inventory, Package, Skipped
from relkit.dependencies.ecosystems import PYPI
from relkit.system import console
from relkit.system.errors import IncompleteError
from relkit.system.urls import is_secure

Question = tuple[tuple[str, ...], tuple[str, ...], tuple[str, ...]]
"""Requirements, constraints and indexes."""

# pip would fill in ${NAME}, which may be a secret, and a marker's quotes can hold a new line or an option.
_NOT_PLAIN = re.compile(r"\$\{| -|[^ -~]")


class Resolver:
    """Remembers its answers, so that what a change left alone is the same on both of its sides."""

    def __init__(self, is_private: Callable[[Package], bool]) -> None:
        self._is_private = is_private
        self._answers: dict[Question, dict[str, str] | Unknown] = {}

    def resolve(self, inventory: Inventory) -> Inventory:
        for development in (False, True):
            wanted = [e for e in inventory.skipped if e.requirement and e.development == development]
            if public := [each for each in wanted if not self._is_private(each)]:
                inventory = self._with_versions(inventory, public)
        return inventory

    def _with_versions(self, inventory: Inventory, wanted: list[Skipped]) -> Inventory:
        here = [each for each in wanted if _is_for_this_machine(each)]
        answer = self._ask(inventory, here) if here else {}
        versions = {} if isinstance(answer, Unknown) else answer
        failure = answer.reason if isinstance(answer, Unknown) else "pip-audit left it out"
        reasons = dict.fromkeys(wanted, "its marker keeps pip from resolving it on this machine")
        reasons |= dict.fromkeys(here, f"it could not be resolved from wheels: {failure}")
        resolved = {each for each in here if each.name in versions}

        stated = {each.name: each for each in here}
        known = {
            (each.name, canonicalize_version(each.version))
            for each in (*inventory.dependencies, *inventory.pins)
        }
        first = wanted[0]
        found = [
            Dependency(
                PYPI,
                name,
                version,
                stated[name].file if name in stated else inventory.file,
                stated[name].line if name in stated else None,
                first.source,
                first.development,
            )
            for name, version in versions.items()
            if (name, canonicalize_version(version)) not in known and name not in inventory.members
        ]
        return replace(
            inventory,
            dependencies=(*inventory.dependencies, *found),
            skipped=tuple(
                replace(each, reason=f"{each.reason}, and {reasons[each]}") if each in reasons else each
                for each in inventory.skipped
                if each not in resolved
            ),
            caveat=f"what {inventory.file} needs on other platforms and Pythons; a lockfile would tell",
        )

    def _ask(self, inventory: Inventory, wanted: Sequence[Skipped]) -> dict[str, str] | Unknown:
        pins = (line for pin, line in inventory.pins.items() if not self._is_private(pin))
        requirements = tuple(sorted({*pins, *(str(each.requirement) for each in wanted)}))
        # Development is resolved second, around what ships.
        shipped = (
            f"{each.name}=={each.version}" for each in inventory.dependencies if each not in inventory.pins
        )
        constraints = tuple(sorted((*inventory.constraints, *shipped)))
        indexes = (wanted[0].source.url, *wanted[0].source.extra_urls)
        if any(_NOT_PLAIN.search(each) for each in (*requirements, *constraints, *indexes)):
            return Unknown("the file uses an environment variable, or text that pip would take for an option")
        if not all(is_secure(url) for url in indexes if url):
            return Unknown("the file names an index that is not HTTPS")
        question = (requirements, constraints, indexes)
        if question not in self._answers:
            console.say(f"Resolving {inventory.file} with pip-audit")
            try:
                self._answers[question] = dict(pip_audit.resolve(*question).versions)
            except IncompleteError as error:
                self._answers[question] = Unknown(str(error))
        return self._answers[question]


def _is_for_this_machine(wanted: Skipped) -> bool:
    try:
        marker = Requirement(str(wanted.requirement)).marker
        return marker is None or marker.evaluate()
    except (ValueError, KeyError):
        return False
