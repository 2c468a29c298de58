import pytest

from relkit.system import console
from relkit.system.secrets import scrub


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("grüße 你好", "grüße 你好"),
        ("a\npass  forged", "a\\npass  forged"),
        ("\x1b[2Kgone\r", "\\x1b[2Kgone\\r"),
        ("exe.\u202etxt", "exe.\\u202etxt"),
        ("  ::add-mask::x", "  : :add-mask::x"),
        ("see ##[error]x", "see ## [error]x"),
    ],
)
def test_untrusted_text_steers_neither_a_terminal_nor_the_runner(text, shown):
    assert console.printable(text) == shown


def test_secrets_are_masked_on_both_streams(monkeypatch, capsys):
    monkeypatch.setenv("RELKIT_KEY", "-----BEGIN PRIVATE KEY-----\nplantedline1\nplantedline2\n-----END")
    monkeypatch.setenv("GH_TOKEN", "planted-token\n")
    console.result("a planted-token b")
    console.error("plantedline2")
    assert capsys.readouterr() == ("a *** b\n", "error: ***\n")


def test_credentials_in_an_address_are_masked_but_an_ssh_user_is_not():
    assert scrub("https://me:pw@host/a https://token@host/b") == "https://***@host/a https://***@host/b"
    assert scrub("ssh://git@host/a docker://alpine@sha256:0") == "ssh://git@host/a docker://alpine@sha256:0"


def test_an_image_with_a_tag_and_a_digest_is_not_taken_for_credentials():
    assert scrub("docker://alpine:3.20@sha256:00") == "docker://alpine:3.20@sha256:00"
