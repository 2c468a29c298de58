import io
import json

import cramjam
import pytest

from relkit.model.repository import Repository
from relkit.services.github import api as api_module
from relkit.services.github import attestations
from relkit.services.github.api import Api
from relkit.services.github.attestations import fetch_bundles
from relkit.services.github.releases import Releases
from relkit.system.errors import IncompleteError, UsageError
from tests.support.github import TOKEN, LoopbackGitHub
from tests.support.server import Response, Server

COMMIT, DIGEST = "c" * 40, "d" * 64


@pytest.fixture
def github(monkeypatch):
    with LoopbackGitHub(page_size=2) as github:
        for name, value in github.env.items():
            monkeypatch.setenv(name, value)
        yield github


@pytest.fixture
def stranger():
    with Server(lambda _request: Response(404)) as server:
        yield server


def api_of(url):
    return Api.of(Repository.parse(url))


@pytest.mark.parametrize(
    ("env", "server", "root", "token"),
    [
        ({}, "https://github.com", "https://api.github.com", None),
        ({"GITHUB_TOKEN": "b"}, "https://github.com", "https://api.github.com", "b"),
        ({"GH_TOKEN": "a\n", "GITHUB_TOKEN": "b"}, "https://GitHub.com", "https://api.github.com", "a"),
        ({"GH_ENTERPRISE_TOKEN": "e"}, "https://github.com", "https://api.github.com", None),
        (
            {"GH_TOKEN": "a", "GH_ENTERPRISE_TOKEN": "e"},
            "https://g.example",
            "https://g.example/api/v3",
            None,
        ),
        (
            {"GH_TOKEN": "a", "GH_ENTERPRISE_TOKEN": "e", "GITHUB_SERVER_URL": "https://g.example/"},
            "https://g.example",
            "https://g.example/api/v3",
            "e",
        ),
        (
            {
                "GH_TOKEN": "a",
                "GITHUB_SERVER_URL": "https://g.example",
                "GITHUB_API_URL": "https://g.example/x",
            },
            "https://github.com",
            "https://api.github.com",
            None,
        ),
        (
            {"GH_TOKEN": "a", "GITHUB_SERVER_URL": "https://acme.ghe.com"},
            "https://acme.ghe.com",
            "https://api.acme.ghe.com",
            "a",
        ),
    ],
)
def test_a_token_is_used_only_for_the_server_that_it_is_for(monkeypatch, env, server, root, token):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    api = api_of(f"{server}/acme/hello")
    assert (api.root, api.token) == (root, token)


def test_a_token_that_cannot_be_a_header_is_refused_by_name(monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "first\nsecond")
    with pytest.raises(UsageError, match=r"^GH_TOKEN holds characters"):
        api_of("https://github.com/acme/hello")


@pytest.mark.parametrize(
    "url",
    [
        "https://api.github.com.example/x",
        "https://api.github.com@other.example/x",
        "https://api.github.com:8443/x",
        "http://api.github.com/x",
        "https://raw.githubusercontent.com/x",
    ],
)
def test_only_the_api_and_upload_hosts_get_headers(monkeypatch, url):
    monkeypatch.setenv("GH_TOKEN", TOKEN)
    api = api_of("https://github.com/acme/hello")
    assert api.headers("https://uploads.github.com/x")["Authorization"] == f"Bearer {TOKEN}"
    with pytest.raises(IncompleteError, match="another host"):
        api.headers(url)


def test_a_link_to_another_host_is_not_followed(github, stranger):
    github.watch = lambda _request: Response(body=[], headers={"Link": f'<{stranger.url}/2>; rel="next"'})
    with pytest.raises(IncompleteError, match="another host"):
        Releases(api_of(github.repository)).newest()
    assert stranger.requests == []


def test_an_upload_address_on_another_host_is_not_used(github, stranger):
    github.upload_root = stranger.url
    releases = Releases(api_of(github.repository))
    with pytest.raises(IncompleteError, match="another host"):
        releases.upload(releases.create(tag_name="v1", draft=True), "a", io.BytesIO(b"a"))
    assert stranger.requests == []


def test_a_release_on_another_server_is_asked_for_without_the_token(github, stranger):
    assert Releases(api_of(f"{stranger.url}/acme/hello")).by_tag("v1") is None
    assert "Authorization" not in stranger.requests[0].headers


@pytest.mark.parametrize("private", [False, True])
def test_assets_are_listed_across_pages_and_downloaded(github, tmp_path, monkeypatch, private):
    github.private = private
    if not private:
        monkeypatch.delenv("GH_TOKEN")
    files = {name: name.encode() for name in "abcde"}
    github.add_release("cli/v1", files)
    releases = Releases(api_of(github.repository))
    for asset in releases.assets(releases.by_tag("cli/v1")):
        releases.download(asset, tmp_path / asset.name)
    assert {path.name: path.read_bytes() for path in tmp_path.iterdir()} == files
    assert not any("Authorization" in request.headers for request in github.storage.requests)


def test_an_asset_whose_name_is_a_path_is_refused(github):
    github.add_release("v1", {"../a": b"a"})
    releases = Releases(api_of(github.repository))
    with pytest.raises(IncompleteError, match="not a plain file name"):
        releases.assets(releases.by_tag("v1"))


def test_pages_without_end_are_refused(github, monkeypatch):
    monkeypatch.setattr(api_module, "MOST_PAGES", 3)
    github.watch = lambda _request: Response(body=[], headers={"Link": f'<{github.url}/2>; rel="next"'})
    with pytest.raises(IncompleteError, match="limit of 3 pages"):
        Releases(api_of(github.repository)).newest()


@pytest.mark.parametrize("body", [b"<html>", {}, [1], [{"id": "x"}]])
def test_a_reply_of_the_wrong_shape_is_named(github, body):
    github.watch = lambda _request: Response(body=body)
    with pytest.raises(IncompleteError, match="the reply from"):
        Releases(api_of(github.repository)).newest()


def test_a_rejected_token_is_explained(github, monkeypatch):
    monkeypatch.setenv("GH_TOKEN", "expired")
    with pytest.raises(IncompleteError, match="renew it"):
        Releases(api_of(github.repository)).latest()


def test_a_tag_is_peeled_to_its_commit(github):
    github.tags |= {"v1": COMMIT, "cli/v2": COMMIT}
    github.annotate("cli/v2")
    api = api_of(github.repository)
    assert [Releases(api).tag_commit(tag) for tag in ("v1", "cli/v2", "v")] == [COMMIT, COMMIT, None]


@pytest.mark.parametrize("kind", ["tag", "tree"])
def test_a_tag_that_leads_to_no_commit_is_an_error(github, kind):
    github.watch = lambda _request: Response(body={"object": {"type": kind, "sha": COMMIT}})
    with pytest.raises(IncompleteError, match="does not lead to a commit"):
        Releases(api_of(github.repository)).tag_commit("v1")


def test_bundles_come_from_every_page_inline_or_from_storage(github):
    for number in range(5):
        github.add_attestation(DIGEST, json.dumps({"number": number}).encode(), inline=number < 2)
    api = api_of(github.repository)
    assert [json.loads(bundle)["number"] for bundle in fetch_bundles(api, DIGEST)] == [0, 1, 2, 3, 4]
    assert fetch_bundles(api, "e" * 64) == []


@pytest.mark.parametrize(
    ("packed", "cause"),
    [(b"\x05junk", "damaged"), (bytes(cramjam.snappy.compress_raw(bytes(17 * 2**20))), "limit of 16 MiB")],
    ids=["damaged", "huge"],
)
def test_a_bad_stored_bundle_is_an_error(github, packed, cause):
    github.add_attestation(DIGEST, b"{}", inline=False)
    github.watch = lambda request: None if "attestations" in request.path else Response(body=packed)
    with pytest.raises(IncompleteError, match=cause):
        fetch_bundles(api_of(github.repository), DIGEST)


@pytest.mark.parametrize("limit", ["MOST_ATTESTATIONS", "TOTAL_LIMIT"])
def test_too_many_bundles_are_refused(github, monkeypatch, limit):
    monkeypatch.setattr(attestations, limit, 2)
    for _ in range(3):
        github.add_attestation(DIGEST, b"{}")
    with pytest.raises(IncompleteError, match="more than the limit of 2"):
        fetch_bundles(api_of(github.repository), DIGEST)
