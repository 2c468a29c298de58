"""From the trust flags of `relkit verify`, or the project in their absence, to a Trust."""

import re
from dataclasses import dataclass, replace
from pathlib import Path

from relkit.model.config.load import find_config, load_settings, load_workspace
from relkit.model.config.project import Project
from relkit.model.repository import GITHUB, GITHUB_ISSUER, Repository
from relkit.model.version import version_in_tag
from relkit.provenance.identity import IdentityPolicy
from relkit.provenance.keys import PublicKey
from relkit.provenance.statement import SLSA_V1
from relkit.system.errors import UsageError
from relkit.verify.targets import Local, OnGitHub, Target, repository_named
from relkit.verify.trust import (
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
    def concern_a_release(self) -> bool:
        return self != TrustFlags(offline=self.offline)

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
    repository = repository_named(flags.repo) if flags.repo else None
    if isinstance(target, OnGitHub) and not repository:
        # A reusable workflow's identity is the same for every repository that calls it.
        is_workflow = (flags.identity or "").lower().startswith(f"{target.repository.server}/")
        repository = (
            target.repository if is_workflow or (flags.narrows_the_identity and not flags.identity) else None
        )
    return Trust(
        origin=", ".join(["the command line", *map(str, flags.key)]),
        files=flags.key,
        keys=tuple(map(PublicKey.read, flags.key)),
        identity=_policy(repository, flags.identity) if repository or flags.identity else None,
    )


def _implied(flags: TrustFlags, target: Target) -> Trust:
    path = find_config(Path())
    if path and isinstance(target, Local):
        is_whole = target.chosen is None
        if flags.dev and lies_in(path, target.folder, at_any_depth=is_whole):
            return development_trust()
        refuse_from_inside([path], target.folder, at_any_depth=is_whole)
    workspace = load_workspace(Path()) if path and load_settings(Path()).project else None
    if flags.dev:
        return project_trust(workspace, dev=True) if workspace else development_trust()
    if isinstance(target, OnGitHub) and not (
        workspace and workspace.config.trust.is_set and _is_own(target, workspace.config.project)
    ):
        return Trust("the release's address", identity=_policy(target.repository, None))
    if workspace is None:
        raise UsageError(
            f"nobody is trusted, since there is no trust flag and no project here; {WHAT_TO_PASS}"
        )
    return project_trust(workspace)


def _is_own(target: OnGitHub, project: Project) -> bool:
    """In a monorepo, other projects' releases have other tags."""
    has_own_tag = target.tag is None or version_in_tag(target.tag, project.tag_pattern) is not None
    return target.repository.url.lower() == project.repository.lower() and (
        has_own_tag or not project.has_tag_prefix
    )


def _policy(repository: Repository | None, identity: str | None) -> IdentityPolicy:
    server = repository.server if repository else GITHUB
    issuer = GITHUB_ISSUER if server == GITHUB else f"{server}/_services/token"
    return IdentityPolicy(issuer, issuer_is_default=True, repository=repository, identity=identity)


def _narrowed(policy: IdentityPolicy, flags: TrustFlags) -> IdentityPolicy:
    workflow = flags.signer_workflow
    return replace(
        policy,
        issuer=flags.issuer or policy.issuer,
        issuer_is_default=policy.issuer_is_default and not flags.issuer,
        signer_workflow=_workflow_address(workflow, policy.repository)
        if workflow
        else policy.signer_workflow,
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
