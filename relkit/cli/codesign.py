from dataclasses import replace
from pathlib import Path

import click

from relkit.cli.release_options import (
    announce_packs,
    expect_option,
    expected_digests,
    out_option,
    plan_from_options,
    version_option,
    withhold_secrets,
)
from relkit.release.codesign import codesign, require_secrets, signer_for
from relkit.release.pack_checks import read_packs
from relkit.system.errors import UsageError


@click.command()
@click.option(
    "--target",
    "targets",
    metavar="T",
    multiple=True,
    help="Sign only this target. Default: all that [codesign] has a command for.",
)
@expect_option
@version_option
@out_option
def command(
    targets: tuple[str, ...], expectations: tuple[str, ...], version: str | None, out: Path | None
) -> None:
    """Run the commands of [codesign] on the programs and libraries in the packs.

    It runs no build, and fails unless each file comes back signed and otherwise unchanged.

    \b
    Examples:
      relkit codesign
      relkit codesign --target windows-x64 --expect windows-x64=DIGEST
    """
    plan = plan_from_options(version, out, targets)
    to_sign = tuple(job for job in plan.jobs if signer_for(plan, job))
    if targets and to_sign != plan.jobs:
        unsigned = next(job.name for job in plan.jobs if job not in to_sign)
        raise UsageError(f"[codesign] has no command for {unsigned}; it signs programs for windows and macos")
    if not to_sign:
        raise UsageError("there is nothing to sign: add [codesign.windows] or [codesign.macos] for a target")
    plan = replace(plan, jobs=to_sign)
    withhold_secrets()
    require_secrets(plan)
    packs = read_packs(plan, expected_digests(expectations, plan))
    announce_packs("Signed", plan, codesign(plan, packs))
