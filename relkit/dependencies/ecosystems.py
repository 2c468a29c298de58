"""What differs between package ecosystems: how they spell a package, and how they order its versions."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any
from urllib.parse import quote

from relkit.dependencies.version_order import (
    composer_version,
    gem_version,
    maven_version,
    nuget_version,
    semantic_version,
)

LONGEST_VERSION = 256

_YARNS_ALIAS_OF_NPM = "https://registry.yarnpkg.com"
_NEEDS_QUOTING = re.compile(r"[^\w.-]", re.ASCII)
_PYTHON_BUILD = re.compile(r"\+|(?<=\d)(?:-\d+|[-.~])?(?:ubuntu|build|deb|dfsg|nmu)")
_PYTHON_SEPARATORS = re.compile(r"[-_.]+")


@dataclass(frozen=True, eq=False)
class Ecosystem:
    """A public registry, with the packages that are named as it names them."""

    name: str
    """As OSV spells it."""
    purl_type: str
    deps_dev_system: str | None = None
    parse_version: Callable[[str], Any] | None = None
    """Gives a value that sorts as the version does, or raises ValueError. None if relkit knows no order."""

    def canonical(self, package: str) -> str:
        """Return the one spelling of a package's name."""
        if self is PYPI:
            return _PYTHON_SEPARATORS.sub("-", package).lower()
        if self is PACKAGIST:
            return package.lower()
        return package

    def identity(self, package: str) -> str:
        """Return what all names of one package share. OSV's API wants NuGet's as their authors spell them."""
        if self is NUGET:
            return package.lower()
        return self.canonical(package)

    def purl(self, package: str, version: str | None = None) -> str:
        """Return a package's URL. PackageURL would lower its case, and JSONStream is not jsonstream."""
        if self is MAVEN:
            package = package.replace(":", "/")
        purl = f"pkg:{self.purl_type}/{_quoted(package, '/')}"
        if version:
            return f"{purl}@{_quoted(version, '')}"
        return purl

    @cached_property
    def public_registry(self) -> str:
        """The address of the public registry."""
        from packageurl.validate import DEFINITIONS_BY_TYPE

        return str(DEFINITIONS_BY_TYPE[self.purl_type].default_repository_url).rstrip("/")

    @cached_property
    def public_index(self) -> str:
        """The address at which a package manager asks the public registry for versions."""
        if self is PYPI:
            return f"{self.public_registry}/simple"
        if self is CARGO:
            return "sparse+" + self.public_registry.replace("://", "://index.")
        if self is NUGET:
            return self.public_registry.replace("://www.", "://api.") + "/v3/index.json"
        return self.public_registry

    def is_public(self, url: str) -> bool:
        """Tell whether an address is one of the public registry's."""
        return url in (self.public_registry, self.public_index) or (
            self is NPM and url == _YARNS_ALIAS_OF_NPM
        )


@cache
def version_key(ecosystem: Ecosystem, version: str) -> Any:
    """Return a value that sorts among the ecosystem's other versions, or None if it has no place there."""
    if ecosystem.parse_version is None or len(version) > LONGEST_VERSION:
        return None
    try:
        return ecosystem.parse_version(version)
    except ValueError:
        return None


def _quoted(part: str, safe: str) -> str:
    """Most parts need no quoting, and telling that is several times faster."""
    if _NEEDS_QUOTING.search(part):
        return quote(part, safe=safe)
    return part


def python_release(version: str) -> str:
    """Return the release behind a build such as 2.0.1+cpu or 0.23ubuntu1, which has the same faults."""
    return _PYTHON_BUILD.split(version, maxsplit=1)[0]


def _python_version(version: str) -> Any:
    from packaging.version import Version

    return Version(python_release(version))


PYPI = Ecosystem("PyPI", "pypi", "pypi", _python_version)
CARGO = Ecosystem("crates.io", "cargo", "cargo", semantic_version)
NPM = Ecosystem("npm", "npm", "npm", semantic_version)
GO = Ecosystem("Go", "golang", "go", semantic_version)
MAVEN = Ecosystem("Maven", "maven", "maven", maven_version)
RUBYGEMS = Ecosystem("RubyGems", "gem", "rubygems", gem_version)
NUGET = Ecosystem("NuGet", "nuget", "nuget", nuget_version)
PACKAGIST = Ecosystem("Packagist", "composer", None, composer_version)

BY_PURL_TYPE = {
    ecosystem.purl_type: ecosystem
    for ecosystem in (
        PYPI,
        CARGO,
        NPM,
        GO,
        MAVEN,
        RUBYGEMS,
        NUGET,
        PACKAGIST,
        # These are met only in SBOMs.
        Ecosystem("Hex", "hex"),
        Ecosystem("Pub", "pub"),
    )
}
