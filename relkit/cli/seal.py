import re
from collections.abc import Sequence
from pathlib import Path

import click

from relkit.cli.release_options import (
    announce,
    dev_option,
    key_option,
    out_option,
    plan_from_options,
    require_all_targets_unless_trial,
    trial_target_option,
    version_option,
)
from relkit.release.checkout import dirty_files
from relkit.release.plan import Plan, job_named
from relkit.release.seal import seal
from relkit.release.signers import choose_signers
from relkit.release.staged import read_packs
from relkit.system.errors import UsageError


@click.command()
@key_option
@dev_option
@trial_target_option
@click.option(
    "--expect",
    "expectations",
    metavar="T=DIGEST",
    multiple=True,
    help="The digest that `relkit pack` gave for this target. Give one for every target, or none.",
)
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
    expected = _expected_digests(expectations, plan)
    signers = choose_signers(plan, key_files, dev=dev)
    packs = read_packs(plan, expected)
    announce(plan, seal(plan, packs, signers, dirty_files(plan)))


def _expected_digests(expectations: Sequence[str], plan: Plan) -> dict[str, str]:
    """Read --expect. A digest that a CI job failed to pass on must not turn the check off."""
    targets = [job.name for job in plan.jobs]
    digests: dict[str, str] = {}
    for expectation in expectations:
        spelling, _, digest = expectation.partition("=")
        target = job_named(spelling, plan.jobs, "--expect").name
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise UsageError(f"--expect {expectation} lacks the 64 hex digits that `relkit pack` printed")
        if digests.setdefault(target, digest) != digest:
            raise UsageError(f"--expect gives two digests for {target}")
    missing = [target for target in targets if target not in digests]
    if digests and missing:
        raise UsageError(f"--expect is needed for every pack, and is missing for {', '.join(missing)}")
    return digests
