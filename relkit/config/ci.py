"""[ci]"""

import json
import re
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, model_validator

from relkit.config.channels import ChannelName
from relkit.config.section import Section
from relkit.model.version import Version
from relkit.system.urls import is_secure

OWN_CHECKOUT = "."

_DEEPEST_NESTING = 20
_USES = r"[\w./@:$+-]+( # [ -~]+)?"
_CRON_FIELD = r"(\*|{0}(-{0})?)(/[1-9][0-9]?)?"
_CRON_VALUES = (
    "[0-5]?[0-9]",
    "([01]?[0-9]|2[0-3])",
    "(0?[1-9]|[12][0-9]|3[01])",
    "(0?[1-9]|1[0-2]|JAN|FEB|MAR|APR|MAY|JUN|JUL|AUG|SEP|OCT|NOV|DEC)",
    "([0-6]|SUN|MON|TUE|WED|THU|FRI|SAT)",
)


def _yaml_table(table: dict[str, Any]) -> dict[str, Any]:
    level: list[Any] = [table]
    for _ in range(_DEEPEST_NESTING):
        inner = [value for node in level if isinstance(node, dict) for value in node.values()]
        inner += [value for node in level if isinstance(node, list) for value in node]
        level = [value for value in inner if isinstance(value, dict | list)]
    if level:
        raise ValueError(f"is nested deeper than the limit of {_DEEPEST_NESTING}")
    try:
        json.dumps(table, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise ValueError("holds a value that workflows lack, such as a date; put it in quotes") from error
    if "uses" in table and not (isinstance(table["uses"], str) and re.fullmatch(_USES, table["uses"])):
        raise ValueError('uses should be as in a workflow, such as "OWNER/REPO@COMMIT # v1.2.0"')
    return table


def _step(step: dict[str, Any]) -> dict[str, Any]:
    if ("run" in step) == ("uses" in step):
        raise ValueError("a step needs either run or uses")
    return _yaml_table(step)


def _job(job: dict[str, Any]) -> dict[str, Any]:
    if ("steps" in job) == ("uses" in job):
        raise ValueError("a job needs either steps, or uses with a reusable workflow")
    steps = job.get("steps", [])
    if not (isinstance(steps, list) and all(isinstance(step, dict) for step in steps)):
        raise ValueError("steps should be a list of tables")
    if not isinstance(job.get("env", {}), dict) or not isinstance(job.get("needs", []), str | list):
        raise ValueError("env should be a table, and needs a job's name or a list of them")
    for step in steps:
        _step(step)
    return _yaml_table(job)


def _cron(text: str) -> str:
    fields = text.upper().split()
    if len(fields) != len(_CRON_VALUES) or not all(
        re.fullmatch(_CRON_FIELD.format(values), part)
        for field, values in zip(fields, _CRON_VALUES, strict=True)
        for part in field.split(",")
    ):
        raise ValueError('should be minute, hour, day, month and weekday (0 to 6), such as "0 9 * * 1"')
    return " ".join(fields)


def _source(text: str) -> str:
    url, _, commit = text.rpartition("@")
    if text != OWN_CHECKOUT and not (is_git_source(url) and re.fullmatch("[0-9a-f]{40}", commit)):
        raise ValueError("should be relkit's git URL and a full commit, as https://HOST/OWNER/REPO@COMMIT")
    return text


def is_git_source(url: str) -> bool:
    """Tell whether a job could fetch from this address safely, and it holds no login to be published."""
    plain = re.fullmatch(r"[\w.:/~%+\[\]-]+", url, re.ASCII)
    return bool(plain) and (is_secure(url) or url.startswith("file:///"))


Step = Annotated[dict[str, Any], AfterValidator(_step)]
JobName = Annotated[str, Field(pattern=r"^[A-Za-z0-9_-]{1,64}$")]
Jobs = dict[JobName, Annotated[dict[str, Any], AfterValidator(_job)]]
Cron = Annotated[str, AfterValidator(_cron)]
Environment = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9 ._+-]*$", max_length=255)]
Runner = Annotated[str | tuple[str, ...], Field(min_length=1)]


class PromotionRule(Section):
    """How versions move from one channel to another."""

    source: ChannelName = Field(alias="from", description="The channel whose version is promoted.")
    to: ChannelName = Field(description="The channel that moves.")
    cron: Cron | None = Field(default=None, description="When, in UTC. Default: by hand only.")
    environment: Environment | None = Field(
        default=None, description="The environment whose approval every move of that channel waits for."
    )


class Nightly(Section):
    """A release of the default branch, on a schedule."""

    cron: Cron = Field(default="17 3 * * *", description="When, in UTC.")
    channel: ChannelName = Field(default="nightly", description="The channel that it goes to.")
    label: Literal["nightly", "canary", "dev", "snapshot"] = Field(
        default="nightly", description="The word in its version, as in 1.3.0-nightly.20260101031700."
    )

    @property
    def version(self) -> str:
        """Return the template of its version, for `--version`."""
        return f"{{next}}-{self.label}.{{time}}"

    def made(self, version: Version) -> bool:
        """Tell whether a version is one of these nightlies."""
        return f"-{self.label}." in version.text


class InstallTrial(Section):
    """The job that installs a release and starts its programs before any channel moves."""

    runners: tuple[Runner, ...] | None = Field(
        default=None, description="Where it runs. Default: a hosted runner for each machine that has a build."
    )
    setup: tuple[Step, ...] = Field(default=(), description="Steps that install what the programs need.")
    skip: tuple[str, ...] = Field(default=(), description="Targets whose programs no runner can start.")


class Ci(Section):
    """What `relkit generate` writes the workflows from."""

    relkit_source: Annotated[str, AfterValidator(_source)] | None = Field(
        default=None, description="Where the workflows install relkit from, as GIT-URL@COMMIT."
    )
    branch: str | None = Field(
        default=None,
        pattern=r"^[A-Za-z0-9_][A-Za-z0-9._/@+-]*$",
        description="Release when the version changes on this branch, not on a tag.",
    )
    channel: ChannelName | None = Field(
        default=None, description="Where a release goes. Default: latest, and a prerelease nowhere."
    )
    promote: tuple[PromotionRule, ...] = Field(default=(), description="How versions move between channels.")
    prefix: str | None = Field(
        default=None,
        pattern=r"^([A-Za-z0-9][A-Za-z0-9._+-]*)?$",
        description="Starts the names of the workflows and environments. Default: NAME- with a tag prefix.",
    )
    environment: Environment | None = Field(
        default=None, description="The environment that seals and publishes. Default: release."
    )
    environments: bool = Field(
        default=True, description="false where GitHub's plan has none; the secrets are then the repository's."
    )
    runner: Runner = Field(default="ubuntu-24.04", description="The Linux runner for relkit's own jobs.")
    cross_compile: bool = Field(default=False, description="Pack every target on that runner.")
    audit: bool = Field(default=True, description="Whether the gate runs `relkit audit`.")
    gate_cron: Cron = Field(default="23 5 * * 1", description="When the gate runs by itself, in UTC.")
    gate: tuple[Step, ...] = Field(
        default=(), description="Steps that the gate runs after relkit's checks, and reusable workflows."
    )
    setup: tuple[Step, ...] = Field(default=(), description="Steps to run before each target's build.")
    install: InstallTrial = Field(default_factory=InstallTrial)
    nightly: Nightly | None = None
    after_publish: Jobs = Field(default={}, description="Jobs, by name, for a version that was published.")
    after_promote: Jobs = Field(default={}, description="Jobs, by name, for a channel that was moved.")

    @model_validator(mode="after")
    def _promotions_agree(self) -> "Ci":
        crons = [rule.cron for rule in self.promote if rule.cron]
        if len(set(crons)) < len(crons):
            raise ValueError("promote: two rules share a cron, so their order would be chance; change one")
        for rule in self.promote:
            if rule.source == rule.to:
                raise ValueError(f"promote: from and to are both {rule.to}")
            if rule.environment and rule.environment != self.approvals[rule.to]:
                raise ValueError(f"promote: two rules name different environments for {rule.to}")
        return self

    @property
    def approvals(self) -> dict[str, str]:
        """Return the environments, by the channel that they guard."""
        return {rule.to: rule.environment for rule in self.promote if rule.environment}
