import os
import signal
import subprocess
import sys
import time

import psutil
import pytest

from tests.support.commands import RELKIT, run
from tests.support.needs import program
from tests.support.projects import make_project
from tests.support.repositories import write_files

FINISH = "\nmkdir -p out && echo '#!/bin/sh' > out/hello\n"
# One child stays in the script's group, one leaves it, and one is orphaned.
FAMILY = """
sleep 300 & echo $! >> pids
setsid sleep 300 & echo $! >> pids
(sleep 300 & echo $! >> pids)
echo started; touch started
wait
"""


def scripted(folder, script, **build):
    recipe = {"targets": ["linux-x64"], "command": ["./build.sh"], "binaries": ["out/hello"]}
    return make_project(folder, files={"build.sh": f"#!/bin/sh\n{script}"}, build=recipe | build)


def survivors(project):
    def alive(pid):
        try:
            return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    pids = [int(pid) for pid in (project.root / "pids").read_text().split()]
    assert len(pids) == 3
    deadline = time.monotonic() + 20
    while any(map(alive, pids)) and time.monotonic() < deadline:
        time.sleep(0.02)
    return list(filter(alive, pids))


def test_the_script_gets_the_commits_time_and_no_secret(tmp_path):
    project = scripted(tmp_path, "env > seen" + FINISH, env={"GOOS": "{goos}", "STAMP": "{date} {tag}"})
    secrets = {
        "RELKIT_KEY": project.key.read_text(),
        "RELKIT_KEY_PASSWORD": "planted-password",
        "RELKIT_CHANNELS_TOKEN": "planted-channels",
        "GH_TOKEN": "planted-gh",
        "GITHUB_TOKEN": "planted-github",
        "GH_ENTERPRISE_TOKEN": "planted-enterprise",
        "ACTIONS_ID_TOKEN_REQUEST_TOKEN": "planted-request",
        "ACTIONS_ID_TOKEN_REQUEST_URL": "http://127.0.0.1/planted-url",
        "ACTIONS_RUNTIME_TOKEN": "planted-runtime",
        "COPY_OF_A_SECRET": "planted-gh",
        "HOMEBREW_TAP_TOKEN": "ghp_planted" + "x" * 30,
    }
    project.relkit("build", env=secrets | {"KEPT": "yes"}).exits(0)
    seen = (project.root / "seen").read_text()
    assert "planted" not in seen and "PRIVATE KEY" not in seen
    for line in ("SOURCE_DATE_EPOCH=1767323045", "GOOS=linux", "STAMP=2026-01-02 v1.0.0", "KEPT=yes"):
        assert line in seen.splitlines()


def test_a_failure_shows_the_scripts_own_output_but_no_secret_in_it(tmp_path):
    project = scripted(
        tmp_path, "echo compiling; echo 'main.c:3: oops planted-gh' >&2; echo '::error::x'; exit 7"
    )
    outcome = project.relkit("pack", env={"GH_TOKEN": "planted-gh"}).exits(3)
    assert "Building linux-x64: ./build.sh" in outcome.stderr
    assert "exit code 7:\ncompiling\nmain.c:3: oops ***\n: :error::x" in outcome.stderr
    assert not (project.packs / "linux-x64").exists()


def test_the_time_limit_ends_the_scripts_children_too(tmp_path):
    project = scripted(tmp_path, FAMILY, timeout=2)
    outcome = project.relkit("pack").exits(3)
    assert "time limit of 2 s\nstarted" in outcome.stderr
    assert survivors(project) == []


@pytest.mark.parametrize("interruption", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_an_interruption_ends_the_scripts_children_too(tmp_path, interruption):
    project = scripted(tmp_path, FAMILY)
    with subprocess.Popen(
        [*RELKIT, "pack"],
        cwd=project.root,
        stderr=subprocess.PIPE,
        text=True,
        preexec_fn=lambda: signal.signal(interruption, signal.SIG_DFL),  # noqa: PLW1509
    ) as packing:
        while not (project.root / "started").exists():
            assert packing.poll() is None
            time.sleep(0.02)
        packing.send_signal(interruption)
        said = packing.communicate(timeout=60)[1]
    assert packing.returncode == 130
    assert said.endswith("error: interrupted\n") and "Traceback" not in said
    assert survivors(project) == []


def test_arguments_stay_text(tmp_path):
    awkward = ["$(touch pwned)", "a b", "${HOME}", "{{name}}", "{version}"]
    project = scripted(tmp_path, 'printf "%s\\n" "$@" > seen' + FINISH, command=["./build.sh", *awkward])
    project.relkit("pack").exits(0)
    assert (project.root / "seen").read_text().splitlines() == [*awkward[:-1], "1.0.0"]


@pytest.mark.parametrize(
    ("command", "remedy"),
    [
        ("build.sh", "write ./build.sh"),
        ("./relkit.toml", "chmod +x"),
        ("./gone.sh", "no such file"),
        ("no-such-compiler", "not on PATH"),
        ("go build", "an item of its own"),
    ],
)
def test_a_script_that_cannot_start_gets_its_remedy(tmp_path, command, remedy):
    assert remedy in scripted(tmp_path, "", command=[command]).relkit("pack").exits(3).stderr


def test_a_script_saved_with_windows_line_ends_gets_its_remedy(tmp_path):
    project = make_project(tmp_path, files={"build.sh": "#!/bin/sh\r\ntrue\r\n"})
    assert "CRLF" in project.relkit("pack").exits(3).stderr


@pytest.mark.parametrize("line", ["#!/nowhere/sh -e", "#! /nowhere/env sh", "#!/nowhere/env -S sh -eu\r"])
def test_on_windows_a_script_is_run_by_the_program_that_it_names(tmp_path, monkeypatch, line):
    monkeypatch.setattr("relkit.release.script._SYSTEM_RUNS_SCRIPTS", False)
    project = scripted(tmp_path, "", command=["./build.sh", "a b"])
    (project.root / "build.sh").write_text(f'{line}\necho "$1" > seen{FINISH}')
    project.relkit("pack").exits(0)
    assert (project.root / "seen").read_text() == "a b\n"
    (project.root / "build.sh").write_text("#!/bin/no-such-shell\n")
    assert "needs no-such-shell" in project.relkit("pack").exits(3).stderr


def test_a_program_comes_from_path_alone_never_from_the_checkout(tmp_path, monkeypatch):
    project = scripted(tmp_path, "", command=["compiler"], env={"PATH": f".:{os.environ['PATH']}"})
    write_files(project.root, {"compiler": f"#!/bin/sh{FINISH}", "build.sh": "#!/bin/compiler\n"})
    assert "write ./compiler" in project.relkit("pack").exits(3).stderr
    monkeypatch.setattr("relkit.release.script._SYSTEM_RUNS_SCRIPTS", False)
    config = project.root / "relkit.toml"
    config.write_text(config.read_text().replace('["compiler"]', '["./build.sh"]'))
    assert "needs compiler" in project.relkit("pack").exits(3).stderr


def test_a_powershell_script_is_run_by_powershell(tmp_path):
    path = os.pathsep.join([os.path.dirname(program("pwsh")), os.environ["PATH"]])  # noqa: PTH120
    project = scripted(tmp_path, "", command=["./build.ps1", "a&b $x"], binaries=["build.sh"])
    write_files(project.root, {"build.ps1": "Write-Output $args[0]\r\nexit 7\r\n"})
    assert "exit code 7:\na&b $x" in project.relkit("pack", env={"PATH": path}).exits(3).stderr


def test_on_windows_a_batch_files_arguments_are_quoted_for_cmd(tmp_path, monkeypatch):
    monkeypatch.setattr("relkit.release.script._SYSTEM_RUNS_SCRIPTS", False)
    arguments = ["plain", "a&b", "%PATH%", 'say "a|b"', "", "a b\\"]
    project = scripted(tmp_path, "", command=["./build.cmd", *arguments], env={"PATH": str(tmp_path)})
    write_files(project.root, {"build.cmd": "@echo off"})
    (project.root / "build.cmd").chmod(0o755)
    write_files(tmp_path, {"cmd": '#!/bin/sh\nprintf "%s\\n" "$*" "$RELKIT_BUILD_COMMAND"; exit 1'})
    said = project.relkit("pack", env={"PATH": f"{tmp_path}:{os.environ['PATH']}"}).exits(3).stderr
    assert "/d /v:off /c %RELKIT_BUILD_COMMAND%\n" in said
    assert said.endswith(' plain "a&b" "%PATH%" "say ""a|b""" "" "a b\\\\"\n')


def relkit_after(setup):
    """The command for a relkit of its own process, in which this code runs first."""
    return [sys.executable, "-c", f"import sys\n{setup}\nfrom relkit.cli.main import main\nsys.exit(main())"]


# Declares a secret at the moment when the module is imported, as a new kind's own file would.
NEW_KIND = """
from relkit.system.secrets import Secret
class Watcher:
    def find_spec(name, *_):
        if name == {module!r}:
            Secret("NEW_KINDS_LOGIN")
sys.meta_path.insert(0, Watcher)
sys.modules.update(cryptography=None, sigstore=None)
"""


@pytest.mark.parametrize("module", ["relkit.hosts.web", "relkit.publish.stores", "relkit.release.signers"])
def test_a_secret_that_a_new_kind_declares_is_withheld_and_pack_needs_no_cryptography(tmp_path, module):
    project = scripted(tmp_path, "env > seen" + FINISH)
    env = {"NEW_KINDS_LOGIN": "planted", "KEPT": "yes"}
    run(*relkit_after(NEW_KIND.format(module=module)), "pack", cwd=project.root, env=env).exits(0)
    seen = (project.root / "seen").read_text()
    assert "KEPT=yes" in seen and "planted" not in seen


SIGNAL_WHILE_WRITING = """
import os, signal
from relkit.release import {module}
signal.signal(signal.SIGHUP, signal.SIG_DFL)
write = {module}.write_hashed
{module}.write_hashed = lambda *arguments: (write(*arguments), os.kill(os.getpid(), {number}))[0]
"""


@pytest.mark.parametrize(
    ("module", "number"),
    [("pack", signal.SIGKILL), ("assemble", signal.SIGKILL), ("assemble", signal.SIGHUP)],
)
def test_what_a_killed_build_leaves_is_cleared_and_never_packed(tmp_path, module, number):
    project = make_project(tmp_path, build={"targets": ["linux-x64"], "include": ["."]})
    sums = (project.build() / "SHA256SUMS").read_text()
    doomed = relkit_after(SIGNAL_WHILE_WRITING.format(module=module, number=int(number)))
    assert run(*doomed, "build", "--key", project.key, cwd=project.root).code in (130, -signal.SIGKILL)
    assert bool(list(project.root.rglob(".relkit-*"))) == (number == signal.SIGKILL)
    assert (project.release / "SHA256SUMS").read_text() == sums
    assert (project.build() / "SHA256SUMS").read_text() == sums
    assert not list(project.root.rglob(".relkit-*"))
