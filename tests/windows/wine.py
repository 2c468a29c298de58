"""A Windows machine under Wine, made from what scripts/setup-wine installs."""

import io
import os
import re
import shutil
import subprocess
import sysconfig
import zipfile
from contextlib import contextmanager
from pathlib import Path

from tests.support.commands import Outcome
from tests.support.needs import CHECKOUT

INSTALLED = (CHECKOUT / ".tools" / "wine").resolve()
PYTHON = INSTALLED / "programs" / "python.exe"
PWSH = INSTALLED / "programs" / "powershell" / "pwsh.exe"

_HERE = Path(__file__).parent
_ECDSA = INSTALLED / "ecdsa.dll"
_TEMPLATE = INSTALLED / "prefix"
_SETTINGS = {
    "LC_ALL": "C.UTF-8",
    "WINEDEBUG": "-all",
    # Wine would otherwise offer to download a browser, write desktop menus, and wait in a debugger.
    "WINEDLLOVERRIDES": "mshtml,winemenubuilder.exe,winedbg.exe,wbemprox=",
    "POWERSHELL_TELEMETRY_OPTOUT": "1",
    "POWERSHELL_UPDATECHECK": "Off",
}
_SILENT = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
_HOLDS_THE_DESKTOP = """
import ctypes, time
ctypes.windll.user32.GetDesktopWindow()
print("ready", flush=True)
time.sleep(3600)
"""
# Without a console, pwsh under Wine runs nothing and exits 0. This gives a program a hidden one.
_IN_A_CONSOLE = """
import subprocess, sys
done = subprocess.run(sys.argv[1:], input=b"", capture_output=True, creationflags=subprocess.CREATE_NO_WINDOW)
sys.stdout.buffer.write(done.stdout)
sys.stderr.buffer.write(done.stderr)
sys.exit(done.returncode)
"""


def windows_path(path):
    """Spell a path as Windows programs know it. Drive Z: is the Linux root."""
    return re.sub(r"^Z:.*/drive_c(?=/)", "C:", f"Z:{path}").replace("/", "\\")


def python_program(source):
    """Return a real .exe that runs this Python source: pip's launcher, an interpreter's line, and a zip."""
    launcher = INSTALLED / "packages/pip/_vendor/distlib/t64.exe"
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as members:
        members.writestr(zipfile.ZipInfo("__main__.py"), source)
    return launcher.read_bytes() + f'#!"{windows_path(PYTHON)}" -IS\n'.encode() + archive.getvalue()


class Windows:
    """Runs Windows programs. An argument or variable that is a Path is given in its Windows form."""

    def __init__(self, prefix):
        self.prefix = prefix
        self.variables = {}

    def start(self, *command, cwd=None, env=None, stdout=subprocess.PIPE, stderr=subprocess.PIPE):
        variables = os.environ | _SETTINGS | self.variables | (env or {}) | {"WINEPREFIX": str(self.prefix)}
        return subprocess.Popen(
            ["wine", *map(_as_text, command)],
            cwd=cwd or self.prefix,
            env={name: _as_text(value) for name, value in variables.items()},
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )

    def run(self, *command, cwd=None, env=None, timeout=120):
        """Run a program to its end. Its output keeps its line ends; bytes that are not UTF-8 are escaped."""
        program = self.start(*command, cwd=cwd, env=env)
        printed = [
            stream.decode(errors="backslashreplace") for stream in program.communicate(timeout=timeout)
        ]
        return Outcome(program.returncode, *printed)

    def run_in_console(self, *command, **options):
        return self.run(PYTHON, "-IS", "-c", _IN_A_CONSOLE, *command, **options)

    def relkit(self, *arguments, **options):
        return self.run(PYTHON, "-P", "-m", "relkit", *arguments, **options)

    def pwsh(self, *arguments, **options):
        return self.run_in_console(PWSH, "-NoProfile", "-NonInteractive", *arguments, **options)

    @contextmanager
    def switched_on(self):
        """Run this prefix's own wineserver, and at the end stop it with all that it still runs."""
        self._steer_server("--persistent")
        try:
            # With mscoree, a new prefix would offer to download Mono; pwsh needs it later, though.
            overrides = {"WINEDLLOVERRIDES": f"mscoree,{_SETTINGS['WINEDLLOVERRIDES']}"}
            # Wine's services and its desktop inherit the output of the first program that needs them,
            # and would hold a test's pipe open. So they are started here.
            assert self.start("wineboot", env=overrides, **_SILENT).wait(300) == 0
            desktop = self.start(PYTHON, "-IS", "-c", _HOLDS_THE_DESKTOP, stderr=subprocess.DEVNULL)
            with desktop.stdout:
                assert desktop.stdout.readline().strip() == b"ready"
            yield
        finally:
            self._steer_server("--kill")
            self._steer_server("--wait")

    def _steer_server(self, option):
        variables = os.environ | _SETTINGS | {"WINEPREFIX": str(self.prefix)}
        subprocess.run(["wineserver", option], env=variables, check=False, **_SILENT)


@contextmanager
def fresh_windows(folder):
    """Yield a machine with a registry and user of its own, which runs the relkit of this checkout."""
    windows = Windows(folder / "prefix")
    shutil.copytree(_TEMPLATE, windows.prefix, symlinks=True, ignore=shutil.ignore_patterns("windows"))
    (windows.prefix / "drive_c/windows").symlink_to(_TEMPLATE / "drive_c/windows")
    for name in ("bin", "temp"):
        (folder / name).mkdir()
    (folder / "bin/git.exe").write_bytes(python_program((_HERE / "git.py").read_text()))
    # The version and origin of relkit, which `python -m relkit` in a checkout would lack.
    for record in Path(sysconfig.get_path("purelib")).glob("relkit-*.dist-info"):
        shutil.copytree(record, folder / "metadata" / record.name)
    windows.variables = {
        "WINEPATH": ";".join(map(windows_path, [folder / "bin", PYTHON.parent, PWSH.parent])),
        "PYTHONPATH": ";".join(map(windows_path, [CHECKOUT, folder / "metadata"])),
        "DOTNET_STARTUP_HOOKS": _ECDSA,
    }
    with windows.switched_on():
        for name in ("TEMP", "TMP"):
            windows.run("reg", "add", r"HKCU\Environment", "/f", "/v", name, "/d", folder / "temp").exits(0)
        yield windows


def make_template():
    """Make the prefix that each machine copies, and compile the stand-in for ECDsa."""
    windows = Windows(_TEMPLATE)
    _TEMPLATE.mkdir()
    with windows.switched_on():
        windows.run("winecfg", "-v", "win10").exits(0)
        command = "Add-Type -LiteralPath $env:SOURCE -OutputAssembly $env:ASSEMBLY"
        compiled = windows.pwsh("-Command", command, env={"SOURCE": _HERE / "ecdsa.cs", "ASSEMBLY": _ECDSA})
    assert _ECDSA.exists(), compiled.output


def _as_text(value):
    if isinstance(value, Path):
        return windows_path(value)
    return str(value)


if __name__ == "__main__":
    make_template()
