from pathlib import Path

import click

from relkit.cli.release_options import out_option, plan_from_options, shown, version_option, withhold_secrets
from relkit.release.checkout import dirty_files, name_some
from relkit.release.pack import pack
from relkit.system import console
from relkit.system.actions import set_outputs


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
    withhold_secrets(plan)
    dirty = dirty_files(plan)
    if dirty:
        console.warn(f"these files differ from the commit, so the release will be dirty: {name_some(dirty)}")
    packs = pack(plan, dirty)
    console.result(f"Packed {plan.revision.name} {plan.revision.version} into {shown(plan.packs_folder)}")
    for packed in packs:
        console.result(f"  {packed.job.name}={packed.digest}")
    if len(packs) == 1:
        set_outputs(digest=packs[0].digest)
