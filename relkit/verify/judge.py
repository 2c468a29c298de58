"""Whether one bundle is genuine, and from a signer who is trusted."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Protocol

from relkit.model import names
from relkit.model.report import Status
from relkit.provenance.bundle import Bundle
from relkit.provenance.key_bundle import key_statement
from relkit.provenance.keys import PublicKey
from relkit.verify.listing import Listing
from relkit.verify.signatures import describe_keys, listed_keys

if TYPE_CHECKING:
    from relkit.provenance.certificate import Certificate


@dataclass(frozen=True, eq=False)
class Verdict:
    bundle: Bundle
    status: Status
    detail: str
    certificate: "Certificate | None" = None
    root: str | None = None
    """Where the root that it verified under came from."""
    warning: str | None = None


class Judge(Protocol):
    def __call__(self, bundle: Bundle) -> Verdict: ...


@dataclass(frozen=True, eq=False)
class KeyJudge:
    keys: tuple[PublicKey, ...]
    listing: Listing
    sums_are_signed: bool = False
    """By one of the keys, in a file of its own."""

    def __call__(self, bundle: Bundle) -> Verdict:
        if signer := next((key for key in self.keys if bundle.is_signed_by(key.key)), None):
            return Verdict(bundle, Status.PASS, f"signed by key {signer.id}")
        if bundle.certificate:
            return Verdict(
                bundle, Status.FAIL, "is keyless, not signed by a key; to check it, pass --repo OWNER/REPO"
            )
        if self.sums_are_signed and (verdict := self._across_a_rotation(bundle)):
            return verdict
        cause = "it was changed, or another key signed it"
        return Verdict(bundle, Status.FAIL, f"is not signed by {describe_keys(self.keys)}: {cause}")

    def _across_a_rotation(self, bundle: Bundle) -> Verdict | None:
        """Only the first key signs the bundle. It passes if a trusted key signed all that it says."""
        manifest, sums = self.listing.manifest, self.listing.sums[0]
        if not any(names.further_signature(key.id) in self.listing.present for key in self.keys):
            return None
        if manifest is None:
            advice = f"put the release's {names.MANIFEST} beside it, or pass --signature-only"
            return Verdict(bundle, Status.UNCHECKED, f"is not signed by {describe_keys(self.keys)}; {advice}")
        other = next((key for key in listed_keys(manifest) if bundle.is_signed_by(key.key)), None)
        subjects = {**sums.digests, names.SUMS: sums.file.digest()}
        if other is None or bundle.payload != key_statement(subjects, manifest):
            return None
        return Verdict(
            bundle,
            Status.PASS,
            f"says only what the signed {names.SUMS} and {names.MANIFEST} say "
            f"(it is itself signed by key {other.id}, which is not trusted)",
        )
