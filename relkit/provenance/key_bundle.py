"""Provenance that is signed by a key: no certificate, and no log."""

import hashlib
import json
from base64 import b64encode
from collections.abc import Mapping

from relkit.model.manifest import Commit, Manifest, Record, VersionText
from relkit.model.validation import validate
from relkit.provenance.keys import PrivateKey, PublicKey
from relkit.provenance.statement import PAYLOAD_TYPE, Statement, signed_bytes, slsa_statement

BUILD_TYPE = "urn:relkit:buildtype:seal:v1"


class Sealed(Record):
    """Which release was sealed: the parameters of BUILD_TYPE. A change here needs a new build type."""

    name: str
    version: VersionText
    tag: str
    repository: str
    commit: Commit
    development: bool
    dirty: bool

    @classmethod
    def of(cls, manifest: Manifest) -> "Sealed":
        """Take these fields from a manifest."""
        return cls(**{name: getattr(manifest, name) for name in cls.model_fields})

    @classmethod
    def stated_in(cls, statement: Statement, source: str) -> "Sealed | None":
        """Read the release that a statement names, or return None if it is of another build type."""
        if statement.says("buildDefinition", "buildType") != BUILD_TYPE:
            return None
        parameters = statement.says("buildDefinition", "externalParameters")
        return validate(cls, parameters, f"the provenance in {source}")


def key_statement(subjects: Mapping[str, str], manifest: Manifest) -> bytes:
    """Write the statement that a key signs.

    It follows from SHA256SUMS and release.json alone, so whoever trusts those can write it again.
    """
    source = {"uri": f"git+{manifest.repository}", "digest": {"gitCommit": manifest.commit}}
    definition = {
        "buildType": BUILD_TYPE,
        "externalParameters": Sealed.of(manifest).model_dump(),
        "resolvedDependencies": [source],
    }
    builder = {"id": "urn:relkit:builder:key-holder"}
    return slsa_statement(subjects, {"buildDefinition": definition, "runDetails": {"builder": builder}})


def attest_with_key(subjects: Mapping[str, str], manifest: Manifest, key: PrivateKey) -> bytes:
    """Sign a Sigstore bundle for these SHA-256 digests by file name."""
    statement = key_statement(subjects, manifest)
    bundle = {
        "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
        "verificationMaterial": {"publicKey": {"hint": _key_hint(key.public)}},
        "dsseEnvelope": {
            "payload": b64encode(statement).decode(),
            "payloadType": PAYLOAD_TYPE,
            "signatures": [{"sig": b64encode(key.sign(signed_bytes(statement))).decode()}],
        },
    }
    return json.dumps(bundle).encode() + b"\n"


def _key_hint(key: PublicKey) -> str:
    return b64encode(hashlib.sha256(key.der).digest()).decode()
