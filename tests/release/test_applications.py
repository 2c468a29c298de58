"""Programs that need libraries and other files at run time."""

import re
import sys
from pathlib import Path

import pytest

from tests.support.binaries import elf
from tests.support.commands import run
from tests.support.needs import program
from tests.support.projects import one_target
from tests.support.repositories import write_files


def newest_glibc(*paths):
    needs = re.findall(r"GLIBC_([\d.]+)", run(program("objdump"), "-p", *paths).exits(0).stdout)
    return max(needs, key=lambda text: tuple(map(int, text.split("."))))


def this_machine():
    return f"linux-{run('uname', '-m').stdout.strip()}"


@pytest.mark.skipif(sys.platform != "linux", reason="needs a glibc binary")
def test_the_libraries_among_the_data_set_the_glibc_and_some_must_be_for_the_target(tmp_path):
    project = one_target(tmp_path, targets=[this_machine(), "linux-mips"], data=["out/lib"])
    foreign = elf("s390x", loader="/lib/ld-musl-s390x.so.1")
    libraries = {"a.so": foreign, "b.so": Path(program("ls")).read_bytes(), "cut.so": elf("x64")[:20]}
    write_files(project.root / "out/lib", libraries)
    project.relkit("build", "--dev", "--target", this_machine()).exits(0)
    (asset,) = project.manifest["assets"]
    assert (asset["libc"], asset["glibc"]) == ("glibc", newest_glibc(program("ls")))
    assert "a.so is built for linux-s390x" in project.relkit("pack", "--target", "linux-mips").exits(1).stderr


@pytest.mark.system
@pytest.mark.skipif(sys.platform != "linux", reason="needs a glibc binary")
def test_pyinstallers_output_runs_and_records_the_glibc_of_its_python(tmp_path):
    write_files(tmp_path, {"hello.py": "print('frozen')"})
    for mode in ("onedir", "onefile"):
        freeze = [program("pyinstaller"), f"--{mode}", "--distpath", mode, "--log-level", "ERROR", "hello.py"]
        run(*freeze, cwd=tmp_path).exits(0)
    layouts = {
        "onedir": {"binaries": ["out/hello/hello"], "data": ["out/hello/_internal"]},
        "onefile": {"binaries": ["out/hello"]},
    }
    expected = newest_glibc(*tmp_path.glob("onedir/hello/_internal/**/*.so*"))
    assert expected != newest_glibc(tmp_path / "onefile/hello")
    for mode, layout in layouts.items():
        project = one_target(tmp_path / f"{mode}-project", targets=[this_machine()], command=None, **layout)
        (tmp_path / mode).rename(project.root / "out")
        install = ["sh", project.build() / "install.sh", "--from", project.release, "--no-modify-path"]
        assert project.manifest["assets"][0]["glibc"] == expected
        run(*install, "--dir", project.root / "bin").exits(0)
        assert run(project.root / "bin/hello").exits(0).stdout == "frozen\n"


@pytest.mark.system
def test_a_java_application_is_installed_with_its_launcher(tmp_path):
    files = {
        "Main.java": 'class Main { public static void main(String[] words) { System.out.println("java"); } }',
        "hello": '#!/bin/sh\nexec java -jar "$(dirname "$(readlink -f "$0")")/../lib/hello.jar" "$@"\n',
    }
    project = one_target(
        tmp_path,
        files,
        before=[[program("javac"), "-d", "out/classes", "Main.java"]],
        command=[program("jar"), "cfe", "out/hello.jar", "Main", "-C", "out/classes", "."],
        binaries=[{"from": "hello", "to": "bin/"}],
        data=[{"from": "out/*.jar", "to": "lib"}],
    )
    install = ["sh", project.build() / "install.sh", "--from", project.release, "--no-modify-path"]
    run(*install, "--dir", tmp_path / "bin", "--target", "linux-x64").exits(0)
    assert run(tmp_path / "bin/hello").exits(0).stdout == "java\n"
