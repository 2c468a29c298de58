"""Promotion to real servers, with the programs that users install with."""

import json
import os
import shutil
import sys
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from relkit.provenance.keys import write_key_pair
from relkit.system.files import file_digest
from tests.packages.projects import DOCUMENTS, compile_c
from tests.support import binaries, needs, real_registries
from tests.support.commands import relkit, run
from tests.support.publishing import open_world
from tests.support.real_registries import PASSWORD, USER, basic
from tests.support.server import Response, Server
from tests.support.sigstore import Sigstore

pytestmark = pytest.mark.system

# Its version follows the program, so each release has other bytes with no compiler run.
PROGRAM = r"""
#include <stdio.h>
int main(void) {
    char version[8] = "";
    FILE *self = fopen("/proc/self/exe", "r");
    return fseek(self, -5, SEEK_END) || !fgets(version, 8, self) || puts(version) < 0;
}
"""
BUILD = """#!/bin/sh
mkdir -p "$(dirname "$1")"
{ cat "program-$3"; printf %s "$2"; } > "$1"
"""
COMMAND = ["./build.sh", "out/{target}/hello", "{version}", "{target}"]


def packages_at(npm, pypi, image):
    return {
        "npm": {"name": "@acme/hello", "registry": npm.url},
        "pypi": {"name": "hello-bin", "repository": pypi.url, "index": f"{pypi.url}/simple"},
        "image": {"name": f"{image.url.removeprefix('http://')}/acme/hello"},
    }


@pytest.fixture(scope="module")
def real(tmp_path_factory):
    """The three servers, and a project that promotes to them."""
    folder = tmp_path_factory.mktemp("real")
    files = DOCUMENTS | {
        "build.sh": BUILD,
        "program-linux-x64": compile_c(folder / "program", PROGRAM, "-static"),
        "program-linux-arm64": binaries.executable_for("linux-arm64"),
    }
    with ExitStack() as stack:
        npm = stack.enter_context(real_registries.verdaccio(folder / "npm"))
        pypi = stack.enter_context(real_registries.pypiserver(folder / "pypi"))
        image = stack.enter_context(real_registries.docker_registry(folder / "image"))
        tables = {
            "files": files,
            "build": {
                "targets": ["linux-x64", "linux-arm64"],
                "command": COMMAND,
            },
            "channels": {"repository": "../git/tap"},
            "packages": packages_at(npm, pypi, image),
        }
        world = stack.enter_context(open_world(folder, lambda _urls: tables))
        secrets = {
            "RELKIT_NPM_TOKEN": npm.token,
            "RELKIT_PYPI_TOKEN": "unchecked",
            "RELKIT_REGISTRY_USER": USER,
            "RELKIT_REGISTRY_TOKEN": PASSWORD,
        }
        yield SimpleNamespace(world=world, npm=npm, pypi=pypi, image=image, secrets=secrets)


def start_anew(real, *versions):
    real.world.reset().host(*versions)
    for server in (real.npm, real.pypi, real.image):
        server.empty()


@pytest.fixture(scope="class")
def promoted(real):
    """1.0.0 is the latest again after a revert of 1.1.0, and 1.2.0 is on beta."""
    start_anew(real, "1.0.0", "1.1.0", "1.2.0")
    for version, channel in [("1.0.0", "latest"), ("1.1.0", "beta"), ("1.1.0", "latest"), ("1.2.0", "beta")]:
        real.world.relkit("promote", version, "--to", channel, env=real.secrets).exits(0)
    real.reverted = real.world.relkit("revert", "--reason", "it's bad", env=real.secrets).exits(0).stdout
    return real


@pytest.fixture
def image(promoted, home):
    """The image's name, with a login where the container tools look for one."""
    (home / ".docker").mkdir()
    login = {"auth": basic(USER, PASSWORD).removeprefix("Basic ")}
    (home / ".docker/config.json").write_text(json.dumps({"auths": {promoted.image.host: login}}))
    return f"{promoted.image.host}/acme/hello"


@pytest.fixture(autouse=True)
def _no_settings_of_this_machine(monkeypatch):
    for name in [name for name in os.environ if name.upper().startswith(("NPM_", "YARN_", "PIP_", "UV_"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)


def node(script):
    return [needs.program("node"), needs.NODE_MODULES / script]


class TestUsers:
    @pytest.mark.parametrize(
        ("manager", "tag", "version"),
        [
            ("npm", "latest", "1.0.0"),
            ("pnpm", "beta", "1.2.0"),
            ("yarn", "latest", "1.0.0"),
            ("yarn4", "beta", "1.2.0"),
        ],
    )
    def test_a_package_manager_installs_the_channels_version(self, promoted, tmp_path, manager, tag, version):
        (tmp_path / "package.json").write_text('{"name": "user"}')
        registry = ["--registry", promoted.npm.url, "--ignore-scripts"]
        command = {
            "npm": [needs.program("npm"), "install", *registry, "--no-audit", "--no-update-notifier"],
            "pnpm": [needs.program("pnpm"), "add", *registry, "--config.update-notifier=false"],
            "yarn": [*node("yarn/bin/yarn.js"), "add", *registry],
            "yarn4": [*node("yarn4/bin/yarn.js"), "add"],
        }[manager]
        program = [tmp_path / "node_modules/.bin/hello"]
        (tmp_path / ".yarnrc").write_text("disable-self-update-check true\n")
        if manager == "yarn4":
            settings = {
                "npmRegistryServer": promoted.npm.url,
                "unsafeHttpWhitelist": ["127.0.0.1"],
                "npmMinimalAgeGate": 0,
                "enableTelemetry": False,
            }
            (tmp_path / ".yarnrc.yml").write_text(json.dumps(settings))
            program = [*node("yarn4/bin/yarn.js"), "run", "hello"]  # With Plug'n'Play, its default.
        run(*command, f"@acme/hello@{tag}", cwd=tmp_path).exits(0)
        assert run(*program, cwd=tmp_path).exits(0).stdout == f"{version}\n"

    def test_npm_takes_the_step_that_a_revert_prints(self, promoted, home):
        (step,) = [line for line in promoted.reverted.splitlines() if "npm deprecate" in line]
        (home / ".npmrc").write_text(
            f"//{promoted.npm.host}/:_authToken={promoted.npm.token}\nupdate-notifier=false\n"
        )
        run("sh", "-c", step.removeprefix("Left to do: "), cwd=home).exits(0)
        page = json.loads(promoted.npm.send("GET", "/@acme%2fhello").body)
        assert page["versions"]["1.1.0"]["deprecated"] == "Withdrawn: it's bad"

    @pytest.mark.parametrize("installer", ["pip", "uv"])
    def test_pip_and_uv_install_the_last_version_that_reached_latest(self, promoted, tmp_path, installer):
        command = {
            "pip": [sys.executable, "-m", "pip", "install", "--disable-pip-version-check"],
            "uv": [needs.program("uv"), "pip", "install", "--no-config", "--python", sys.executable],
        }[installer]
        run(*command, "--index-url", f"{promoted.pypi.url}/simple", "--target", tmp_path, "hello-bin").exits(
            0
        )
        assert run(tmp_path / "bin/hello").exits(0).stdout == "1.1.0\n"
        assert "Left to do: yank hello-bin 1.1.0" in promoted.reverted

    def test_crane_validates_the_image_but_only_with_the_login(self, image, tmp_path):
        command = [needs.program("crane"), "validate", "--remote", f"{image}:beta"]
        assert "PASS" in run(*command).exits(0).stdout
        assert "UNAUTHORIZED" in run(*command, env={"HOME": tmp_path}).exits(1).stderr

    def test_skopeo_and_umoci_unpack_an_image_that_runs(self, image, tmp_path):
        layout = f"{tmp_path / 'layout'}:one"
        options = ["--src-tls-verify=false", "--src-creds", f"{USER}:{PASSWORD}"]
        skopeo = [needs.program("skopeo"), "--insecure-policy", "copy", *options]
        run(*skopeo, f"docker://{image}:latest", f"oci:{layout}").exits(0)
        run(needs.program("umoci"), "unpack", "--rootless", "--image", layout, tmp_path / "bundle").exits(0)
        (entrypoint,) = json.loads((tmp_path / "bundle/config.json").read_text())["process"]["args"]
        assert run(f"{tmp_path}/bundle/rootfs{entrypoint}").exits(0).stdout == "1.0.0\n"

    def test_cosign_verifies_the_provenance_under_the_projects_key_alone(self, promoted, image, tmp_path):
        write_key_pair(tmp_path / "other.key", tmp_path / "other.pub")
        with Sigstore(tmp_path / "sigstore") as sigstore:  # Else cosign would fetch the public root.
            cosign = [needs.program("cosign"), "verify-attestation", "--type", "slsaprovenance1"]
            cosign += ["--insecure-ignore-tlog", "--trusted-root", sigstore.trusted_root, f"{image}:latest"]
            verified = run(*cosign, "--key", promoted.world.project.public_key).exits(0).json
            run(*cosign, "--key", tmp_path / "other.pub").exits(1)
        bundle = json.loads((promoted.world.build("1.0.0") / "provenance.sigstore.json").read_text())
        assert verified["payload"] == bundle["dsseEnvelope"]["payload"]

    def test_relkit_verifies_the_image_and_what_npm_and_the_index_serve(self, promoted, image, tmp_path):
        key = ["--key", promoted.world.project.public_key]
        relkit("verify", f"oci:{image}:latest", *key, cwd=tmp_path).exits(0)
        (wheel,) = promoted.pypi.storage.glob("*1.0.0*x86_64.whl")
        tarball = promoted.npm.storage / "@acme/hello/hello-1.0.0.tgz"
        bundle = promoted.world.build("1.0.0") / "provenance.sigstore.json"
        for file in (wheel, tarball):
            relkit("verify", shutil.copy(file, tmp_path), "--bundle", bundle, *key, cwd=tmp_path).exits(0)


def test_cosign_verifies_keyless_provenance(real, tmp_path):
    image, workflow = f"{real.image.host}/acme/keyless", ".github/workflows/release.yml"
    tables = {
        "files": {"build.sh": BUILD, "program-linux-x64": binaries.executable_for("linux-x64")},
        "build": {"targets": ["linux-x64"], "command": COMMAND},
        "trust": {"workflow": workflow},
        "packages": {"image": {"name": image}},
    }
    with (
        open_world(tmp_path, lambda _urls: tables) as world,
        Sigstore(tmp_path / "sigstore") as sigstore,
    ):
        server = world.github.repository.removesuffix("/acme/hello")
        job = sigstore.job(commit=world.project.commit, server=server)
        world.github.add_release(
            "v1.2.0", world.project.build("--version", "1.2.0", env=job), prerelease=True
        )
        world.relkit("promote", "1.2.0", "--to", "latest", env=job | real.secrets).exits(0)
        cosign = [
            needs.program("cosign"),
            "verify-attestation",
            "--type",
            "slsaprovenance1",
            f"{image}:latest",
        ]
        cosign += ["--registry-username", USER, "--registry-password", PASSWORD]
        cosign += ["--trusted-root", sigstore.trusted_root, "--use-signed-timestamps"]
        cosign += ["--certificate-oidc-issuer", f"{server}/_services/token", "--certificate-identity"]
        run(*cosign, f"{world.github.repository}/{workflow}@refs/tags/v1.2.0").exits(0)
        run(*cosign, f"{world.github.repository}/{workflow}@refs/tags/v1.3.0").exits(1)


def state_of(real):
    """All that users can get: the channels, npm's versions and tags, the wheels, and the registry's links."""
    pages = {}
    for path in real.npm.storage.glob("@acme/*/package.json"):
        page = json.loads(path.read_text())
        pages[page["name"]] = page["dist-tags"], sorted(page["versions"])
    files = [*real.npm.storage.glob("@acme/*/*.tgz"), *real.pypi.storage.iterdir()]
    files += real.image.storage.rglob("link")
    return real.world.pointers(), pages, {path: file_digest(path) for path in files}


@pytest.mark.parametrize("store", ["npm", "pypi", "image"])
def test_failing_each_request_in_turn_and_running_again_ends_in_the_same_state(real, store):
    """From the chosen request on, the server is down. After a write, also only the reply gets lost."""
    server, world = getattr(real, store), real.world
    world.build("1.0.0")

    def answer(request):
        number = len(front.requests)
        if fault.down_from and number >= fault.down_from:
            return Response(503)
        response = server.forward(request)
        return None if number == fault.lost else response

    def promote(*, down_from=None, lost=None):
        fault.down_from, fault.lost = down_from, lost
        front.requests.clear()
        return world.relkit("promote", "1.0.0", "--to", "latest", env=real.secrets)

    fault = SimpleNamespace()
    with Server(answer) as front:
        only_this = dict.fromkeys(["npm", "pypi", "image"]) | {store: packages_at(front, front, front)[store]}
        with world.configured(packages=only_this):
            start_anew(real, "1.0.0")
            promote().exits(0)
            wanted, methods = state_of(real), [request.method for request in front.requests]
            assert wanted[2]
            for number, method in enumerate(methods, 1):
                start_anew(real, "1.0.0")
                promote(down_from=number).exits(3)
                promote().exits(0)
                assert state_of(real) == wanted, f"down from request {number}"
                if method not in ("GET", "HEAD"):
                    start_anew(real, "1.0.0")
                    promote(lost=number).exits(0)
                    assert state_of(real) == wanted, f"lost reply {number}"
