"""`relkit try`, with the real installers and programs that really crash."""

import hashlib
import platform
import shutil
import sys
from pathlib import Path

import pytest

from relkit.system.process import Finished
from relkit.workflows import install_trial, starting
from tests.support.commands import relkit, run
from tests.support.github import LoopbackGitHub
from tests.support.needs import program
from tests.support.projects import make_project
from tests.support.repositories import write_files
from tests.support.server import Server, serve_folder

pytestmark = pytest.mark.skipif(
    (sys.platform, platform.machine()) != ("linux", "x86_64"), reason="the builds are for Linux on x64"
)


def built(folder, script="echo hello", *, files=None, tables=None, **build):
    files = {"hello": f"#!/bin/sh\n{script}\n"} | (files or {})
    recipe = {"targets": ["linux-x64"], "command": [], "binaries": ["hello"]} | build
    project = make_project(folder, files=files, build=recipe, **(tables or {}))
    project.build()
    return project


def digest_of(release):
    return hashlib.sha256((release / "SHA256SUMS").read_bytes()).hexdigest()


@pytest.fixture(scope="module")
def sound(tmp_path_factory):
    """With no --version, a program is not broken."""
    return built(tmp_path_factory.mktemp("sound"), 'echo "unknown option $1" >&2; exit 2').release


def test_a_release_is_installed_started_updated_and_uninstalled_and_leaves_nothing(sound, home):
    outcome = relkit("try", sound).exits(0)
    assert outcome.stdout == "linux-x64 with sh: installed, started, updated and uninstalled\n"
    assert "signature   verified" in outcome.stderr
    assert not list(home.iterdir())


@pytest.mark.parametrize(
    ("script", "test", "said"),
    [
        ("kill -SEGV $$", None, "cannot start: with --version it was ended by signal 11"),
        ("exec ./no-such-runtime", None, "cannot start: with --version it exited with 127"),
        (
            '[ "$1" = --version ]',
            ["self-test", "{version}"],
            "`hello self-test 1.0.0`, from build.test, failed with exit code 1",
        ),
    ],
)
def test_a_program_that_cannot_start_fails(tmp_path, script, test, said):
    release = built(tmp_path, script, test=test).release
    assert said in relkit("try", release).exits(1).stderr
    assert "NOT started" in relkit("try", release, "--skip", "linux-x64").exits(0).stdout


def test_every_program_of_every_build_for_this_machine_is_started(tmp_path):
    targets = ["linux-x64", "linux-x64-musl", "linux-arm64", "macos-x64"]
    helpers = {f"{target}/helper": "#!/bin/sh\nkill -ABRT $$\n" for target in targets}
    for chosen, other in (targets[:2], targets[1::-1]):
        files = helpers | {f"{chosen}/helper": "#!/bin/sh\n"}
        project = built(
            tmp_path / chosen, files=files, targets=targets, binaries=["hello", "{target}/helper"]
        )
        assert f"{other}: helper cannot start" in relkit("try", project.release).exits(1).stderr
        *tried, last = relkit("try", project.release, "--skip", other).exits(0).stdout.splitlines()
        assert (len(tried), last) == (2, "Not tried on this machine: linux-arm64, macos-x64")


def test_a_missing_library_is_a_loader_error(tmp_path):
    write_files(
        tmp_path, {"gone.c": "int gone() { return 0; }", "a.c": "int gone(); int main() { return gone(); }"}
    )
    run(program("cc"), "-shared", "-o", "libgone.so", "gone.c", cwd=tmp_path).exits(0)
    run(program("cc"), "-o", "a", "a.c", "-L.", "-lgone", cwd=tmp_path).exits(0)
    project = built(tmp_path, files={"hello": (tmp_path / "a").read_bytes()})
    assert "libgone.so" in relkit("try", project.release).exits(1).stderr


def test_a_program_that_keeps_running_has_started_but_has_not_passed_its_test(tmp_path, monkeypatch):
    monkeypatch.setattr(starting, "START_SECONDS", 0.2)
    monkeypatch.setattr(starting, "TEST_SECONDS", 0.2)
    relkit("try", built(tmp_path / "a", "sleep 60").release).exits(0)
    assert "time limit" in relkit("try", built(tmp_path / "b", "sleep 60", test=[]).release).exits(1).stderr


@pytest.mark.parametrize(
    ("code", "output", "is_fault"),
    [
        (1, "./a: /lib/x86_64-linux-gnu/libc.so.6: version `GLIBC_2.38' not found (required by ./a)", True),
        (255, "[PYI-12:ERROR] Failed to load Python shared library 'libpython3.13.so.1.0'", True),
        (1, "Traceback (most recent call last):\nModuleNotFoundError: No module named 'a'", True),
        (1, "Error: Could not find or load main class A", True),
        (2, "panic: runtime error: invalid memory address\n\ngoroutine 1 [running]:", True),
        (139, "Segmentation fault", True),
        (0xC0000135, "", True),
        (0xFFFFFFFF, "unknown option", False),
        (129, "usage: git [-v]", False),
        (1, "no such file: --version", False),
        (0, "ModuleNotFoundError: an optional one", False),
    ],
)
def test_only_a_crash_or_a_loader_error_is_a_fault(code, output, is_fault):
    assert starting.is_fault(Finished(code, b"", output.encode())) == is_fault


@pytest.mark.parametrize(
    ("name", "with_sums"), [("install.sh", False), ("install.sh", True), ("release.json", False)]
)
def test_an_installer_that_was_replaced_is_not_run(sound, tmp_path, name, with_sums):
    served = shutil.copytree(sound, tmp_path / "served")
    old, planted = (served / name).read_bytes(), f"touch {tmp_path}/ran".encode()
    (served / name).write_bytes(planted)
    if with_sums:
        digests = (hashlib.sha256(data).hexdigest() for data in (old, planted))
        (served / "SHA256SUMS").write_text((served / "SHA256SUMS").read_text().replace(*digests))
    with Server(serve_folder(served)) as server:
        assert "nothing was run" in relkit("try", server.url, "--expect", digest_of(sound)).exits(1).stderr
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(
    ("action", "said"),
    [("update", "hello is missing after the update"), ("uninstall", "the uninstall left hello")],
)
def test_an_updater_that_does_nothing_and_exits_0_fails(sound, tmp_path, action, said):
    release = shutil.copytree(sound, tmp_path / "release")
    restore = {"update": "", "uninstall": 'cp "$0" "${0%-update}"'}[action]
    installer = f"""
        echo Installing hello 1.0.0 for linux-x64 && mkdir bin
        printf '#!/bin/sh\\n' >bin/hello
        printf '#!/bin/sh\\n%s' '{restore}' >bin/hello-update
        chmod +x bin/*
    """
    (release / "install.sh").write_text(installer)
    (release / "SHA256SUMS").write_text(run("sha256sum", "install.sh", "release.json", cwd=release).stdout)
    assert said in relkit("try", release).exits(1).stderr


@pytest.mark.parametrize("private", [False, True])
def test_a_token_is_used_only_for_a_private_release_and_never_reaches_the_program(tmp_path, private):
    with LoopbackGitHub(private=private) as github:
        tables = {"project": {"repository": github.repository, "private": private}}
        project = built(tmp_path, '[ -z "$GH_TOKEN" ]', test=[], tables=tables)
        github.add_release("v1.0.0", project.release)
        arguments = ("try", project.manifest["url"], "--expect", digest_of(project.release))
        relkit(*arguments, env=github.env).exits(0)
        assert any("Authorization" in request.headers for request in github.server.requests) == private
        relkit(*arguments, env=github.env | {"GH_TOKEN": ""}).exits(3 if private else 0)


@pytest.mark.system
def test_on_windows_the_update_and_the_uninstall_go_through_the_cmd_launcher(tmp_path, monkeypatch):
    """PowerShell 7 stands in for Windows: for cmd, it runs the script that the launcher names."""
    project = built(
        tmp_path, files={"hello.exe": "#!/bin/sh\n"}, targets=["windows-x64"], binaries=["hello.exe"]
    )
    pwsh = (program("pwsh"), "-NoProfile", "-File")
    shell = install_trial.InstallerShell(pwsh, "install.ps1", "-update.cmd")
    monkeypatch.setattr(install_trial, "shells_here", lambda: [shell])
    really_run, launched = install_trial.process.run, []

    def run_as_windows(command, **options):
        first = Path(command[0])
        if first.suffix == ".cmd":
            assert ".hello-update.ps1" in first.read_text()
            launched.append(command[1])
            command = [*pwsh, first.with_name(".hello-update.ps1"), *command[1:]]
        finished = really_run(command, **options)
        for installed in options["cwd"].glob("bin/hello*"):
            installed.chmod(0o755)
        return finished

    monkeypatch.setattr(install_trial.process, "run", run_as_windows)
    relkit("try", project.release, env={"HELLO_TARGET": "windows-x64"}).exits(0)
    assert launched == ["-Version", "-Uninstall"]


@pytest.mark.parametrize(
    ("arguments", "code", "said"),
    [
        (["https://downloads.example/v1"], 2, "give --expect"),
        (["--expect", ""], 2, "64 hex digits"),
        (["--skip", "linux-arm64"], 2, "has only linux-x64"),
        (["nowhere"], 3, "has no SHA256SUMS"),
    ],
)
def test_what_cannot_be_tried_is_no_pass(sound, arguments, code, said):
    assert said in relkit("try", *arguments, cwd=sound.parent).exits(code).stderr
