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
    """Make the release from the packs: SBOM, release.json, installers, SHA256SUMS and signatures.

    It runs no project code, and verifies what it signed.

    \b
    Examples:
      relkit seal --key ~/keys/hello.key
      relkit seal                            in CI: keyless, or with RELKIT_KEY
    """
    require_all_targets_unless_trial(targets, dev)
    workspace, revision, folder = locate(version, out)
    signers = choose_signers(workspace, revision, key_files, dev=dev)
    announce(seal(workspace, revision, folder, signers, targets), folder)
