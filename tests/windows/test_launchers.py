"""A program with data under pwsh.exe and cmd.exe."""

import pytest

from tests.support.projects import make_project
from tests.support.repositories import commit
from tests.windows.test_installer import install, running, updater
from tests.windows.wine import python_program

pytestmark = pytest.mark.system

PROGRAM = """
import os, pathlib, sys, time
print("hello", (pathlib.Path(sys.argv[0]).parent / "../words/version").read_text(), sys.argv[2:], flush=True)
while not os.path.exists(sys.argv[1]):
    time.sleep(0.05)
sys.exit(7)
"""


def test_the_launcher_starts_each_release_with_its_data_while_the_old_one_runs(windows, tmp_path):
    build = {"targets": ["windows-x64"], "command": None, "data": ["words"]}
    build["binaries"] = [{"from": "hello.exe", "to": "bin/hello.exe"}]
    project, folder = make_project(tmp_path, tag=None, build=build), tmp_path / "my tools"
    for version in ("1.0.0", "1.1.0"):
        files = {"hello.exe": python_program(PROGRAM), "words/version": version}
        commit(project.root, files, tag=f"v{version}")
        project.build("--out", tmp_path / version)

    def greeting():
        return windows.run("cmd", "/c", "hello.cmd", ".", "a b", cwd=folder).exits(7).stdout.strip()

    install(windows, tmp_path / "1.0.0", "-Dir", folder, "-NoModifyPath").exits(0)
    assert greeting() == "hello 1.0.0 ['a b']"
    (real,) = folder.glob(".hello-files/*/bin/hello.exe")
    with running(windows, real, tmp_path / "stop"):
        updater(windows, folder, "-From", tmp_path / "1.1.0").exits(0)
        assert greeting() == "hello 1.1.0 ['a b']"
    updater(windows, folder, "-Uninstall").exits(0)
    assert not folder.exists()
