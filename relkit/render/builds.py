"""A release's archives, as the install files need them."""

import re
from dataclasses import dataclass
from pathlib import PurePosixPath
from urllib.parse import quote

from relkit.model.manifest import Asset, Completion, Contents, Manifest

_COMPLETION_PLACES = {
    "bash": "bash-completion/completions/{}",
    "zsh": "zsh/site-functions/_{}",
    "fish": "fish/vendor_completions.d/{}.fish",
}


@dataclass(frozen=True)
class InstallableBuild:
    """One target's archive: which machines get it, where it is, and what to install from it."""

    target: str
    os: str
    arch: str
    libc: str
    """The C library of the machines that get this build; empty for any."""
    glibc: str
    archive: str
    url: str
    mirrors: tuple[str, ...]
    size: int
    sha256: str
    format: str
    folder: str
    binaries: tuple[str, ...]
    man: tuple[str, ...]
    completions: tuple[Completion, ...]

    @property
    def shared_files(self) -> list[tuple[str, str]]:
        """Return each man page and completion script, with its place under a `share` folder."""
        files = [(page, f"man/man{man_section(page)}/{PurePosixPath(page).name}") for page in self.man]
        for completion in self.completions:
            if place := _COMPLETION_PLACES.get(completion.shell):
                files.append((completion.path, place.format(completed_command(completion))))
        return files


def installable_builds(manifest: Manifest) -> list[InstallableBuild]:
    """Return the builds in order of preference: of two that run on a machine, the one for musl is last."""
    archives = sorted(
        manifest.archives,
        key=lambda asset: (asset.os or "", asset.arch or "", _is_for_musl(asset), asset.name),
    )
    return [
        _describe(manifest, asset, asset.contents, _libc_served(asset, archives))
        for asset in archives
        if asset.contents
    ]


def man_section(path: str) -> str:
    """Return the section that a man page's name gives, or 1."""
    if section := re.search(r"\.([1-9])[a-z]*(\.gz)?$", path):
        return section[1]
    return "1"


def completed_command(completion: Completion) -> str:
    """Return the command that a completion script is named for."""
    name = PurePosixPath(completion.path).name
    return re.sub(r"\.(bash|zsh|fish|ps1)$", "", name).removeprefix("_")


def _describe(manifest: Manifest, asset: Asset, contents: Contents, libc: str) -> InstallableBuild:
    url, *mirrors = (f"{base}/{quote(asset.name, safe='+@')}" for base in (manifest.url, *manifest.mirrors))
    return InstallableBuild(
        target=asset.target or asset.name,
        os=asset.os or "",
        arch=asset.arch or "",
        libc=libc,
        glibc=asset.glibc or "",
        archive=asset.name,
        url=url,
        mirrors=tuple(mirrors),
        size=asset.size,
        sha256=asset.sha256,
        format=contents.format,
        folder=contents.folder or "",
        binaries=contents.binaries,
        man=contents.man,
        completions=contents.completions,
    )


def _libc_served(asset: Asset, archives: list[Asset]) -> str:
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
