import pytest

from tests.support.publishing import open_world

CHANGELOG = "# Changelog\n\n## 1.1.0\n\n- Greets twice.\n\n## 1.0.0\n\n- First release.\n"


def _world_fixture(name, tables):
    """Two fixtures: a world that is built once, and under `name` the same with empty hosts."""

    @pytest.fixture(scope="session", name=f"{name}_once")
    def once(tmp_path_factory):
        with open_world(tmp_path_factory.mktemp(name), tables) as world:
            yield world

    @pytest.fixture(name=name)
    def emptied(request):
        return request.getfixturevalue(f"{name}_once").reset()

    return once, emptied


_plain_once, _plain = _world_fixture("plain", lambda _urls: {"files": {"CHANGELOG.md": CHANGELOG}})
_tapped_once, _tapped = _world_fixture("tapped", lambda _urls: {"channels": {"repository": "../git/tap"}})
_remote_once, _remote = _world_fixture(
    "remote",
    lambda urls: {"channels": {"repository": f"{urls['git']}/tap"}, "build": {"targets": ["linux-x64"]}},
)
_apart_once, _apart = _world_fixture(
    "apart",
    lambda _urls: {
        "channels": {
            "repository": "../git/tap",
            "homebrew": {"repository": "../git/brew"},
            "scoop": {"repository": "../git/scoop"},
        }
    },
)
_static_once, _static = _world_fixture(
    "static",
    lambda urls: {"release": {"url": f"{urls['site']}/{{tag}}"}, "channels": {"repository": "../git/tap"}},
)
_named_once, _named = _world_fixture("named", lambda _urls: {"project": {"tag": "{name}-{version}"}})
_prefixed_once, _prefixed = _world_fixture("prefixed", lambda _urls: {"project": {"tag": "cli/v{version}"}})
