from pathlib import Path

import click

from relkit.cli.release_options import (
    announce_packs,
    out_option,
    plan_from_options,
    runs_project_code,
    version_option,
    withhold_secrets,
)
from relkit.release.checkout import dirty_files, name_some
from relkit.release.pack import pack
from relkit.system import console


@click.command()
@click.option("--target", "targets", metavar="T", multiple=True, help="Pack only this target. Default: all.")
@version_option
@out_option
def command(targets: tuple[str, ...], version: str | None, out: Path | None) -> None:
    """Run the build script and stage each target's files in release.pack/TARGET.

    It needs no secret. Packs from several machines combine by copying, and `relkit seal` signs them.

    \b
    Examples:
      relkit pack
      relkit pack --target macos-arm64 --target macos-x64
    """
    plan = plan_from_options(version, out, targets)
    if runs_project_code(plan):
        withhold_secrets()
    dirty = dirty_files(plan)
    if dirty:
        console.warn(f"these files differ from the commit, so the release will be dirty: {name_some(dirty)}")
    announce_packs("Packed", plan, pack(plan, dirty))
