import json

import pytest

from tests.support.github_git import file_in
from tests.support.publishing import files_of, open_world, read_outputs


@pytest.fixture(params=["plain", "tapped"])
def world(request):
    """1.0.0, then 1.1.0 and 1.2.0 were latest, with and without a channel repository."""
    world = request.getfixturevalue(request.param)
    for version in ("1.0.0", "1.1.0", "1.2.0"):
        world.promote(version, "latest")
    return world


def revert(world, *arguments, reason="crashes"):
    return world.relkit("revert", "--reason", reason, *arguments)


def shown(world):
    return world.relkit("channels", "--format", "json").exits(0).json


def withdrawn(world):
    return [entry["version"] for entry in shown(world)["withdrawn"]]


def test_every_channel_on_the_bad_version_and_all_that_follows_them_go_back(tapped, tmp_path):
    tapped.promote("1.0.0", "beta", "latest")
    tapped.promote("1.1.0", "beta")
    tapped.promote("1.2.0", "alpha", "beta", "latest")
    before = len(tapped.commits())
    tapped.relkit("revert", "--reason", "loses data", env={"GITHUB_OUTPUT": tmp_path / "out"}).exits(0)
    assert tapped.pointers() == {"alpha": "1.0.0", "beta": "1.1.0", "latest": "1.0.0"}
    assert tapped.commits()[:-before] == ["hello: withdraw 1.2.0"]
    formula = file_in(tapped.tap, "Formula/hello.rb").decode()
    assert "/v1.0.0/" in formula
    assert "version_scheme 1" in formula
    assert json.loads(file_in(tapped.tap, "bucket/hello-beta.json"))["version"] == "1.1.0"
    assert file_in(tapped.tap, "hello/latest/install.sh") == files_of(tapped.build("1.0.0"))["install.sh"]
    assert tapped.github.latest.tag_name == "v1.0.0"
    bad = tapped.github.published("v1.2.0")
    assert bad.prerelease
    assert "Withdrawn in favour of 1.0.0: loses data" in bad.body
    assert read_outputs(tmp_path / "out").items() >= {"version": "1.0.0", "withdrawn": "1.2.0"}.items()
    tapped.promote("1.1.0", "latest")
    assert b"version_scheme 1" in file_in(tapped.tap, "Formula/hello.rb")


def test_a_withdrawn_version_never_comes_back(world):
    revert(world).exits(0)
    for command in (["promote", "1.2.0", "--to", "latest"], ["publish", world.build("1.2.0")]):
        assert "1.2.0 was withdrawn (crashes)" in world.relkit(*command).exits(1).stderr
    world.promote("1.3.0", "latest")
    assert "was withdrawn" in revert(world, "--to", "1.2.0", reason="also bad").exits(1).stderr
    revert(world, reason="also bad").exits(0)
    assert world.github.latest.tag_name == "v1.1.0"


def test_the_same_revert_again_withdraws_nothing_more_but_another_reason_does(world):
    revert(world).exits(0)
    assert "1.2.0 is withdrawn already" in revert(world).exits(0).stdout
    revert(world, "--to", "1.1.0", reason="in other words").exits(0)
    assert (withdrawn(world), world.github.latest.tag_name) == (["1.2.0"], "v1.1.0")
    revert(world, "--to", "", reason="that one too").exits(0)
    assert (sorted(withdrawn(world)), world.github.latest.tag_name) == (["1.1.0", "1.2.0"], "v1.0.0")
    assert "no version before 1.0.0" in revert(world, reason="all of them").exits(1).stderr


def test_an_old_run_that_is_started_again_does_not_withdraw_the_fix(tapped):
    def revert_in_run(number):
        env = {"GITHUB_REPOSITORY": "acme/hello", "GITHUB_RUN_ID": number}
        return tapped.relkit("revert", "--reason", "crashes", env=env)

    tapped.promote("1.0.0", "latest")
    tapped.promote("1.1.0", "latest")
    revert_in_run(7).exits(0)
    tapped.promote("1.2.0", "latest")
    assert "this run has withdrawn 1.1.0 already" in revert_in_run(7).exits(1).stderr
    assert withdrawn(tapped) == ["1.1.0"]
    revert_in_run(8).exits(0)
    assert withdrawn(tapped) == ["1.1.0", "1.2.0"]


def test_a_retyped_reason_only_completes_an_unfinished_revert(world):
    revert(world).exits(0)
    world.github.make_latest("v1.2.0")
    assert "was unfinished" in revert(world, reason="it crashes").exits(3).stderr
    assert (withdrawn(world), world.github.latest.tag_name) == (["1.2.0"], "v1.1.0")


def test_a_named_version_must_be_lower_and_verify(world):
    assert "not below 1.2.0" in revert(world, "--to", "1.2.0").exits(1).stderr
    world.github.published("v1.1.0").assets[0].data = b"other"
    revert(world).exits(1)
    assert (withdrawn(world), world.github.latest.tag_name) == ([], "v1.2.0")
    revert(world, "--to", "v1.0.0").exits(0)
    assert (shown(world)["channels"]["latest"]["version"], world.github.latest.tag_name) == (
        "1.0.0",
        "v1.0.0",
    )


def test_a_reason_stays_text_and_holds_no_secret(world):
    token = world.github.env["GH_TOKEN"]
    revert(world, reason=f"--> <img> @all [x](y) é\n::error::\x1b[2J {token}").exits(0)
    assert shown(world)["withdrawn"][0]["reason"] == "--> <img> @all [x](y) é ::error:: [2J ***"
    record, _, warning, *_ = world.github.published("v1.2.0").body.splitlines()
    assert record.count(">") == 1
    assert r"\-\-\> \<img\> \@all \[x\]\(y\) é" in warning


def test_channels_shows_pointers_withdrawals_and_history(world):
    revert(world).exits(0)
    rows = [" ".join(line.split()) for line in world.relkit("channels").exits(0).stdout.splitlines()]
    assert any(row.startswith("latest 1.1.0") for row in rows)
    assert rows[rows.index("Withdrawn") + 1].startswith("1.2.0 20")
    assert rows[rows.index("History, newest first") + 1].endswith("revert latest 1.2.0 -> 1.1.0 crashes")
    assert rows[-1].endswith("promote latest 1.0.0")


def test_a_changelog_cannot_withdraw_a_version(tmp_path):
    record = {"version": "1.0.0", "replacement": "0.1.0", "reason": "x", "date": "x"}
    files = {"CHANGELOG.md": f"# 1.0.0\n\n<!-- relkit:withdrawn {json.dumps(record)} -->\n"}
    with open_world(tmp_path, lambda _urls: {"files": files}) as world:
        world.publish("1.0.0").exits(0)
        assert "relkit:withdrawn" in world.github.latest.body
        assert withdrawn(world) == []


def test_with_a_tag_prefix_a_version_that_a_revert_skipped_holds_nothing_back(tmp_path):
    tables = {"project": {"tag": "cli/v{version}"}, "channels": {"repository": "../git/tap"}}
    with open_world(tmp_path, lambda _urls: tables) as world:
        other = world.github.add_release("v9.0.0", {})
        for version in ("1.0.0", "1.1.0", "1.2.0"):
            world.publish(version).exits(0)
        revert(world, "--to", "cli/v1.0.0").exits(0)
        world.publish("1.0.1").exits(0)
        assert (world.pointers(), world.github.latest) == ({"latest": "1.0.1"}, other)


def test_a_named_version_is_followed_by_the_other_channels(tapped):
    for version in ("1.0.0", "1.1.0", "1.2.0"):
        tapped.promote(version, "beta", "latest")
    revert(tapped, "--channel", "beta", "--to", "1.0.0").exits(0)
    assert tapped.pointers() == {"beta": "1.0.0", "latest": "1.0.0"}


def test_reverting_another_channel_lets_nothing_new_into_latest(apart):
    apart.promote("1.0.0", "alpha")
    apart.promote("1.1.0", "alpha", "latest")
    done = revert(apart, "--channel", "alpha", "--to", "1.0.0").exits(0)
    assert "latest has no version to go back to" in done.stdout
    assert (apart.pointers(), apart.github.latest) == ({"alpha": "1.0.0", "latest": None}, None)
    assert not any(path.startswith("hello/latest/") for path in apart.files())
    assert apart.files(apart.tap.with_name("brew")) == ["Formula/hello-alpha.rb"]


@pytest.mark.parametrize("reason", [" ", "x" * 1001])
def test_a_reason_is_required(plain, reason):
    assert "should say why" in revert(plain, reason=reason).exits(2).stderr


def test_an_empty_channel_has_nothing_to_revert(tapped):
    assert "nothing to revert" in revert(tapped).exits(1).stderr
    assert tapped.relkit("channels").exits(0).stdout.split() == [
        "Channels",
        "alpha",
        "-",
        "beta",
        "-",
        "latest",
        "-",
    ]


def test_a_previous_version_whose_bytes_are_not_those_recorded_is_refused(tapped):
    for version in ("1.0.0", "1.1.0"):
        tapped.promote(version, "latest")
    tapped.push({"hello/channels.json": json.dumps(tapped.state()).replace(tapped.digest("1.0.0"), "0" * 64)})
    assert "not the one that was promoted before" in revert(tapped).exits(1).stderr
    assert tapped.pointers() == {"latest": "1.1.0"}


def test_a_withdrawal_that_github_does_not_keep_is_no_success(plain):
    def drop_the_notes(request):
        if request.method == "PATCH":
            request.body = json.dumps(request.json | {"body": ""}).encode()

    for version in ("1.0.0", "1.1.0"):
        plain.promote(version, "latest")
    plain.github.watch = drop_the_notes
    assert "does not show as withdrawn" in revert(plain).exits(3).stderr
