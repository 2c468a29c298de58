"""What the config means for the workflows, so that the templates only lay it out."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from relkit import git
from relkit.config.channels import LATEST
from relkit.config.ci import OWN_CHECKOUT
from relkit.config.document import Config
from relkit.config.load import Workspace
from relkit.config.location import CONFIG_NAME
from relkit.model.placeholders import fill
from relkit.system.urls import GITHUB
from relkit.workflows import runners

WORKFLOWS = ".github/workflows"
KINDS = ("release", "promote", "revert", "gate")

Table = dict[str, Any]


@dataclass(frozen=True)
class Pipeline:
    config: Config
    top: Path
    """The top of the repository."""
    folder: str
    """The project's, from there."""

    @classmethod
    def of(cls, workspace: Workspace) -> "Pipeline":
        root = workspace.root.resolve()
        top = git.work_tree(root) or root
        return cls(workspace.config, top, root.relative_to(top).as_posix())

    @property
    def config_path(self) -> str:
        return str(PurePosixPath(self.folder, CONFIG_NAME))

    @property
    def prefix(self) -> str:
        project, chosen = self.config.project, self.config.ci.prefix
        return chosen if chosen is not None else f"{project.name}-" if project.has_tag_prefix else ""

    @property
    def paths(self) -> dict[str, str]:
        """Each kind of workflow's file, from the top of the repository."""
        usual = {kind: f"{WORKFLOWS}/{self.prefix}{kind}.yml" for kind in KINDS}
        return usual | {"release": self.config.trust.workflow or usual["release"]}

    @property
    def source(self) -> Sequence[str] | None:
        """relkit's git URL and commit; None where the project is relkit itself."""
        source = self.config.ci.relkit_source or ""
        return None if source == OWN_CHECKOUT else source.rsplit("@", 1)

    @property
    def tag_filter(self) -> str:
        return fill(self.config.project.tag_pattern, {"version": "[0-9]*"})

    @property
    def attests(self) -> bool:
        """GitHub keeps attestations on github.com only."""
        return bool(self.config.trust.workflow) and self.config.project.home.server == GITHUB

    @property
    def packs(self) -> list[runners.PackJob]:
        return runners.pack_jobs(self.config)

    @property
    def install_runners(self) -> list[str]:
        return runners.install_runners(self.config)

    @property
    def has_own_runners(self) -> bool:
        return any(table.runner for table in self.config.target.values())

    @property
    def setup(self) -> list[Table]:
        own = [
            step | {"if": _both(f"matrix.target == '{target.name}'", step.get("if"))}
            for target in self.config.targets
            for step in self.config.settings_for(target.name).setup
        ]
        return [*self.config.ci.setup, *own]

    @property
    def channels(self) -> tuple[str, ...]:
        return self.config.channels.names if self.config.channels else (LATEST,)

    @property
    def release_environment(self) -> str:
        return self.config.ci.environment or f"{self.prefix}release"

    @property
    def token_environment(self) -> str | None:
        """Holds the channel repository's token, for the jobs that need no approval."""
        return f"{self.prefix}channels" if self.config.channels else None

    def environment_for(self, channel: str) -> str | None:
        return self.config.ci.approvals.get(channel, self.token_environment)

    @property
    def revert_environment(self) -> str | None:
        """A revert moves every channel on the bad version, so it asks those who guard the last one."""
        approvals = self.config.ci.approvals
        guarded = (approvals[name] for name in (LATEST, *reversed(self.channels)) if name in approvals)
        return next(guarded, self.token_environment)

    @property
    def first_channel(self) -> str:
        return self.config.ci.channel or LATEST

    def later_jobs(self, stage: str, needs: Sequence[str]) -> dict[str, Table]:
        """The user's jobs for after `publish` or `promote`, which learn of the release from that job."""
        given = self.config.ci.after_publish if stage == "publish" else self.config.ci.after_promote
        return {f"after-{stage}-{name}": self._later(job, stage, needs) for name, job in given.items()}

    def _later(self, job: Mapping[str, Any], stage: str, needs: Sequence[str]) -> Table:
        own_needs = job.get("needs", [])
        all_needs = [*needs, *([own_needs] if isinstance(own_needs, str) else own_needs)]
        usual: Table = {"needs": [], "permissions": {"contents": "read"}}
        added: Table = {"needs": list(dict.fromkeys(map(str, all_needs)))}
        if "steps" in job:
            runner = self.config.ci.runner
            usual["runs-on"] = runner if isinstance(runner, str) else list(runner)
            outputs = ("version", "tag", "digest", "url", "channel")
            release = {name.upper(): f"${{{{ needs.{stage}.outputs.{name} }}}}" for name in outputs}
            added["env"] = release | job.get("env", {})
        return usual | dict(job) | added


def _both(condition: str, own: object) -> str:
    if own is None:
        return condition
    written = str(own).lower() if isinstance(own, bool) else str(own).strip()
    return f"{condition} && ({written.removeprefix('${{').removesuffix('}}').strip()})"
