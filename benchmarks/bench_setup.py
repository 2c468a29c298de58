"""The generated step "Install relkit", from a folder of wheels, beside the same install by pip alone."""

import os
import shutil
import sys
from functools import partial
from pathlib import Path

import yaml

from benchmarks.measure import CHECKOUT, Figure, commit_all, median_seconds, program, run, speed_up

WHEELS = CHECKOUT / ".tools" / "wheels"

_WITH_PIP = """
mkdir relkit-tool && cd relkit-tool
git init --quiet source
git -C source fetch --quiet --depth=1 "$SOURCE" "$COMMIT"
git -C source checkout --quiet --detach "$COMMIT"
"$PYTHON" -m venv env
env/bin/python -m pip install --quiet --require-hashes --only-binary :all: \
  -r source/requirements/runtime.txt -r source/requirements/build.txt
env/bin/python -m pip install --quiet --no-index --no-deps --no-build-isolation ./source
mkdir bin && cp env/bin/relkit bin
"""
# pip compiles every module as it installs. uv leaves that to the first command, which this counts.
_FIRST_COMMAND = '\nbin/relkit -C "$PROJECT" generate --check'


def measure(scratch: Path) -> list[Figure]:
    """Time both installs, alone and with the gate's first command."""
    if not WHEELS.is_dir():
        raise SystemExit(f"{WHEELS} is missing; scripts/benchmark downloads it")
    source, temp = _copy_of_checkout(scratch / "source"), scratch / "temp"
    environment = {
        "SOURCE": str(source),
        "COMMIT": run(["git", "rev-parse", "HEAD"], cwd=source).strip(),
        "PROJECT": str(CHECKOUT),
        "PYTHON": sys.executable,
        "RUNNER_ENVIRONMENT": "github-hosted",
        "GITHUB_PATH": os.devnull,
        "PYTHONDONTWRITEBYTECODE": "",
        "PIP_CONFIG_FILE": os.devnull,
        "PIP_NO_INDEX": "1",
        "PIP_FIND_LINKS": str(WHEELS),
        "UV_NO_CONFIG": "1",
        "UV_OFFLINE": "1",
        "UV_FIND_LINKS": str(WHEELS),
    }

    def in_new_job(script: str) -> None:
        folder = temp / str(len(list(temp.iterdir())))
        folder.mkdir()
        run([program("bash"), "-eo", "pipefail", "-c", script], cwd=folder, env=environment)

    figures = []
    for what, then, goal in (("", "", 5), (", then its first command", _FIRST_COMMAND, 3)):
        temp.mkdir()
        contenders = (partial(in_new_job, script + then) for script in (_generated_step(), _WITH_PIP))
        ours, peer = median_seconds(*contenders, rounds=3)
        figures.append(speed_up(f'A job\'s "Install relkit"{what}', ours, "pip alone", peer, at_least=goal))
        shutil.rmtree(temp)
    return figures


def _generated_step() -> str:
    steps = yaml.safe_load((CHECKOUT / "workflows" / "gate.yml").read_text())["jobs"]["gate"]["steps"]
    return str(next(step["run"] for step in steps if step.get("name") == "Install relkit"))


def _copy_of_checkout(folder: Path) -> Path:
    for name in ("relkit", "templates", "requirements"):
        shutil.copytree(CHECKOUT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(CHECKOUT / name, folder)
    commit_all(folder)
    return folder
