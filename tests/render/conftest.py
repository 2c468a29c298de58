from pathlib import Path

import pytest

from tests.support.commands import run
from tests.support.machines import PowerShellMachine, ShellMachine
from tests.support.needs import CHECKOUT, program
from tests.support.release_site import Site
from tests.support.repositories import write_files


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


class Brew:
    """Real Ruby, with a stand-in for Homebrew."""

    def __init__(self, folder):
        self.folder, self.keg = folder, folder / "keg"

    def __call__(self, formula, os="linux", cpu="intel"):
        """Return what the formula declares."""
        return self.run(formula, os=os, cpu=cpu).exits(0).json

    def install(self, release, **platform):
        """Install the release's formula, and run its test."""
        write_files(self.folder / "release", release)
        return self.run(release["hello.rb"], self.folder / "release", **platform)

    def run(self, formula, *source, os="linux", cpu="intel", env=None):
        (self.folder / "formula.rb").write_bytes(formula)
        ruby = [program("ruby"), "--disable-gems", CHECKOUT / "tests/support/homebrew.rb"]
        return run(*ruby, "./formula.rb", os, cpu, *source, cwd=self.folder, env=env)


@pytest.fixture
def brew(tmp_path):
    return Brew(tmp_path)
