"""What leaves is what was verified, whatever happens to the disk, the process or a rival run meanwhile."""

import hashlib
import re
import shlex
import shutil
import signal
import sys

import pytest

from relkit.hosts.host import Upload
from relkit.provenance.keys import write_key_pair
from relkit.publish import published
from tests.support.commands import run
from tests.support.needs import program
from tests.support.projects import BUILD_SCRIPT
from tests.support.publishing import files_of, open_world
from tests.support.repositories import commit, write_files
from tests.support.verifying import MINISIG

OTHER_INSTALLER = b"#!/bin/sh\necho changed\n"


def change_installer_and_its_sum(folder):
    old = hashlib.sha256((folder / "install.sh").read_bytes()).hexdigest()
    (folder / "install.sh").write_bytes(OTHER_INSTALLER)
    sums = (folder / "SHA256SUMS").read_text()
    (folder / "SHA256SUMS").write_text(sums.replace(old, hashlib.sha256(OTHER_INSTALLER).hexdigest()))


def after_verifying(monkeypatch, act):
    verify_release = published.verify_release

    def verify_then_act(folder, *arguments, **options):
        release = verify_release(folder, *arguments, **options)
        act(folder)
        return release

    monkeypatch.setattr(published, "verify_release", verify_then_act)


@pytest.mark.parametrize("to", [[], ["--to", "../site"]], ids=["github", "folder"])
class TestPublish:
    @pytest.fixture
    def folder(self, plain, tmp_path):
        return shutil.copytree(plain.build("1.0.0"), tmp_path / "release")

    def public_files(self, world):
        if (world.site / "v1.0.0").exists():
            return files_of(world.site / "v1.0.0")
        release = world.github.published("v1.0.0")
        return release and release.files

    def refused(self, world, folder, to):
        assert "changed after it was verified" in world.relkit("publish", folder, *to).exits(1).stderr
        assert self.public_files(world) is None
        verified = files_of(world.build("1.0.0"))
        for request in world.writes():
            assert "name" not in request.query or request.body == verified[request.query["name"]]

    def test_a_file_and_its_sum_that_change_once_verified(self, plain, folder, to, monkeypatch):
        after_verifying(monkeypatch, change_installer_and_its_sum)
        self.refused(plain, folder, to)

    @pytest.mark.parametrize("changed", ["install.sh", "SHA256SUMS", "SHA256SUMS.sig"])
    def test_a_file_that_changes_just_before_its_turn(self, plain, folder, to, monkeypatch, changed):
        copy = Upload.copy

        def change_then_copy(upload, name, target):
            if name == changed:
                (folder / name).write_bytes(OTHER_INSTALLER)
            copy(upload, name, target)

        monkeypatch.setattr(Upload, "copy", change_then_copy)
        self.refused(plain, folder, to)

    def test_a_file_that_changes_between_its_check_and_its_upload(self, plain, folder, to, monkeypatch):
        copy = Upload.copy

        def copy_then_change(upload, name, target):
            copy(upload, name, target)
            (folder / name).write_bytes(OTHER_INSTALLER)

        monkeypatch.setattr(Upload, "copy", copy_then_change)
        plain.relkit("publish", folder, *to).exits(0)
        assert self.public_files(plain) == files_of(plain.build("1.0.0"))

    def test_a_file_that_appears_once_verified_is_left_behind(self, plain, folder, to, monkeypatch):
        after_verifying(monkeypatch, lambda _folder: (folder / f"SHA256SUMS.{'0' * 16}.sig").write_text("x"))
        plain.relkit("publish", folder, *to).exits(0)
        assert self.public_files(plain) == files_of(plain.build("1.0.0"))

    def test_another_tools_signature_is_left_behind_and_named(self, plain, folder, to):
        write_files(folder, {"SHA256SUMS.minisig": MINISIG})
        assert (
            "SHA256SUMS.minisig will not be published" in plain.relkit("publish", folder, *to).exits(0).stderr
        )
        assert self.public_files(plain) == files_of(plain.build("1.0.0"))

    def test_desktop_litter_is_left_behind(self, plain, folder, to):
        write_files(folder, {".DS_Store": "x", "Thumbs.db": "x", "._install.sh": "x"})
        plain.relkit("publish", folder, *to).exits(0)
        assert self.public_files(plain) == files_of(plain.build("1.0.0"))


def test_a_dirty_build_is_refused_by_the_manifest_that_was_verified(tmp_path, monkeypatch):
    with open_world(tmp_path) as world:
        (world.project.root / ".gitignore").write_text("*\n")
        folder = world.build("1.0.0")
        monkeypatch.setattr(published, "read_bytes", lambda *_arguments: b"unreadable at first")
        assert "is a dirty build" in world.relkit("publish", folder).exits(1).stderr


def test_promote_takes_no_download_that_changes_once_verified(tapped, monkeypatch):
    tapped.host("1.0.0")
    after_verifying(monkeypatch, change_installer_and_its_sum)
    refused = tapped.relkit("promote", "1.0.0", "--to", "latest").exits(1)
    assert "changed after it was verified" in refused.stderr
    assert (tapped.commits(), tapped.writes()) == ([], [])


SIGNALLED_MIDWAY = """
import os, sys
from relkit.cli.main import main
from relkit.hosts.host import Upload

number, copy = int(sys.argv.pop(1)), Upload.copy

def copy_then_signal(upload, name, target):
    copy(upload, name, target)
    if name == "install.sh":
        os.kill(os.getpid(), number)

Upload.copy = copy_then_signal
sys.exit(main())
"""


@pytest.mark.parametrize(("number", "code", "left"), [(signal.SIGHUP, 130, 0), (signal.SIGKILL, -9, 1)])
def test_a_signal_during_the_copy_leaves_no_release_and_the_next_run_no_litter(static, number, code, left):
    arguments = ["publish", static.build("1.0.0"), "--to", static.site]
    # A run under `nohup` would hand down an ignored SIGHUP.
    script = f"import signal; signal.signal(signal.SIGHUP, signal.SIG_DFL)\n{SIGNALLED_MIDWAY}"
    run(sys.executable, "-c", script, int(number), *arguments, cwd=static.project.root).exits(code)
    assert [path.name[:8] for path in static.site.iterdir()] == [".relkit-"] * left
    static.relkit(*arguments).exits(0)
    assert [path.name for path in static.site.iterdir()] == ["v1.0.0"]
    assert files_of(static.site / "v1.0.0") == files_of(static.build("1.0.0"))


def test_of_two_builds_at_once_one_becomes_public_whole_and_the_other_is_told(tmp_path, monkeypatch):
    script = BUILD_SCRIPT.replace('"$2"', '"$2 $FLAVOUR"')
    with open_world(tmp_path, lambda _urls: {"files": {"build.sh": script}}) as world:
        ours = world.build("1.0.0")
        monkeypatch.setenv("FLAVOUR", "rival")
        rivals = world.build("1.0.0", "-rival")

        def overtake(request):
            if request.method == "PATCH":
                world.github.watch = lambda _request: None
                with world.github.unlocked():
                    world.relkit("publish", rivals).exits(0)

        world.github.watch = overtake
        said = world.relkit("publish", ours).exits(1).stderr
        assert "with other bytes" in said
        assert "stays a draft" in said
        assert world.github.latest.files == files_of(rivals)
        assert [release.files for release in world.github.releases if release.draft] == [files_of(ours)]


@pytest.fixture(scope="module")
def rotating(tmp_path_factory):
    """A world that trusts `old`, then `new`, and a function that seals 1.0.0 with some of them."""
    folder = tmp_path_factory.mktemp("rotating")
    tables = {"trust": {"keys": ["old.pub", "new.pub"]}}
    with open_world(folder, lambda _urls: tables) as world:
        for name in ("old", "new"):
            write_key_pair(folder / name, world.project.root / f"{name}.pub")
        commit(world.project.root)

        def seal(*keys):
            out = folder / "-".join(["sealed", *keys])
            options = [part for key in keys for part in ("--key", folder / key)]
            world.relkit("build", "--version", "1.0.0", "--out", out, *options).exits(0)
            return out

        yield world, seal


def keys_whose_commands_pass(world, folder):
    release = world.github.published("v1.0.0")
    write_files(
        folder, release.files | {path.name: path.read_bytes() for path in world.project.root.glob("*.pub")}
    )
    commands = [shlex.split(line) for line in re.findall(r"(?m)^openssl .*", release.body)]
    for command in commands:
        assert "Verified OK" in run(program("openssl"), *command[1:], cwd=folder).exits(0).stdout
    return [command[command.index("-verify") + 1] for command in commands]


@pytest.mark.parametrize("keys", [("new", "old"), ("old", "new"), ("new",)], ids="-".join)
def test_the_notes_openssl_commands_pass_during_a_key_rotation(rotating, tmp_path, keys):
    world, seal = rotating
    world.reset().relkit("publish", seal(*keys)).exits(0)
    assert keys_whose_commands_pass(world, tmp_path) == [
        f"{key}.pub" for key in ("old", "new") if key in keys
    ]


def test_a_drafts_signature_is_not_kept_at_the_price_of_a_key(rotating, tmp_path):
    world, seal = rotating
    earlier = files_of(seal("new"))
    del earlier["provenance.sigstore.json"]
    world.reset().github.add_release("v1.0.0", earlier, draft=True)
    world.relkit("publish", seal("old", "new")).exits(0)
    assert keys_whose_commands_pass(world, tmp_path) == ["old.pub", "new.pub"]


def test_the_notes_follow_the_signatures_that_a_draft_keeps(rotating, tmp_path):
    world, seal = rotating
    world.reset().github.add_release("v1.0.0", seal("new", "old"), draft=True)
    world.relkit("publish", seal("old")).exits(0)
    assert keys_whose_commands_pass(world, tmp_path) == ["old.pub", "new.pub"]
