"""Judges keyless bundles. Only this path imports sigstore."""

from dataclasses import replace

from relkit.model.placeholders import fill
from relkit.model.report import Status
from relkit.provenance.bundle import Bundle
from relkit.provenance.certificate import Certificate
from relkit.provenance.identity import IdentityPolicy, contradictions
from relkit.provenance.keyless import KeylessVerifier
from relkit.system.errors import CheckError, IncompleteError
from relkit.verify.judge import Verdict
from relkit.verify.listing import Listing
from relkit.verify.request import Tag
from relkit.verify.trust.policy import Trust


class KeylessJudge:
    def __init__(self, trust: Trust, policy: IdentityPolicy, listing: Listing, tag: Tag | None) -> None:
        if policy.ref and listing.manifest:
            policy = replace(policy, ref=fill(policy.ref, {"version": listing.manifest.version}))
        self._policy, self._tag = policy, tag
        self._is_release = listing.is_release or trust.project is not None
        self._verifier = KeylessVerifier(trust.root, offline=trust.offline)

    def __call__(self, bundle: Bundle) -> Verdict:
        try:
            return self._accept(bundle)
        except CheckError as error:
            return Verdict(bundle, Status.FAIL, str(error))
        except IncompleteError as error:
            return Verdict(bundle, Status.UNCHECKED, str(error))

    def _accept(self, bundle: Bundle) -> Verdict:
        if bundle.certificate is None:
            raise CheckError("is signed by a key, not by a workflow; to check it, pass --key FILE")
        certificate = Certificate.parse(bundle.certificate)
        # What is wrong with the claims is wrong whether or not they are genuine, so it needs no root.
        objections = self._policy.objections(certificate) or self._tag_objections(certificate)
        disagreements = contradictions(bundle.statement, certificate) if bundle.statement else []
        if objections or (disagreements and self._is_release):
            raise CheckError("; ".join(objections or disagreements))
        root = self._verifier.verify(bundle, certificate)
        warning = "; ".join([*disagreements, "only the certificate counts"]) if disagreements else None
        return Verdict(bundle, Status.PASS, f"signed by {certificate.signer}", certificate, root, warning)

    def _tag_objections(self, found: Certificate) -> list[str]:
        tag = self._tag
        if tag is None or not (found.ref or found.commit) or found.ref == f"refs/tags/{tag.name}":
            return []
        commit = tag.commit()
        if commit and found.commit == commit:
            return []
        expected = f"ref refs/tags/{tag.name}" + (f" or its commit {commit}" if commit else "")
        return [f"expected {expected}, found {found.ref} at {found.commit}: it is from another release"]
