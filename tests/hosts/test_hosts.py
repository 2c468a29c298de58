"""Every kind of host, through the one interface."""

import hashlib
import random
import threading
from dataclasses import replace

import pytest

from relkit.hosts import github_draft, host_at
from relkit.hosts.download import download_all
from relkit.hosts.folder import FolderHost
from relkit.hosts.github import GitHubHost
from relkit.hosts.github_downloads import GitHubDownloads
from relkit.hosts.host import Upload
from relkit.hosts.web import WebHost
from relkit.model.checksums import format_sums
from relkit.model.repository import Repository
from relkit.services.github.api import Api
from relkit.services.github.releases import Releases
from relkit.system.errors import CheckError, IncompleteError, RelkitError, UsageError
from tests.support.github import TOKEN, LoopbackGitHub
from tests.support.github_routes import StoredAsset
from tests.support.publishing import files_of
from tests.support.server import Response, Server, serve_folder

COMMIT = "c" * 40


@pytest.fixture
def github(monkeypatch):
    with LoopbackGitHub() as github:
        for name, value in github.env.items():
            monkeypatch.setenv(name, value)
        yield github


def sha256(data):
    return hashlib.sha256(data).hexdigest()


def make_upload(folder, build="one"):
    files = {"app.tar.gz": f"archive {build}".encode(), "install.sh": b"the same in every build"}
    files["SHA256SUMS"] = format_sums({name: sha256(data) for name, data in files.items()})
    files["SHA256SUMS.sig"] = f"signature {build}".encode()
    folder.mkdir()
    for name, data in files.items():
        (folder / name).write_bytes(data)
    return Upload(
        folder=folder,
        digests={name: sha256(data) for name, data in files.items()},
        commit=COMMIT,
        title=build,
        notes=lambda own_text, _addresses: own_text.partition("notes of")[0] + f"notes of {build}",
        is_prerelease=lambda: True,
        with_signatures=lambda _files: None,
    )


def on_github(github):
    return host_at(f"{github.repository}/releases/tag/v1")


@pytest.mark.parametrize(
    ("address", "kind"),
    [
        ("https://github.com/acme/hello/releases/download/cli%2Fv1/", GitHubHost),
        ("https://github.com/acme/hello/releases/latest", GitHubHost),
        ("https://other.example/acme/hello/releases/download/v1", WebHost),
        ("site/v1", FolderHost),
    ],
)
def test_an_address_chooses_its_kind(address, kind):
    assert type(host_at(address)) is kind


def test_plain_http_has_no_host():
    with pytest.raises(UsageError, match="nor HTTPS"):
        host_at("http://downloads.example/v1")


@pytest.mark.parametrize("kind", ["github", "folder", "web"])
def test_what_was_put_is_listed_and_fetched(github, tmp_path, kind):
    upload = make_upload(tmp_path / "release")
    with Server(serve_folder(tmp_path / "site")) as server:
        writer = reader = on_github(github)
        if kind != "github":
            writer = reader = host_at(str(tmp_path / "site/v1"))
        if kind == "web":
            reader = host_at(f"{server.url}/v1")
        assert not reader.is_public()
        assert writer.put(upload, dry_run=False)
        assert not writer.put(make_upload(tmp_path / "other", "two"), dry_run=False)
        assert reader.is_public()
        assert {name: reader.digest(name) for name in upload.digests} == upload.digests
        assert (reader.digest("absent"), reader.fetch("absent", tmp_path / "absent", 9)) == (None, False)
        with pytest.raises(RelkitError, match="larger than the limit of 3 bytes"):
            reader.fetch("install.sh", tmp_path / "cut", 3)
        download_all(reader, tmp_path / "copy")
    assert files_of(tmp_path / "copy") == files_of(upload.folder)


@pytest.mark.parametrize("private", [False, True])
def test_a_download_address_asks_the_api_only_for_a_private_repository(github, tmp_path, private):
    upload = make_upload(tmp_path / "release")
    github.private = private
    github.add_release("cli/v1+a", upload.folder)
    download_all(GitHubDownloads.at(f"{github.repository}/releases/download/cli/v1%2Ba"), tmp_path / "copy")
    assert files_of(tmp_path / "copy") == files_of(upload.folder)
    assert any(request.path.startswith("/api/") for request in github.server.requests) == private


@pytest.mark.parametrize("token", ["", TOKEN])
@pytest.mark.parametrize("reset", ["0", "9999999999"], ids=["again and again", "for long"])
def test_a_rate_limit_names_the_token_and_is_no_missing_file(github, tmp_path, monkeypatch, token, reset):
    monkeypatch.setenv("GH_TOKEN", token)
    headers = {"X-RateLimit-Remaining": "0", "X-RateLimit-Reset": reset}
    github.watch = lambda _request: Response(403, {"message": "API rate limit exceeded"}, headers)
    with pytest.raises(IncompleteError, match="GH_TOKEN") as refusal:
        on_github(github).list_files()
    assert "permission" not in str(refusal.value)
    with pytest.raises(IncompleteError, match=r"rate.limit"):
        WebHost(github.url).fetch("SHA256SUMS", tmp_path / "sums", 9)


def test_a_web_host_takes_no_upload(tmp_path):
    with pytest.raises(UsageError, match="publish --to a folder"):
        host_at("https://downloads.example/v1").put(make_upload(tmp_path / "release"), dry_run=False)


def test_a_folder_keeps_what_another_run_put_there_meanwhile(tmp_path, monkeypatch):
    first, second = make_upload(tmp_path / "one"), make_upload(tmp_path / "two", "two")
    host, copy = FolderHost(tmp_path / "site/v1"), Upload.copy

    def let_the_other_overtake(upload, name, target):
        if upload is first:
            host.put(second, dry_run=False)
        copy(upload, name, target)

    monkeypatch.setattr(Upload, "copy", let_the_other_overtake)
    host.put(first, dry_run=False)
    assert files_of(tmp_path / "site/v1") == files_of(second.folder)
    assert [path.name for path in (tmp_path / "site").iterdir()] == ["v1"]


def test_a_folder_with_other_files_is_refused_and_one_with_only_litter_is_taken(tmp_path):
    upload, folder = make_upload(tmp_path / "release"), tmp_path / "site/v1"
    folder.mkdir(parents=True)
    (folder / ".DS_Store").write_text("litter")
    (folder / "index.html").write_text("mine")
    for dry_run in (True, False):
        with pytest.raises(CheckError, match=r"holds index\.html"):
            FolderHost(folder).put(upload, dry_run=dry_run)
    (folder / "index.html").unlink()
    FolderHost(folder).put(upload, dry_run=False)
    assert files_of(folder) == files_of(upload.folder)


@pytest.mark.parametrize(
    ("assets", "body"),
    [
        ([StoredAsset(90, "SHA256SUMS", b"other sums"), StoredAsset(91, "more.zip", b"x")], ""),
        ([StoredAsset(90, "SHA256SUMS", b"", state="starter")], ""),
        ([StoredAsset(90, "app.tar.gz", b"archive two")], ""),
        ([], f"notes of two\n<!-- relkit:build {'0' * 64} -->"),
    ],
    ids=["its sums", "sums on their way", "another archive", "its mark"],
)
def test_another_builds_draft_is_left_as_it_is_and_named(github, tmp_path, capsys, assets, body):
    theirs = github.add_release("v1", {}, draft=True)
    theirs.assets, theirs.body = list(assets), f"By hand. {body}"
    before = replace(theirs, assets=list(assets))
    upload = make_upload(tmp_path / "release")
    on_github(github).put(upload, dry_run=False)
    assert theirs == before
    assert github.published("v1").files == files_of(upload.folder)
    assert github.published("v1").body == "By hand. notes of one"
    assert f"untagged-{theirs.id} is another build's draft" in capsys.readouterr().err


def test_a_draft_whose_sums_are_replaced_meanwhile_is_given_up(github, tmp_path):
    def replace_sums(request):
        if request.query.get("name") == "install.sh":
            github.releases[0].assets[0] = StoredAsset(90, "SHA256SUMS", b"other sums")

    github.watch = replace_sums
    with pytest.raises(IncompleteError, match="something else changed the draft"):
        on_github(github).put(make_upload(tmp_path / "release"), dry_run=False)
    assert (github.published("v1"), github.releases[0].files["SHA256SUMS"]) == (None, b"other sums")


def test_an_upload_that_another_run_finishes_meanwhile_is_not_deleted(github, tmp_path):
    upload = make_upload(tmp_path / "release")
    draft = github.add_release("v1", upload.folder, draft=True)
    running, lists = draft.assets[-1], []

    def finish_after_the_first_look(request):
        if request.path.endswith("/assets"):
            lists.append(request)
        running.state = "uploaded" if len(lists) > 1 else "starter"

    github.watch = finish_after_the_first_look
    on_github(github).put(upload, dry_run=False)
    assert running in github.published("v1").assets


class Run(threading.Thread):
    """One build's `put`, which sends a request only when it is given a turn."""

    def __init__(self, github, upload):
        super().__init__(daemon=True)
        self.upload, self.error, self.is_over = upload, None, False
        self._turn, self._paused = threading.Semaphore(0), threading.Semaphore(0)
        run = self

        class PacedApi(Api):
            def headers(self, url, accept="application/vnd.github+json"):
                run._paused.release()
                # After a failed test no turn comes, and a waiting thread would keep pytest from ending.
                assert run._turn.acquire(timeout=20)
                return super().headers(url, accept)

        api = PacedApi(Repository.parse(github.repository), github.env["GITHUB_API_URL"], TOKEN)
        self._host = GitHubHost(Releases(api), "v1")
        self.start()
        self._paused.acquire()

    def run(self):
        try:
            self._host.put(self.upload, dry_run=False)
        except Exception as error:
            self.error = error
        self.is_over = True
        self._paused.release()

    def step(self):
        self._turn.release()
        self._paused.acquire()


def is_whole(release, files):
    return release.files == files and all(asset.state == "uploaded" for asset in release.assets)


def test_a_run_never_goes_public_with_a_file_that_another_is_about_to_delete(github, tmp_path, monkeypatch):
    """The second run sees the first one's last upload while it runs, and is then held up, at each request."""
    monkeypatch.setattr(github_draft, "UPLOADS_AT_ONCE", 1)
    upload = make_upload(tmp_path / "release")
    files, deletions = files_of(upload.folder), 0
    for head_start in range(16):
        github.reset(immutable=True)
        first = Run(github, upload)
        while not github.releases or github.releases[0].files != files:
            first.step()
        running = github.releases[0].assets[-1]
        running.state = "starter"
        second = Run(github, upload)
        for _ in range(head_start):
            if not second.is_over:
                second.step()
        running.state = "uploaded"
        # The first run goes as far as its last request before the release would be public.
        while not (first.is_over or github.tags):
            first.step()
        while live := [run for run in (second, first) if not run.is_over]:
            for run in reversed(live):
                run.step()
                assert all(release.draft or is_whole(release, files) for release in github.releases), (
                    head_start
                )
        assert (first.error, second.error) == (None, None), head_start
        assert is_whole(github.published("v1"), files)
        deletions += any(request.method == "DELETE" for request in github.server.requests)
    assert deletions


def test_signatures_that_another_run_put_in_a_draft_are_not_replaced(github, tmp_path):
    upload = make_upload(tmp_path / "release")
    files = files_of(upload.folder) | {"SHA256SUMS.sig": b"by another key"}
    theirs = github.add_release("v1", files, draft=True)
    theirs.body = f"<!-- relkit:build {upload.digest} run 0123 -->"
    on_github(github).put(upload, dry_run=False)
    assert (theirs.draft, theirs.files) == (True, files)
    assert github.published("v1").files == files_of(upload.folder)


def test_an_empty_release_that_another_run_fills_first_stays_public_as_it_is(github, tmp_path):
    theirs, other = github.add_release("v1", {}), StoredAsset(90, "SHA256SUMS", b"other sums")
    github.tags["v1"] = COMMIT
    github.watch = lambda request: setattr(theirs, "assets", [other]) if request.method == "PATCH" else None
    assert not on_github(github).put(make_upload(tmp_path / "release"), dry_run=False)
    assert (github.releases, theirs.draft, theirs.assets) == ([theirs], False, [other])


@pytest.mark.parametrize("start", ["nothing", "a draft made by hand"])
@pytest.mark.parametrize("second", ["two", "one"], ids=["two builds", "one build twice"])
def test_no_interleaving_of_two_runs_makes_a_mixed_or_partial_release_public(
    github, tmp_path, monkeypatch, start, second
):
    monkeypatch.setattr(github_draft, "UPLOADS_AT_ONCE", 1)
    uploads = [make_upload(tmp_path / "a", "one"), make_upload(tmp_path / "b", second)]
    whole = [files_of(upload.folder) for upload in uploads]
    for seed in range(12):
        github.reset(immutable=seed % 2 == 0)
        if start != "nothing":
            github.add_release("v1", {}, draft=True)
        chance = random.Random(seed)
        runs = [Run(github, upload) for upload in uploads]
        longest_turn = chance.choice([1, 2, 4, 12])
        while live := [run for run in runs if not run.is_over]:
            run = chance.choice(live)
            for _ in range(chance.randint(1, longest_turn)):
                if not run.is_over:
                    run.step()
                for release in github.releases:
                    assert any(release.files.items() <= files.items() for files in whole), seed
                    assert release.draft or release.files in whole, seed
        assert [run.error for run in runs] == [None, None], seed
        assert len([release for release in github.releases if not release.draft]) == 1, seed
        assert not [request for request in github.server.requests if request.method == "DELETE"], seed
