"""A repository that is renamed, or transferred to another owner."""

import tomllib

import pytest

from tests.support.commands import run
from tests.support.projects import to_toml
from tests.support.publishing import files_of, open_world
from tests.support.repositories import commit
from tests.support.sigstore import Sigstore

WORKFLOW = ".github/workflows/release.yml"
TAP = {"repository": "../git/tap"}


def set_project(world, keys):
    config = tomllib.loads((world.project.root / "relkit.toml").read_text())
    config["project"] |= keys
    commit(world.project.root, {"relkit.toml": to_toml(config)})


def test_a_config_with_the_old_name_still_publishes_and_reverts_a_private_repository(plain):
    plain.github.private = True
    plain.publish("1.0.0").exits(0)
    plain.github.rename("other/greeter")
    plain.publish("1.1.0").exits(0)
    assert plain.github.latest.files == files_of(plain.build("1.1.0"))
    plain.relkit("revert", "--reason", "bad").exits(0)
    assert plain.github.latest.tag_name == "v1.0.0"
    assert not any("Authorization" in request.headers for request in plain.github.storage.requests)


@pytest.mark.parametrize("trust", ["key", "keyless"])
def test_releases_from_before_the_move_are_promoted_and_gone_back_to(tmp_path, monkeypatch, trust):
    tables = {"channels": TAP, "build": {"targets": ["linux-x64"]}}
    if trust == "keyless":
        workflow = "on: push\njobs:\n  a:\n    runs-on: x\n    steps:\n      - run: echo\n"
        tables |= {"trust": {"workflow": WORKFLOW}, "files": {WORKFLOW: workflow}}
    with Sigstore(tmp_path / "sigstore") as sigstore, open_world(tmp_path, lambda _urls: tables) as world:
        monkeypatch.setenv("RELKIT_SIGSTORE_CONFIG", str(sigstore.config))
        github = world.github

        def publish(version, channel):
            claims = {"commit": world.project.commit, "server": github.url, "repository": github.path}
            job = sigstore.job(ref=f"refs/tags/v{version}", **claims)
            world.project.build(env=job)
            world.relkit("publish", "--channel", channel).exits(0)

        publish("1.0.0", "beta")
        former = github.repository
        github.rename("other/greeter")
        set_project(world, {"repository": github.repository})
        assert "does not verify" in world.relkit("promote", "beta", "--to", "latest").exits(1).stderr
        set_project(world, {"former-repositories": [former]})
        world.relkit("promote", "beta", "--to", "latest").exits(0)
        publish("1.1.0", "latest")
        world.relkit("revert", "--reason", "bad").exits(0)
        assert (world.pointers()["latest"], github.latest.tag_name) == ("1.0.0", "v1.0.0")


def test_an_install_from_before_the_move_updates_and_goes_back(tmp_path):
    with open_world(tmp_path, lambda _urls: {"build": {"targets": ["linux-x64"]}}) as world:
        folder, former = tmp_path / "bin", world.github.repository
        world.publish("1.0.0").exits(0)
        run("sh", world.build("1.0.0") / "install.sh", "--dir", folder, "--no-modify-path").exits(0)
        world.github.rename("other/greeter")
        set_project(world, {"repository": world.github.repository, "former-repositories": [former]})
        world.publish("1.1.0").exits(0)
        assert "1.1.0" in run(folder / "hello-update").exits(0).output
        assert "1.1.0" in run(folder / "hello").exits(0).stdout
        world.relkit("revert", "--reason", "bad").exits(0)
        run(folder / "hello-update", "--version", "1.0.0").exits(0)
        assert "1.0.0" in run(folder / "hello").exits(0).stdout
