"""Nightlies, post-releases and builds, from their tags to their channels."""

import pytest

from tests.support.publishing import files_of, open_world


def scheme(world, channel):
    return world.state()["channels"][channel]["version_scheme"]


def test_a_nightly_channel_goes_up_through_a_release_and_back(tmp_path):
    tables = {
        "channels": {"repository": "../git/tap", "names": ["nightly", "latest"]},
        "build": {"targets": ["linux-x64"], "archive": "{name}-{version}-{target}"},
    }
    first, second = "1.2.3-nightly.20260101+Ab", "1.2.3-nightly.20260102+0f"
    with open_world(tmp_path, lambda _urls: tables) as world:
        for version in (first, second):
            world.publish(version, "--channel", "nightly").exits(0)
        release = world.github.published(f"v{second}")
        assert (release.prerelease, release.files) == (True, files_of(world.build(second)))
        assert f"hello-{second}-linux-x64.tar.gz" in release.files
        assert "downgrade" in world.relkit("promote", f"v{first}", "--to", "nightly").exits(1).stderr
        assert "is a prerelease" in world.relkit("promote", "nightly", "--to", "latest").exits(1).stderr
        world.publish("1.2.3", "--channel", "nightly").exits(0)
        world.relkit("revert", "--channel", "nightly", "--reason", "bad").exits(0)
        assert (world.pointers(), world.github.latest) == ({"nightly": second}, None)


@pytest.mark.parametrize("world", ["plain", "tapped"])
def test_builds_of_one_version_are_ordered_by_when_they_were_promoted(world, request):
    world = request.getfixturevalue(world)
    for version in ("1.0.0+b", "1.0.0+a"):
        assert f"latest is at {version}" in world.publish(version).exits(0).stdout
    assert world.github.latest.tag_name == "v1.0.0+a"
    assert "downgrade" in world.relkit("promote", "1.0.0+b", "--to", "latest").exits(1).stderr
    world.relkit("revert", "--reason", "bad").exits(0)
    assert world.github.latest.tag_name == "v1.0.0+b"
    world.publish("1.0.0.post1").exits(0)
    assert world.github.latest.tag_name == "v1.0.0.post1"


def test_homebrew_is_made_to_take_another_build_of_the_same_version(tapped):
    for version in ("1.0.0+b", "1.0.0+a"):
        tapped.promote(version, "beta")
    assert scheme(tapped, "beta") == 1


def test_a_static_host_is_asked_with_the_plus_sign_encoded(static):
    static.publish("1.0.0+a", "--to", static.site).exits(0)
    said = static.relkit("promote", "1.0.0+a", "--to", "beta").exits(0).stderr
    assert f"Downloading {static.static_host.url}/v1.0.0%2Ba" in said
