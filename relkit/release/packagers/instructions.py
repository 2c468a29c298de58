"""How to install each kind of package in a release, for its notes."""

from shlex import quote
from urllib.parse import quote as percent_encode

from relkit.model.manifest import DEB, IMAGE, NPM, RPM, WHEEL, Asset, Manifest


def install_commands(manifest: Manifest) -> list[tuple[str, list[str]]]:
    """Return a caption and lines of sh for each kind of package that the release holds."""
    sections = []
    for kind in (DEB, RPM, NPM, WHEEL, IMAGE):
        assets = [asset for asset in manifest.assets if asset.kind == kind and asset.package]
        if assets:
            # The main npm package has no target. Of the others, most readers want the one for x64.
            example = min(assets, key=lambda asset: (asset.target is not None, asset.target != "linux-x64"))
            sections.append(_section(manifest, example, has_others=len(assets) > 1))
    return sections


def _section(manifest: Manifest, asset: Asset, *, has_others: bool) -> tuple[str, list[str]]:
    package = asset.package
    assert package is not None
    address = quote(f"{manifest.url}/{percent_encode(asset.name)}")
    platform = f"on {asset.target}"
    if has_others:
        platform += " (the files for other platforms are below)"
    # A store gets a version only when it is promoted, which is after the notes are written.
    if asset.kind == NPM:
        return "From npm, once this version is promoted", [
            f"npm install --global {quote(f'{package.name}@{package.version}')}"
        ]
    if asset.kind == WHEEL:
        return "From PyPI, once this version is promoted there", [
            f"uv tool install {quote(f'{package.name}=={package.version}')}"
        ]
    if asset.kind == IMAGE:
        return "As a container, once this version is promoted", [
            f"docker run --rm {quote(f'{package.name}@{package.digest}')}"
        ]
    if asset.kind == DEB:
        file = quote(f"./{asset.name}")
        return f"Debian and Ubuntu, {platform}", [
            f"curl -fsSL -o {file} {address}",
            f"sudo apt install {file}",
        ]
    return f"Fedora and Red Hat, {platform}", [f"sudo dnf install {address}"]
