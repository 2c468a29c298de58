from pathlib import Path

import click

from relkit.cli.release_options import (
    announce,
    dev_option,
    key_option,
    locate,
    out_option,
    require_all_targets_unless_trial,
    trial_target_option,
    version_option,
)
from relkit.release.ownership import require_own_release
from relkit.release.pack import pack
from relkit.release.seal import seal
from relkit.release.signers import choose_signers


@click.command()
@key_option
@dev_option
@trial_target_option
@version_option
@out_option
def command(
    key_files: tuple[Path, ...], dev: bool, targets: tuple[str, ...], version: str | None, out: Path | None
) -> None:
    """Pack every target, then seal the release.

    \b
    Examples:
      relkit build --dev --target linux-x64    a trial build
      relkit build --key ~/keys/hello.key      the tag at HEAD, signed
    """
    require_all_targets_unless_trial(targets, dev)
    workspace, revision, folder = locate(version, out)
    # What would stop `seal` is found before the build, which may take an hour.
    signers = choose_signers(workspace, revision, key_files, dev=dev)
    require_own_release(folder)
    pack(workspace, revision, folder, targets)
    announce(seal(workspace, revision, folder, signers, targets), folder)
