"""Runs a project's workflows on this machine with act, and stand-ins for the actions that they use.

act knows nothing of permissions or environments. So it is given a copy of each workflow in which a job has
an identity only with `id-token: write`, and first says which environment it is in.
"""

import json
import re
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from tests.support.commands import run
from tests.support.needs import program
from tests.support.repositories import git, write_files

_RUNNERS = ("ubuntu-24.04", "ubuntu-24.04-arm", "macos-15", "windows-2025", "self-hosted")
_ENVIRONMENT = "The environment is "

# Each has its inputs, and a script that gets them as variables and may set the one output.
_STAND_INS = {
    "actions/checkout": (
        ("ref", "fetch-depth", "persist-credentials"),
        None,
        """
        git init --quiet
        depth=${FETCH_DEPTH:-1} commit=${REF:-$GITHUB_SHA}
        if [ "$depth" = 0 ]; then history=--tags; else history=--depth=$depth; fi
        git fetch --quiet "$history" "$STAND_IN_REPOSITORY" "$commit"
        # As Git for Windows is set up on GitHub's runners.
        case $GITHUB_JOB in *windows*) git config core.autocrlf true ;; esac
        git checkout --quiet "$commit"
        """,
    ),
    "actions/setup-python": (
        ("python-version", "update-environment"),
        "python-path",
        'echo "output=$STAND_IN_PYTHON" >>"$GITHUB_OUTPUT"',
    ),
    "actions/upload-artifact": (
        ("name", "path", "include-hidden-files"),
        "artifact-id",
        """
        cp -RL "$PATH_" "$STAND_IN_ARTIFACTS/$NAME"
        find "$STAND_IN_ARTIFACTS/$NAME" -type f -exec chmod 644 {} +
        [ "$INCLUDE_HIDDEN_FILES" = true ] || find "$STAND_IN_ARTIFACTS/$NAME" -name '.*' -delete
        echo "output=id of $NAME" >>"$GITHUB_OUTPUT"
        """,
    ),
    "actions/download-artifact": (
        ("name", "pattern", "artifact-ids", "merge-multiple", "path"),
        None,
        """
        (cd "$STAND_IN_ARTIFACTS" && eval "$STAND_IN_BEFORE_DOWNLOAD")
        mkdir -p "$PATH_"
        for artifact in "$STAND_IN_ARTIFACTS"/$NAME$PATTERN${ARTIFACT_IDS#id of }; do
            cp -R "$artifact/." "$PATH_"
        done
        """,
    ),
    "rust-lang/crates-io-auth-action": (
        (),
        "token",
        """
        [ -n "$ACTIONS_ID_TOKEN_REQUEST_TOKEN" ]
        echo "output=a token for $GITHUB_WORKFLOW" >>"$GITHUB_OUTPUT"
        """,
    ),
}

# In place of Python, and then of uv: the install takes seconds, so most runs use this environment's relkit.
_QUICK_INSTALL = f"""#!/bin/sh
[ -d uv ] && exit
mkdir -p uv/bin env/bin && touch env/bin/activate
ln -s "$0" uv/bin/uv && ln -s "{Path(sys.executable).with_name("relkit")}" env/bin/relkit
"""


@dataclass
class JobRun:
    id: str
    failed: str | None = None
    """The name of the step that failed."""
    log: str = ""

    @property
    def environment(self):
        return re.search(f"{_ENVIRONMENT}(.*)", self.log)[1] or None


@dataclass
class Runner:
    repository: Path
    scratch: Path
    identity: object
    """Takes a workflow's path, a ref and a commit, and gives a job's variables, as `Sigstore.job` does."""
    secrets: dict
    env: dict
    private: bool = False
    python: Path | None = None
    """With one, relkit is really installed."""
    before_download: str = ""
    """Shell code that runs in the folder of the artifacts, as another job's changes to them."""
    artifacts: Path = field(init=False)
    """The folder with those of the latest run."""

    def run(self, workflow, ref, *, event="push", inputs=None, schedule=None):
        """The jobs that ran, in order."""
        folder = Path(tempfile.mkdtemp(dir=self.scratch))
        commit = git(self.repository, "rev-parse", f"{ref}^{{commit}}")
        self.artifacts = folder / "artifacts"
        self.artifacts.mkdir()
        variables = self.identity(f".github/workflows/{workflow}", ref, commit)
        env = {name: value for name, value in variables.items() if "ID_TOKEN" not in name} | self.env
        env |= {
            "SHA_REF": commit,
            "STAND_IN_REPOSITORY": self.repository,
            "STAND_IN_ARTIFACTS": self.artifacts,
            "STAND_IN_BEFORE_DOWNLOAD": self.before_download,
            "STAND_IN_PYTHON": self.python or folder / "quick-install",
        }
        about = {"private": self.private, "default_branch": "main"}
        payload = {"ref": ref, "inputs": inputs or {}, "schedule": schedule, "repository": about}
        write_files(folder, {"event.json": json.dumps(payload), "quick-install": _QUICK_INSTALL})
        actions = self._copy_workflows(folder / "copy", commit, variables)
        outcome = run(
            *(program("act"), event, "--workflows", f".github/workflows/{workflow}", "--json"),
            *("--eventpath", folder / "event.json", "--action-cache-path", folder / "jobs"),
            *("--concurrent-jobs=1", "--no-skip-checkout", "--insecure-secrets", "--action-offline-mode"),
            *("--no-cache-server", "--container-daemon-socket=-"),
            *("--cache-server-addr=127.0.0.1", "--artifact-server-addr=127.0.0.1"),
            *(f"--platform={label}=-self-hosted" for label in _RUNNERS),
            *(f"--local-repository={uses}={_write_stand_in(folder, uses)}" for uses in actions),
            *(f"--secret={name}={value}" for name, value in self.secrets.items()),
            *(f"--env={name}={value}" for name, value in env.items()),
            cwd=folder / "copy",
            env={
                "ACT_DISABLE_VERSION_CHECK": 1,
                "DOCKER_HOST": f"unix://{folder}/no-docker",
                "PATH": env["PATH"],
            },
        )
        jobs = _read_log(outcome.stdout)
        assert any(job.failed for job in jobs) == bool(outcome.code), outcome.stderr
        return jobs

    def _copy_workflows(self, copy, commit, variables):
        """Returns the actions that they use."""
        git(self.scratch, "clone", "--quiet", "--no-checkout", self.repository, copy)
        git(copy, "fetch", "--quiet", "origin", commit)
        git(copy, "checkout", "--quiet", commit)
        identity = {name: value for name, value in variables.items() if "ID_TOKEN" in name}
        actions = set()
        for path in (copy / ".github/workflows").iterdir():
            document = yaml.safe_load(path.read_text())
            document["on"] = document.pop(True, None)
            for job in document["jobs"].values():
                if "steps" in job:
                    actions |= {step["uses"] for step in job["steps"] if "uses" in step}
                    says = {
                        "run": f'echo "{_ENVIRONMENT}{job.get("environment", "")}"',
                        "working-directory": ".",
                    }
                    job["steps"] = [says, *job["steps"]]
                    if job.get("permissions", {}).get("id-token") == "write":
                        job["env"] = job.get("env", {}) | identity
            path.write_text(yaml.safe_dump(document, sort_keys=False))
        return {uses for uses in actions if uses.partition("@")[0] in _STAND_INS}


def _write_stand_in(folder, uses):
    name = uses.partition("@")[0]
    inputs, output, script = _STAND_INS[name]
    variables = {key.upper().replace("-", "_").replace("PATH", "PATH_"): key for key in inputs}
    env = {variable: f"${{{{ inputs.{key} }}}}" for variable, key in variables.items()}
    action = {
        "name": name,
        "inputs": {key: {"default": ""} for key in inputs},
        "outputs": {output or "none": {"value": "${{ steps.script.outputs.output }}"}},
        "runs": {
            "using": "composite",
            "steps": [{"id": "script", "shell": "bash", "env": env, "run": script}],
        },
    }
    write_files(folder / name, {"action.yml": yaml.safe_dump(action)})
    return folder / name


def _read_log(text):
    jobs = {}
    for entry in (json.loads(line) for line in text.splitlines() if line.startswith("{")):
        if "step" in entry:
            job = jobs.setdefault(entry["job"], JobRun(entry["jobID"]))
            if entry.get("raw_output") or entry["level"] == "error":
                job.log += entry["msg"]
            if entry.get("stepResult") == "failure":
                job.failed = job.failed or entry["step"]
    return list(jobs.values())
