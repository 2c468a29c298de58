"""A cut script, a kill and a full disk leave every file whole, and the next run can finish."""

import itertools
import mmap
import re
import signal

import pytest

from tests.support.machines import SHELLS, ShellMachine, files_in
from tests.support.needs import program
from tests.support.repositories import write_files

FULL = {"binaries": ["hello", "hello-admin"], "extras": True}


def cuts(script, every):
    """Every byte near the start and the end, where a part could be a whole script, and line ends between."""
    end = len(script.rstrip())
    line_ends = [at + 1 for at, byte in enumerate(script[: end - 1]) if byte == ord("\n")]
    start = script.index(b"{")
    return sorted({*range(start - 10, start + 30), *line_ends[::every], *range(end - 60, end)})


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.system
def test_a_cut_shell_script_runs_nothing(tmp_path, site, shell):
    machine, release = ShellMachine(tmp_path / "sh", shell), site.publish()
    lengths = " ".join(map(str, cuts(release["install.sh"], every=1 if shell == "dash" else 10)))
    each = f'for n in {lengths}; do head -c $n {machine.save(release)} | "$@"; done'
    assert machine.run("sh", "-c", each, "sh", *machine.shell).stdout == ""
    assert (site.requests, files_in(machine.home)) == ([], {})


@pytest.mark.system
def test_a_cut_powershell_script_runs_nothing(ps, site):
    release = site.publish()
    lengths = ",".join(map(str, cuts(release["install.ps1"], every=10)))
    each = f"foreach ($n in {lengths}) {{ try {{ iex $text.Substring(0, $n) }} catch {{}} }}"
    assert ps.command(f"$text = gc -Raw {ps.save(release)}; {each}").stdout == ""
    assert (site.requests, files_in(ps.home)) == ([], {})


def signal_at_step(machine, name, tools=("mv", "tar", "chmod", "mktemp")):
    """Makes the programs that change files signal the installer's own process group, at step number STEP."""
    counter = machine.root / "steps"
    for tool in tools:
        send = f'[ "$(wc -l <{counter})" != "$STEP" ] || kill -{name} 0'
        machine.wrap(tool, after=f"echo >>{counter}; {send}")
    machine.prefix = [program("setsid"), "--wait"]
    return counter


@pytest.mark.parametrize("name", ["KILL", "TERM"])
@pytest.mark.parametrize("machine", ["sh"], indirect=True)
def test_the_shell_installer_stopped_at_any_step(in_use, site, name):
    release, counter = site.publish(), signal_at_step(in_use, name)
    seen, expected = set(), {"hello", "hello-update", ".hello-receipt", ".hello.before-hello.1"}
    for step in itertools.count(1):
        counter.write_text("")
        in_use.env["STEP"] = step
        if in_use.install(release).code == 0:
            break
        seen.add(in_use.version)
        if name == "TERM":
            assert {path.name for path in in_use.dir.iterdir()} <= expected
    assert seen == {"0.9.0", "1.2.0"}
    assert {path.name for path in in_use.dir.iterdir()} == expected


def killed_in_powershell(ps, script, function, step, options=""):
    """Run the script, and return whether it was killed at that call of the function."""
    kill = f"if (++$global:step -eq {step}) {{ Stop-Process -Id $PID }}"
    watch = f"$null = Set-PSBreakpoint -Command {function} -Action {{ {kill} }}"
    return ps.command(f"{watch}; & {script} {options}").code == -signal.SIGKILL


@pytest.mark.system
@pytest.mark.parametrize("machine", ["ps"], indirect=True)
def test_the_powershell_installer_killed_before_each_rename(in_use, site):
    release = site.publish()
    for step, version in enumerate(["0.9.0", "0.9.0", "0.9.0", "0.9.0", "1.2.0"], 1):
        assert killed_in_powershell(in_use, in_use.save(release), "Move-IntoPlace", step)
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


@pytest.mark.system
def test_a_killed_update_leaves_one_set_of_programs_and_the_next_update_finishes(sh, site):
    old, new = site.publish(build=FULL), site.publish("1.3.0", build=FULL)
    site.point("latest", new)
    counter, seen = signal_at_step(sh, "KILL", ["mv"]), set()
    for step in itertools.count(1):
        sh.env["STEP"] = 0
        sh.install(old).exits(0)
        counter.write_text("")
        sh.env["STEP"] = step
        if sh.install(new).code == 0:
            break
        seen.add(sh.version)
        assert sh.start_program("hello-admin") == sh.start_program("hello")
        sh.env["STEP"] = 0
        assert sh.update().exits(0).stderr == ""
        assert sh.version == "1.3.0"
        assert not [name for name in files_in(sh.home) if "/.hello-install" in name or "hello-new" in name]
    assert seen == {"1.2.0", "1.3.0"}


@pytest.mark.system
def test_a_killed_powershell_update_is_not_taken_for_up_to_date(ps, site):
    ps.install(site.publish(build=FULL)).exits(0)
    new = site.point("latest", site.publish("1.3.0", build=FULL))
    assert killed_in_powershell(ps, ps.save(new), "Move-IntoPlace", 5)
    assert ps.update().exits(0).stderr == ""
    assert (ps.version, (ps.dir / "hello-admin.exe").read_bytes()) == ("1.3.0", ps.program.read_bytes())


def test_when_one_program_cannot_be_replaced_none_is(machine, site):
    machine.install(site.publish(build=FULL)).exits(0)
    machine.program.write_text("echo hello 0.9.0 mine\n")
    busy, before = machine.dir / f"hello-admin{machine.exe}", files_in(machine.home)
    machine.mount(f"mount --bind {busy} {busy}")
    assert "cannot replace" in machine.install(site.publish("1.3.0", build=FULL)).exits(1).stderr
    assert files_in(machine.home) == before


@pytest.mark.system
@pytest.mark.parametrize("has_digests", [True, False])
def test_a_shell_uninstall_killed_at_any_step_can_be_finished(sh, site, has_digests):
    own = {".local/bin/hello": "mine", ".local/share/man/man1/hello.1": "my page", ".bashrc": "true\n"}
    write_files(sh.home, own)
    before, release = files_in(sh.home), site.publish(build=FULL)
    counter = signal_at_step(sh, "KILL", ["mv", "rm", "rmdir", "cp"])
    for step in itertools.count(1):
        sh.env["STEP"] = 0
        sh.install(release).exits(0)
        if not has_digests:
            sh.receipt.write_text(re.sub("sha256 .*\n", "", sh.receipt.read_text()))
        counter.write_text("")
        sh.env["STEP"] = step
        if sh.update("--uninstall").code == 0:
            break
        sh.env["STEP"] = 0
        if (sh.dir / "hello-update").exists():
            sh.update("--uninstall").exits(0)
        left = files_in(sh.home)
        assert {name: data for name, data in left.items() if not name.endswith(".locked")} == before
    assert step > 20


@pytest.mark.system
@pytest.mark.parametrize("step", range(1, 6))
def test_a_powershell_uninstall_killed_at_any_step_can_be_finished(ps, site, step):
    write_files(ps.dir, {"hello.exe": "mine"})
    ps.install(site.publish(build=FULL)).exits(0)
    assert killed_in_powershell(ps, ps.dir / ps.kept_copy, "Remove-Installed", step, "-Uninstall")
    assert (ps.dir / "hello-update.cmd").exists() == (step < 5)
    ps.update("--uninstall").exits(0)
    assert files_in(ps.dir) == {"hello.exe": b"mine"}


def on_a_full_disk(machine, path):
    """Put the file's folder on a disk with no free block. Returns where the folder is copied after a run."""
    disk, saved = path.parent, machine.root / "saved"
    fill = f"cp -R {saved}/. {disk} && ! cat /dev/zero >{disk}/filler 2>/dev/null"
    machine.mount(
        f"rm -rf {saved}; cp -R {disk} {saved} && mount -t tmpfs -o size=200k tmpfs {disk} && {fill}",
        after=f"rm -r {saved} {disk}/filler; cp -R {disk} {saved}",
    )
    return saved


def nearly_a_block():
    return b"#" * (mmap.PAGESIZE - 11) + b"\n"


@pytest.mark.parametrize("shell", SHELLS)
def test_a_full_home_gets_no_half_line(tmp_path, site, shell):
    sh = ShellMachine(tmp_path / "sh", shell)
    write_files(sh.home, {".bashrc": nearly_a_block(), "dotfiles/zshrc": nearly_a_block()})
    (sh.home / ".zshrc").symlink_to("dotfiles/zshrc")
    saved = on_a_full_disk(sh, sh.home / ".bashrc")
    outcome = sh.install(site.publish(), "--dir", "opt").exits(0)
    assert outcome.stderr.count("cannot add it to PATH") == 3
    assert (files_in(saved), (saved / ".zshrc").is_symlink()) == (files_in(sh.home), True)


def test_a_full_disk_gets_no_half_line_in_github_path(machine, site):
    write_files(machine.root, {"runner/path": nearly_a_block()})
    machine.env["GITHUB_PATH"] = listed = machine.root / "runner/path"
    saved = on_a_full_disk(machine, listed)
    assert f"cannot write {listed}" in machine.install(site.publish()).exits(1).stderr
    assert files_in(saved) == {"path": nearly_a_block()}


def test_an_uninstall_on_a_full_home_leaves_start_up_files_whole(sh, site):
    (sh.home / ".profile").write_bytes(nearly_a_block())
    sh.dir = sh.root / "opt"
    sh.install(site.publish(), "--dir", sh.dir).exits(0)
    saved = on_a_full_disk(sh, sh.home / ".profile")
    assert "cannot edit" in sh.update("--uninstall").exits(0).stderr
    assert files_in(saved) == files_in(sh.home)


def test_an_uninstall_needs_no_room(machine, site):
    machine.install(site.publish(), "--no-modify-path").exits(0)
    saved = on_a_full_disk(machine, machine.program)
    machine.update("--uninstall").exits(0)
    assert files_in(saved) == {}
