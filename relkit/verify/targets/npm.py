"""npm:NAME@VERSION: the tarball of one version of a package, with the registry's attestations."""

import re
from contextlib import ExitStack
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self

from relkit.provenance.statement import npm_file_name
from relkit.system.errors import IncompleteError, UsageError
from relkit.verify.evidence.forms import from_base64
from relkit.verify.listing import FileListing, PackageFiles, VerifyOptions
from relkit.verify.targets.package import RegistryFile, ask, download_package
from relkit.verify.targets.target import VerifyTarget, scratch_folder
from relkit.verify.trust import Trust

if TYPE_CHECKING:
    from relkit.services.package_indexes import PackageIndex

_ARGUMENT = re.compile(
    r"npm:(?P<name>(@[\w~-][\w.~-]*/)?[\w~-][\w.~-]*)@(?P<version>\d+\.\d+\.\d+([-+][\w.+-]+)?)", re.ASCII
)
_ACCEPT_SHORT_FORM = {"Accept": "application/vnd.npm.install-v1+json, application/json;q=0.8"}


@dataclass(frozen=True)
class NpmTarget(VerifyTarget):
    """A version of a package, on the registry that the user's npm installs from."""

    name: str
    version: str
    downloads = is_in_a_registry = True
    has_files_to_pick = False

    @classmethod
    def parse(cls, argument: str) -> Self | None:
        """Take npm:NAME@VERSION and npm:@SCOPE/NAME@VERSION."""
        if not argument.startswith("npm:"):
            return None
        match = _ARGUMENT.fullmatch(argument)
        if match is None:
            raise UsageError(f"{argument!r} should be npm:NAME@VERSION, with one exact version")
        return cls(match["name"], match["version"])

    @property
    def place(self) -> str:
        """The package and its version."""
        return f"npm:{self.name}@{self.version}"

    def list_files(self, trust: Trust, options: VerifyOptions, cleanup: ExitStack) -> FileListing:
        """Download the tarball and its attestations. These must name this very package and version."""
        from relkit.dependencies.ecosystems import NPM
        from relkit.services.package_indexes import npm_registry

        registry = npm_registry(self.name, NPM.public_registry)
        distribution = self._distribution(registry)
        # Mirrors often leave the public registry's addresses as they are, and npm then asks the mirror.
        url = re.sub(
            f"^{re.escape(NPM.public_registry)}(?=/)", lambda _: registry.url, str(distribution["tarball"])
        )
        tarball = RegistryFile(npm_file_name(f"{self.name}@{self.version}"), url, _hashes(distribution))
        present, sums = download_package(registry, [tarball], scratch_folder(cleanup))
        return PackageFiles(
            place=self.place,
            version=self.version,
            subject_name=f"pkg:npm/{self.name}@{self.version}",
            files=tuple(present.values()),
            present=present,
            selection=frozenset(present),
            sums=(sums,),
            registry_evidence=self._attestations(registry, distribution),
        )

    @property
    def _escaped_name(self) -> str:
        return self.name.replace("/", "%2f")

    def _distribution(self, registry: "PackageIndex") -> dict[str, Any]:
        """Return what the registry says of the version's tarball."""
        if page := ask(registry, f"{registry.url}/{self._escaped_name}", _ACCEPT_SHORT_FORM):
            match page.json():
                case {"versions": {self.version: {"dist": {"tarball": _} as distribution}}}:
                    return dict(distribution)
        raise IncompleteError(f"{registry.url} has no {self.name} {self.version}; check the name and version")

    def _attestations(self, registry: "PackageIndex", distribution: dict[str, Any]) -> dict[str, bytes]:
        """Ask the registry itself, as npm does, whichever server it names for them."""
        if not distribution.get("attestations"):
            return {}
        reply = ask(registry, f"{registry.url}/-/npm/v1/attestations/{self._escaped_name}@{self.version}")
        if reply is None:
            raise IncompleteError(
                f"{registry.url} lists attestations for it, but does not serve them; "
                "name the registry that it was published to in NPM_CONFIG_REGISTRY"
            )
        return {"the registry's attestation": reply.body}


def _hashes(distribution: dict[str, Any]) -> dict[str, str]:
    hashes = {"sha1": str(distribution.get("shasum", ""))}
    for integrity in str(distribution.get("integrity", "")).split():
        algorithm, _, digest = integrity.partition("-")
        hashes[algorithm] = from_base64(digest).hex()
    return hashes
