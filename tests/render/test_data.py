"""Programs that need files, and the switch of several programs as one."""

import itertools
import shutil

import pytest

from tests.render.test_interruptions import killed_in_powershell, signal_at_step
from tests.support.commands import run
from tests.support.machines import SHELLS, ShellMachine, files_in
from tests.support.needs import program
from tests.support.projects import make_project
from tests.support.repositories import write_files

PLAIN = {"binaries": ["hello", "hello-admin"]}
DATA = {"binaries": ["bin/hello", "bin/hello-admin"], "data": True, "folder": "top", "extras": True}


def with_data(machine, version):
    return f"hello {version} {machine.target} with data {version}"


def releases_in_store(machine):
    return sorted(path.name.rpartition(".")[0] for path in machine.store.iterdir() if path.is_dir())


def test_a_program_finds_its_data_through_updates_and_an_uninstall_takes_all(machine, site):
    machine.install(site.publish(build=DATA)).exits(0)
    assert machine.start_program("hello", "two words") == f"{with_data(machine, '1.2.0')} two words"
    for version in ("1.3.0", "1.4.0"):
        assert machine.install(site.publish(version, build=DATA)).exits(0).stderr == ""
    assert machine.start_program("hello-admin") == with_data(machine, "1.4.0")
    assert releases_in_store(machine) == ["1.3.0", "1.4.0"]
    machine.update("--uninstall").exits(0)
    assert files_in(machine.home) == {}


def test_a_project_may_gain_data_and_drop_it_again(machine, site):
    machine.install(site.publish()).exits(0)
    plain = files_in(machine.home).keys()
    assert machine.install(site.publish("1.3.0", build={"data": True})).exits(0).stderr == ""
    assert machine.start_program("hello") == with_data(machine, "1.3.0")
    assert machine.install(site.publish("1.4.0")).exits(0).stderr == ""
    assert (machine.version, files_in(machine.home).keys()) == ("1.4.0", plain)


@pytest.mark.parametrize("shell", [*SHELLS, "only busybox"])
def test_every_shell_installs_data_into_an_odd_folder_for_all_to_read(tmp_path, site, shell):
    sh = ShellMachine(tmp_path / "sh", shell.split()[-1])
    sh.add("xz")
    if shell == "only busybox":
        sh.only_busybox()
        sh.add("openssl")
        sh.env["http_proxy"] = None
    sh.dir = sh.home / 'it\'s "a" [1] * $(touch ran)'
    sh.prefix = [program("sh"), "-c", 'umask 077; exec "$@"', "sh"]
    for version, build in (("1.2.0", PLAIN), ("1.3.0", DATA | {"format": "tar.xz"})):
        assert sh.install(site.publish(version, build=build), "--dir", sh.dir).exits(0).stderr == ""
    assert sh.start_program("hello") == with_data(sh, "1.3.0")
    assert not [path for path in (sh.store, *sh.store.rglob("*")) if not path.stat().st_mode & 0o004]


def test_plain_programs_are_real_files_again_after_an_update(sh, site):
    sh.install(site.publish(build=PLAIN)).exits(0)
    sh.install(site.publish("1.3.0", build=PLAIN)).exits(0)
    assert b"hello 1.3.0" in sh.program.read_bytes()
    assert not sh.store.exists()


@pytest.mark.parametrize("old", [PLAIN, DATA], ids=["from plain", "from data"])
def test_a_switch_that_fails_leaves_the_old_programs_and_data(sh, site, old):
    sh.install(site.publish(build=old)).exits(0)
    before, greeting = files_in(sh.home).keys(), sh.start_program("hello")
    sh.wrap("mv", before='case "$*" in */after*) exit 1 ;; esac')
    assert "the old ones stay" in sh.install(site.publish("1.3.0", build=DATA)).exits(1).stderr
    assert (files_in(sh.home).keys(), sh.start_program("hello")) == (before, greeting)


@pytest.mark.system
@pytest.mark.parametrize("signal", ["KILL", "TERM"])
@pytest.mark.parametrize(
    "builds", list(itertools.product([PLAIN, DATA], repeat=2)), ids=["plain", "gains", "drops", "data"]
)
def test_after_a_kill_at_any_rename_all_programs_and_data_are_of_one_release(sh, site, builds, signal):
    old, new = site.publish(build=builds[0]), site.publish("1.3.0", build=builds[1])
    site.point("latest", new)
    counter, seen = signal_at_step(sh, signal, ["mv", "rm"]), set()
    # One mv renames several programs, so this one takes them in turn.
    (sh.tools / "mv").rename(sh.tools / "mv-one")
    each = 'for last; do :; done; for file; do case $file in -* | "$last") ;; *) mv-one -f -- "$file" "$last" || exit ;; esac; done'  # noqa: E501
    sh.fake("mv", each)
    for step in itertools.count(1):
        sh.env["STEP"] = 0
        sh.install(old).exits(0)
        counter.write_text("")
        sh.env["STEP"] = step
        if sh.install(new).code == 0:
            break
        words = sh.start_program("hello").split()
        assert sh.start_program("hello-admin").split() == words
        assert words[-1] in (words[1], sh.target)
        seen.add(words[1])
        sh.env["STEP"] = 0
        assert sh.update().exits(0).stderr == ""
        assert sh.version == "1.3.0"
    assert seen == {"1.2.0", "1.3.0"}
    sh.env["STEP"] = 0
    sh.update("--uninstall").exits(0)
    assert not any(files_in(sh.home).values())


@pytest.mark.system
def test_after_a_kill_of_powershell_all_programs_and_data_are_of_one_release(ps, site):
    ps.install(site.publish(build=DATA)).exits(0)
    script, seen = ps.save(site.publish("1.3.0", build=DATA)), set()
    for step in itertools.count(4):
        if not killed_in_powershell(ps, script, "Move-IntoPlace", step):
            break
        (greeting,) = {ps.start_program("hello"), ps.start_program("hello-admin")}
        seen.add(greeting)
    assert seen == {with_data(ps, "1.2.0"), with_data(ps, "1.3.0")}
    assert releases_in_store(ps) == ["1.3.0", "1.3.0"]


def installed_from(sh, folder, files, **build):
    """Release these built files with relkit, install the release, and delete what it was made from."""
    build |= {"targets": ["linux-x64"], "command": None, "man": [], "completions": [], "include": []}
    project = make_project(folder / "made", build=build | {"format": "tar.xz"})
    shutil.copytree(files, project.root / "dist", symlinks=True)
    release = project.build()
    sh.add("xz")
    sh.run_file(release / "install.sh", "--from", release).exits(0)
    shutil.rmtree(files)
    shutil.rmtree(folder / "made")


@pytest.mark.system
def test_pyinstallers_one_folder_output_runs(sh, tmp_path):
    write_files(tmp_path, {"hello.py": "import json, sys\nprint(json.dumps(sys.argv[1:]))\n"})
    command = [program("pyinstaller"), "--onedir", "--log-level", "ERROR", "hello.py"]
    run(*command, cwd=tmp_path, env={"PYINSTALLER_CONFIG_DIR": tmp_path / "cache"}, timeout=600).exits(0)
    data = [{"from": "dist/_internal", "to": "_internal"}]
    installed_from(sh, tmp_path, tmp_path / "dist/hello", binaries=["dist/hello"], data=data)
    assert sh.start_program("hello", "a b") == '["a b"]'


@pytest.mark.system
def test_a_java_application_runs_through_a_launcher_that_follows_no_links(sh, tmp_path):
    source = (
        'class Hello { public static void main(String[] words) { System.out.println("hi " + words[0]); } }'
    )
    launcher = '#!/bin/sh\nexec java -jar "$(dirname "$0")/../lib/hello.jar" "$@"\n'
    write_files(tmp_path, {"Hello.java": source, "app/bin/hello": launcher, "app/lib/README": "jars"})
    run(program("javac"), "Hello.java", cwd=tmp_path, timeout=300).exits(0)
    run(program("jar"), "cfe", "app/lib/hello.jar", "Hello", "Hello.class", cwd=tmp_path).exits(0)
    binaries, data = [{"from": "dist/bin/hello", "to": "bin/hello"}], [{"from": "dist/lib", "to": "lib"}]
    installed_from(sh, tmp_path, tmp_path / "app", binaries=binaries, data=data)
    sh.add("java")
    assert sh.start_program("hello", "a b") == "hi a b"
