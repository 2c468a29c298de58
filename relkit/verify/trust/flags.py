"""From the trust flags of `relkit verify`, or the project in their absence, to a Trust."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from relkit.config.document import Config
from relkit.config.load import load_settings, load_workspace
from relkit.config.location import find_config
from relkit.model.repository import Repository, actions_issuer
from relkit.model.version import version_in_tag
from relkit.provenance.identity import IdentityPolicy
from relkit.provenance.keys import PublicKey
from relkit.provenance.statement import SLSA_V1
from relkit.system.errors import UsageError
from relkit.system.urls import GITHUB
from relkit.verify.targets import Local, OnGitHub, Target, repository_named
from relkit.verify.trust.policy import (
    WHAT_TO_PASS,
    Trust,
    development_trust,
    lies_in,
    project_trust,
    refuse_from_inside,
)

_WORKFLOW = re.compile(r"(?P<server>(https?://)?[^/]+/)?[^/]+/[^/]+/\.github/workflows/[^@]+(@.+)?")


@dataclass(frozen=True)
class TrustFlags:
    key: tuple[Path, ...] = ()
    repo: str | None = None
    signer_workflow: str | None = None
    source_ref: str | None = None
    source_digest: str | None = None
    deny_self_hosted_runners: bool = False
    identity: str | None = None
    issuer: str | None = None
    trusted_root: Path | None = None
    predicate_type: str | None = None
    signature_only: bool = False
    offline: bool = False
    dev: bool = False

    @property
    def narrows_the_identity(self) -> bool:
        named = (self.signer_workflow, self.source_ref, self.source_digest, self.issuer)
        return any(named) or self.deny_self_hosted_runners


def resolve_trust(flags: TrustFlags, target: Target) -> Trust:
    if flags.dev and (flags.key or flags.repo or flags.identity):
        raise UsageError("--dev trusts the development key alone; leave out --key, --repo and --identity")
    if flags.identity and flags.signer_workflow:
        raise UsageError("--identity and --signer-workflow both name the signer; pass one")
    trust = _named(flags, target) if flags.key or flags.repo or flags.identity else _implied(flags, target)
    if trust.identity is None and flags.narrows_the_identity:
        raise UsageError(
            "a workflow, ref, commit, runner or issuer is checked only with --repo or --identity"
        )
    return replace(
        trust,
        identity=_narrowed(trust.identity, flags) if trust.identity else None,
        root=flags.trusted_root or trust.root,
        predicate_type=flags.predicate_type or SLSA_V1,
        signature_only=flags.signature_only,
        offline=flags.offline,
    )


def _named(flags: TrustFlags, target: Target) -> Trust:
    repository = repository_named(flags.repo) if flags.repo else _repository_in_the_address(flags, target)
    return Trust(
        origin=", ".join(["the command line", *map(str, flags.key)]),
        files=flags.key,
        keys=tuple(map(PublicKey.read, flags.key)),
        identity=_policy(repository, flags.identity) if repository or flags.identity else None,
    )


def _repository_in_the_address(flags: TrustFlags, target: Target) -> Repository | None:
    """It stands for --repo, unless the signer is a key alone, or no workflow."""
    if not isinstance(target, OnGitHub):
        return None
    if flags.identity:
        # A reusable workflow's identity is the same for every repository that calls it.
        return (
            target.repository if flags.identity.lower().startswith(f"{target.repository.server}/") else None
        )
    return target.repository if flags.narrows_the_identity else None


def _implied(flags: TrustFlags, target: Target) -> Trust:
    path = find_config(Path())
    if path and isinstance(target, Local):
        is_whole = target.chosen is None
        if flags.dev and lies_in(path, target.folder, at_any_depth=is_whole):
            return development_trust()
        refuse_from_inside([path], target.folder, at_any_depth=is_whole)
    workspace = load_workspace(Path()) if path and load_settings(Path()).project else None
    if flags.dev:
        return development_trust(workspace.config.project if workspace else None)
    if isinstance(target, OnGitHub) and not (workspace and _speaks_for(workspace.config, target)):
        return Trust("the release's address", identity=_policy(target.repository, None))
    if workspace is None:
        raise UsageError(f"there is no trust flag and no project here, so nobody is trusted; {WHAT_TO_PASS}")
    return project_trust(workspace)


def _speaks_for(config: Config, target: OnGitHub) -> bool:
    """In a monorepo, other projects' releases have other tags."""
    project = config.project
    if target.tag and project.has_tag_prefix and not version_in_tag(target.tag, project.tag_pattern):
        return False
    return config.trust.is_set and target.repository.url.lower() == project.repository.lower()


def _policy(repository: Repository | None, identity: str | None) -> IdentityPolicy:
    issuer = actions_issuer(repository.server if repository else GITHUB)
    return IdentityPolicy(issuer, issuer_is_default=True, repository=repository, identity=identity)


def _narrowed(policy: IdentityPolicy, flags: TrustFlags) -> IdentityPolicy:
    workflow = flags.signer_workflow and _workflow_address(flags.signer_workflow, policy.repository)
    return replace(
        policy,
        issuer=flags.issuer or policy.issuer,
        issuer_is_default=policy.issuer_is_default and not flags.issuer,
        signer_workflow=workflow or policy.signer_workflow,
        ref=flags.source_ref or policy.ref,
        commit=flags.source_digest,
        deny_self_hosted=flags.deny_self_hosted_runners,
    )


def _workflow_address(workflow: str, repository: Repository | None) -> str:
    match = _WORKFLOW.fullmatch(workflow)
    if not match:
        raise UsageError("--signer-workflow should be [HOST/]OWNER/REPO/.github/workflows/FILE[@REF]")
    if match["server"]:
        return workflow if "://" in workflow else f"https://{workflow}"
    return f"{repository.server if repository else GITHUB}/{workflow}"
