"""What an install writes, how it replaces, and what an uninstall takes back."""

import shutil
import subprocess

import pytest

from tests.support.machines import SHELLS, ShellMachine, files_in
from tests.support.needs import program
from tests.support.projects import make_project
from tests.support.sample_release import HOSTILE_TEXT, KEY

FULL = {"binaries": ["hello", "hello-admin"], "extras": True}


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize("how", ["install", "pipe"])
def test_a_clean_install_and_uninstall_in_every_shell(tmp_path, site, shell, how):
    machine, release = ShellMachine(tmp_path / "sh", shell), site.publish(build=FULL)
    outcome = getattr(machine, how)(release).exits(0)
    assert outcome.stderr == ""
    assert outcome.stdout.splitlines()[:5] == [
        "Installing hello 1.2.0 for linux-x64",
        "  checksum    verified against this installer and SHA256SUMS",
        f"  signature   verified with key {KEY.public.id}",
        "  provenance  not checked: this project has no keyless provenance",
        f"Installed hello, hello-admin in {machine.dir}",
    ]
    assert machine.run(machine.program).stdout == "hello 1.2.0 linux-x64\n"
    assert (machine.dir / "hello-update").read_bytes() == release["install.sh"]
    assert {name for name, data in files_in(machine.home / ".local").items() if data} == {
        "bin/.hello-receipt",
        "bin/hello",
        "bin/hello-admin",
        "bin/hello-update",
        "share/bash-completion/completions/hello",
        "share/fish/vendor_completions.d/hello.fish",
        "share/man/man1/hello.1",
        "share/zsh/site-functions/_hello",
    }
    machine.update("--uninstall").exits(0)
    assert files_in(machine.home) == files_in(machine.temp) == {}


@pytest.mark.parametrize("how", ["install", "pipe"])
def test_a_clean_install_and_uninstall_in_powershell(ps, site, how):
    release = site.publish(build=FULL)
    outcome = getattr(ps, how)(release).exits(0)
    assert (outcome.stderr, ps.installed) == ("", "1.2.0 windows-x64")
    assert f"signature   verified with key {KEY.public.id}" in outcome.stdout
    assert (ps.dir / ps.kept_copy).read_bytes() == release["install.ps1"]
    assert {name for name, data in files_in(ps.dir).items() if data} == {
        ".hello-receipt.json",
        ".hello-update.ps1",
        "completions/hello.ps1",
        "hello-admin.exe",
        "hello-update.cmd",
        "hello.exe",
    }
    ps.update("--uninstall").exits(0)
    assert files_in(ps.home) == {}


def test_busybox_alone_installs(sh, site):
    sh.only_busybox()
    sh.env["http_proxy"] = None
    sh.pipe(site.publish(build=FULL | {"libc": "glibc", "glibc": "2.17"})).exits(0)
    assert sh.version == "1.2.0"
    sh.update("--uninstall").exits(0)
    assert files_in(sh.home) == {}


def test_a_release_from_relkit_build_installs(machine, tmp_path):
    release = make_project(tmp_path, build={"wrap": True}).build()
    machine.run_file(release / machine.script, "--from", release, "--provenance", "require").exits(0)
    assert machine.installed == f"1.0.0 {machine.target}"


def test_the_projects_note_ends_an_install(machine, site):
    note = f"{HOSTILE_TEXT}\n\tRun hello init"
    assert machine.install(site.publish(install_note=note)).exits(0).stdout.endswith(f"\n{note}\n")


def test_a_development_build_says_so(machine, site):
    outcome = machine.install(site.publish(development=True)).exits(0)
    assert "this is a development build" in outcome.stderr
    assert "verified with development key" in outcome.stdout


def test_an_upgrade_and_an_uninstall_remove_only_what_was_installed(machine, site):
    machine.install(site.publish("1.1.0", build=FULL)).exits(0)
    (machine.dir / "mine").write_text("mine")
    machine.install(site.publish("1.2.0")).exits(0)
    assert not [name for name, data in files_in(machine.home).items() if data and "admin" in name]
    machine.install(site.publish("1.2.0"), "--uninstall").exits(0)
    assert [data for data in files_in(machine.home).values() if data is not None] == [b"mine"]
    machine.refuses(lambda: machine.install(site.publish(), "--uninstall"), "has not installed hello")


def test_uninstalling_a_copied_folder_leaves_the_original(machine, site):
    machine.install(site.publish()).exits(0)
    before, copy = files_in(machine.home), machine.root / "copy"
    shutil.copytree(machine.dir, copy)
    machine.run_file(copy / machine.kept_copy, "--uninstall").exits(0)
    assert (files_in(machine.home), files_in(copy)) == (before, {})


@pytest.mark.parametrize("spelling", ["temp/../opt/bin", "link/bin"])
def test_one_folder_under_two_names_is_one_install(sh, site, spelling):
    sh.dir = sh.root / "opt/bin"
    sh.dir.mkdir(parents=True)
    (sh.root / "link").symlink_to("opt")
    sh.install(site.publish(build=FULL), "--dir", spelling).exits(0)
    profile = (sh.home / ".profile").read_text()
    assert "/../" not in profile
    site.point("latest", site.publish("1.3.0", build=FULL))
    sh.update().exits(0)
    assert (sh.root / "opt/share/man/man1/hello.1").is_file()
    assert (sh.home / ".profile").read_text() == profile
    sh.update("--uninstall").exits(0)
    assert (files_in(sh.home), files_in(sh.root / "opt")) == ({}, {"bin": None})


def test_an_upgrade_keeps_a_file_that_the_receipt_spells_otherwise(sh, site):
    sh.install(site.publish(build=FULL)).exits(0)
    sh.env["XDG_DATA_HOME"] = f"{sh.home}/.local/share/"
    sh.install(site.publish("1.3.0", build=FULL)).exits(0)
    assert (sh.home / ".local/share/man/man1/hello.1").is_file()


@pytest.mark.parametrize("shell", SHELLS)
def test_a_parent_is_the_one_that_the_system_finds(tmp_path, site, shell):
    sh = ShellMachine(tmp_path / "sh", shell)
    (sh.root / "link").symlink_to(sh.home / "inner")
    sh.refuses(lambda: sh.install(site.publish(), "--dir", "link/../bin"), "there is no folder", code=2)
    (sh.home / "inner").mkdir()
    outcome = sh.install(site.publish(), "--dir", "link/../bin").exits(0)
    assert f"Installed hello in {sh.home}/bin" in outcome.stdout


def test_each_build_installs_its_own_files(sh, site):
    release = site.publish(targets={"linux-arm64": FULL, "linux-x64": None})
    assert "Installed hello in" in sh.install(release).exits(0).stdout
    assert "Installed hello, hello-admin in" in sh.install(release, "--target", "linux-arm64").exits(0).stdout
    assert (sh.home / ".local/share/man/man1/hello.1").is_file()


def test_an_odd_folder_name_stays_a_name(machine, site):
    name = 'it\'s "a", b [1] * $(touch ran) `x` é’'
    machine.dir = machine.home / name
    machine.install(site.publish(), "--dir", f"user/./{name}/").exits(0)
    site.point("latest", site.publish("1.3.0"))
    machine.update().exits(0)
    assert machine.version == "1.3.0"
    machine.update("--uninstall").exits(0)
    assert files_in(machine.home) == {}


def test_a_folder_in_the_programs_place_is_left_alone(machine, site):
    machine.program.mkdir(parents=True)
    machine.refuses(lambda: machine.install(site.publish()), f"cannot write {machine.program}")


def test_no_home_variable_is_needed(sh, site):
    sh.env["HOME"] = None
    sh.refuses(lambda: sh.install(site.publish()), "choose a folder with --dir", code=2)
    sh.install(site.publish(build=FULL), "--dir", "tools").exits(0)
    sh.fake("getent", f"echo 'user:x:1:1::{sh.home}:/bin/sh'")
    sh.remove("hello", "hello-update")
    sh.install(site.publish()).exits(0)
    assert sh.version == "1.2.0"


def test_powershell_needs_no_home_variable(ps, site):
    ps.env |= {"HOME": None, "USERPROFILE": None, "LOCALAPPDATA": None}
    ps.install(site.publish(), "--dir", ps.dir).exits(0)
    assert ps.version == "1.2.0"


def test_a_bin_folder_gets_its_extras_beside_it(sh, site):
    sh.install(site.publish(build=FULL), "--dir", "opt/bin", "--no-modify-path").exits(0)
    assert (sh.root / "opt/share/man/man1/hello.1").is_file()
    assert files_in(sh.home) == {}


def test_extras_that_cannot_be_written_do_not_stop_the_install(sh, site):
    (sh.home / ".local").mkdir()
    (sh.home / ".local/share").write_text("")
    assert "warning: cannot write" in sh.install(site.publish(build=FULL)).exits(0).stderr
    assert sh.version == "1.2.0"


def test_a_running_program_is_replaced(in_use, site):
    shutil.copy(program("sleep"), in_use.program)
    in_use.program.chmod(0o755)
    with subprocess.Popen(["sleep", "120"], executable=in_use.program) as running:
        try:
            in_use.install(site.publish()).exits(0)
            assert (in_use.version, running.poll()) == ("1.2.0", None)
        finally:
            running.kill()


def test_a_noexec_temp_folder_is_no_obstacle(machine, site):
    machine.mount(f"mount -t tmpfs -o noexec tmpfs {machine.temp}")
    site.publish("1.3.0")
    machine.install(site.publish(), "--version", "1.3.0").exits(0)
    assert machine.version == "1.3.0"
