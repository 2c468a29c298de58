"""Trust comes from outside the thing that is checked."""

import shutil

import pytest

from relkit.config.load import load_workspace
from relkit.system.errors import UsageError
from relkit.verify.run import verify_release
from relkit.verify.trust.policy import project_trust
from tests.support.commands import relkit
from tests.support.projects import make_project
from tests.support.repositories import commit
from tests.support.verifying import copy_of, verify

ARCHIVE = "hello-linux-x64.tar.gz"
REFUSAL = "cannot vouch for them"


@pytest.fixture
def downloaded(signed, tmp_path):
    """A release that brings its own config and key."""
    return copy_of(signed.root, copy_of(signed.release, tmp_path / "downloaded"), "relkit.toml", "relkit.pub")


@pytest.mark.parametrize("what", [".", ARCHIVE, "../downloaded"])
def test_a_config_inside_the_release_is_not_trusted(downloaded, what):
    assert REFUSAL in relkit("verify", what, cwd=downloaded).exits(2).stderr


def test_a_config_inside_the_release_is_not_even_read(downloaded, signed):
    (downloaded / "relkit.toml").write_text("not TOML")
    assert REFUSAL in relkit("verify", ".", cwd=downloaded).exits(2).stderr
    verify(ARCHIVE, "--key", signed.public_key, cwd=downloaded, exits=0)


def test_a_config_in_a_folder_of_the_release_is_not_trusted(downloaded):
    inner = copy_of(downloaded, downloaded / "inner", "relkit.toml", "relkit.pub")
    assert REFUSAL in relkit("verify", "..", cwd=inner).exits(2).stderr


def test_a_config_inside_does_not_hide_behind_the_project_around_it(downloaded):
    commit(downloaded.parent)
    assert REFUSAL in relkit("verify", ".", cwd=downloaded).exits(2).stderr


@pytest.mark.parametrize("what", ["", ARCHIVE])
def test_a_key_inside_the_release_is_not_trusted(downloaded, tmp_path, signed, what):
    (tmp_path / "link.pub").symlink_to(downloaded / "relkit.pub")
    (downloaded / "out.pub").symlink_to(signed.public_key)
    for key in ("downloaded/relkit.pub", "link.pub", "downloaded/out.pub"):
        assert REFUSAL in relkit("verify", downloaded / what, "--key", key, cwd=tmp_path).exits(2).stderr


def test_a_link_to_a_folder_inside_the_release_is_not_trusted(downloaded, signed):
    (downloaded / "keys").symlink_to(signed.root)
    assert REFUSAL in relkit("verify", downloaded, "--key", downloaded / "keys/relkit.pub").exits(2).stderr


def test_a_key_may_lie_beside_a_lone_file(downloaded, tmp_path):
    folder = copy_of(downloaded, tmp_path / "few", ARCHIVE, "provenance.sigstore.json", "relkit.pub")
    verify(ARCHIVE, "--key", "relkit.pub", cwd=folder, exits=0)


def test_a_root_inside_the_release_is_not_trusted(keyless, sigstore, tmp_path):
    release = copy_of(keyless.release, tmp_path / "release")
    root = shutil.copy(sigstore.trusted_root, release)
    assert (
        REFUSAL in relkit("verify", release, "--repo", "acme/hello", "--trusted-root", root).exits(2).stderr
    )
    env = {"RELKIT_SIGSTORE_CONFIG": shutil.copy(sigstore.config, release)}
    assert REFUSAL in keyless.relkit("verify", release, env=env).exits(2).stderr


def test_seal_and_publish_get_the_same_refusal(downloaded):
    with pytest.raises(UsageError, match=REFUSAL):
        verify_release(downloaded, project_trust(load_workspace(downloaded)), refusal="no:")


def test_the_keys_in_the_manifest_are_not_trusted(signed):
    assert "BEGIN PUBLIC KEY" in (signed.release / "release.json").read_text()
    said = relkit("verify", signed.release).exits(2).stderr
    assert all(flag in said for flag in ("--repo", "--key", "--dev"))


def test_a_project_without_trust_says_what_to_pass(signed, tmp_path):
    assert "--dev" in make_project(tmp_path, trust=None).relkit("verify", signed.release).exits(2).stderr


def test_a_development_build_is_named_as_one_and_not_as_a_forgery(tmp_path):
    project = make_project(tmp_path, build={"targets": ["linux-x64"]})
    project.relkit("build", "--dev").exits(0)
    said = project.relkit("verify", "release").exits(1).stdout
    assert "`relkit verify --dev`" in said and "rewritten" not in said


def test_only_the_project_may_name_a_former_repository(keyless, sigstore, tmp_path):
    for number, (former, code) in enumerate([([], 1), (["https://github.com/acme/hello"], 0)]):
        renamed = {"repository": "https://github.com/acme/new", "former-repositories": former}
        trust = {"workflow": ".github/workflows/release.yml", "keys": None}
        project = make_project(tmp_path / str(number), project=renamed, trust=trust)
        verify(keyless.release, "--trusted-root", sigstore.trusted_root, cwd=project.root, exits=code)
