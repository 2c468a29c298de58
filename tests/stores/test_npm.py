import pytest

from tests.stores.registries import NPM_TOKEN
from tests.support.server import Response

PACKAGES = {"@acme/hello", "@acme/hello-linux-x64"}


def test_an_identity_publishes_each_package_with_a_token_of_its_own(stores):
    stores.npm.trusting = PACKAGES
    stores.promote("1.0.0", "beta", RELKIT_NPM_TOKEN="", **stores.actions.job).exits(0)
    assert stores.npm.tags() == {"beta": "1.0.0"}


def test_the_stored_token_publishes_only_where_the_identity_is_not_trusted(stores):
    stores.npm.trusting = {"@acme/hello"}
    stores.promote("1.0.0", "beta", **stores.actions.job).exits(0)
    logins = [request.headers["Authorization"] for request in stores.npm.requests if request.method == "PUT"]
    assert logins == [f"Bearer {NPM_TOKEN}", "Bearer minted-@acme/hello"]


def test_a_package_that_does_not_trust_the_job_is_refused_before_anything_moves(stores):
    stores.npm.trusting = {"@acme/hello-linux-x64"}
    said = stores.promote("1.0.0", "beta", RELKIT_NPM_TOKEN="", **stores.actions.job).exits(2).stderr
    assert "set RELKIT_NPM_TOKEN to publish @acme/hello, for which npm does not trust" in said
    assert stores.is_untouched()


def test_a_tag_that_the_identity_cannot_move_is_refused_before_the_channel_moves(stores):
    stores.npm.trusting = PACKAGES
    stores.promote("1.0.0", "beta").exits(0)
    said = stores.promote("1.0.0", "latest", RELKIT_NPM_TOKEN="", **stores.actions.job).exits(2).stderr
    assert "set RELKIT_NPM_TOKEN to move the dist-tag latest" in said
    assert stores.world.pointers() == {"beta": "1.0.0"}


def test_an_expired_token_is_refused_first_unless_the_identity_will_do(stores):
    assert (
        "may have expired"
        in stores.promote("1.0.0", "beta", RELKIT_NPM_TOKEN="npm-old-token").exits(2).stderr
    )
    assert stores.is_untouched()
    stores.npm.trusting = PACKAGES
    stores.promote("1.0.0", "beta", RELKIT_NPM_TOKEN="npm-old-token", **stores.actions.job).exits(0)


def test_a_new_package_is_public_and_one_that_exists_keeps_its_access(stores):
    stores.npm.packages["@acme/hello"] = {"versions": {"0.1.0": {}}, "dist-tags": {}, "access": "restricted"}
    stores.promote("1.0.0", "beta").exits(0)
    access = {name: page["access"] for name, page in stores.npm.packages.items()}
    assert access == {"@acme/hello": "restricted", "@acme/hello-linux-x64": "public"}
    assert stores.npm.packages["@acme/hello"]["versions"]["1.0.0"]["readme"].startswith("# hello")


def test_a_private_projects_new_packages_are_not_made_public(stores):
    stores.build_under("0.8.0", project={"private": True})
    stores.npm.trusting = PACKAGES
    said = stores.promote("0.8.0", "alpha", RELKIT_NPM_TOKEN="", **stores.actions.job).exits(2).stderr
    assert "set RELKIT_NPM_TOKEN to read @acme/hello back" in said
    stores.promote("0.8.0", "alpha").exits(0)
    assert {page["access"] for page in stores.npm.packages.values()} == {"restricted"}


@pytest.mark.parametrize(
    ("change", "code"),
    [
        ({"scripts": {"install": "echo"}}, 1),
        ({"dependencies": {"other": "1"}}, 1),
        ({"dist": {"shasum": "0" * 40}}, 1),
        ({"dist": {}}, 3),
        ({"dist": 1}, 3),
    ],
)
def test_no_tag_moves_to_a_listing_that_is_not_the_tarballs(stores, change, code):
    stores.promote("1.0.0", "alpha").exits(0)
    stores.npm.packages["@acme/hello"]["versions"]["1.0.0"] |= change
    stores.promote("1.0.0", "latest").exits(code)
    assert stores.npm.tags() == stores.world.pointers() == {"alpha": "1.0.0"}


def test_a_version_that_was_unpublished_is_refused_before_anything_moves(stores):
    stores.npm.packages["@acme/hello"] = {"time": {"1.0.0": "2026-01-01T00:00:00Z"}}
    assert "was unpublished" in stores.promote("1.0.0", "beta").exits(1).stderr
    assert stores.is_untouched()


def test_a_package_that_shows_late_is_waited_for_and_not_sent_again(stores):
    late = [Response(404)] * 5
    stores.npm.intercept = lambda request: (
        late.pop() if late and request.path[1:] in stores.npm.packages else None
    )
    stores.promote("1.0.0", "beta").exits(0)
    assert not late
    assert stores.npm.writes() == ["PUT /@acme/hello-linux-x64", "PUT /@acme/hello"]
