import shutil
import time
from pathlib import Path

import pytest

from relkit.hosts import github as github_host
from relkit.hosts.host import Upload
from relkit.system.actions import set_outputs
from relkit.system.errors import UsageError
from tests.support.github_routes import StoredAsset
from tests.support.publishing import files_of, open_world, read_outputs
from tests.support.repositories import commit, git
from tests.support.server import Response


def uploads(world):
    return sorted(request.query["name"] for request in world.writes() if "name" in request.query)


def test_a_final_version_is_published_whole_and_becomes_latest(plain, tmp_path):
    done = plain.publish("1.0.0", env={"GITHUB_OUTPUT": tmp_path / "out"}).exits(0)
    release = plain.github.published("v1.0.0")
    assert release.files == files_of(plain.build("1.0.0"))
    assert (plain.github.latest, release.name) == (release, "hello 1.0.0")
    assert plain.github.tags == {"v1.0.0": plain.project.commit}
    assert "latest is at 1.0.0" in done.stdout
    assert read_outputs(tmp_path / "out") == {
        "version": "1.0.0",
        "tag": "v1.0.0",
        "commit": plain.project.commit,
        "digest": plain.digest("1.0.0"),
        "url": f"{plain.github.repository}/releases/download/v1.0.0",
        "channel": "latest",
    }


def test_the_notes_say_what_changed_and_how_to_install_and_verify(plain):
    plain.publish("1.1.0").exits(0)
    notes = plain.github.published("v1.1.0").body
    assert "- Greets twice." in notes
    assert "First release" not in notes
    assert f"curl -fsSL {plain.github.repository}/releases/download/v1.1.0/install.sh | sh" in notes
    assert "openssl dgst -sha256 -verify relkit.pub -signature SHA256SUMS.sig SHA256SUMS" in notes
    assert plain.digest("1.1.0") in notes


def test_a_prerelease_never_becomes_latest(plain):
    plain.publish("2.0.0-rc.1").exits(0)
    assert plain.github.published("v2.0.0-rc.1").prerelease
    assert "is a prerelease" in plain.publish("2.0.0-rc.1", "--channel", "latest").exits(1).stderr
    assert "is a prerelease" in plain.relkit("promote", "2.0.0-rc.1", "--to", "latest").exits(1).stderr
    assert plain.github.latest is None


@pytest.mark.parametrize("world", ["plain", "tapped"])
def test_a_backport_is_a_full_release_but_never_latest(world, request, tmp_path):
    world = request.getfixturevalue(world)
    world.publish("1.1.0").exits(0)
    assert "downgrade" in world.publish("1.0.0", "--channel", "latest").exits(1).stderr
    assert len(world.github.releases) == 1
    done = world.publish("1.0.0", env={"GITHUB_OUTPUT": tmp_path / "out"}).exits(0)
    assert "latest stays at 1.1.0" in done.stderr
    assert read_outputs(tmp_path / "out")["channel"] == ""
    assert not world.github.published("v1.0.0").prerelease
    assert world.github.latest.tag_name == "v1.1.0"


def test_no_promote_moves_nothing_and_names_the_next_step(tapped, tmp_path):
    done = tapped.publish("1.0.0", "--no-promote", env={"GITHUB_OUTPUT": tmp_path / "out"}).exits(0)
    assert (tapped.github.latest, tapped.commits()) == (None, [])
    assert read_outputs(tmp_path / "out")["channel"] == "latest"
    tapped.relkit(*done.stdout.partition("Next: relkit ")[2].split()).exits(0)
    assert tapped.pointers() == {"latest": "1.0.0"}


def test_a_release_for_alpha_stays_a_prerelease_until_it_is_latest(tapped):
    tapped.publish("1.0.0", "--channel", "alpha").exits(0)
    tapped.promote("1.0.0", "beta")
    assert (tapped.github.published("v1.0.0").prerelease, tapped.github.latest) == (True, None)
    tapped.promote("1.0.0", "latest")
    assert tapped.github.latest.tag_name == "v1.0.0"


def test_a_tag_prefix_leaves_the_hosts_latest_alone(prefixed):
    other = prefixed.github.add_release("v9.0.0", {"a": b"a"})
    prefixed.publish("1.0.0").exits(0)
    assert not prefixed.github.published("cli/v1.0.0").prerelease
    assert prefixed.github.latest is other
    assert "[channels]" in prefixed.relkit("revert", "--reason", "bad").exits(2).stderr


def test_a_dry_run_writes_nothing(tapped):
    assert "Would publish hello 1.0.0" in tapped.publish("1.0.0", "--dry-run").exits(0).stdout
    assert (tapped.writes(), tapped.commits()) == ([], [])


def test_status_tells_a_public_release_from_a_draft_and_from_a_hidden_repository(tmp_path):
    with open_world(tmp_path) as world:
        git(world.project.root, "tag", "v1.0.0")

        def status():
            world.relkit("publish", "--status", env={"GITHUB_OUTPUT": tmp_path / "out"}).exits(0)
            return read_outputs(tmp_path / "out")

        release = world.github.add_release("v1.0.0", {}, draft=True)
        assert status() == {"published": "false", "version": "1.0.0", "tag": "v1.0.0"}
        release.draft = False
        assert status()["published"] == "true"
        world.github.private = True
        world.relkit("publish", "--status", env={"GH_TOKEN": ""}).exits(3)


@pytest.mark.parametrize("to", [[], ["--to", "../site"]], ids=["github", "folder"])
class TestRefusals:
    def refused(self, world, folder, to):
        stderr = world.relkit("publish", folder, *to).exits(1).stderr
        assert (world.writes(), world.site.exists()) == ([], False)
        return stderr

    @pytest.mark.parametrize(
        "name", ["hello-linux-x64.tar.gz", "SHA256SUMS.sig", "provenance.sigstore.json", "extra"]
    )
    def test_a_release_that_does_not_verify(self, plain, tmp_path, to, name):
        folder = shutil.copytree(plain.build("1.0.0"), tmp_path / "release")
        (folder / name).write_bytes(b"other")
        assert "does not verify" in self.refused(plain, folder, to)

    def test_another_keys_release(self, plain, tapped, to):
        assert "does not verify" in self.refused(plain, tapped.build("1.0.0"), to)

    def test_a_development_build(self, plain, tmp_path, to):
        plain.relkit("build", "--dev", "--version", "1.0.0", "--out", tmp_path / "release").exits(0)
        assert "is a development build" in self.refused(plain, tmp_path / "release", to)

    def test_a_dirty_build(self, tmp_path, to):
        with open_world(tmp_path) as world:
            (world.project.root / ".gitignore").write_text("*\n")
            assert "is a dirty build" in self.refused(world, world.build("1.0.0"), to)

    def test_a_tag_at_another_commit(self, tmp_path, to):
        with open_world(tmp_path) as world:
            folder = world.build("1.0.0")
            world.github.tags["v1.0.0"] = later = commit(world.project.root, tag="v1.0.0")
            world.github.annotate("v1.0.0")
            assert f"the tag v1.0.0 points at {later}" in self.refused(world, folder, to)


def test_a_tag_that_moves_during_the_uploads_keeps_the_draft_private(plain):
    def move_tag(request):
        if "name" in request.query:
            plain.github.tags["v1.0.0"] = "f" * 40

    plain.github.watch = move_tag
    assert "the tag v1.0.0 points at ffff" in plain.publish("1.0.0").exits(1).stderr
    assert plain.github.published("v1.0.0") is None


@pytest.mark.parametrize(
    ("name", "content", "cause"), [("a b.txt", "x", "would rename a b.txt"), ("a.txt", "", "a.txt is empty")]
)
def test_an_asset_that_github_cannot_hold_is_refused_first(tmp_path, name, content, cause):
    with open_world(tmp_path, lambda _urls: {"build": {"assets": [name]}, "files": {name: content}}) as world:
        assert cause in world.publish("1.0.0").exits(1).stderr
        assert world.writes() == []


@pytest.mark.parametrize(("limit", "cause"), [("LARGEST_ASSET", "under 2 GiB"), ("MOST_ASSETS", "takes 5")])
def test_a_release_past_githubs_limits_is_refused_first(plain, monkeypatch, limit, cause):
    monkeypatch.setattr(github_host, limit, 5)
    assert cause in plain.publish("1.0.0").exits(1).stderr
    assert plain.writes() == []


@pytest.mark.parametrize(
    ("arguments", "env", "cause"),
    [
        ([], {"GH_TOKEN": ""}, "set GH_TOKEN"),
        ([], {"GITHUB_SERVER_URL": ""}, "and GITHUB_SERVER_URL to http://127.0.0.1"),
        (["--channel", "beta"], {}, "no channel 'beta'"),
        (["--status"], {}, "goes only with --to"),
        (["--to", "../site", "--channel", "latest"], {}, "set release.url"),
    ],
)
def test_wrong_usage_says_what_to_do(plain, arguments, env, cause):
    assert cause in plain.publish("1.0.0", *arguments, env=env).exits(2).stderr
    assert plain.github.server.requests == []


def test_a_missing_release_folder_says_how_to_make_one(plain):
    assert "`relkit build` makes one" in plain.relkit("publish").exits(2).stderr


@pytest.mark.parametrize("digests", [True, False])
def test_sealing_again_keeps_the_public_signatures_and_goes_on_to_the_channel(tapped, digests):
    tapped.github.reset(immutable=True, private=True, digests=digests)
    first, second = tapped.build("1.0.0"), tapped.build("1.0.0", "-again")
    assert files_of(first)["SHA256SUMS.sig"] != files_of(second)["SHA256SUMS.sig"]
    tapped.host("1.0.0")
    tapped.relkit("publish", second).exits(0)
    assert uploads(tapped) == []
    assert tapped.github.latest.files == files_of(first)
    kept = git(tapped.tap, "rev-parse", "HEAD:hello/latest/SHA256SUMS.sig")
    assert kept == git(tapped.tap, "hash-object", first / "SHA256SUMS.sig")


def test_a_draft_gets_only_what_it_lacks_and_keeps_signatures_that_verify(plain):
    plain.github.page_size = 2
    files = files_of(plain.build("1.0.0"))
    lacking = ["hello.rb", "provenance.sigstore.json"]
    draft = plain.github.add_release(
        "v1.0.0", {k: v for k, v in files.items() if k not in lacking}, draft=True
    )
    draft.body = "Thanks, everyone!"
    for number in range(5):
        plain.github.add_release(f"v0.{number}.0", {})
    plain.relkit("publish", plain.build("1.0.0", "-again")).exits(0)
    assert uploads(plain) == lacking
    assert plain.github.latest is draft
    assert draft.files["SHA256SUMS.sig"] == files["SHA256SUMS.sig"]
    assert draft.body.startswith("Thanks, everyone!\n\n<!-- relkit:notes -->")
    assert plain.github.tags["v1.0.0"] == plain.project.commit


def test_a_draft_of_an_abandoned_build_is_named_and_is_no_obstacle(plain):
    draft = plain.github.add_release("v1.0.0", plain.build("1.1.0"), draft=True)
    assert f"untagged-{draft.id} is another build's draft" in plain.publish("1.0.0").exits(0).stderr
    assert plain.github.latest.files == files_of(plain.build("1.0.0"))
    assert (draft.draft, draft.files) == (True, files_of(plain.build("1.1.0")))


def test_signatures_in_a_draft_that_do_not_verify_are_replaced(plain):
    files = files_of(plain.build("1.0.0"))
    draft = plain.github.add_release("v1.0.0", files | {"SHA256SUMS.sig": b"other"}, draft=True)
    draft.assets.append(StoredAsset(999, f"SHA256SUMS.{'0' * 16}.sig", b"old"))
    plain.publish("1.0.0").exits(0)
    assert (plain.github.latest, draft.files) == (draft, files)


def test_an_immutable_release_made_by_hand_is_never_advised_away(plain):
    plain.github.reset(immutable=True)
    plain.github.add_release("v1.0.0", {})
    said = plain.publish("1.0.0").exits(1).stderr
    assert "release a new version" in said
    assert "delete" not in said
    assert "draft" not in said
    assert plain.writes() == []


def test_an_unsigned_file_beside_a_public_release_is_named(plain):
    plain.github.add_release("v1.0.0", files_of(plain.build("1.0.0")) | {"manual.pdf": b"pdf"})
    assert "also holds manual.pdf" in plain.publish("1.0.0").exits(0).stderr


def test_someone_elses_file_in_a_draft_is_neither_deleted_nor_published(plain):
    draft = plain.github.add_release("v1.0.0", {"manual.pdf": b"pdf"}, draft=True)
    for arguments in ([], ["--dry-run"]):
        assert "holds manual.pdf" in plain.publish("1.0.0", *arguments).exits(1).stderr
    assert (draft.draft, draft.files) == (True, {"manual.pdf": b"pdf"})


def test_nothing_is_deleted_from_a_draft_that_another_run_has_just_published(plain):
    files = files_of(plain.build("1.0.0")) | {"install.sh": b"damaged"}
    draft = plain.github.add_release("v1.0.0", files, draft=True)
    plain.github.watch = lambda request: setattr(draft, "draft", False) if "/assets" in request.path else None
    assert "another run" in plain.publish("1.0.0").exits(3).stderr
    assert plain.writes() == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"hello-linux-x64.tar.gz": b"other"}, "with other bytes"),
        ({"install.sh": None}, "with other bytes"),
        ({"SHA256SUMS": None}, "make it a draft"),
        ({"SHA256SUMS.sig": b"other"}, "does not verify"),
        ({"provenance.sigstore.json": None}, "does not verify"),
    ],
)
def test_other_bytes_under_a_public_version_are_refused(tapped, change, cause):
    files = files_of(tapped.build("1.0.0")) | change
    tapped.github.add_release("v1.0.0", {name: data for name, data in files.items() if data}, prerelease=True)
    assert cause in tapped.publish("1.0.0").exits(1).stderr
    assert (tapped.writes(), tapped.commits()) == ([], [])


@pytest.mark.parametrize("digests", [True, False])
def test_a_host_that_damages_an_upload_never_gets_a_public_release(plain, digests):
    def damage(request):
        if request.query.get("name") == "install.sh":
            request.body = request.body[:-1] + b"x"

    plain.github.digests, plain.github.watch = digests, damage
    assert "could not upload install.sh" in plain.publish("1.0.0").exits(3).stderr
    assert plain.github.published("v1.0.0") is None


@pytest.mark.parametrize("taken", ["install.sh", "SHA256SUMS", "SHA256SUMS.sig"])
def test_a_release_that_was_changed_as_it_became_public_goes_to_no_channel(tapped, taken):
    def take_an_asset(request):
        if request.method == "PATCH":
            (draft,) = tapped.github.releases
            draft.assets = [asset for asset in draft.assets if asset.name != taken]

    tapped.github.watch = take_an_asset
    assert "something else changed v1.0.0" in tapped.publish("1.0.0").exits(1).stderr
    assert tapped.commits() == []


def test_a_tag_that_appears_at_the_last_moment_stops_the_channel(plain):
    plain.github.watch = lambda request: (
        request.method == "PATCH" and plain.github.tags.update({"v1.0.0": "f" * 40})
    )
    assert "the tag v1.0.0 points at ffff" in plain.publish("1.0.0").exits(1).stderr
    assert plain.github.latest is None


def test_a_file_that_changes_after_its_upload_does_not_reach_the_pointer(tapped, tmp_path):
    def change_installer(request):
        if request.method == "PATCH":
            (folder / "install.sh").write_text("other")

    folder = shutil.copytree(tapped.build("1.0.0"), tmp_path / "release")
    tapped.github.watch = change_installer
    assert "changed after it was verified" in tapped.relkit("publish", folder).exits(1).stderr
    assert tapped.commits() == []


def test_a_value_cannot_add_an_actions_output(tmp_path, monkeypatch):
    monkeypatch.setenv("GITHUB_OUTPUT", str(tmp_path / "out"))
    with pytest.raises(UsageError, match="line break"):
        set_outputs(url="a\ndigest=b")
    assert not (tmp_path / "out").exists()


def test_a_release_that_github_leaves_a_draft_is_no_success(plain):
    def keep_draft(request):
        if request.method == "PATCH":
            request.body = request.body.replace(b'"draft":false', b'"draft":true')

    plain.github.watch = keep_draft
    assert "does not show v1.0.0 as public" in plain.publish("1.0.0", "--no-promote").exits(3).stderr


def test_rate_limits_are_waited_out_within_bounds(plain, monkeypatch):
    waits, limited = [], set()
    monkeypatch.setattr(time, "sleep", waits.append)

    def limit_each_write_once(request):
        key = (request.method, request.query.get("name"))
        if request.method != "GET" and key not in limited:
            limited.add(key)
            return Response(403, {"message": "secondary rate limit"}, {"Retry-After": "7"})
        return None

    plain.github.watch = limit_each_write_once
    plain.publish("1.0.0").exits(0)
    assert waits.count(7) == len(limited) == len(files_of(plain.build("1.0.0"))) + 2
    plain.github.watch = lambda _request: Response(403, {}, {"Retry-After": "3600"})
    assert "rate-limited for 3600 s" in plain.publish("1.1.0").exits(3).stderr


class TestFolder:
    def test_publish_then_promote_from_the_static_host(self, static):
        no_token = {"GH_TOKEN": ""}
        assert "has no SHA256SUMS" in static.relkit("promote", "1.0.0", "--to", "latest").exits(1).stderr
        static.github.reset()
        static.publish("1.0.0", "--to", static.site, env=no_token).exits(0)
        assert files_of(static.site / "v1.0.0") == files_of(static.build("1.0.0"))
        assert static.commits() == []
        static.relkit("promote", "1.0.0", "--to", "latest", env=no_token).exits(0)
        static.publish("1.1.0", "--to", static.site, "--channel", "beta", env=no_token).exits(0)
        assert static.pointers() == {"latest": "1.0.0", "beta": "1.1.0"}
        assert static.github.server.requests == []

    def test_a_token_does_no_harm_where_github_has_no_release(self, static):
        for version in ("1.0.0", "1.1.0"):
            static.publish(version, "--to", static.site, "--channel", "latest").exits(0)
        static.relkit("revert", "--reason", "bad").exits(0)
        assert (static.pointers(), static.writes()) == ({"latest": "1.0.0"}, [])

    def test_a_rerun_keeps_what_is_there_and_other_bytes_are_refused(self, static):
        static.publish("1.0.0", "--to", static.site).exits(0)
        static.relkit("publish", static.build("1.0.0", "-again"), "--to", static.site).exits(0)
        assert files_of(static.site / "v1.0.0") == files_of(static.build("1.0.0"))
        shutil.copytree(static.site / "v1.0.0", static.site / "v1.1.0")
        assert "with other bytes" in static.publish("1.1.0", "--to", static.site).exits(1).stderr
        (static.site / "v1.0.0" / "install.sh").write_text("other")
        assert "does not verify" in static.publish("1.0.0", "--to", static.site).exits(1).stderr

    def test_a_copy_that_fails_leaves_nothing(self, static, monkeypatch):
        def copy_to_a_full_disk(upload, name, _target):
            with Path("/dev/full").open("wb", buffering=0) as full:
                copy(upload, name, full)

        copy = Upload.copy
        static.build("1.0.0")
        monkeypatch.setattr(Upload, "copy", copy_to_a_full_disk)
        assert "No space left" in static.publish("1.0.0", "--to", static.site).exits(3).stderr
        assert list(static.site.iterdir()) == []

    def test_a_dry_run_writes_nothing(self, static):
        static.publish("1.0.0", "--to", static.site, "--dry-run").exits(0)
        assert not static.site.exists()


def test_a_tagged_commit_is_released_and_reverted_after_the_workflows_have_changed(plain):
    plain.github.other_workflows = {plain.project.commit}
    for version in ("1.0.0", "1.1.0"):
        plain.github.tags[f"v{version}"] = plain.project.commit
        plain.publish(version).exits(0)
    plain.relkit("revert", "--reason", "crashes").exits(0)
    assert plain.github.latest.tag_name == "v1.0.0"


def test_a_release_whose_tag_publish_made_is_reverted_after_the_workflows_have_changed(plain):
    plain.github.reset(immutable=True)
    for version in ("1.0.0", "1.1.0"):
        plain.publish(version).exits(0)
    plain.github.other_workflows = {plain.project.commit}
    plain.relkit("revert", "--reason", "crashes").exits(0)
    assert plain.github.latest.tag_name == "v1.0.0"


def test_where_only_the_release_may_make_the_tag_it_does(plain):
    plain.github.watch = lambda request: Response(403, {}) if request.path.endswith("/git/refs") else None
    assert "so the release will make it" in plain.publish("1.0.0").exits(0).stderr
    assert plain.github.tags == {"v1.0.0": plain.project.commit}


def test_a_tag_that_another_commits_run_makes_first_keeps_the_draft_private(plain):
    def make_tag_first(request):
        if request.path.endswith("/git/refs"):
            plain.github.tags["v1.0.0"] = "f" * 40

    plain.github.watch = make_tag_first
    assert "the tag v1.0.0 points at ffff" in plain.publish("1.0.0").exits(1).stderr
    assert plain.github.published("v1.0.0") is None


def test_a_tag_that_the_token_cannot_make_gets_its_cause(plain):
    plain.github.other_workflows = {plain.project.commit}
    assert "workflows differ" in plain.publish("1.0.0").exits(3).stderr


def test_a_tag_that_is_deleted_during_the_uploads_is_made_at_the_releases_commit(plain):
    plain.github.tags["v1.0.0"] = plain.project.commit
    plain.github.watch = lambda request: plain.github.tags.clear() if "name" in request.query else None
    plain.publish("1.0.0").exits(0)
    assert plain.github.tags == {"v1.0.0": plain.project.commit}


def test_a_release_is_not_published_into_itself(static):
    folder = static.build("1.0.0")
    assert "inside the release" in static.publish("1.0.0", "--to", folder).exits(2).stderr
    assert not (folder / "v1.0.0").exists()


def test_a_version_that_was_not_uploaded_is_called_so(static):
    said = static.relkit("promote", "1.0.0", "--to", "latest").exits(1).stderr
    assert f"{static.static_host.url}/v1.0.0 has no SHA256SUMS; check the version" in said
