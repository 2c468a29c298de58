"""The installers refuse files that are not the released ones."""

import pytest
from cryptography.hazmat.primitives.asymmetric.utils import encode_dss_signature

from tests.support.needs import program
from tests.support.sample_release import KEY, NEXT_KEY, STRANGERS_KEY, sha256


def line_of(release, name):
    return f"{sha256(release[name])}  {name}\n".encode()


def test_a_flipped_bit_is_refused_even_with_checks_skipped(in_use, site):
    release = site.publish()
    damaged = bytearray(release[in_use.archive])
    damaged[len(damaged) // 2] ^= 1
    release[in_use.archive] = bytes(damaged)
    outcome = in_use.refuses(lambda: in_use.install(release, "--provenance", "skip"), "checksum mismatch")
    assert "verified" not in outcome.output


def test_another_valid_archive_is_refused(in_use, site):
    release = site.publish()
    release[in_use.archive] = site.publish("1.1.0")[in_use.archive]
    in_use.refuses(lambda: in_use.install(release), "is not the file that was released")


def test_a_swapped_archive_is_refused_though_its_sums_are_signed(in_use, site):
    release = site.publish()
    release.replace(in_use.archive, site.publish("1.1.0")[in_use.archive], signers=(KEY,))
    in_use.refuses(lambda: in_use.install(release), "another digest")


@pytest.mark.parametrize(
    ("edit", "cause"),
    [
        (lambda line: b"", "does not list"),
        (lambda line: line * 2, "twice"),
        (lambda line: line[1:], "another digest"),
        (lambda line: line[64:], "does not list"),
    ],
    ids=["empty", "twice", "short digest", "no digest"],
)
def test_sums_must_list_the_archive_once(in_use, site, edit, cause):
    release = site.publish()
    release.set_sums(edit(line_of(release, in_use.archive)))
    in_use.refuses(lambda: in_use.install(release), cause)


def test_missing_sums_are_refused(in_use, site):
    release = site.publish()
    del release["SHA256SUMS"]
    in_use.refuses(lambda: in_use.install(release, "--provenance", "skip"), "SHA256SUMS: HTTP 404")


def test_similar_names_and_other_spellings_in_the_sums_do_not_mislead(machine, site):
    release, name = site.publish(), machine.archive
    others = f"{'0' * 64}  {name}.cdx.json\n{'1' * 64}  other-{name}\n{'2' * 64}  other  {name}\n"
    release.set_sums(f"{others}{sha256(release[name]).upper()} *{name}\r\n".encode())
    machine.install(release).exits(0)
    assert machine.version == "1.2.0"


def test_a_bom_before_the_sums_is_passed_over(machine, site):
    release = site.publish()
    release.set_sums(b"\xef\xbb\xbf" + line_of(release, machine.archive))
    machine.install(release).exits(0)
    assert machine.version == "1.2.0"


def test_a_missing_signature_is_refused(in_use, site):
    release = site.publish()
    del release["SHA256SUMS.sig"]
    in_use.refuses(lambda: in_use.install(release), "SHA256SUMS.sig: HTTP 404")


@pytest.mark.parametrize(
    "forge",
    [
        STRANGERS_KEY.sign,
        lambda sums: KEY.sign(sums + b"\n"),
        lambda sums: b"",
        lambda sums: b"<html></html>",
    ],
    ids=["another key", "other sums", "empty", "a page"],
)
def test_a_wrong_signature_is_refused(in_use, site, forge):
    release = site.publish()
    release["SHA256SUMS.sig"] = forge(release["SHA256SUMS"])
    in_use.refuses(lambda: in_use.install(release), "not by a key that this installer trusts")


def test_any_trusted_key_will_do(machine, site):
    release = site.publish(keys=(KEY, NEXT_KEY), signers=(NEXT_KEY,))
    assert f"verified with key {NEXT_KEY.public.id}" in machine.install(release).exits(0).stdout


def test_skipped_checks_are_reported_as_not_checked(machine, site):
    release = site.publish()
    del release["SHA256SUMS.sig"]
    machine.env["HELLO_PROVENANCE"] = "skip"
    output = machine.install(release).exits(0).stdout
    assert "signature   not checked: you chose to skip it" in output
    assert "provenance  not checked: you chose to skip it" in output


def test_a_missing_openssl_is_reported_and_refused_on_request(sh, site):
    release = site.publish()
    sh.remove("openssl")
    sh.refuses(lambda: sh.install(release, "--provenance", "require"), "openssl is not installed")
    assert "signature   not checked: openssl is not installed" in sh.install(release).exits(0).stdout


def test_a_broken_openssl_refuses(sh, site):
    sh.fake("openssl", f'[ "$3" != -verify ] || exit 127; exec {program("openssl")} "$@"')
    sh.refuses(lambda: sh.install(site.publish()), "signature")


@pytest.mark.parametrize("tool", ["sha256sum", "shasum", "openssl"])
def test_any_one_hash_tool_will_do(sh, site, tool):
    sh.remove("sha256sum", "openssl")
    sh.add(tool)
    release = site.publish()
    sh.install(release).exits(0)
    release[sh.archive] = release[sh.archive][:-1]
    sh.refuses(lambda: sh.install(release), "checksum mismatch")


def test_no_hash_tool_or_a_silent_one_refuses(sh, site):
    release = site.publish()
    sh.remove("sha256sum", "openssl")
    sh.refuses(lambda: sh.install(release), "install sha256sum, shasum or openssl")
    sh.fake("sha256sum", "")
    sh.refuses(lambda: sh.install(release), "checksum mismatch")


def test_a_piped_script_keeps_no_copy_but_its_own_text(sh, site):
    release = site.publish()
    genuine = dict(release)
    sh.remove("openssl")
    release.replace("install.sh", release["install.sh"] + b"touch ran\n")
    sh.refuses(lambda: sh.pipe(genuine), "differs from the script that is running")


def test_der_signatures_of_every_length_are_converted(ps, site):
    pairs = [(r, s) for r in (1, 2**247, 2**255 - 1, 2**256 - 1) for s in (128, 2**248, 2**255)]
    good = [encode_dss_signature(*pair) for pair in pairs]
    bad = [good[-1][:cut] for cut in range(1, 72)] + [good[-1] + b"\0", encode_dss_signature(2**256, 1)]
    listed = ",".join(f"'{der.hex()}'" for der in good + bad)
    printed = ps.call(site.publish(), f"{listed} | % {{ ConvertFrom-Der (ConvertFrom-Hex $_) }}").stdout
    assert printed.split() == [f"{r:064x}{s:064x}" for r, s in pairs]
