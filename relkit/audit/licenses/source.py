"""What a source of licences offers, and the order in which they are asked."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from relkit.audit.unknown import Unknown
from relkit.dependencies.dependency import Dependency


@dataclass(frozen=True)
class Declared:
    text: str
    """Empty if the package declares no licence."""
    origin: str


Licenses = Mapping[Dependency, Declared | Unknown]
LicenseSource = Callable[[Sequence[Dependency]], Licenses]
"""Leaves out the dependencies that it knows nothing of."""


def look_up(dependencies: Iterable[Dependency], sources: Iterable[LicenseSource]) -> Licenses:
    """Each source is asked only about what those before it could not tell."""
    found: dict[Dependency, Declared | Unknown] = {
        each: Unknown("its licence is not known offline; install it, go online, or add an override")
        if each.license is None
        else Declared(each.license, "its metadata")
        for each in dependencies
    }
    for source in sources:
        if missing := [each for each, answer in found.items() if isinstance(answer, Unknown)]:
            found |= source(missing)
    return found
