"""pypi:NAME@VERSION: every file of one version of a Python package, with its attestations (PEP 740)."""

import re
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from relkit.system.errors import IncompleteError, UsageError
from relkit.system.parallel import parallel_map
from relkit.verify.listing import FileListing, PackageFiles, VerifyOptions
from relkit.verify.targets.package import RegistryFile, ask, download_package
from relkit.verify.targets.target import VerifyTarget, pick, scratch_folder
from relkit.verify.trust import Trust

if TYPE_CHECKING:
    from relkit.services.package_indexes import PackageIndex
    from relkit.services.simple_api import IndexFile

_ARGUMENT = re.compile(r"pypi:(?P<name>[A-Za-z0-9][A-Za-z0-9._-]*)(@|==)(?P<version>[\w.!+-]+)", re.ASCII)
_ACCEPT_PROVENANCE = {"Accept": "application/vnd.pypi.integrity.v1+json, application/json"}


@dataclass(frozen=True)
class PyPiTarget(VerifyTarget):
    """A version of a package, on the index that the user's pip or uv installs from."""

    name: str
    version: str
    downloads = is_in_a_registry = True

    @classmethod
    def parse(cls, argument: str) -> Self | None:
        """Take pypi:NAME@VERSION."""
        if not argument.startswith("pypi:"):
            return None
        from packaging.utils import canonicalize_name
        from packaging.version import InvalidVersion, Version

        wrong = UsageError(f"{argument!r} should be pypi:NAME@VERSION, with one exact version")
        match = _ARGUMENT.fullmatch(argument)
        if match is None:
            raise wrong
        try:
            return cls(canonicalize_name(match["name"]), str(Version(match["version"])))
        except InvalidVersion as error:
            raise wrong from error

    @property
    def place(self) -> str:
        """The package and its version."""
        return f"pypi:{self.name}@{self.version}"

    def list_files(self, trust: Trust, options: VerifyOptions, cleanup: ExitStack) -> FileListing:
        """Download the files whose names are of this package and version, and their provenance objects."""
        from relkit.dependencies.ecosystems import PYPI
        from relkit.services.package_indexes import python_index

        index = python_index(PYPI.public_index)
        files = self._listed_files(index)
        if options.patterns:
            picked = pick([file.name for file in files], options.patterns, self.place)
            files = [file for file in files if file.name in picked]

        described = [RegistryFile(file.name, file.url, file.hashes) for file in files]
        present, sums = download_package(index, described, scratch_folder(cleanup))
        attested = [file for file in files if file.provenance_url]
        return PackageFiles(
            place=self.place,
            version=self.version,
            files=tuple(present.values()),
            present=present,
            selection=frozenset(present),
            sums=(sums,),
            registry_evidence=dict(parallel_map(lambda file: _provenance(index, file), attested)),
        )

    def _listed_files(self, index: "PackageIndex") -> list["IndexFile"]:
        from packaging.version import Version

        from relkit.services.simple_api import ACCEPT_SIMPLE_API, listed_files

        files = []
        if page := ask(index, f"{index.url}/{self.name}/", ACCEPT_SIMPLE_API):
            files = [
                file for file in listed_files(page) if file.release == (self.name, Version(self.version))
            ]
        if not files:
            raise IncompleteError(
                f"{index.url} has no {self.name} {self.version}; check the name and version"
            )
        return files


def _provenance(index: "PackageIndex", file: "IndexFile") -> tuple[str, bytes]:
    reply = ask(index, str(file.provenance_url), _ACCEPT_PROVENANCE)
    if reply is None:
        raise IncompleteError(f"{index.url} lists attestations for {file.name}, but does not serve them")
    return f"{file.name}.provenance", reply.body
