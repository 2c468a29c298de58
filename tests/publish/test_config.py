import pytest

from relkit.config.load import parse_settings
from relkit.system.errors import InputError
from tests.support.projects import to_toml

RAW = "https://raw.githubusercontent.com/acme/tap/HEAD"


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
