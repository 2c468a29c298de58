import pytest

from tests.support.git_server import GitServer
from tests.support.registry import Registry


@pytest.fixture
def server(tmp_path_factory, monkeypatch):
    with GitServer(tmp_path_factory.mktemp("server")) as running:
        monkeypatch.setenv("GITHUB_SERVER_URL", running.url)
        yield running


@pytest.fixture
def registry(monkeypatch):
    with Registry() as running:
        monkeypatch.setenv("RELKIT_REGISTRY_MIRRORS", f"docker.io={running.url},ghcr.io={running.url}")
        yield running
