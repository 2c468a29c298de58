"""Python requirements that name no one version in a registry."""

from packaging.requirements import Requirement

from relkit.dependencies.dependency import Skipped
from relkit.dependencies.ecosystems import PYPI
from relkit.dependencies.source import Source

_PUBLIC_REGISTRY = Source()


def unpinned(
    requirement: Requirement,
    file: str,
    line: int | None = None,
    *,
    development: bool,
    index: Source = _PUBLIC_REGISTRY,
) -> Skipped:
    name = PYPI.canonical(requirement.name)
    if requirement.url:
        return linked(requirement.url, name, file, line, development=development)
    reason = "no lockfile fixes its version and what it needs"
    # A lockfile may be for other platforms than a marker's.
    versions = "" if requirement.marker else str(requirement.specifier)
    return Skipped(reason, file, line, PYPI, name, index, development, str(requirement), versions)


def linked(url: str, name: str | None, file: str, line: int | None, *, development: bool) -> Skipped:
    source = _source(url)
    reason = f"only building it from its {source.origin} would tell its version and what it needs"
    return Skipped(reason, file, line, PYPI, name, source, development)


def _source(url: str) -> Source:
    if not url.startswith(("git+", "git:", "hg+", "svn+", "bzr+")):
        return Source.file(url)
    scheme, _, rest = url.partition("#")[0].partition("://")
    host, _, path = rest.partition("/")
    path, _, revision = path.partition("@")
    return Source.repository(f"{scheme}://{host}/{path}", locked=revision, requested=revision)
