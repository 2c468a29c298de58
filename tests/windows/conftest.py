import pytest

from tests.support.needs import missing, program
from tests.windows.wine import INSTALLED, fresh_windows


@pytest.fixture(scope="session")
def windows(tmp_path_factory):
    program("wine")
    if not any(INSTALLED.glob("installed-*")):
        missing("the Windows set-up that scripts/setup-wine makes")
    with fresh_windows(tmp_path_factory.mktemp("windows")) as machine:
        yield machine
