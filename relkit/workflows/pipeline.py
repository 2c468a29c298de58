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
from relkit.config.ci import OWN_CHECKOUT
from relkit.config.document import Config
from relkit.config.load import Workspace
from relkit.config.location import CONFIG_NAME
from relkit.model.placeholders import fill
from relkit.model.targets import Target
from relkit.pins.parse.references import WORKFLOWS
from relkit.release.plan import TARGETLESS
from relkit.system.files import MIB, read_bytes
from relkit.system.urls import GITHUB

KINDS = ("release", "promote", "revert", "gate")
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

# These sign and verify, which `pack` does not, and they have no wheels for Intel Macs or Windows on Arm.
NOT_FOR_PACKING = ("cryptography", "rfc3161-client")

# For each system, the usual machine comes first.
_HOSTED_RUNNERS = {
    ("linux", "x64"): "ubuntu-24.04",
    ("linux", "arm64"): "ubuntu-24.04-arm",
    ("macos", "arm64"): "macos-15",
    ("macos", "x64"): "macos-15-intel",
    ("windows", "x64"): "windows-2025",
    ("windows", "arm64"): "windows-11-arm",
}
# Builds for Intel Macs and Windows on Arm are cross-compiled on these.
_PACKING_ARCH = {"macos": "arm64", "windows": "x64"}
_LFS_RULE = re.compile(rb"^[ \t]*[^#\s].*[ \t]filter=lfs(\s|$)", re.MULTILINE)
_RELEASE_OUTPUTS = ("version", "tag", "digest", "url", "channel")

Table = dict[str, Any]
Runner = str | tuple[str, ...]


def pinned(action: str) -> str:
    """Return the `uses` for one of the actions in PINS."""
    return f"{action}@{PINS[action]}"


@dataclass(frozen=True)
class PackJob:
    """The job that packs one target. The jobs of a matrix could set each other's outputs."""

    target: str
    triple: str
    runner: Runner
    setup: Sequence[Table]
    leaves_out: Sequence[str] = ()
    """The dependencies of relkit that it does not install."""

    @property
    def id(self) -> str:
        """Return the job's id, for which GitHub allows fewer characters than a target's name may have."""
        return f"pack-{re.sub('[^A-Za-z0-9_]', '-', self.target)}"

    @property
    def digest_variable(self) -> str:
        """Return the name under which the sealing job holds this pack's digest."""
        return self.id.upper().replace("-", "_")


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
        usual = {kind: f"{WORKFLOWS}/{self.prefix}{kind}.yml" for kind in KINDS}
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
        """Return the pattern of the tags that start a release."""
        return fill(self.config.project.tag_pattern, {"version": "[0-9]*"})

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
            return [PackJob(TARGETLESS, "", self.config.ci.runner, self.config.ci.setup)]
        return [self._pack_job(target) for target in self.config.targets]

    def _pack_job(self, target: Target) -> PackJob:
        own = self.config.settings_for(target.name)
        return PackJob(
            target.name,
            target.triple,
            runner=own.runner or self._usual_runner(target),
            setup=[*self.config.ci.setup, *own.setup],
            leaves_out=NOT_FOR_PACKING if own.runner else (),
        )

    def _usual_runner(self, target: Target) -> Runner:
        machine = (target.os, _PACKING_ARCH.get(target.os, target.arch))
        if self.config.ci.cross_compile or machine == ("linux", "x64"):
            return self.config.ci.runner
        return _HOSTED_RUNNERS.get(machine, self.config.ci.runner)

    @property
    def install_runners(self) -> list[str]:
        """List a hosted runner for each system on which one can install the release."""
        targets = (target for target in self.config.targets if self.config.recipe_for(target).binaries)
        shipped = {(target.os, target.arch) for target in targets}
        by_system: dict[str, str] = {}
        for (system, arch), runner in _HOSTED_RUNNERS.items():
            if (system, arch) in shipped:
                by_system.setdefault(system, runner)
        return list(by_system.values())

    @property
    def channels(self) -> tuple[str, ...]:
        """Return the names of the project's channels."""
        if self.config.channels:
            return self.config.channels.names
        return (LATEST,)

    @property
    def first_channel(self) -> str:
        """Return the channel that a new release goes to."""
        return self.config.ci.channel or LATEST

    @property
    def release_environment(self) -> str:
        """Return the environment that holds the signing key."""
        return self.config.ci.environment or f"{self.prefix}release"

    @property
    def token_environment(self) -> str | None:
        """Return the environment that holds the channel repository's token, and asks for no approval."""
        if self.config.channels:
            return f"{self.prefix}channels"
        return None

    def environment_for(self, channel: str) -> str | None:
        """Return the environment of a job that moves this channel."""
        return self.config.ci.approvals.get(channel, self.token_environment)

    @property
    def revert_environment(self) -> str | None:
        """Return the environment that guards the last channel, since a revert can move them all."""
        approvals = self.config.ci.approvals
        guarded = (approvals[name] for name in (LATEST, *reversed(self.channels)) if name in approvals)
        return next(guarded, self.token_environment)

    def user_jobs(self, stage: str, needs: Sequence[str], *, in_release: bool = True) -> dict[str, Table]:
        """Return by id the user's jobs for after `publish` or `promote`, whose outputs they get."""
        given = {"publish": self.config.ci.after_publish, "promote": self.config.ci.after_promote}[stage]
        jobs = {f"after-{stage}-{name}": self._complete(job, stage, needs) for name, job in given.items()}
        if in_release:
            return {job_id: _with_bound_downloads(job) for job_id, job in jobs.items()}
        return jobs

    def _complete(self, job: Mapping[str, Any], stage: str, needs: Sequence[str]) -> Table:
        defaults: Table = {"needs": [], "permissions": {"contents": "read"}}
        added: Table = {"needs": list(dict.fromkeys([*needs, *self._own_needs(job)]))}
        if "steps" in job:
            defaults["runs-on"] = self.config.ci.runner
            release = {name.upper(): f"${{{{ needs.{stage}.outputs.{name} }}}}" for name in _RELEASE_OUTPUTS}
            added["env"] = release | job.get("env", {})
        return defaults | dict(job) | added

    def _own_needs(self, job: Mapping[str, Any]) -> list[str]:
        """List the jobs that a user's job names. `pack` stands for the pack job of every target."""
        written = job.get("needs", [])
        if isinstance(written, str):
            written = [written]
        needs = [str(name) for name in written if name != "pack"]
        if "pack" in written:
            needs += [pack.id for pack in self.packs]
        return needs


def _with_bound_downloads(job: Table) -> Table:
    """Have a job take the artifact `release` by its id. Any job can give that name to other files."""
    steps = [_bound_download(step) for step in job.get("steps", [])]
    if steps == job.get("steps", []):
        return job
    return job | {"needs": list(dict.fromkeys([*job["needs"], "publish"])), "steps": steps}


def _bound_download(step: Table) -> Table:
    inputs = step.get("with")
    is_download = step.get("uses", "").lower().startswith("actions/download-artifact@")
    if not (is_download and isinstance(inputs, dict) and inputs.get("name") == "release"):
        return step
    if "run-id" in inputs or "repository" in inputs:
        return step
    # With no id, or in a version that knows none, the action would take every artifact of the run.
    by_id = {"artifact-ids": "${{ needs.publish.outputs.artifact || 'missing' }}"}
    others = {key: value for key, value in inputs.items() if key != "name"}
    return step | {"uses": pinned("actions/download-artifact"), "with": by_id | others}
