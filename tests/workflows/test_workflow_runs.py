"""The generated workflows, executed step by step against GitHub, Sigstore, OSV and git on loopback."""

import hashlib
import json
import os
import shutil
import sysconfig
import zipfile
from contextlib import ExitStack
from pathlib import Path
from types import SimpleNamespace

import pytest

from relkit.workflows.pipeline import pinned
from tests.support.actions_runner import Runner
from tests.support.github import TOKEN, LoopbackGitHub
from tests.support.github_git import CHANNELS_TOKEN, GitHost, file_in, make_bare
from tests.support.needs import CHECKOUT, program
from tests.support.osv import Osv, record
from tests.support.projects import make_project
from tests.support.repositories import commit, git
from tests.support.server import Response
from tests.support.sigstore import Sigstore

pytestmark = pytest.mark.system

WORKFLOW = ".github/workflows/release.yml"
WEEKLY = "0 9 * * 1"
MAIN = "refs/heads/main"
DOWNLOAD = {"uses": pinned("actions/download-artifact"), "with": {"name": "release", "path": "files"}}


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """This checkout in a repository. Its lock names one wheel, which lends this environment's packages."""
    folder = tmp_path_factory.mktemp("source")
    repository, wheel = folder / "relkit", folder / "lent-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("lent.pth", sysconfig.get_path("purelib"))
        archive.writestr("lent-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: lent\nVersion: 1\n")
        archive.writestr("lent-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        archive.writestr("lent-1.dist-info/RECORD", "")
    for name in ("relkit", "templates"):
        shutil.copytree(CHECKOUT / name, repository / name, ignore=shutil.ignore_patterns("__pycache__"))
    files = {name: (CHECKOUT / name).read_bytes() for name in ("pyproject.toml", "README.md", "LICENSE")}
    lock = f"lent==1 --hash=sha256:{hashlib.sha256(wheel.read_bytes()).hexdigest()}\n"
    good = commit(repository, files | {"requirements/runtime.txt": lock, "requirements/build.txt": ""})
    unhashed = commit(repository, {"requirements/runtime.txt": "lent==1\n"})
    pip = {name: None for name in os.environ if name.startswith("PIP_")}
    pip |= {"PIP_CONFIG_FILE": os.devnull, "PIP_NO_INDEX": "1", "PIP_FIND_LINKS": folder}
    url = repository.as_uri()
    return SimpleNamespace(good=f"{url}@{good}", unhashed=f"{url}@{unhashed}", env=pip, installs={})


@pytest.fixture
def hosted(tmp_path, source):
    """Makes a project with generated workflows, and a runner for them."""
    with ExitStack() as stack:

        def hosted(*, private=False, channels=False, files=None, ci=None, **tables):
            github = stack.enter_context(LoopbackGitHub(private=private))
            sigstore = stack.enter_context(Sigstore(tmp_path / "sigstore"))
            osv = stack.enter_context(Osv([record("PYSEC-1", "flawed"), record("PYSEC-2", "worse")]))
            host = stack.enter_context(GitHost(tmp_path / "git"))
            tap = make_bare(host.folder / "tap")
            usual = {
                "project": {"repository": github.repository, "version-file": "VERSION"},
                "build": {"targets": ["linux-x64"]},
                "trust": {} if private else {"workflow": WORKFLOW},
                "channels": {"repository": f"{host.url}/tap", "url": f"{host.url}/raw/tap"}
                if channels
                else None,
                "ci": {"relkit-source": source.good, **(ci or {})},
            }
            own = {"VERSION": "1.0.0", "requirements.txt": "sound==1.0\n", **(files or {})}
            project = make_project(tmp_path, files=own, tag=None, **usual | tables)
            project.relkit("generate").exits(0)
            commit(project.root)
            token = {"RELKIT_CHANNELS_TOKEN": CHANNELS_TOKEN}
            runner = Runner(
                project.root,
                tmp_path,
                lambda workflow, ref, head: sigstore.job(
                    workflow=workflow, ref=ref, commit=head, server=github.url
                ),
                TOKEN,
                {"release": {"RELKIT_KEY": project.key.read_text()}, "channels": token, "production": token},
                source.env
                | {
                    "PATH": os.pathsep.join([str(Path(program("cosign")).parent), os.environ["PATH"]]),
                    "GITHUB_API_URL": github.env["GITHUB_API_URL"],
                    "RELKIT_OSV_URL": osv.url,
                    "HELLO_TRUSTED_ROOT": sigstore.trusted_root,
                },
                env_by_system={"Windows": {"HELLO_TARGET": "windows-x64", "HELLO_NO_MODIFY_PATH": "1"}},
                private=private,
                installs=source.installs,
            )
            return SimpleNamespace(project=project, github=github, sigstore=sigstore, tap=tap, runner=runner)

        yield hosted


def sha256(path):
    return hashlib.sha256(path.read_bytes()).hexdigest()


def passed(runs):
    assert not any(job.failed for job in runs), "\n".join(
        f"{job.failed}: {job.log}" for job in runs if job.failed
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
    found = {name: file_in(world.tap, f"hello/{name}/release.json") for name in ("alpha", "beta", "latest")}
    return {name: json.loads(data)["version"] for name, data in found.items() if data}


def test_a_tag_is_released_promoted_and_reverted(hosted):
    world = hosted(
        channels=True,
        # Both runners ship this text file, so their copies must be the same.
        build={"targets": ["linux-x64", "windows-x64"], "assets": ["requirements.txt"]},
        ci={
            "channel": "alpha",
            "promote": [
                {"from": "alpha", "to": "beta", "cron": WEEKLY},
                {"from": "beta", "to": "latest", "environment": "production"},
            ],
            "setup": [{"run": "env"}],
            "after-publish": {
                "tell": {"steps": [DOWNLOAD, {"run": 'ls files/*.zip && echo "published $TAG"'}]}
            },
            "after-promote": {"tell": {"steps": [{"run": 'echo "$VERSION is on $CHANNEL"'}]}},
        },
    )
    runner, seen = world.runner, {}
    runner.before_job = lambda name: seen.update({name: pointers(world)})
    runs = release(world, "1.0.0")
    assert passed(runs)[:6] == ["gate", "pack-linux-x64", "pack-windows-x64", "publish", "install", "install"]
    logs = {job.id: job.log for job in runs}
    assert (seen["install"], seen["promote"], pointers(world)) == ({}, {}, {"alpha": "1.0.0"})
    assert all("verified by cosign" in job.log for job in runs if job.id == "install")
    assert "published v1.0.0" in logs["after-publish-tell"]
    assert "1.0.0 is on alpha" in logs["after-promote-tell"]
    assert "RUNNER_TEMP=" in logs["pack-linux-x64"]
    secrets = (TOKEN, CHANNELS_TOKEN, "PRIVATE KEY", "ACTIONS_ID_TOKEN", *world.sigstore.tokens)
    assert not [secret for secret in secrets for job in runs if secret in job.log]
    assert world.github.latest is None

    weekly = runner.run("promote.yml", MAIN, event="schedule", schedule=WEEKLY)
    assert passed(weekly) == ["choose", "promote", "after-promote-tell"]
    assert (weekly[1].environment, pointers(world)["beta"]) == ("channels", "1.0.0")
    assert passed(runner.run("promote.yml", MAIN, event="schedule", schedule=WEEKLY)) == ["choose"]

    by_hand = runner.run(
        "promote.yml", MAIN, event="workflow_dispatch", inputs={"version": "", "to": "latest"}
    )
    assert passed(by_hand) == ["choose", "promote", "after-promote-tell"]
    assert (by_hand[1].environment, world.github.latest.tag_name) == ("production", "v1.0.0")

    job = runner.identity(WORKFLOW, "refs/tags/v1.1.0", tag(world, "1.1.0"))
    world.project.build(env=job)
    env = job | world.github.env | runner.secrets["channels"]
    world.project.relkit("publish", "--channel", "alpha", env=env).exits(0)
    assert pointers(world)["alpha"] == "1.1.0"
    reason = '"; touch ran; echo "$(touch ran)'
    inputs = {"channel": "alpha", "to": "", "reason": reason}
    reverted = runner.run("revert.yml", MAIN, event="workflow_dispatch", inputs=inputs)
    assert (passed(reverted), reverted[0].environment) == (["revert"], "production")
    assert set(pointers(world).values()) == {"1.0.0"}
    assert json.dumps(reason).encode() in file_in(world.tap, "hello/channels.json")


def test_a_private_repository_releases_from_a_branch(hosted):
    world = hosted(private=True, ci={"branch": "main"})
    jobs = ["status", "gate", "pack-linux-x64", "publish", "install", "promote"]
    assert passed(world.runner.run("release.yml", MAIN)) == jobs
    assert (world.github.tags, world.github.latest.tag_name) == ({"v1.0.0": world.project.commit}, "v1.0.0")
    assert not world.sigstore.requests
    commit(world.project.root, {"notes.txt": "no new version"})
    assert passed(world.runner.run("release.yml", MAIN)) == ["status"]


def test_no_channel_moves_when_an_installer_fails(hosted):
    world = hosted(channels=True)
    world.github.watch = lambda request: Response(404) if "/releases/download/" in request.path else None
    assert failure(release(world, "1.0.0")) == ("install", "Install with sh")
    assert (pointers(world), world.github.latest) == ({}, None)
    uploaded_again = {path.name for path in (world.runner.artifacts / "release").iterdir()}
    assert uploaded_again == {"SHA256SUMS", "install.sh"}


def test_a_pack_that_another_job_replaced_is_not_sealed(hosted):
    world = hosted(
        files={"config/.hidden": "shipped"},
        build={"targets": ["linux-x64"], "include": ["config"]},
        **{"target.linux-x64": {"runner": "self-hosted"}},
    )

    def replace_the_pack(job):
        if job == "publish":
            pack = world.runner.artifacts / "pack-linux-x64"
            shipped, record = pack / "files/config/.hidden", pack / "relkit-pack.json"
            old = sha256(shipped)
            shipped.write_text("planted")
            record.write_text(record.read_text().replace(old, sha256(shipped)))

    world.runner.before_job = replace_the_pack
    runs = release(world, "1.0.0")
    assert failure(runs) == ("publish", "Seal")
    assert "is not the pack that was expected" in runs[-1].log
    assert {request.path for request in world.sigstore.requests} <= {"/token"}, "something was signed"


@pytest.mark.parametrize("with_sums", [False, True])
def test_an_installer_that_another_job_replaced_is_not_run(hosted, with_sums):
    world = hosted()

    def replace_the_installer(job):
        if job == "install":
            folder = world.runner.artifacts / "release"
            installer, sums = folder / "install.sh", folder / "SHA256SUMS"
            old = sha256(installer)
            installer.write_text("exit 0")
            if with_sums:
                sums.write_text(sums.read_text().replace(old, sha256(installer)))

    world.runner.before_job = replace_the_installer
    assert failure(release(world, "1.0.0")) == ("install", "Check that the installers are the published ones")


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
    unpinned = {".github/workflows/ci.yml": "jobs: {a: {steps: [{uses: actions/checkout@v4}]}}"}
    assert failure(pull_request(unpinned))[1] == "Check the pins"
    edited = {WORKFLOW: (root / WORKFLOW).read_text().replace("needs: gate", "")}
    assert failure(pull_request(edited))[1] == "Check that the workflows are the config's"
    assert failure(world.runner.run("gate.yml", MAIN, event="schedule"))[1] == "Audit the dependencies"


def test_a_dependency_of_relkit_with_no_hash_stops_the_job(hosted, source):
    world = hosted(ci={"relkit-source": source.unhashed})
    runs = world.runner.run("gate.yml", MAIN, event="schedule")
    assert failure(runs) == ("gate", "Install relkit")
    assert "--require-hashes" in runs[0].log
