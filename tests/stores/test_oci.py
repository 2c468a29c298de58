import json
import os

import pytest

from relkit.services.docker_login import Login, find_login
from relkit.services.oci import RegistryClient, digest_of
from relkit.system.errors import CheckError, IncompleteError, InputError
from tests.stores.registries import REGISTRY_TOKEN
from tests.support.real_registries import basic
from tests.support.server import Response, Server

DIGEST = digest_of(b"")


def docker_config(home, config):
    (home / ".docker").mkdir()
    (home / ".docker/config.json").write_text(json.dumps(config))


def stored(user, password):
    return {"auth": basic(user, password).removeprefix("Basic ")}


def client_of(server, login=None):
    return RegistryClient(f"{server.url.removeprefix('http://')}/acme/hello", {}, login)


@pytest.mark.parametrize("has_api", [False, True])
def test_the_provenance_is_beside_the_image_before_it_has_any_tag(stores, has_api):
    stores.images.has_referrers_api = has_api
    stores.promote("1.0.0", "beta").exits(0)
    client, digest = client_of(stores.images, Login("acme", REGISTRY_TOKEN)), stores.digest("1.0.0")
    (referrer,) = client.referrers(digest)
    (layer,) = json.loads(client.fetch_manifest(referrer["digest"]))["layers"]
    bundle = stores.world.build("1.0.0") / "provenance.sigstore.json"
    assert client.fetch_blob(layer["digest"], layer["size"]) == bundle.read_bytes()
    assert [write.rpartition("/")[2] for write in stores.images.writes()[-2:]] == ["1.0.0", "beta"]
    assert (digest.replace(":", "-") in stores.images.tags) != has_api


def test_other_signatures_of_the_image_stay_listed(stores):
    index = json.dumps({"manifests": [{"digest": DIGEST}]}).encode()
    tag = stores.digest("1.0.0").replace(":", "-")
    stores.images.manifests[digest_of(index)], stores.images.tags[tag] = index, digest_of(index)
    stores.promote("1.0.0", "beta").exits(0)
    theirs, ours = json.loads(stores.images.manifests[stores.images.tags[tag]])["manifests"]
    assert (theirs, ours["artifactType"]) == (
        {"digest": DIGEST},
        "application/vnd.dev.sigstore.bundle.v0.3+json",
    )


def test_a_login_that_may_only_pull_is_refused_before_anything_moves(stores):
    stores.images.may_push = False
    assert "may not push" in stores.promote("1.0.0", "beta").exits(2).stderr
    assert stores.is_untouched()


def test_dockers_login_serves_where_no_token_is_set_and_no_mirror_is_asked(stores, home):
    host = stores.images.url.removeprefix("http://")
    docker_config(home, {"auths": {host: stored("acme", REGISTRY_TOKEN)}})
    with Server(lambda _request: Response(404)) as mirror:
        mirrors = f"{host}={mirror.url}"
        stores.promote("1.0.0", "beta", RELKIT_REGISTRY_TOKEN="", RELKIT_REGISTRY_MIRRORS=mirrors).exits(0)
    assert not mirror.requests


def test_no_token_goes_to_storage_that_takes_the_uploads(stores):
    with Server(stores.images.take_blob) as storage:
        stores.images.upload_url = f"{storage.url}/upload?signed=1"
        stores.promote("1.0.0", "beta").exits(0)
    assert {request.headers["Authorization"] for request in storage.requests} == {None}


def test_a_mirror_gets_no_login():
    with Server(lambda _request: Response(401, headers={"WWW-Authenticate": "Basic"})) as mirror:
        client = RegistryClient(
            "registry.example/acme/hello", {"registry.example": mirror.url}, Login("a", "b")
        )
        with pytest.raises(IncompleteError, match="needs a login"):
            client.fetch_manifest("latest")
    assert {request.headers["Authorization"] for request in mirror.requests} == {None}


def test_every_page_of_referrers_is_read():
    def answer(request):
        page = int(request.query.get("page", 1))
        link = {"Link": '<?page=2>; rel="next"'} if page == 1 else {}
        return Response(200, {"manifests": [{"size": page}]}, link)

    with Server(answer) as server:
        assert client_of(server).referrers(DIGEST) == [{"size": 1}, {"size": 2}]


def test_a_blob_must_have_its_digest_and_a_digest_must_be_one():
    with Server(lambda _request: Response(body=b"other")) as server:
        with pytest.raises(CheckError, match="other bytes"):
            client_of(server).fetch_blob(DIGEST, 100)
        with pytest.raises(IncompleteError, match="no SHA-256 digest"):
            client_of(server).fetch_manifest("../../other/manifests/latest")
    assert len(server.requests) == 1


def test_a_stored_login_is_found_only_for_its_own_host(home):
    docker_config(home, {"auths": {"https://index.docker.io/v1/": stored("a", "b:c"), "one.example": {}}})
    assert find_login("docker.io") == Login("a", "b:c")
    assert find_login("one.example") is None


def test_a_credential_helper_is_asked_and_one_that_is_gone_is_passed_over(home, monkeypatch):
    helper = home / "docker-credential-own"
    helper.write_text('#!/bin/sh\necho "{\\"Username\\": \\"$1\\", \\"Secret\\": \\"for $(cat)\\"}"\n')
    helper.chmod(0o755)
    monkeypatch.setenv("PATH", str(home), prepend=os.pathsep)
    docker_config(home, {"credsStore": "gone", "credHelpers": {"one.example": "own"}})
    assert find_login("one.example") == Login("get", "for one.example")
    assert find_login("two.example") is None


@pytest.mark.parametrize("auths", [{"one.example": {"auth": "my-password"}}, {"one.example": "my-password"}])
def test_a_malformed_docker_config_is_named_and_not_quoted(home, auths):
    docker_config(home, {"auths": auths})
    with pytest.raises(InputError, match=r"config\.json is not a config file that Docker can read$"):
        find_login("one.example")
