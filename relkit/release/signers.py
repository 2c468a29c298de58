"""Who signs a release. Nothing here falls back: not keyless to a key, not a key to the development key."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from relkit.config.load import Workspace
from relkit.config.revision import Revision
from relkit.model import names
from relkit.model.manifest import EmbeddedTrust, Manifest
from relkit.provenance import keys
from relkit.provenance.key_bundle import attest_with_key
from relkit.system import console
from relkit.system.errors import UsageError

if TYPE_CHECKING:
    from relkit.provenance.keyless_signing import Identity


@dataclass(frozen=True)
class Signers:
    keys: tuple[keys.PrivateKey, ...]
    identity: "Identity | None"
    trust: EmbeddedTrust
    development: bool

    def signature_files(
        self, sums: bytes, digests: Mapping[str, str], manifest: Manifest
    ) -> dict[str, bytes]:
        files = {
            names.further_signature(key.public.id) if index else names.SUMS_SIGNATURE: key.sign(sums)
            for index, key in enumerate(self.keys)
        }
        subjects = {**digests, names.SUMS: hashlib.sha256(sums).hexdigest()}
        if self.identity is None:
            return files | {names.PROVENANCE: attest_with_key(subjects, manifest, self.keys[0])}
        from relkit.provenance.keyless_signing import attest_keyless

        return files | {names.PROVENANCE: attest_keyless(subjects, self.identity)}


def choose_signers(
    workspace: Workspace, revision: Revision, key_files: Sequence[Path], *, dev: bool
) -> Signers:
    if dev and key_files:
        raise UsageError("--dev signs with the development key, so it cannot go with --key")
    config = workspace.config
    given = [] if dev else list({key.public: key for key in keys.signing_keys(key_files)}.values())
    if dev or not (config.trust.is_set or given):
        return _development(asked=dev)
    trusted = [keys.PublicKey.read(workspace.root / path) for path in config.trust.keys]
    _require_listed(given, trusted)
    identity = _identity(workspace, revision) if config.keyless_signer else None
    if trusted and not given:
        raise UsageError(
            "[trust] lists keys, but there is none to sign with: pass --key FILE, "
            "put its PEM text in RELKIT_KEY, or pass --dev for a trial build"
        )
    trust = EmbeddedTrust(keys=tuple(key.pem.decode() for key in trusted), keyless=config.keyless_signer)
    return Signers(tuple(given), identity, trust, development=False)


def _development(*, asked: bool) -> Signers:
    key = keys.development_key()
    reason = "" if asked else "relkit.toml has no [trust], so "
    console.warn(
        f"{reason}this is a development build, signed with {keys.development_key_path()}. "
        "Only `relkit verify --dev` accepts it, and it cannot be published."
    )
    return Signers((key,), None, EmbeddedTrust(keys=(key.public.pem.decode(),)), development=True)


def _require_listed(given: Sequence[keys.PrivateKey], trusted: Sequence[keys.PublicKey]) -> None:
    for key in given:
        if key.public not in trusted:
            listed = ", ".join(key.id for key in trusted) or "none"
            raise UsageError(
                f"[trust] does not list the signing key {key.public.id} (it lists {listed}); "
                "add its .pub file to trust.keys, or sign with another key"
            )
    if keys.development_key_path().exists() and keys.development_key().public in trusted:
        raise UsageError("trust.keys lists the development key; make a real one with `relkit keygen`")


def _identity(workspace: Workspace, revision: Revision) -> "Identity":
    from relkit.provenance.keyless_signing import find_identity

    return find_identity(workspace.config, version=revision.version, commit=revision.commit)
