import _thread
import os
import signal
import subprocess
import sys
import threading
import time

import pytest
from filelock import FileLock

from relkit.system import process, secrets
from relkit.system.errors import IncompleteError
from tests.support.repositories import write_files


def test_a_huge_log_keeps_its_end_but_other_output_is_whole():
    command = [sys.executable, "-c", f"print('x' * {process.LOG_LIMIT}, 'the cause')"]
    log = process.run(command, timeout=60, merge_output=True).stdout
    assert len(log) == process.LOG_LIMIT and log.endswith(f" the cause{os.linesep}".encode())
    assert len(process.run(command, timeout=60).stdout) > process.LOG_LIMIT


@pytest.mark.parametrize("entry", [".", "", "tools/.."])
def test_a_program_in_the_current_folder_is_never_taken_for_one_on_path(tmp_path, monkeypatch, entry):
    (tmp_path / "tools").mkdir()
    write_files(tmp_path, {"git": "#!/bin/sh\necho planted\n", "git.cmd": "@echo planted"})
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


# The middle process ends at once, so that nothing links the last one to the first.
LEAVES_AN_ORPHAN = """
import os, subprocess, sys, time
from filelock import FileLock

if sys.argv[1] == "first":
    subprocess.run([sys.executable, __file__, "middle"])
    while not os.path.exists("started"):
        time.sleep(0.02)
    time.sleep(float(sys.argv[2]))
elif sys.argv[1] == "middle":
    subprocess.Popen([sys.executable, __file__, "orphan"])
else:
    with FileLock("held"):
        open("started", "w").close()
        deadline = time.monotonic() + 60
        while not os.path.exists("dismissed") and time.monotonic() < deadline:
            time.sleep(0.02)
        open("lived-on", "w").close()
"""


def run_with_an_orphan(folder, *, seconds, timeout=120):
    (folder / "script.py").write_text(LEAVES_AN_ORPHAN)
    return process.run([sys.executable, "script.py", "first", str(seconds)], cwd=folder, timeout=timeout)


def orphan_lived_on(folder):
    assert (folder / "started").exists()
    (folder / "dismissed").touch()
    with FileLock(folder / "held", timeout=60):
        return (folder / "lived-on").exists()


def once_started(folder, action):
    def watch():
        while not (folder / "started").exists():
            time.sleep(0.02)
        action()

    threading.Thread(target=watch, daemon=True).start()


@pytest.fixture
def ctrl_c():
    """Make Ctrl-C interrupt, also where the tests were started with it ignored."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


def test_the_time_limit_ends_an_orphan_too(tmp_path, monkeypatch):
    class ExpiresOnceStarted(threading.Timer):
        def start(self):
            once_started(tmp_path, self.function)

    monkeypatch.setattr(threading, "Timer", ExpiresOnceStarted)
    with pytest.raises(IncompleteError, match="time limit"):
        run_with_an_orphan(tmp_path, seconds=60)
    assert not orphan_lived_on(tmp_path)


@pytest.mark.skipif(sys.platform != "win32", reason="elsewhere the signal itself ends the wait")
def test_ctrl_c_ends_a_program_that_ignores_it(tmp_path, ctrl_c):
    once_started(tmp_path, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):
        run_with_an_orphan(tmp_path, seconds=90)
    assert not orphan_lived_on(tmp_path)


def test_ctrl_c_while_a_program_starts_ends_it(monkeypatch, ctrl_c):
    start, started = subprocess.Popen, []

    def start_then_interrupt(*arguments, **options):
        started.append(start(*arguments, **options))
        signal.raise_signal(signal.SIGINT)
        return started[0]

    monkeypatch.setattr(subprocess, "Popen", start_then_interrupt)
    with pytest.raises(KeyboardInterrupt):
        process.run([sys.executable, "-c", "import time; time.sleep(60)"], timeout=120)
    assert started[0].poll() not in (None, 0)
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler


def test_a_daemon_outlives_a_program_that_ends_in_time(tmp_path):
    assert run_with_an_orphan(tmp_path, seconds=0).code == 0
    assert orphan_lived_on(tmp_path)
