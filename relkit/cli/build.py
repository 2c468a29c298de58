from pathlib import Path

import click

from relkit.cli.release_options import (
    announce,
    dev_option,
    key_option,
    out_option,
    plan_from_options,
    require_all_targets_unless_trial,
    runs_project_code,
    trial_target_option,
    version_option,
    withhold_secrets,
)
from relkit.release.checkout import dirty_files
from relkit.release.codesign import codesign, require_secrets, signer_for
from relkit.release.pack import pack
from relkit.release.seal import require_own_release, seal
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
    """Pack every target, run [codesign] unless this is a trial, then seal the release.

    \b
    Examples:
      relkit build --dev --target linux-x64    a trial build
      relkit build --key ~/keys/hello.key      the tag at HEAD, signed
    """
    require_all_targets_unless_trial(targets, dev)
    plan = plan_from_options(version, out, targets)
    # What would stop `seal` is found before the build, which may take an hour.
    signers = choose_signers(plan, key_files, dev=dev)
    require_own_release(plan.out)
    signs_code = not signers.development and any(signer_for(plan, job) for job in plan.jobs)
    if signs_code:
        require_secrets(plan)
    if signs_code or runs_project_code(plan):
        withhold_secrets()
    dirty = dirty_files(plan)
    packs = pack(plan, dirty)
    if signs_code:
        packs = codesign(plan, packs)
    announce(plan, seal(plan, packs, signers, dirty))
