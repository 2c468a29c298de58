import re
import shutil
import sys
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from relkit.model.targets import Target, known_target
from relkit.release.executables import inspect_for
from relkit.system.errors import CheckError
from tests.support.binaries import arm_elf, elf, mach_o, pe, universal
from tests.support.commands import run
from tests.support.needs import program

GLIBC = "/lib64/ld-linux-x86-64.so.2"
MUSL = "/lib/ld-musl-x86_64.so.1"


def inspect(folder, target, data, name="program"):
    (folder / "program").write_bytes(data)
    return inspect_for(known_target(target), folder / "program", name)


@pytest.mark.parametrize(
    ("target", "data"),
    [
        *[(f"linux-{arch}", elf(arch)) for arch in ("x64", "arm64", "x86", "armv7", "riscv64")],
        *[(f"linux-{arch}", elf(arch)) for arch in ("ppc64le", "ppc64", "ppc", "s390x", "loongarch64")],
        *[(f"linux-{arch}", elf(arch)) for arch in ("mips", "mipsel", "mips64", "mips64el", "sparc64")],
        ("linux-armv6", arm_elf(goarm=6)),
        ("linux-armv6", arm_elf(cpu_arch=6)),
        ("linux-armv7", arm_elf(goarm=5)),
        ("freebsd-x64", elf("x64", osabi=9)),
        ("netbsd-x64", elf("x64", osabi=2)),
        ("openbsd-arm64", elf("arm64", osabi=12)),
        ("android-arm64", elf("arm64", loader="/system/bin/linker64")),
        ("solaris-x64", elf("x64", loader="/lib/amd64/ld.so.1")),
        ("aix-ppc64", b"\x01\xf7" + bytes(22)),
        ("macos-universal", universal("arm64", "x64")),
        ("macos-arm64", mach_o("arm64")),
        ("macos-x64", universal("arm64", "x64")),
        ("macos-arm64", universal("arm64", "x64")),
        ("windows-x64", pe("x64")),
        ("windows-arm64", pe("x86", managed=True)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_binary_for_its_target_is_accepted(tmp_path, target, data):
    assert inspect(tmp_path, target, data).os == target.split("-")[0]


@pytest.mark.parametrize("data", [b"#!/bin/sh\n", b"MZqFpD='\n"])
def test_a_script_serves_any_platform(tmp_path, data):
    assert inspect(tmp_path, "linux-arm64", data) is None


@pytest.mark.parametrize(
    ("target", "data", "cause"),
    [
        ("linux-arm64", elf("x64"), "built for linux-x64, not for linux-arm64"),
        ("linux-x64", elf("x86"), "built for linux-x86"),
        ("linux-x64", elf("ppc64"), "built for linux-ppc64"),
        ("linux-x64", elf("x64", osabi=9), "built for freebsd-x64"),
        ("linux-ppc64le", elf("ppc64"), "built for linux-ppc64,"),
        ("linux-mips", elf("mipsel"), "built for linux-mipsel"),
        ("linux-armv6", arm_elf(goarm=7), "built for linux-armv7, not for linux-armv6"),
        ("arm-unknown-linux-gnueabihf", arm_elf(cpu_arch=10), "built for linux-armv7, not for linux-armv6"),
        ("linux-armv5", arm_elf(cpu_arch=6), "built for linux-armv6"),
        ("linux-arm64", elf("arm64", loader="/system/bin/linker64"), "built for android-arm64"),
        ("android-x64", elf("x64", loader=GLIBC), "built for linux-x64"),
        ("openbsd-x64", elf("x64", osabi=2), "built for netbsd-x64"),
        ("macos-universal", mach_o("arm64"), "built for macos-arm64"),
        ("freebsd-x64", elf("x64"), "built for linux-x64"),
        ("macos-x64", elf("x64"), "built for linux-x64"),
        ("macos-x64", mach_o("arm64"), "built for macos-arm64"),
        ("macos-x64", universal("arm64"), "built for macos-arm64"),
        ("linux-x64", universal("arm64", "x64"), "built for macos-arm64+x64"),
        ("windows-arm64", pe("x64"), "built for windows-x64"),
        ("windows-x64", pe("x86"), "built for windows-x86"),
        ("linux-x64", pe("x64"), "built for windows-x64"),
        ("linux-x64-musl", elf("x64", loader=GLIBC), "needs glibc"),
        ("linux-x64", elf("x64", loader=MUSL), "its target is linux-x64-musl"),
        ("linux-x64", b"", "is empty"),
        ("linux-x64", b"<html>404</html>", "a web page"),
        ("windows-x64", b"\n<!DOCTYPE html>", "a web page"),
        ("linux-x64", b"Not Found", "neither an executable for linux-x64 nor a script"),
        ("windows-x64", b'{"message": "Not Found"}', "neither an executable"),
        ("linux-x64", b"\x1f\x8b\x08\0 still compressed", "neither an executable"),
        ("macos-x64", b"\xca\xfe\xba\xbe\0\0\0\x3d a Java class", "neither an executable"),
        ("linux-x64", b"#!/bin/sh\r\n", "LF line ends"),
        ("linux-x64", b"\xef\xbb\xbf#!/bin/sh\n", "no byte order mark"),
        ("linux-x64", elf("x64")[:16] + b"\1" + elf("x64")[17:], "not linked"),
        ("macos-x64", mach_o("x64")[:12] + b"\1" + mach_o("x64")[13:], "not linked"),
        ("linux-x64", elf("x64")[:20], "cut short"),
        ("windows-x64", pe("x64")[:66], "cut short"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_binary_that_cannot_run_on_its_target_is_refused(tmp_path, target, data, cause):
    with pytest.raises(CheckError, match=re.escape(cause)):
        inspect(tmp_path, target, data)


def test_a_target_of_the_users_own_still_refuses_a_binary_for_the_build_machine(tmp_path):
    target, path = Target.of("linux", "power"), tmp_path / "program"
    path.write_bytes(elf("ppc64"))
    assert inspect_for(target, path, "program").cpus == ("ppc64",)
    path.write_bytes(elf("x64"))
    with pytest.raises(CheckError, match="built for linux-x64"):
        inspect_for(target, path, "program")


@pytest.mark.skipif(sys.platform != "linux", reason="needs a glibc binary")
def test_the_glibc_need_is_what_objdump_reports():
    path = Path(shutil.which("ls"))
    listed = re.findall(r"GLIBC_([\d.]+)", run(program("objdump"), "-p", path).exits(0).stdout)
    found = inspect_for(known_target(f"linux-{run('uname', '-m').stdout.strip()}"), path, "ls")
    assert (found.libc, found.glibc) == ("glibc", max(tuple(map(int, text.split("."))) for text in listed))


@given(
    st.sampled_from([elf("x64", loader=GLIBC), mach_o("x64"), universal("x64"), pe("x64")]),
    st.lists(st.tuples(st.integers(4, 150), st.integers(0, 255)), max_size=6),
    st.integers(4, 400),
)
def test_a_damaged_header_never_crashes(tmp_path, original, edits, length):
    data = bytearray(original)
    for position, value in edits:
        data[position % len(data)] = value
    try:
        found = inspect(tmp_path, "linux-x64", bytes(data[:length]))
    except CheckError as refusal:
        assert "program" in str(refusal)
    else:
        assert found is None or (found.os, found.cpus) == ("linux", ("x64",))


def test_a_batch_file_is_a_program_on_windows_alone(tmp_path):
    assert inspect(tmp_path, "windows-x64", b"@echo off\r\n", "hello.CMD") is None
    with pytest.raises(CheckError, match="neither an executable"):
        inspect(tmp_path, "linux-x64", b"@echo off\r\n", "hello.cmd")
    with pytest.raises(CheckError, match="a web page"):
        inspect(tmp_path, "windows-x64", b"<html>404</html>", "hello.cmd")


def test_a_system_of_the_users_own_may_have_its_own_format_but_text_is_no_program(tmp_path):
    target, path = Target.of("wasi", "wasm32"), tmp_path / "program"
    path.write_bytes(b"\0asm\1\0\0\0")
    assert inspect_for(target, path, "program") is None
    path.write_bytes(b"Not Found")
    with pytest.raises(CheckError, match="neither an executable"):
        inspect_for(target, path, "program")


@pytest.mark.skipif(sys.platform != "linux", reason="needs an ELF binary")
def test_the_compiler_is_what_go_reports(tmp_path):
    reported = run(program("go"), "version", program("actionlint")).exits(0).stdout.split()[-1]
    target = known_target(f"linux-{run('uname', '-m').stdout.strip()}")
    assert inspect_for(target, Path(program("actionlint")), "actionlint").compiler == reported


def test_an_elf_file_whose_code_is_cut_off_is_refused(tmp_path):
    whole = bytearray(elf("x64", loader=GLIBC))
    whole[64] = 1  # Makes its one segment a loaded one.
    assert inspect(tmp_path, "linux-x64", whole).cpus == ("x64",)
    with pytest.raises(CheckError, match="cut short"):
        inspect(tmp_path, "linux-x64", whole[:-5])
