"""How to install each kind of package in a release, for its notes."""

from shlex import quote
from urllib.parse import quote as percent_encode

from relkit.model.manifest import DEB, IMAGE, NPM, RPM, WHEEL, Asset, Manifest, Package

_INSTALLERS = {DEB: ("Debian and Ubuntu", "apt"), RPM: ("Fedora and Red Hat", "dnf")}


def install_commands(manifest: Manifest) -> list[tuple[str, list[str]]]:
    """Return a caption and lines of sh for each kind of package that the release holds."""
    sections = []
    for kind in (DEB, RPM, NPM, WHEEL, IMAGE):
        assets = [asset for asset in manifest.assets if asset.kind == kind]
        if not assets:
            continue
        # The main npm package has no target. Of the others, most readers want the one for x64.
        example = min(assets, key=lambda asset: (asset.target is not None, asset.target != "linux-x64"))
        if kind in (DEB, RPM):
            sections.append(_from_the_release(manifest, example, has_others=len(assets) > 1))
        elif example.package:
            sections.append(_from_a_store(kind, example.package))
    return sections


def _from_the_release(manifest: Manifest, asset: Asset, *, has_others: bool) -> tuple[str, list[str]]:
    systems, installer = _INSTALLERS[asset.kind]
    caption = f"{systems}, on {asset.target}"
    if has_others:
        caption += " (the files for other platforms are below)"
    file = quote(f"./{asset.name}")
    download = f"curl -fsSL -o {file} {quote(f'{manifest.url}/{percent_encode(asset.name)}')}"
    if manifest.private and manifest.url.startswith(f"{manifest.repository}/releases/download/"):
        release = f"{quote(manifest.tag)} --repo {quote(manifest.repository)}"
        download = f"gh release download {release} --pattern {quote(asset.name)}"
    return caption, [download, f"sudo {installer} install {file}"]


def _from_a_store(kind: str, package: Package) -> tuple[str, list[str]]:
    store, command, reference = {
        NPM: ("npm", "npm install --global", f"{package.name}@{package.version}"),
        WHEEL: ("PyPI", "uv tool install", f"{package.name}=={package.version}"),
        IMAGE: ("the container registry", "docker run --rm", f"{package.name}@{package.digest}"),
    }[kind]
    # The notes are written before any promotion.
    return f"From {store}, once this version is promoted there", [f"{command} {quote(reference)}"]
