import base64
import hashlib
import json
import os
import shutil

import pytest

from tests.packages.projects import ALL_FORMATS, LICENCE, assets, packaged_project
from tests.support import binaries, needs
from tests.support.commands import run
from tests.support.server import Response, Server

IMAGE = ALL_FORMATS["image"]


def inspect(project, *options):
    layout = f"oci-archive:{project.release / 'hello.oci.tar'}"
    return run(needs.program("skopeo"), "--override-os", "linux", "inspect", *options, layout).exits(0)


def unpack(project, folder):
    """Return the root file system for amd64, and how its container is started."""
    image = f"{folder / 'layout'}:one"
    source = f"oci-archive:{project.release / 'hello.oci.tar'}"
    run(needs.program("skopeo"), "--insecure-policy", "copy", source, f"oci:{image}").exits(0)
    rootless = ["--rootless"] * (os.geteuid() != 0)
    run(needs.program("umoci"), "unpack", *rootless, "--image", image, folder / "bundle").exits(0)
    return folder / "bundle/rootfs", json.loads((folder / "bundle/config.json").read_text())["process"]


@pytest.fixture(scope="module")
def registry(compiled, tmp_path_factory):
    """Serves acme/base: an image of relkit's for amd64, with stand-ins for musl and glibc 2.17."""
    folder = tmp_path_factory.mktemp("base")
    libraries = dict.fromkeys(["ld-musl-x86_64.so.1", "ld-linux-x86-64.so.2", "libc.so.6"], "GLIBC_2.17\0")
    packages = {"image": {"name": "ghcr.io/acme/base", "user": "1234:1234"}}
    project = packaged_project(
        folder,
        {"linux-x64": compiled["static"]},
        packages,
        project={"name": "base"},
        files=libraries,
        build={"binaries": [{"from": "out/{target}/hello", "to": "base"}], "data": list(libraries)},
    )
    shutil.unpack_archive(project.build() / "base.oci.tar", folder / "layout")

    def answer(request):
        assert request.path.startswith("/v2/acme/base/")
        blob = folder / "layout/blobs/sha256" / request.path.rpartition(":")[2]
        return Response(body=server.spoil(blob.read_bytes())) if blob.exists() else Response(404)

    with Server(answer) as server:
        digest = assets(project, "image")[0]["package"]["digest"]
        server.base = f"{server.url.removeprefix('http://')}/acme/base:1@{digest}"
        server.spoil = lambda blob: blob
        yield server


def test_the_provenance_names_the_digest_of_the_index(released):
    index = inspect(released, "--raw").stdout
    digest = hashlib.sha256(index.encode()).hexdigest()
    assert [entry["platform"]["architecture"] for entry in json.loads(index)["manifests"]] == [
        "amd64",
        "arm64",
    ]
    assert assets(released, "image")[0]["package"] == IMAGE | {
        "version": "1.0.0",
        "digest": f"sha256:{digest}",
    }
    bundle = json.loads((released.release / "provenance.sigstore.json").read_text())
    subjects = json.loads(base64.b64decode(bundle["dsseEnvelope"]["payload"]))["subject"]
    assert {"name": "hello.oci.json", "digest": {"sha256": digest}} in subjects


def test_with_no_base_the_static_build_runs_as_a_plain_user_with_certificates(released, tmp_path):
    root, process = unpack(released, tmp_path)
    assert process["args"] == ["/usr/local/bin/hello"]
    assert (process["user"]["uid"], process["user"]["gid"]) == (65532, 65532)
    assert run(root / "usr/local/bin/hello").stdout == "static\n"
    assert (root / "etc/ssl/certs/ca-certificates.crt").read_text().count("BEGIN CERTIFICATE") > 100
    assert (root / "tmp").stat().st_mode & 0o7777 == 0o1777
    assert (root / "usr/local/share/licenses/hello/LICENSE").read_text() == LICENCE


def test_data_lies_beside_the_real_program(with_data, tmp_path):
    root, _ = unpack(with_data, tmp_path)
    assert run(root / "usr/local/bin/hello", "data", "runtime/alias.txt").stdout == "from data\n"


@pytest.mark.parametrize(("program", "need"), [("dynamic", "/lib64/ld-linux"), ("script", "/bin/sh")])
def test_a_program_that_could_not_start_with_no_base_is_refused(compiled, tmp_path, program, need):
    programs = {"linux-x64": compiled.get(program, b"#!/bin/sh\n")}
    project = packaged_project(tmp_path, programs, {"image": IMAGE})
    message = project.relkit("build", "--key", project.key).exits(1).stderr
    assert f"needs {need}" in message
    assert "packages.image.base" in message


def test_an_image_keeps_the_layers_and_settings_of_its_base(registry, compiled, tmp_path):
    image = IMAGE | {"base": registry.base, "entrypoint": ["{name}", "serve"]}
    project = packaged_project(tmp_path, {"linux-x64": compiled["static"]}, {"image": image})
    project.build()
    root, process = unpack(project, tmp_path)
    assert (process["args"], process["user"]["uid"]) == (["hello", "serve"], 1234)
    assert run(root / "usr/local/bin/hello").stdout == "static\n"
    assert (root / "usr/local/bin/base").exists()
    labels = inspect(project).json["Labels"]
    assert labels["org.opencontainers.image.base.digest"] == registry.base.partition("@")[2]
    assert not list(project.release.glob(".*"))


def test_the_build_that_can_start_on_the_base_is_chosen(registry, compiled, tmp_path):
    musl = binaries.elf("x64", loader="/lib/ld-musl-x86_64.so.1")
    packages = {"image": IMAGE | {"base": registry.base}}
    project = packaged_project(tmp_path, {"linux-x64": compiled["dynamic"], "linux-x64-musl": musl}, packages)
    project.build()
    assert (unpack(project, tmp_path)[0] / "usr/local/bin/hello").read_bytes() == musl


@pytest.mark.parametrize(
    ("program", "need"), [("dynamic", "glibc 2."), ("script", "/bin/sh, which the base")]
)
def test_a_program_that_could_not_start_on_the_base_is_refused(registry, compiled, tmp_path, program, need):
    programs = {"linux-x64": compiled.get(program, b"#!/bin/sh\n")}
    project = packaged_project(tmp_path, programs, {"image": IMAGE | {"base": registry.base}})
    assert f"needs {need}" in project.relkit("build", "--key", project.key).exits(1).stderr


def test_a_base_that_the_registry_lacks_is_named(registry, tmp_path):
    base = registry.base[:-64] + "0" * 64
    project = packaged_project(tmp_path, {"linux-x64": None}, {"image": IMAGE | {"base": base}})
    assert f"has no {base}" in project.relkit("build", "--key", project.key).exits(3).stderr


def test_a_registrys_token_does_not_follow_a_blob_to_its_storage(registry, tmp_path):
    def answer(request):
        if request.path == "/token":
            return Response(body={"token": "anonymous-token"})
        if request.headers["Authorization"] != "Bearer anonymous-token":
            return Response(401, headers={"WWW-Authenticate": f'Bearer realm="{front.url}/token"'})
        if "/blobs/" in request.path:
            return Response(307, headers={"Location": storage.url + request.path})
        return registry.answer(request)

    with Server(answer) as front, Server(registry.answer) as storage:
        base = f"{front.url.removeprefix('http://')}/{registry.base.partition('/')[2]}"
        packaged_project(tmp_path, {"linux-x64": None}, {"image": IMAGE | {"base": base}}).build()
    assert {request.headers["Authorization"] for request in storage.requests} == {None}


def test_a_base_that_lacks_a_platform_is_refused(registry, tmp_path):
    project = packaged_project(tmp_path, {"linux-arm64": None}, {"image": IMAGE | {"base": registry.base}})
    assert "no image for linux/arm64" in project.relkit("build", "--key", project.key).exits(2).stderr


@pytest.mark.parametrize("mark", [b'"manifests"', b'"layers":', b'"rootfs"', b"\x1f\x8b"])
def test_no_part_of_the_base_may_differ_from_its_digest(registry, tmp_path, monkeypatch, mark):
    monkeypatch.setattr(registry, "spoil", lambda blob: blob[:-1] + b"!" if mark in blob else blob)
    project = packaged_project(tmp_path, {"linux-x64": None}, {"image": IMAGE | {"base": registry.base}})
    outcome = project.relkit("build", "--key", project.key)
    assert outcome.code != 0
    assert "sha256:" in outcome.stderr
    assert not project.release.exists()
