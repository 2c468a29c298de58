"""A release that a bot, such as release-please, has made public with no files."""

import pytest

from tests.support.publishing import files_of, open_world, read_outputs
from tests.support.repositories import git


def announce(world, version, body="From the bot."):
    world.github.tags[f"v{version}"] = world.project.commit
    release = world.github.add_release(f"v{version}", {})
    release.body = body
    return release


@pytest.mark.parametrize("world", ["plain", "tapped"])
def test_it_is_filled_and_is_never_public_with_some_of_its_files(world, request):
    world = request.getfixturevalue(world)
    world.publish("1.0.0").exits(0)
    release, files, seen = announce(world, "1.1.0"), files_of(world.build("1.1.0")), []
    world.github.watch = lambda _request: seen.append(release.draft or release.files in ({}, files))
    assert "latest is at 1.1.0" in world.publish("1.1.0").exits(0).stdout
    assert all(seen)
    assert (world.github.latest, release.files, len(world.github.releases)) == (release, files, 2)
    assert release.body.startswith("From the bot.\n\n<!-- relkit:notes -->")


def test_a_run_that_is_cut_short_anywhere_is_completed_by_the_next(plain):
    announce(plain, "1.0.0")
    plain.publish("1.0.0").exits(0)
    requests = plain.github.server.requests
    edits = [number for number, request in enumerate(requests, 1) if request.method == "PATCH"]
    for number in edits:
        release = announce(plain.reset(), "1.0.0")
        plain.github.fail(number, after=True, lasting=True)
        plain.publish("1.0.0").exits(3)
        plain.github.mend()
        plain.publish("1.0.0").exits(0)
        assert (plain.github.latest, release.files) == (release, files_of(plain.build("1.0.0")))
        assert release.body.count("From the bot.") == release.body.count("## Verify") == 1


def test_changes_that_the_bot_has_listed_are_not_listed_twice(plain):
    release = announce(plain, "1.1.0", "## 1.1.0\r\n\r\n- Greets twice.\r\n")
    plain.publish("1.1.0").exits(0)
    assert release.body.count("Greets twice") == 1


@pytest.mark.parametrize("world", ["plain", "tapped"])
def test_a_backport_that_the_bot_made_the_latest_gives_that_back(world, request):
    world = request.getfixturevalue(world)
    world.publish("1.1.0").exits(0)
    release = announce(world, "1.0.0")
    assert "latest stays at 1.1.0" in world.publish("1.0.0").exits(0).stderr
    assert (world.github.latest.tag_name, release.prerelease) == ("v1.1.0", False)


def test_a_dry_run_leaves_it_public(plain):
    announce(plain, "1.0.0")
    assert "Would publish" in plain.publish("1.0.0", "--dry-run").exits(0).stdout
    assert plain.writes() == []


def test_a_tag_at_another_commit_leaves_it_public(plain):
    announce(plain, "1.0.0")
    plain.github.tags["v1.0.0"] = "f" * 40
    assert "points at ffff" in plain.publish("1.0.0").exits(1).stderr
    assert plain.writes() == []


def test_a_release_of_relkits_that_has_lost_its_files_is_not_filled_again(plain):
    plain.publish("1.0.0").exits(0)
    plain.github.latest.assets.clear()
    assert "is public already" in plain.publish("1.0.0").exits(1).stderr
    assert plain.github.latest.files == {}


def test_status_counts_it_as_published_only_if_it_is_another_commits(tmp_path):
    with open_world(tmp_path) as world:
        git(world.project.root, "tag", "v1.0.0")
        announce(world, "1.0.0")
        for commit, published in ((world.project.commit, "false"), ("f" * 40, "true")):
            world.github.tags["v1.0.0"] = commit
            world.relkit("publish", "--status", env={"GITHUB_OUTPUT": tmp_path / "out"}).exits(0)
            assert read_outputs(tmp_path / "out")["published"] == published
