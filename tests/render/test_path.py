"""PATH set-up, and undoing it."""

import os
import shlex

import pytest

from tests.support.machines import files_in
from tests.support.needs import program
from tests.support.repositories import write_files


@pytest.mark.parametrize(
    ("shell", "startup"),
    [
        ("dash", ".profile"),
        ("bash", ".profile"),
        ("zsh", ".zshrc"),
        ("fish", ".config/fish/conf.d/hello-path.fish"),
    ],
)
def test_the_login_shell_finds_the_program_after_one_line(sh, site, shell, startup):
    sh.env["SHELL"] = program(shell)
    sh.dir = sh.home / 'it\'s "a", b\\q [1] $(touch ran) é'
    for _ in range(2):
        sh.install(site.publish(), "--dir", sh.dir).exits(0)
    assert [name for name, data in files_in(sh.home).items() if data and name[0] == "."] == [startup]
    assert (sh.home / startup).read_text().count("\n") == 1

    source = f"{'source' if shell == 'fish' else '.'} {sh.home / startup}"
    command = [
        program(shell),
        *["--no-config"] * (shell == "fish"),
        "-c",
        f"{source}; {source}; hello; echo $PATH",
    ]
    greeting, path = sh.run(program("env"), f"HOME={sh.temp}", *command).exits(0).stdout.splitlines()
    assert (greeting, path.count("[1]")) == ("hello 1.2.0 linux-x64", 1)
    sh.update("--uninstall").exits(0)
    assert files_in(sh.home) == {}


def test_zsh_gets_the_line_where_an_unexported_zdotdir_says(sh, site):
    write_files(sh.home, {".zshenv": "echo -n welcome; ZDOTDIR=~/.config/zsh\n"})
    sh.env["SHELL"] = program("zsh")
    sh.install(site.publish()).exits(0)
    assert "added by the hello installer" in (sh.home / ".config/zsh/.zshrc").read_text()
    assert not (sh.home / ".zshrc").exists()


def test_uninstall_restores_files_with_their_modes_and_links(sh, site):
    write_files(sh.home, {".bashrc": b"alias \xe9=1\n", ".bash_profile": "", "dotfiles/zshrc": "setopt x\n"})
    (sh.home / ".zshrc").symlink_to("dotfiles/zshrc")
    (sh.home / ".bashrc").chmod(0o600)
    before = files_in(sh.home)
    sh.install(site.publish()).exits(0)
    assert all(
        b"added by the hello installer" in files_in(sh.home)[name] for name in before if name[0] == "."
    )
    sh.update("--uninstall").exits(0)
    assert files_in(sh.home) == before
    assert (sh.home / ".zshrc").is_symlink()
    assert (sh.home / ".bashrc").stat().st_mode & 0o777 == 0o600


def test_a_last_line_without_a_line_break_stays_a_line(sh, site):
    (sh.home / ".profile").write_text("export A=1")
    sh.install(site.publish()).exits(0)
    assert (sh.home / ".profile").read_text().splitlines()[0] == "export A=1"


def test_a_read_only_startup_file_does_not_stop_the_install(sh, site):
    profile = sh.home / ".profile"
    profile.write_text("mine\n")
    sh.mount(f"mount --bind -o ro {profile} {profile}")
    outcome = sh.install(site.publish()).exits(0)
    assert f"cannot add it to PATH in {profile}" in outcome.stderr
    assert "is not on PATH" in outcome.stdout
    assert (sh.version, profile.read_text()) == ("1.2.0", "mine\n")


@pytest.mark.parametrize("reason", ["asked", "on PATH"])
def test_no_startup_file_is_touched_when(sh, site, reason):
    sh.env |= {"HELLO_NO_MODIFY_PATH": 1} if reason == "asked" else {"PATH": f"{sh.tools}:{sh.dir}"}
    sh.install(site.publish()).exits(0)
    assert [path.name for path in sh.home.iterdir()] == [".local"]


@pytest.mark.skipif(os.getuid() != 0, reason="only root can give a folder away")
def test_under_sudo_the_callers_home_is_left_alone(sh, site):
    os.chown(sh.home, 4321, 4321)
    sh.env["SUDO_USER"] = "caller"
    sh.install(site.publish(build={"extras": True}), "--dir", "opt").exits(0)
    assert files_in(sh.home) == {}


def test_in_actions_the_folder_goes_to_github_path_once(machine, site):
    machine.env["GITHUB_PATH"] = listed = machine.root / "github-path"
    release, _ = site.publish(), site.publish("1.3.0")
    machine.install(release, "--version", "1.3.0", "--no-modify-path").exits(0)
    assert not listed.exists()
    for options in (["--version", "1.3.0"], []):
        machine.install(release, *options).exits(0)
        assert listed.read_text() == f"{machine.dir}\n"
    assert not (machine.home / ".profile").exists()


def test_another_copy_that_comes_first_is_named(machine, site):
    machine.fake(machine.program.name, "")
    machine.env["PATH"] = f"{machine.tools}:{machine.dir}"
    assert (
        f"{machine.tools / machine.program.name} comes first"
        in machine.install(site.publish()).exits(0).stderr
    )
    machine.env["PATH"] = f"{machine.dir}:{machine.tools}"
    assert machine.install(site.publish()).exits(0).stderr == ""


def test_windows_path_entries_are_merged_unexpanded(ps, site):
    ps.env["TOOLS"] = "C:\\Tools"
    cases = {
        ("Add", "", r"C:\a"): r"C:\a",
        ("Add", r"%TOOLS%\bin;C:\ab;", r"C:\a"): r"C:\a;%TOOLS%\bin;C:\ab;",
        ("Add", r"C:\b;c:\A\;", r"C:\a"): r"C:\b;c:\A\;",
        ("Add", r"%TOOLS%\bin", r"C:\Tools\bin"): r"%TOOLS%\bin",
        ("Add", r"C:\1", r"C:\[1]"): r"C:\[1];C:\1",
        ("Remove", r"C:\a;%TOOLS%\bin;C:\ab;", r"C:\a"): r"%TOOLS%\bin;C:\ab;",
        ("Remove", r"C:\a", r"C:\a"): "",
    }
    calls = "; ".join(f"{verb}-PathEntry {shlex.quote(path)} '{folder}'" for verb, path, folder in cases)
    assert ps.call(site.publish(), calls).stdout.splitlines() == list(cases.values())


def test_the_users_windows_path_gains_the_folder_once_and_loses_it_again(ps, site):
    script = ps.save(site.publish())
    # An alias outranks the script's own function, so a variable stands in for the registry.
    session = f"""$global:stored = '%TOOLS%\\bin'
        function Yes {{ $true }}; function Read {{ $global:stored }}
        function Store($path) {{ $global:stored = $path }}
        sal Test-Windows Yes; sal Get-UserPath Read; sal Set-UserPath Store
        1, 2 | % {{ & {script} -Target windows-x64 6>$null }}; $stored
        & {script} -Uninstall 6>$null; $stored"""
    assert ps.command(session).exits(0).stdout.splitlines() == [f"{ps.dir};%TOOLS%\\bin", "%TOOLS%\\bin"]
