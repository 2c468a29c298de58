"""The loopback GitHub does the awkward things that GitHub's documentation describes."""

import httpx
import pytest

from tests.support.github import TOKEN, LoopbackGitHub


@pytest.fixture
def github():
    with LoopbackGitHub(immutable=True) as github:
        yield github


@pytest.fixture
def client(github):
    root = f"{github.url}/api/v3/repos/acme/hello"
    with httpx.Client(base_url=root, headers={"Authorization": f"Bearer {TOKEN}"}) as client:
        yield client


def upload(github, client, release, name):
    url = f"{github.upload_root}/repos/acme/hello/releases/{release.id}/assets"
    return client.post(url, params={"name": name}, content=b"x", headers={"Content-Type": "text/plain"})


def test_a_draft_is_listed_only_for_a_token_and_never_found_by_tag(github, client):
    github.add_release("v1", {"a": b"a"}, draft=True)
    assert client.get("/releases/tags/v1").status_code == 404
    assert client.get(f"{github.repository}/releases/download/v1/a").status_code == 404
    assert len(client.get("/releases").json()) == 1
    del client.headers["Authorization"]
    assert client.get("/releases").json() == []


def test_lists_are_paged(github, client):
    for number in range(31):
        github.add_release(f"v{number}", {})
    first = client.get("/releases")
    assert (len(first.json()), len(client.get(first.links["next"]["url"]).json())) == (30, 1)


def test_a_broken_upload_leaves_an_asset_whose_name_is_then_taken(github, client):
    draft = github.add_release("v1", {}, draft=True)
    github.fail(1)
    assert [upload(github, client, draft, "a").status_code for _ in range(2)] == [502, 422]
    (left,) = client.get(f"/releases/{draft.id}/assets").json()
    assert (left["state"], left["size"]) == ("starter", 0)


def test_an_immutable_release_takes_no_changes_but_to_its_flags_and_notes(github, client):
    release = github.add_release("v1", {"a": b"a"}, prerelease=True)
    refused = [
        upload(github, client, release, "b"),
        client.delete(f"/releases/assets/{release.assets[0].id}"),
        client.patch(f"/releases/{release.id}", json={"draft": True}),
    ]
    assert [reply.status_code for reply in refused] == [422] * 3
    assert client.patch(f"/releases/{release.id}", json={"prerelease": False, "body": "new"}).is_success


def test_the_latest_download_redirects_to_the_tags_and_then_to_another_host(github, client):
    github.add_release("v1", {"a": b"one"})
    github.add_release("v2", {"a": b"two"}, prerelease=True)
    reply = client.get(f"{github.repository}/releases/latest/download/a", follow_redirects=True)
    assert [hop.url.path for hop in reply.history[1:]] == ["/acme/hello/releases/download/v1/a"]
    assert (reply.content, str(reply.url).startswith(github.storage.url)) == (b"one", True)
