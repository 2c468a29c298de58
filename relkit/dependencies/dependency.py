"""The one shape that every lockfile, manifest, SBOM and environment is read into."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from relkit.dependencies.addresses import PUBLIC_REGISTRY, UNSTATED, PackageSource
from relkit.dependencies.ecosystems import PYPI, Ecosystem, version_key


@dataclass(frozen=True, slots=True)
class Dependency:
    """A package at one exact version."""

    ecosystem: Ecosystem
    name: str
    version: str
    file: str
    line: int | None = None
    source: PackageSource = PUBLIC_REGISTRY
    development: bool = False
    hashes: tuple[str, ...] = ()
    """Each is ALGORITHM:HEX, as pip writes them."""
    license: str | None = None
    """As the package declares it. Empty where it is known to declare none."""
    linked: frozenset[str] | None = None
    """Those of a Go module's packages that a program holds. None where no program was read."""
    is_minimum: bool = False
    """Whether the build may use any later version, as with the `go` line of a go.mod."""
    purl: str = field(init=False, compare=False, repr=False)
    """The package's URL, with its version."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "purl", self.ecosystem.purl(self.name, self.version))

    @property
    def subject(self) -> str:
        """How a report and a graph name it."""
        return self.purl


@dataclass(frozen=True)
class Wanted:
    """What a manifest asks of a package, for the comparison with its lockfile."""

    versions: str = ""
    """A range, as `version_ranges.admits` reads it."""
    source: PackageSource | None = None
    """None where any will do. The public registry stands for any registry."""
    extras: tuple[str, ...] = ()
    may_be_absent: bool = False
    """Whether a lockfile that is up to date can lack it, as when no supported Python needs it."""
    for_build: bool = False
    """Whether it goes into a build's own environment, for which the lockfile may hold no version."""


@dataclass(frozen=True)
class Skipped:
    """A package, line or whole file with no exact version to look up. It can never pass."""

    reason: str
    file: str
    line: int | None = None
    ecosystem: Ecosystem | None = None
    name: str | None = None
    source: PackageSource = UNSTATED
    development: bool = False
    requirement: str | None = None
    """A Python requirement that pip could resolve."""
    wanted: Wanted = field(default_factory=Wanted)
    has_database: bool = True
    """False where no advisory database covers its ecosystem, so that no lockfile would help."""

    @property
    def subject(self) -> str:
        """How a report and a graph name it."""
        if self.ecosystem and self.name:
            return self.ecosystem.purl(self.name)
        return self.name or self.file


Package = Dependency | Skipped


@dataclass(frozen=True)
class Inventory:
    """What one file or environment holds. A manifest's requirements are among `skipped`."""

    file: str
    dependencies: tuple[Dependency, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    members: frozenset[str] = frozenset()
    """The names of the project's own packages."""
    direct: frozenset[str] = frozenset()
    """The purls that the project itself asks for."""
    graph: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """What each purl or member needs at run time. Absent where the file does not tell."""
    chosen: Mapping[str, Mapping[str, list[Package | str]]] = field(default_factory=dict)
    """For each member, what each name that it asks for is locked to: packages, or names of members."""
    overridden: frozenset[str] = frozenset()
    """The names for which the workspace's own choice counts, and not what a member asks for."""
    unshipped: frozenset[str] = frozenset()
    """The purls that only another way of building would use. They are audited, and are in no SBOM."""
    pins: Mapping[Dependency, str] = field(default_factory=dict)
    """The lines of a requirements file that are resolved together with those among `skipped`."""
    constraints: tuple[str, ...] = ()
    requirements: tuple[Skipped, ...] = ()
    """All that a manifest asks of other projects, whether or not it is locked."""
    caveats: tuple[str, ...] = ()
    """What the file may leave out."""

    @property
    def packages(self) -> tuple[Package, ...]:
        """The dependencies, and all that was skipped."""
        return (*self.dependencies, *self.skipped)

    @property
    def has_content(self) -> bool:
        """Whether it lists a package, or shows that the project needs none."""
        return bool(self.dependencies or self.skipped or self.members)


def matches(pattern: str, package: Package) -> bool:
    """Tell whether a pattern of the config, NAME[@VERSION] or pkg:TYPE/NAME[@VERSION], names the package."""
    if package.name is None:
        return False
    pattern = pattern.lower().replace("%40", "@").replace("%2b", "+")
    if pattern.startswith("pkg:"):
        purl_type, _, pattern = pattern.removeprefix("pkg:").partition("/")
        if package.ecosystem is None or purl_type != package.ecosystem.purl_type:
            return False

    # An npm scope starts with the @ that otherwise comes before a version.
    rest_of_name, _, version = pattern[1:].partition("@")
    name = pattern[:1] + rest_of_name
    if package.ecosystem:
        name = package.ecosystem.canonical(name)
    if not fnmatchcase(package.name.lower().replace(":", "/"), name.replace(":", "/")):
        return False

    if not version:
        return True
    if not isinstance(package, Dependency):
        return False
    return any(fnmatchcase(spelling, version.removeprefix("v")) for spelling in _version_spellings(package))


def _version_spellings(dependency: Dependency) -> Iterator[str]:
    """To pip, 1.2 and 1.2.0 are one version, and 1.2+cpu is a build of it."""
    yield dependency.version.lower().removeprefix("v")
    if dependency.ecosystem is not PYPI:
        return
    from packaging.utils import canonicalize_version

    if version := version_key(PYPI, dependency.version):
        shortest = canonicalize_version(version.base_version)
        stage = version.public.removeprefix(version.base_version)
        for zeros in range(4):
            yield shortest + ".0" * zeros + stage
