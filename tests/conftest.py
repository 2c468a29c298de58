"""Every test gets a home of its own, an environment with no CI identity, and no network but loopback."""

import os
import socket

import pytest
from hypothesis import HealthCheck, settings

from relkit.system.urls import is_loopback

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

_FOREIGN = ("GITHUB_", "GH_", "ACTIONS_", "RUNNER_", "RELKIT_", "XDG_", "GIT_", "SIGSTORE_", "NO_COLOR")


def _isolate(patch, home):
    for name in ("HOME", "USERPROFILE"):
        patch.setenv(name, str(home))


@pytest.fixture(scope="session", autouse=True)
def _closed_world(tmp_path_factory):
    resolve = socket.getaddrinfo

    def loopback_only(host, *arguments, **options):
        name = host.decode() if isinstance(host, bytes) else host or "localhost"
        if not is_loopback(f"http://[{name}]" if ":" in name else f"http://{name}"):
            pytest.fail(f"a test reached for {name}")
        return resolve(host, *arguments, **options)

    # Child programs are sent to a proxy port that is held but never listens.
    with pytest.MonkeyPatch.context() as patch, socket.socket() as dead_end:
        dead_end.bind(("127.0.0.1", 0))
        for name in [name for name in os.environ if name.startswith(_FOREIGN)]:
            patch.delenv(name)
        for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
            patch.setenv(name, f"http://127.0.0.1:{dead_end.getsockname()[1]}")
        for name in ("no_proxy", "NO_PROXY"):
            patch.setenv(name, "127.0.0.1,localhost")
        patch.setenv("GIT_CONFIG_NOSYSTEM", "1")
        patch.setenv("RELKIT_RETRY_DELAY", "0")
        patch.setenv("RELKIT_DEBUG", "1")
        patch.setattr(socket, "getaddrinfo", loopback_only)
        _isolate(patch, tmp_path_factory.mktemp("shared-home"))
        yield


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("home")
    _isolate(monkeypatch, folder)
    return folder
