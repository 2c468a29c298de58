from pathlib import Path

import click

from relkit.build.seal import seal
from relkit.build.signers import choose_signers
from relkit.cli.building import announce, dev_option, key_option, locate, out_option, version_option


@click.command()
@key_option
@dev_option
@version_option
@out_option
def command(key_files: tuple[Path, ...], dev: bool, version: str | None, out: Path | None) -> None:
    """Make the release from the packs: SBOM, release.json, installers, SHA256SUMS and signatures.

    It runs no project code, and verifies what it signed.

    \b
    Examples:
      relkit seal --key ~/keys/hello.key
      relkit seal                            in CI: keyless, or with RELKIT_KEY
    """
    workspace, revision, folder = locate(version, out)
    announce(
        seal(workspace, revision, folder, choose_signers(workspace, revision, key_files, dev=dev)), folder
    )
