"""A cut script, a kill and a full disk leave the old binary whole."""

import itertools
import signal

import pytest

from tests.support.machines import SHELLS, ShellMachine, files_in
from tests.support.needs import program


def cuts(script, every):
    """Every byte near the start and the end, where a part could be a whole script, and line ends between."""
    end = len(script.rstrip())
    line_ends = [at + 1 for at, byte in enumerate(script[: end - 1]) if byte == ord("\n")]
    start = script.index(b"{")
    return sorted({*range(start - 10, start + 30), *line_ends[::every], *range(end - 60, end)})


@pytest.mark.parametrize("shell", SHELLS)
def test_a_cut_shell_script_runs_nothing(tmp_path, site, shell):
    machine, release = ShellMachine(tmp_path / "sh", shell), site.publish()
    lengths = " ".join(map(str, cuts(release["install.sh"], every=1 if shell == "dash" else 10)))
    each = f'for n in {lengths}; do head -c $n {machine.save(release)} | "$@"; done'
    assert machine.run("sh", "-c", each, "sh", *machine.shell).stdout == ""
    assert (site.requests, files_in(machine.home)) == ([], {})


def test_a_cut_powershell_script_runs_nothing(ps, site):
    release = site.publish()
    lengths = ",".join(map(str, cuts(release["install.ps1"], every=10)))
    each = f"foreach ($n in {lengths}) {{ try {{ iex $text.Substring(0, $n) }} catch {{}} }}"
    assert ps.command(f"$text = gc -Raw {ps.save(release)}; {each}").stdout == ""
    assert (site.requests, files_in(ps.home)) == ([], {})


def signal_at_step(machine, name):
    """Makes the programs that change files signal the installer's own process group, at step number STEP."""
    counter = machine.root / "steps"
    for tool in ("mv", "tar", "chmod", "mktemp"):
        send = f'[ "$(wc -l <{counter})" != "$STEP" ] || kill -{name} 0'
        machine.fake(tool, f'{program(tool)} "$@" || exit; echo >>{counter}; {send}')
    machine.prefix = [program("setsid"), "--wait"]
    return counter


@pytest.mark.parametrize("name", ["KILL", "TERM"])
@pytest.mark.parametrize("machine", ["sh"], indirect=True)
def test_the_shell_installer_stopped_at_any_step(in_use, site, name):
    release, counter = site.publish(), signal_at_step(in_use, name)
    seen = set()
    for step in itertools.count(1):
        counter.write_text("")
        in_use.env["STEP"] = step
        if in_use.install(release).code == 0:
            break
        seen.add(in_use.version)
        if name == "TERM":
            assert {path.name for path in in_use.dir.iterdir()} <= {"hello", "hello-update", ".hello-receipt"}
    assert seen == {"0.9.0", "1.2.0"}
    assert {path.name for path in in_use.dir.iterdir()} == {"hello", "hello-update", ".hello-receipt"}


@pytest.mark.parametrize("machine", ["ps"], indirect=True)
def test_the_powershell_installer_killed_before_each_rename(in_use, site):
    release = site.publish()
    for step, version in enumerate(["0.9.0", "1.2.0", "1.2.0", "1.2.0"], 1):
        kill = f"if (++$global:step -eq {step}) {{ Stop-Process -Id $PID }}"
        watch = f"$null = Set-PSBreakpoint -Command Move-IntoPlace -Action {{ {kill} }}"
        assert in_use.command(f"{watch}; & {in_use.save(release)}").code == -signal.SIGKILL
        assert in_use.version == version
    in_use.install(release).exits(0)
    assert not list(in_use.dir.glob(".hello-install*"))


@pytest.mark.parametrize("room", ["500k", "1500k"], ids=["for the download", "to unpack"])
def test_a_full_disk_leaves_the_old_binary(in_use, site, room):
    saved, disk = in_use.root / "saved", in_use.dir
    in_use.mount(
        f"cp -R {disk} {saved} && mount -t tmpfs -o size={room} tmpfs {disk} && cp {saved}/* {disk}",
        after=f"rm -r {saved}; cp -R {disk} {saved}",
    )
    in_use.refuses(lambda: in_use.install(site.publish(build={"padding": 1_000_000})), "cannot")
    assert files_in(saved) == files_in(in_use.dir)
