"""Today's relkit verifies, promotes, updates and reverts what a released relkit stored."""

import json
import shutil
import tempfile
from pathlib import Path

import pytest
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec
from filelock import FileLock

from tests.support.machines import PowerShellMachine, ShellMachine, files_in
from tests.support.projects import Project
from tests.support.repositories import commit, git, write_files
from tests.support.server import Server, serve_folder

SAMPLE = Path(__file__).parent / "samples" / "419dded"
# The samples are signed for this port.
PORT = 24190


class Sample(Project):
    """A copy of the sample project, with its releases and its channel repository."""

    def __init__(self, folder):
        super().__init__(folder / "project", folder / "relkit.key")
        self.site = folder / "site"
        self.channels = self.site / "channels"
        shutil.copytree(SAMPLE / "project", self.root)
        shutil.copytree(SAMPLE / "site", self.site)
        key = ec.derive_private_key(419, ec.SECP256R1())
        encoding = (
            serialization.Encoding.PEM,
            serialization.PrivateFormat.PKCS8,
            serialization.NoEncryption(),
        )
        self.key.write_bytes(key.private_bytes(*encoding))
        commit(self.root)
        commit(self.channels)
        git(folder, "clone", "--quiet", "--bare", self.channels, "channels.git")

    def move(self, *arguments, code=0):
        """Run `promote` or `revert`, and serve what it pushed."""
        outcome = self.relkit(*arguments).exits(code)
        git(self.channels, "pull", "--quiet", self.root.parent / "channels.git", "main")
        return outcome

    def release_today(self, version):
        commit(self.root, tag=f"v{version}")
        self.build()
        self.relkit("publish", "--to", self.site / "releases").exits(0)
        self.move("promote", version, "--to", "latest")

    @property
    def state(self):
        return json.loads((self.channels / "hello/channels.json").read_text())


@pytest.fixture
def sample(tmp_path):
    sample = Sample(tmp_path)
    one_at_a_time = FileLock(Path(tempfile.gettempdir()) / f"relkit-tests-{PORT}.lock")
    with one_at_a_time, Server(serve_folder(sample.site), port=PORT):
        yield sample


@pytest.fixture(params=[(ShellMachine, "sh"), (PowerShellMachine, "ps1")], ids=["sh", "ps1"])
def machine(request, tmp_path):
    """A machine on which the released installer installed 1.0.0."""
    kind, name = request.param
    machine = kind(tmp_path / "machine")
    shutil.copytree(SAMPLE / "homes" / name, machine.home, dirs_exist_ok=True)
    for path in [*machine.home.glob(".profile"), *machine.dir.glob(".hello-receipt*")]:
        path.write_text(path.read_text().replace("/home/user", str(machine.home)))
    return machine


@pytest.mark.parametrize("version", ["1.0.0", "1.1.0"])
def test_a_stored_release_verifies_and_a_changed_one_does_not(sample, version):
    folder = sample.site / "releases" / f"v{version}"
    sample.relkit("verify", folder, "--version", version).exits(0)
    sample.relkit("verify", f"http://127.0.0.1:{PORT}/releases/v{version}", "--key", "relkit.pub").exits(0)
    (folder / "hello-linux-x64.tar.gz").write_bytes(b"other")
    sample.relkit("verify", folder).exits(1)


def test_stored_channels_are_promoted_and_reverted_with_their_history_whole(sample):
    before = sample.state
    assert "crashes on start" in sample.move("promote", "1.0.1", "--to", "beta", code=1).stderr
    sample.move("promote", "beta", "--to", "latest")
    assert "/v1.1.0/" in (sample.channels / "Formula/hello.rb").read_text()
    sample.move("revert", "--reason", "loses settings")

    after = sample.state
    assert {name: pointer["version"] for name, pointer in after["channels"].items()} == {
        "latest": "1.0.0",
        "beta": "1.0.0",
    }
    assert [entry["version"] for entry in after["withdrawn"]] == ["1.0.1", "1.1.0"]
    assert after["history"][: len(before["history"])] == before["history"]
    assert "/v1.0.0/" in (sample.channels / "bucket/hello.json").read_text()
    assert files_in(sample.channels / "hello/latest") == files_in(SAMPLE / "site/channels/hello/latest")


def test_a_stored_install_updates_to_todays_release_goes_back_and_uninstalls(sample, machine):
    assert machine.version == "1.0.0"
    sample.release_today("2.0.0")
    machine.update().exits(0)
    assert machine.version == "2.0.0"

    sample.move("revert", "--reason", "loses settings")
    assert "2.0.0 was withdrawn in favour of 1.0.0: loses settings" in machine.update().exits(1).stderr
    machine.update("--version", "1.0.0").exits(0)
    assert machine.version == "1.0.0"

    sample.release_today("2.0.1")
    machine.update().exits(0)
    assert machine.version == "2.0.1"
    machine.update("--uninstall").exits(0)
    assert files_in(machine.home) == {}


def test_a_stored_install_updates_to_a_release_in_xz_with_data(sample, machine):
    config = sample.root / "relkit.toml"
    files = {
        "relkit.toml": config.read_text().replace("[build]", '[build]\nformat = "tar.xz"\ndata = ["words"]'),
        "build.sh": '#!/bin/sh\nmkdir -p "$(dirname "$1")" && cp program "$1"\n',
        "program": '#!/bin/sh\ncat "${0%/*}/words/greeting"\n',
        "words/greeting": "hello from the data",
    }
    write_files(sample.root, files)
    sample.release_today("2.0.0")
    machine.add("xz")
    machine.update().exits(0)
    assert machine.start_program("hello") == "hello from the data"

    machine.update("--version", "1.0.0").exits(0)
    assert machine.version == "1.0.0"
    machine.update("--uninstall").exits(0)
    assert files_in(machine.home) == {}
