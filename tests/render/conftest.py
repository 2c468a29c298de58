from pathlib import Path

import pytest

from tests.support.commands import run
from tests.support.machines import PowerShellMachine, ShellMachine
from tests.support.needs import CHECKOUT, program
from tests.support.release_site import Site
from tests.support.repositories import write_files

# pwsh and relkit take a second to start, and each further shell repeats a test. Those cases are `system`
# tests, but for the first such case of these.
QUICK_EVERYWHERE = {
    "test_a_clean_install_and_uninstall_in_powershell",
    "test_a_flipped_bit_is_refused_even_with_checks_skipped",
    "test_a_wrong_signature_is_refused",
    "test_an_installer_replaced_along_with_its_sums_never_runs",
    "test_a_keyless_release_installs",
    "test_install_ps1_has_no_syntax_that_only_powershell_7_knows",
    "test_powershell_computes_relkits_sort_key",
}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    quick = set(QUICK_EVERYWHERE)
    for item in items:
        if item.path.parent != Path(__file__).parent or not _is_slow(item):
            continue
        if item.originalname in quick:
            quick.remove(item.originalname)
        else:
            item.add_marker(pytest.mark.system)


def _is_slow(item):
    case = getattr(getattr(item, "callspec", None), "params", {})
    is_powershell = "ps" in item.fixturenames or case.get("machine") == "ps"
    return is_powershell or case.get("verifier") == "relkit" or case.get("shell", "dash") != "dash"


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
