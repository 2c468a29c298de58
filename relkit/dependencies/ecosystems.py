"""What differs between package ecosystems: their names, and how they spell a package."""

import re
from dataclasses import dataclass
from urllib.parse import quote


@dataclass(frozen=True, eq=False)
class Ecosystem:
    name: str
    """As OSV spells it."""
    purl_type: str
    deps_dev_system: str | None = None

    def canonical(self, package: str) -> str:
        return re.sub(r"[-_.]+", "-", package).lower() if self is PYPI else package

    def purl(self, package: str, version: str | None = None) -> str:
        # Not through PackageURL, which lowers the case of npm names: JSONStream is not jsonstream.
        path = quote(package.replace(":", "/") if self is MAVEN else package)
        return f"pkg:{self.purl_type}/{path}" + (f"@{quote(version, safe='')}" if version else "")

    @property
    def public_registry(self) -> str:
        from packageurl.validate import DEFINITIONS_BY_TYPE

        return str(DEFINITIONS_BY_TYPE[self.purl_type].default_repository_url).rstrip("/")


PYPI = Ecosystem("PyPI", "pypi", "pypi")
CARGO = Ecosystem("crates.io", "cargo", "cargo")
NPM = Ecosystem("npm", "npm", "npm")
GO = Ecosystem("Go", "golang", "go")
MAVEN = Ecosystem("Maven", "maven", "maven")

BY_PURL_TYPE = {
    ecosystem.purl_type: ecosystem
    for ecosystem in (
        PYPI,
        CARGO,
        NPM,
        GO,
        # The rest are met only in SBOMs.
        MAVEN,
        Ecosystem("RubyGems", "gem", "rubygems"),
        Ecosystem("NuGet", "nuget", "nuget"),
        Ecosystem("Packagist", "composer"),
        Ecosystem("Hex", "hex"),
        Ecosystem("Pub", "pub"),
    )
}
