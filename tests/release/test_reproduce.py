import shutil
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from relkit.model.manifest import EmbeddedTrust
from relkit.provenance.keys import write_key_pair
from relkit.release import assemble, headers, pack, signers
from relkit.release.plan import Job
from tests.support.binaries import elf
from tests.support.code_signing import PASSWORD, signing_project
from tests.support.commands import relkit
from tests.support.projects import make_project, one_target
from tests.support.repositories import commit, git, write_files
from tests.support.sigstore import Sigstore

WRITE_PROGRAM = "./build.sh out/{target}/hello{exe} "


def reproduce(project, *arguments, code, env=None):
    """Return the status and the detail of each result, by subject."""
    report = project.relkit("reproduce", "release", "--format", "json", *arguments, env=env).exits(code).json
    return {result["subject"]: (result["status"], result["detail"]) for result in report["results"]}


def statuses(results):
    return {status for status, _ in results.values()}


def test_every_file_is_compared_with_the_signed_commit_not_the_work_tree(tmp_path):
    project = make_project(tmp_path, release={"checksums": ["sums.txt"]})
    names = {path.name for path in project.build().iterdir()} - {"SHA256SUMS.sig", "provenance.sigstore.json"}
    commit(project.root, {"build.sh": "#!/bin/sh\nexit 1\n"})
    results = reproduce(project, code=0)
    assert statuses(results) == {"pass"} and names < results.keys()
    assert "running the project's own build" in project.relkit("reproduce", "release", "-q").exits(0).stderr


@pytest.mark.parametrize("archive_format", ["tar.gz", "tar.xz", "zip"])
def test_a_build_that_embeds_the_time_fails_and_the_member_is_named(tmp_path, archive_format):
    command = ["sh", "-c", WRITE_PROGRAM + "$(date +%s%N)"]
    project = one_target(tmp_path, command=command, include=["build.sh"], format=archive_format)
    project.build()
    assert reproduce(project, code=1)[f"hello-linux-x64.{archive_format}"] == ("fail", "differs in hello")


def test_a_file_that_the_commit_does_not_build_fails(tmp_path):
    command = ["sh", "-c", WRITE_PROGRAM + "x && touch out/a.txt"]
    project = one_target(tmp_path, command=command, include=["out/*.txt"], assets=["out/*.txt"])
    write_files(project.root, {"out/planted.txt": "x"})
    project.build()
    results = reproduce(project, code=1)
    assert results["planted.txt"] == ("fail", "is only in the release")
    assert results["hello-linux-x64.tar.gz"] == ("fail", "differs in out/planted.txt (only in the release)")


def test_installers_that_trust_a_key_which_the_commit_does_not_fail(tmp_path, monkeypatch):
    project = one_target(tmp_path)
    write_key_pair(tmp_path / "other.key", tmp_path / "other.pub")
    pem_texts = (project.public_key.read_text(), (tmp_path / "other.pub").read_text())
    with monkeypatch.context() as patch:
        patch.setattr(signers, "configured_trust", lambda plan: EmbeddedTrust(keys=pem_texts))
        project.build()
    assert reproduce(project, code=1)["install.sh"][0] == "fail"


@pytest.fixture
def watched(tmp_path):
    """A release whose build writes its environment to a file, which is then taken away."""
    log = tmp_path / "env"
    project = one_target(tmp_path, command=["sh", "-c", WRITE_PROGRAM + f'x && env >"{log}"'])
    project.build()
    log.unlink()
    return project, log


def test_nothing_is_built_unless_the_release_verifies(watched):
    project, log = watched
    (project.release / "hello-linux-x64.tar.gz").write_bytes(b"other")
    assert "fail" in statuses(reproduce(project, code=1))
    assert not log.exists()


def test_the_build_gets_no_secret(watched):
    project, log = watched
    names = ("RELKIT_KEY", "GH_TOKEN", "RELKIT_CHANNELS_TOKEN", "AWS_SECRET_ACCESS_KEY", "NPM_TOKEN")
    reproduce(project, code=0, env=dict.fromkeys(names, "do not tell") | {"GOFLAGS": "-mod=mod"})
    assert "do not tell" not in log.read_text() and "GOFLAGS=-mod=mod" in log.read_text()


def test_a_clone_that_lacks_the_commit_cannot_check(watched, tmp_path):
    project, log = watched
    shutil.rmtree(project.root / ".git")
    commit(project.root, {"other": ""})
    assert "git fetch" in project.relkit("reproduce", "release").exits(3).stdout
    assert not log.exists()


def test_a_release_of_another_commit_than_its_tag_fails(watched):
    project, log = watched
    git(project.root, "tag", "--force", "v1.0.0", commit(project.root))
    assert reproduce(project, code=1)["v1.0.0"][0] == "fail"
    assert not log.exists()


def test_a_published_release_is_downloaded_and_a_shallow_clone_will_do(watched, tmp_path):
    project, _ = watched
    git(tmp_path, "clone", "--quiet", "--depth=1", project.root.as_uri(), "shallow")
    handler = partial(SimpleHTTPRequestHandler, directory=project.release)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        outcome = relkit("reproduce", f"http://127.0.0.1:{server.server_port}", cwd=tmp_path / "shallow")
        server.shutdown()
    assert "SHA256SUMS" in outcome.exits(0).stdout


def test_a_further_file_for_the_one_target_that_is_built_fails(tmp_path, monkeypatch):
    project = make_project(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(Job, "formats", ("tar.gz", "zip"))
        project.build()
    results = reproduce(project, "--target", "linux-x64", code=1)
    assert results["hello-linux-x64.zip"] == ("fail", "is only in the release")


def test_a_dirty_release_cannot_be_checked(tmp_path):
    project = one_target(tmp_path)
    write_files(project.root, {"stray": ""})
    project.build()
    assert reproduce(project, code=3)[project.commit][0] == "unchecked"


def test_a_target_that_cannot_be_built_here_is_unchecked_and_can_be_left_out(tmp_path):
    command = ["sh", "-c", '[ {target} != "$LACKING" ] && ' + WRITE_PROGRAM + "x"]
    project = make_project(tmp_path, build={"command": command})
    project.build()
    env = {"LACKING": "macos-arm64"}
    results = reproduce(project, code=3, env=env)
    assert (results["macos-arm64"][0], results["hello-linux-x64.tar.gz"][0]) == ("unchecked", "pass")
    assert "hello-macos-arm64.tar.gz" not in results
    text = project.relkit("reproduce", "release", "--target", "linux-x64", env=env).exits(0).stdout
    assert "need other targets' builds" in text


def test_another_version_of_relkit_is_named_and_is_no_pass(tmp_path, monkeypatch):
    project = one_target(tmp_path)
    with monkeypatch.context() as patch:
        patch.setattr(assemble, "installed_version", lambda name: "0.0.1")
        project.build()
    results = reproduce(project, code=3)
    assert results["relkit"][0] == "warn" and "made with 0.0.1" in results["relkit"][1]
    assert (results["release.json"][0], results["hello-linux-x64.tar.gz"][0]) == ("unchecked", "pass")


def test_another_version_of_relkit_explains_a_mode_but_not_a_members_content(tmp_path, monkeypatch):
    project = one_target(tmp_path, command=["sh", "-c", WRITE_PROGRAM + '"$WORD"'], include=["build.sh"])
    with monkeypatch.context() as patch:
        patch.setattr(assemble, "installed_version", lambda name: "0.0.1")
        patch.setattr(
            pack, "_mode", lambda file, header, checkout: "755" if file.role == "binaries" else "644"
        )
        project.build()
    assert "build.sh (its mode)" in reproduce(project, code=3)["hello-linux-x64.tar.gz"][1]
    assert reproduce(project, code=1, env={"WORD": "other"})["hello-linux-x64.tar.gz"][0] == "fail"


def test_another_compiler_is_named(tmp_path, monkeypatch):
    project = one_target(tmp_path, {"hello": elf("x64")}, command=["true"], binaries=["hello"])
    with monkeypatch.context() as patch:
        patch.setattr(headers, "_commented_compiler", lambda comment: "GCC: 1.0")
        project.build()
    status, detail = reproduce(project, code=1)["linux-x64"]
    assert status == "warn" and "built by GCC: 1.0" in detail


def test_a_code_signature_is_set_aside_but_nothing_else_is(tmp_path):
    project = signing_project(tmp_path, build={"before": [["sh", "-c", 'printf "$MORE" >>app/hello.exe']]})
    project.build(env=PASSWORD)
    results = reproduce(project, code=0)
    assert "code signatures" in results["hello-windows-x64.zip"][1] and results["SHA256SUMS"][0] == "pass"
    results = reproduce(project, code=1, env={"MORE": "x"})
    assert results["hello-windows-x64.zip"] == ("fail", "differs in hello.exe")


def test_a_project_below_the_top_with_a_submodule_reproduces(tmp_path):
    commit(tmp_path / "library", {"notice": "text"})
    project = one_target(tmp_path / "top", include=["library/notice"])
    shutil.rmtree(project.root / ".git")
    commit(tmp_path / "top", {".gitignore": "*.key\n"})
    env = {"GIT_ALLOW_PROTOCOL": "file"}
    git(project.root, "-c", "protocol.file.allow=always", "submodule", "add", tmp_path / "library")
    commit(tmp_path / "top", tag="v1.0.0")
    project.build()
    assert statuses(reproduce(project, code=0, env=env)) == {"pass"}


def test_one_file_is_no_release(watched):
    project, _ = watched
    assert "not a whole release" in project.relkit("reproduce", "release/install.sh").exits(2).stderr


def test_a_keyless_release_ships_sigstores_root_which_a_rebuild_does_not_vouch_for(tmp_path):
    project = make_project(tmp_path, trust={"keys": None, "workflow": ".github/workflows/release.yml"})
    with Sigstore(tmp_path / "sigstore") as sigstore:
        job = sigstore.job(ref="refs/tags/v1.0.0", commit=project.commit)
        project.relkit("build", env=job).exits(0)
    planned = project.relkit("plan", "--format", "json").json["files"]
    assert {file["name"] for file in planned} == {path.name for path in project.release.iterdir()}
    root = project.release / "trusted_root.json"
    assert root.read_text().count("\n") == 1
    shutil.copy(root, tmp_path / "root.json")
    project.relkit("verify", "release", "--offline", "--trusted-root", tmp_path / "root.json").exits(0)
    results = reproduce(project, code=0, env={"RELKIT_SIGSTORE_CONFIG": job["RELKIT_SIGSTORE_CONFIG"]})
    assert "SHA256SUMS" in results and "trusted_root.json" not in results
