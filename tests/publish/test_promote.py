import json
import shutil

import pytest

from relkit.publish import clone
from tests.support.commands import RELKIT, run
from tests.support.github_git import file_in
from tests.support.publishing import files_of, open_world, read_outputs
from tests.support.repositories import commit, git, write_files
from tests.support.server import Response

POINTER = [
    "SHA256SUMS",
    "SHA256SUMS.sig",
    "install.ps1",
    "install.sh",
    "provenance.sigstore.json",
    "release.json",
]


def test_pointer_formula_and_manifest_move_in_one_commit(tapped, tmp_path):
    tapped.host("1.0.0")
    run_of = {"GITHUB_ACTOR": "octocat", "GITHUB_REPOSITORY": "acme/hello", "GITHUB_RUN_ID": "7"}
    tapped.relkit(
        "promote", "v1.0.0", "--to", "beta", env=run_of | {"GITHUB_OUTPUT": tmp_path / "out"}
    ).exits(0)
    assert tapped.commits() == ["hello: promote 1.0.0 to beta"]
    assert tapped.files() == [
        ".gitattributes",
        "Formula/hello-beta.rb",
        "bucket/hello-beta.json",
        *(f"hello/beta/{name}" for name in POINTER),
        "hello/channels.json",
    ]
    assert b"class HelloBeta < Formula" in file_in(tapped.tap, "Formula/hello-beta.rb")
    assert json.loads(file_in(tapped.tap, "bucket/hello-beta.json"))["version"] == "1.0.0"
    (move,) = tapped.state()["history"]
    assert (move["digest"], move["by"]) == (tapped.digest("1.0.0"), "octocat")
    assert move["run"] == f"{tapped.github.repository}/actions/runs/7"
    assert read_outputs(tmp_path / "out").items() >= {"changed": "true", "digest": move["digest"]}.items()


def test_the_pointer_is_the_release_byte_for_byte_even_in_a_windows_checkout(tapped, home, tmp_path):
    (home / ".gitconfig").write_text(
        "[core]\nautocrlf = true\n[user]\nname = Rel Eng\nemail = r@example.com\n"
    )
    tapped.push({".gitattributes": "* text=auto eol=crlf"})
    tapped.promote("1.0.0", "latest", "beta")
    git(tmp_path, "clone", "--quiet", tapped.tap, "copy")
    release = files_of(tapped.build("1.0.0"))
    assert files_of(tmp_path / "copy/hello/latest") == {name: release[name] for name in POINTER}
    assert file_in(tapped.tap, ".gitattributes") == b"* text=auto eol=crlf\n/hello/** -text\n"
    assert file_in(tapped.tap, "Formula/hello.rb") == release["hello.rb"]
    assert git(tapped.tap, "log", "-1", "--format=%an") == "Rel Eng"


def test_a_channel_can_be_promoted_to_another(tapped):
    assert "alpha points at no version" in tapped.relkit("promote", "alpha", "--to", "beta").exits(1).stderr
    tapped.promote("1.0.0", "alpha")
    tapped.relkit("promote", "alpha", "--to", "beta").exits(0)
    assert tapped.pointers() == {"alpha": "1.0.0", "beta": "1.0.0"}


def test_promoting_what_the_channel_has_succeeds_and_fixes_its_files(tapped):
    tapped.promote("1.0.0", "latest")
    assert "already" in tapped.relkit("promote", "1.0.0", "--to", "latest").exits(0).stdout
    assert len(tapped.commits()) == 1
    stray = f"hello/latest/SHA256SUMS.{'0' * 16}.sig"
    tapped.push({"hello/latest/install.sh": "other", stray: "old", "hello/latest/index.html": "mine"})
    tapped.promote("1.0.0", "latest")
    assert file_in(tapped.tap, "hello/latest/install.sh") == files_of(tapped.build("1.0.0"))["install.sh"]
    assert (file_in(tapped.tap, stray), file_in(tapped.tap, "hello/latest/index.html")) == (None, b"mine")
    assert len(tapped.state()["history"]) == 1


def test_a_dry_run_gives_the_digest_that_expect_then_binds(tapped, tmp_path):
    tapped.host("1.0.0")
    env = {"GITHUB_OUTPUT": tmp_path / "out", "GH_TOKEN": ""}
    assert (
        "Would move"
        in tapped.relkit("promote", "1.0.0", "--to", "latest", "--dry-run", env=env).exits(0).stdout
    )
    refused = tapped.relkit("promote", "1.0.0", "--to", "latest", "--expect", tapped.digest("1.1.0")).exits(1)
    assert "not what was approved" in refused.stderr
    assert (tapped.commits(), tapped.writes()) == ([], [])
    digest = read_outputs(tmp_path / "out")["digest"]
    tapped.relkit("promote", "1.0.0", "--to", "latest", "--expect", f"sha256:{digest.upper()}").exits(0)


@pytest.mark.parametrize(
    ("arguments", "env", "cause"),
    [
        (["1.0.0", "--to", "latest", "--expect", ""], {}, "64 hex digits"),
        (["1.0.0", "--to", "stable"], {}, "no channel 'stable', only alpha, beta, latest"),
        (["bet", "--to", "latest"], {}, "neither a version"),
        (["1.0.0", "--to", "latest"], {"GH_TOKEN": ""}, "set GH_TOKEN"),
    ],
)
def test_wrong_usage_moves_nothing(tapped, arguments, env, cause):
    tapped.host("1.0.0")
    assert cause in tapped.relkit("promote", *arguments, env=env).exits(2).stderr
    assert tapped.commits() == []


@pytest.mark.parametrize("world", ["plain", "tapped"])
def test_a_downgrade_is_refused(world, request):
    world = request.getfixturevalue(world)
    world.promote("1.1.0", "latest")
    world.host("1.0.0")
    assert "would be a downgrade" in world.relkit("promote", "1.0.0", "--to", "latest").exits(1).stderr
    assert world.github.latest.tag_name == "v1.1.0"


def test_a_new_channel_repository_does_not_take_githubs_latest_down(tapped):
    tapped.github.add_release("v2.0.0", {"old.zip": b"from before relkit"})
    tapped.host("1.0.0")
    assert "latest is at 2.0.0" in tapped.relkit("promote", "1.0.0", "--to", "latest").exits(1).stderr


@pytest.mark.parametrize("name", ["hello-linux-x64.tar.gz", "install.sh", "SHA256SUMS.sig"])
def test_a_version_that_was_changed_on_the_host_is_refused(tapped, name):
    tapped.github.add_release("v1.0.0", files_of(tapped.build("1.0.0")) | {name: b"other"}, prerelease=True)
    assert "does not verify" in tapped.relkit("promote", "1.0.0", "--to", "latest").exits(1).stderr
    assert (tapped.commits(), tapped.writes()) == ([], [])


def test_a_genuine_release_under_another_versions_tag_is_refused(tapped):
    tapped.github.add_release("v1.1.0", tapped.build("1.0.0"), prerelease=True)
    assert "found 1.0.0" in tapped.relkit("promote", "1.1.0", "--to", "beta").exits(1).stderr
    tapped.github.add_release("v1.0", tapped.build("1.0.0"), prerelease=True)
    assert "built for the tag v1.0.0" in tapped.relkit("promote", "1.0", "--to", "beta").exits(1).stderr


def test_a_draft_or_missing_version_is_refused(tapped):
    tapped.github.add_release("v1.0.0", tapped.build("1.0.0"), draft=True)
    assert "no published release v1.0.0" in tapped.relkit("promote", "1.0.0", "--to", "beta").exits(3).stderr


def test_a_version_rebuilt_and_signed_again_since_its_promotion_is_refused(tmp_path):
    with open_world(tmp_path, lambda _urls: {"channels": {"repository": "../git/tap"}}) as world:
        world.promote("1.0.0", "alpha")
        commit(world.project.root)
        world.github.reset()
        world.github.add_release("v1.0.0", world.build("1.0.0", "-rebuilt"), prerelease=True)
        for channel in ("alpha", "beta"):
            refused = world.relkit("promote", "alpha", "--to", channel).exits(1)
            assert "not the one that was promoted before" in refused.stderr


@pytest.mark.parametrize(
    ("existing", "written"),
    [
        ({"other.rb": "class Other < Formula", "other.json": '{"hash": ""}'}, ["hello.json", "hello.rb"]),
        ({"Dangerfile.rb": "warn 1", "renovate.json": "{}"}, ["Formula/hello.rb", "bucket/hello.json"]),
        (
            {"HomebrewFormula/other.rb": "", "bucket/.keep": ""},
            ["HomebrewFormula/hello.rb", "bucket/hello.json"],
        ),
        (
            {"Formula/h/hello.rb": "", "bucket/h/hello.json": ""},
            ["Formula/h/hello.rb", "bucket/h/hello.json"],
        ),
    ],
    ids=["root", "no packages", "HomebrewFormula", "subfolders"],
)
def test_a_taps_layout_is_kept(tapped, existing, written):
    tapped.push(existing)
    tapped.promote("1.0.0", "latest")
    changed = git(tapped.tap, "show", "--format=", "--name-only", "HEAD").splitlines()
    assert [path for path in changed if path.endswith(("hello.rb", "hello.json"))] == written
    assert set(existing) <= set(tapped.files())


def test_an_earlier_formulas_version_scheme_is_kept_and_rises_after_a_dev_version(tapped):
    tapped.push({"Formula/hello-alpha.rb": "class HelloAlpha < Formula\n  version_scheme 3\nend\n"})
    tapped.promote("1.0.0-dev.1", "alpha")
    assert b"version_scheme 3" in file_in(tapped.tap, "Formula/hello-alpha.rb")
    tapped.promote("1.0.0", "alpha")
    assert b"version_scheme 4" in file_in(tapped.tap, "Formula/hello-alpha.rb")


def test_a_package_that_relkit_never_wrote_is_not_deleted(tmp_path):
    tables = {"channels": {"repository": "../git/tap"}, "build": {"targets": ["windows-x64"]}}
    with open_world(tmp_path, lambda _urls: tables) as world:
        world.push({"Formula/hello.rb": "built from source"})
        world.promote("1.0.0", "latest")
        assert file_in(world.tap, "Formula/hello.rb") == b"built from source"


def test_a_file_in_the_way_of_the_pointer_is_not_replaced(tapped):
    tapped.push({"hello": "mine"})
    tapped.host("1.0.0")
    assert "is in the way of hello/" in tapped.relkit("promote", "1.0.0", "--to", "beta").exits(2).stderr


def test_a_tap_and_bucket_apart_follow_and_a_rerun_completes_them(apart):
    brew, scoop = apart.tap.with_name("brew"), apart.tap.with_name("scoop")
    write_files(scoop, {"hooks/pre-receive": "#!/bin/sh\necho protected >&2; exit 1\n"})
    apart.host("1.0.0")
    failed = apart.relkit("promote", "1.0.0", "--to", "latest").exits(3)
    assert "protected" in failed.stderr
    assert "the same command completes it" in failed.stderr
    assert (apart.pointers(), apart.github.latest) == ({"latest": "1.0.0"}, None)
    shutil.rmtree(scoop / "hooks")
    apart.promote("1.0.0", "latest")
    assert (apart.files(brew), apart.files(scoop)) == (["Formula/hello.rb"], ["bucket/hello.json"])
    assert not any(path.startswith(("Formula", "bucket")) for path in apart.files())
    assert (len(apart.commits()), apart.github.latest.tag_name) == (1, "v1.0.0")


def test_a_push_that_is_accepted_but_not_kept_is_no_success(tapped):
    tapped.push({"README.md": "tap"})
    write_files(tapped.tap, {"hooks/post-receive": "#!/bin/sh\nread old new ref; git update-ref $ref $old\n"})
    tapped.host("1.0.0")
    assert "did not take the commit" in tapped.relkit("promote", "1.0.0", "--to", "latest").exits(3).stderr
    assert tapped.writes() == []


@pytest.mark.parametrize("world", ["plain", "tapped"])
def test_a_flag_that_github_does_not_keep_is_no_success(world, request):
    world = request.getfixturevalue(world)
    world.host("1.0.0")

    def ignore_changes(request):
        if request.method == "PATCH":
            request.body = b"{}"

    world.github.watch = ignore_changes
    world.relkit("promote", "1.0.0", "--to", "latest").exits(3)


def interrupt(world, when, *rival):
    """Run a rival relkit to its end just before the first request that `when` picks."""

    def watch(request):
        if when(request):
            world.github.watch = lambda _request: None
            with world.github.unlocked():
                run(*RELKIT, *rival, cwd=world.project.root, env=world.github.env | world.git_host.env).exits(
                    0
                )

    world.github.watch = watch


def is_push(request):
    return request.method == "POST" and request.path.endswith("git-receive-pack")


class TestTwoAtOnce:
    def test_different_channels_both_land(self, remote):
        remote.host("1.0.0", "1.1.0")
        interrupt(remote, is_push, "promote", "1.1.0", "--to", "alpha")
        remote.promote("1.0.0", "beta")
        assert remote.pointers() == {"alpha": "1.1.0", "beta": "1.0.0"}
        assert len(remote.state()["history"]) == len(remote.commits()) == 2

    def test_the_loser_of_a_push_decides_again(self, remote):
        remote.host("1.0.0", "1.1.0")
        interrupt(remote, is_push, "promote", "1.1.0", "--to", "beta")
        assert "downgrade" in remote.relkit("promote", "1.0.0", "--to", "beta").exits(1).stderr
        assert remote.pointers() == {"beta": "1.1.0"}

    @pytest.mark.parametrize("world", ["plain", "tapped"])
    def test_the_flag_ends_on_the_higher_version(self, world, request):
        world = request.getfixturevalue(world)
        world.host("1.0.0", "1.1.0")
        interrupt(world, lambda request: request.method == "PATCH", "promote", "1.1.0", "--to", "latest")
        world.promote("1.0.0", "latest")
        assert world.github.latest.tag_name == "v1.1.0"

    def test_a_revert_withdraws_only_the_version_that_it_saw(self, remote):
        remote.promote("1.0.0", "beta")
        remote.promote("1.1.0", "beta")
        remote.host("1.2.0")
        interrupt(remote, is_push, "promote", "1.2.0", "--to", "beta")
        remote.relkit("revert", "--channel", "beta", "--reason", "bad").exits(0)
        assert remote.pointers() == {"beta": "1.2.0"}
        assert [entry["version"] for entry in remote.state()["withdrawn"]] == ["1.1.0"]


class TestStoredState:
    def promote_after(self, world, content):
        world.promote("1.0.0", "beta")
        world.push({"hello/channels.json": content(world.state())})
        world.host("1.1.0")
        return world.relkit("promote", "1.1.0", "--to", "beta")

    def test_fields_of_a_later_relkit_and_a_windows_editors_habits_are_no_trouble(self, tapped):
        def edited(state):
            state["later"] = state["channels"]["beta"]["later"] = state["history"][0]["later"] = 1
            return "\ufeff" + json.dumps(state, indent=1).replace("\n", "\r\n")

        self.promote_after(tapped, edited).exits(0)
        state = tapped.state()
        assert state["later"] == state["channels"]["beta"]["later"] == state["history"][0]["later"] == 1

    @pytest.mark.parametrize(
        ("content", "cause"),
        [
            (lambda _state: "", "not valid JSON"),
            (lambda _state: None, "restore it from git's history"),
            (lambda state: json.dumps(state | {"history": [{"action": "revert"}]}), "history[0]"),
            (lambda state: json.dumps(state | {"name": "other"}), "for the project other"),
            (lambda state: json.dumps(state | {"channels": {"../x": {}}}), "channels.../x"),
            (lambda state: json.dumps(state | {"withdrawn": [{"version": "x"}]}), "withdrawn[0].version"),
        ],
    )
    def test_a_file_that_cannot_be_read_is_named_and_not_replaced(self, tapped, content, cause):
        stderr = self.promote_after(tapped, content).exits(2).stderr
        assert cause in stderr
        assert "hello/channels.json in" in stderr
        assert len(tapped.commits()) == 2

    def test_a_file_past_the_limit_is_refused(self, tapped, monkeypatch):
        tapped.promote("1.0.0", "beta")
        monkeypatch.setattr(clone, "FILE_LIMIT", 100)
        assert "limit of 100 bytes" in tapped.relkit("channels").exits(2).stderr


def test_a_repository_that_cannot_be_read_is_never_taken_for_an_empty_one(remote):
    remote.github.watch = lambda _request: Response(404)
    assert "RELKIT_CHANNELS_TOKEN" in remote.relkit("channels").exits(3).stderr


def test_a_repository_whose_default_branch_is_missing_is_refused(tapped):
    tapped.push({"README.md": "tap"})
    git(tapped.tap, "symbolic-ref", "HEAD", "refs/heads/master")
    assert "set its default branch" in tapped.relkit("channels").exits(3).stderr


def test_a_pointer_whose_digest_was_edited_is_not_followed(tapped):
    tapped.promote("1.0.0", "beta")
    state = tapped.state()
    state["channels"]["beta"]["digest"] = "0" * 64
    tapped.push({"hello/channels.json": json.dumps(state)})
    assert (
        "not the one that channels.json records"
        in tapped.relkit("promote", "1.0.0", "--to", "beta").exits(1).stderr
    )


def test_a_static_host_with_no_channel_repository_has_nothing_to_move(tmp_path):
    with open_world(tmp_path, lambda urls: {"release": {"url": f"{urls['site']}/{{tag}}"}}) as world:
        world.publish("1.0.0", "--to", world.site).exits(0)
        command = ("promote", "1.0.0", "--to", "latest")
        assert "need a [channels] repository" in world.relkit(*command, env={"GH_TOKEN": ""}).exits(2).stderr
        assert "has no public release of 1.0.0" in world.relkit(*command).exits(1).stderr
