from pathlib import Path

import pytest

from tests.support.machines import PowerShellMachine, ShellMachine
from tests.support.release_site import Site


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """pwsh takes a second to start, so of a test's many cases it runs all but the first as `system` tests."""
    seen = set()
    for item in items:
        if item.path.parent == Path(__file__).parent and _runs_on_powershell(item):
            if item.function in seen:
                item.add_marker(pytest.mark.system)
            seen.add(item.function)


def _runs_on_powershell(item):
    return hasattr(item, "callspec") and item.callspec.params.get("machine") == "ps"


@pytest.fixture
def site():
    with Site() as running:
        yield running


@pytest.fixture
def sh(tmp_path):
    return ShellMachine(tmp_path / "sh")


@pytest.fixture
def ps(tmp_path):
    return PowerShellMachine(tmp_path / "ps")


@pytest.fixture(params=["sh", "ps"])
def machine(request):
    """Each test that takes this runs for both installers."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def in_use(machine):
    """A machine that has an old binary to lose."""
    machine.dir.mkdir(parents=True)
    machine.program.write_text("echo hello 0.9.0 old\n")
    return machine
