"""The jobs that the config adds, completed so that they work in the workflow that they are written to."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import PurePosixPath
from typing import Any

from relkit.pins.parse.references import WORKFLOWS
from relkit.system.errors import UsageError
from relkit.workflows.pipeline import Pipeline, Table, pinned

RELEASE_OUTPUTS = ("version", "tag", "commit", "digest", "url", "channel")

_WORKFLOW_CALL = re.compile(rf"([.$]|[^/]+/[^/]+)/{re.escape(WORKFLOWS)}/[^/@]+\.ya?ml", re.IGNORECASE)
_EXPRESSION = re.compile(r"\$\{\{(?:'[^']*'|[^'])*?\}\}")
# The first choice passes over quoted text.
_VARIABLE = re.compile(r"'[^']*'|(?<![\w.-])env(?:\.([\w-]+)|\[\s*'([^']*)'\s*\])", re.IGNORECASE)
_RUNS_AFTER_A_SKIP = re.compile(r"\b(always|cancelled|failure|success)\s*\(", re.IGNORECASE)
# GitHub works these out before the job starts, and so has no `env` for them.
_KEYS_WITHOUT_ENV = (
    *("if", "name", "runs-on", "environment", "concurrency", "strategy"),
    *("env", "with", "secrets", "timeout-minutes", "continue-on-error"),
)
_ONLY_IN_RELEASE = re.compile(r"status|gate|publish|install|(gate|pack|codesign|after-publish)-.+")


def is_workflow_call(entry: Mapping[str, Any]) -> bool:
    """Tell whether an entry of `ci.gate` is a reusable workflow, which takes a job, and not a step."""
    return _WORKFLOW_CALL.fullmatch(_without_ref(entry.get("uses", ""))) is not None


def _without_ref(uses: str) -> str:
    return re.split("@| #", uses)[0]


@dataclass(frozen=True)
class UserJobs:
    """The user's steps and jobs, for the workflow of one kind."""

    pipeline: Pipeline
    kind: str

    @property
    def gate_steps(self) -> list[Table]:
        """List the entries of `ci.gate` that are steps."""
        return [entry for entry in self.pipeline.config.ci.gate if not is_workflow_call(entry)]

    @property
    def gate_calls(self) -> dict[str, Table]:
        """Return by id a job for each reusable workflow in `ci.gate`."""
        jobs: dict[str, Table] = {}
        for entry in filter(is_workflow_call, self.pipeline.config.ci.gate):
            file = PurePosixPath(_without_ref(entry["uses"]))
            job_id = f"gate-{re.sub('[^A-Za-z0-9_]', '-', file.stem.lower())}"
            while job_id in jobs:
                job_id += "-again"
            jobs[job_id] = {"needs": "gate", "permissions": {"contents": "read"}} | entry
        return jobs

    def after(self, stage: str, needs: Sequence[str]) -> dict[str, Table]:
        """Return by id the jobs for after `publish` or `promote`, whose outputs they get."""
        return {
            f"after-{stage}-{name}": self._complete(job, stage, needs, f"ci.after-{stage}.{name}")
            for name, job in self._written(stage).items()
        }

    @property
    def want_release_files(self) -> bool:
        """Tell whether a job of this workflow may download the release's files as an artifact."""
        ci = self.pipeline.config.ci
        if self.kind == "promote":
            return "needs.promote.outputs.artifact" in str(self.after("promote", []))
        return bool(ci.after_publish) or (bool(ci.after_promote) and not self.pipeline.hands_over)

    def _written(self, stage: str) -> Mapping[str, Table]:
        ci = self.pipeline.config.ci
        return {"publish": ci.after_publish, "promote": ci.after_promote}[stage]

    def _complete(self, written: Table, stage: str, needs: Sequence[str], place: str) -> Table:
        outputs = {name.upper(): f"needs.{stage}.outputs.{name}" for name in RELEASE_OUTPUTS}
        job: Table = {"needs": [], "permissions": {"contents": "read"}}
        if "steps" in written:
            job["runs-on"] = self.pipeline.config.ci.runner
        job |= _without_env_context(written, outputs, f"{self.pipeline.config_path}: {place}")
        job["needs"] = [*needs, *self._own_needs(written, stage)]
        if "steps" in job:
            job["env"] = {name: f"${{{{ {output} }}}}" for name, output in outputs.items()} | job.get(
                "env", {}
            )
            job["steps"] = [_with_bound_download(step) for step in job["steps"]]
        if self.kind == "release":
            return self._for_release(job)
        return _for_promotion(job)

    def _own_needs(self, job: Table, stage: str) -> list[str]:
        """List the jobs that a user's job names. `pack` stands for the pack job of every target."""
        written = job.get("needs", [])
        if isinstance(written, str):
            written = [written]
        needs = []
        for name in map(str, written):
            if name == "pack":
                needs += [pack.id for pack in self.pipeline.packs]
            elif name in self._written(stage) and not _ONLY_IN_RELEASE.fullmatch(name):
                needs.append(f"after-{stage}-{name}")
            else:
                needs.append(name)
        return needs

    def _for_release(self, job: Table) -> Table:
        needs = job["needs"]
        if "needs.publish." in str(job):
            needs = [*needs, "publish"]
        job = job | {"needs": list(dict.fromkeys(needs))}
        # Such a job would also run in a rehearsal, which skips the jobs that it needs.
        if _RUNS_AFTER_A_SKIP.search(str(job.get("if"))):
            job["if"] = f"({self.pipeline.publishes_if}) && ({_bare_expression(str(job['if']))})"
        return job


def _for_promotion(job: Table) -> Table:
    """Fit a job to the promote workflow, where `promote` gives all that `publish` gives in a release."""
    job = _with_texts_changed(job, lambda text: text.replace("needs.publish.", "needs.promote."))
    needs = (name for name in job["needs"] if not _ONLY_IN_RELEASE.fullmatch(name))
    return job | {"needs": list(dict.fromkeys(needs))}


def _without_env_context(job: Table, outputs: Mapping[str, str], place: str) -> Table:
    """Replace `env.NAME` by the value that the job's steps will see, wherever GitHub has no `env`."""
    known = dict(outputs)
    for name, value in job.get("env", {}).items():
        if "${{" in str(value):
            known.pop(name.upper(), None)
        else:
            known[name.upper()] = _as_literal(value)

    def replace_variable(match: re.Match[str]) -> str:
        name = match[1] or match[2]
        if name is None:
            return match[0]
        if name.upper() not in known:
            raise UsageError(
                f"{place}: env.{name} has no value before the job starts; outside its steps, a job has "
                f"only {', '.join(outputs)} and the plain values of its own env"
            )
        return known[name.upper()]

    def replace_in_expressions(text: str) -> str:
        return _EXPRESSION.sub(lambda expression: _VARIABLE.sub(replace_variable, expression[0]), text)

    changed = {key: job[key] for key in _KEYS_WITHOUT_ENV if key in job}
    if isinstance(changed.get("if"), str) and "${{" not in changed["if"]:
        changed["if"] = _VARIABLE.sub(replace_variable, changed["if"])
    return job | _with_texts_changed(changed, replace_in_expressions)


def _as_literal(value: object) -> str:
    """Write a variable's value as the quoted text of an expression."""
    if isinstance(value, bool):
        value = str(value).lower()
    return "'" + str(value).replace("'", "''") + "'"


def _bare_expression(condition: str) -> str:
    return condition.strip().removeprefix("${{").removesuffix("}}").strip()


def _with_texts_changed(table: Table, change: Callable[[str], str]) -> Table:
    def changed(value: object) -> object:
        if isinstance(value, dict):
            return _with_texts_changed(value, change)
        if isinstance(value, list):
            return list(map(changed, value))
        if isinstance(value, str):
            return change(value)
        return value

    return {key: changed(value) for key, value in table.items()}


def _with_bound_download(step: Table) -> Table:
    """Have a step take the artifact `release` by its id. Any job can give that name to other files."""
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
