import os
import sys

import pytest

from relkit.system import process, secrets
from relkit.system.errors import IncompleteError


def test_a_huge_log_keeps_its_end_but_other_output_is_whole():
    command = [sys.executable, "-c", f"print('x' * {process.LOG_LIMIT}, 'the cause')"]
    log = process.run(command, timeout=60, merge_output=True).stdout
    assert len(log) == process.LOG_LIMIT and log.endswith(b" the cause\n")
    assert len(process.run(command, timeout=60).stdout) > process.LOG_LIMIT


@pytest.mark.parametrize("entry", [".", "", "tools/.."])
def test_a_program_in_the_current_folder_is_never_taken_for_one_on_path(tmp_path, monkeypatch, entry):
    (tmp_path / "tools").mkdir()
    (tmp_path / "git").write_text("#!/bin/sh\necho planted\n")
    (tmp_path / "git").chmod(0o755)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{entry}{os.pathsep}{os.environ['PATH']}")
    assert process.run(["git", "--version"], timeout=60).stdout.startswith(b"git version")
    monkeypatch.setenv("PATH", entry)
    with pytest.raises(IncompleteError, match="not on PATH"):
        process.run(["git"], timeout=60)


def test_on_windows_a_program_is_found_by_its_ending_and_not_in_the_current_folder(tmp_path, monkeypatch):
    for folder in ("checkout", "installed"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "git.exe").touch(0o755)
    monkeypatch.chdir(tmp_path / "checkout")
    monkeypatch.setattr(process.sys, "platform", "win32")
    assert process.find_program("git", str(tmp_path / "installed")) == str(tmp_path / "installed/git.exe")
    assert process.find_program("git", str(tmp_path)) is None


def test_a_declared_secret_reaches_no_child_and_no_output(monkeypatch):
    monkeypatch.setattr(secrets, "_declared_variables", set())
    monkeypatch.setenv("STORE_LOGIN", "planted-value")
    show = [sys.executable, "-c", "import os; print(os.environ.get('STORE_LOGIN'))"]
    assert process.run(show, timeout=60).output == "planted-value"
    assert secrets.Secret("STORE_LOGIN").token() == "planted-value"
    assert process.run(show, timeout=60).output == "None"
    assert secrets.scrub("sent planted-value") == "sent ***"
