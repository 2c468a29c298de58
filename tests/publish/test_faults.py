"""Each request fails in turn, before or after it takes effect; running again ends in the same state."""

import copy
import re
import shutil
from functools import cache

import pytest

from tests.support.github_git import file_in
from tests.support.publishing import files_of
from tests.support.repositories import git

_DATE = re.compile(r"\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ")
built = cache(files_of)


def snapshot(world):
    github = world.github
    releases = [
        (each.tag_name, each.draft, each.prerelease, _DATE.sub("", each.body)) for each in github.releases
    ]
    state = _DATE.sub("", (file_in(world.tap, "hello/channels.json") or b"").decode())
    tree = git(world.tap, "ls-tree", "-r", "HEAD").splitlines() if state else []
    return {
        "releases": releases,
        "files": [each.files for each in github.releases],
        "latest": github.latest.tag_name,
        "tags": dict(github.tags),
        "state": state,
        "tree": [line for line in tree if not line.endswith("channels.json")],
        "commits": world.commits(),
    }


def require_public_releases_whole(world):
    for release in world.github.releases:
        assert release.draft or release.files == built(world.build(release.tag_name.removeprefix("v")))


def sweep(world, command, *, lasting, status=502, from_first_write=False):
    """A lasting fault stops the run as a crash would. A passing one must be got past in the same run."""
    github, saved_tap = world.github, world.tap.with_name("saved")
    shutil.copytree(world.tap, saved_tap)
    saved, latest = copy.deepcopy((github.releases, github.tags)), github.latest

    def restore():
        github.releases, github.tags = copy.deepcopy(saved)
        github.make_latest(latest.tag_name)
        shutil.rmtree(world.tap)
        shutil.copytree(saved_tap, world.tap)

    requests, untouched = [], snapshot(world)
    github.watch = requests.append
    world.relkit(*command).exits(0)
    github.watch = lambda _request: require_public_releases_whole(world)
    expected = snapshot(world)
    # Uploads run in parallel, so their order varies; but they are all writes.
    writes = [
        n for n, each in enumerate(requests, 1) if each.method != "GET" and "upload-pack" not in each.path
    ]
    assert writes
    numbers = range(writes[0] if from_first_write else 1, len(requests) + 1)
    for number, after in [*((n, False) for n in numbers), *((n, True) for n in writes)]:
        restore()
        github.fail(number, after=after, status=status, lasting=lasting)
        first = world.relkit(*command)
        github.mend()
        require_public_releases_whole(world)
        case = f"{requests[number - 1].method} {requests[number - 1].path}, {after=}:\n{first.output}"
        assert first.code == (3 if lasting else 0), case
        if lasting and number < writes[0]:
            # Running again from here is the run that gave `expected`.
            assert snapshot(world) == untouched, case
            continue
        if lasting:
            world.relkit(*command).exits(0)
        assert snapshot(world) == expected, case


@pytest.mark.parametrize(("lasting", "status"), [(True, 502), (False, None)], ids=["outage", "dropped once"])
def test_publish(plain, lasting, status):
    plain.github.reset(immutable=True, page_size=8)
    plain.promote("1.0.0", "latest")
    sweep(
        plain, ["publish", plain.build("1.1.0")], lasting=lasting, status=status, from_first_write=not lasting
    )


def test_promote(remote):
    remote.promote("1.0.0", "latest")
    remote.host("1.1.0")
    sweep(remote, ["promote", "1.1.0", "--to", "latest"], lasting=True)


@pytest.mark.parametrize("world", ["plain", "tapped"])
def test_revert(world, request):
    world = request.getfixturevalue(world)
    for version in ("1.0.0", "1.1.0", "1.2.0"):
        world.promote(version, "latest")
    sweep(world, ["revert", "--reason", "crashes"], lasting=True, from_first_write=True)


def test_a_push_whose_reply_is_lost_is_read_back_and_not_repeated(remote):
    def lose_reply(request):
        if request.method == "GET" and request.query.get("service") == "git-receive-pack":
            remote.github.fail(1, after=True, status=None)

    remote.host("1.0.0")
    remote.github.watch = lose_reply
    remote.promote("1.0.0", "beta")
    assert remote.commits() == ["hello: promote 1.0.0 to beta"]
