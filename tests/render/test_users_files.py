"""No install, update or uninstall loses a file that the user put there."""

import pytest

from tests.support.machines import SHELLS, ShellMachine, files_in
from tests.support.repositories import write_files

FULL = {"binaries": ["hello", "hello-admin"], "extras": True}


def test_what_is_in_the_way_is_kept_through_an_update_and_comes_back(machine, site):
    own = [machine.program, machine.dir / machine.kept_copy, machine.completion]
    write_files(machine.home, {str(path.relative_to(machine.home)): f"my {path.name}" for path in own})
    machine.program.chmod(0o700)
    link = machine.dir / f"hello-admin{machine.exe}"
    link.symlink_to("nowhere")
    before = files_in(machine.home)

    outcome = machine.install(site.publish(build=FULL)).exits(0)
    assert machine.version == "1.2.0"
    for path in own:
        backup = path.with_name(f".{path.name}.before-hello.1")
        assert backup.read_text() == f"my {path.name}"
        assert f"kept as {backup}" in outcome.stderr

    site.point("latest", site.publish("1.3.0", build=FULL))
    assert machine.update().exits(0).stderr == ""
    assert f"Brought back your {machine.program}" in machine.update("--uninstall").exits(0).stdout
    assert files_in(machine.home) == before
    assert (machine.program.stat().st_mode & 0o777, link.readlink().name) == (0o700, "nowhere")


@pytest.mark.parametrize("shell", [*SHELLS, "only busybox"])
def test_every_shell_keeps_a_linked_program_and_a_man_page(tmp_path, site, shell):
    sh = ShellMachine(tmp_path / "sh", shell.split()[-1])
    if shell == "only busybox":
        sh.only_busybox()
        sh.env["http_proxy"] = None
    write_files(sh.home, {"src/hello": "mine", ".local/share/man/man1/hello.1": "my page"})
    sh.dir.mkdir()
    sh.program.symlink_to("../../src/hello")
    before = files_in(sh.home)
    sh.install(site.publish(build=FULL)).exits(0)
    assert (sh.version, (sh.home / "src/hello").read_text()) == ("1.2.0", "mine")
    sh.update("--uninstall").exits(0)
    assert (files_in(sh.home), sh.program.is_symlink()) == (before, True)


def test_a_disk_without_hard_links_keeps_a_copy(sh, site):
    write_files(sh.dir, {"hello": "mine"})
    sh.fake("ln", "exit 1")
    sh.install(site.publish()).exits(0)
    sh.update("--uninstall").exits(0)
    assert files_in(sh.dir) == {"hello": b"mine"}


def test_a_file_that_cannot_be_kept_is_not_replaced(sh, site):
    write_files(sh.dir, {"hello": "mine"})
    for tool in ("ln", "cp"):
        sh.wrap(tool, before='case "$*" in *before-hello*) exit 1 ;; esac')
    sh.refuses(lambda: sh.install(site.publish()), f"cannot keep your {sh.program} aside")


def test_a_folder_in_a_man_pages_place_is_left_alone(sh, site):
    write_files(sh.home, {".local/share/man/man1/hello.1/notes": "mine"})
    before = files_in(sh.home)
    assert "cannot write" in sh.install(site.publish(build=FULL)).exits(0).stderr
    sh.update("--uninstall").exits(0)
    assert files_in(sh.home) == before


def test_an_uninstall_leaves_and_names_what_the_user_replaced(machine, site):
    machine.install(site.publish(build=FULL)).exits(0)
    machine.program.write_text("mine")
    machine.completion.unlink()
    write_files(machine.completion, {"notes": "mine too"})
    outcome = machine.update("--uninstall").exits(0)
    assert f"left {machine.program}," in outcome.stderr
    assert f"left {machine.completion}," in outcome.stderr
    assert sorted(filter(None, files_in(machine.home).values())) == [b"mine", b"mine too"]


def test_an_update_keeps_what_the_user_replaced_beside_the_first_backup(machine, site):
    write_files(machine.dir, {machine.program.name: "first"})
    machine.install(site.publish(build=FULL)).exits(0)
    dropped = machine.dir / f"hello-admin{machine.exe}"
    dropped.write_text("my admin")
    machine.program.write_text("second")

    outcome = machine.install(site.publish("1.3.0")).exits(0)
    assert machine.version == "1.3.0"
    assert f"left {dropped}," in outcome.stderr
    first = f".{machine.program.name}.before-hello.1"
    assert f"stays in {machine.dir / first}" in machine.update("--uninstall").exits(0).stderr
    assert files_in(machine.dir) == {
        machine.program.name: b"second",
        first: b"first",
        dropped.name: b"my admin",
    }


def test_an_uninstall_that_cannot_hash_removes_nothing(sh, site):
    sh.install(site.publish()).exits(0)
    sh.remove("openssl", "sha256sum")
    sh.refuses(lambda: sh.update("--uninstall"), "install sha256sum")
