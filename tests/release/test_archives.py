import os
import random
import shutil
import sys
import tarfile
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from relkit.release.packagers.archives import ZipPackager
from relkit.release.packagers.streams import BLOCK, Member, ParallelDeflate
from tests.support.commands import RELKIT, run
from tests.support.needs import program
from tests.support.projects import make_project, one_target

COMMIT_TIME = 1767323045
LONG_NAME = f"docs/{'long' * 30}/grüße und mehr.txt"


def compressible(size):
    words = [random.Random(index).randbytes(12) for index in range(500)]
    return b"".join(random.Random(1).choices(words, k=size // 12 + 1))[:size]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    made = make_project(
        tmp_path_factory.mktemp("archives"),
        files={
            "data.bin": compressible(3 * BLOCK + 5),
            LONG_NAME: "text",
            "empty": "",
            "tool.sh": "#!/bin/sh\n",
        },
        build={"targets": ["linux-x64", "windows-x64"], "include": ["data.bin", "docs", "empty", "*.sh"]},
    )
    made.build()
    return made


@pytest.mark.parametrize(
    ("unpacker", "archive"),
    [
        (["tar", "-xzf"], "hello-linux-x64.tar.gz"),
        (["busybox", "tar", "-xzf"], "hello-linux-x64.tar.gz"),
        (["unzip", "-q"], "hello-windows-x64.zip"),
        (["busybox", "unzip", "-q"], "hello-windows-x64.zip"),
    ],
)
def test_stock_programs_unpack_the_archives(project, tmp_path, unpacker, archive):
    command = [program(unpacker[0]), *unpacker[1:], project.release / archive]
    assert run(*command, cwd=tmp_path, env={"LC_ALL": "C.UTF-8"}).exits(0).stderr == ""
    for name in ("data.bin", LONG_NAME, "empty"):
        assert (tmp_path / name).read_bytes() == (project.root / name).read_bytes()
    assert run(next(tmp_path.glob("hello*"))).exits(0).stdout.startswith("hello 1.0.0")


def test_a_tarball_is_one_gzip_member(project):
    first_member = zlib.decompressobj(wbits=31)
    unpacked = first_member.decompress((project.release / "hello-linux-x64.tar.gz").read_bytes())
    assert first_member.eof and first_member.unused_data == b""
    assert len(unpacked) > 3 * BLOCK


def test_members_carry_the_commits_time_no_owner_and_one_of_two_modes(project):
    with tarfile.open(project.release / "hello-linux-x64.tar.gz") as archive:
        assert {(m.mtime, m.uid, m.gid, m.uname, m.gname) for m in archive} == {(COMMIT_TIME, 0, 0, "", "")}
        modes = {member.name: member.mode for member in archive}
    assert list(modes) == sorted(modes)
    assert (modes["hello"], modes["tool.sh"], modes["data.bin"]) == (0o755, 0o755, 0o644)
    with zipfile.ZipFile(project.release / "hello-windows-x64.zip") as archive:
        assert {member.date_time for member in archive.infolist()} == {(2026, 1, 2, 3, 4, 4)}


@pytest.mark.skipif(sys.platform != "linux", reason="needs taskset")
def test_the_bytes_do_not_depend_on_clock_umask_owner_zone_folder_or_cores(project, tmp_path):
    elsewhere = tmp_path / "another földer"
    script = 'umask 077 && git clone --quiet "$1" "$2"'
    run("sh", "-c", script, "sh", project.root, elsewhere).exits(0)
    os.utime(elsewhere / "data.bin", (1e9, 1e9))
    if os.geteuid() == 0:
        shutil.chown(elsewhere / "data.bin", 1234, 1234)
    one_core = [program("taskset"), "--cpu-list", min(os.sched_getaffinity(0))]
    env = {"TZ": "Pacific/Kiritimati", "LC_ALL": "C", "SOURCE_DATE_EPOCH": "1", "PYTHONHASHSEED": "7"}
    build = [*one_core, *RELKIT, "build", "--key", project.key]
    run("sh", "-c", 'umask 077 && exec "$@"', "sh", *build, cwd=elsewhere, env=env).exits(0)
    assert (elsewhere / "release/SHA256SUMS").read_text() == (project.release / "SHA256SUMS").read_text()


@settings(max_examples=12)
@given(st.sampled_from([0, 1, BLOCK - 1, BLOCK, BLOCK + 1, 11 * BLOCK]), st.integers(10_000, 3 * BLOCK))
def test_the_stream_is_the_same_however_it_is_fed_and_however_many_workers_there_are(size, piece):
    data = (compressible(50_000) * (size // 50_000 + 1))[:size]

    def deflate(workers, step):
        with ThreadPoolExecutor(workers) as pool:
            stream = ParallelDeflate(pool)
            return b"".join(
                [*(stream.compress(data[at : at + step]) for at in range(0, size, step)), stream.flush()]
            )

    compressed = deflate(5, piece)
    assert compressed == deflate(1, size or 1)
    assert zlib.decompress(compressed, wbits=-15) == data


@pytest.mark.parametrize("archive_format", ["tar.gz", "zip"])
@pytest.mark.parametrize("change", ["echo more >>", "printf X 1<>"])
def test_a_file_that_changes_before_it_is_archived_is_refused(tmp_path, archive_format, change):
    staged = "release.pack/linux-x64/files/build.sh"
    script = f"#!/bin/sh\nif [ -f {staged} ]; then {change} {staged}; fi\n"
    build = {"targets": ["linux-x64", "macos-x64"], "binaries": ["build.sh"], "format": archive_format}
    project = one_target(tmp_path, {"build.sh": script}, **build)
    assert "has changed since it was packed" in project.relkit("build", "--dev").exits(1).stderr
    assert not project.release.exists()


def test_a_commit_from_before_1980_still_makes_a_zip(tmp_path):
    chunks = ZipPackager().encode([Member("old", 0o644, 3, [b"old"])], 0, tmp_path)
    (tmp_path / "old.zip").write_bytes(b"".join(chunks))
    assert zipfile.ZipFile(tmp_path / "old.zip").getinfo("old").date_time == (1980, 1, 1, 0, 0, 0)
