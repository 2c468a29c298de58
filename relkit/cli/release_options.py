"""What the commands that make a release have in common."""

import importlib
import os
import re
from collections.abc import Sequence
from pathlib import Path

import click

from relkit.config.load import load_workspace
from relkit.config.revision import current_revision
from relkit.release.plan import Plan, job_named, plan_release
from relkit.release.staged import Pack
from relkit.system import console
from relkit.system.actions import set_outputs
from relkit.system.errors import UsageError

# Importing these declares the secrets of every host, store and signer.
_MODULES_WITH_SECRETS = ("relkit.hosts", "relkit.publish.stores", "relkit.release.signers")

version_option = click.option(
    "--version",
    metavar="V",
    help="The version. Default: the tag of the CI run or of HEAD, else version-file. "
    "A nightly's can be as {next}-nightly.{time}.",
)
out_option = click.option(
    "--out",
    metavar="DIR",
    type=click.Path(path_type=Path),
    help="The release's folder; packs go to DIR.pack. Default: release, beside relkit.toml.",
)
key_option = click.option(
    "--key",
    "key_files",
    metavar="FILE",
    multiple=True,
    type=click.Path(path_type=Path),
    help="A private key; give two during a rotation. Default: the PEM text in RELKIT_KEY.",
)
expect_option = click.option(
    "--expect",
    "expectations",
    metavar="T=DIGEST",
    multiple=True,
    help="The digest that `pack` or `codesign` gave for this target. Give one for every target, or none.",
)
dev_option = click.option("--dev", is_flag=True, help="Make a trial build, signed with your development key.")
trial_target_option = click.option(
    "--target", "targets", metavar="T", multiple=True, help="With --dev: leave the other targets out."
)


def require_all_targets_unless_trial(targets: Sequence[str], dev: bool) -> None:
    """Refuse --target for a real release."""
    if targets and not dev:
        raise UsageError(
            "a real release holds every target, so --target needs --dev; "
            "to build on several machines, run `relkit pack --target T` on each, then `relkit seal`"
        )


def plan_from_options(version: str | None, out: Path | None, targets: Sequence[str]) -> Plan:
    """Plan the release of the project in the current folder."""
    workspace = load_workspace(Path())
    folder = (out or workspace.root / "release").resolve()
    if workspace.root.is_relative_to(folder):
        raise UsageError(f"--out {out} holds the project itself; name a folder of its own")
    return plan_release(workspace, current_revision(workspace, version), folder, targets)


def runs_project_code(plan: Plan) -> bool:
    """Tell whether packing starts any program of the project's."""
    sbom = plan.workspace.config.sbom
    return bool(sbom.environment or sbom.cargo_metadata or any(job.recipe.command for job in plan.jobs))


def withhold_secrets() -> None:
    """Make every secret known before any of the project's code runs, so that it inherits none."""
    for module in _MODULES_WITH_SECRETS:
        importlib.import_module(module)


def expected_digests(expectations: Sequence[str], plan: Plan) -> dict[str, str]:
    """Read --expect. A digest that a CI job failed to pass on must not turn the check off."""
    digests: dict[str, str] = {}
    for expectation in expectations:
        spelling, _, digest = expectation.partition("=")
        target = job_named(spelling, plan.jobs, "--expect").name
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise UsageError(f"--expect {expectation} lacks the 64 hex digits that `relkit pack` printed")
        if digests.setdefault(target, digest) != digest:
            raise UsageError(f"--expect gives two digests for {target}")
    missing = [job.name for job in plan.jobs if job.name not in digests]
    if digests and missing:
        raise UsageError(f"--expect is needed for every pack, and is missing for {', '.join(missing)}")
    return digests


def shown(folder: Path) -> str:
    """Name a folder for a message: from the current one, where it lies below that."""
    if folder.is_relative_to(Path.cwd().resolve()):
        return os.path.relpath(folder)
    return str(folder)


def announce_packs(verb: str, plan: Plan, packs: Sequence[Pack]) -> None:
    """Print the digest of each pack, and hand a single one to the CI job."""
    console.result(f"{verb} {plan.revision.name} {plan.revision.version} into {shown(plan.packs_folder)}")
    for packed in packs:
        console.result(f"  {packed.job.name}={packed.digest}")
    if len(packs) == 1:
        set_outputs(digest=packs[0].digest)


def announce(plan: Plan, files: Sequence[str]) -> None:
    """Print the result of `seal` or `build`."""
    revision = plan.revision
    console.result(
        f"Sealed and verified {revision.name} {revision.version}: {len(files)} files in {shown(plan.out)}"
    )
