"""Whether a signature is genuine, and by a signer who is trusted."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from relkit.model import names
from relkit.model.placeholders import fill
from relkit.model.report import Report, Result, Status
from relkit.provenance.identity import Certificate, IdentityPolicy, contradictions
from relkit.provenance.key_bundle import key_statement
from relkit.provenance.keys import SIGNATURE_LIMIT, PublicKey
from relkit.system.errors import CheckError, IncompleteError, InputError
from relkit.verify.checks import NEXT_STEP_IF_CHANGED
from relkit.verify.evidence.attestation import Attestation
from relkit.verify.evidence.sigstore_bundle import BundleAttestation
from relkit.verify.listing import FileListing, LoneFiles, RelkitRelease
from relkit.verify.trust.policy import Trust, TrustedKey

_MOST_NAMED_KEYS = 3
_NEXT_STEP_IF_NOT_SIGNED = "if the key is the right one, do not use the file"


@dataclass(frozen=True, eq=False)
class SignerVerdict:
    """What the check of one attestation's signer found."""

    attestation: Attestation
    status: Status
    detail: str
    certificate: Certificate | None = None
    """Only one that was verified."""
    root: str | None = None
    """Where the root that it verified under came from."""
    warning: str | None = None
    key: TrustedKey | None = None
    """The trusted key that made it."""

    @property
    def commit(self) -> str:
        """The commit that the certificate names, or "" if there is none."""
        if self.certificate is None:
            return ""
        return self.certificate.commit


class SignerCheck(ABC):
    """Judges attestations under one kind of trust."""

    def judge(self, attestation: Attestation) -> SignerVerdict:
        """Return the verdict on an attestation."""
        try:
            return self._accept(attestation)
        except CheckError as error:
            return SignerVerdict(attestation, Status.FAIL, str(error))
        except IncompleteError as error:
            return SignerVerdict(attestation, Status.UNCHECKED, str(error))

    @abstractmethod
    def _accept(self, attestation: Attestation) -> SignerVerdict:
        """Return a pass. Raises CheckError, or IncompleteError where it cannot tell."""


class IdentityCheck(SignerCheck):
    """Accepts what a trusted identity signed with a Sigstore certificate."""

    def __init__(self, trust: Trust, policy: IdentityPolicy, listing: FileListing) -> None:
        from relkit.provenance.keyless import KeylessVerifier  # Slow to import, and keys do without it.

        if policy.ref and isinstance(listing, RelkitRelease) and listing.manifest:
            policy = replace(policy, ref=fill(policy.ref, {"version": listing.manifest.version}))
        self._policy = policy
        self._former_repositories = trust.former_repositories
        self._tag = listing.tag
        self._verifier = KeylessVerifier(trust.root, offline=trust.offline)
        # gh accepts any predicate for a lone file. Nothing that relkit reports is taken from one.
        self._predicate_must_agree = trust.project is not None or not isinstance(listing, LoneFiles)

    def _accept(self, attestation: Attestation) -> SignerVerdict:
        # Wrong claims are wrong whether or not they are genuine, so these steps need no root.
        certificate = attestation.identify(self._policy_for(attestation))
        self._require_the_tags_build(certificate)
        warning = self._compare_predicate(attestation, certificate)

        root = attestation.verify_keyless(certificate, self._verifier)
        detail = f"signed by {certificate.signer}"
        return SignerVerdict(attestation, Status.PASS, detail, certificate, root, warning)

    def _policy_for(self, attestation: Attestation) -> IdentityPolicy:
        """Return the policy, moved to the project's former repository if the certificate names one."""
        if attestation.certificate and self._former_repositories:
            certified = Certificate.parse(attestation.certificate).repository
            for former in self._former_repositories:
                if former.url.lower() == certified.lower():
                    return self._policy.moved_to(former)
        return self._policy

    def _require_the_tags_build(self, certificate: Certificate) -> None:
        """Require a run on the release's own tag, or on a branch at that tag's commit."""
        if self._tag is None or not (certificate.ref or certificate.commit):
            return  # The check of the tag says that nothing names one.
        tag_ref = f"refs/tags/{self._tag.name}"
        if certificate.ref == tag_ref:
            return
        origin = " at ".join(filter(None, (certificate.ref, certificate.commit)))
        found = f"found {origin}: it is from another release; ask for that one, or do not use it"
        if certificate.ref.startswith("refs/tags/"):
            raise CheckError(f"expected ref {tag_ref}, {found}")
        commit = self._tag.commit()
        if commit is None:
            raise CheckError(f"expected ref {tag_ref}, {found}")
        if certificate.commit != commit:
            raise CheckError(f"expected ref {tag_ref} or its commit {commit}, {found}")

    def _compare_predicate(self, attestation: Attestation, certificate: Certificate) -> str | None:
        """Refuse a predicate that contradicts the certificate or, for a lone file, return a warning."""
        if attestation.statement is None:
            return None
        found = "; ".join(contradictions(attestation.statement, certificate))
        if not found:
            return None
        if self._predicate_must_agree:
            raise CheckError(f"{found}; do not use the file")
        return f"{found}; only the certificate counts"


class KeyCheck(SignerCheck):
    """Accepts what one of the trusted keys signed."""

    def __init__(self, keys: Sequence[TrustedKey], signed_release: RelkitRelease | None = None) -> None:
        """`signed_release` is the release under check, if one of the keys has signed its sums."""
        self._keys = keys
        self._signed_release = signed_release

    def _accept(self, attestation: Attestation) -> SignerVerdict:
        if key := self._signing_key(attestation):
            return SignerVerdict(attestation, Status.PASS, f"signed by key {key.id}", key=key)
        if attestation.certificate:
            raise CheckError("is keyless, not signed by a key; to check it, pass --repo OWNER/REPO")
        if other_key := self._rotations_other_key(attestation):
            detail = (
                f"says only what the signed {names.SUMS} and {names.MANIFEST} say "
                f"(it is itself signed by key {other_key.id}, which is not trusted)"
            )
            return SignerVerdict(attestation, Status.PASS, detail)
        raise CheckError(
            f"is not signed by {_describe(self._keys)}: it was changed, or another key signed it; "
            f"{_NEXT_STEP_IF_NOT_SIGNED}"
        )

    def _signing_key(self, attestation: Attestation) -> TrustedKey | None:
        """Return a key that signed it. One that signed and may not is an error only if no other did."""
        refusals: list[CheckError | IncompleteError] = []
        for key in self._keys:
            try:
                if attestation.is_signed_by(key):
                    return key
            except (CheckError, IncompleteError) as error:
                refusals.append(error)
        if refusals:
            raise refusals[0]
        return None

    def _rotations_other_key(self, attestation: Attestation) -> PublicKey | None:
        """Return the untrusted key that signed the attestation, if a trusted key signed all that it says.

        During a rotation only the first key signs the provenance; each further key signs the sums.
        """
        release = self._signed_release
        if release is None or not _further_signatures(release, self._keys):
            return None
        if release.manifest is None:
            advice = f"put the release's {names.MANIFEST} beside it, or pass --signature-only"
            raise IncompleteError(
                f"is not signed by {_describe(self._keys)}; {release.later_schema or advice}"
            )
        sums = release.sums[0]
        expected = key_statement({**sums.digests, names.SUMS: sums.file.digest()}, release.manifest)
        if attestation.payload != expected:
            return None
        return next((key for key in release.embedded_keys if attestation.is_signed_by(key)), None)


def check_sums_signatures(listing: FileListing, keys: Sequence[TrustedKey]) -> Report:
    """Require a trusted key's signature on relkit's SHA256SUMS. None that is there for one may be wrong."""
    if not (isinstance(listing, RelkitRelease) and listing.sums):
        return Report(
            (_failed(names.SUMS_SIGNATURE, f"there is no usable {names.SUMS} for it to sign; download that"),)
        )
    first = _check_sums_signature(listing, names.SUMS_SIGNATURE, keys)
    further = [
        _check_sums_signature(listing, name, [key])
        for name, key in _further_signatures(listing, keys).items()
    ]
    if further and first.status is Status.FAIL and _first_is_by_another_key(listing):
        return Report(tuple(further))
    return Report((first, *further))


def signing_key_ids(listing: FileListing, keys: Sequence[TrustedKey]) -> tuple[str, ...]:
    """Name those of the keys that signed relkit's SHA256SUMS."""
    return tuple(key.id for key in keys if check_sums_signatures(listing, [key]).ok)


def judge_foreign_sums_signatures(
    release: RelkitRelease, attestations: Iterable[Attestation], keys: Sequence[TrustedKey]
) -> list[SignerVerdict]:
    """Judge the signatures that other tools, such as minisign and gpg, made on relkit's SHA256SUMS."""
    foreign_keys = [key for key in keys if not isinstance(key, PublicKey)]
    if not (foreign_keys and release.sums):
        return []
    digest = {"sha256": release.sums[0].file.digest()}
    return [
        KeyCheck(foreign_keys).judge(attestation)
        for attestation in attestations
        if not isinstance(attestation, BundleAttestation)
        and any(subject.digest == digest for subject in attestation.subjects)
    ]


def _further_signatures(release: RelkitRelease, keys: Iterable[TrustedKey]) -> dict[str, TrustedKey]:
    """Return the keys that have a signature file of their own, by that file's name."""
    keys_by_name = {names.further_signature(key.id): key for key in keys}
    return {name: key for name, key in keys_by_name.items() if name in release.present}


def _first_is_by_another_key(release: RelkitRelease) -> bool:
    """Tell SHA256SUMS.sig by a rotation's other key from a damaged one, as far as release.json allows."""
    if names.SUMS_SIGNATURE not in release.present:
        return False
    if not release.embedded_keys:
        return True
    return _check_sums_signature(release, names.SUMS_SIGNATURE, release.embedded_keys).status is Status.PASS


def _check_sums_signature(release: RelkitRelease, name: str, keys: Sequence[TrustedKey]) -> Result:
    if name not in release.present:
        return _failed(
            name, f"is missing: {_describe(keys)} must have signed {names.SUMS} in this file; download it"
        )
    try:
        signature = release.present[name].read(SIGNATURE_LIMIT)
    except InputError as error:
        return _failed(name, f"{error}; {NEXT_STEP_IF_CHANGED}")
    for key in keys:
        if isinstance(key, PublicKey) and key.signed(release.sums[0].data, signature):
            return Result("signature", Status.PASS, name, f"{names.SUMS} is signed by key {key.id}")
    return _failed(
        name,
        f"is not a signature on this {names.SUMS} by {_describe(keys)}: "
        f"the sums were rewritten, or another key signed them; {_NEXT_STEP_IF_NOT_SIGNED}",
    )


def _describe(keys: Sequence[TrustedKey]) -> str:
    if len(keys) > _MOST_NAMED_KEYS:
        return f"any of the {len(keys)} keys"
    return " or ".join(f"key {key.id}" for key in keys)


def _failed(name: str, detail: str) -> Result:
    return Result("signature", Status.FAIL, name, detail)
