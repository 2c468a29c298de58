import base64
import csv
import hashlib
import signal
import struct
import sys
import zipfile

import pytest
from packaging.metadata import Metadata

from tests.packages.projects import (
    ALL_FORMATS,
    DOCUMENTS,
    assets,
    compile_c,
    file_of,
    mach_o_needing,
    packaged_project,
)
from tests.support import binaries, needs
from tests.support.commands import run

PYPI = {"pypi": ALL_FORMATS["pypi"]}


def tags_by_target(project):
    return {
        asset["target"]: asset["name"].removesuffix(".whl").split("-")[-1]
        for asset in assets(project, "wheel")
    }


def refusal(project):
    return project.relkit("build", "--key", project.key).exits(1).stderr


def install(installer, project, environment):
    """Let the installer choose among the release's wheels."""
    run(sys.executable, "-m", "venv", "--without-pip", environment).exits(0)
    python, choice = environment / "bin/python", ["--no-index", "--find-links", project.release, "hello-bin"]
    if installer == "uv":
        run(needs.program("uv"), "pip", "install", "--python", python, *choice).exits(0)
    else:
        run(sys.executable, "-m", "pip", "--isolated", "--python", python, "install", *choice).exits(0)
    return environment / "bin/hello"


def test_tags_follow_from_the_binaries(released, with_data):
    glibc = next(asset["glibc"] for asset in assets(released, "wheel") if asset["target"] == "linux-x64")
    static = "manylinux2014_{0}.manylinux_2_17_{0}.musllinux_1_1_{0}"
    assert tags_by_target(released) == {
        "linux-x64": f"manylinux_{glibc.replace('.', '_')}_x86_64",
        "linux-x64-musl": static.format("x86_64"),
        "linux-arm64": static.format("aarch64"),
        "macos-arm64": "macosx_11_0_arm64",
        "windows-x64": "win_amd64",
    }
    assert tags_by_target(with_data) == {"linux-x64": static.format("x86_64")}


def test_tags_of_twin_builds_of_musl_and_of_riscv(tmp_path):
    programs = dict.fromkeys(["linux-x64", "linux-x64-musl"])
    programs["linux-arm64-musl"] = binaries.elf("arm64", loader="/lib/ld-musl-aarch64.so.1")
    project = packaged_project(tmp_path, programs | {"linux-riscv64": None}, PYPI)
    project.build()
    tags = tags_by_target(project)
    assert tags["linux-riscv64"] == "manylinux_2_31_riscv64.musllinux_1_1_riscv64"
    assert tags["linux-x64"] == "manylinux2014_x86_64.manylinux_2_17_x86_64"
    assert tags["linux-x64-musl"].endswith(".musllinux_1_1_x86_64")
    assert tags["linux-arm64-musl"] == "musllinux_1_2_aarch64"


def test_the_oldest_macos_is_read_from_the_binary(tmp_path):
    programs = {
        "macos-x64": mach_o_needing("x64", (10, 13), "/usr/lib/libSystem.B.dylib"),
        "macos-arm64": mach_o_needing("arm64", (13, 3)),
    }
    project = packaged_project(tmp_path, programs, PYPI)
    project.build()
    assert tags_by_target(project) == {"macos-x64": "macosx_10_13_x86_64", "macos-arm64": "macosx_13_0_arm64"}


def test_a_universal_binary_serves_the_macos_of_its_intel_slice(tmp_path):
    intel, apple = mach_o_needing("x64", (10, 12)), mach_o_needing("arm64", (11, 0))
    header = struct.pack(">II", 0xCAFEBABE, 2) + struct.pack(">5I", 0x01000007, 0, 48, len(intel), 0)
    header += struct.pack(">5I", 0x0100000C, 0, 48 + len(intel), len(apple), 0)
    project = packaged_project(tmp_path, {"macos-universal": header + intel + apple}, PYPI)
    project.build()
    assert tags_by_target(project) == {"macos-universal": "macosx_10_12_universal2"}


def test_a_library_of_homebrew_is_refused(tmp_path):
    program = mach_o_needing("arm64", (11, 0), "/opt/homebrew/lib/libssl.3.dylib")
    project = packaged_project(tmp_path, {"macos-arm64": program}, PYPI)
    assert "needs /opt/homebrew/lib/libssl.3.dylib" in refusal(project)


def linked_to(folder, library, version, *options):
    """A program that needs one symbol of this version from a library, and no C library."""
    (folder / "versions").write_text(f"{version} {{ odd; }};")
    flags = ["-shared", "-nostdlib", f"-Wl,-soname,{library},--version-script,{folder / 'versions'}"]
    compile_c(folder / library, "void odd(void) {}", *flags)
    source = "void odd(void); void _start(void) { odd(); }"
    return compile_c(folder / "program", source, "-nostdlib", f"-L{folder}", f"-l:{library}", *options)


def test_a_library_outside_the_policy_is_refused_unless_it_is_shipped_and_found(compiled, tmp_path):
    programs = {"linux-x64": linked_to(tmp_path, "libodd.so.1", "ODD_1.0")}
    assert "out/linux-x64/hello needs libodd.so.1" in refusal(
        packaged_project(tmp_path / "a", programs, PYPI)
    )
    project = packaged_project(tmp_path, programs, PYPI, build={"data": ["out/{target}/libodd.so.1"]})
    (tmp_path / "libodd.so.1").rename(project.root / "out/linux-x64/libodd.so.1")
    assert "an rpath to it" in refusal(project)
    program = linked_to(tmp_path, "libodd.so.1", "ODD_1.0", "-Wl,-rpath,$ORIGIN")
    (project.root / "out/linux-x64/hello").write_bytes(program)
    project.build()
    assert tags_by_target(project) == {"linux-x64": "manylinux2014_x86_64.manylinux_2_17_x86_64"}


def test_a_new_libstdcxx_raises_the_tag_and_an_unknown_one_is_refused(compiled, tmp_path):
    program = linked_to(tmp_path, "libstdc++.so.6", "GLIBCXX_3.4.26")
    project = packaged_project(tmp_path, {"linux-x64": program}, PYPI)
    project.build()
    assert tags_by_target(project) == {"linux-x64": "manylinux_2_31_x86_64"}
    (project.root / "out/linux-x64/hello").write_bytes(
        linked_to(tmp_path, "libstdc++.so.6", "GLIBCXX_3.4.99")
    )
    assert "needs GLIBCXX_3.4.99 of libstdc++.so.6" in refusal(project)


def test_a_wheel_is_as_pypi_demands(with_data):
    with zipfile.ZipFile(file_of(with_data, "wheel")) as wheel:
        assert not any(member.flag_bits & 8 for member in wheel.infolist()), "PyPI takes no data descriptor"
        *rows, own = csv.reader(wheel.read("hello_bin-1.0.0.dist-info/RECORD").decode().splitlines())
        assert [row[0] for row in (*rows, own)] == wheel.namelist()
        for name, digest, size in rows:
            actual = base64.urlsafe_b64encode(hashlib.sha256(wheel.read(name)).digest()).decode().rstrip("=")
            assert (digest, int(size)) == (f"sha256={actual}", len(wheel.read(name)))
        metadata = Metadata.from_email(wheel.read("hello_bin-1.0.0.dist-info/METADATA"))
    assert (metadata.license_expression, metadata.license_files) == ("MIT", ["LICENSE"])
    assert metadata.description == DOCUMENTS["README.md"]


def test_a_description_adds_no_field(tmp_path):
    about = {"description": "Greets\nRequires-Dist: evil"}
    project = packaged_project(tmp_path, {"linux-x64": None}, PYPI, project=about)
    project.build()
    with zipfile.ZipFile(file_of(project, "wheel")) as wheel:
        metadata = Metadata.from_email(wheel.read("hello_bin-1.0.0.dist-info/METADATA"))
    assert (metadata.summary, metadata.requires_dist) == ("Greets Requires-Dist: evil", None)


def test_a_version_that_pypi_would_refuse_is_refused_if_it_may_go_there(tmp_path):
    packages = {"pypi": {"name": "hello-bin", "prereleases": ["beta"]}}
    project = packaged_project(
        tmp_path, {"linux-x64": None}, packages, tag="v1.0.0-nightly.5.abc", channels={"repository": "../tap"}
    )
    assert "PyPI has no spelling" in project.relkit("pack").exits(2).stderr


@pytest.mark.system
def test_twine_accepts_every_wheel(released, with_data):
    wheels = [*released.release.glob("*.whl"), *with_data.release.glob("*.whl")]
    assert run(needs.program("twine"), "check", "--strict", *wheels).exits(0).stdout.count("PASSED") == 6


@pytest.mark.parametrize("installer", ["uv", pytest.param("pip", marks=pytest.mark.system)])
def test_an_installer_gives_a_program_that_runs(installer, released, tmp_path):
    assert run(install(installer, released, tmp_path), "a b").stdout == "dynamic [a b]\n"
    assert (tmp_path / "share/man/man1/hello.1.gz").is_file()
    assert (tmp_path / "share/bash-completion/completions/hello").is_file()


@pytest.mark.parametrize("installer", ["uv", pytest.param("pip", marks=pytest.mark.system)])
def test_an_installed_program_finds_its_data(installer, with_data, tmp_path):
    hello = install(installer, with_data, tmp_path)
    for path in ("runtime/alias.txt", "runtime/current/greeting.txt"):
        assert run(hello, "data", path).stdout == "from data\n"
    run(hello, "exit", 7).exits(7)
    run(hello, "raise", int(signal.SIGPIPE)).exits(-signal.SIGPIPE)
