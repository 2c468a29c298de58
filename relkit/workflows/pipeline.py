"""What the config means for the workflows, so that the templates only lay it out."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from relkit import git
from relkit.config.channels import LATEST
from relkit.config.ci import OWN_CHECKOUT, Runner
from relkit.config.codesign import CodeSigner
from relkit.config.document import Config
from relkit.config.load import Workspace
from relkit.config.location import CONFIG_NAME
from relkit.model.placeholders import fill
from relkit.model.targets import Target, find_target
from relkit.pins.parse.references import WORKFLOWS
from relkit.release.plan import TARGETLESS
from relkit.system.files import MIB, read_bytes
from relkit.system.urls import GITHUB
from relkit.workflows import runners

ATTRIBUTES_LIMIT = 16 * MIB

# Each commit is the one that the action's own tag names.
PINS = {
    "actions/attest": "1e69f48acb82d1966a394da916b4c1698aa569d6 # v4.2.2",
    "actions/checkout": "3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1",
    "actions/download-artifact": "3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1",
    "actions/setup-go": "b7ad1dad31e06c5925ef5d2fc7ad053ef454303e # v7.0.0",
    "actions/setup-node": "820762786026740c76f36085b0efc47a31fe5020 # v7.0.0",
    "actions/setup-python": "5fda3b95a4ea91299a34e894583c3862153e4b97 # v7.0.0",
    "actions/upload-artifact": "bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0",
}

# These only sign and verify, and they have no wheels for Intel Macs or Windows on Arm.
NOT_FOR_PACKING = ("cryptography", "rfc3161-client")

_IDENTITY_VARIABLES = ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "ACTIONS_ID_TOKEN_REQUEST_URL")
_LFS_RULE = re.compile(rb"^[ \t]*[^#\s].*[ \t]filter=lfs(\s|$)", re.MULTILINE)
_NAMED_SECRET = re.compile(r"\bsecrets\.(\w+)", re.IGNORECASE)

Table = dict[str, Any]


def pinned(action: str) -> str:
    """Return the `uses` for one of the actions in PINS."""
    return f"{action}@{PINS[action]}"


def may_get_identity(job: Mapping[str, Any]) -> bool:
    """Tell whether a job's permissions let it ask for an OIDC token."""
    granted = []
    for permissions in _values_at(job, "permissions"):
        if isinstance(permissions, dict):
            granted += _values_at(permissions, "id-token")
        else:
            granted.append(permissions)
    return any(str(level).strip().lower() in ("write", "write-all") for level in granted)


def _values_at(table: Mapping[str, Any], key: str) -> list[Any]:
    return [value for name, value in table.items() if name.lower() == key]


@dataclass(frozen=True)
class PackJob:
    """The job that packs one target. The jobs of a matrix could set each other's outputs."""

    target: str
    triple: str
    runner: Runner
    own_setup: Sequence[Table] = ()
    """The target's steps, which follow those of `ci.setup`."""

    @property
    def id(self) -> str:
        """Return the job's id, for which GitHub allows fewer characters than a target's name may have."""
        return f"pack-{re.sub('[^A-Za-z0-9_]', '-', self.target)}"

    @property
    def digest_variable(self) -> str:
        """Return the name under which the sealing job holds this pack's digest."""
        return self.id.upper().replace("-", "_")


@dataclass(frozen=True)
class CodesignJob:
    """The job that signs the programs of one system."""

    system: str
    signer: CodeSigner
    packs: Sequence[PackJob]
    runner: Runner
    environment: str | None
    has_own_workflow: bool
    """An identity in the release's own workflow could sign a release; a reusable workflow has another."""

    @property
    def id(self) -> str:
        """Return the job's id, which also names its artifact and its workflow."""
        return f"codesign-{self.system}"

    @property
    def needs_identity(self) -> bool:
        """Tell whether the vendor is reached with an OIDC token."""
        return _needs_identity(self.signer)

    @property
    def secrets(self) -> list[str]:
        """List the stored secrets that the signing command gets."""
        return [name for name in self.signer.secrets if name.upper() not in _IDENTITY_VARIABLES]

    @property
    def passed_secrets(self) -> list[str]:
        """List the secrets that its own workflow must be handed: those of its set-up steps too."""
        names = (name.upper() for name in (*self.secrets, *_NAMED_SECRET.findall(str(self.signer.setup))))
        return [name for name in dict.fromkeys(names) if name != "GITHUB_TOKEN"]


def _needs_identity(signer: CodeSigner) -> bool:
    return any(name.upper() in _IDENTITY_VARIABLES for name in signer.secrets)


@dataclass(frozen=True)
class Pipeline:
    """A project's config, and its place in its repository."""

    config: Config
    top: Path
    """The top of the repository."""
    folder: str
    """The project's, from there."""

    @classmethod
    def of(cls, workspace: Workspace) -> "Pipeline":
        """Return the pipeline of a project on disk."""
        root = workspace.root.resolve()
        top = git.work_tree(root) or root
        return cls(workspace.config, top, root.relative_to(top).as_posix())

    # ---- The files, and what starts them

    @property
    def config_path(self) -> str:
        """Return the path of relkit.toml, from the top of the repository."""
        return str(PurePosixPath(self.folder, CONFIG_NAME))

    @property
    def prefix(self) -> str:
        """Return what the names of the workflows and environments start with."""
        if self.config.ci.prefix is not None:
            return self.config.ci.prefix
        if self.config.project.has_tag_prefix:
            return f"{self.config.project.name}-"
        return ""

    @property
    def paths(self) -> dict[str, str]:
        """Return the file of each kind of workflow, from the top of the repository."""
        kinds = ["release", "promote", "revert", "gate"]
        kinds += [job.id for job in self.codesign_jobs if job.has_own_workflow]
        if self.config.ci.nightly:
            kinds.append("nightly")
        usual = {kind: f"{WORKFLOWS}/{self.prefix}{kind}.yml" for kind in kinds}
        return usual | {"release": self.config.trust.workflow or usual["release"]}

    @property
    def source(self) -> Sequence[str] | None:
        """Return relkit's git URL and commit, or None where the project is relkit itself."""
        source = self.config.ci.relkit_source or ""
        if source == OWN_CHECKOUT:
            return None
        return source.rsplit("@", 1)

    @property
    def tag_filter(self) -> str:
        """Return the glob of the release tags."""
        return fill(self.config.project.tag_pattern, {"version": "[0-9]*"})

    @property
    def floating_tags(self) -> list[str]:
        """List the globs of the tags that only follow releases, such as v1. A longer number is a date."""
        return [fill(self.config.project.tag_pattern, {"version": "[0-9]" * digits}) for digits in (1, 2, 3)]

    @property
    def publishes_if(self) -> str:
        """Return the condition under which the release workflow publishes. Any other run is a rehearsal."""
        if self.config.ci.nightly:
            return "github.event_name == 'push' || (inputs.publish && github.ref_type == 'tag')"
        return "github.event_name == 'push'"

    # ---- The gate

    @property
    def releasing_workflows(self) -> list[str]:
        """List the workflows that a release runs, other than by a call, from the top of the repository."""
        if self.hands_over:
            return [self.paths["release"], self.paths["promote"]]
        return [self.paths["release"]]

    @property
    def audits_before_build(self) -> bool:
        """Tell whether lockfiles show what ships. In Go only the binary does, so only its SBOM is audited."""
        is_go = any((self.top / self.folder / name).is_file() for name in ("go.mod", "go.work"))
        return self.config.ci.audit and not is_go

    # ---- The jobs that make and try a release

    @property
    def attests(self) -> bool:
        """Tell whether releases are registered with GitHub's attestations, which only github.com keeps."""
        return bool(self.config.trust.workflow) and self.config.project.home.server == GITHUB

    @cached_property
    def uses_lfs(self) -> bool:
        """Tell whether a .gitattributes of the repository hands files to Git LFS."""
        names = (
            name for name in git.unignored_files(self.top) if posixpath.basename(name) == ".gitattributes"
        )
        # git follows no link to such a file.
        paths = (self.top / name for name in names if not (self.top / name).is_symlink())
        return any(_LFS_RULE.search(read_bytes(path, ATTRIBUTES_LIMIT)) for path in paths)

    @property
    def packs(self) -> list[PackJob]:
        """List a job for each target, or the one job of a project that has none."""
        if not self.config.targets:
            return [PackJob(TARGETLESS, "", self.config.ci.runner)]
        return [self._pack_job(target) for target in self.config.targets]

    def _pack_job(self, target: Target) -> PackJob:
        own = self.config.settings_for(target.name)
        runner = own.runner or runners.packing_runner(target, self.config.ci)
        return PackJob(target.name, target.triple, runner, own.setup)

    @property
    def _targets_with_programs(self) -> list[Target]:
        return [target for target in self.config.targets if self.config.recipe_for(target).binaries]

    @cached_property
    def codesign_jobs(self) -> list[CodesignJob]:
        """List a job for each system that has programs and a signer."""
        jobs = []
        targets = self._targets_with_programs
        for system in dict.fromkeys(target.os for target in targets):
            if signer := self.config.codesign.for_os(system):
                job = CodesignJob(
                    system,
                    signer,
                    packs=[self._pack_job(target) for target in targets if target.os == system],
                    runner=signer.runner or runners.signing_runner(system, self.config.ci),
                    environment=signer.environment or self._environment("codesign"),
                    has_own_workflow=bool(self.config.trust.workflow) and _needs_identity(signer),
                )
                jobs.append(job)
        return jobs

    def digest_to_seal(self, pack: PackJob) -> str:
        """Return the output that holds a pack's digest: that of the last job to change the pack."""
        for job in self.codesign_jobs:
            if pack in job.packs:
                return f"needs.{job.id}.outputs.{pack.id}"
        return f"needs.{pack.id}.outputs.digest"

    @property
    def install_runners(self) -> Sequence[Runner]:
        """List the runners on which the release is installed."""
        chosen = self.config.ci.install.runners
        if chosen is not None and self._targets_with_programs:
            return chosen
        return runners.installing_runners(self._targets_with_programs)

    @property
    def unstarted_targets(self) -> list[str]:
        """List, by relkit's names, the targets whose programs the install job does not start."""
        targets = (find_target(spelling, self.config.targets) for spelling in self.config.ci.install.skip)
        return [target.name for target in targets if target]

    @property
    def may_lack_wheels(self) -> bool:
        """Tell whether a job may run on a machine that has no wheels for NOT_FOR_PACKING."""
        used = [job.runner for job in self.packs] + [job.runner for job in self.codesign_jobs]
        return not {*used, *self.install_runners} <= {*runners.WITH_ALL_WHEELS, self.config.ci.runner}

    # ---- Channels and stores

    @property
    def channels(self) -> tuple[str, ...]:
        """Return the names of the project's channels."""
        if self.config.channels:
            return self.config.channels.names
        return (LATEST,)

    @property
    def first_channels(self) -> list[str]:
        """List the channels that a new release can go to."""
        ci = self.config.ci
        if ci.nightly:
            return [ci.channel or LATEST, ci.nightly.channel]
        return [ci.channel or LATEST]

    @property
    def uses_trusted_publishing(self) -> bool:
        """Tell whether a store takes a job's identity in place of a token."""
        npm, pypi = self.config.packages.npm, self.config.packages.pypi
        return bool(pypi) or bool(npm and not npm.registry)

    @property
    def hands_over(self) -> bool:
        """Tell whether the release workflow has the promote workflow move the channel.

        An identity in the release's own workflow could sign a release. A reusable workflow will not do,
        since npm and crates.io look at the one that started the run, and npm trusts only one.
        """
        later_jobs = (job for job in self.config.ci.after_promote.values() if "steps" in job)
        could_sign = bool(self.config.trust.workflow) and any(map(may_get_identity, later_jobs))
        return self.uses_trusted_publishing or could_sign

    @property
    def pushes_to_ghcr(self) -> bool:
        """Tell whether the image goes to GitHub's own registry, which takes a job's token."""
        image = self.config.packages.image
        return image is not None and image.name.startswith("ghcr.io/")

    @property
    def store_secrets(self) -> list[str]:
        """List the stored secrets that a job which moves a channel passes on for the stores."""
        packages, names = self.config.packages, []
        if packages.npm:
            names.append("RELKIT_NPM_TOKEN")
        if packages.pypi:
            names.append("RELKIT_PYPI_TOKEN")
        if packages.image and not self.pushes_to_ghcr:
            names += ["RELKIT_REGISTRY_USER", "RELKIT_REGISTRY_TOKEN"]
        return names

    # ---- Environments. Each is None where the repository's plan has none.

    def _environment(self, name: str) -> str | None:
        if not self.config.ci.environments:
            return None
        return f"{self.prefix}{name}"

    @property
    def release_environment(self) -> str | None:
        """Return the environment that holds the signing key."""
        return self.config.ci.environment or self._environment("release")

    @property
    def token_environment(self) -> str | None:
        """Return the environment that holds the tokens of channels and stores, and asks for no approval."""
        if self.config.channels or self.store_secrets:
            return self._environment("channels")
        return None

    @property
    def nightly_environment(self) -> str | None:
        """Return the environment that may hold a token for making the nightly's tag."""
        if self.config.ci.nightly:
            return self._environment("nightly")
        return None

    @property
    def revert_approval(self) -> str | None:
        """Return the environment that guards the last channel, since a revert can move them all."""
        approvals = self.config.ci.approvals
        guarded = (approvals[name] for name in (LATEST, *reversed(self.channels)) if name in approvals)
        return next(guarded, None)

    @property
    def approves_apart(self) -> bool:
        """Tell whether an approval is a job of its own. A store trusts only one environment."""
        return self.uses_trusted_publishing and bool(self.config.ci.approvals)
