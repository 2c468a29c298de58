import pytest

from relkit.config.load import parse_settings
from relkit.system.errors import InputError
from tests.support.projects import to_toml

RAW = "https://raw.githubusercontent.com/acme/tap/HEAD"
PROJECT = {"name": "hello", "repository": "https://github.com/acme/hello"}


def channels(**table):
    return parse_settings(to_toml({"channels": table}).encode(), "relkit.toml").channels


@pytest.mark.parametrize(
    ("repository", "served_at"),
    [
        ("https://github.com/acme/tap", RAW),
        ("https://GitHub.com/acme/tap.git/", RAW),
        ("git@github.com:acme/tap.git", RAW),
        ("ssh://git@github.com/acme/tap", RAW),
        ("https://git.example/acme/tap", None),
        ("../my tap é", None),
        ("C:\\taps\\mine", None),
    ],
)
def test_any_git_url_or_path_will_do(repository, served_at):
    assert channels(repository=repository).served_at == served_at


@pytest.mark.parametrize(
    ("repository", "cause"),
    [
        ("https://hunter22@github.com/acme/tap", "RELKIT_CHANNELS_TOKEN"),
        ("ssh://git:hunter22@git.example/tap", "RELKIT_CHANNELS_TOKEN"),
        ("http://git.example/tap", "https:// or ssh://"),
        ("git://git.example/tap", "https:// or ssh://"),
        ("https://git.example/tap?a=b", "no query"),
        ("ext::program", "a git URL or a path"),
        ("--option", "a git URL or a path"),
        ("", "at least 1 character"),
    ],
)
def test_an_address_that_is_unsafe_is_refused_and_not_repeated(repository, cause):
    with pytest.raises(InputError, match=f"channels.scoop.repository: .*{cause}") as refusal:
        channels(repository="tap", scoop={"repository": repository})
    assert "hunter22" not in str(refusal.value)


def test_latest_is_always_a_channel():
    with pytest.raises(InputError, match="should include latest"):
        channels(repository="tap", names=["beta", "stable"])


@pytest.mark.parametrize(
    ("tables", "cause"),
    [
        ({"channels": {"repository": "tap", "aliases": {"beta": "latest"}}}, "beta is a channel itself"),
        (
            {"channels": {"repository": "tap", "aliases": {"a": "b", "b": "beta"}}},
            "a should stand for one of",
        ),
        ({"channels": {"repository": "tap", "aliases": {"../up": "beta"}}}, "channels.aliases"),
        ({"project": PROJECT | {"maintainer": "A\nDepends: x <a@b.example>"}}, "a name and an address"),
        ({"project": PROJECT | {"former-repositories": ["acme/old"]}}, "web address"),
        ({"release": {"checksums": ["sums/{version}.txt"]}}, "a file's name"),
        ({"release": {"checksums": ["{asset}"]}}, "would replace each asset"),
        ({"release": {"checksums": ["{assets}.sha256"]}}, "is not a placeholder"),
        ({"release": {"notes": "git"}}, "'changelog' or 'github'"),
        ({"release": {"install-note": "\x1b[2J"}}, "control character"),
        ({"release": {"install-note": "x" * 2001}}, "limit of 2000"),
        ({"release": {"homebrew-depends": ['git"; exit']}}, "not a package's name"),
        ({"release": {"homebrew-depends": [{"name": "git", "os": "mac"}]}}, "'macos' or 'linux'"),
        ({"release": {"scoop-depends": ["https://apps.example/x.json"]}}, "not a package's name"),
    ],
)
def test_a_wrong_value_is_refused_with_its_cause(tables, cause):
    with pytest.raises(InputError, match=cause):
        parse_settings(to_toml(tables).encode(), "relkit.toml")


def test_a_formulas_dependency_is_a_name_or_a_table():
    text = b'[release]\nhomebrew-depends = ["openssl@3", { name = "acme/tap/x", os = "linux" }]'
    depends = parse_settings(text, "relkit.toml").release.homebrew_depends
    assert [(formula.name, formula.os) for formula in depends] == [
        ("openssl@3", None),
        ("acme/tap/x", "linux"),
    ]
