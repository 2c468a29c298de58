"""oci:, against the real registry, with images that the real cosign 2 and 3 signed."""

import io
import json
import socket
import subprocess
import tarfile
from base64 import b64encode

import pytest

from relkit.system import http
from tests.support.commands import relkit, run
from tests.support.github import LoopbackGitHub
from tests.support.needs import program
from tests.support.server import Response, Server
from tests.support.verifying import folder_of, sha256, verify

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def registry(tmp_path_factory):
    folder = tmp_path_factory.mktemp("registry")
    with socket.create_server(("127.0.0.1", 0)) as free:
        host = f"127.0.0.1:{free.getsockname()[1]}"
    config = {
        "version": "0.1",
        "log": {"level": "error", "accesslog": {"disabled": True}},
        "storage": {"filesystem": {"rootdirectory": str(folder)}},
        "http": {"addr": host},
    }
    (folder / "config.yml").write_text(json.dumps(config))
    serve = [program("docker-registry"), "serve", folder / "config.yml"]
    with subprocess.Popen(serve, stderr=subprocess.DEVNULL) as server, pytest.MonkeyPatch.context() as patch:
        try:
            patch.setenv("RELKIT_RETRY_DELAY", "1")
            http.request("GET", f"http://{host}/v2/").require_success()
            patch.undo()
            yield host
        finally:
            server.terminate()


@pytest.fixture
def push(registry, tmp_path):
    """Pushes a new image under this test's own name and a tag, and returns its address by digest."""

    def push_image(tag):
        with tarfile.open(tmp_path / "layer.tar", "w") as layer:
            layer.addfile(tarfile.TarInfo(f"{tmp_path.name}-{tag}"), io.BytesIO())
        appending = ["append", "--new_layer", tmp_path / "layer.tar", "--new_tag", f"{push_image.name}:{tag}"]
        return run(program("crane"), *appending).exits(0).stdout.strip()

    push_image.name = f"{registry}/acme/{sha256(bytes(tmp_path))[:8]}"
    return push_image


@pytest.fixture
def github(sigstore, monkeypatch):
    """The repository's server, whose store is asked about an image that its registry has nothing for."""
    with LoopbackGitHub() as running:
        for name in ("GITHUB_SERVER_URL", "GITHUB_API_URL"):
            monkeypatch.setenv(name, running.env[name])
        running.trusted = ["--repo", "acme/hello", "--trusted-root", sigstore.trusted_root]
        yield running


@pytest.fixture(params=[2, 3])
def cosign(request, sigstore, github, tmp_path):
    signing_config = json.dumps(json.loads(sigstore.config.read_text())["signingConfig"])
    folder_of(tmp_path, {"config.json": signing_config, "predicate.json": "{}"})
    name, services = "cosign", ["--signing-config", "config.json", "--trusted-root", sigstore.trusted_root]
    if request.param == 2:
        name = "cosign2"
        services = ["--fulcio-url", sigstore.url, "--rekor-url", sigstore.url, "--insecure-skip-verify"]
    # With a key for the certificate log, cosign 2 does not ask public Sigstore for its root.
    env = {"SIGSTORE_CT_LOG_PUBLIC_KEY_FILE": "unused", "TUF_MIRROR": sigstore.url}

    def sign(command, *arguments):
        token = ["--identity-token", sigstore.token(sigstore.job(server=github.url))]
        run(program(name), command, "--yes", *services, *token, *arguments, cwd=tmp_path, env=env).exits(0)

    return sign


def test_a_signed_image_passes_by_its_digest(push, cosign, github):
    image = push("v1")
    cosign("sign", image)
    for name in (image, f"{push.name}:v1"):
        found = verify(f"oci:{name}", *github.trusted, "--signature-only", exits=0).says("pass", image)
        assert found.checks_passed == {"signature"} and "pull it by that" in found.not_asked
    verify(f"oci:{image}", *github.trusted, exits=1).says("fail", image, "--signature-only")
    verify(f"oci:{image}", *github.trusted, "--signature-only", "--repo=acme/other", exits=1)


def test_an_attested_image_passes_and_its_evidence_serves_no_other(push, cosign, github):
    image, other = push("v1"), push("v2")
    cosign("sign", image)
    cosign("attest", "--predicate", "predicate.json", "--type", "https://example.com/v1", image)
    wanted = [*github.trusted, "--predicate-type=https://example.com/v1"]
    verify(f"oci:{image}", *wanted, "--version=1.2.0", exits=0)
    verify(f"oci:{image}", *wanted, "--version=1.3.0", exits=1)

    own, others = (f"sha256-{address[-64:]}" for address in (image, other))
    for tag in run(program("crane"), "ls", push.name).exits(0).stdout.split():
        if tag.startswith(own):
            run(program("crane"), "tag", f"{push.name}:{tag}", tag.replace(own, others)).exits(0)
    verify(f"oci:{other}", *wanted, "--signature-only", exits=1).says("fail", other, "its digest is not in")


def test_githubs_store_stands_in_for_the_registry(push, github, sigstore):
    image = push("v1")
    verify(f"oci:{image}", *github.trusted, exits=1).says("fail", image, "not attested")
    job = sigstore.job(server=github.url)
    github.add_attestation(
        image[-64:], sigstore.sign_statement(sigstore.provenance({push.name: image[-64:]}, job), job)
    )
    assert verify(f"oci:{push.name}:v1", *github.trusted, exits=0).facts["built_by"]
    verify(f"oci:{push.name}:absent", *github.trusted, exits=3)
    assert "--repo" in relkit("verify", f"oci:{image}").exits(2).stderr
    assert "has none" in relkit("verify", f"oci:{image}", *github.trusted, "--output=kept").exits(2).stderr


def test_a_private_registry_gets_the_users_login_and_cannot_serve_another_manifest(home, signed):
    login = b64encode(b"user:password").decode()

    def answer(request):
        if request.headers.get("Authorization") != f"Basic {login}":
            return Response(401, headers={"WWW-Authenticate": 'Basic realm="private"'})
        return Response(body={"schemaVersion": 2})

    with Server(answer) as private:
        host = private.url.removeprefix("http://")
        given = [f"oci:{host}/tool@sha256:{'0' * 64}", "--key", signed.public_key]
        verify(*given, exits=3)
        folder_of(home, {".docker/config.json": json.dumps({"auths": {host: {"auth": login}}})})
        assert "other bytes" in str(verify(*given, exits=1).details("fail"))
