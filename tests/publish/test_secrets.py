"""Planted tokens appear in no output, file, child's arguments or redirected request."""

import os
import shutil
import tempfile

import pytest

from tests.support.github import TOKEN
from tests.support.github_git import CHANNELS_CREDENTIALS, CHANNELS_TOKEN, GitHost, make_bare
from tests.support.publishing import open_world
from tests.support.repositories import git, write_files
from tests.support.server import Response, Server

PLANTED = (TOKEN, CHANNELS_TOKEN, CHANNELS_CREDENTIALS)


def leaks(text):
    return [secret for secret in PLANTED if secret in text]


def all_bytes(folder):
    return "".join(path.read_text("latin-1") for path in folder.rglob("*") if path.is_file())


def seen_by(server):
    return "".join(f"{each.path} {each.query} {each.headers} {each.body}" for each in server.requests)


def test_no_output_file_argument_or_other_host_gets_a_token(remote, tmp_path, home, monkeypatch):
    remote.build("1.0.0"), remote.build("1.1.0")
    record = f'echo "$@" >>"{tmp_path}/arguments"; env >>"{tmp_path}/environments"'
    recorder = f"#!/bin/sh\ncase $* in *http-backend) ;; *) {record} ;; esac\n"
    write_files(tmp_path, {"bin/git": f'{recorder}exec "{shutil.which("git")}" "$@"\n'})
    written = tmp_path / "written"
    written.mkdir()
    # Temporary folders are kept, so that the clones can be searched too.
    monkeypatch.setattr(tempfile, "tempdir", str(written))
    monkeypatch.setattr(tempfile.TemporaryDirectory, "_rmtree", lambda *_arguments, **_options: None)
    env = {
        "PATH": f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "GITHUB_OUTPUT": written / "outputs",
    }
    commands = [
        ["publish", remote.build("1.0.0")],
        ["publish", remote.build("1.1.0"), "--channel", "beta"],
        ["promote", "beta", "--to", "latest"],
        ["revert", "--reason", "bad"],
        ["channels"],
    ]
    output = "".join(remote.relkit("--verbose", *command, env=env).exits(0).output for command in commands)

    arguments = (tmp_path / "arguments").read_text()
    assert " push " in arguments
    assert list(written.glob("*/*.git/config"))
    assert remote.github.storage.requests
    places = {
        "output": output,
        "arguments": arguments,
        "files": all_bytes(written) + all_bytes(home) + all_bytes(remote.project.root),
        "tap": git(remote.tap, "log", "--patch", "--format=fuller"),
        "notes": "".join(release.body for release in remote.github.releases),
        "redirected": seen_by(remote.github.storage),
    }
    assert {place: leaks(text) for place, text in places.items()} == {place: [] for place in places}
    assert leaks(seen_by(remote.github.server)) == [TOKEN]
    assert (
        leaks(seen_by(remote.git_host))
        == leaks((tmp_path / "environments").read_text())
        == [CHANNELS_CREDENTIALS]
    )


@pytest.mark.parametrize("command", [["channels"], ["publish", "--dry-run"]], ids=["git", "api"])
def test_a_server_that_echoes_the_token_cannot_get_it_printed(remote, command):
    def echo(request):
        return Response(
            403, f"no: {request.headers['Authorization']}".encode(), {"Content-Type": "text/plain"}
        )

    folder = [remote.build("2.0.0-rc.1")] if "publish" in command else []
    remote.github.watch = echo
    output = remote.relkit(*command, *folder).exits(3).output
    assert "***" in output
    assert leaks(output) == []


def test_git_follows_no_redirect_with_the_token(remote):
    with Server(lambda _request: Response(404)) as stranger:
        address = f"{stranger.url}/tap/info/refs?service=git-upload-pack"
        remote.github.watch = lambda _request: Response(302, headers={"Location": address})
        remote.relkit("channels").exits(3)
    assert stranger.requests == []


def test_a_bucket_on_another_host_does_not_get_the_token(tmp_path):
    make_bare(tmp_path / "other" / "bucket")
    with GitHost(tmp_path / "other") as other:

        def tables(urls):
            return {
                "channels": {
                    "repository": f"{urls['git']}/tap",
                    "scoop": {"repository": f"{other.url}/bucket"},
                }
            }

        with open_world(tmp_path, tables) as world:
            world.host("1.0.0")
            assert (
                "did not take the commit" in world.relkit("promote", "1.0.0", "--to", "beta").exits(3).stderr
            )
    assert other.requests
    assert leaks(seen_by(other)) == []


def test_the_users_git_hooks_do_not_run_beside_the_token(remote, home):
    write_files(home, {"hooks/pre-push": f'#!/bin/sh\nenv >"{home}/seen"\n'})
    git(home, "config", "--global", "core.hooksPath", home / "hooks")
    remote.promote("1.0.0", "beta")
    assert not (home / "seen").exists()
