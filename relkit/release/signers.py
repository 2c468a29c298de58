"""Who signs a release. Nothing here falls back: not keyless to a key, not a key to the development key.

`pack` imports this module for its secrets, on machines that may lack cryptography and sigstore. So those
are imported only where they are used.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from relkit.model import names
from relkit.model.manifest import EmbeddedTrust, Manifest
from relkit.release.plan import Plan
from relkit.system import console
from relkit.system.errors import UsageError
from relkit.system.secrets import Secret

if TYPE_CHECKING:
    from relkit.provenance.keyless_signing import Identity
    from relkit.provenance.keys import PrivateKey, PublicKey

SECRETS = (
    Secret("RELKIT_KEY"),
    Secret("RELKIT_KEY_PASSWORD"),
    Secret("ACTIONS_ID_TOKEN_REQUEST_URL"),
    Secret("ACTIONS_ID_TOKEN_REQUEST_TOKEN"),
)


@dataclass(frozen=True)
class Signers:
    """The keys and the CI identity that sign one release."""

    keys: tuple["PrivateKey", ...]
    identity: "Identity | None"
    trust: EmbeddedTrust
    development: bool

    @property
    def repository(self) -> str | None:
        """The repository of the CI identity, in GitHub's own letter case, which gh and cosign insist on."""
        if self.identity is None:
            return None
        return f"{self.identity.server}/{self.identity.repository}"

    def trusted_root(self) -> bytes | None:
        """Return the root of the Sigstore that signs, with which the installers check offline."""
        if self.identity is None:
            return None
        from relkit.provenance.keyless_signing import signing_root

        return signing_root()

    def signature_files(
        self, sums: bytes, digests: Mapping[str, str], manifest: Manifest
    ) -> dict[str, bytes]:
        """Sign SHA256SUMS with each key, and attest the digests. Return the files by name."""
        files = {}
        if self.keys:
            files[names.SUMS_SIGNATURE] = self.keys[0].sign(sums)
        for key in self.keys[1:]:
            files[names.further_signature(key.public.id)] = key.sign(sums)
        files[names.PROVENANCE] = self._attest(digests, manifest)
        return files

    def _attest(self, digests: Mapping[str, str], manifest: Manifest) -> bytes:
        if self.identity:
            from relkit.provenance.keyless_signing import attest_keyless

            return attest_keyless(digests, self.identity)
        from relkit.provenance.key_bundle import attest_with_key

        return attest_with_key(digests, manifest, self.keys[0])


def choose_signers(plan: Plan, key_files: Sequence[Path], *, dev: bool) -> Signers:
    """Find the signers that [trust] asks for, or refuse if one is missing or not listed there."""
    from relkit.provenance import keys

    if dev and key_files:
        raise UsageError("--dev signs with the development key, so it cannot go with --key")
    if dev:
        return _development_signers("")
    config = plan.workspace.config
    given = list({key.public: key for key in keys.signing_keys(key_files)}.values())
    if not config.trust.is_set and not given:
        return _development_signers("relkit.toml has no [trust], so ")
    trusted = _trusted_keys(plan)
    _require_listed(given, trusted)
    identity = _identity(plan)
    if trusted and not given:
        raise UsageError(
            "[trust] lists keys, but there is none to sign with: pass --key FILE, "
            "put its PEM text in RELKIT_KEY, or pass --dev for a trial build"
        )
    return Signers(tuple(given), identity, configured_trust(plan), development=False)


def configured_trust(plan: Plan) -> EmbeddedTrust:
    """Return the keys and the workflow of [trust], as the installers hold them."""
    pem_texts = tuple(key.pem.decode() for key in _trusted_keys(plan))
    return EmbeddedTrust(keys=pem_texts, keyless=plan.workspace.config.keyless_signer)


def _trusted_keys(plan: Plan) -> list["PublicKey"]:
    from relkit.provenance.keys import PublicKey

    return [PublicKey.read(plan.workspace.root / path) for path in plan.workspace.config.trust.keys]


def _development_signers(reason: str) -> Signers:
    from relkit.provenance import keys

    key = keys.development_key()
    console.warn(
        f"{reason}this is a development build, signed with {keys.development_key_path()}. "
        "Only `relkit verify --dev` accepts it, and it cannot be published."
    )
    return Signers((key,), None, EmbeddedTrust(keys=(key.public.pem.decode(),)), development=True)


def _require_listed(given: Sequence["PrivateKey"], trusted: Sequence["PublicKey"]) -> None:
    from relkit.provenance import keys

    for key in given:
        if key.public not in trusted:
            listed = ", ".join(public.id for public in trusted) or "none"
            raise UsageError(
                f"[trust] does not list the signing key {key.public.id} (it lists {listed}); "
                "add its .pub file to trust.keys, or sign with another key"
            )
    if keys.development_key_path().exists() and keys.development_key().public in trusted:
        raise UsageError("trust.keys lists the development key; make a real one with `relkit keygen`")


def _identity(plan: Plan) -> "Identity | None":
    config = plan.workspace.config
    if config.keyless_signer is None:
        return None
    from relkit.provenance.keyless_signing import find_identity

    return find_identity(config, version=plan.revision.version, commit=plan.revision.commit)
