"""`relkit try`, which the install job runs: does with a release what its users will.

Some runners lack cryptography, so the release is bound by its digest, and its installer verifies it.
"""

import hashlib
import re
import sys
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from tempfile import mkdtemp

from relkit.hosts import host_at
from relkit.hosts.github import GitHubHost
from relkit.hosts.host import Host
from relkit.hosts.web import WebHost
from relkit.model import names
from relkit.model.checksums import parse_sums
from relkit.model.manifest import MANIFEST_LIMIT, Asset, Contents, Manifest
from relkit.release.script import run_command
from relkit.services.github.api import Api
from relkit.system import console, process
from relkit.system.errors import CheckError, IncompleteError, UsageError
from relkit.system.files import read_bytes
from relkit.workflows.starting import require_starts, require_test_passes

INSTALLER_SECONDS = 900

_CHOSEN_TARGET = re.compile(r"^Installing \S+ \S+ for (\S+)", re.MULTILINE)


@dataclass(frozen=True)
class InstallerShell:
    """A shell that users run an installer with."""

    command: tuple[str, ...]
    installer: str
    updater: str
    """The name of the update command, after the project's."""

    def spell(self, options: Mapping[str, str | bool | None]) -> list[str]:
        """Spell options as this shell's installer does. True is a flag, and None is left out."""
        words = []
        for name, value in options.items():
            if value is None:
                continue
            if self.installer == names.POWERSHELL_INSTALLER:
                words.append("-" + name.title().replace("-", ""))
            else:
                words.append(f"--{name}")
            if isinstance(value, str):
                words.append(value)
        return words


def shells_here() -> list[InstallerShell]:
    """List this machine's shells: sh, or Windows PowerShell and, where it is installed, PowerShell 7."""
    if sys.platform != "win32":
        return [InstallerShell(("sh",), names.SHELL_INSTALLER, "-update")]
    options = ("-NoProfile", "-NonInteractive", "-ExecutionPolicy", "Bypass", "-File")
    programs = ["powershell", *filter(process.find_program, ["pwsh"])]
    return [InstallerShell((name, *options), names.POWERSHELL_INSTALLER, "-update.cmd") for name in programs]


@dataclass(frozen=True)
class InstallerTrial:
    """A release whose installer has been fetched into `scratch`."""

    manifest: Manifest
    source: str | None
    """The installers' --from. None where they are to use their own address, as they do for users."""
    token: str | None
    """For a private repository."""
    scratch: Path

    @classmethod
    def fetch(cls, address: str, digest: str | None, scratch: Path) -> "InstallerTrial":
        """Get a release's manifest and installer, and refuse any but those that `digest` leads to."""
        host, token = _fetch_sums(address, scratch / names.SUMS)
        sums = _read_as(scratch / names.SUMS, digest)
        listed = parse_sums(sums, names.SUMS)
        for name in (names.MANIFEST, shells_here()[0].installer):
            if name not in listed:
                raise UsageError(f"the release has no {name}, so there is nothing to install on this machine")
            if not host.fetch(name, scratch / name, MANIFEST_LIMIT):
                raise CheckError(f"{host.address} lacks {name}")
            _read_as(scratch / name, listed[name])
        manifest = Manifest.parse(read_bytes(scratch / names.MANIFEST, MANIFEST_LIMIT))
        source: str | None = address.rstrip("/")
        if source == manifest.url:
            source = None
        elif "://" not in address:
            source = str(Path(address).resolve())
        return cls(manifest, source, token, scratch)

    def run(self, skipped: Collection[str]) -> Iterator[str]:
        """Try the build that the installer chooses, then the others for this machine. Say how each went."""
        builds = {str(build.target): build for build in self.manifest.archives}
        if unknown := [target for target in skipped if target not in builds]:
            raise UsageError(f"--skip {unknown[0]}: the release has only {', '.join(builds)}")
        shells = shells_here()
        for shell in shells:
            chosen, outcome = self._try(shell, None, builds, skipped)
            yield outcome
        untried = []
        for target, build in builds.items():
            if not _runs_where(chosen, build):
                untried.append(target)
            elif build != chosen:
                yield self._try(shells[0], target, builds, skipped)[1]
        if untried:
            yield f"Not tried on this machine: {', '.join(untried)}"

    def _try(
        self, shell: InstallerShell, target: str | None, builds: Mapping[str, Asset], skipped: Collection[str]
    ) -> tuple[Asset, str]:
        """Install, start, update and uninstall. Return the build that was installed, and a line about it."""
        home = Path(mkdtemp(dir=self.scratch))
        folder = home / "bin"
        build = builds.get(self._install(shell, target, folder))
        if not build or not build.contents:
            raise CheckError(f"{shell.installer} did not say what it installed")
        programs = _installed_programs(build.contents, folder, "the install")

        started = "NOT started"
        if build.target not in skipped:
            _start(str(build.target), programs, build.contents.test, home)
            started = "started"

        # The release is not on a channel yet, so the update goes to its own version, and must restore this.
        programs[0].unlink()
        options = shell.spell({"version": self.manifest.version, "from": self.source})
        self._run_updater(shell, folder, options, "the update")
        _installed_programs(build.contents, folder, "the update")

        self._run_updater(shell, folder, shell.spell({"uninstall": True}), "the uninstall")
        if left := [program.name for program in programs if program.exists() or program.is_symlink()]:
            raise CheckError(f"the uninstall left {', '.join(left)}")
        return build, f"{build.target} with {shell.command[0]}: installed, {started}, updated and uninstalled"

    def _install(self, shell: InstallerShell, target: str | None, folder: Path) -> str:
        """Run the installer, and return the target that it says it installed."""
        options = {"dir": str(folder), "target": target, "from": self.source, "provenance": "require"}
        finished = process.run(
            [
                *shell.command,
                self.scratch / shell.installer,
                *shell.spell({**options, "no-modify-path": True}),
            ],
            timeout=INSTALLER_SECONDS,
            cwd=folder.parent,
            env=self._variables(folder),
            merge_output=True,
        )
        if finished.code != 0:
            raise CheckError(f"the install failed with exit code {finished.code}:\n{finished.output}")
        for line in finished.output.splitlines():
            console.say(console.printable(f"  {line}"))
        if chosen := _CHOSEN_TARGET.search(finished.output):
            return chosen[1]
        return ""

    def _run_updater(self, shell: InstallerShell, folder: Path, options: Sequence[str], purpose: str) -> None:
        command = [str(folder / f"{self.manifest.name}{shell.updater}"), *options]
        try:
            run_command(
                command, folder.parent, self._variables(folder), timeout=INSTALLER_SECONDS, purpose=purpose
            )
        except IncompleteError as error:
            raise CheckError(str(error)) from error

    def _variables(self, folder: Path) -> dict[str, str]:
        """Return what keeps an installer out of the user's own folders, and the token if it needs one."""
        variables = {"XDG_DATA_HOME": str(folder.parent / "share")}
        if self.token:
            variables["GH_TOKEN"] = self.token
        return variables


def _fetch_sums(address: str, destination: Path) -> tuple[Host, str | None]:
    """Fetch SHA256SUMS as anyone could, or else with a token. Return the host, and that token."""
    host = host_at(address)
    public = WebHost.at(address) or host
    if public.fetch(names.SUMS, destination, MANIFEST_LIMIT):
        return public, None
    if isinstance(host, GitHubHost):
        token = Api.of(host.repository).token
        if token and host.fetch(names.SUMS, destination, MANIFEST_LIMIT):
            return host, token
    raise IncompleteError(
        f"{address} has no {names.SUMS}; name a sealed release, and for a private one set GH_TOKEN"
    )


def _read_as(path: Path, digest: str | None) -> bytes:
    data = read_bytes(path, MANIFEST_LIMIT)
    if digest not in (None, hashlib.sha256(data).hexdigest()):
        raise CheckError(f"{path.name} is not the one that was released, so nothing was run")
    return data


def _runs_where(chosen: Asset, other: Asset) -> bool:
    """Tell whether a machine for which the installer chose one build can also run another."""
    if other.os != chosen.os:
        return False
    if other.arch == chosen.arch:
        return other.libc in (chosen.libc, "static")
    if (chosen.arch, other.arch) == ("x64", "x86"):
        return other.os == "windows" or other.libc == "static"
    return other.arch == "universal"


def _installed_programs(contents: Contents, folder: Path, after: str) -> list[Path]:
    programs = []
    for path in contents.binaries:
        name = PurePosixPath(path).name
        # On Windows, a program that has data is started through a shim of another ending.
        found = process.find_program(name, str(folder)) or process.find_program(Path(name).stem, str(folder))
        if found is None:
            raise CheckError(f"{name} is missing after {after}")
        programs.append(Path(found))
    return programs


def _start(target: str, programs: Sequence[Path], test: Sequence[str] | None, folder: Path) -> None:
    try:
        for program in programs:
            if program == programs[0] and test is not None:
                require_test_passes(program, test, folder)
            else:
                require_starts(program, folder)
    except CheckError as error:
        advice = "If it only lacks something on this machine, see setup and skip under [ci.install]"
        raise CheckError(f"{target}: {error}\n{advice}") from error
