from urllib.parse import urljoin, urlsplit

import pytest
from twine.utils import DEFAULT_REPOSITORY, TEST_REPOSITORY

from relkit.system import http
from relkit.system.urls import is_loopback
from tests.stores.registries import PYPI_TOKEN
from tests.support import needs
from tests.support.commands import run
from tests.support.real_registries import basic
from tests.support.server import Response, Server


@pytest.fixture
def asked(stores, monkeypatch):
    """Lists the requests for PyPI's own hosts, which go to the stand-in instead."""
    urls, send = [], http.request

    def send_to_stand_in(method, url, **options):
        if not is_loopback(url):
            urls.append(url)
            url = stores.pypi.url + urlsplit(url).path
        return send(method, url, **options)

    monkeypatch.setattr(http, "request", send_to_stand_in)
    return urls


def test_an_identity_uploads_where_the_index_trusts_it(stores):
    job = stores.actions.job | {"RELKIT_PYPI_TOKEN": ""}
    assert "a trusted publisher of hello-bin" in stores.promote("1.0.0", "latest", **job).exits(2).stderr
    assert stores.is_untouched()
    stores.pypi.trusts_the_job = True
    stores.promote("1.0.0", "latest", **job).exits(0)
    assert stores.pypi.versions() == ["1.0.0"]


def test_a_lost_reply_to_an_identity_is_followed_by_a_new_identity(stores):
    def spend_and_fail(request):
        if request.path.endswith("mint-token") and not stores.pypi.spent:
            stores.pypi.route(request)
            return Response(502)
        return None

    stores.pypi.trusts_the_job, stores.pypi.intercept = True, spend_and_fail
    stores.promote("1.0.0", "latest", RELKIT_PYPI_TOKEN="", **stores.actions.job).exits(0)


def test_another_wheel_of_the_version_is_refused_but_not_its_sdist(stores):
    stores.pypi.files["hello_bin-1.0-cp311-cp311-linux_x86_64.whl"] = b"preferred by pip"
    assert "with other bytes" in stores.promote("1.0.0", "latest").exits(1).stderr
    stores.pypi.files = {"hello_bin-1.0.0.tar.gz": b"source"}
    stores.promote("1.0.0", "latest").exits(0)


def test_a_wheel_is_downloaded_where_the_index_states_no_digest(stores):
    stores.pypi.states_digests = False
    stores.promote("1.0.0", "latest").exits(0)
    stores.pypi.files = dict.fromkeys(stores.pypi.files, b"other")
    assert "with other bytes" in stores.promote("1.0.0", "latest").exits(1).stderr


def test_a_yanked_version_is_named(stores):
    stores.promote("1.0.0", "latest").exits(0)
    stores.pypi.yanked = set(stores.pypi.files)
    assert "is yanked" in stores.promote("1.0.0", "latest").exits(0).stderr


def test_a_refused_upload_quotes_the_index(stores):
    stores.pypi.intercept = lambda request: request.method == "POST" and Response(400, b"File too large")
    assert "File too large" in stores.promote("1.0.0", "latest").exits(3).stderr


def test_the_login_has_the_configured_user_and_goes_to_no_index_on_another_server(stores):
    stores.world.build("1.0.0")
    with Server(stores.pypi.route) as index:
        settings = stores.packages["pypi"] | {"index": f"{index.url}/simple", "user": "deploy"}
        with stores.world.configured(packages={"pypi": settings}):
            assert "answered 403" in stores.promote("1.0.0", "latest").exits(3).stderr
    assert {request.headers["Authorization"] for request in index.requests} == {None}
    assert stores.pypi.requests[0].headers["Authorization"] == basic("deploy", PYPI_TOKEN)


@pytest.mark.parametrize("is_test_index", [False, True])
def test_pypis_own_addresses_and_audiences_are_those_that_twine_knows(stores, asked, is_test_index):
    repository, audience, settings = DEFAULT_REPOSITORY, "pypi", {"name": "hello-bin"}
    if is_test_index:
        repository, audience = TEST_REPOSITORY, "testpypi"
        settings |= {"repository": repository, "index": urljoin(repository, "/simple")}
    stores.world.build("1.0.0")
    stores.pypi.trusts_the_job, stores.pypi.audience = True, audience
    with stores.world.configured(packages={"pypi": settings}):
        job = stores.actions.job | {"PIP_INDEX_URL": f"{stores.npm.url}/mirror"}
        stores.promote("1.0.0", "latest", RELKIT_PYPI_TOKEN="", **job).exits(0)
    index = urljoin(repository.replace("upload.", ""), "/simple/hello-bin/")
    assert set(asked) == {repository, urljoin(repository, "/_/oidc/mint-token"), index}


@pytest.mark.usefixtures("asked")
def test_a_version_that_pypi_would_refuse_is_refused_before_anything_moves(stores):
    stores.build_under("1.0.0-rc.1.2", packages={"pypi": {"name": "hello-bin"}})
    with stores.world.configured(packages={"pypi": {"name": "hello-bin", "prereleases": ["beta"]}}):
        assert "no local version such as 1.0.0rc1+2" in stores.promote("1.0.0-rc.1.2", "beta").exits(1).stderr
    assert stores.is_untouched()


@pytest.mark.system
def test_the_upload_says_what_twines_does(stores):
    stores.promote("1.0.0", "latest").exits(0)
    options = ["--repository-url", f"{stores.pypi.url}/legacy/", "--non-interactive"]
    login = {"TWINE_USERNAME": "__token__", "TWINE_PASSWORD": PYPI_TOKEN}
    wheels = stores.world.build("1.0.0").glob("*.whl")
    run(needs.program("twine"), "upload", *options, *wheels, env=login).exits(0)
    ours, twines = stores.pypi.forms
    further_digests = ("md5_digest", "blake2_256_digest")
    assert sorted(ours) == sorted(field for field in twines if field[0] not in further_digests)
