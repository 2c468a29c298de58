"""A release signed by an old key and a new one, checked by someone who trusts only the further of the two."""

from types import SimpleNamespace

import pytest

from relkit.model.checksums import parse_sums
from relkit.model.manifest import Manifest
from relkit.model.names import further_signature
from relkit.provenance.key_bundle import attest_with_key
from relkit.provenance.keys import PrivateKey, write_key_pair
from tests.support.projects import make_project
from tests.support.server import Server, serve_folder
from tests.support.verifying import copy_of, rewrite_sums, sha256, verify

ARCHIVE, BUNDLE = "hello-linux-x64.tar.gz", "provenance.sigstore.json"


@pytest.fixture(scope="module")
def rotated(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rotated")
    further = write_key_pair(folder / "further.key", folder / "further.pub")
    project = make_project(
        folder,
        files={"further.pub": further.pem},
        build={"targets": ["linux-x64"]},
        trust={"keys": ["relkit.pub", "further.pub"]},
    )
    project.build("--key", folder / "further.key")
    flags = ["--key", folder / "further.pub"]
    return SimpleNamespace(project=project, flags=flags, signature=further_signature(further.id))


@pytest.fixture
def release(rotated, tmp_path):
    return copy_of(rotated.project.release, tmp_path / "release")


def attest_again(release, key, **change):
    sums = (release / "SHA256SUMS").read_bytes()
    manifest = Manifest.parse((release / "release.json").read_bytes()).model_copy(update=change)
    subjects = parse_sums(sums, "") | {"SHA256SUMS": sha256(sums)}
    (release / BUNDLE).write_bytes(attest_with_key(subjects, manifest, key))


def test_either_key_will_do(rotated, release):
    verify(release, "--key", rotated.project.public_key, exits=0).says("pass", "SHA256SUMS.sig")
    verify(release, cwd=rotated.project.root, exits=0).says("pass", rotated.signature)
    found = verify(release, *rotated.flags, exits=0).says("pass", BUNDLE, "says only what", "not trusted")
    assert set(found.details("pass", "signature")) == {rotated.signature}
    assert "SHA256SUMS.sig" in found.not_asked


def test_the_further_signature_is_downloaded(rotated, release):
    with Server(serve_folder(release)) as host:
        verify(host.url, *rotated.flags, exits=0).says("pass", rotated.signature)


def test_the_untrusted_key_cannot_change_the_release(rotated, release):
    (release / ARCHIVE).write_bytes(b"other")
    rewrite_sums(release)
    first = PrivateKey.read(rotated.project.key)
    (release / "SHA256SUMS.sig").write_bytes(first.sign((release / "SHA256SUMS").read_bytes()))
    attest_again(release, first)
    verify(release, *rotated.flags, exits=1).says("fail", rotated.signature, "rewritten").says("fail", BUNDLE)
    (release / rotated.signature).unlink()
    verify(release, *rotated.flags, exits=1).says("fail", "SHA256SUMS.sig", "another key")


@pytest.mark.parametrize(
    ("change", "stranger", "code"), [({}, False, 0), ({"commit": "f" * 40}, False, 1), ({}, True, 1)]
)
def test_the_untrusted_key_cannot_change_the_provenance(rotated, release, change, stranger, code):
    key = PrivateKey.generate() if stranger else PrivateKey.read(rotated.project.key)
    attest_again(release, key, **change)
    verify(release, *rotated.flags, exits=code).says("fail" if code else "pass", BUNDLE)


def test_a_damaged_or_removed_signature_fails_beside_a_good_one(rotated, release):
    (release / "SHA256SUMS.sig").write_bytes(b"damaged")
    verify(release, *rotated.flags, exits=1).says("fail", "SHA256SUMS.sig")
    (release / "SHA256SUMS.sig").unlink()
    verify(release, *rotated.flags, exits=1).says("fail", "SHA256SUMS.sig", "missing")
    copy_of(rotated.project.release, release)
    (release / rotated.signature).write_bytes(b"damaged")
    verify(release, cwd=rotated.project.root, exits=1).says("fail", rotated.signature)


def test_without_the_manifest_the_provenance_is_unchecked(rotated, release):
    (release / "release.json").unlink()
    verify(release / ARCHIVE, *rotated.flags, exits=3).says("unchecked", BUNDLE, "release.json")
    verify(release / ARCHIVE, *rotated.flags, "--signature-only", exits=0)
