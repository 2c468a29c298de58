"""Releases of projects that do not use relkit."""

import hashlib
import json
from base64 import b64encode

import pytest

from relkit.provenance.key_bundle import BUILD_TYPE
from relkit.provenance.keys import PrivateKey
from tests.support.commands import run
from tests.support.needs import program
from tests.support.verifying import FILES, OPENPGP, attest, folder_of, sha256, sums_of, swap, verify

LINUX, MACOS = FILES
SUMS = "tool_1.2.0_checksums.txt"
BUNDLE = "tool.intoto.jsonl"


@pytest.fixture
def make(tmp_path):
    return lambda files: folder_of(tmp_path / "release", FILES | files)


def test_files_attested_one_by_one(make, sigstore, acme):
    release = make(
        {f"{name}.sigstore.json": attest(sigstore, {f"dist/{name}": data}) for name, data in FILES.items()}
    )
    assert set(verify(release, *acme, exits=0).details("pass")) == set(FILES)
    swap(release / LINUX, release / MACOS)
    verify(release, *acme, exits=1).says("fail", LINUX, "swapped")
    verify(release / LINUX, *acme, exits=1).says("fail", LINUX, "swapped")


def test_unsigned_sums_cannot_vouch_for_a_file(make, sigstore, acme):
    release = make({SUMS: sums_of(FILES), BUNDLE: attest(sigstore, FILES)})
    verify(release, *acme, exits=0).says("warn", SUMS, "not itself signed")
    more = {"more.zip": b"more"}
    make(more | {SUMS: sums_of(FILES | more)})
    verify(release, *acme, exits=1).says("fail", "more.zip", "not attested")
    verify(release / SUMS, *acme, exits=1).says("fail", SUMS, "not attested")


def test_attested_sums_vouch_for_what_they_list(make, sigstore, acme):
    release = make({SUMS: sums_of(FILES), BUNDLE: attest(sigstore, {SUMS: sums_of(FILES)})})
    verify(release / LINUX, *acme, exits=0).says("pass", LINUX, f"through {SUMS}")
    make({LINUX: b"other", "extra": b"extra"})
    verify(release, *acme, exits=1).says("fail", LINUX, "changed").says("fail", "extra", "not attested")


def test_added_sums_do_not_hide_that_a_file_is_missing(make, sigstore, acme):
    signed = FILES | {SUMS: sums_of(FILES)}
    release = make(
        signed | {"attestation.jsonl": attest(sigstore, signed), "SHA256SUMS": sums_of({SUMS: signed[SUMS]})}
    )
    verify(release, *acme, exits=0).says("pass", SUMS, "matches SHA256SUMS")
    (release / LINUX).unlink()
    verify(release, *acme, exits=1).says("fail", LINUX, "missing")


def test_sums_do_not_overrule_the_statement(make, sigstore, acme):
    release = make({SUMS: sums_of(FILES), BUNDLE: attest(sigstore, {SUMS: sums_of(FILES), LINUX: b"other"})})
    verify(release, *acme, exits=1).says("fail", LINUX, "changed")


def test_a_file_from_an_older_build_fails(make, sigstore, acme):
    old = {"tool-windows.zip": b"old"}
    bundles = [attest(sigstore, old, sigstore.job(commit="2" * 40)), attest(sigstore, FILES)]
    release = make(old | {BUNDLE: b"\n".join(bundles)})
    verify(release, *acme, exits=1).says("fail", "tool-windows.zip", "2" * 40)
    facts = verify(release / LINUX, release / "tool-windows.zip", *acme, exits=0).facts
    assert {facts["built_by"]["commit"], facts["built_by_2"]["commit"]} == {"1" * 40, "2" * 40}


def test_a_lone_file_may_have_another_name(sigstore, acme, tmp_path):
    folder_of(
        tmp_path,
        {"saved": FILES[LINUX], "b.json": attest(sigstore, FILES), "checksums.txt": sums_of({"x": b""})},
    )
    verify(tmp_path / "saved", "--bundle", tmp_path / "b.json", *acme, exits=0).says("warn", "saved", LINUX)


def test_any_one_good_bundle_is_enough(make, sigstore, acme):
    others = [
        b"{}",
        attest(sigstore, FILES, sigstore.job("fork/hello")),
        attest(sigstore, FILES, sigstore.job(iss="https://x.example")),
    ]
    verify(make({BUNDLE: b"\n".join(others)}), *acme, exits=1).says("fail", LINUX, "fork/hello", "x.example")
    verify(
        make({BUNDLE: b"\xef\xbb\xbf" + b"\r\n\r\n".join([*others, attest(sigstore, FILES)])}), *acme, exits=0
    )


def test_sha512_in_sums_subjects_and_arguments(make, sigstore, acme):
    sha512 = {name: hashlib.sha512(data).hexdigest() for name, data in FILES.items()}
    job = sigstore.job()
    subjects = [{"name": name, "digest": {"sha512": digest}} for name, digest in sha512.items()]
    bundle = sigstore.sign_statement(sigstore.provenance({}, job) | {"subject": subjects}, job)
    release = make(
        {BUNDLE: bundle, "SHA512SUMS": "".join(f"SHA512 ({name}) = {sha512[name]}\n" for name in FILES)}
    )
    verify(release, *acme, exits=0).says("pass", LINUX, "SHA512SUMS")
    verify(f"sha512:{sha512[LINUX]}", "--bundle", release / BUNDLE, *acme, exits=0)
    verify(make({LINUX: b"other"}), *acme, exits=1).says("fail", LINUX, "changed")


def test_weak_digests_attest_nothing(make, sigstore, acme):
    job = sigstore.job()
    subjects = [
        {"name": name, "digest": {"sha1": hashlib.sha1(data).hexdigest()}} for name, data in FILES.items()
    ]
    bundle = sigstore.sign_statement(sigstore.provenance({}, job) | {"subject": subjects}, job)
    verify(make({BUNDLE: bundle}), *acme, exits=1).says("fail", LINUX, "not attested")


def test_a_payload_of_another_type_is_no_statement(make, sigstore, acme):
    job = sigstore.job()
    bundle = sigstore.sign_statement(
        sigstore.provenance({LINUX: sha256(FILES[LINUX])}, job), job, payload_type="text/plain"
    )
    verify(make({BUNDLE: bundle}) / LINUX, *acme, exits=1).says("fail", LINUX, "text/plain")


@pytest.mark.parametrize(
    ("ref", "code"),
    [
        ("refs/tags/v1.2.0", 0),
        ("refs/tags/cli/v1.2.0", 0),
        ("refs/tags/k3s-1.2.0", 0),
        ("refs/tags/v11.2.0", 1),
        ("refs/tags/v1.2.0-rc.1", 1),
        ("refs/tags/nightly", 3),
        ("refs/heads/v1.2.0", 3),
    ],
)
def test_the_version_comes_from_the_certificates_tag(make, sigstore, acme, ref, code):
    verify(
        make({BUNDLE: attest(sigstore, FILES, sigstore.job(ref=ref))}),
        *acme,
        "--version",
        "1.2.0",
        exits=code,
    )


def test_a_release_json_of_their_own_is_one_more_file(make, sigstore, acme):
    files = FILES | {"release.json": b'{"channel": "stable"}'}
    verify(make(files | {"SHA256SUMS": sums_of(files), BUNDLE: attest(sigstore, files)}), *acme, exits=0)


def test_signatures_that_were_not_checked_are_named(make, sigstore, acme):
    strangers = attest(sigstore, {"x": b"x"}, sigstore.job("fork/hello"))
    release = make({BUNDLE: attest(sigstore, FILES), f"{LINUX}.asc": OPENPGP, "x.sigstore": strangers})
    assert f"here: {LINUX}.asc, x.sigstore\n" in verify(release, *acme, exits=0).not_asked


def test_an_attested_file_is_checked_whatever_its_name(make, sigstore, acme):
    files = FILES | {"app-bundle.json": b"{}", f"{LINUX}.sha256": b"0"}
    release = make(files | {BUNDLE: attest(sigstore, files)})
    assert "app-bundle" not in verify(release, *acme, exits=0).not_asked
    verify(release / "app-bundle.json", *acme, exits=0)
    verify(make({"app-bundle.json": b"[]"}), *acme, exits=1).says("fail", "app-bundle.json", "changed")


@pytest.mark.parametrize("name", ["app-bundle.json", f"{LINUX}.asc"])
def test_the_sums_do_not_stand_in_for_the_file_that_was_named(make, sigstore, acme, name):
    bundle = "provenance.sigstore.json"
    release = make({SUMS: sums_of(FILES), bundle: attest(sigstore, {SUMS: sums_of(FILES)}), name: b"any"})
    verify(release / name, *acme, exits=1).says("fail", name, "not attested")
    verify(release / name, release / LINUX, *acme, exits=1).says("fail", name, "not attested")
    make({"app-bundle.json": attest(sigstore, {"x": b"x"}), f"{LINUX}.asc": OPENPGP})
    verify(release / name, *acme, exits=3).says("unchecked", name, "nothing that was checked")
    verify(release / bundle, *acme, exits=0)
    assert name in verify(release / name, release / LINUX, *acme, exits=0).not_asked


def test_sums_that_cannot_be_read_beside_a_file_are_named(make, sigstore, acme):
    release = make({SUMS: b"\xe9" + sums_of(FILES), BUNDLE: attest(sigstore, FILES)})
    said = verify(release / LINUX, *acme, exits=0).not_asked
    assert f"{SUMS}, line 1: not UTF-8" in said and "no checksum file" not in said


def test_a_repository_may_be_named_with_its_host(make, sigstore, acme):
    release = make({BUNDLE: attest(sigstore, FILES)})
    verify(release, *acme, "--repo", "github.com/acme/hello", exits=0)
    verify(release, *acme, "--repo", "example.com/acme/hello", exits=1)


def test_a_plain_signature_on_the_checksum_file(make, sigstore, acme):
    sums = b"\xef\xbb\xbf" + sums_of(FILES).replace(b"\n", b"\r\n")
    release = make({SUMS: sums, f"{SUMS}.sigstore.json": sigstore.sign_file(sums, sigstore.job())})
    verify(release / LINUX, *acme, exits=1).says("fail", LINUX, "--signature-only")
    for what in (release, release / LINUX):
        found = verify(what, *acme, "--signature-only", exits=0)
        assert found.checks_passed == {"checksum", "signature"}
        assert "built_by" not in found.facts and "--signature-only" in found.not_asked
    verify(release, *acme, "--signature-only", "--source-ref", "refs/heads/main", exits=1)
    make({LINUX: b"other", SUMS: sums_of(FILES | {LINUX: b"other"})})
    verify(release, *acme, "--signature-only", exits=1).says("fail", LINUX, "not signed")


def test_plain_signatures_on_files_bind_no_names(make, sigstore, acme):
    release = make(
        {f"{name}.sigstore": sigstore.sign_file(data, sigstore.job()) for name, data in FILES.items()}
    )
    verify(release, *acme, "--signature-only", exits=0).says("warn", LINUX, "not its name")
    verify(make({LINUX: b"other"}), *acme, "--signature-only", exits=1).says("fail", LINUX, "not signed")


@pytest.mark.parametrize("encode", [bytes, b64encode])
def test_a_detached_signature_by_a_key(make, signed, sigstore, acme, encode):
    signature = encode(PrivateKey.read(signed.key).sign(sums_of(FILES)))
    release, key = make({SUMS: sums_of(FILES), f"{SUMS}.sig": signature}), ["--key", signed.public_key]
    verify(release, *key, exits=1).says("fail", LINUX, "--signature-only")
    verify(release, *key, "--signature-only", exits=0)
    make({BUNDLE: attest(sigstore, FILES)})
    assert {"signature", "provenance"} <= verify(release, *key, *acme, exits=0).checks_passed
    make({SUMS: sums_of(FILES) + b"\n"})
    verify(release, *key, "--signature-only", exits=1)
    verify(release, *key, *acme, exits=1)


def test_what_cosign_signs_with_a_key(make, signed, sigstore, tmp_path):
    release = make({})
    no_services = {"mediaType": "application/vnd.dev.sigstore.signingconfig.v0.2+json"}
    folder_of(tmp_path, {"config.json": json.dumps(no_services), "predicate.json": "{}"})

    def cosign(*arguments):
        run(program("cosign"), *arguments, cwd=tmp_path, env={"COSIGN_PASSWORD": ""}).exits(0)

    cosign("generate-key-pair")
    own = [
        "--key",
        "cosign.key",
        "--signing-config",
        "config.json",
        "--trusted-root",
        sigstore.trusted_root,
        "--yes",
    ]
    cosign("sign-blob", *own, "--bundle", "signed.json", release / LINUX)
    cosign(
        "attest-blob",
        *own,
        "--bundle",
        "attested.json",
        "--predicate",
        "predicate.json",
        "--type",
        "https://example.com/v1",
        release / LINUX,
    )
    for bundle, flag in (
        ("signed.json", "--signature-only"),
        ("attested.json", "--predicate-type=https://example.com/v1"),
    ):
        given = ["--bundle", tmp_path / bundle, flag]
        verify(release / LINUX, *given, "--key", tmp_path / "cosign.pub", exits=0)
        verify(release / MACOS, *given, "--key", tmp_path / "cosign.pub", exits=1)
        verify(release / LINUX, *given, "--key", signed.public_key, exits=1)


@pytest.mark.parametrize(
    ("bundle", "cause"),
    [
        ("", "empty"),
        ("<html>", "not valid JSON"),
        ("[" * 100_000, "nested too deeply"),
        ("{} " * 1001, "limit of 1,000"),
        ('{"base64Signature": ""}', "cosign 2"),
        ('{"payload": ""}', "bare DSSE"),
        ('{"verificationMaterial": {}}', "mediaType"),
    ],
    ids=len,
)
def test_what_is_no_bundle_fails_and_says_why(make, acme, bundle, cause):
    verify(make({BUNDLE: bundle}) / LINUX, *acme, exits=1).says("fail", LINUX, BUNDLE, cause)


def test_a_file_dropped_from_unsigned_sums_is_no_pass(make, sigstore, acme):
    release = make({SUMS: sums_of({LINUX: FILES[LINUX]}), BUNDLE: attest(sigstore, FILES)})
    (release / MACOS).unlink()
    verify(release, *acme, exits=3).says("unchecked", MACOS, "is missing", "name them")
    verify(release / LINUX, *acme, exits=0)
    (release / SUMS).unlink()
    verify(release, *acme, exits=3).says("unchecked", MACOS, "is missing")


def test_a_file_dropped_from_beside_its_own_bundle_is_no_pass(make, sigstore, acme):
    release = make({f"{name}.sigstore": attest(sigstore, {name: data}) for name, data in FILES.items()})
    (release / MACOS).unlink()
    verify(release, *acme, exits=3).says("unchecked", MACOS, "is missing")
    (release / f"{MACOS}.sigstore").unlink()
    assert "that no file was removed" in verify(release, *acme, exits=0).not_asked

    make({f"{name}.sigstore": sigstore.sign_file(data, sigstore.job()) for name, data in FILES.items()})
    (release / MACOS).unlink()
    verify(release, *acme, "--signature-only", exits=3).says("unchecked", f"{MACOS}.sigstore", "missing")


def test_signed_sums_say_which_attested_files_were_released(make, sigstore, acme):
    sums = {SUMS: sums_of(FILES)}
    release = make(sums | {BUNDLE: attest(sigstore, FILES | sums | {"kept-back": b"x"})})
    found = verify(release, *acme, exits=0).says("warn", "kept-back", "is missing")
    assert "that no file was removed" not in found.not_asked


def test_another_builds_attestation_misses_no_file(make, sigstore, acme):
    older = attest(sigstore, {"old.zip": b"old"}, sigstore.job(commit="2" * 40))
    verify(make({BUNDLE: attest(sigstore, FILES), "old.sigstore": older}), *acme, exits=0)


def test_nothing_is_reported_from_a_keyless_predicate(make, sigstore, acme):
    job = sigstore.job(ref="refs/heads/main")
    statement = sigstore.provenance({LINUX: sha256(FILES[LINUX])}, job)
    claimed = {"name": "claimed", "version": "9.0.0", "tag": "v9.0.0", "development": False, "dirty": False}
    definition = statement["predicate"]["buildDefinition"]
    definition["buildType"] = BUILD_TYPE
    definition["externalParameters"] |= claimed | {"repository": "https://github.com/acme/hello"}
    definition["externalParameters"]["commit"] = "1" * 40
    definition["externalParameters"]["workflow"]["ref"] = "refs/tags/v9.0.0"
    file = make({BUNDLE: sigstore.sign_statement(statement, job)}) / LINUX
    found = verify(file, *acme, exits=0).says("warn", BUNDLE, "only the certificate counts")
    assert "9.0.0" not in str(found.facts) and found.facts["built_by"]["ref"] == "refs/heads/main"
    verify(file, *acme, "--version", "9.0.0", exits=3).says("unchecked", "9.0.0")
    verify(file, *acme, "--source-ref", "refs/tags/v9.0.0", exits=1)
