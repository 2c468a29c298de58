"""An end user's machine: an empty home, and a PATH with chosen programs alone."""

import os
import shlex
import subprocess

from tests.support.commands import run
from tests.support.needs import missing, program

SHELLS = ("dash", "bash", "zsh", "ksh", "mksh", "busybox")
_BASICS = """sh cat chmod cp cut date dd dirname expr getconf grep gzip head id ldd ln mkdir mktemp mv
    od printf readlink rm rmdir sed tail tar tr wc curl openssl sha256sum"""
_QUIET = {"POWERSHELL_TELEMETRY_OPTOUT": 1, "POWERSHELL_UPDATECHECK": "Off", "DO_NOT_TRACK": 1, "NO_COLOR": 1}


def files_in(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }


class Machine:
    """Options are spelt as for install.sh. `env` may be changed, and `prefix` is a command to run under."""

    def __init__(self, root):
        self.root, self.prefix = root, []
        self.home, self.temp, self.tools = (root / name for name in ("user", "temp", "tools"))
        for folder in (self.home, self.temp, self.tools):
            folder.mkdir(parents=True)
        self.env = _QUIET | {"HOME": self.home, "TMPDIR": self.temp, "PATH": self.tools, "SHELL": "/bin/sh"}
        self.env |= dict.fromkeys(("SUDO_USER", "ZDOTDIR", "CURL_HOME", "WGETRC"))
        self.add(*_BASICS.split())
        self.fake("sleep", f"exec {program('sleep')} 0.05")
        self.fake("uname", "case $1 in -s) echo Linux ;; -m) echo x86_64 ;; esac")

    def add(self, *names):
        for name in names:
            self.remove(name)
            (self.tools / name).symlink_to(program(name))

    def remove(self, *names):
        for name in names:
            (self.tools / name).unlink(missing_ok=True)

    def fake(self, name, script):
        self.remove(name)
        (self.tools / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.tools / name).chmod(0o755)

    def wrap(self, name, before=":", after=":"):
        """Run these shell commands around the real program."""
        self.fake(name, f'{before}\n{program(name)} "$@" || exit\n{after}')

    def mount(self, before, after=":"):
        """Run in a mount namespace of its own, between these two shell commands."""
        unshare = [program("unshare"), "--map-root-user", "--mount"]
        if run(*unshare, "true").code:
            missing("support for user namespaces")
        tools = f"PATH={shlex.quote(os.environ['PATH'])}"
        script = f'({tools}; {before}) || exit 99; "$@"; code=$?; ({tools}; {after}); exit $code'
        self.prefix = [*unshare, program("sh"), "-c", script, "sh"]

    def run(self, *command, stdin=""):
        return run(*self.prefix, *command, cwd=self.root, env=self.env, stdin=stdin, timeout=120)

    def run_file(self, path, *options):
        return self.run(*self.command_for(path, *options))

    def start(self, path):
        """Start a script, whose output can be read as it comes."""
        env = {name: str(value) for name, value in (os.environ | self.env).items() if value is not None}
        return subprocess.Popen(self.command_for(path), env=env, stdout=subprocess.PIPE, text=True)

    def save(self, release):
        path = self.root / self.script
        path.write_bytes(release[self.script])
        return path

    def install(self, release, *options):
        return self.run_file(self.save(release), *options)

    def update(self, *options):
        return self.run_file(self.dir / self.kept_copy, *options)

    @property
    def program(self):
        return self.dir / f"hello{self.exe}"

    @property
    def store(self):
        return self.dir / ".hello-files"

    def start_program(self, name, *arguments):
        """Return what an installed command prints. On Windows, it starts the launcher for Git's bash."""
        for real in self.store.glob("*/**/*.exe"):
            real.chmod(0o755)
        command = [program("sh"), self.dir / name, *arguments]
        return run(*command, env={"PATH": self.tools}).exits(0).stdout.strip()

    @property
    def installed(self):
        """What the installed program says it is, as "VERSION TARGET"."""
        return run("sh", self.program).exits(0).stdout.strip().removeprefix("hello ")

    @property
    def version(self):
        return self.installed.split()[0]

    def refuses(self, attempt, cause, code=1):
        """It fails, names the cause, and leaves every file as it was."""
        before = files_in(self.home)
        outcome = attempt().exits(code)
        assert cause in outcome.stderr, outcome.output
        assert files_in(self.home) == before
        assert not list(self.temp.glob("*hello*"))
        return outcome


class ShellMachine(Machine):
    script, kept_copy, exe = "install.sh", "hello-update", ""
    target, archive = "linux-x64", "hello-linux-x64.tar.gz"

    def __init__(self, root, shell="dash"):
        super().__init__(root)
        self.dir = self.home / ".local" / "bin"
        self.receipt = self.dir / ".hello-receipt"
        self.completion = self.home / ".local/share/zsh/site-functions/_hello"
        self.shell = [program(shell), "sh"] if shell == "busybox" else [program(shell)]

    def command_for(self, path, *options):
        return [*self.shell, path, *options]

    def command(self, text):
        return self.run(*self.shell, "-c", text)

    def pipe(self, release, *options):
        return self.run(*self.shell, "-s", "--", *options, stdin=release[self.script].decode())

    def only_busybox(self):
        self.remove(*(path.name for path in self.tools.iterdir()))
        for name in run(program("busybox"), "--list").stdout.split():
            (self.tools / name).symlink_to(program("busybox"))
        self.shell = [self.tools / "sh"]


class PowerShellMachine(Machine):
    script, kept_copy, exe = "install.ps1", ".hello-update.ps1", ".exe"
    target, archive = "windows-x64", "hello-windows-x64.zip"

    def __init__(self, root):
        super().__init__(root)
        self.dir = self.home / "Local" / "Programs" / "hello"
        self.receipt = self.dir / ".hello-receipt.json"
        self.completion = self.dir / "completions/hello.ps1"
        self.pwsh = [program("pwsh"), "-NoProfile", "-NonInteractive"]
        # pwsh's own files stay out of the home, and its start-up cache serves every test.
        own = dict.fromkeys(("XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME"), root.parents[1] / "pwsh")
        self.env |= own | {"LOCALAPPDATA": self.home / "Local", "PROCESSOR_ARCHITECTURE": "AMD64"}

    def command_for(self, path, *options):
        spelt = (
            "-" + option.title().replace("-", "") if str(option).startswith("--") else option
            for option in options
        )
        return [*self.pwsh, "-File", path, *spelt]

    def command(self, text):
        return self.run(*self.pwsh, "-Command", text)

    def pipe(self, release):
        return self.command(f"irm {release.url}/install.ps1 | iex")

    def call(self, release, text):
        """Run `text` with the installer's functions defined."""
        functions = (
            f"(Get-Command '{self.save(release)}').ScriptBlock.Ast"
            ".FindAll({ $args[0] -is [Management.Automation.Language.FunctionDefinitionAst] }, $true)"
        )
        return self.command(f"{functions} | % {{ iex $_.Extent.Text }}; {text}").exits(0)
