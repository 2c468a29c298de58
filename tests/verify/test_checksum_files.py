"""Checksum files are known by what they hold, and --checksums-only takes a release by them alone."""

import hashlib
import json

import pytest

from tests.support.commands import relkit
from tests.support.verifying import (
    FILES,
    MINISIG,
    attest,
    copy_of,
    folder_of,
    rewrite_sums,
    sha256,
    sums_of,
    verify,
)

LINUX, MACOS = FILES
ARCHIVE = "hello-linux-x64.tar.gz"
DIGEST = sha256(FILES[LINUX])
CHANGED = {LINUX: b"other", "SHA256SUMS": sums_of(FILES | {LINUX: b"other"})}


@pytest.fixture
def make(tmp_path):
    return lambda files: folder_of(tmp_path / "release", FILES | files)


def sums_by(algorithm):
    return "".join(f"{hashlib.new(algorithm, data).hexdigest()}  {name}\n" for name, data in FILES.items())


@pytest.mark.parametrize("name", ["SHASUMS256.txt", "sha256sum.txt", "tool-1.2.0-CHECKSUM", "manifest"])
def test_signed_sums_have_any_name(make, sigstore, acme, name):
    release = make(
        {name: sums_of(FILES), f"{name}.sigstore": sigstore.sign_file(sums_of(FILES), sigstore.job())}
    )
    for what in (release, release / LINUX):
        verify(what, *acme, "--signature-only", exits=0).says("pass", LINUX, f"matches {name}")
    verify(make({LINUX: b"other"}), *acme, "--signature-only", exits=1).says("fail", LINUX, "changed")


@pytest.mark.parametrize(
    "sums",
    [
        sums_of({f"dist/{name}": data for name, data in FILES.items()}),
        sums_of(FILES | {"win-x64/node.exe": b"elsewhere"}),
        sums_by("md5") + sums_by("sha384"),
        sums_of(FILES).decode().encode("utf-16"),
    ],
    ids=["one folder", "other folders", "two algorithms", "UTF-16"],
)
def test_sums_as_other_projects_write_them(make, sums):
    verify(make({"SHASUMS256.txt": sums}), "--checksums-only", exits=0).says("pass", LINUX)
    verify(make({"SHASUMS256.txt": sums, LINUX: b"other"}), "--checksums-only", exits=1).says("fail", LINUX)


@pytest.mark.parametrize(
    "form",
    [
        "{}",
        "{}  -\n",
        "{} *dist/NAME\r\n\r\n",
        "{}  C:\\build\\NAME",
        "SHA256 (NAME) = {}\n",
        "SHA256 hash of NAME:\r\n{}\r\nCertUtil: -hashfile command completed successfully.\r\n",
    ],
)
def test_a_files_own_digest_is_compared(make, sigstore, acme, form):
    name, form = f"{LINUX}.sha256", form.replace("NAME", LINUX)
    release = make({name: form.format(DIGEST.upper()), "bundle.json": attest(sigstore, FILES)})
    for what in (release, release / LINUX):
        assert not verify(what, *acme, exits=0).says("pass", LINUX, name).details("warn")
    make({name: form.format(sha256(b"other"))})
    for what in (release, release / LINUX):
        verify(what, *acme, exits=1).says("fail", LINUX, name)
    make({name: form.format(DIGEST) + "\necho more\n"})
    verify(release, *acme, exits=1).says("fail", name, "extra file")
    assert name in verify(release / LINUX, *acme, exits=0).not_asked


def test_a_wrong_digest_beside_relkits_release_fails(signed, tmp_path):
    release, name = copy_of(signed.release, tmp_path / "release"), f"{ARCHIVE}.sha256"
    folder_of(release, {name: sha256((release / ARCHIVE).read_bytes())})
    for what in (release, release / ARCHIVE):
        verify(what, cwd=signed.root, exits=0)
    folder_of(release, {name: DIGEST})
    verify(release, cwd=signed.root, exits=1).says("fail", name, "extra file")
    verify(release / ARCHIVE, cwd=signed.root, exits=1).says("fail", ARCHIVE, name)


@pytest.mark.parametrize(
    ("name", "start"), [("install.sh", b"#!/bin/sh\n"), ("SUMS", b"#!/bin/sh\n"), ("setup.bat", b"# & run\n")]
)
def test_a_program_cannot_pass_for_a_checksum_file(make, sigstore, acme, name, start):
    release = make({name: start + sums_of(FILES), "bundle.json": attest(sigstore, FILES)})
    verify(release, *acme, exits=1).says("fail", name, "not attested")


def test_a_list_of_other_things_is_a_file_like_any_other(make, sigstore, acme):
    more = {"members.txt": sums_of({"inner": b""}), f"{LINUX}.commit": b"1" * 40}
    verify(make(more | {"bundle.json": attest(sigstore, FILES | more)}), *acme, exits=0)


@pytest.mark.parametrize(
    ("name", "algorithm"), [("MD5SUMS", "md5"), ("SHA256SUMS", "sha1"), ("B2SUMS", "blake2b")]
)
def test_weak_or_unknown_digests_never_give_a_pass(make, sigstore, acme, name, algorithm):
    sums = sums_by(algorithm).encode()
    found = verify(make({name: sums}), "--checksums-only", exits=3).says("unchecked", LINUX, "MD5 or SHA-1")
    assert not found.checks_passed
    release = make({"bundle.json": attest(sigstore, {name: sums})})
    verify(release, *acme, exits=1).says("fail", LINUX, "not attested")


def test_a_weak_digest_still_shows_damage(make):
    verify(make({"MD5SUMS": sums_by("md5"), **CHANGED}), "--checksums-only", exits=1).says(
        "fail", LINUX, "MD5SUMS"
    )


def test_checksums_only_says_that_nobody_vouches(make):
    release = make({"SHA256SUMS": sums_of(FILES)})
    assert "--checksums-only" in relkit("verify", release).exits(2).stderr
    found = verify(release, "--checksums-only", exits=0).says("warn", str(release), "nobody vouches")
    assert found.checks_passed == {"checksum"} and not found.facts
    assert "Nobody vouches" in relkit("verify", "-q", release, "--checksums-only").stdout.splitlines()[1]
    verify(release, "--checksums-only", "--version=1.2.0", exits=3)
    verify(release / "SHA256SUMS", "--checksums-only", exits=3)
    relkit("verify", release, "--checksums-only", "--repo=a/b", "--source-ref=refs/tags/v1").exits(2)
    verify(make({"more": b"more"}), "--checksums-only", exits=1).says("fail", "more", "no checksum file")
    verify(f"sha256:{DIGEST}", "--checksums-only", exits=1)


@pytest.mark.parametrize("what", ["", LINUX])
@pytest.mark.parametrize("kind", ["provenance", "signature"])
def test_checksums_only_hides_no_signature(make, sigstore, acme, kind, what):
    evidence = {"bundle.json": attest(sigstore, FILES)}
    if kind == "signature":
        evidence = {"SHA256SUMS.sigstore": sigstore.sign_file(sums_of(FILES), sigstore.job())}
    given = [make({"SHA256SUMS": sums_of(FILES)} | evidence) / what, "--checksums-only"]
    verify(*given, exits=3).says("unchecked", *evidence, "--repo")
    assert kind in verify(*given, *acme, exits=0).checks_passed
    verify(*given, *acme, "--repo=acme/other", exits=1)
    make(CHANGED)
    verify(*given, exits=1)
    verify(*given, *acme, exits=1)


@pytest.mark.parametrize(("content", "code"), [(MINISIG, 3), (MINISIG[:-20], 1), (json.dumps({}), 1)])
def test_checksums_only_does_not_pass_over_what_it_cannot_check(make, acme, content, code):
    release = make({"SHA256SUMS": sums_of(FILES), "SHA256SUMS.minisig": content})
    for flags in ([], acme):
        verify(release / LINUX, "--checksums-only", *flags, exits=code)


def test_checksums_only_sees_that_relkits_sums_were_rewritten(signed, tmp_path):
    release = copy_of(signed.release, tmp_path / "release")
    verify(release, "--checksums-only", exits=3)
    verify(release, "--checksums-only", "--key", signed.public_key, exits=0)
    (release / ARCHIVE).write_bytes(b"other")
    rewrite_sums(release)
    verify(release, "--checksums-only", exits=1).says("fail", "SHA256SUMS.sig", "rewritten")
