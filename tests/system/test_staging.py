import ctypes
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from filelock import FileLock

from relkit.system import retry
from relkit.system.staging import atomic_file, atomic_folder, clear_abandoned, new_folder, write_atomic

on_windows = pytest.mark.skipif(sys.platform != "win32", reason="only Windows behaves so")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no modes")
def test_a_rewritten_file_keeps_its_mode_and_its_link(tmp_path):
    (tmp_path / "real").touch(0o700)
    (tmp_path / "link").symlink_to("real")
    write_atomic(tmp_path / "link", b"new")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "real").read_bytes() == b"new"
    assert (tmp_path / "real").stat().st_mode & 0o777 == 0o700


def test_a_failed_write_leaves_the_old_file(tmp_path):
    (tmp_path / "file").write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_file(tmp_path / "file") as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [b"old"]


def test_a_failed_swap_puts_the_old_folder_back(tmp_path, monkeypatch):
    write_atomic(tmp_path / "out/old", b"")
    rename = Path.rename

    def refuse_the_new(source, destination):
        if (source / "new").exists():
            raise OSError("refused")
        return rename(source, destination)

    monkeypatch.setattr(Path, "rename", refuse_the_new)
    with pytest.raises(OSError, match="refused"), atomic_folder(tmp_path / "out") as folder:
        (folder / "new").touch()
    assert sorted(tmp_path.rglob("*")) == [tmp_path / "out", tmp_path / "out/old"]


def files_under(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def test_what_is_put_into_a_folder_while_it_is_replaced_is_kept(tmp_path):
    for name in ("stale", "edited"):
        write_atomic(tmp_path / "out" / name, b"old")
    with atomic_folder(tmp_path / "out") as folder:
        (folder / "edited").write_bytes(b"new")
        (tmp_path / "out/edited").write_bytes(b"the user's")
        write_atomic(tmp_path / "out/notes/todo", b"mine")
    assert files_under(tmp_path) == {
        "out/edited": b"new",
        "out/edited.kept": b"the user's",
        "out/notes/todo": b"mine",
    }


def test_a_new_folder_replaces_nothing(tmp_path):
    with pytest.raises(FileExistsError), new_folder(tmp_path / "out") as folder:
        (folder / "ours").touch()
        write_atomic(tmp_path / "out/theirs", b"first")
    assert files_under(tmp_path) == {"out/theirs": b"first"}


KILLED_AT_A_RENAME = """
import itertools, os, sys
from pathlib import Path
from relkit.system.staging import atomic_folder

rename, calls = Path.rename, itertools.count(1)

def rename_or_die(*paths):
    if next(calls) == int(sys.argv[1]):
        os._exit(9)
    return rename(*paths)

Path.rename = rename_or_die
with atomic_folder(Path("out")) as folder:
    (folder / "new").touch()
"""


@pytest.mark.parametrize("rename", ["1", "2"])
def test_what_a_killed_run_left_is_cleared_and_the_old_folder_comes_back(tmp_path, rename):
    write_atomic(tmp_path / "out/old", b"whole")
    killed = subprocess.run([sys.executable, "-c", KILLED_AT_A_RENAME, rename], cwd=tmp_path, check=False)
    assert killed.returncode == 9 and list(tmp_path.glob(".relkit-*"))
    with atomic_folder(tmp_path / "other"):
        pass
    assert files_under(tmp_path) == {"out/old": b"whole"}
    assert sorted(path.name for path in tmp_path.iterdir()) == ["other", "out"]


def test_a_live_run_and_a_users_folder_are_not_cleared(tmp_path):
    write_atomic(tmp_path / ".relkit-mine.tmp/notes", b"mine")
    with atomic_folder(tmp_path / "out") as folder:
        (folder / "new").touch()
        clear_abandoned(tmp_path)
    assert files_under(tmp_path) == {"out/new": b"", ".relkit-mine.tmp/notes": b"mine"}


def test_a_run_whose_folder_is_cleared_before_it_is_locked_takes_another(tmp_path, monkeypatch):
    acquire, rename, late_renames = FileLock.acquire, Path.rename, []

    def acquire_after_another_run(lock, *arguments, **options):
        # The other run has had the lock, and moves the folder away only once this one is writing.
        monkeypatch.setattr(FileLock, "acquire", acquire)
        with monkeypatch.context() as patch:
            patch.setattr(Path, "rename", lambda *paths: late_renames.append(paths) or paths[1])
            clear_abandoned(tmp_path)
        return acquire(lock, *arguments, **options)

    monkeypatch.setattr(FileLock, "acquire", acquire_after_another_run)
    with atomic_folder(tmp_path / "out") as folder:
        (late_rename,) = late_renames
        with suppress(FileNotFoundError):
            rename(*late_rename)
        (folder / "new").touch()
    assert files_under(tmp_path) == {"out/new": b""}


def test_a_replaced_folder_leaves_no_read_only_file_behind(tmp_path):
    write_atomic(tmp_path / "out/deep/old", b"")
    (tmp_path / "out/deep/old").chmod(0o444)
    with atomic_folder(tmp_path / "out") as folder:
        (folder / "new").touch()
    assert files_under(tmp_path) == {"out/new": b""}


@on_windows
def test_a_file_that_is_open_for_a_moment_is_replaced_afterwards(tmp_path, monkeypatch):
    write_atomic(tmp_path / "file", b"old")
    with (tmp_path / "file").open() as scanner:
        monkeypatch.setattr(retry.time, "sleep", lambda _seconds: scanner.close())
        write_atomic(tmp_path / "file", b"new")
        assert scanner.closed
    assert files_under(tmp_path) == {"file": b"new"}


@on_windows
def test_a_file_that_stays_open_is_named_and_left_whole(tmp_path):
    write_atomic(tmp_path / "file", b"old")
    with (tmp_path / "file").open(), pytest.raises(PermissionError, match="in use") as refusal:
        write_atomic(tmp_path / "file", b"new")
    assert Path(refusal.value.filename).name == "file"
    assert files_under(tmp_path) == {"file": b"old"}


def access_list(path):
    """Return the trustees that Windows admits to a file, as SDDL names them."""
    security = ctypes.windll.advapi32
    descriptor, text, dacl = ctypes.create_string_buffer(4096), ctypes.c_wchar_p(), 4
    assert security.GetFileSecurityW(str(path), dacl, descriptor, 4096, ctypes.byref(ctypes.c_ulong()))
    assert security.ConvertSecurityDescriptorToStringSecurityDescriptorW(
        descriptor, 1, dacl, ctypes.byref(text), None
    )
    return set(re.findall(r";([^;]+)\)", text.value))


def test_a_private_file_admits_only_its_owner_even_before_it_is_written(tmp_path):
    def is_private(path):
        if sys.platform == "win32":
            # Wine adds the system's account, SY, to every list.
            trustees = access_list(path) - {"SY"}
            return len(trustees) == 1 and trustees.pop().startswith(("S-1-5-21-", "LA"))
        return path.stat().st_mode & 0o077 == 0

    with atomic_file(tmp_path / "key", mode=0o600) as file:
        assert is_private(Path(file.name))
        file.write(b"line\nline\x1a")
    assert is_private(tmp_path / "key") and files_under(tmp_path) == {"key": b"line\nline\x1a"}
