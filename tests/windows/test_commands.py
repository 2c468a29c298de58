"""relkit's command line on Windows Python."""

import json
import re
import shutil
import tarfile

import pytest

from tests.support.audits import RECORDS
from tests.support.binaries import pe
from tests.support.commands import relkit, run
from tests.support.git_server import GitServer
from tests.support.needs import CHECKOUT
from tests.support.osv import write_database
from tests.support.projects import make_project
from tests.support.repositories import commit, git
from tests.support.scaffolds import SOURCE, new_project
from tests.support.workflows import CI, SHA, workflow
from tests.windows.wine import PYTHON, python_program, windows_path

pytestmark = pytest.mark.system

PREBUILT = {"targets": ["windows-x64"], "command": None, "binaries": ["bin/hello.exe"]}


def failures(outcome):
    return [result for result in outcome.json["results"] if result["status"] == "fail"]


def test_it_is_windows_and_the_relkit_of_this_checkout(windows):
    shown = windows.run(PYTHON, "-c", "import sys, relkit; print(sys.platform, *relkit.__path__)").exits(0)
    assert shown.stdout.strip() == f"win32 {windows_path(CHECKOUT / 'relkit')}"


def test_processes_and_staging_pass_their_own_tests(windows):
    files = ["tests/system/test_process.py", "tests/system/test_staging.py"]
    tested = windows.run(PYTHON, "-m", "pytest", "-q", "-p", "no:cacheprovider", *files, cwd=CHECKOUT).exits(
        0
    )
    assert re.findall(r"Skipped: (.*)\r", tested.stdout) == ["Windows has no modes"]


def test_a_new_project_goes_from_init_to_a_release_that_verifies_on_both_systems(windows, tmp_path):
    root = new_project(tmp_path, {"dist/windows-x64/hello.exe": pe("x64")})
    settings = {"cwd": root, "env": {"RELKIT_CONFIG_DIR": tmp_path / "settings"}}
    windows.relkit("init", "--private", "--relkit-source", SOURCE, **settings).exits(0)
    (key,) = (tmp_path / "settings").rglob("*.key")
    # Wine keeps an access list as a mode, in which the group stands for the user too.
    assert key.stat().st_mode & 0o007 == 0
    relkit("generate", "--check", cwd=root).exits(0)

    commit(root, tag="v1.0.0")
    windows.relkit("build", "--key", key, **settings).exits(0)
    windows.relkit("verify", "release", **settings).exits(0)
    relkit("verify", "release", cwd=root).exits(0)

    (archive,) = (root / "release").glob("*.zip")
    archive.write_bytes(archive.read_bytes() + b"\0")
    refused = windows.relkit("verify", "release", "--format=json", **settings).exits(1)
    assert {result["subject"] for result in failures(refused)} == {archive.name}


def test_a_pack_from_windows_seals_to_the_same_bytes_as_one_from_linux(windows, tmp_path):
    files = {
        "bin/hello.exe": pe("x64"),
        "run.sh": "#!/bin/sh\n",
        "plain.cmd": "@echo off\r\n",
        **dict.fromkeys(["doc/B.md", "doc/a.md", "doc/c.MD", "doc/größe.md"], "text\n"),
        **dict.fromkeys(["extra/Z.txt", "extra/y.txt", "extra/x.TXT"], "asset\n"),
    }
    patterns = {"include": ["run.sh", "plain.cmd", "doc/*.md"], "assets": ["extra/*.txt"]}
    project = make_project(tmp_path, files=files, build=PREBUILT | patterns | {"format": "tar.gz"})
    from_linux = (project.build() / "SHA256SUMS").read_text()

    # As Git for Windows checks out: the modes are in the index alone.
    clone = tmp_path / "on windows"
    git(tmp_path, "clone", "--quiet", project.root, clone)
    git(clone, "config", "core.fileMode", "false")
    (clone / "run.sh").chmod(0o644)
    windows.relkit("pack", cwd=clone).exits(0)

    shutil.rmtree(project.release)
    shutil.rmtree(project.packs, ignore_errors=True)
    shutil.copytree(clone / "release.pack", project.packs, copy_function=shutil.copyfile)
    project.relkit("seal", "--key", project.key).exits(0)
    assert (project.release / "SHA256SUMS").read_text() == from_linux
    with tarfile.open(project.release / "hello-windows-x64.tar.gz") as archive:
        modes = {member.name.rpartition("/")[2]: member.mode for member in archive if member.isfile()}
    assert modes == {"hello.exe": 0o755, "run.sh": 0o755} | dict.fromkeys(
        ["plain.cmd", "B.md", "a.md", "größe.md"], 0o644
    )


def test_the_checks_find_faults_and_never_run_a_git_that_the_checkout_holds(windows, tmp_path):
    root, marker = tmp_path / "checkout", tmp_path / "planted-git-ran"
    planted = python_program(f"open({windows_path(marker)!r}, 'w')")
    commit(root, {"requirements.txt": "good==1.0\n", CI: workflow(f"a/b@{SHA}"), "git.exe": planted})
    commit(root, {"requirements.txt": "good==1.0\nbad==1.0\n", CI: workflow("a/größe@v1")})
    database = write_database(tmp_path / "osv", RECORDS)

    pins = windows.relkit("verify", "--workflows", "--format=json", cwd=root).exits(1)
    assert [(result["file"], result["subject"]) for result in failures(pins)] == [(CI, "a/größe@v1")]
    options = ["--db", database, "--only=advisory", "--base=HEAD~1", "--format=json"]
    audit = windows.relkit("audit", *options, cwd=root).exits(1)
    (finding,) = failures(audit)
    assert finding["file"] == "requirements.txt" and "PYSEC-1" in json.dumps(finding)
    assert not marker.exists()

    # Windows's own search does find it.
    windows.run(PYTHON, "-c", "import subprocess; subprocess.run('git')", cwd=root).exits(0)
    assert marker.exists()


def test_a_piped_diff_is_one_that_git_applies(windows, tmp_path):
    root = tmp_path / "checkout"
    text = workflow("a/b@v1") + "      # Größe → 大\n"
    commit(root, {CI: text})
    with GitServer(tmp_path / "server") as server:
        pinned = server.commit("a/b", tag="v1")
        shown = windows.relkit("pin", "--dry-run", cwd=root, env={"GITHUB_SERVER_URL": server.url}).exits(0)
    assert "\r" not in shown.output
    run("git", "apply", cwd=root, stdin=shown.stdout).exits(0)
    assert (root / CI).read_bytes().decode() == text.replace("@v1", f"@{pinned} # v1")


@pytest.mark.parametrize("script", ["./build.cmd", "./build.ps1"])
def test_a_build_script_gets_its_arguments_as_text(windows, tmp_path, script):
    # No %NAME% here: Wine's cmd, unlike that of Windows, expands what `%*` gives once more.
    arguments = ["a&b", "two words", "$env:OS", "x>y", "a^b", "out\\my folder\\"]
    files = {
        "build.ps1": "ConvertTo-Json $args | Set-Content arguments.json\n",
        "build.cmd": "@record.exe %*\r\n",
        "record.exe": python_program(
            "import json, sys; json.dump(sys.argv[1:], open('arguments.json', 'w'))"
        ),
        "bin/hello.exe": pe("x64"),
    }
    project = make_project(tmp_path, files=files, build=PREBUILT | {"command": [script, *arguments]})
    windows.run_in_console(PYTHON, "-m", "relkit", "pack", cwd=project.root).exits(0)
    assert json.loads((project.root / "arguments.json").read_text()) == arguments
