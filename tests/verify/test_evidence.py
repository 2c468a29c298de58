"""Evidence is known by its content. A file that is only named like evidence is an extra file."""

import json
from base64 import b64decode, b64encode
from random import Random

import pytest

from relkit.config.load import load_workspace
from relkit.provenance.keys import PrivateKey
from relkit.provenance.statement import slsa_statement
from relkit.verify.run import verify_release
from relkit.verify.trust import project_trust
from tests.support.verifying import (
    FILES,
    MINISIG,
    OPENPGP,
    attest,
    copy_of,
    folder_of,
    sha256,
    sums_of,
    verify,
)

LINUX, MACOS = FILES
ARCHIVE = "hello-linux-x64.tar.gz"
SCRIPT = b"#!/bin/sh\necho this is a program and no signature\n"
PACKET = b64decode(b"".join(OPENPGP.splitlines()[2:-2]))
ECDSA = PrivateKey.generate().sign(b"anything")
SSH = b"-----BEGIN SSH SIGNATURE-----\n%b\n-----END SSH SIGNATURE-----\n"
CLEAR_SIGNED = b"-----BEGIN PGP SIGNED MESSAGE-----\nHash: SHA256\n\n%b\n" + OPENPGP
ENVELOPE = {
    "payload": b64encode(slsa_statement({"other": sha256(b"")}, {})).decode(),
    "payloadType": "application/vnd.in-toto+json",
    "signatures": [{"sig": b64encode(ECDSA).decode()}],
}

SIGNATURES = {
    "minisign": ("minisig", MINISIG),
    "minisign, CRLF": ("minisig", MINISIG.replace(b"\n", b"\r\n")),
    "minisign in base64": ("sig", b64encode(MINISIG)),
    "signify": ("sig", b"".join(MINISIG.splitlines(keepends=True)[:2])),
    "armored OpenPGP": ("asc", OPENPGP),
    "binary OpenPGP, twice": ("sig", PACKET + PACKET),
    "OpenPGP, new format": ("gpg", b"\xc2" + PACKET[1:]),
    "SSH": ("sig", SSH % b64encode(b"SSHSIG" + bytes(40))),
    "ECDSA": ("sig", ECDSA),
    "ECDSA in base64": ("sig", b64encode(ECDSA) + b"\n"),
    "RSA": ("sig", Random(0).randbytes(256)),
    "cosign 2": ("bundle", json.dumps({"base64Signature": b64encode(ECDSA).decode()})),
}
LOOKALIKES = {
    **{suffix: (suffix, SCRIPT) for suffix in ("sig", "asc", "minisig", "pem", "crt", "sha256", "bundle")},
    "empty": ("sig", b""),
    "after minisign": ("minisig", MINISIG + SCRIPT),
    "in minisign's comment": ("minisig", MINISIG.replace(b"secret key", b"$(echo run)")),
    "before OpenPGP": ("asc", SCRIPT + OPENPGP),
    "after a packet": ("sig", PACKET + SCRIPT),
    "a long packet": ("sig", b"\x89\x7f\xff\x04" + bytes(0x7FFE)),
    "in OpenPGP's armor": ("asc", OPENPGP.replace(OPENPGP.splitlines()[2], b64encode(SCRIPT[:48]))),
    "in SSH's armor": ("sig", SSH % b64encode(SCRIPT)),
    "clear-signed": ("asc", CLEAR_SIGNED % SCRIPT),
    "after ECDSA": ("sig", ECDSA + SCRIPT),
    "in ECDSA's numbers": ("sig", b"\x30\x81\xcc" + (b"\x02\x64" + SCRIPT.ljust(100)) * 2),
    "the size of RSA": ("sig", SCRIPT.ljust(256, b"\xff")),
    "no certificate": ("pem", b"-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n"),
    "an empty object": ("sigstore.json", "{}"),
    "empty objects": ("sigstore.json", "{}\n{}"),
    "like an envelope": ("bundle", json.dumps({"payload": {"run": "this"}})),
    "more than an envelope": ("bundle", json.dumps(ENVELOPE | {"run": "this"})),
}


@pytest.fixture(scope="module")
def bundle(sigstore):
    return attest(sigstore, FILES)


@pytest.fixture
def foreign(bundle, tmp_path):
    return folder_of(tmp_path / "foreign", FILES | {"tool.intoto.jsonl": bundle})


@pytest.fixture
def release(signed, tmp_path):
    return copy_of(signed.release, tmp_path / "release")


@pytest.mark.parametrize(("suffix", "content"), SIGNATURES.values(), ids=SIGNATURES)
def test_another_tools_signature_is_named_and_fails_nothing(release, signed, foreign, acme, suffix, content):
    folder_of(release, {f"{ARCHIVE}.{suffix}": content})
    assert f"here: {ARCHIVE}.{suffix}" in verify(release, cwd=signed.root, exits=0).not_asked
    folder_of(foreign, {f"{LINUX}.{suffix}": content})
    assert f"here: {LINUX}.{suffix}" in verify(foreign, *acme, exits=0).not_asked


@pytest.mark.parametrize(("suffix", "content"), LOOKALIKES.values(), ids=LOOKALIKES)
def test_a_file_that_is_only_named_like_a_signature_is_extra(release, signed, foreign, acme, suffix, content):
    folder_of(release, {f"{ARCHIVE}.{suffix}": content})
    verify(release, cwd=signed.root, exits=1).says("fail", f"{ARCHIVE}.{suffix}", "extra file")
    folder_of(foreign, {f"{LINUX}.{suffix}": content})
    verify(foreign, *acme, exits=1).says("fail", f"{LINUX}.{suffix}", "extra file")


def test_a_file_that_is_no_bundle_or_more_than_one_is_extra(foreign, bundle, acme):
    with_more = json.dumps(json.loads(bundle) | {"main": "run.js"})
    for content in ('{"main": "run.js"}', "{}", "[]", with_more, b'{"main": "run.js"}\n' + bundle):
        folder_of(foreign, {"app.bundle.json": content})
        verify(foreign, *acme, exits=1).says("fail", "app.bundle.json", "extra file")
    for content in (bundle, json.dumps(ENVELOPE)):
        verify(folder_of(foreign, {"app.bundle.json": content}), *acme, exits=0)


def test_certificates_and_clear_signed_copies_pass_in_their_usual_forms(foreign, bundle, acme):
    der = json.loads(bundle)["verificationMaterial"]["certificate"]["rawBytes"].encode()
    pem = b"-----BEGIN CERTIFICATE-----\n%b\n-----END CERTIFICATE-----\n" % der
    for suffix, content in [
        ("pem", pem),
        ("pem", b64encode(pem)),
        ("asc", CLEAR_SIGNED % FILES[LINUX]),
    ]:
        name = f"{LINUX}.{suffix}"
        assert name in verify(folder_of(foreign, {name: content}), *acme, exits=0).not_asked
        verify(folder_of(foreign, {name: content + SCRIPT}), *acme, exits=1).says("fail", name, "extra file")
        (foreign / name).unlink()


@pytest.mark.parametrize("name", ["other.minisig", "SHA256SUMS.sig.minisig", f"SHA256SUMS.{'0' * 16}.sig"])
def test_beside_relkits_release_a_signature_must_be_of_a_sealed_file(release, signed, name):
    verify(folder_of(release, {name: MINISIG}), cwd=signed.root, exits=1).says("fail", name, "extra file")


def test_relkits_own_signatures_hold_no_payload_even_where_they_are_not_asked_about(both, acme, tmp_path):
    for name, flags in (("SHA256SUMS.sig", acme), ("provenance.sigstore.json", ["--key", both.public_key])):
        release = copy_of(both.release, tmp_path / name)
        verify(release, *flags, exits=0)
        verify(folder_of(release, {name: SCRIPT}), *flags, exits=1).says("fail", name, "was changed")


def test_what_was_not_verified_is_not_among_the_verified_files(release, signed):
    sealed = {path.name: sha256(path.read_bytes()) for path in release.iterdir()}
    folder_of(release, {"SHA256SUMS.minisig": MINISIG, ".DS_Store": b"litter"})
    verified = verify_release(release, project_trust(load_workspace(signed.root)), refusal="no:")
    assert verified.digests == sealed
    assert verified.foreign_signatures == ("SHA256SUMS.minisig",)


@pytest.mark.parametrize("name", [".DS_Store", "Thumbs.db", "._checksums.txt", "._tool.intoto.jsonl"])
def test_desktop_litter_is_passed_over_and_named(release, signed, foreign, acme, name):
    assert name in verify(folder_of(release, {name: b"\0litter"}), cwd=signed.root, exits=0).not_asked
    assert name in verify(folder_of(foreign, {name: b"\0litter"}), *acme, exits=0).not_asked
    verify(release / name, cwd=signed.root, exits=1).says("fail", name, "extra")


def test_a_folder_or_a_signed_file_is_no_litter(release, signed, sigstore, acme, tmp_path):
    verify(folder_of(release, {".DS_Store/run": SCRIPT}), cwd=signed.root, exits=1).says("fail", ".DS_Store")
    files = FILES | {"desktop.ini": b"shipped"}
    sums = {"SHA256SUMS": sums_of(files)}
    for number, signed_files in enumerate((files, sums)):
        folder = folder_of(
            tmp_path / str(number), files | signed_files | {"bundle.json": attest(sigstore, signed_files)}
        )
        verify(folder, *acme, exits=0)
        verify(folder_of(folder, {"desktop.ini": b"other"}), *acme, exits=1).says("fail", "desktop.ini")
