"""Runs a workflow's jobs in order on this machine: `run:` steps for real, and actions through stand-ins.

As on GitHub, a job gets a fresh folder, only its environment's secrets, and an identity only with `id-token`.
"""

import graphlib
import os
import re
import shutil
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from tests.support.commands import run
from tests.support.needs import program
from tests.support.repositories import git, write_files

_TOKEN = re.compile(r"\s*('[^']*'|[\w.-]+|&&|\|\||[=!]=|[!()])")
_OPERATORS = {"&&": "and", "||": "or", "!": "not", "==": "==", "!=": "!=", "(": "(", ")": ")"}
_SYSTEMS = {"macos": "macOS", "windows": "Windows"}
_POWERSHELL = (
    "$ErrorActionPreference = 'stop'\n{}\nif (Test-Path variable:LASTEXITCODE) {{ exit $LASTEXITCODE }}"
)


def evaluate(expression, contexts):
    """The operators, text and contexts of GitHub's expressions, which mean the same in Python."""

    def translate(token):
        if token in _OPERATORS or token.startswith("'"):
            return _OPERATORS.get(token, token)
        root, *path = token.split(".")
        value = contexts[root]
        for key in path:
            value = (value or {}).get(key, "")
        return repr(value)

    assert not _TOKEN.sub("", expression).strip(), f"cannot read {expression}"
    return eval(" ".join(map(translate, _TOKEN.findall(expression))))


def expand(value, contexts):
    def as_text(match):
        found = evaluate(match[1], contexts)
        return str(found).lower() if isinstance(found, bool) else found

    return re.sub(r"\$\{\{(.*?)\}\}", as_text, str(value), flags=re.DOTALL)


def _holds(owner, contexts):
    return evaluate(owner["if"].removeprefix("${{").removesuffix("}}"), contexts) if "if" in owner else True


@dataclass
class JobRun:
    id: str
    runner: str
    environment: str | None
    failed: str | None = None
    """The name of the step that failed."""
    log: str = ""
    outputs: dict = field(default_factory=dict)


@dataclass
class Runner:
    repository: Path
    scratch: Path
    identity: object
    """Takes a workflow's path, a ref and a commit, and gives a job's variables, as `Sigstore.job` does."""
    token: str
    secrets: dict
    """By environment."""
    env: dict
    env_by_system: dict = field(default_factory=dict)
    private: bool = False
    before_job: object = lambda _name: None
    installs: dict = field(default_factory=dict)
    """The install of relkit takes seconds, so each form of that step is run once."""
    artifacts: Path | None = None
    """The folder with those of the latest run."""

    def run(self, workflow, ref, *, event="push", inputs=None, schedule=""):
        """The jobs that ran, in order."""
        path = f".github/workflows/{workflow}"
        commit = git(self.repository, "rev-parse", f"{ref}^{{commit}}")
        document = yaml.safe_load(git(self.repository, "show", f"{commit}:{path}"))
        variables = self.identity(path, ref, commit)
        github = {
            "token": self.token,
            "sha": commit,
            "repository": variables["GITHUB_REPOSITORY"],
            "event_name": event,
            "event": {"schedule": schedule, "repository": {"private": self.private}},
        }
        self.artifacts, done, runs = Path(tempfile.mkdtemp(dir=self.scratch)), {}, []
        needs = {name: _listed(job.get("needs", [])) for name, job in document["jobs"].items()}
        for name in graphlib.TopologicalSorter(needs).static_order():
            job = document["jobs"][name]
            if not all(needed in done for needed in needs[name]):
                continue
            contexts = {"github": github, "inputs": inputs or {}, "needs": {n: done[n] for n in needs[name]}}
            if _holds(job, contexts):
                self.before_job(name)
                own = [
                    _Job(self, name, job, contexts | {"matrix": row}, variables, self.artifacts).run()
                    for row in _matrix(job)
                ]
                runs += own
                done |= {} if any(each.failed for each in own) else {name: {"outputs": own[0].outputs}}
        return runs


class _Job:
    def __init__(self, runner, name, job, contexts, variables, artifacts):
        self.runner, self.job, self.artifacts = runner, job, artifacts
        self.folder = Path(tempfile.mkdtemp(dir=runner.scratch, prefix=f"{name} "))
        self.workspace, self.temp, home = (self.folder / part for part in ("work", "temp", "home"))
        for folder in (self.workspace, self.temp, home):
            folder.mkdir()
        environment = expand(job["environment"], contexts) if "environment" in job else None
        self.result = JobRun(name, expand(job["runs-on"], contexts), environment)
        system = _SYSTEMS.get(self.result.runner.split("-")[0], "Linux")
        self.contexts = contexts | {
            "github": contexts["github"] | {"workspace": str(self.workspace)},
            "runner": {"temp": str(self.temp), "os": system},
            "secrets": runner.secrets.get(environment, {}),
            "steps": {},
        }
        may_sign = job.get("permissions", {}).get("id-token") == "write"
        self.env = runner.env | {k: v for k, v in variables.items() if may_sign or "ID_TOKEN" not in k}
        self.env |= {"RUNNER_TEMP": self.temp, "HOME": home, "GITHUB_STEP_SUMMARY": self.folder / "summary"}
        self.env |= {"RUNNER_OS": system} | runner.env_by_system.get(system, {})
        self.path = []

    def run(self):
        for step in self.job["steps"]:
            if _holds(step, self.contexts) and not self.result.failed:
                outputs = self._action(step) if "uses" in step else self._script(step)
                self.contexts["steps"][step.get("id")] = {"outputs": outputs}
        self.result.outputs = self._expanded(self.job.get("outputs", {}))
        return self.result

    def _expanded(self, table):
        return {name: expand(value, self.contexts) for name, value in table.items()}

    def _action(self, step):
        inputs = self._expanded(step.get("with", {}))
        match step["uses"].partition("@")[0]:
            case "actions/checkout":
                commit, depth = self.contexts["github"]["sha"], inputs.get("fetch-depth", 1)
                git(self.workspace, "init", "--quiet")
                git(self.workspace, "fetch", "--quiet", f"--depth={depth}", self.runner.repository, commit)
                # As Git for Windows is set up on GitHub's runners.
                converts = self.contexts["runner"]["os"] == "Windows"
                git(self.workspace, "config", "core.autocrlf", str(converts))
                run("git", "checkout", "--quiet", commit, cwd=self.workspace, env=step.get("env")).exits(0)
            case "actions/setup-python":
                return {"python-path": sys.executable}
            case "actions/upload-artifact":
                return self._upload(inputs)
            case "actions/download-artifact":
                name = inputs.get("name") or inputs["artifact-ids"].removeprefix("id of ")
                shutil.copytree(self.artifacts / name, self.workspace / inputs["path"])
            case other:
                raise AssertionError(f"there is no stand-in for {other}")
        return {}

    def _upload(self, inputs):
        """Files lose their modes, links and empty folders are not kept, and hidden files only on request."""
        patterns = [Path(line) for line in inputs["path"].splitlines()]
        root = Path(os.path.commonpath(patterns))
        matches = [path for pattern in patterns for path in pattern.parent.glob(pattern.name)]
        for path in (file for match in matches for file in (match, *match.rglob("*")) if file.is_file()):
            name = path.relative_to(root)
            is_hidden = any(part.startswith(".") for part in name.parts)
            if not is_hidden or inputs.get("include-hidden-files") == "True":
                write_files(self.artifacts / inputs["name"], {name: path.read_bytes()})
        return {"artifact-id": f"id of {inputs['name']}"}

    def _script(self, step):
        own = self._expanded(self.job.get("env", {}) | step.get("env", {}))
        install = (
            (step["run"], own["SOURCE"], own["COMMIT"]) if step.get("name") == "Install relkit" else None
        )
        if install in self.runner.installs:
            self.path += self.runner.installs[install]
            return {}
        files = {name: self.folder / name for name in ("GITHUB_OUTPUT", "GITHUB_PATH")}
        for file in files.values():
            file.write_text("")
        folder = step.get("working-directory") or self.job.get("defaults", {}).get("run", {}).get(
            "working-directory", "."
        )
        search = {"PATH": os.pathsep.join([*self.path, self.runner.env["PATH"]])}
        outcome = run(
            *self._command(step),
            cwd=self.workspace / expand(folder, self.contexts),
            env=self.env | files | search | own,
        )
        self.result.log += outcome.output
        self.result.failed = step.get("name", step["run"]) if outcome.code else None
        self.path = files["GITHUB_PATH"].read_text().splitlines() + self.path
        if install and not outcome.code:
            self.runner.installs[install] = self.path
        return dict(line.split("=", 1) for line in files["GITHUB_OUTPUT"].read_text().splitlines())

    def _command(self, step):
        script = expand(step["run"], self.contexts)
        if step.get("shell") in ("pwsh", "powershell"):
            return program("pwsh"), "-NoProfile", "-Command", _POWERSHELL.format(script)
        return "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", script


def _listed(value):
    return [value] if isinstance(value, str) else value


def _matrix(job):
    matrix = job.get("strategy", {}).get("matrix", {"include": [{}]})
    return matrix.get("include") or [{key: value} for key, values in matrix.items() for value in values]
