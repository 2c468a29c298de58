import hashlib
import json
import shutil
from importlib.metadata import version

import pytest

from relkit.provenance.keys import PrivateKey, PublicKey, development_key_path, write_key_pair
from relkit.release.signers import Signers
from tests.support.binaries import elf
from tests.support.commands import relkit, run
from tests.support.needs import program
from tests.support.projects import make_project, one_target
from tests.support.repositories import commit, git, write_files

PROGRAM = "linux-x64/files/hello"


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def seal(project, *arguments):
    return project.relkit("seal", "--key", project.key, *arguments)


def edit_record(project, change, target="linux-x64"):
    path = project.packs / target / "relkit-pack.json"
    record = json.loads(path.read_text())
    change(record)
    path.write_text(json.dumps(record))


def plant(project, source, data=b"planted", role="assets"):
    """Put a file into the pack of linux-x64 and into its record, as a hostile build job could."""
    path = source if role == "include" else source.rpartition("/")[2]
    write_files(project.packs / "linux-x64" / ("assets" if role == "assets" else "files"), {path: data})
    file = {"role": role, "source": source, "path": path, "mode": "755", "size": len(data)}
    file["sha256"] = hashlib.sha256(data).hexdigest()
    edit_record(
        project,
        lambda record: record.update(files=[old for old in record["files"] if old["path"] != path] + [file]),
    )


@pytest.fixture
def project(tmp_path):
    made = make_project(tmp_path)
    made.relkit("pack").exits(0)
    return made


def test_stock_programs_accept_the_release(project):
    seal(project).exits(0)
    folder = project.release
    archives = [f"hello-{t}.tar.gz" for t in ("linux-x64", "linux-arm64", "macos-arm64")] + [
        "hello-windows-x64.zip"
    ]
    summed = [
        *archives,
        "hello.cdx.json",
        "release.json",
        "install.sh",
        "install.ps1",
        "hello.rb",
        "hello.json",
    ]
    assert set(snapshot(folder)) == {*summed, "SHA256SUMS", "SHA256SUMS.sig", "provenance.sigstore.json"}
    checked = run(program("sha256sum"), "--strict", "-c", "SHA256SUMS", cwd=folder).exits(0)
    assert sorted(checked.stdout.splitlines()) == sorted(f"{name}: OK" for name in summed)
    openssl = [
        program("openssl"),
        "dgst",
        "-sha256",
        "-verify",
        project.public_key,
        "-signature",
        "SHA256SUMS.sig",
    ]
    run(*openssl, "SHA256SUMS", cwd=folder).exits(0)
    cosign = [
        program("cosign"),
        "verify-blob-attestation",
        "--key",
        project.public_key,
        "--insecure-ignore-tlog",
    ]
    cosign += ["--bundle", "provenance.sigstore.json", "--type", "slsaprovenance1"]
    for name in ("SHA256SUMS", archives[0]):
        run(*cosign, name, cwd=folder).exits(0)
    assert run(*cosign, project.public_key, cwd=folder).code != 0


def test_the_manifest_describes_the_release(project):
    seal(project).exits(0)
    described = project.manifest
    expected = {"schema": 1, "name": "hello", "version": "1.0.0", "tag": "v1.0.0", "commit": project.commit}
    expected |= {
        "development": False,
        "dirty": False,
        "url": "https://github.com/acme/hello/releases/download/v1.0.0",
    }
    assert {key: described[key] for key in expected} == expected
    for asset in described["assets"]:
        data = (project.release / asset["name"]).read_bytes()
        assert (asset["size"], asset["sha256"]) == (len(data), hashlib.sha256(data).hexdigest())


def test_packs_from_several_machines_combine_by_copying_and_seal_runs_no_project_code(tmp_path):
    project = make_project(tmp_path)
    together = (project.build("--out", tmp_path / "together") / "SHA256SUMS").read_text()
    for target in ("linux-x64", "linux-arm64", "macos-arm64", "windows-x64"):
        git(tmp_path, "clone", "--quiet", project.root, target)
        relkit("pack", "--target", target, cwd=tmp_path / target).exits(0)
        shutil.copytree(tmp_path / target / "release.pack", project.packs, dirs_exist_ok=True)
    shutil.rmtree(project.root / "out")
    seal(project).exits(0)
    assert (project.release / "SHA256SUMS").read_text() == together
    assert not (project.root / "out").exists()


def replace_with_link(path):
    path.rename(path.parents[1] / ".moved")
    path.symlink_to(path.parents[1] / ".moved")


def pose_as_other_target(project):
    shutil.rmtree(project.packs / "linux-arm64")
    shutil.copytree(project.packs / "linux-x64", project.packs / "linux-arm64")
    edit_record(project, lambda record: record.update(target="linux-arm64"), "linux-arm64")


def edit_program(**fields):
    return lambda project: edit_record(project, lambda record: record["files"][0].update(fields))


BAD_PACKS = {
    "no pack for macos-arm64": lambda project: shutil.rmtree(project.packs / "macos-arm64"),
    "packed for version 0.9.0, not 1.0.0": lambda p: p.relkit(
        "pack", "--target", "linux-x64", "--version", "0.9.0"
    ),
    "packed for commit": lambda project: edit_record(project, lambda record: record.update(commit="0" * 40)),
    "packed for project other": lambda project: edit_record(
        project, lambda record: record.update(name="other")
    ),
    "is a link or a device": lambda project: replace_with_link(project.packs / PROGRAM),
    "is a link or a file": lambda project: replace_with_link(project.packs / "linux-x64"),
    "has changed since it was packed": lambda project: (project.packs / PROGRAM).write_bytes(b"other"),
    "files/hello is missing": lambda project: (project.packs / PROGRAM).unlink(),
    "not in its pack's record": lambda project: (project.packs / "linux-x64/extra").touch(),
    "relkit-pack.json is not valid JSON": lambda p: (p.packs / "linux-x64/relkit-pack.json").write_text(""),
    "holds hello-setup.exe, which relkit.toml does not ask for": lambda project: plant(
        project, "hello-setup.exe"
    ),
    "holds sudo, which": lambda project: plant(project, "out/linux-x64/sudo", b"#!/bin/sh\n", "binaries"),
    "holds .profile, which": lambda project: plant(project, ".profile", role="include"),
    "holds $(reboot), which": edit_program(path="$(reboot)"),
    "holds ../../relkit.key, which": edit_program(path="../../relkit.key"),
    "linux-arm64 holds hello, which": pose_as_other_target,
    "files[0].mode": edit_program(mode="4755"),
    "the program hello with mode 644": edit_program(mode="644"),
    "holds no file for out/linux-x64/hello": lambda p: edit_record(p, lambda record: record.update(files=[])),
    "would both take the name hello": lambda p: edit_record(p, lambda r: r["files"].append(r["files"][0])),
    "built for linux-arm64": lambda project: plant(project, "out/linux-x64/hello", elf("arm64"), "binaries"),
    "a web page": lambda project: plant(project, "out/linux-x64/hello", b"<html>404</html>", "binaries"),
    "hello has changed": lambda p: (p.packs / PROGRAM).write_bytes((p.packs / PROGRAM).read_bytes().upper()),
}


@pytest.mark.parametrize("cause", BAD_PACKS)
def test_a_bad_pack_is_refused_and_the_old_release_stays(project, cause):
    seal(project).exits(0)
    before = snapshot(project.release)
    BAD_PACKS[cause](project)
    assert cause in seal(project).exits(1).stderr
    assert snapshot(project.release) == before
    assert not list(project.root.glob(".relkit-*"))


@pytest.mark.parametrize(
    "name", ["install.sh", "Release.JSON", "SHA256SUMS.sig", "hello-macos-arm64.tar.gz", "A.whl"]
)
def test_a_clashing_name_among_the_packs_is_refused(tmp_path, name):
    project = make_project(tmp_path, files={"dist/a.whl": "wheel"}, build={"assets": ["dist/*"]})
    project.relkit("pack").exits(0)
    plant(project, f"dist/{name}")
    assert "clash" in seal(project).exits(1).stderr


def test_an_asset_that_several_machines_made_is_shipped_once_if_it_is_the_same(tmp_path):
    project = make_project(
        tmp_path, build={"targets": ["linux-x64", "macos-arm64"], "assets": ["dist/*.whl"]}
    )

    def pack(target, files):
        write_files(project.root, files)
        project.relkit("pack", "--target", target).exits(0)

    pack("linux-x64", {})
    pack("macos-arm64", {})
    assert "no pack holds a file for dist/*.whl" in seal(project).exits(1).stderr
    pack("linux-x64", {"dist/grüße 1.whl": "one"})
    pack("macos-arm64", {"dist/grüße 1.whl": "two"})
    assert "clash" in seal(project).exits(1).stderr
    pack("linux-x64", {})
    seal(project).exits(0)
    assert (
        "grüße 1.whl: OK"
        in run(program("sha256sum"), "-c", "SHA256SUMS", cwd=project.release).exits(0).stdout
    )


def test_a_project_with_no_targets_builds_once_and_gets_no_installers(tmp_path):
    build = {"targets": None, "binaries": None, "assets": ["out/*.whl"]}
    project = make_project(
        tmp_path, build=build | {"command": ["./build.sh", "out/hello-{version}.whl", "wheel"]}
    )
    signed = {"SHA256SUMS", "SHA256SUMS.sig", "provenance.sigstore.json"}
    assert set(snapshot(project.build())) == {"hello-1.0.0.whl", "hello.cdx.json", "release.json", *signed}


def test_a_key_that_trust_does_not_list_is_refused_before_the_build(tmp_path):
    project = make_project(tmp_path)
    other = write_key_pair(tmp_path / "other.key", tmp_path / "other.pub")
    outcome = project.relkit("build", "--key", project.key, "--key", tmp_path / "other.key").exits(2)
    assert f"does not list the signing key {other.id}" in outcome.stderr
    assert not (project.root / "out").exists()


def test_nothing_falls_back_to_the_development_key(project, tmp_path):
    assert "none to sign with" in project.relkit("seal", env={"RELKIT_KEY": ""}).exits(2).stderr
    untrusting = make_project(tmp_path / "other", trust=None)
    assert "it lists none" in untrusting.relkit("build", "--key", untrusting.key).exits(2).stderr
    assert "cannot go with --key" in seal(project, "--dev").exits(2).stderr
    assert not development_key_path().exists()


def test_keyless_never_falls_back_to_a_key(tmp_path):
    project = make_project(tmp_path, trust={"workflow": ".github/workflows/release.yml"})
    outcome = project.relkit("build", "--key", project.key)
    assert outcome.code != 0 and "id-token: write" in outcome.stderr
    assert not project.release.exists()


def test_with_no_trust_the_development_key_signs_and_only_dev_accepts_it(tmp_path):
    project = make_project(tmp_path, trust=None)
    assert "no [trust], so this is a development build" in project.relkit("build").exits(0).stderr
    assert project.manifest["development"] is True
    assert development_key_path().stat().st_mode & 0o777 == 0o600
    project.relkit("verify", "release", "--dev").exits(0)
    project.relkit("verify", "release").exits(2)
    project.relkit("verify", "release", "--key", project.public_key).exits(1)


def test_only_a_trial_build_may_leave_targets_out(tmp_path):
    project = make_project(tmp_path)
    assert "--target needs --dev" in seal(project, "--target", "linux-x64").exits(2).stderr
    project.relkit("build", "--dev", "--target", "linux-x64").exits(0)
    assert [asset["target"] for asset in project.manifest["assets"]] == ["linux-x64"]


def test_the_development_key_cannot_be_made_a_trusted_one(project):
    project.relkit("seal", "--dev").exits(0)
    project.public_key.write_bytes(PrivateKey.read(development_key_path()).public.pem)
    assert (
        "lists the development key" in project.relkit("seal", "--key", development_key_path()).exits(2).stderr
    )


def test_each_further_key_signs_a_file_of_its_own(tmp_path):
    project = make_project(tmp_path, trust={"keys": ["relkit.pub", "new.pub"]})
    new = write_key_pair(tmp_path / "new.key", project.root / "new.pub")
    both = project.key.read_text() + (tmp_path / "new.key").read_text()
    project.relkit("build", env={"RELKIT_KEY": both}).exits(0)
    files = snapshot(project.release)
    assert PublicKey.read(project.public_key).signed(files["SHA256SUMS"], files["SHA256SUMS.sig"])
    assert new.signed(files["SHA256SUMS"], files[f"SHA256SUMS.{new.id}.sig"])
    project.build()
    assert f"SHA256SUMS.{new.id}.sig" not in snapshot(project.release)


def test_seal_verifies_what_it_signed(project, monkeypatch):
    genuine = PrivateKey.sign
    monkeypatch.setattr(PrivateKey, "sign", lambda key, data: genuine(key, data + b"!"))
    assert "does not verify" in seal(project).exits(1).stderr
    assert not project.release.exists()


@pytest.mark.parametrize("name", ["notes.txt", "install.sh", "folder/notes.txt"])
def test_an_output_folder_with_files_that_relkit_did_not_write_is_left_alone(project, name):
    seal(project).exits(0)
    write_files(project.release, {name: "mine"})
    assert name.split("/")[0] in seal(project).exits(2).stderr
    assert (project.release / name).read_text() == "mine"


def test_another_tools_release_folder_is_left_alone(project):
    write_files(project.release, {"a.zip": "", "SHA256SUMS": f"{hashlib.sha256().hexdigest()}  a.zip\n"})
    assert "did not write" in seal(project).exits(2).stderr
    assert "holds the project itself" in seal(project, "--out", ".").exits(2).stderr
    assert set(snapshot(project.release)) == {"a.zip", "SHA256SUMS"}


def test_a_new_release_leaves_nothing_of_the_old(tmp_path):
    project = make_project(tmp_path, build={"archive": "{name}-{version}-{target}"})
    project.build()
    commit(project.root, tag="v1.1.0")
    assert {name.split("-")[1] for name in snapshot(project.build()) if name.startswith("hello-")} == {
        "1.1.0"
    }


def test_a_change_to_a_tracked_file_on_any_machine_makes_the_release_dirty(project):
    write_files(project.root, {".gitignore": "changed"})
    project.relkit("pack", "--target", "linux-x64").exits(0)
    git(project.root, "checkout", ".gitignore")
    said = seal(project).exits(0).stderr
    assert "dirty" in said and "where linux-x64 was packed" in said
    assert project.manifest["dirty"] is True


@pytest.mark.parametrize(
    ("source", "data", "cause"),
    [
        ("docs/.env", b"TOKEN=abc", "holds credentials"),
        ("docs/big", b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        ("docs/../../escape", b"", "does not ask for"),
        ("docs/.git/config", b"", "does not ask for"),
        ("docs/GUIDE", b"", "would both take the name"),
        ("docs/a\\b", b"", "would not unpack"),
    ],
)
def test_seal_judges_the_staged_files_itself(tmp_path, source, data, cause):
    project = one_target(tmp_path, {"docs/guide": "text"}, include=["docs"])
    project.relkit("pack").exits(0)
    plant(project, source, data, "include")
    assert cause in seal(project).exits(1).stderr


def test_a_pack_from_a_later_relkit_asks_for_an_upgrade(project):
    edit_record(project, lambda record: record.update(schema=3))
    assert "upgrade relkit" in seal(project).exits(3).stderr


def test_expect_binds_each_pack_to_the_job_that_made_it(tmp_path):
    project = make_project(tmp_path, build={"targets": ["linux-x64", "macos-arm64"]})
    expect = []
    for target in ("linux-x64", "aarch64-apple-darwin"):
        printed = project.relkit("pack", "--target", target, env={"GITHUB_OUTPUT": tmp_path / target}).stdout
        digest = (tmp_path / target).read_text().strip().removeprefix("digest=")
        assert printed.endswith(f"={digest}\n")
        expect += ["--expect", f"{target}={digest}"]
    seal(project, *expect).exits(0)

    assert "missing for macos-arm64" in seal(project, *expect[:2]).exits(2).stderr
    for bad in ("linux-x64=", "linux-x64", "", f"linux-x86={digest}", f"linux-x64={digest}"):
        seal(project, *expect, "--expect", bad).exits(2)
    seal(project, "--expect", "linux-x64=", "--expect", "macos-arm64=").exits(2)

    plant(project, "out/linux-x64/hello", b"#!/bin/sh\necho replaced\n", "binaries")
    assert "linux-x64 is not the pack that was expected" in seal(project, *expect).exits(1).stderr
    seal(project).exits(0)


def test_the_manifest_names_each_kind_and_the_tools(tmp_path):
    project = one_target(tmp_path, assets=["build.sh"])
    project.build()
    assert [asset["kind"] for asset in project.manifest["assets"]] == ["file", "archive"]
    assert project.manifest["tools"] == {"relkit": version("relkit"), "zlib-ng": version("zlib-ng")}


def test_the_manifest_does_not_grow_with_the_included_files(tmp_path):
    project = one_target(tmp_path, include=["out/data"])
    write_files(project.root / "out/data", {f"{index}.txt": "" for index in range(1001)})
    assert (project.build() / "release.json").stat().st_size < 2000
    assert project.manifest["assets"][0]["contents"]["other_count"] == 1001
    assert len(project.archived()) == 1002


@pytest.mark.parametrize(("limit", "value"), [("MOST_FILES", 8), ("MANIFEST_LIMIT", 1000)])
def test_a_limit_is_met_before_anything_is_signed(project, monkeypatch, limit, value):
    monkeypatch.setattr(f"relkit.release.assemble.{limit}", value)
    monkeypatch.setattr(Signers, "signature_files", lambda *_: pytest.fail("signed"))
    assert "than the limit of" in seal(project).exits(2).stderr


def test_desktop_litter_in_the_release_is_passed_over(project):
    seal(project).exits(0)
    write_files(project.release, {".DS_Store": "", "Thumbs.db": "", "._install.sh": ""})
    assert ".DS_Store" not in snapshot(project.build())
    write_files(project.release, {"._folder/notes.txt": "mine"})
    assert "._folder" in seal(project).exits(2).stderr


def test_a_file_that_is_put_into_the_release_during_seal_is_kept(project, monkeypatch):
    seal(project).exits(0)
    genuine = Signers.signature_files

    def sign_slowly(*arguments):
        write_files(project.release, {"notes.txt": "mine"})
        return genuine(*arguments)

    monkeypatch.setattr(Signers, "signature_files", sign_slowly)
    assert "notes.txt" in seal(project).exits(0).stderr
    assert (project.release / "notes.txt").read_text() == "mine"
