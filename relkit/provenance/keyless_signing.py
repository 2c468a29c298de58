"""Provenance signed through Sigstore, as the GitHub Actions workflow that is running."""

import logging
import os
from base64 import urlsafe_b64decode
from collections.abc import Mapping
from typing import TYPE_CHECKING

from pydantic import BaseModel, ConfigDict

from relkit.config.document import Config
from relkit.model.manifest import KeylessSigner
from relkit.model.placeholders import fill
from relkit.model.validation import validate
from relkit.model.version import Version
from relkit.provenance import instance
from relkit.provenance.statement import slsa_statement
from relkit.system.actions import home_server
from relkit.system.errors import IncompleteError, InputError, RelkitError, UsageError
from relkit.system.files import MIB, read_bytes
from relkit.system.job_identity import fetch_identity_token, has_identity
from relkit.system.parsing import decode_unicode, parse_json
from relkit.system.retry import retry
from relkit.system.urls import is_secure

if TYPE_CHECKING:
    from sigstore.models import ClientTrustConfig

CLIENT_CONFIG_LIMIT = 4 * MIB
# sigstore tries each request three times. A second round covers what it does not: a lost timestamp,
# and a log that took an entry but whose reply was lost.
_ROUNDS = 2


class Identity(BaseModel):
    """What the job's token claims, and Fulcio will certify. It holds no secret."""

    model_config = ConfigDict(frozen=True, defer_build=True)

    server: str
    iss: str
    repository: str
    """OWNER/REPO"""
    repository_id: str
    repository_owner_id: str
    repository_visibility: str = "not known to be public"
    workflow_ref: str
    job_workflow_ref: str
    ref: str
    sha: str
    event_name: str
    runner_environment: str
    run_id: str
    run_attempt: str

    @property
    def workflow(self) -> str:
        """The path of the workflow that started the run."""
        return self.workflow_ref.removeprefix(f"{self.repository}/").partition("@")[0]

    @property
    def commit(self) -> str:
        """The commit that the run is on."""
        return self.sha


def find_identity(config: Config, *, version: Version, commit: str) -> Identity:
    """Return this job's identity, if `[trust]` would accept it for this release. Writes to no log."""
    signer = config.keyless_signer
    if signer is None:
        raise UsageError("keyless signing needs workflow under [trust]")
    identity = _claims(_fetch_token())
    _require_trusted(identity, config, signer, version=version, commit=commit)
    if identity.repository_visibility != "public" and not config.trust.public_log:
        raise UsageError(
            f"{identity.repository} is {identity.repository_visibility}, and keyless signing writes its "
            "name, workflow and commit to a public log for good. Under [trust], remove workflow and sign "
            "with keys alone, or set public-log = true"
        )
    return identity


def _require_trusted(
    identity: Identity, config: Config, signer: KeylessSigner, *, version: Version, commit: str
) -> None:
    home = config.project.home
    ref = fill(signer.ref, {"version": str(version), "tag": config.project.tag_for(version)})
    signing_workflow = identity.job_workflow_ref.partition("@")[0]
    wanted_and_found = {
        "issuer": (signer.issuer, identity.iss),
        "repository": (home.url.lower(), f"{identity.server}/{identity.repository}".lower()),
        "workflow": (f"{identity.repository}/{signer.workflow}", signing_workflow),
        "ref": (ref, identity.ref),
        "commit": (commit, identity.commit),
    }
    wrong = [
        f"  {what}: expected {wanted}, but this job has {found}"
        for what, (wanted, found) in wanted_and_found.items()
        if wanted != found
    ]
    if wrong:
        advice = (
            "Run the release from that workflow and ref, or correct relkit.toml. For a trial, pass --dev."
        )
        raise UsageError("\n".join(["[trust] would not accept this job's signature:", *wrong, advice]))


def signing_root() -> bytes:
    """Return the trusted root of the Sigstore that signs, as one line of JSON."""
    from relkit.provenance.roots import model_of

    root = model_of(retry(_client_config).trusted_root)
    return root.to_json().encode() + b"\n"


def attest_keyless(subjects: Mapping[str, str], identity: Identity) -> bytes:
    """Sign and verify a bundle with GitHub's own form of provenance, for SHA-256 digests by name."""
    statement = slsa_statement(subjects, _predicate(identity))
    # Its warnings would go to stderr unscrubbed; what they warn of fails the check after signing.
    logging.getLogger("sigstore").setLevel(logging.ERROR)

    def attempt() -> bytes:
        try:
            return _sign(statement, identity)
        except RelkitError:
            raise
        except Exception as error:  # sigstore lets those of urllib3, TUF and pydantic through.
            cause = str(error) or str(error.__cause__ or type(error).__name__)
            message = f"Sigstore could not sign: {cause}\nRun this again later."
            raise IncompleteError(message, is_transient=True) from error

    return retry(attempt, attempts=_ROUNDS)


def _sign(statement: bytes, identity: Identity) -> bytes:
    from sigstore.dsse import Statement
    from sigstore.models import Bundle
    from sigstore.oidc import IdentityToken
    from sigstore.sign import SigningContext
    from sigstore.verify import Verifier, policy

    services = _client_config()
    _prefer_rekor_v1(services)
    # A new token, since one lasts only minutes.
    token = _fetch_token()
    if _claims(token) != identity:
        raise IncompleteError("this job's identity changed while it was sealing; run it again")

    def sign() -> Bundle:
        with SigningContext.from_trust_config(services).signer(IdentityToken(token)) as signer:
            return signer.sign_dsse(Statement(statement))

    bundle = instance.call_signing_services(sign)
    signed_by = policy.Identity(
        identity=f"{identity.server}/{identity.job_workflow_ref}", issuer=identity.iss
    )
    Verifier(trusted_root=services.trusted_root).verify_dsse(bundle, signed_by)
    return f"{bundle.to_json()}\n".encode()


def _client_config() -> "ClientTrustConfig":
    from sigstore.errors import Error
    from sigstore.models import ClientTrustConfig

    path = instance.private_config_path()
    if path is None:
        return instance.fetch_public_config()
    text = decode_unicode(read_bytes(path, CLIENT_CONFIG_LIMIT), str(path))
    try:
        services = ClientTrustConfig.from_json(text)
        fulcio = services.signing_config.get_fulcio().url
    except (ValueError, Error) as error:
        raise InputError(
            f"{path} ({instance.CONFIG_VARIABLE}) is not a client trust config: {error}"
        ) from error
    if not is_secure(fulcio):
        raise InputError(f"{path}: the identity token would go to {fulcio}, which is not HTTPS")
    return services


def _prefer_rekor_v1(services: "ClientTrustConfig") -> None:
    """Choose a Rekor v1 log while one is in service: older verifiers cannot read an entry of v2."""
    from sigstore.errors import Error

    services.force_tlog_version = 1
    try:
        services.signing_config.get_tlogs()
    except (Error, ValueError):
        services.force_tlog_version = None


def _fetch_token() -> str:
    """Ask Actions alone for a token: sigstore's own search would also ask cloud metadata servers."""
    if os.environ.get("GITHUB_ACTIONS") != "true":
        raise UsageError(
            "[trust] asks for keyless provenance, which only a GitHub Actions job with `id-token: write` "
            "can sign. For a trial release on this machine, pass --dev"
        )
    if not has_identity():
        raise UsageError(
            "this job has no identity to sign with: add `id-token: write` to its permissions "
            "(a fork's pull request never gets it), or pass --dev for a trial release"
        )
    return fetch_identity_token("sigstore")


def _claims(token: str) -> Identity:
    source = "this job's identity token"
    try:
        _header, payload, _signature = token.split(".")
        claims = {**parse_json(urlsafe_b64decode(f"{payload}=="), source), "server": home_server()}
        return validate(Identity, claims, source)
    except (ValueError, TypeError, InputError) as error:
        raise IncompleteError(f"GitHub Actions gave a token that relkit cannot read: {error}") from error


def _predicate(identity: Identity) -> dict[str, object]:
    repository = f"{identity.server}/{identity.repository}"
    internal = {"event_name", "repository_id", "repository_owner_id", "runner_environment"}
    run = f"{repository}/actions/runs/{identity.run_id}/attempts/{identity.run_attempt}"
    return {
        "buildDefinition": {
            "buildType": "https://actions.github.io/buildtypes/workflow/v1",
            "externalParameters": {
                "workflow": {"ref": identity.ref, "repository": repository, "path": identity.workflow}
            },
            "internalParameters": {"github": identity.model_dump(include=internal)},
            "resolvedDependencies": [
                {"uri": f"git+{repository}@{identity.ref}", "digest": {"gitCommit": identity.commit}}
            ],
        },
        "runDetails": {
            "builder": {"id": f"{identity.server}/{identity.job_workflow_ref}"},
            "metadata": {"invocationId": run},
        },
    }
