"""A release's archives and bare programs, as the install files need them."""

import re
from dataclasses import dataclass, replace
from pathlib import PurePosixPath
from urllib.parse import quote

from relkit.model.manifest import BINARY, Asset, Completion, Contents, Manifest

_COMPLETION_PLACES = {
    "bash": "bash-completion/completions/{}",
    "zsh": "zsh/site-functions/_{}",
    "fish": "fish/vendor_completions.d/{}.fish",
}
_ALWAYS_USABLE_FORMATS = ("tar.gz", BINARY)


@dataclass(frozen=True)
class InstallableBuild:
    """One form of a target's programs: which machines get it, where it is, and what to install from it."""

    target: str
    os: str
    arch: str
    libc: str
    """The C library of the machines that get this build; empty for any."""
    is_static: bool
    glibc: str
    archive: str
    url: str
    mirrors: tuple[str, ...]
    size: int
    sha256: str
    contents: Contents
    fallbacks: tuple["InstallableBuild", ...] = ()
    """The target's further forms, for a machine that cannot unpack this one."""

    @property
    def format(self) -> str:
        """Return tar.gz, tar.xz, zip or binary."""
        return self.contents.format

    @property
    def folder(self) -> str:
        """Return the archive's top folder, or nothing."""
        return self.contents.folder or ""

    @property
    def commands(self) -> list[str]:
        """Return the names that the programs are installed under."""
        return [PurePosixPath(path).name for path in self.contents.binaries]

    @property
    def program_digests(self) -> list[tuple[str, str]]:
        """Return each program's path with its digest, which is empty where release.json has none."""
        return [(path, self.contents.digests.get(path, "")) for path in self.contents.binaries]

    @property
    def shared_files(self) -> list[tuple[str, str]]:
        """Return each man page and completion script, with its place under a `share` folder."""
        files = [
            (page, f"man/man{man_section(page)}/{PurePosixPath(page).name}") for page in self.contents.man
        ]
        for completion in self.contents.completions:
            if place := _COMPLETION_PLACES.get(completion.shell):
                files.append((completion.path, place.format(completed_command(completion))))
        return files

    @property
    def powershell_completions(self) -> list[str]:
        """Return the paths of the completion scripts for PowerShell."""
        return [script.path for script in self.contents.completions if script.shell == "powershell"]


def installable_builds(manifest: Manifest) -> list[InstallableBuild]:
    """Return each target's first form. Of two that run on a machine, a variant or musl's is last."""
    archives = sorted(
        manifest.archives,
        key=lambda asset: (
            asset.os or "",
            asset.arch or "",
            _is_for_musl(asset),
            asset.variant or "",
            asset.name,
        ),
    )
    builds = []
    for archive in archives:
        first, *others = _useful_forms(manifest, archive.target, _libc_served(archive, archives))
        builds.append(replace(first, fallbacks=tuple(others)))
    return builds


def man_section(path: str) -> str:
    """Return the section that a man page's name gives, or 1."""
    if section := re.search(r"\.([1-9])[a-z]*(\.gz)?$", path):
        return section[1]
    return "1"


def completed_command(completion: Completion) -> str:
    """Return the command that a completion script is named for."""
    name = PurePosixPath(completion.path).name
    return re.sub(r"\.(bash|zsh|fish|ps1)$", "", name).removeprefix("_")


def _useful_forms(manifest: Manifest, target: str | None, libc: str) -> list[InstallableBuild]:
    """Return a target's forms, up to the first that every machine of its system can unpack."""
    forms = []
    for asset in manifest.forms_of(target):
        if asset.contents is None:
            continue
        form = _describe(manifest, asset, asset.contents, libc)
        forms.append(form)
        if form.format in _ALWAYS_USABLE_FORMATS or (form.os, form.format) == ("windows", "zip"):
            break
    return forms


def _describe(manifest: Manifest, asset: Asset, contents: Contents, libc: str) -> InstallableBuild:
    url, *mirrors = (f"{base}/{quote(asset.name, safe='+@')}" for base in (manifest.url, *manifest.mirrors))
    arch = asset.arch or ""
    # Machines that run no other x86 build go by this name.
    if asset.variant == "i586":
        arch = "i586"
    return InstallableBuild(
        target=asset.target or asset.name,
        os=asset.os or "",
        arch=arch,
        libc=libc,
        is_static=asset.libc == "static",
        glibc=asset.glibc or "",
        archive=asset.name,
        url=url,
        mirrors=tuple(mirrors),
        size=asset.size,
        sha256=asset.sha256,
        contents=contents,
    )


def _libc_served(asset: Asset, archives: list[Asset]) -> str:
    if asset.libc == "glibc" and (asset.variant == "softfloat" or asset.arch == "armv5"):
        return "soft-float glibc"
    if asset.libc in ("glibc", "musl"):
        return asset.libc
    if _is_for_musl(asset):
        return ""
    # A static build runs anywhere, but gives way on musl to a static one that was made for musl.
    for other in archives:
        if (other.os, other.arch, other.libc) == (asset.os, asset.arch, "static") and _is_for_musl(other):
            return "glibc"
    return ""


def _is_for_musl(asset: Asset) -> bool:
    return asset.libc == "musl" or "musl" in (asset.target or "")
