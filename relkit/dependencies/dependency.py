"""The one shape that every lockfile, SBOM and environment is read into."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from functools import cached_property

from relkit.dependencies.ecosystems import PYPI, Ecosystem
from relkit.dependencies.source import UNSTATED, Source

_PUBLIC_REGISTRY = Source()


@dataclass(frozen=True)
class Dependency:
    ecosystem: Ecosystem
    name: str
    version: str
    file: str
    line: int | None = None
    source: Source = _PUBLIC_REGISTRY
    development: bool = False
    hashes: tuple[str, ...] = ()
    """Each is ALGORITHM:HEX, as pip writes them."""
    license: str | None = None
    """As the package declares it. Empty where it is known to declare none."""

    @cached_property
    def purl(self) -> str:
        return self.ecosystem.purl(self.name, self.version)

    @property
    def subject(self) -> str:
        return self.purl


@dataclass(frozen=True)
class Skipped:
    """A package, line or whole file with no exact version to look up. It can never pass."""

    reason: str
    file: str
    line: int | None = None
    ecosystem: Ecosystem | None = None
    name: str | None = None
    source: Source = UNSTATED
    development: bool = False
    requirement: str | None = None
    """A Python requirement that pip could resolve."""
    versions: str = ""
    """The range that a manifest asks for, in its own syntax."""

    @property
    def subject(self) -> str:
        return self.ecosystem.purl(self.name) if self.ecosystem and self.name else self.name or self.file


Package = Dependency | Skipped


@dataclass(frozen=True)
class Inventory:
    """What one file or environment holds."""

    file: str
    dependencies: tuple[Dependency, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    members: frozenset[str] = frozenset()
    """The names of the project's own packages."""
    aliases: frozenset[str] = frozenset()
    """Other names under which a manifest may ask for these packages."""
    direct: frozenset[str] = frozenset()
    """The purls that the project itself asks for."""
    graph: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """What each purl or member needs at run time. Absent where the file does not tell."""
    pins: Mapping[Dependency, str] = field(default_factory=dict)
    """The lines of a requirements file that are resolved together with those among `skipped`."""
    constraints: tuple[str, ...] = ()
    caveat: str | None = None
    """What the file may leave out."""

    @property
    def packages(self) -> tuple[Package, ...]:
        return (*self.dependencies, *self.skipped)


def walk(graph: Mapping[str, Iterable[str]], starts: Iterable[str]) -> dict[str, str | None]:
    """Everything that `starts` lead to, each with the step before it on a shortest path."""
    previous: dict[str, str | None] = dict.fromkeys(sorted(starts))
    queue = list(previous)
    for node in queue:
        for needed in sorted(graph.get(node, ())):
            if needed not in previous:
                previous[needed] = node
                queue.append(needed)
    return previous


def matches(pattern: str, package: Package) -> bool:
    """Whether a pattern of the config, NAME[@VERSION] or pkg:TYPE/NAME[@VERSION], names this package."""
    pattern = pattern.lower().replace("%40", "@").replace("%2b", "+")
    ecosystem = package.ecosystem
    if pattern.startswith("pkg:"):
        kind, _, pattern = pattern.removeprefix("pkg:").partition("/")
        if ecosystem is None or kind != ecosystem.purl_type:
            return False
    scope = "@" if pattern.startswith("@") else ""
    name, _, version = pattern.removeprefix(scope).partition("@")
    name = ecosystem.canonical(scope + name) if ecosystem else scope + name
    if package.name is None or not fnmatchcase(
        package.name.lower().replace(":", "/"), name.replace(":", "/")
    ):
        return False
    return not version or (
        isinstance(package, Dependency)
        and any(fnmatchcase(each, version.removeprefix("v")) for each in _spellings(package))
    )


def _spellings(dependency: Dependency) -> Iterator[str]:
    """To pip, 1.2 and 1.2.0 are one version, and 1.2+cpu is a build of it."""
    yield dependency.version.lower().removeprefix("v")
    if dependency.ecosystem is PYPI:
        from packaging.utils import canonicalize_version
        from packaging.version import Version

        with suppress(ValueError):
            version = Version(dependency.version)
            shortest = canonicalize_version(version.base_version)
            stage = version.public.removeprefix(version.base_version)
            yield from (shortest + ".0" * zeros + stage for zeros in range(4))
