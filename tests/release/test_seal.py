import hashlib
import json
import shutil

import pytest

from relkit.provenance.keys import PrivateKey, PublicKey, development_key_path, write_key_pair
from tests.support.commands import relkit, run
from tests.support.needs import program
from tests.support.projects import make_project
from tests.support.repositories import commit, git, write_files

ARCHIVE = "linux-x64/hello-linux-x64.tar.gz"


def snapshot(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def manifest(project):
    return json.loads((project.release / "release.json").read_text())


def seal(project, *arguments):
    return project.relkit("seal", "--key", project.key, *arguments)


def edit_record(project, change, target="linux-x64"):
    path = project.packs / target / "relkit-pack.json"
    record = json.loads(path.read_text())
    change(record)
    path.write_text(json.dumps(record))


def plant(project, name, data=b"planted", target="linux-x64", **fields):
    (project.packs / target / name).write_bytes(data)
    asset = {"name": name, "size": len(data), "sha256": hashlib.sha256(data).hexdigest(), **fields}
    edit_record(project, lambda record: record["assets"].append(asset), target)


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
    described = manifest(project)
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


def edit_archive(**fields):
    return lambda project: edit_record(project, lambda record: record["assets"][0].update(fields))


BAD_PACKS = {
    "no pack for macos-arm64": lambda project: shutil.rmtree(project.packs / "macos-arm64"),
    "packed for version 0.9.0, not 1.0.0": lambda p: p.relkit(
        "pack", "--target", "linux-x64", "--version", "0.9.0"
    ),
    "packed for commit": lambda project: edit_record(project, lambda record: record.update(commit="0" * 40)),
    "packed for project other": lambda project: edit_record(
        project, lambda record: record.update(name="other")
    ),
    "is a link or a folder": lambda project: replace_with_link(project.packs / ARCHIVE),
    "is a link or a file": lambda project: replace_with_link(project.packs / "linux-x64"),
    "has changed since it was packed": lambda project: (project.packs / ARCHIVE).write_bytes(b"other"),
    "tar.gz is missing": lambda project: (project.packs / ARCHIVE).unlink(),
    "not in its pack's record": lambda project: (project.packs / "linux-x64/extra").touch(),
    "relkit-pack.json is not valid JSON": lambda p: (p.packs / "linux-x64/relkit-pack.json").write_text(""),
    "holds hello-setup.exe, which relkit.toml does not ask for": lambda project: plant(
        project, "hello-setup.exe"
    ),
    "holds sudo, which": edit_archive(contents={"format": "tar.gz", "binaries": ["hello", "sudo"]}),
    "binaries[0]": edit_archive(contents={"format": "tar.gz", "binaries": ["$(reboot)"]}),
    "not a plain file name": edit_archive(name="../../relkit.key"),
    "linux-x64 does not hold the archive": edit_archive(arch="arm64"),
    "linux-arm64 does not hold the archive": pose_as_other_target,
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
    plant(project, name)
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
    assert manifest(project)["development"] is True
    assert development_key_path().stat().st_mode & 0o777 == 0o600
    project.relkit("verify", "release", "--dev").exits(0)
    project.relkit("verify", "release").exits(2)
    project.relkit("verify", "release", "--key", project.public_key).exits(1)


def test_only_a_trial_build_may_leave_targets_out(tmp_path):
    project = make_project(tmp_path)
    assert "--target needs --dev" in seal(project, "--target", "linux-x64").exits(2).stderr
    project.relkit("build", "--dev", "--target", "linux-x64").exits(0)
    assert [asset["target"] for asset in manifest(project)["assets"]] == ["linux-x64"]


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
    assert manifest(project)["dirty"] is True
