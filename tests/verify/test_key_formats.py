"""Signatures by the real minisign and gpg."""

import shutil
import tempfile
from base64 import b64decode, b64encode
from pathlib import Path
from random import Random

import pytest

from tests.support.commands import relkit, run
from tests.support.documents import with_bit_flipped
from tests.support.needs import program
from tests.support.verifying import FILES, copy_of, folder_of, rewrite_sums, sha256, sums_of, swap, verify

LINUX, MACOS = FILES
SUMS = "SHASUMS256.txt"
IN_2020, IN_2021, IN_2022 = (f"--faked-system-time={year}0101T000000" for year in (2020, 2021, 2022))


class Minisign:
    suffix = ".minisig"

    def __init__(self, folder):
        self.key, self._secret = folder / "minisign.pub", folder / "minisign.key"
        run(program("minisign"), "-G", "-W", "-p", self.key, "-s", self._secret).exits(0)

    def sign(self, file, *flags):
        run(program("minisign"), "-S", "-s", self._secret, "-m", file, *flags).exits(0)


class Gpg:
    suffix = ".asc"

    def __init__(self, home, name, lifetime="never"):
        self._home, self.key = home, home / f"{name}.asc"
        said = self.gpg(
            IN_2020, "--status-fd=1", "--quick-gen-key", f"{name}@example.com", "ed25519", "sign", lifetime
        )
        self.fingerprint = said.partition("KEY_CREATED P ")[2][:40]
        self.export()

    def gpg(self, *arguments, stdin=""):
        usual = ["--homedir", self._home, "--batch", "--yes", "--passphrase=", "--pinentry-mode=loopback"]
        return run(program("gpg"), *usual, *arguments, stdin=stdin).exits(0).stdout

    def export(self):
        self.key.write_text(self.gpg("--armor", "--export", self.fingerprint))

    def edit(self, *commands):
        self.gpg(
            IN_2022, "--command-fd=0", "--edit-key", self.fingerprint, stdin="\n".join([*commands, "save\n"])
        )
        self.export()

    def sign(self, file, *flags):
        self.gpg(IN_2021, "-u", self.fingerprint, *(flags or ("--armor", "--detach-sign")), file)


@pytest.fixture(scope="module")
def gpg_home():
    # The agent's socket needs a short path.
    with tempfile.TemporaryDirectory() as home:
        yield Path(home)
        run(program("gpgconf"), "--homedir", home, "--kill", "gpg-agent")


@pytest.fixture(scope="module")
def gpg(gpg_home):
    return Gpg(gpg_home, "usual")


@pytest.fixture(scope="module")
def minisign(tmp_path_factory):
    return Minisign(tmp_path_factory.mktemp("minisign"))


@pytest.fixture(scope="module", params=["minisign", "gpg"])
def tool(request):
    return request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def strangers(tmp_path_factory, gpg_home):
    return ["--key", Minisign(tmp_path_factory.mktemp("other")).key, "--key", Gpg(gpg_home, "other").key]


@pytest.fixture
def release(tmp_path):
    return folder_of(tmp_path / "release", FILES | {SUMS: sums_of(FILES)})


def test_a_signed_file_passes_only_unchanged_and_by_its_key(tool, strangers, release, signed):
    tool.sign(release / LINUX)
    found = verify(release / LINUX, "--key", tool.key, exits=0)
    assert found.checks_passed == {"checksum", "signature"} and "built_by" not in found.facts
    verify(release / LINUX, *strangers, "--key", tool.key, exits=0)
    verify(release / LINUX, *strangers, exits=1).says("fail", LINUX, "another key")
    verify(release / MACOS, "--key", tool.key, exits=1).says("fail", MACOS, "not signed")
    verify(release / LINUX, "--key", tool.key, "--predicate-type", "https://example.com/v1", exits=1)
    (release / LINUX).write_bytes(b"other")
    rewrite = folder_of(release, {SUMS: sums_of(FILES | {LINUX: b"other"})})
    verify(rewrite / LINUX, "--key", tool.key, exits=1).says("fail", LINUX, "it was changed")


def test_signed_sums_vouch_for_what_they_list(tool, release):
    tool.sign(release / SUMS)
    verify(release, "--key", tool.key, exits=0).says("pass", SUMS + tool.suffix, f"through {SUMS}")
    folder_of(release, {LINUX: b"other", SUMS: sums_of(FILES | {LINUX: b"other"})})
    verify(release, "--key", tool.key, exits=1)


def test_another_tools_key_may_sign_relkits_sums(tool, strangers, signed, tmp_path):
    release = copy_of(signed.release, tmp_path / "release")
    verify(release, "--key", tool.key, exits=1)
    tool.sign(release / "SHA256SUMS")
    assert verify(release, "--key", tool.key, "--version=1.0.0", exits=0).checks_passed == {
        "checksum",
        "signature",
        "version",
    }
    verify(release, *strangers, exits=1)
    (release / "install.sh").write_text("other")
    rewrite_sums(release)
    verify(release, "--key", tool.key, exits=1).says("fail", "SHA256SUMS", "it was changed")


def test_keys_and_signatures_that_powershell_saved_are_read(tool, release, tmp_path):
    tool.sign(release / LINUX)
    shutil.copy(tool.key, tmp_path / "key")
    for file in (tmp_path / "key", release / f"{LINUX}{tool.suffix}", release / SUMS):
        file.write_bytes(file.read_text().replace("\n", "\r\n").encode("utf-16"))
    verify(release / LINUX, "--key", tmp_path / "key", exits=0).says("pass", LINUX, SUMS)


def test_a_version_in_signed_names_binds_the_version(tool, tmp_path):
    for name, code in (
        ("t-1.2.0-linux.zip", 0),
        ("t-1.2.0-rc1.zip", 3),
        ("t-1.2.0b1.zip", 3),
        ("t-1.1.0.zip", 3),
    ):
        release = folder_of(tmp_path / name, {name: b"any", SUMS: sums_of({name: b"any"})})
        tool.sign(release / SUMS)
        verify(release, "--key", tool.key, "--version=1.2.0", exits=code)


def test_a_name_that_is_not_signed_binds_no_version(gpg, tmp_path):
    file = folder_of(tmp_path, {"t-1.2.0.zip": b"any"}) / "t-1.2.0.zip"
    gpg.sign(file)
    verify(file, "--key", gpg.key, "--version=1.2.0", exits=3)
    for text, code in ((sha256(b"any"), 3), (sums_of({file.name: b"any"}), 0)):
        gpg.sign(folder_of(tmp_path, {"t-1.2.0.zip.sha256": text}) / "t-1.2.0.zip.sha256")
        verify(file, "--key", gpg.key, "--version=1.2.0", exits=code)


def test_minisigns_comment_is_signed_and_binds_the_name(minisign, tmp_path):
    release = folder_of(tmp_path, FILES)
    minisign.sign(release / LINUX)
    minisign.sign(release / MACOS, "-l")
    verify(release, "--key", minisign.key, exits=0)
    signatures = [release / f"{name}.minisig" for name in FILES]
    swap(release / LINUX, release / MACOS)
    swap(*signatures)
    verify(release, "--key", minisign.key, exits=1).says("fail", LINUX, "swapped")
    signatures[0].write_text(signatures[0].read_text().replace(MACOS, LINUX))
    verify(release / LINUX, "--key", minisign.key, exits=1).says("fail", LINUX, "trusted comment")


def test_minisigns_key_and_signature_may_be_bare_or_wrapped(minisign, release, tmp_path):
    minisign.sign(release / LINUX, "-x", tmp_path / "signature")
    folder_of(release, {f"{LINUX}.sig": b64encode((tmp_path / "signature").read_bytes())})
    for key in (minisign.key.read_bytes().splitlines()[1], b64encode(minisign.key.read_bytes())):
        verify(release / LINUX, "--key", folder_of(tmp_path, {"key": key}) / "key", exits=0)


def test_a_flipped_bit_in_minisigns_signature_fails(minisign, release):
    minisign.sign(release / LINUX)
    path, random = release / f"{LINUX}.minisig", Random(0)
    lines = path.read_bytes().splitlines()
    for number in (1, 3):
        for bit in random.sample(range(len(b64decode(lines[number])) * 8), 15):
            changed = b64encode(with_bit_flipped(b64decode(lines[number]), bit))
            path.write_bytes(b"\n".join([*lines[:number], changed, *lines[number + 1 :]]))
            verify(release / LINUX, "--key", minisign.key, exits=1)


def test_a_flipped_bit_in_an_openpgp_signature_never_passes(gpg, release):
    gpg.sign(release / LINUX, "--detach-sign")
    path = release / f"{LINUX}.sig"
    packet = path.read_bytes()
    verify(release / LINUX, "--key", gpg.key, exits=0)
    hashed_end = 8 + int.from_bytes(packet[6:8])
    signed_bits = [*range(16, hashed_end * 8), *range((len(packet) - 30) * 8, len(packet) * 8)]
    for bit in Random(0).sample(signed_bits, 40):
        path.write_bytes(with_bit_flipped(packet, bit))
        assert relkit("verify", release / LINUX, "--key", gpg.key).code in (1, 3), bit


@pytest.mark.parametrize("keeps_the_plain_copy", [True, False])
def test_clear_signed_sums(gpg, strangers, release, keeps_the_plain_copy):
    gpg.sign(release / SUMS, "--clearsign")
    if not keeps_the_plain_copy:
        (release / SUMS).unlink()
    assert not verify(release, "--key", gpg.key, exits=0).details("warn")
    verify(release / LINUX, "--key", gpg.key, exits=0)
    verify(release, *strangers, exits=1)

    message = release / f"{SUMS}.asc"
    genuine, line = message.read_bytes(), sums_of({"more": b"more"})
    folder_of(release, {"more": b"more"})
    for changed in (line + genuine, genuine + line, genuine.replace(b"\n\n", b"\n\n" + line, 1)):
        message.write_bytes(changed)
        verify(release / "more", "--key", gpg.key, exits=1)


def test_an_expired_key_fails_though_it_signed_in_time(gpg_home, release):
    signer = Gpg(gpg_home, "expired", "2y")
    signer.sign(release / LINUX)
    verify(release / LINUX, "--key", signer.key, exits=1).says("fail", LINUX, "expired on 2021-12")

    earlier = shutil.copy(signer.key, gpg_home / "earlier.asc")
    signer.gpg("--faked-system-time=20210601T000000", "--quick-set-expire", signer.fingerprint, "never")
    signer.export()
    verify(release / LINUX, "--key", signer.key, exits=3).says("unchecked", LINUX, "renewed on 2021-06")
    verify(release / LINUX, "--key", signer.key, "--key", earlier, exits=0)


def test_a_revoked_key_fails_though_it_signed_before(gpg_home, release):
    signer = Gpg(gpg_home, "revoked")
    signer.sign(release / LINUX)
    earlier = shutil.copy(signer.key, gpg_home / "unrevoked.asc")
    signer.edit("revkey", "y", "3", "", "y")  # The mildest reason: no longer used.
    verify(release / LINUX, "--key", signer.key, exits=1).says("fail", LINUX, "revoked")
    verify(release / LINUX, "--key", earlier, "--key", signer.key, exits=1).says("fail", LINUX, "revoked")


@pytest.mark.parametrize(("lifetime", "fault"), [("2y", "expired"), ("never", "revoked")])
def test_an_expired_or_revoked_subkey_fails(gpg_home, release, lifetime, fault):
    signer = Gpg(gpg_home, f"subkey-{fault}")
    signer.gpg(IN_2020, "--quick-add-key", signer.fingerprint, "ed25519", "sign", lifetime)
    signer.export()
    signer.sign(release / LINUX)
    if fault == "revoked":
        verify(release / LINUX, "--key", signer.key, exits=0)
        signer.edit("key 1", "revkey", "y", "3", "", "y")
    verify(release / LINUX, "--key", signer.key, exits=1).says("fail", LINUX, "subkey", fault)


def test_a_signature_on_sha1_fails(gpg_home, release):
    signer = Gpg(gpg_home, "weak")
    signer.gpg(IN_2020, "--quick-add-key", signer.fingerprint, "rsa2048", "sign", "never")
    signer.export()
    signer.sign(release / LINUX, "--digest-algo=SHA1", "--detach-sign")
    verify(release / LINUX, "--key", signer.key, exits=1).says("fail", LINUX, "SHA-1")


def test_a_key_ring_and_a_large_file(gpg, strangers, release, tmp_path, monkeypatch):
    monkeypatch.setattr("relkit.verify.listing.SUMS_LIMIT", 1)
    gpg.sign(release / LINUX)
    gpg.gpg("--output", tmp_path / "binary", "--export", "other@example.com", gpg.fingerprint)
    (tmp_path / "KEYS").write_text(f"Our keys\n{strangers[3].read_text()}\nand\n{gpg.key.read_text()}")
    for name in ("binary", "KEYS"):
        verify(release / LINUX, "--key", tmp_path / name, exits=0).says("pass", LINUX, gpg.fingerprint)
    (release / SUMS).unlink()
    verify(folder_of(release, {LINUX: b"other"}) / LINUX, "--key", gpg.key, exits=1)


def test_a_secret_key_is_refused(gpg, minisign, release, tmp_path):
    (tmp_path / "secret").write_text(gpg.gpg("--armor", "--export-secret-keys", gpg.fingerprint))
    for secret in (tmp_path / "secret", minisign.key.with_suffix(".key")):
        assert "is a secret key" in relkit("verify", release, "--key", secret).exits(2).stderr
