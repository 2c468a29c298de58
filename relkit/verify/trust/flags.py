"""From the trust flags of `relkit verify`, or the project in their absence, to a Trust."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from relkit.config.location import find_config
from relkit.model.repository import Repository, actions_issuer
from relkit.model.version import version_in_tag
from relkit.provenance.identity import IdentityPolicy
from relkit.system.errors import UsageError
from relkit.system.urls import GITHUB
from relkit.verify.evidence import read_trusted_keys
from relkit.verify.targets.target import VerifyTarget
from relkit.verify.trust.policy import WHAT_TO_PASS, Trust, development_trust, project_trust, repository_named

if TYPE_CHECKING:
    from relkit.config.document import Config
    from relkit.config.load import Workspace

_WORKFLOW = re.compile(r"(?P<server>(https?://)?[^/]+/)?[^/]+/[^/]+/\.github/workflows/[^@]+(@.+)?")


@dataclass(frozen=True)
class TrustFlags:
    """The flags as they were given."""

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
    checksums_only: bool = False
    offline: bool = False
    dev: bool = False

    @property
    def names_a_signer(self) -> bool:
        """Whether the flags say whom to trust, so that no project is asked."""
        return bool(self.key or self.repo or self.identity)

    @property
    def narrows_the_identity(self) -> bool:
        """Whether a flag is given that only a certificate can satisfy."""
        named = (self.signer_workflow, self.source_ref, self.source_digest, self.issuer)
        return any(named) or self.deny_self_hosted_runners


def resolve_trust(flags: TrustFlags, target: VerifyTarget) -> Trust:
    """Decide whom to trust for a target. Refuses a flag that could not be checked."""
    if flags.dev and flags.names_a_signer:
        raise UsageError("--dev trusts the development key alone; leave out --key, --repo and --identity")
    if flags.identity and flags.signer_workflow:
        raise UsageError("--identity and --signer-workflow both name the signer; pass one")

    if flags.checksums_only and (flags.narrows_the_identity or flags.predicate_type or flags.signature_only):
        raise UsageError("--checksums-only accepts a release that nobody signed; ask nothing of its signer")

    if flags.names_a_signer:
        trust = _named_trust(flags, target)
    elif flags.dev:
        trust = _development_trust(target)
    elif flags.checksums_only:
        trust = _trust_in_the_address(target) or Trust("--checksums-only")
    else:
        trust = _implied_trust(target)

    if trust.identity:
        trust = replace(trust, identity=_narrowed(trust.identity, flags))
    elif flags.narrows_the_identity:
        raise UsageError(
            "a workflow, ref, commit, runner or issuer is checked only with --repo or --identity"
        )
    return replace(
        trust,
        root=flags.trusted_root or trust.root,
        predicate_type=flags.predicate_type,
        checksums_only=flags.checksums_only,
        signature_only=flags.signature_only,
        offline=flags.offline,
    )


def refuse_trust_from_inside(files: Iterable[Path], target: VerifyTarget) -> None:
    """Refuse a config, key or root that came with the files under check."""
    for file in files:
        if target.holds(file):
            raise UsageError(
                f"{file} lies with the files in {Path(target.place).resolve()}, so it cannot vouch for them; "
                "pass --repo OWNER/REPO, or a key or root that you got some other way and keep elsewhere"
            )


def _named_trust(flags: TrustFlags, target: VerifyTarget) -> Trust:
    repository = _trusted_repository(flags, target)
    identity = None
    if repository or flags.identity:
        identity = _default_policy(repository, flags.identity)
    return Trust(
        origin=", ".join(["the command line", *map(str, flags.key)]),
        files=flags.key,
        keys=read_trusted_keys(flags.key),
        identity=identity,
    )


def _trusted_repository(flags: TrustFlags, target: VerifyTarget) -> Repository | None:
    """Return --repo, or else the repository in the target's address if the signer is to be a workflow."""
    if flags.repo:
        return repository_named(flags.repo)
    release = target.named_release()
    if release is None:
        return None
    repository, _tag = release
    if flags.identity:
        # A reusable workflow's identity is the same for every repository that calls it.
        is_workflow = flags.identity.lower().startswith(f"{repository.server}/")
    else:
        is_workflow = flags.narrows_the_identity
    if is_workflow:
        return repository
    return None


def _development_trust(target: VerifyTarget) -> Trust:
    """Trust the development key, for this folder's project unless its config came with the target."""
    config_path = find_config(Path())
    if config_path is None or target.holds(config_path):
        return development_trust()
    if workspace := _own_workspace():
        return development_trust(workspace.config.project)
    return development_trust()


def _implied_trust(target: VerifyTarget) -> Trust:
    """Use this folder's project or, for another project's release, the repository in its address."""
    if target.is_in_a_registry:
        raise UsageError(f"a registry cannot say whom to trust for {target.place}; {WHAT_TO_PASS}")
    workspace = None
    if config_path := find_config(Path()):
        refuse_trust_from_inside([config_path], target)
        workspace = _own_workspace()
    release = target.named_release()
    if workspace and (release is None or _is_own_release(workspace.config, *release)):
        return project_trust(workspace)
    if trust := _trust_in_the_address(target):
        return trust
    raise UsageError(f"there is no trust flag and no project here, so nobody is trusted; {WHAT_TO_PASS}")


def _trust_in_the_address(target: VerifyTarget) -> Trust | None:
    release = target.named_release()
    if release is None:
        return None
    repository, _tag = release
    return Trust("the release's address", identity=_default_policy(repository, None))


def _own_workspace() -> "Workspace | None":
    from relkit.config.load import load_settings, load_workspace  # Slow to import, and flags do without it.

    if not load_settings(Path()).project:
        return None
    return load_workspace(Path())


def _is_own_release(config: "Config", repository: Repository, tag: str | None) -> bool:
    """Tell whether [trust] applies to a release. In a monorepo, other projects' releases have other tags."""
    project = config.project
    if tag and project.has_tag_prefix and not version_in_tag(tag, project.tag_pattern):
        return False
    addresses = [home.url.lower() for home in (project.home, *project.former_homes)]
    return config.trust.is_set and repository.url.lower() in addresses


def _default_policy(repository: Repository | None, identity: str | None) -> IdentityPolicy:
    issuer = actions_issuer(_server_of(repository))
    return IdentityPolicy(issuer, issuer_is_default=True, repository=repository, identity=identity)


def _narrowed(policy: IdentityPolicy, flags: TrustFlags) -> IdentityPolicy:
    if flags.issuer:
        policy = replace(policy, issuer=flags.issuer, issuer_is_default=False)
    if flags.signer_workflow:
        policy = replace(policy, signer_workflow=_workflow_address(flags.signer_workflow, policy.repository))
    return replace(
        policy,
        ref=flags.source_ref or policy.ref,
        commit=flags.source_digest,
        deny_self_hosted=flags.deny_self_hosted_runners,
    )


def _workflow_address(workflow: str, repository: Repository | None) -> str:
    match = _WORKFLOW.fullmatch(workflow)
    if not match:
        raise UsageError("--signer-workflow should be [HOST/]OWNER/REPO/.github/workflows/FILE[@REF]")
    if not match["server"]:
        return f"{_server_of(repository)}/{workflow}"
    if "://" in workflow:
        return workflow
    return f"https://{workflow}"


def _server_of(repository: Repository | None) -> str:
    if repository is None:
        return GITHUB
    return repository.server
