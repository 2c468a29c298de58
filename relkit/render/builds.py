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
class Build:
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
        """Each man page and completion script, and its place under a `share` folder."""
        pages = [(path, f"man/man{man_section(path)}/{PurePosixPath(path).name}") for path in self.man]
        return pages + [
            (completion.path, _COMPLETION_PLACES[completion.shell].format(completed_command(completion)))
            for completion in self.completions
            if completion.shell in _COMPLETION_PLACES
        ]


def builds_of(manifest: Manifest) -> list[Build]:
    """In order of preference: where two run on a machine, the one that is not for musl comes first."""
    archives = sorted(
        manifest.archives, key=lambda asset: (asset.os, asset.arch, _for_musl(asset), asset.name)
    )
    return [_build(manifest, asset, asset.contents) for asset in archives if asset.contents]


def man_section(path: str) -> str:
    section = re.search(r"\.([1-9])[a-z]*(\.gz)?$", path)
    return section[1] if section else "1"


def completed_command(completion: Completion) -> str:
    name = PurePosixPath(completion.path).name
    return re.sub(r"\.(bash|zsh|fish|ps1)$", "", name).removeprefix("_")


def _build(manifest: Manifest, asset: Asset, contents: Contents) -> Build:
    url, *mirrors = (f"{base}/{quote(asset.name, safe='+@')}" for base in (manifest.url, *manifest.mirrors))
    return Build(
        target=asset.target or asset.name,
        os=asset.os or "",
        arch=asset.arch or "",
        libc=_libc(manifest, asset),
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


def _libc(manifest: Manifest, asset: Asset) -> str:
    if asset.libc in ("glibc", "musl"):
        return asset.libc
    # A static build runs anywhere, but gives way on musl to a static one that was made for musl.
    gives_way = not _for_musl(asset) and any(
        (other.os, other.arch, other.libc) == (asset.os, asset.arch, "static") and _for_musl(other)
        for other in manifest.archives
    )
    return "glibc" if gives_way else ""


def _for_musl(asset: Asset) -> bool:
    return asset.libc == "musl" or "musl" in (asset.target or "")
