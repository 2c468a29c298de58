import json
import os
from base64 import b64decode, b64encode

import pytest

from relkit.config.load import load_workspace
from relkit.model.checksums import parse_sums
from relkit.model.manifest import Manifest
from relkit.provenance.key_bundle import attest_with_key
from relkit.provenance.keys import PrivateKey, development_key_path, write_key_pair
from relkit.provenance.statement import signed_bytes
from relkit.system.errors import CheckError
from relkit.verify import run as run_module
from relkit.verify.trust import project_trust
from tests.support.commands import RELKIT, relkit, run
from tests.support.projects import make_project
from tests.support.verifying import FILES, copy_of, folder_of, rewrite_sums, sha256, sums_of, swap, verify

ARCHIVE, OTHER = "hello-linux-x64.tar.gz", "hello-linux-arm64.tar.gz"
BUNDLE = "provenance.sigstore.json"
BESIDE = ("SHA256SUMS", "SHA256SUMS.sig", BUNDLE)


@pytest.fixture
def release(signed, tmp_path):
    return copy_of(signed.release, tmp_path / "a release é")


@pytest.fixture(params=["by flag", "by project"])
def check(request, signed):
    def check(*arguments, exits):
        if request.param == "by flag":
            return verify(*arguments, "--key", signed.public_key, exits=exits)
        return verify(*arguments, cwd=signed.root, exits=exits)

    return check


def test_a_whole_release_passes_and_says_what_it_is(check, release, signed):
    found = check(release, "--version", "v1.0", exits=0)
    assert found.checks_passed == {"checksum", "signature", "provenance", "version"}
    assert set(found.details("pass", "checksum")) == {path.name for path in release.iterdir()} - set(BESIDE)
    assert found.facts["release"]["commit"] == signed.commit
    assert str(signed.root) in found.facts["trust"]["from"]
    assert "--source" in found.not_asked


def test_a_changed_file_fails(check, release):
    (release / ARCHIVE).write_bytes(b"other")
    found = check(release, exits=1).says("fail", ARCHIVE, "was changed", sha256(b"other"))
    assert set(found.details("fail")) == {ARCHIVE}
    assert "release" not in found.facts
    check(release / ARCHIVE, exits=1).says("fail", ARCHIVE, "was changed")
    # Here the sums alone stand between the signature and the file.
    assert set(check(release, "--signature-only", exits=1).details("fail", "checksum")) == {ARCHIVE}


@pytest.mark.parametrize("name", [ARCHIVE, "release.json", *BESIDE])
def test_a_missing_file_fails(check, release, name):
    (release / name).unlink()
    check(release, exits=1).says("fail", name, "missing")


@pytest.mark.parametrize("name", BESIDE[1:])
def test_one_file_needs_its_signature_and_bundle(check, release, name, tmp_path):
    folder = copy_of(release, tmp_path / "few", ARCHIVE, *set(BESIDE) - {name})
    check(folder / ARCHIVE, exits=1).says("fail", name, "missing")


def test_a_key_alone_does_not_tell_the_project(signed, release, tmp_path):
    folder = copy_of(release, tmp_path / "few", ARCHIVE, *BESIDE)
    asked = (folder / ARCHIVE, "--signature-only")
    verify(*asked, cwd=signed.root, exits=3).says("unchecked", "hello", "release.json")
    verify(*asked, "--key", signed.public_key, exits=0)
    copy_of(release, folder, "release.json")
    verify(*asked, cwd=signed.root, exits=0)


def test_a_signed_statement_that_is_malformed_fails(check, signed, release):
    bundle = json.loads((release / BUNDLE).read_bytes())
    payload = b64decode(bundle["dsseEnvelope"]["payload"]).replace(signed.commit.encode(), b"HEAD")
    signature = b64encode(PrivateKey.read(signed.key).sign(signed_bytes(payload))).decode()
    bundle["dsseEnvelope"] |= {"payload": b64encode(payload).decode(), "signatures": [{"sig": signature}]}
    (release / BUNDLE).write_text(json.dumps(bundle))
    (release / "SHA256SUMS").unlink()
    check(release / ARCHIVE, exits=1).says("fail", ARCHIVE, BUNDLE, "commit")


@pytest.mark.parametrize(
    "name",
    [
        "notes.txt",
        ".hidden",
        f"{ARCHIVE}.sig",
        "x.sigstore.json",
        f"SHA256SUMS.{'0' * 16}.sig",
        "checksums.txt",
    ],
)
def test_an_extra_file_fails(check, release, name):
    (release / name).write_text("extra")
    check(release, exits=1).says("fail", name, "extra")
    check(release / name, exits=1).says("fail", name, "extra")


def test_a_renamed_file_fails(check, release):
    (release / ARCHIVE).rename(release / "new.tar.gz")
    check(release, exits=1).says("fail", "new.tar.gz", "renamed", ARCHIVE).says("fail", ARCHIVE, "missing")
    check(release / "new.tar.gz", exits=1).says("fail", "new.tar.gz", "renamed")


def test_rewritten_sums_fail(check, release):
    (release / ARCHIVE).write_bytes(b"other")
    rewrite_sums(release)
    for what in (release, release / ARCHIVE):
        check(what, exits=1).says("fail", "SHA256SUMS.sig", "rewritten").says("fail", "SHA256SUMS", "changed")


@pytest.mark.parametrize("kept", [[ARCHIVE, BUNDLE], [ARCHIVE, BUNDLE, "SHA256SUMS"]])
def test_a_release_cut_down_to_one_genuine_file_fails(check, release, tmp_path, kept):
    folder = copy_of(release, tmp_path / "cut", *kept)
    if "SHA256SUMS" in kept:
        rewrite_sums(folder)
    check(folder, exits=1).says("fail", OTHER, "missing")


def test_swapped_files_fail_without_their_sums(check, release, tmp_path):
    swap(release / ARCHIVE, release / OTHER)
    folder = copy_of(release, tmp_path / "few", ARCHIVE, BUNDLE)
    check(folder / ARCHIVE, exits=1).says("fail", ARCHIVE, "swapped", OTHER)


def test_another_key_fails(release, tmp_path):
    key = write_key_pair(tmp_path / "other.key", tmp_path / "other.pub")
    found = verify(release, "--key", tmp_path / "other.pub", "--version", "1.0.0", exits=1)
    found.says("fail", "SHA256SUMS.sig", key.id, "another key").says("fail", BUNDLE, key.id)
    assert found.checks_passed == {"checksum"}


def test_another_version_fails(check, release, tmp_path):
    check(release, "--version", "1.0.1", exits=1).says("fail", "1.0.1", "found 1.0.0")
    one = copy_of(release, tmp_path / "few", ARCHIVE, *BESIDE) / ARCHIVE
    check(one, "--version", "1.0.1", exits=1).says("fail", "1.0.1", "found 1.0.0")
    assert "other files" in check(one, "--version", "1.0.0", exits=0).not_asked


def test_a_version_that_nothing_signed_states_is_unchecked(check, release, tmp_path):
    one = copy_of(release, tmp_path / "few", ARCHIVE, *BESIDE) / ARCHIVE
    check(one, "--signature-only", "--version", "1.0.0", exits=3).says("unchecked", "1.0.0", "release.json")


@pytest.mark.parametrize(
    ("sums", "cause"),
    [
        ("", "empty"),
        ("\n \n", "empty"),
        *((f"{'0' * 64}  {name}\n", "outside") for name in ("../x", "/x", "C:x")),
    ],
)
def test_bad_sums_fail_even_if_signed(check, release, signed, sums, cause):
    (release / "SHA256SUMS").write_text(sums)
    (release / "SHA256SUMS.sig").write_bytes(PrivateKey.read(signed.key).sign(sums.encode()))
    for what in (release, release / ARCHIVE):
        check(what, exits=1).says("fail", "SHA256SUMS", cause)


@pytest.mark.parametrize("name", [ARCHIVE, "release.json", *BESIDE])
@pytest.mark.parametrize(
    "make",
    [os.mkdir, os.mkfifo, lambda path: path.write_bytes(b""), lambda path: path.symlink_to("gone")],
    ids=["folder", "pipe", "empty", "dead link"],
)
def test_what_cannot_be_read_fails_by_name(signed, release, name, make):
    (release / name).unlink()
    make(release / name)
    assert name in verify(release, "--key", signed.public_key, exits=1).details("fail")


@pytest.mark.parametrize("name", [ARCHIVE, "release.json", *BESIDE])
def test_a_link_in_a_release_fails(check, release, signed, name):
    (release / name).unlink()
    (release / name).symlink_to(signed.release / name)
    check(release, exits=1).says("fail", name, "link")


def test_an_empty_folder_is_no_pass(signed, tmp_path):
    verify(tmp_path, "--key", signed.public_key, exits=3).says("unchecked", str(tmp_path), "no file")
    verify(tmp_path, cwd=signed.root, exits=1).says("fail", "SHA256SUMS", "missing")


def test_all_files_named_by_a_shell_pass(check, release):
    assert ARCHIVE in check(*release.iterdir(), exits=0).details("pass")


def test_a_digest_passes_with_the_bundle(check, release):
    digest = f"sha256:{sha256((release / ARCHIVE).read_bytes())}"
    check(digest.upper(), "--bundle", release / BUNDLE, "--version", "1.0.0", exits=0).says("pass", digest)
    check(f"sha256:{'0' * 64}", "--bundle", release / BUNDLE, exits=1)
    check(digest, exits=1).says("fail", digest, "--bundle")


def test_a_sibling_project_with_the_same_key_fails(signed, tmp_path):
    sibling = make_project(
        tmp_path,
        project={"name": "sibling"},
        build={"targets": ["linux-x64"]},
        files={"relkit.pub": signed.public_key.read_bytes()},
    )
    sibling.relkit("build", "--key", signed.key).exits(0)
    verify(sibling.release, cwd=signed.root, exits=1).says(
        "fail", "sibling 1.0.0", "expected the project hello"
    )


def test_the_statement_is_the_same_for_the_same_input(signed):
    manifest = Manifest.parse((signed.release / "release.json").read_bytes())
    first, second = (
        b64decode(
            json.loads(attest_with_key(subjects, manifest, PrivateKey.generate()))["dsseEnvelope"]["payload"]
        )
        for subjects in ({"b": "1" * 64, "a": "2" * 64}, {"a": "2" * 64, "b": "1" * 64})
    )
    # Verifying across a rotation writes these bytes again, so they hold for every later relkit.
    assert (
        first
        == second
        == (
            '{"_type":"https://in-toto.io/Statement/v1","predicate":{"buildDefinition":{'
            '"buildType":"urn:relkit:buildtype:seal:v1","externalParameters":{"commit":"COMMIT",'
            '"development":false,"dirty":false,"name":"hello","repository":"https://github.com/acme/hello",'
            '"tag":"v1.0.0","version":"1.0.0"},"resolvedDependencies":[{"digest":{"gitCommit":"COMMIT"},'
            '"uri":"git+https://github.com/acme/hello"}]},"runDetails":{"builder":{'
            '"id":"urn:relkit:builder:key-holder"}}},"predicateType":"https://slsa.dev/provenance/v1",'
            '"subject":[{"digest":{"sha256":"' + "2" * 64 + '"},"name":"a"},'
            '{"digest":{"sha256":"' + "1" * 64 + '"},"name":"b"}]}'
        )
        .replace("COMMIT", signed.commit)
        .encode()
    )


def test_a_key_signed_release_never_imports_sigstore(signed):
    python, *module = RELKIT
    done = run(python, "-X", "importtime", *module, "verify", "release", cwd=signed.root).exits(0)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in done.stderr.splitlines()}
    assert "cryptography" in imported
    assert not imported & {"sigstore", "sigstore_models", "httpx", "rich", "yaml", "jinja2"}


def test_only_dev_accepts_a_development_build(signed, tmp_path):
    trial = tmp_path / "trial"
    signed.relkit("build", "--dev", "--out", trial).exits(0)
    verify(trial, "--dev", exits=0).says("pass", "SHA256SUMS.sig")
    verify(trial, "--dev", cwd=signed.root, exits=0)
    verify(trial, cwd=signed.root, exits=1).says("fail", "hello 1.0.0", "--dev")
    verify(signed.release, "--dev", exits=1).says("fail", "hello 1.0.0", "leave out --dev")

    exported = tmp_path / "development.pub"
    exported.write_bytes(PrivateKey.read(development_key_path()).public.pem)
    verify(trial, "--key", exported, exits=1).says("fail", "hello 1.0.0", "development build")
    one = copy_of(trial, tmp_path / "few", ARCHIVE, *BESIDE) / ARCHIVE
    verify(one, "--key", exported, exits=1).says("fail", "hello 1.0.0", "development build")

    development_key_path().write_bytes(PrivateKey.generate().pem())
    verify(trial, "--dev", exits=1).says("fail", "SHA256SUMS.sig", "another key")


def test_verify_never_makes_the_development_key(signed, home):
    assert "no development key" in relkit("verify", signed.release, "--dev").exits(2).stderr
    assert list(home.iterdir()) == []


def test_a_dirty_build_is_warned_of(tmp_path):
    project = make_project(tmp_path, build={"targets": ["linux-x64"]})
    (project.root / "build.sh").write_text((project.root / "build.sh").read_text() + "# changed\n")
    verify(project.build(), cwd=project.root, exits=0).says("warn", "hello 1.0.0", "changes")


@pytest.mark.parametrize(
    ("name", "limit"),
    [("SHA256SUMS", "16 MiB"), ("release.json", "16 MiB"), (BUNDLE, "32 MiB"), ("SHA256SUMS.sig", "16 KiB")],
)
def test_an_oversized_file_fails_with_its_limit(check, release, name, limit):
    os.truncate(release / name, 33 * 2**20)
    check(release / ARCHIVE, exits=1).says("fail", name, limit)


@pytest.mark.parametrize("limit", ["folder.MOST_ENTRIES", "sums.MOST_SUMS_FILES"])
def test_a_folder_has_limits(signed, tmp_path, monkeypatch, limit):
    monkeypatch.setattr(f"relkit.verify.targets.{limit}", 1)
    folder_of(tmp_path, {f"{name}_checksums.txt": f"{sha256(b'')}  tool" for name in "ab"})
    assert "limit of 1 " in relkit("verify", tmp_path, "--key", signed.public_key).exits(2).stderr


def test_a_manifest_that_cannot_be_read_fails_even_if_signed(check, release, signed):
    (release / "release.json").write_text('{"schema": "one"}')
    rewrite_sums(release)
    (release / "SHA256SUMS.sig").write_bytes(
        PrivateKey.read(signed.key).sign((release / "SHA256SUMS").read_bytes())
    )
    check(release, "--signature-only", exits=1).says("fail", "release.json", "schema")


def test_a_project_accepts_only_what_relkit_sealed(signed, tmp_path):
    sums = sums_of(FILES)
    folder_of(
        tmp_path, FILES | {"SHA256SUMS": sums, "SHA256SUMS.sig": PrivateKey.read(signed.key).sign(sums)}
    )
    verify(tmp_path, "--signature-only", "--key", signed.public_key, exits=0)
    verify(tmp_path, "--signature-only", cwd=signed.root, exits=1).says("fail", "SHA256SUMS", "release.json")


def test_a_changed_manifest_has_no_say(check, release):
    manifest = release / "release.json"
    manifest.write_text(manifest.read_text().replace("1.0.0", "2.0.0"))
    assert "version" not in check(release, "--signature-only", "--version", "2.0.0", exits=1).checks_passed


def edit_manifest(release, edit):
    manifest = json.loads((release / "release.json").read_text())
    edit(manifest)
    (release / "release.json").write_text(json.dumps(manifest))
    rewrite_sums(release)


def sign_again(release, signed):
    key, sums = PrivateKey.read(signed.key), (release / "SHA256SUMS").read_bytes()
    subjects = parse_sums(sums, "") | {"SHA256SUMS": sha256(sums)}
    manifest = Manifest.parse((signed.release / "release.json").read_bytes())
    folder_of(release, {"SHA256SUMS.sig": key.sign(sums), BUNDLE: attest_with_key(subjects, manifest, key)})


def test_a_later_schema_asks_for_an_upgrade_only_once_it_is_signed(check, release, signed):
    edit_manifest(release, lambda manifest: manifest.update(schema=2, assets="of another shape"))
    assert "upgrade" not in str(check(release, exits=1).says("fail", "SHA256SUMS.sig").report)
    sign_again(release, signed)
    for what in (release, release / ARCHIVE):
        check(what, exits=3).says("unchecked", "release.json", "upgrade relkit")
    (release / ARCHIVE).write_bytes(b"other")
    check(release, exits=1).says("fail", ARCHIVE, "was changed")


def test_a_later_schema_with_keyless_provenance_does_not_fail_under_its_key(both, tmp_path):
    release = copy_of(both.release, tmp_path / "both")
    edit_manifest(release, lambda manifest: manifest.update(schema=2))
    (release / "SHA256SUMS.sig").write_bytes(
        PrivateKey.read(both.key).sign((release / "SHA256SUMS").read_bytes())
    )
    verify(release, "--key", both.public_key, exits=3).says("unchecked", "release.json", "upgrade relkit")


def test_unknown_words_in_the_manifest_are_no_error(check, release, signed):
    def add_later_words(manifest):
        first, second = [asset for asset in manifest["assets"] if asset["contents"]]
        first["contents"] |= {"format": "tar.zst", "completions": [{"shell": "nushell", "path": "a.nu"}]}
        second |= {"kind": "flatpak", "contents": ["of", "another", "shape"]}
        manifest["later"] = True

    edit_manifest(release, add_later_words)
    sign_again(release, signed)
    check(release, exits=0)


def test_a_file_that_changes_during_the_check_fails(check, release, monkeypatch):
    gather = run_module.gather_evidence

    def change_then_gather(*arguments):
        (release / BUNDLE).write_bytes((release / BUNDLE).read_bytes() + b"\n")
        return gather(*arguments)

    monkeypatch.setattr(run_module, "gather_evidence", change_then_gather)
    check(release, exits=1).says("fail", BUNDLE, "changed while it was being checked")


def test_a_verified_release_gives_only_the_bytes_that_were_verified(release, signed):
    verified = run_module.verify_release(release, project_trust(load_workspace(signed.root)), refusal="no:")
    assert verified.read("install.sh") == (signed.release / "install.sh").read_bytes()
    (release / "install.sh").write_text("other")
    rewrite_sums(release)
    assert verified.digest == sha256((signed.release / "SHA256SUMS").read_bytes())
    with pytest.raises(CheckError, match="changed after it was verified"):
        verified.read("install.sh")
