"""Two installers in one folder take turns."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from tests.support.machines import SHELLS, ShellMachine, files_in
from tests.support.needs import program
from tests.support.server import Response


@contextmanager
def held_in_its_download(machine, site, release, start):
    """Run `start`, and hold it in its download of the archive until the yielded event is set."""
    arrived, resume = threading.Event(), threading.Event()

    def hold(_request):
        arrived.set()
        resume.wait(100)
        return Response(body=release[machine.archive])

    site.faults[f"{release.path}/{machine.archive}"] = hold
    with ThreadPoolExecutor() as pool:
        first = pool.submit(start)
        try:
            assert arrived.wait(100)
            yield resume
        finally:
            resume.set()
        first.result().exits(0)


def test_a_second_install_or_an_uninstall_refuses_while_an_update_runs(machine, site):
    installed, newer = site.publish(), site.publish("1.3.0")
    machine.install(installed).exits(0)
    site.point("latest", newer)
    with held_in_its_download(machine, site, newer, machine.update):
        machine.env["HELLO_TIMEOUT"] = 1
        for options in ([], ["--uninstall"]):
            assert (
                "another installer of hello is at work"
                in machine.install(installed, *options).exits(1).stderr
            )
    assert machine.version == "1.3.0"
    assert not list(machine.dir.glob(".hello-install*"))


def test_a_second_install_waits_and_then_builds_on_the_first(machine, site):
    machine.add("sleep")
    first, second = site.publish(build={"binaries": ["hello", "hello-admin"]}), site.publish("1.3.0")
    script = second.save(machine.root / "second") / machine.script
    with (
        held_in_its_download(machine, site, first, lambda: machine.install(first)) as resume,
        machine.start(script) as waiting,
    ):
        assert waiting.stdout.readline() == "Waiting for another installer of hello\n"
        resume.set()
        waiting.stdout.read()
    assert (waiting.returncode, machine.version) == (0, "1.3.0")
    machine.update("--uninstall").exits(0)
    assert files_in(machine.home) == {}


@pytest.mark.system
@pytest.mark.parametrize("shell", SHELLS)
def test_installs_that_start_together_leave_one_version_and_one_path_line(tmp_path, site, shell):
    sh = ShellMachine(tmp_path / "sh", shell)
    sh.add("sleep")
    releases = [site.publish(f"1.{minor}.0", build={"binaries": ["hello", "hi"]}) for minor in range(3)]
    scripts = [release.save(sh.root / release.path[1:]) / sh.script for release in releases]
    with ThreadPoolExecutor() as pool:
        assert [outcome.exits(0).stderr for outcome in pool.map(sh.run_file, scripts)] == ["", "", ""]
    assert f"\nversion {sh.version}\n" in sh.receipt.read_text()
    assert (sh.dir / "hi").read_bytes() == sh.program.read_bytes()
    assert (sh.home / ".profile").read_text().count("\n") == 1


def test_an_install_takes_the_lock_though_another_made_the_folder_first(sh, site):
    sh.wrap("mkdir", before=f'[ "$1" != -- ] || {program("mkdir")} "$@"')
    release = site.publish()
    with held_in_its_download(sh, site, release, lambda: sh.install(release)):
        assert list(sh.dir.glob(".hello-install.*.locked"))


def test_nothing_is_installed_without_the_lock(sh, site):
    # As when another run fails, and takes back the folder that it made.
    sh.wrap("mkdir", after=f'[ "$2" != {sh.dir} ] || ! {program("mkdir")} {sh.root}/once || rmdir {sh.dir}')
    assert "cannot lock" in sh.install(site.publish()).exits(1).stderr
    assert files_in(sh.home) == {}


def test_powershell_installs_nothing_without_the_lock(ps, site):
    (ps.dir / ".hello-install.lock").mkdir(parents=True)
    assert "cannot lock" in ps.install(site.publish()).exits(1).stderr
    assert not ps.program.exists()


def test_a_waiting_install_varies_its_pauses_or_else_takes_whole_seconds(sh, site):
    sh.fake("sleep", f'echo "$1" >>{sh.root}/pauses; [ "$1" = 1 ]')
    sh.dir.mkdir(parents=True)
    (sh.dir / ".hello-install.1.locked").touch()
    sh.env["HELLO_TIMEOUT"] = 30
    assert "another installer" in sh.install(site.publish()).exits(1).stderr
    pauses = (sh.root / "pauses").read_text().split()
    assert len(set(pauses[::2])) > 1 and pauses[1::2] == ["1"] * 30


def test_an_update_into_the_temporary_folder_does_not_wait_for_itself(sh, site):
    sh.dir = sh.temp
    sh.install(site.publish(), "--dir", sh.dir).exits(0)
    site.point("latest", site.publish("1.3.0"))
    assert "Waiting" not in sh.update().exits(0).stdout
