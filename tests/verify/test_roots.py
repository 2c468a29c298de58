"""Where the root comes from when none is named."""

import json
from datetime import UTC, datetime, timedelta

import pytest
from cryptography.x509.oid import ExtendedKeyUsageOID
from securesystemslib.signer import CryptoSigner
from sigstore import models
from sigstore._internal import tuf
from tuf.api.metadata import Metadata, Root, Snapshot, TargetFile, Targets, Timestamp

from relkit.provenance import instance
from tests.support.commands import relkit
from tests.support.server import Response, Server, serve_folder, trickling_server
from tests.support.sigstore import Sigstore
from tests.support.verifying import FILES, PROXY_LOGIN, attest, folder_of, refusing_proxy, verify

BUNDLE = "provenance.sigstore.json"
NO_SERVICES = b'{"mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json"}'


def tuf_repository(folder, trusted_root):
    signer, expires = CryptoSigner.generate_ecdsa(), datetime.now(UTC) + timedelta(days=1)
    root = Root(expires=expires, consistent_snapshot=False)
    served = {"trusted_root.json": trusted_root, "signing_config.v0.2.json": NO_SERVICES}
    targets = Targets(
        expires=expires, targets={name: TargetFile.from_data(name, data) for name, data in served.items()}
    )
    roles = {
        "root": root,
        "targets": targets,
        "snapshot": Snapshot(expires=expires),
        "timestamp": Timestamp(expires=expires),
    }
    for role in roles:
        root.add_key(signer.public_key, role)
    files = {f"targets/{name}": data for name, data in served.items()}
    for role, signed in roles.items():
        metadata = Metadata(signed)
        metadata.sign(signer)
        files[f"{role}.json"] = metadata.to_bytes()
    return folder_of(folder, files)


@pytest.fixture
def tuf_host(sigstore, tmp_path, monkeypatch):
    """Takes the place of Sigstore's TUF repository, with the loopback Sigstore's root in it."""
    folder = tuf_repository(tmp_path / "tuf", sigstore.trusted_root.read_bytes())
    with Server(serve_folder(folder)) as host:
        monkeypatch.setattr(models, "DEFAULT_TUF_URL", host.url)
        monkeypatch.setattr(instance, "PUBLIC_TUF_URL", host.url)
        monkeypatch.setattr("relkit.provenance.roots.PUBLIC_TUF_URL", host.url)
        monkeypatch.setattr(tuf, "read_embedded", lambda name, _url: (folder / name).read_bytes())
        yield host


def test_the_public_root_is_refreshed_once(keyless, tuf_host):
    found = verify(keyless.release, "--repo", "acme/hello", exits=0)
    assert found.facts["trust"]["root"] == [f"public Sigstore's, from {tuf_host.url}"]
    assert [request.path for request in tuf_host.requests].count("/timestamp.json") == 1


def test_an_unreachable_root_is_unchecked_even_with_a_cache(keyless, tuf_host):
    verify(keyless.release, "--repo", "acme/hello", exits=0)
    tuf_host.answer = lambda _request: Response(500)
    found = verify(keyless.release, "--repo", "acme/hello", exits=3).says("unchecked", BUNDLE, "--offline")
    assert found.checks_passed == {"checksum"}


def test_a_public_root_of_a_later_format_is_unchecked(keyless, sigstore, tuf_host, tmp_path):
    later = json.loads(sigstore.trusted_root.read_text()) | {"witnesses": []}
    tuf_repository(tmp_path / "tuf", json.dumps(later).encode())
    verify(keyless.release, "--repo", "acme/hello", exits=3).says("unchecked", BUNDLE, "witnesses", "update")


def test_a_private_sigstore_is_not_the_public_one(keyless):
    verify(keyless.release, "--repo", "acme/hello", "--offline", exits=1).says("fail", BUNDLE, "trusted root")


@pytest.mark.parametrize("root", ["", "[]", "{}", '{"trustedRoot": 1}', "{", "[" * 100_000], ids=len)
def test_a_bad_root_is_named(keyless, tmp_path, root):
    (tmp_path / "root.json").write_text(root)
    done = relkit("verify", keyless.release, "--repo", "acme/hello", "--trusted-root", tmp_path / "root.json")
    assert "root.json" in done.exits(2).stderr


def test_a_missing_config_does_not_fall_back_to_the_public_root(keyless, tmp_path):
    done = keyless.relkit(
        "verify", "release", "--offline", env={"RELKIT_SIGSTORE_CONFIG": tmp_path / "gone.json"}
    )
    assert "gone.json" in done.exits(2).stderr


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    with Sigstore(tmp_path_factory.mktemp("private"), rekor=None) as running:
        yield running


def test_githubs_own_root_comes_from_gh(private, tmp_path):
    release = folder_of(tmp_path / "release", FILES | {BUNDLE: attest(private, FILES)})
    asked = [release, "--repo", "acme/hello"]
    env = {"PATH": tmp_path / "bin"}
    verify(*asked, env=env, exits=3).says("unchecked", BUNDLE, "gh attestation trusted-root")

    folder_of(
        tmp_path / "bin",
        {"gh": f"#!/bin/sh\n[ \"$*\" = 'attestation trusted-root' ] && /bin/cat '{private.trusted_root}'"},
    )
    assert "gh attestation" in verify(*asked, env=env, exits=0).facts["trust"]["root"][0]
    verify(*asked, "--offline", env=env, exits=3)

    for script in ("echo no network; exit 1", "echo nonsense"):
        folder_of(tmp_path / "bin", {"gh": f"#!/bin/sh\n{script}"})
        verify(*asked, env=env, exits=3).says("unchecked", BUNDLE, "--trusted-root")


def test_a_public_bundle_does_not_pass_on_its_timestamp_alone(sigstore, private, tmp_path):
    bundle = json.loads(attest(sigstore, FILES))
    del bundle["verificationMaterial"]["tlogEntries"]
    release = folder_of(tmp_path / "release", FILES | {BUNDLE: json.dumps(bundle)})
    (tmp_path / "roots.jsonl").write_text(
        sigstore.trusted_root.read_text() + private.trusted_root.read_text()
    )
    for root in (sigstore.trusted_root, tmp_path / "roots.jsonl"):
        verify(release, "--repo", "acme/hello", "--trusted-root", root, exits=1).says(
            "fail", BUNDLE, "trusted root"
        )


@pytest.mark.parametrize("authorities", ["certificateAuthorities", "timestampAuthorities"])
def test_each_authority_must_be_the_roots_and_in_service(private, sigstore, tmp_path, authorities):
    release = folder_of(tmp_path / "release", FILES | {BUNDLE: attest(private, FILES)})
    root = json.loads(private.trusted_root.read_text())
    retired = root[authorities][0] | {
        "validFor": {"start": "2020-01-01T00:00:00Z", "end": "2021-01-01T00:00:00Z"}
    }
    another = json.loads(sigstore.trusted_root.read_text())[authorities][0]
    for authority, code in ((root[authorities][0], 0), (retired, 1), (another, 1)):
        (tmp_path / "root.json").write_text(json.dumps(root | {authorities: [authority]}))
        verify(release, "--repo", "acme/hello", "--trusted-root", tmp_path / "root.json", exits=code)


def test_a_certificate_must_be_for_code_signing(private, tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(ExtendedKeyUsageOID, "CODE_SIGNING", ExtendedKeyUsageOID.CLIENT_AUTH)
        release = folder_of(tmp_path, FILES | {BUNDLE: attest(private, FILES)})
    found = verify(release, "--repo", "acme/hello", "--trusted-root", private.trusted_root, exits=1)
    found.says("fail", BUNDLE, "not for code signing")


def test_a_root_that_trickles_is_given_up(keyless, tuf_host, monkeypatch):
    monkeypatch.setattr(instance, "TUF_SECONDS", 0.2)
    with trickling_server() as url:
        monkeypatch.setattr(models, "DEFAULT_TUF_URL", url)
        verify(keyless.release, "--repo", "acme/hello", exits=3).says("unchecked", BUNDLE, "gave up")


def test_the_root_is_fetched_through_the_proxy(keyless, tuf_host, monkeypatch):
    address = tuf_host.url.removeprefix("http://")
    monkeypatch.setattr(models, "DEFAULT_TUF_URL", f"https://{address}")
    monkeypatch.setattr(instance, "PUBLIC_TUF_URL", f"https://{address}")
    with refusing_proxy(monkeypatch) as asked:
        verify(keyless.release, "--repo", "acme/hello", exits=3)
    assert set(asked) == {(address, PROXY_LOGIN)}


def test_the_client_that_knows_proxies_can_refresh_the_root(keyless, tuf_host, monkeypatch):
    monkeypatch.setattr(instance, "proxy_for", lambda _url: "any")
    verify(keyless.release, "--repo", "acme/hello", exits=0)
    assert {request.headers["User-Agent"] for request in tuf_host.requests} == {"relkit"}
