"""The command line as a whole: help, completion, and the ways in which a run can be cut short."""

import os
import pty
import resource
import subprocess
import sys
import tomllib
from pathlib import Path

import jsonschema
import pytest

from relkit.cli.group import COMMANDS
from tests.support.commands import RELKIT, relkit, run
from tests.support.golden import assert_golden
from tests.support.needs import CHECKOUT, program
from tests.support.projects import make_project

NO_DEBUG = {"RELKIT_DEBUG": ""}


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    made = make_project(tmp_path_factory.mktemp("cli"))
    made.build()
    return made


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_has_help_with_an_example(name):
    text = relkit(name, "--help").exits(0).stdout
    assert "Example" in text and "--quiet" in text and "--verbose" in text


def test_the_top_help_imports_no_command_and_no_heavy_library():
    imported = run(sys.executable, "-X", "importtime", "-m", "relkit", "--help").exits(0)
    assert all(name in imported.stdout for name in COMMANDS)
    for heavy in ("pydantic", "httpx", "rich", "cryptography", "relkit.model"):
        assert heavy not in imported.stderr


def test_a_mistyped_command_gets_the_nearest_one():
    assert "'verify'" in relkit("verfy").exits(2).stderr


def test_quiet_and_verbose_work_before_and_after_the_command(project):
    assert project.relkit("--quiet", "pack").exits(0).stderr == ""
    assert project.relkit("pack", "-q").exits(0).stderr == ""
    assert "running git" not in project.relkit("pack").exits(0).stderr
    assert "running git" in project.relkit("pack", "--verbose").exits(0).stderr


def on_a_terminal(project, env):
    ours, theirs = pty.openpty()
    with os.fdopen(ours, "rb", buffering=0) as screen, os.fdopen(theirs, "wb") as terminal:
        command = [*RELKIT, "verify", "release", "--quiet"]
        subprocess.run(command, cwd=project.root, stdout=terminal, env=os.environ | env, check=True)
        return screen.read(4096).decode()


def test_colour_is_for_terminals_only_and_never_with_no_color(project):
    assert "\x1b[32m" in on_a_terminal(project, {"TERM": "xterm"})
    assert "\x1b" not in on_a_terminal(project, {"TERM": "xterm", "NO_COLOR": "1"})
    assert "\x1b" not in project.relkit("verify", "release").exits(0).output


@pytest.mark.parametrize("arguments", [["--help"], ["verify", "release"], ["schema"]])
def test_a_closed_pipe_is_silent_and_reads_as_neither_passed_nor_failed(project, arguments):
    reading, writing = os.pipe()
    os.close(reading)
    with os.fdopen(writing, "wb") as closed:
        done = subprocess.run(
            [*RELKIT, *arguments], cwd=project.root, stdout=closed, stderr=subprocess.PIPE, check=False
        )
    assert (done.returncode, done.stderr) == (3, b"")


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_report_that_cannot_be_written_is_not_a_pass(project):
    outcome = run(
        "sh", "-c", '"$@" > /dev/full', "sh", *RELKIT, "verify", "release", cwd=project.root, env=NO_DEBUG
    )
    assert outcome.exits(3).stderr == "error: No space left on device\n"


def test_a_disk_that_fills_up_leaves_the_old_release_whole(project):
    before = {path.name: path.read_bytes() for path in project.release.iterdir()}
    done = subprocess.run(
        [*RELKIT, "seal", "--quiet", "--key", project.key],
        cwd=project.root,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (4096, 4096)),
        check=False,
    )
    assert (done.returncode, done.stderr) == (3, "error: File too large\n")
    assert {path.name: path.read_bytes() for path in project.release.iterdir()} == before
    assert not list(project.root.glob(".relkit-*"))


def test_a_bug_is_one_line_and_never_reads_as_a_failed_check(monkeypatch):
    monkeypatch.setattr("relkit.provenance.keys.PrivateKey.generate", lambda: 1 / 0)
    outcome = relkit("keygen", Path.home() / "key", env=NO_DEBUG).exits(3)
    assert "ZeroDivisionError" in outcome.stderr and len(outcome.stderr.splitlines()) == 1


@pytest.mark.parametrize(
    ("shell", "script"),
    [
        (
            "bash",
            'eval "$(relkit completion bash)"; COMP_WORDS=(relkit ver); COMP_CWORD=1;'
            '_relkit_completion relkit; echo "${COMPREPLY[@]}"',
        ),
        ("fish", "relkit completion fish | source; complete --do-complete 'relkit ver'"),
    ],
)
def test_a_real_shell_completes_a_command(shell, script):
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    assert run(program(shell), "-c", script, env={"PATH": path}).exits(0).stdout.split()[0] == "verify"


def test_the_golden_schema_takes_real_configs_and_refuses_a_typo():
    printed = relkit("schema").exits(0)
    assert_golden("docs/relkit.schema.json", printed.stdout.encode())
    validator = jsonschema.Draft202012Validator(printed.json)
    validator.check_schema(printed.json)
    for path in [CHECKOUT / "relkit.toml", *CHECKOUT.glob("examples/*/relkit.toml")]:
        validator.validate(tomllib.loads(path.read_text()))
    assert not validator.is_valid({"build": {"binarys": []}})
    assert not validator.is_valid({"build": {"command": "make"}})
