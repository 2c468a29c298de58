"""From `relkit init` through `doctor --fix` to a revert, against GitHub and Sigstore on loopback."""

import os
import sys
from pathlib import Path

import pytest

from tests.support.commands import relkit, run
from tests.support.github import LoopbackGitHub
from tests.support.github_git import GitHost, file_in, make_bare
from tests.support.github_openapi import operations_of
from tests.support.repositories import commit, git
from tests.support.sigstore import Sigstore

pytestmark = pytest.mark.system


@pytest.fixture
def github():
    with LoopbackGitHub(immutable=True) as github:
        yield github


@pytest.fixture
def sigstore(tmp_path):
    with Sigstore(tmp_path / "sigstore") as sigstore:
        yield sigstore


@pytest.fixture
def git_host(tmp_path):
    with GitHost(tmp_path / "git") as host:
        yield host


def program(version):
    return {"dist/linux-x64/hello": f"#!/bin/sh\necho hello {version}\n"}


def test_init_build_publish_install_promote_update_and_revert(tmp_path, github, sigstore, git_host):
    root, tap = tmp_path / "hello", make_bare(git_host.folder / "tap")
    env = github.env | git_host.env
    env |= {"RELKIT_CONFIG_DIR": tmp_path / "config", "RELKIT_SIGSTORE_CONFIG": sigstore.config}

    def maintainer(*arguments, code=0, job=None):
        return relkit(*arguments, cwd=root, env=env | (job or {})).exits(code)

    def release(version):
        github.tags[f"v{version}"] = head = commit(root, program(version), tag=f"v{version}")
        job = sigstore.job(ref=f"refs/tags/v{version}", commit=head, server=github.url)
        key = github.environments["release"].secrets.values["RELKIT_KEY"].decode()
        maintainer("build", "--out", tmp_path / version, job=job | {"RELKIT_KEY": key})
        maintainer("publish", tmp_path / version, "--channel", "alpha", job=job)

    def user(name, command):
        """On a machine with curl, openssl and relkit. Returns what was printed, and the version installed."""
        home = tmp_path / name
        home.mkdir(exist_ok=True)
        path = os.pathsep.join([str(home / ".local/bin"), str(Path(sys.executable).parent), os.defpath])
        machine = {"HOME": home, "PATH": path, "HELLO_TARGET": "linux-x64"}
        done = run("sh", "-c", command, env=machine | {"HELLO_TRUSTED_ROOT": sigstore.trusted_root})
        return done.output, run("sh", "-c", "hello", env=machine).stdout.strip().removeprefix("hello ")

    commit(root, program("0.0.0"))
    git(root, "remote", "add", "origin", github.repository)
    maintainer("init", "--relkit-source", f"https://example.com/acme/relkit@{'1' * 40}")
    pointers = f"{git_host.url}/raw/tap"
    with (root / "relkit.toml").open("a") as config:
        config.write(f'\n[channels]\nrepository = "{git_host.url}/tap"\nurl = "{pointers}"\n')
    maintainer("generate")
    commit(root)
    assert "gh secret set RELKIT_CHANNELS_TOKEN" in maintainer("doctor", "--fix", code=1).stdout
    github.environments["channels"].secrets.values["RELKIT_CHANNELS_TOKEN"] = b"made by hand"
    maintainer("doctor")
    from_latest = f"curl -fsSL {github.repository}/releases/latest/download/install.sh | sh"

    release("1.0.0")
    assert github.latest is None
    printed, version = user(
        "tester", f"curl -fsSL {pointers}/hello/alpha/install.sh | sh -s -- --channel alpha"
    )
    assert version == "1.0.0", printed
    assert "verified with key" in printed
    assert "verified by" in printed

    maintainer("promote", "alpha", "--to", "latest")
    assert user("user", from_latest)[1] == "1.0.0"

    release("1.1.0")
    assert user("tester", "hello-update")[1] == "1.1.0"
    assert user("user", "hello-update")[1] == "1.0.0"
    maintainer("promote", "1.1.0", "--to", "latest")
    assert user("user", "hello-update")[1] == "1.1.0"
    assert b"/v1.1.0/" in file_in(tap, "Formula/hello.rb")

    maintainer("revert", "--reason", "greets the wrong person")
    assert user("newcomer", from_latest)[1] == "1.0.0"
    assert user("new tester", f"curl -fsSL {pointers}/hello/alpha/install.sh | sh")[1] == "1.0.0"
    assert b"/v1.0.0/" in file_in(tap, "Formula/hello.rb")
    printed, version = user("user", "hello-update")
    assert (version, "--version 1.0.0" in printed) == ("1.1.0", True), printed
    assert user("user", "hello-update --version 1.0.0")[1] == "1.0.0"
    assert "was withdrawn" in maintainer("promote", "1.1.0", "--to", "latest", code=1).stderr
    assert git(tap, "log", "--reverse", "--format=%s").splitlines() == [
        "hello: promote 1.0.0 to alpha",
        "hello: promote 1.0.0 to latest",
        "hello: promote 1.1.0 to alpha",
        "hello: promote 1.1.0 to latest",
        "hello: withdraw 1.1.0",
    ]
    assert operations_of(github.server.requests) >= {
        "repos/create-or-update-environment",
        "repos/create-deployment-branch-policy",
        "repos/create-repo-ruleset",
        "actions/create-or-update-environment-secret",
        "repos/create-release",
        "repos/upload-release-asset",
        "repos/update-release",
    }
