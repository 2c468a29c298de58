"""install.ps1 under pwsh.exe, with a registry and with files that Windows locks."""

import re
import shutil
from contextlib import contextmanager

import pytest

from tests.support.projects import make_project
from tests.support.repositories import commit
from tests.windows.wine import python_program, windows_path

pytestmark = pytest.mark.system

PROGRAM = """
import os, sys, time
print("hello {version}", flush=True)
while sys.argv[1:] and not os.path.exists(sys.argv[1]):
    time.sleep(0.05)
"""
USERS_PATH = r"%USERPROFILE%\bin;C:\Tools"


@pytest.fixture(scope="module")
def releases(windows, tmp_path_factory):
    """The folders of two releases. Given a file's name, their program runs until that exists."""
    folder = tmp_path_factory.mktemp("releases")
    build = {"targets": ["windows-x64"], "command": None, "binaries": ["hello.exe"]}
    project = make_project(folder, tag=None, build=build)
    for version in ("1.0.0", "1.1.0"):
        commit(
            project.root, {"hello.exe": python_program(PROGRAM.format(version=version))}, tag=f"v{version}"
        )
        project.build("--out", folder / version)
    return folder / "1.0.0", folder / "1.1.0"


def install(windows, release, *options, env=None):
    return windows.pwsh("-File", release / "install.ps1", "-From", release, *options, env=env)


def updater(windows, folder, *options):
    """Run the script that hello-update.cmd starts. Wine's cmd cannot run that file itself."""
    (script,) = folder.glob("*-update.ps1")
    return windows.pwsh("-File", script, *options)


def greeting(windows, folder):
    return windows.run(folder / "hello.exe").exits(0).stdout.strip()


def users_path(windows):
    """Return the type and the text of the user's PATH in the registry."""
    shown = windows.run("reg", "query", r"HKCU\Environment", "/v", "Path").exits(0).stdout
    return re.search(r"(REG_\w+) +(.*)\r", shown).groups()


@contextmanager
def running(windows, program, stop_file):
    with windows.start(program, stop_file) as process:
        try:
            assert process.stdout.readline().startswith(b"hello")
            yield
            assert process.poll() is None
        finally:
            stop_file.touch()


def test_install_update_while_running_and_uninstall_leave_the_machine_as_it_was(windows, releases, tmp_path):
    old, new = releases
    (local,) = windows.prefix.glob("drive_c/users/*/AppData/Local")
    folder = local / "Programs" / "hello"
    windows.run(
        "reg", "add", r"HKCU\Environment", "/f", "/v", "Path", "/t", "REG_EXPAND_SZ", "/d", USERS_PATH
    ).exits(0)

    install(windows, old).exits(0)
    assert greeting(windows, folder) == "hello 1.0.0"
    installed_path = ("REG_EXPAND_SZ", f"{windows_path(folder)};{USERS_PATH}")
    assert users_path(windows) == installed_path

    with running(windows, folder / "hello.exe", tmp_path / "stop"):
        updater(windows, folder, "-From", new).exits(0)
        assert greeting(windows, folder) == "hello 1.1.0"
    assert users_path(windows) == installed_path

    updater(windows, folder, "-Uninstall").exits(0)
    assert users_path(windows) == ("REG_EXPAND_SZ", USERS_PATH)
    assert list(folder.rglob("*")) == [] and not folder.exists()


def test_a_running_program_is_kept_whole_by_a_forged_update_and_by_an_uninstall(windows, releases, tmp_path):
    old, new = releases
    folder = tmp_path / "my tools [1]"
    install(windows, old, "-Dir", folder, "-NoModifyPath").exits(0)
    before = sorted(folder.rglob("*"))

    forged = shutil.copytree(new, tmp_path / "forged")
    shutil.copyfile(old / "SHA256SUMS.sig", forged / "SHA256SUMS.sig")
    assert "signature" in updater(windows, folder, "-From", forged).exits(1).output
    with running(windows, folder / "hello.exe", tmp_path / "stop"):
        assert "running" in updater(windows, folder, "-Uninstall").exits(1).output
    assert sorted(folder.rglob("*")) == before
    assert greeting(windows, folder) == "hello 1.0.0"


def test_an_installer_stays_out_of_a_folder_that_another_has_locked(windows, releases, tmp_path):
    folder = tmp_path / "tools"
    folder.mkdir()
    holder = tmp_path / "holder.exe"
    lock = windows_path(folder / ".hello-install.lock")
    holder.write_bytes(python_program(f"held = open({lock!r}, 'w')" + PROGRAM.format(version="holder")))
    with running(windows, holder, tmp_path / "stop"):
        refused = install(windows, releases[0], "-Dir", folder, "-NoModifyPath", env={"HELLO_TIMEOUT": 1})
    assert "another installer" in refused.exits(1).output
    assert not (folder / "hello.exe").exists()
