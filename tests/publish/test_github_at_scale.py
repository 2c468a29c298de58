"""GitHub with many releases, and with reads that lag behind its writes."""

import pytest

from tests.support.github_routes import NOT_FOUND
from tests.support.publishing import files_of


def add_nightlies(world, count):
    for number in range(count):
        world.github.add_release(f"nightly-{len(world.github.releases)}-{number}", {}, prerelease=True)


def pages_read(world):
    requests = world.github.server.requests
    return sum(request.method == "GET" and request.path.endswith("/releases") for request in requests)


@pytest.mark.parametrize(("world", "most_pages"), [("plain", 4), ("tapped", 2), ("prefixed", 14)])
def test_publish_reads_few_pages_of_more_than_a_thousand_releases(world, most_pages, request):
    world = request.getfixturevalue(world)
    world.publish("1.0.0").exits(0)
    add_nightlies(world, 1100)
    world.github.server.requests.clear()
    assert "latest is at 1.1.0" in world.publish("1.1.0").exits(0).stdout
    assert pages_read(world) <= most_pages
    assert not world.github.releases[-1].prerelease


@pytest.mark.parametrize("world", ["plain", "tapped"])
def test_the_rules_hold_for_releases_that_github_no_longer_lists(world, request):
    world = request.getfixturevalue(world)
    for version in ("1.0.0", "1.1.0", "1.2.0"):
        world.promote(version, "latest")
    world.relkit("revert", "--reason", "crashes").exits(0)
    add_nightlies(world, 1100)
    assert "was withdrawn" in world.relkit("promote", "1.2.0", "--to", "latest").exits(1).stderr
    assert "downgrade" in world.relkit("promote", "1.0.0", "--to", "latest").exits(1).stderr
    world.relkit("revert", "--reason", "leaks", "--to", "1.0.0").exits(0)
    assert world.github.latest.tag_name == "v1.0.0"
    assert "Withdrawn in favour of 1.0.0" in world.github.published("v1.1.0").body


@pytest.mark.parametrize("world", ["plain", "tapped"])
def test_any_one_lagging_404_after_going_public_still_ends_promoted(world, request):
    world = request.getfixturevalue(world)

    def publish_with_lag(lagging):
        """Returns how many requests came after the release was public."""
        world.reset()
        later = []

        def lag(request):
            if world.github.published("v1.0.0"):
                later.append(request)
                if len(later) == lagging:
                    return NOT_FOUND
            return None

        world.github.watch = lag
        world.publish("1.0.0").exits(0)
        assert world.github.latest.files == files_of(world.build("1.0.0")), lagging
        return len(later)

    for lagging in range(1, publish_with_lag(None) + 1):
        publish_with_lag(lagging)
