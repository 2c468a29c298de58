"""GitHub's attestation of an immutable release: that these files were published under this tag.

GitHub signs for every repository with one identity, so the repository and the tag come from the statement.
No workflow writes that statement. It says nothing of a build: whoever may push can publish a release.
"""

from dataclasses import dataclass, replace
from typing import Any

from relkit.model.repository import Repository
from relkit.provenance.bundle import UnsupportedBundleError
from relkit.provenance.identity import Certificate, IdentityPolicy
from relkit.system.errors import CheckError
from relkit.system.urls import GITHUB
from relkit.verify.evidence.attestation import Attestation, Claim, JsonEvidence
from relkit.verify.evidence.sigstore_bundle import BundleAttestation, parse_bundle
from relkit.verify.listing import Artifact

_PREDICATE_TYPES = (
    "https://in-toto.io/attestation/release/v0.1",
    "https://in-toto.io/attestation/release/v0.2",
)


@dataclass(frozen=True, eq=False, kw_only=True)
class ReleaseAttestation(BundleAttestation):
    """One release's attestation."""

    @property
    def claim(self) -> Claim:
        """It shows where the files were published."""
        return Claim.PUBLISH

    @property
    def is_last_resort(self) -> bool:
        """It covers whatever was uploaded, so it must not make up for provenance that a file lacks."""
        return True

    def identify(self, policy: IdentityPolicy) -> Certificate:
        """Require GitHub's own attester, and judge the repository and the tag as if they were certified."""
        if policy.repository is None or self.certificate is None or self.statement is None:
            return super().identify(policy)
        certificate = Certificate.parse(self.certificate)
        attester = attester_of(policy.repository)
        if certificate.signer != attester or certificate.issuer or not certificate.is_from_github:
            raise CheckError(
                f"attests a release, but {certificate.signer} signed it and not {policy.repository.server} "
                "itself; do not rely on it"
            )
        repository, tag = self.statement.says("repository"), self.statement.says("tag")
        if not (isinstance(repository, str) and isinstance(tag, str) and tag):
            raise CheckError("attests a release, but names no repository and tag; do not rely on it")

        release = replace(
            certificate, repository=f"{policy.repository.server}/{repository}", ref=f"refs/tags/{tag}"
        )
        replace(policy, identity=policy.identity or attester).require_trusted(release, self.statement)
        return release


class ReleaseAttestations(JsonEvidence):
    """Sigstore bundles whose statement is about a release."""

    def read(self, document: dict[str, Any], source: str, signed_file: Artifact | None) -> list[Attestation]:
        """Read a bundle with one of the predicate types of a release."""
        material = document.get("verificationMaterial")
        # GitHub's own Sigstore has no log, which spares parsing the usual bundle twice.
        if not isinstance(material, dict) or material.get("tlogEntries"):
            return []
        try:
            bundle = parse_bundle(document, source)
        except UnsupportedBundleError:
            return []
        if bundle.statement is None or bundle.statement.predicate_type not in _PREDICATE_TYPES:
            return []
        return [ReleaseAttestation.of(bundle, source)]


def attester_of(repository: Repository) -> str | None:
    """Return the identity that attests the releases of a repository's server, if relkit knows of one."""
    if repository.server == GITHUB:
        return "https://dotcom.releases.github.com"
    return None
