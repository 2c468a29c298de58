"""Whose release GitHub calls the latest."""

import pytest

from relkit.system import http
from tests.support.publishing import files_of


def served_installer(world):
    return http.request("GET", f"{world.github.repository}/releases/latest/download/install.sh").body


def installer(world, version):
    return files_of(world.build(version))["install.sh"]


def test_a_lone_project_with_its_name_in_the_tag_is_the_latest_and_can_go_back(named):
    named.github.add_release("hello-0.9.0", {"old": b"old"})
    for version in ("1.0.0", "1.1.0", "1.2.0"):
        named.publish(version).exits(0)
        assert served_installer(named) == installer(named, version)
    named.relkit("revert", "--to", "1.0.0", "--reason", "leaks").exits(0)
    assert served_installer(named) == installer(named, "1.0.0")
    assert named.relkit("channels", "--format", "json").json["channels"]["latest"]["version"] == "1.0.0"


def test_a_flag_that_was_left_on_an_old_release_lets_no_backport_become_the_latest(named):
    named.publish("1.2.0").exits(0)
    named.github.add_release("hello-0.9.0", {"old": b"old"})
    assert "latest stays at 1.2.0" in named.publish("1.1.0").exits(0).stderr


@pytest.mark.parametrize("sibling", ["v9.0.0", "other-1.0.0", "hello-server-1.0.0", "nightly"])
def test_the_flag_is_not_taken_from_another_project_unless_the_config_says_so(named, sibling):
    other = named.github.add_release(sibling, {"a": b"a"})
    assert "release.latest = true" in named.publish("1.0.0").exits(0).stderr
    assert (named.github.latest, named.github.published("hello-1.0.0").prerelease) == (other, False)
    with named.configured(release={"latest": True}):
        named.relkit("promote", "1.0.0", "--to", "latest").exits(0)
    assert named.github.latest.tag_name == "hello-1.0.0"


@pytest.mark.parametrize("world", ["plain", "tapped"])
def test_latest_false_leaves_the_flag_and_still_keeps_the_order(world, request):
    world = request.getfixturevalue(world)
    world.build("1.0.0"), world.build("1.1.0")
    flagged = world.github.add_release("v0.9.0", {"a": b"a"})
    with world.configured(release={"latest": False}):
        assert "release.latest" not in world.publish("1.1.0").exits(0).stderr
        assert "latest stays at 1.1.0" in world.publish("1.0.0").exits(0).stderr
    assert (world.github.latest, world.github.published("v1.1.0").prerelease) == (flagged, False)
