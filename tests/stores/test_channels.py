"""What all three registries do when a channel moves."""

import re

import pytest

from relkit.publish.published import Published
from tests.stores.registries import NPM_TOKEN, PYPI_TOKEN, REGISTRY_TOKEN, SECRETS
from tests.support.real_registries import basic
from tests.support.server import Response

NO_SECRETS = dict.fromkeys(SECRETS, "")


def test_tags_follow_the_channels_and_pypi_gets_a_final_version_only_from_latest(stores):
    stores.promote("1.0.0", "beta").exits(0)
    assert stores.npm.writes() == ["PUT /@acme/hello-linux-x64", "PUT /@acme/hello"]
    assert (stores.npm.tags(), stores.pypi.versions()) == ({"beta": "1.0.0"}, [])
    assert "latest" not in stores.images.tags

    stores.promote("1.0.0", "latest").exits(0)
    assert (stores.npm.tags(), stores.pypi.versions()) == ({"beta": "1.0.0", "latest": "1.0.0"}, ["1.0.0"])
    assert {stores.images.tags[tag] for tag in ("1.0.0", "beta", "latest")} == {stores.digest("1.0.0")}

    before = stores.npm.writes(), stores.images.writes(), len(stores.pypi.forms)
    stores.promote("1.0.0", "latest").exits(0)
    assert (stores.npm.writes(), stores.images.writes(), len(stores.pypi.forms)) == before


def test_pypi_gets_a_prerelease_only_from_a_channel_that_asks(stores):
    stores.promote("1.1.0-rc.1", "alpha", RELKIT_PYPI_TOKEN="").exits(0)
    assert not stores.pypi.requests
    stores.promote("1.1.0-rc.1", "beta").exits(0)
    assert stores.pypi.versions() == ["1.1.0rc1"]


def test_an_alias_is_a_tag_too(stores):
    stores.world.build("1.0.0")
    with stores.world.configured(channels={"aliases": {"stable": "latest"}}):
        stores.promote("1.0.0", "stable").exits(0)
    assert stores.npm.tags() == {"latest": "1.0.0", "stable": "1.0.0"}
    assert stores.images.tags["stable"] == stores.images.tags["latest"]


def test_a_revert_moves_the_tags_back_and_prints_the_steps_that_are_still_left(stores):
    for version in ("1.0.0", "1.1.0"):
        stores.promote(version, "latest").exits(0)
    said = stores.revert(RELKIT_PYPI_TOKEN="").exits(0).stdout
    assert (stores.npm.tags()["latest"], stores.images.tags["latest"]) == ("1.0.0", stores.digest("1.0.0"))
    assert "Left to do: npm deprecate @acme/hello@1.1.0 'Withdrawn: bad' --registry" in said
    assert "Left to do: yank hello-bin 1.1.0" in said
    assert said.count("Left to do") == 2

    stores.npm.packages["@acme/hello"]["versions"]["1.1.0"]["deprecated"] = "bad"
    stores.pypi.yanked = {name for name in stores.pypi.files if "1.1.0" in name}
    assert "Left to do" not in stores.revert().exits(0).stdout

    stores.pypi.intercept = lambda _request: Response(503)
    assert "Left to do: yank hello-bin 1.1.0" in stores.revert().exits(0).stdout


def test_a_revert_to_a_version_that_was_never_promoted_pushes_it_but_not_to_pypi(stores):
    stores.world.host("1.0.0")
    stores.promote("1.1.0", "latest").exits(0)
    said = stores.revert("--to", "1.0.0").exits(0).stdout
    assert (stores.npm.tags()["latest"], stores.images.tags["latest"]) == ("1.0.0", stores.digest("1.0.0"))
    assert "which the index lacks: relkit promote 1.0.0 --to latest" in said
    stores.promote("1.0.0", "latest").exits(0)
    assert stores.pypi.versions() == ["1.0.0", "1.1.0"]


def test_a_registry_that_is_down_does_not_hold_up_a_withdrawal(stores):
    for version in ("1.0.0", "1.1.0"):
        stores.promote(version, "latest").exits(0)
    stores.images.intercept = lambda _request: Response(503)
    assert "the same command completes it" in stores.revert().exits(3).stderr
    assert (stores.world.pointers()["latest"], stores.npm.tags()["latest"]) == ("1.0.0", "1.0.0")
    stores.images.intercept = lambda _request: None
    stores.revert().exits(0)
    assert stores.images.tags["latest"] == stores.digest("1.0.0")


def test_a_release_from_before_the_packages_leaves_the_tags_and_says_so(stores):
    stores.build_under("0.9.0", packages=dict.fromkeys(stores.packages))
    assert stores.promote("0.9.0", "latest").exits(0).stderr.count("was sealed without") == 3
    stores.promote("1.0.0", "latest").exits(0)
    said = stores.revert().exits(0).stdout
    assert "npm's dist-tag latest stays on 1.0.0" in said
    assert "/acme/hello:latest stays on 1.0.0" in said


def test_the_registries_follow_githubs_latest_where_there_is_no_channel_repository(stores):
    stores.world.host("1.0.0", "1.1.0")
    pypi = stores.packages["pypi"] | {"prereleases": []}
    with stores.world.configured(channels=None, packages={"pypi": pypi}):
        for version in ("1.0.0", "1.1.0"):
            stores.promote(version, "latest").exits(0)
        assert "yank hello-bin 1.1.0" in stores.revert().exits(0).stdout
    assert (stores.npm.tags()["latest"], stores.images.tags["latest"]) == ("1.0.0", stores.digest("1.0.0"))


@pytest.mark.parametrize("secret", SECRETS)
def test_a_missing_secret_is_refused_before_anything_moves(stores, secret):
    assert secret in stores.promote("1.0.0", "latest", **{secret: ""}).exits(2).stderr
    assert stores.is_untouched()


@pytest.mark.parametrize("secret", ["RELKIT_NPM_TOKEN", "RELKIT_REGISTRY_TOKEN"])
def test_a_revert_that_lacks_a_secret_is_refused(stores, secret):
    assert secret in stores.revert(**{secret: ""}, **stores.actions.job).exits(2).stderr


def test_each_secret_goes_only_to_its_own_registry_and_into_no_output(stores):
    stores.world.host("1.0.0")
    said = stores.world.relkit("--verbose", "promote", "1.0.0", "--to", "latest", env=SECRETS).exits(0).output
    owners = {
        stores.npm: [NPM_TOKEN],
        stores.pypi: [PYPI_TOKEN, basic("__token__", PYPI_TOKEN)],
        stores.images: [REGISTRY_TOKEN, basic("acme", REGISTRY_TOKEN)],
    }
    for server in (*owners, stores.world.github.server):
        sent = "".join(f"{vars(request)} {request.headers}" for request in server.requests)
        for owner, spellings in owners.items():
            assert any(secret in sent for secret in spellings) == (server is owner)
            assert not any(secret in said for secret in spellings)


@pytest.mark.parametrize("store", ["npm", "pypi", "images"])
def test_a_login_that_a_server_echoes_is_masked(stores, store):
    server = getattr(stores, store)

    def echo(request):
        if login := request.headers["Authorization"]:
            return Response(400, f"bad login {login}".encode())
        return None

    server.intercept = echo
    said = stores.promote("1.0.0", "latest").exits(3).stderr
    assert "bad login" in said
    assert server.requests[-1].headers["Authorization"].split()[1] not in said


def test_a_dry_run_needs_no_secret_and_names_what_it_could_not_check(stores):
    said = stores.promote("1.0.0", "latest", "--dry-run", **NO_SECRETS).exits(0).stderr
    assert said.count("was not checked") == 1
    assert "was not checked on the container registry" in said
    assert stores.is_untouched()


@pytest.mark.parametrize("options", [[], ["--dry-run"]])
@pytest.mark.parametrize("store", ["npm", "npm-platform", "pypi", "images"])
def test_other_bytes_under_the_version_are_refused_before_anything_moves(stores, store, options):
    if store == "pypi":
        stores.pypi.files[next(stores.world.build("1.0.0").glob("*.whl")).name] = b"other"
    elif store == "images":
        stores.images.manifests[f"sha256:{'0' * 64}"] = b"{}"
        stores.images.tags["1.0.0"] = f"sha256:{'0' * 64}"
    else:
        name = {"npm": "@acme/hello", "npm-platform": "@acme/hello-linux-x64"}[store]
        stores.npm.packages[name] = {"versions": {"1.0.0": {"dist": {"integrity": "sha512-b3RoZXI="}}}}
    assert "with other bytes" in stores.promote("1.0.0", "latest", *options).exits(1).stderr
    assert stores.is_untouched()


@pytest.mark.parametrize(
    ("store", "path"),
    [
        ("npm", "/@acme/hello-linux-x64"),
        ("npm", "/@acme/hello"),
        ("pypi", "/legacy/"),
        ("images", "/manifests/latest"),
        ("images", "/manifests/sha256-.*"),
    ],
)
def test_a_write_that_a_registry_accepts_and_drops_is_no_success(stores, store, path):
    def drop(request):
        if request.method in ("PUT", "POST") and re.search(f"{path}$", request.path):
            return Response(201)
        return None

    getattr(stores, store).intercept = drop
    assert "does not show it yet" in stores.promote("1.0.0", "latest").exits(3).stderr
    if store == "npm":
        assert "@acme/hello" not in stores.npm.packages


@pytest.mark.parametrize("pattern", ["*x64*.npm.tgz", "*.whl", "*.oci.tar"])
def test_a_file_that_changes_after_it_was_verified_is_not_pushed(stores, monkeypatch, pattern):
    get = Published.get

    def get_and_change(published, version):
        release = get(published, version)
        next(release.folder.glob(pattern)).write_bytes(b"changed")
        return release

    monkeypatch.setattr(Published, "get", get_and_change)
    assert "changed after it was verified" in stores.promote("1.0.0", "latest").exits(1).stderr
    assert not stores.pypi.files


@pytest.mark.parametrize("store", ["npm", "pypi", "images"])
@pytest.mark.parametrize("reply", [Response(500), Response(body=[1])])
def test_a_registry_that_cannot_be_read_stops_the_promotion(stores, store, reply):
    getattr(stores, store).intercept = lambda _request: reply
    stores.promote("1.0.0", "latest").exits(3)
    assert stores.is_untouched()
