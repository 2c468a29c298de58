import pytest

from tests.support.audits import RECORDS, Gate
from tests.support.server import Response, Server


@pytest.fixture
def unexpected():
    """Where every service points unless a test says otherwise. Nothing may ask it."""
    with Server(lambda _: Response(418)) as server:
        yield server
    assert not server.requests


@pytest.fixture
def gate(tmp_path, unexpected):
    root = tmp_path / "my project"
    root.mkdir()
    return Gate(root, tmp_path / "osv", unexpected.url).knows(*RECORDS)
