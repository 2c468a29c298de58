"""Runs relkit and other programs as a user would."""

import contextlib
import io
import json
import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

from relkit.cli.main import run as run_command_line

RELKIT = [sys.executable, "-m", "relkit"]


@dataclass
class Outcome:
    code: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def json(self):
        return json.loads(self.stdout)

    def exits(self, code):
        assert self.code == code, f"exit {self.code}, not {code}:\n{self.output}"
        return self


def relkit(*arguments, cwd=None, env=None):
    """The command line in this process, which saves its start-up. `run(*RELKIT, ...)` starts a real one."""
    stdout, stderr = io.StringIO(), io.StringIO()
    with (
        contextlib.chdir(cwd or Path.cwd()),
        mock.patch.dict(os.environ, _as_text(env)),
        contextlib.redirect_stdout(stdout),
        contextlib.redirect_stderr(stderr),
    ):
        code = run_command_line([str(argument) for argument in arguments])
    return Outcome(code, stdout.getvalue(), stderr.getvalue())


def run(*command, cwd=None, env=None, stdin="", timeout=300):
    """`env` adds to the test's environment; a value of None takes a variable away."""
    done = subprocess.run(
        [str(part) for part in command],
        cwd=cwd,
        env=_as_text(os.environ | (env or {})),
        input=stdin,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        check=False,
    )
    return Outcome(done.returncode, done.stdout, done.stderr)


def _as_text(env):
    return {name: str(value) for name, value in (env or {}).items() if value is not None}
