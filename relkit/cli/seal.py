from pathlib import Path

import click

from relkit.cli.release_options import (
    announce,
    dev_option,
    expect_option,
    expected_digests,
    key_option,
    out_option,
    plan_from_options,
    require_all_targets_unless_trial,
    trial_target_option,
    version_option,
)
from relkit.release.checkout import dirty_files
from relkit.release.pack_checks import read_packs, warn_of_stray_packs
from relkit.release.seal import seal
from relkit.release.signers import choose_signers


@click.command()
@key_option
@dev_option
@trial_target_option
@expect_option
@version_option
@out_option
def command(
    key_files: tuple[Path, ...],
    dev: bool,
    targets: tuple[str, ...],
    expectations: tuple[str, ...],
    version: str | None,
    out: Path | None,
) -> None:
    """Make the release from the packs: archives, SBOM, release.json, installers, SHA256SUMS and signatures.

    It runs no project code, and verifies what it signed.

    \b
    Examples:
      relkit seal --key ~/keys/hello.key
      relkit seal                            in CI: keyless, or with RELKIT_KEY
    """
    require_all_targets_unless_trial(targets, dev)
    plan = plan_from_options(version, out, targets)
    expected = expected_digests(expectations, plan)
    signers = choose_signers(plan, key_files, dev=dev)
    packs = read_packs(plan, expected)
    warn_of_stray_packs(plan)
    announce(plan, seal(plan, packs, signers, dirty_files(plan)))
