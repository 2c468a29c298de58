from pathlib import Path

import click

from relkit.cli.release_options import locate, out_option, shown, version_option
from relkit.release.pack import pack
from relkit.system import console


@click.command()
@click.option("--target", "targets", metavar="T", multiple=True, help="Pack only this target. Default: all.")
@version_option
@out_option
def command(targets: tuple[str, ...], version: str | None, out: Path | None) -> None:
    """Run the build script and write each target's archive into release.pack/TARGET.

    It needs no secret. Packs from several machines combine by copying, and `relkit seal` signs them.

    \b
    Examples:
      relkit pack
      relkit pack --target macos-arm64 --target macos-x64
    """
    workspace, revision, folder = locate(version, out)
    packs = pack(workspace, revision, folder, targets)
    console.result(f"Packed {revision.name} {revision.version} into {shown(packs)}")
