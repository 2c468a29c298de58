import os
from pathlib import Path

import pytest

from relkit.system.errors import InputError
from relkit.system.files import atomic_file, atomic_folder, read_bytes, write_atomic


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


def test_a_pipe_is_refused_instead_of_read_for_ever(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    with pytest.raises(InputError, match="not a regular file"):
        read_bytes(tmp_path / "pipe", 10)
