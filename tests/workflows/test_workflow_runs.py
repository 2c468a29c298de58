"""The generated workflows, run by act against GitHub, Sigstore, OSV and git on loopback."""

import hashlib
import json
import os
import re
import shutil
import sys
import sysconfig
import tomllib
import zipfile
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from relkit.workflows.pipeline import pinned
from tests.stores.conftest import Stores
from tests.stores.registries import SECRETS, Actions, Images, Npm, Pypi
from tests.support.actions_runner import Runner
from tests.support.binaries import executable_for
from tests.support.code_signing import PASSWORD, signing_project
from tests.support.commands import run
from tests.support.github import TOKEN, LoopbackGitHub
from tests.support.github_git import CHANNELS_TOKEN, GitHost, file_in, make_bare
from tests.support.needs import CHECKOUT, program
from tests.support.osv import Osv, record
from tests.support.projects import make_project
from tests.support.repositories import commit, git
from tests.support.server import Response, Server
from tests.support.sigstore import Sigstore

pytestmark = pytest.mark.system

WORKFLOW = ".github/workflows/release.yml"
WEEKLY = "0 9 * * 1"
MAIN = "refs/heads/main"
DOWNLOAD = {"uses": pinned("actions/download-artifact"), "with": {"name": "release", "path": "files"}}
UNPINNED = "on: push\njobs: {a: {steps: [{uses: acme/tool@v4}]}}"
RUSTUP_HOME = os.environ.get("RUSTUP_HOME") or Path.home() / ".rustup"
TRY = "Install, start, update and uninstall"


def locked_wheel(folder, name, files):
    """Writes a wheel, and returns the line that locks it."""
    wheel = folder / f"{name}-1-py3-none-any.whl"
    metadata = {
        "METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: 1\n",
        "WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
        "RECORD": "",
    }
    with zipfile.ZipFile(wheel, "w") as archive:
        for path, text in (
            files | {f"{name}-1.dist-info/{key}": text for key, text in metadata.items()}
        ).items():
            member = zipfile.ZipInfo(path)
            member.external_attr = 0o100755 << 16
            archive.writestr(member, text)
    return f"{name}==1 --hash=sha256:{hashlib.sha256(wheel.read_bytes()).hexdigest()}\n"


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """This checkout in a repository. Its locks name wheels that lend this environment's packages and uv."""
    folder = tmp_path_factory.mktemp("source")
    repository = folder / "relkit"
    for name in ("relkit", "templates"):
        shutil.copytree(CHECKOUT / name, repository / name, ignore=shutil.ignore_patterns("__pycache__"))
    files = {name: (CHECKOUT / name).read_bytes() for name in ("pyproject.toml", "README.md", "LICENSE")}
    uv = {"uv-1.data/scripts/uv": f'#!/bin/sh\nexec "{program("uv")}" "$@"\n'}
    locks = {
        "requirements/runtime.txt": locked_wheel(folder, "lent", {"lent.pth": sysconfig.get_path("purelib")}),
        "requirements/uv.txt": locked_wheel(folder, "uv", uv),
        "requirements/build.txt": "",
    }
    url = repository.as_uri()
    return SimpleNamespace(
        good=f"{url}@{commit(repository, files | locks)}",
        unhashed=f"{url}@{commit(repository, {'requirements/runtime.txt': 'lent==1'})}",
        unhashed_uv=f"{url}@{commit(repository, locks | {'requirements/uv.txt': 'uv==1'})}",
        env={"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": 1, "PIP_FIND_LINKS": folder}
        | {"UV_NO_CONFIG": 1, "UV_OFFLINE": 1, "UV_FIND_LINKS": folder},
    )


@pytest.fixture
def hosted(tmp_path, source):
    """Makes a project with generated workflows, and a runner for them."""
    with ExitStack() as stack:

        def hosted(*, private=False, channels=None, files=None, ci=None, **tables):
            github = stack.enter_context(LoopbackGitHub(private=private))
            sigstore = stack.enter_context(Sigstore(tmp_path / "sigstore"))
            osv = stack.enter_context(Osv([record("PYSEC-1", "flawed"), record("PYSEC-2", "worse")]))
            host = stack.enter_context(GitHost(tmp_path / "git"))
            tap = make_bare(host.folder / "tap")
            usual = {
                "project": {"repository": github.repository, "version-file": "VERSION"},
                "build": {"targets": ["linux-x64"]},
                "trust": {} if private else {"workflow": WORKFLOW},
                "ci": {"relkit-source": source.good, "install": {"runners": ["ubuntu-24.04"]}, **(ci or {})},
            }
            if channels is not None:
                usual["channels"] = {"repository": f"{host.url}/tap", "url": f"{host.url}/raw/tap"} | channels
            own = {"VERSION": "1.0.0", "requirements.txt": "sound==1.0\n", **(files or {})}
            merged = usual | {name: usual.get(name, {}) | table for name, table in tables.items()}
            project = make_project(tmp_path, files=own, tag=None, **merged)
            project.relkit("generate").exits(0)
            commit(project.root)
            runner = Runner(
                project.root,
                tmp_path,
                identity=lambda workflow, ref, head: sigstore.job(
                    workflow=workflow, ref=ref, commit=head, server=github.url
                ),
                secrets={
                    "GITHUB_TOKEN": TOKEN,
                    "RELKIT_KEY": project.key.read_text(),
                    "RELKIT_CHANNELS_TOKEN": CHANNELS_TOKEN,
                    **PASSWORD,
                },
                env=source.env
                | {
                    "PATH": os.pathsep.join([str(Path(program("cosign")).parent), os.environ["PATH"]]),
                    "GITHUB_API_URL": github.env["GITHUB_API_URL"],
                    "RELKIT_OSV_URL": osv.url,
                    "RELKIT_OSV_EXPORT_URL": osv.url,
                    "HELLO_TRUSTED_ROOT": sigstore.trusted_root,
                },
                private=private,
            )
            return SimpleNamespace(project=project, github=github, sigstore=sigstore, tap=tap, runner=runner)

        yield hosted


def passed(runs):
    assert not any(job.failed for job in runs), "\n".join(
        f"{job.id}, {job.failed}: {job.log}" for job in runs if job.failed
    )
    return [job.id for job in runs]


def failure(runs):
    assert runs[-1].failed, f"{runs[-1].id} passed:\n{runs[-1].log}"
    return runs[-1].id, runs[-1].failed


def tag(world, version):
    world.github.tags[f"v{version}"] = commit(world.project.root, {"VERSION": version}, tag=f"v{version}")
    return world.project.commit


def release(world, version):
    tag(world, version)
    return world.runner.run("release.yml", f"refs/tags/v{version}")


def pointers(world):
    channels = ("nightly", "alpha", "beta", "latest")
    found = {name: file_in(world.tap, f"hello/{name}/release.json") for name in channels}
    return {name: json.loads(data)["version"] for name, data in found.items() if data}


def record_dispatches(world, *conclusions):
    """Answers requests to start a workflow, and those for its run with each conclusion in turn."""
    dispatches, pending = [], list(conclusions)

    def watch(request):
        if match := re.fullmatch("/api/v3/repos/acme/hello/actions/workflows/(.+)/dispatches", request.path):
            dispatches.append((match[1], request.json["ref"], request.json["inputs"]))
            if not request.json.get("return_run_details"):
                return Response(204)
            return Response(
                body={"workflow_run_id": 7, "run_url": f"{world.github.url}/run", "html_url": "page"}
            )
        if request.path == "/run":
            return Response(body={"conclusion": pending.pop(0)})
        if request.path.endswith("/git/refs"):
            world.github.tags[request.json["ref"].removeprefix("refs/tags/")] = request.json["sha"]
            git(world.project.root, "update-ref", request.json["ref"], request.json["sha"])
            return Response(201, {})
        return None

    world.github.watch = watch
    return dispatches


def signed_for_windows(folder):
    """The files and the tables of a Windows target that osslsigncode signs."""
    root = signing_project(folder / "signing").root
    config = tomllib.loads((root / "relkit.toml").read_text())
    files = {
        path.relative_to(root): path.read_bytes() for path in (root / "app").rglob("*") if path.is_file()
    }
    return files, {
        "target.windows-x64": config["target"]["windows-x64"],
        "codesign.windows": config["codesign"]["windows"],
    }


def test_a_tag_is_signed_released_promoted_and_reverted(hosted, tmp_path):
    programs, signing = signed_for_windows(tmp_path)
    tests = "on: workflow_call\njobs: {tests: {runs-on: ubuntu-24.04, steps: [{run: echo Tested}]}}"
    world = hosted(
        channels={},
        files=programs
        | {".github/workflows/test.yml": tests, ".github/workflows/other.yml": UNPINNED}
        | {"tests/requirements.txt": "flawed==1.0\n"},
        # Both runners ship this text file, so their copies must be the same.
        build={"targets": ["linux-x64", "windows-x64"], "assets": ["requirements.txt"]},
        ci={
            "channel": "alpha",
            "promote": [
                {"from": "alpha", "to": "beta", "cron": WEEKLY},
                {"from": "beta", "to": "latest", "environment": "production"},
            ],
            "gate": [{"uses": "./.github/workflows/test.yml"}],
            "setup": [{"run": "env"}],
            "after-publish": {
                "tell": {"steps": [DOWNLOAD, {"run": 'ls files/*.zip && echo "published $TAG"'}]}
            },
            "after-promote": {
                "tell": {"steps": [DOWNLOAD, {"run": 'ls files/*.zip && echo "$VERSION is on $CHANNEL"'}]},
                "cheer": {"if": "env.CHANNEL == 'latest'", "needs": "tell", "steps": [{"run": "true"}]},
            },
        },
        **signing,
    )
    runner = world.runner
    assert passed(runner.run("promote.yml", MAIN, event="schedule", schedule=WEEKLY)) == ["choose"]

    runs = release(world, "1.0.0")
    jobs = {job.id: job for job in runs}
    assert passed(runs)[:2] == ["gate", "tests"]
    assert passed(runs)[4:7] == ["codesign-windows", "publish", "install"]
    assert pointers(world) == {"alpha": "1.0.0"}
    assert [jobs[name].environment for name in ("codesign-windows", "publish")] == ["codesign", "release"]
    assert "verified by cosign" in jobs["install"].log
    assert "linux-x64 with sh: installed, started, updated and uninstalled" in jobs["install"].log
    assert "published v1.0.0" in jobs["after-publish-tell"].log
    assert "1.0.0 is on alpha" in jobs["after-promote-tell"].log
    assert not {"after-promote-cheer", "rehearse"} & jobs.keys()
    assets = json.loads(file_in(world.tap, "hello/alpha/release.json"))["assets"]
    assert [asset["name"] for asset in assets if asset["codesigned"]] == ["hello-windows-x64.zip"]
    assert "RUNNER_TEMP=" in jobs["pack-linux-x64"].log
    secrets = (TOKEN, CHANNELS_TOKEN, "PRIVATE KEY", "ACTIONS_ID_TOKEN", *PASSWORD.values())
    assert not [secret for secret in (*secrets, *world.sigstore.tokens) for job in runs if secret in job.log]
    assert world.github.latest is None

    weekly = runner.run("promote.yml", MAIN, event="schedule", schedule=WEEKLY)
    assert passed(weekly) == ["choose", "promote", "after-promote-tell"]
    assert (weekly[1].environment, pointers(world)["beta"]) == ("channels", "1.0.0")
    assert passed(runner.run("promote.yml", MAIN, event="schedule", schedule=WEEKLY)) == ["choose"]

    by_hand = runner.run(
        "promote.yml", MAIN, event="workflow_dispatch", inputs={"version": "", "to": "latest"}
    )
    assert passed(by_hand) == ["choose", "promote", "after-promote-tell", "after-promote-cheer"]
    assert (by_hand[1].environment, world.github.latest.tag_name) == ("production", "v1.0.0")

    job = runner.identity(WORKFLOW, "refs/tags/v1.1.0", tag(world, "1.1.0"))
    world.project.build(env=job | PASSWORD)
    env = job | world.github.env | {"RELKIT_CHANNELS_TOKEN": CHANNELS_TOKEN}
    world.project.relkit("publish", "--channel", "alpha", env=env).exits(0)
    assert pointers(world)["alpha"] == "1.1.0"
    reason = '"; touch ran; echo "$(touch ran)'
    inputs = {"channel": "alpha", "to": "", "reason": reason}
    reverted = runner.run("revert.yml", MAIN, event="workflow_dispatch", inputs=inputs)
    assert (passed(reverted), reverted[0].environment) == (["revert"], "production")
    assert set(pointers(world).values()) == {"1.0.0"}
    assert json.dumps(reason).encode() in file_in(world.tap, "hello/channels.json")


def test_a_signer_with_an_identity_runs_in_a_workflow_of_its_own(hosted, tmp_path):
    programs, signing = signed_for_windows(tmp_path)
    signing["codesign.windows"]["secrets"].append("ACTIONS_ID_TOKEN_REQUEST_TOKEN")
    no_install = {"audit": False, "install": {"runners": []}}
    world = hosted(files=programs, build={"targets": ["windows-x64"]}, ci=no_install, **signing)
    assert passed(release(world, "1.0.0-rc.1")) == ["gate", "pack-windows-x64", "codesign", "publish"]
    assert world.github.published("v1.0.0-rc.1")


def test_a_private_repository_with_no_environments_releases_from_a_branch(hosted):
    world = hosted(private=True, ci={"branch": "main", "environments": False})
    runs = world.runner.run("release.yml", MAIN)
    assert passed(runs) == ["status", "gate", "pack-linux-x64", "publish", "install", "promote"]
    assert not any(job.environment for job in runs)
    assert (world.github.tags, world.github.latest.tag_name) == ({"v1.0.0": world.project.commit}, "v1.0.0")
    assert [path.name for path in world.runner.artifacts.iterdir()] == ["pack-linux-x64"]
    assert not world.sigstore.requests
    commit(world.project.root, {"notes.txt": "no new version"})
    assert passed(world.runner.run("release.yml", MAIN)) == ["status"]


def test_a_rehearsal_builds_and_installs_with_no_secret_and_publishes_nothing(hosted):
    anyway = {"if": "${{ always() }}", "steps": [{"run": "true"}]}
    world = hosted(project={"version-file": None}, ci={"after-publish": {"anyway": anyway}})
    world.runner.secrets = {"GITHUB_TOKEN": "of no use"}
    runs = world.runner.run("release.yml", MAIN, event="workflow_dispatch")
    assert passed(runs) == ["gate", "pack-linux-x64", "rehearse", "rehearse-install"]
    assert "this is a development build" in runs[-1].log
    assert not any(job.environment for job in runs)
    assert not world.github.server.requests + world.sigstore.requests


def test_a_nightly_is_tagged_once_and_released_to_its_channel(hosted):
    world = hosted(channels={"names": ["nightly", "latest"]}, ci={"nightly": {}, "install": {"runners": []}})
    dispatches = record_dispatches(world)
    for _ in range(2):
        assert passed(world.runner.run("nightly.yml", MAIN, event="schedule")) == ["tag"]
    ((workflow, ref, inputs),) = dispatches
    assert re.fullmatch(r"refs/tags/v1\.0\.0-nightly\.[0-9]{14}", ref)
    runs = world.runner.run(workflow, ref, event="workflow_dispatch", inputs=inputs)
    assert passed(runs) == ["gate", "pack-linux-x64", "publish", "promote"]
    assert (pointers(world), world.github.latest) == ({"nightly": ref.removeprefix("refs/tags/v")}, None)

    # A tag that a person's token made starts the release by itself.
    commit(world.project.root, {"VERSION": "1.1.0"})
    world.runner.secrets["RELKIT_TAG_TOKEN"] = TOKEN
    assert passed(world.runner.run("nightly.yml", MAIN, event="schedule")) == ["tag"]
    assert (len(world.github.tags), len(dispatches)) == (2, 1)


def test_the_stores_are_pushed_by_the_promote_workflow(hosted):
    with Npm() as npm, Pypi() as pypi, Images() as images, Actions() as actions:
        stores = Stores(None, npm, pypi, images, actions)
        world = hosted(
            channels={},
            files={"hello": executable_for("linux-x64")},
            build={"command": [], "binaries": ["hello"]},
            packages=stores.packages,
            ci={
                "channel": "alpha",
                "promote": [{"from": "alpha", "to": "latest", "environment": "production"}],
                "audit": False,
                "install": {"runners": []},
            },
        )
        runner, dispatches = world.runner, record_dispatches(world, "success")
        runner.secrets |= SECRETS | {"RELKIT_PYPI_TOKEN": ""}
        assert passed(release(world, "1.0.0")) == ["gate", "pack-linux-x64", "publish", "promote"]
        assert not (npm.writes() or images.writes() or pointers(world))

        ((workflow, ref, inputs),) = dispatches
        assert (inputs["version"], inputs["to"]) == ("1.0.0", "alpha")
        signing_identity, pypi.trusts_the_job = runner.identity, True
        runner.identity = lambda *run: signing_identity(*run) | actions.job
        runs = runner.run(workflow, ref, event="workflow_dispatch", inputs=inputs | {"to": "latest"})
    assert passed(runs) == ["choose", "approve", "promote"]
    assert [job.environment for job in runs] == ["channels", "production", "channels"]
    assert (pypi.versions(), npm.tags(), "latest" in images.tags) == (["1.0.0"], {"latest": "1.0.0"}, True)


class CrateRegistry(Server):
    """A sparse index, and the API that `cargo publish` calls."""

    def __init__(self):
        super().__init__(self._answer)
        self.uploads = []

    def _answer(self, request):
        if request.path == "/config.json":
            return Response(body={"dl": self.url, "api": self.url})
        if request.method == "PUT":
            size = int.from_bytes(request.body[:4], "little")
            self.uploads.append(
                (json.loads(request.body[4 : 4 + size])["vers"], request.headers["Authorization"])
            )
            return Response(body={})
        entry = {"name": "hello", "deps": [], "cksum": "0" * 64, "features": {}}
        lines = [json.dumps(entry | {"vers": version}) for version, _ in self.uploads]
        return Response(200 if lines else 404, "\n".join(lines).encode())


def test_the_manuals_crates_io_job_publishes_from_a_workflow_that_cannot_sign(hosted):
    program("cargo")
    manual = (CHECKOUT / "docs/ci.md").read_text()
    recipe = tomllib.loads(re.search(r"```toml\n(\[ci.after-promote.crates-io].*?)```", manual, re.DOTALL)[1])
    crate = {
        "Cargo.toml": '[package]\nname = "hello"\nversion = "1.0.0"\nedition = "2021"\n',
        "Cargo.lock": 'version = 3\n\n[[package]]\nname = "hello"\nversion = "1.0.0"\n',
        "src/main.rs": "fn main() {}",
        "build.rs": 'compile_error!("the job ran the project\'s code");',
    }
    world = hosted(files=crate, ci=recipe["ci"] | {"audit": False, "install": {"runners": []}})
    dispatches = record_dispatches(world, "failure")
    runs = release(world, "1.0.0")
    assert (failure(runs), world.github.latest) == (("promote", "Wait for it"), None)

    ((workflow, ref, inputs),) = dispatches
    other_bytes = world.runner.run(
        workflow, ref, event="workflow_dispatch", inputs=inputs | {"digest": "0" * 64}
    )
    assert failure(other_bytes)[0] == "choose"
    from_the_variable = "cargo:token-from-stdout printenv CARGO_REGISTRY_TOKEN"
    with CrateRegistry() as registry:
        world.runner.env |= {
            "RUSTUP_HOME": RUSTUP_HOME,
            "CARGO_REGISTRY_DEFAULT": "loopback",
            "CARGO_REGISTRIES_LOOPBACK_INDEX": f"sparse+{registry.url}/",
            "CARGO_REGISTRIES_LOOPBACK_CREDENTIAL_PROVIDER": from_the_variable,
        }
        for _ in range(2):
            runs = world.runner.run(workflow, ref, event="workflow_dispatch", inputs=inputs)
            assert passed(runs) == ["choose", "promote", "after-promote-crates-io"]
    assert (registry.uploads, world.github.latest.tag_name) == ([("1.0.0", "a token for Promote")], "v1.0.0")


def test_no_channel_moves_when_an_installer_fails(hosted):
    world = hosted(channels={})
    world.github.watch = lambda request: Response(404) if request.path.endswith(".tar.gz") else None
    assert failure(release(world, "1.0.0")) == ("install", TRY)
    assert (pointers(world), world.github.latest) == ({}, None)


def test_no_channel_moves_to_a_program_that_crashes(hosted):
    crashing = {"hello": "#!/bin/sh\nkill -SEGV $$\n"}
    world = hosted(channels={}, files=crashing, build={"command": [], "binaries": ["hello"]})
    runs = release(world, "1.0.0")
    assert failure(runs) == ("install", TRY)
    assert "hello cannot start" in runs[-1].log
    assert (pointers(world), world.github.latest) == ({}, None)


def test_nothing_is_published_when_the_sealed_sbom_has_an_advisory(hosted):
    world = hosted(files={"go.work": "go 1.24\n", "requirements.txt": "flawed==1.0\n"})
    runs = release(world, "1.0.0")
    assert failure(runs) == ("publish", "Audit what was built")
    assert "PYSEC-1" in runs[-1].log
    assert not world.github.releases


def test_a_pack_that_another_job_replaced_is_not_sealed(hosted):
    world = hosted(
        files={"config/.hidden": "shipped"},
        build={"include": ["config"]},
        **{"target.linux-x64": {"runner": "self-hosted"}},
    )
    shipped, planted = (hashlib.sha256(text).hexdigest() for text in (b"shipped", b"planted"))
    world.runner.before_download = (
        "cd pack-linux-x64/linux-x64 && grep -q shipped files/config/.hidden && "
        f"printf planted >files/config/.hidden && sed -i s/{shipped}/{planted}/ relkit-pack.json"
    )
    runs = release(world, "1.0.0")
    assert failure(runs) == ("publish", "Seal")
    assert "is not the pack that was expected" in runs[-1].log
    assert {request.path for request in world.sigstore.requests} <= {"/token"}, "something was signed"


def test_the_gate_judges_a_pull_request_by_what_it_brings(hosted):
    world = hosted(files={"requirements.txt": "flawed==1.0\n"})
    root = world.project.root

    def pull_request(files):
        git(root, "switch", "--quiet", "--detach", "main")
        head = commit(root, files)
        git(root, "switch", "--quiet", "--detach", "main")
        git(root, "merge", "--quiet", "--no-ff", "--no-edit", head)
        git(root, "update-ref", "refs/pull/1/merge", "HEAD")
        return world.runner.run("gate.yml", "refs/pull/1/merge", event="pull_request")

    assert passed(pull_request({"notes.txt": "harmless"})) == ["gate"]
    worse = {"requirements.txt": "flawed==1.0\nworse==1.0\n"}
    assert failure(pull_request(worse))[1] == "Audit what the pull request brings"
    unpinned = {".github/workflows/ci.yml": UNPINNED}
    assert failure(pull_request(unpinned))[1] == "Check the pins"
    edited = {WORKFLOW: (root / WORKFLOW).read_text().replace("needs: [gate]", "")}
    assert failure(pull_request(edited))[1] == "Check that the workflows are the config's"
    assert failure(world.runner.run("gate.yml", MAIN, event="schedule"))[1] == "Audit the dependencies"


def test_relkit_is_installed_where_python_cannot_find_its_library(hosted, tmp_path):
    """As on a self-hosted runner, whose tool cache is not where setup-python's builds expect it."""
    library = sysconfig.get_config_var("INSTSONAME")
    binary, renamed = Path(sys.executable).resolve().read_bytes(), library.replace("python", "pyth0n")
    if library.encode() not in binary:
        pytest.skip("this Python has no shared library")
    python, lib = tmp_path / "cache/bin/python", tmp_path / "cache/lib"
    python.parent.mkdir(parents=True)
    python.write_bytes(binary.replace(library.encode(), renamed.encode()))
    python.chmod(0o755)
    standard_library = Path(sysconfig.get_path("stdlib"))
    lib.mkdir()
    (lib / renamed).symlink_to(Path(sysconfig.get_config_var("LIBDIR"), library))
    (lib / standard_library.name).symlink_to(standard_library)
    run(python, "--version").exits(127)

    world = hosted(ci={"runner": "self-hosted"})
    world.runner.python = python
    world.runner.env["RUNNER_ENVIRONMENT"] = "self-hosted"
    assert passed(world.runner.run("gate.yml", MAIN, event="schedule")) == ["gate"]


@pytest.mark.parametrize("lock", ["unhashed", "unhashed_uv"])
def test_a_dependency_of_relkit_with_no_hash_stops_the_job(hosted, source, lock):
    world = hosted(ci={"relkit-source": getattr(source, lock)})
    world.runner.python = sys.executable
    runs = world.runner.run("gate.yml", MAIN, event="schedule")
    assert failure(runs) == ("gate", "Install relkit")
    assert "--require-hashes" in runs[0].log
