"""Further names for a channel, and a promotion on a schedule."""

import pytest

from tests.support.github_git import file_in
from tests.support.publishing import files_of, read_outputs


def pointer_folder(world, name):
    paths = [path for path in world.files() if path.startswith(f"hello/{name}/")]
    return {path.rpartition("/")[2]: file_in(world.tap, path) for path in paths}


def test_an_alias_names_its_channel_in_every_command_and_has_its_pointer(tapped, tmp_path):
    versions, outputs = ("1.0.0", "1.1.0", "2.0.0-rc.1"), {"GITHUB_OUTPUT": tmp_path / "out"}
    for version in versions:
        tapped.build(version)
    with tapped.configured(channels={"aliases": {"stable": "latest", "next": "beta"}}):
        tapped.publish("1.0.0", "--channel", "stable", env=outputs).exits(0)
        assert read_outputs(tmp_path / "out")["channel"] == "latest"
        assert "is a prerelease" in tapped.publish("2.0.0-rc.1", "--channel", "stable").exits(1).stderr
        tapped.publish("1.1.0", "--channel", "next").exits(0)
        assert "Moved latest from 1.0.0" in tapped.relkit("promote", "next", "--to", "stable").exits(0).stdout
        assert tapped.github.latest.tag_name == "v1.1.0"
        assert pointer_folder(tapped, "stable") == pointer_folder(tapped, "latest")
        tapped.relkit("revert", "--channel", "stable", "--reason", "bad").exits(0)
        assert "latest (stable)" in tapped.relkit("channels").exits(0).stdout
    assert tapped.pointers() == {"latest": "1.0.0", "beta": "1.0.0"}
    for alias in ("stable", "next"):
        assert pointer_folder(tapped, alias)["install.sh"] == files_of(tapped.build("1.0.0"))["install.sh"]
    assert "Formula/hello-stable.rb" not in tapped.files()


def test_a_channel_that_became_an_alias_keeps_its_formula_moving_and_never_goes_down(tapped):
    tapped.promote("1.1.0", "beta")
    tapped.host("1.0.0", "1.2.0")
    with tapped.configured(channels={"names": ["preview", "latest"], "aliases": {"beta": "preview"}}):
        tapped.promote("1.0.0", "preview")
        assert tapped.pointers() == {"beta": "1.1.0", "preview": "1.0.0"}
        assert b"1.1.0" in pointer_folder(tapped, "beta")["release.json"]
        tapped.promote("1.2.0", "preview")
    assert pointer_folder(tapped, "beta") == pointer_folder(tapped, "preview")
    assert b'version "1.2.0"' in file_in(tapped.tap, "Formula/hello-beta.rb")


@pytest.mark.parametrize(
    ("beta", "latest", "reason"),
    [(None, None, "no version yet"), ("1.0.0", "1.1.0", "downgrade"), ("2.0.0-rc.1", None, "prerelease")],
)
def test_nothing_to_promote_fails_by_hand_and_succeeds_on_a_schedule(tapped, tmp_path, beta, latest, reason):
    for channel, version in {"beta": beta, "latest": latest}.items():
        if version:
            tapped.promote(version, channel)
    commits, promote = tapped.commits(), ["promote", "beta", "--to", "latest"]
    assert reason in tapped.relkit(*promote).exits(1).stderr
    done = tapped.relkit(*promote, "--if-newer", env={"GITHUB_OUTPUT": tmp_path / "out"}).exits(0)
    assert done.stdout.startswith("Nothing to promote") and reason in done.stdout
    assert read_outputs(tmp_path / "out") == {"channel": "latest", "changed": "false"}
    assert tapped.commits() == commits


def test_a_schedule_promotes_what_is_newer_and_still_fails_on_what_does_not_verify(tapped):
    promote = ["promote", "beta", "--to", "latest", "--if-newer"]
    tapped.promote("1.0.0", "beta")
    assert "Moved latest" in tapped.relkit(*promote).exits(0).stdout
    tapped.promote("1.1.0", "beta")
    del tapped.github.published("v1.1.0").assets[0]
    tapped.relkit(*promote).exits(1)
