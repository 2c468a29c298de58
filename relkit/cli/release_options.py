"""What `pack`, `seal` and `build` have in common."""

import importlib
import os
from collections.abc import Sequence
from pathlib import Path

import click

from relkit.config.load import load_workspace
from relkit.config.revision import current_revision
from relkit.release.plan import Plan, plan_release
from relkit.system import console
from relkit.system.errors import UsageError

# Importing these declares the secrets of every host, store and signer.
_MODULES_WITH_SECRETS = ("relkit.hosts", "relkit.publish.stores", "relkit.release.signers")

version_option = click.option(
    "--version",
    metavar="V",
    help="The version. Default: the tag of the CI run or of HEAD, else version-file.",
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


def withhold_secrets(plan: Plan) -> None:
    """Make every secret known before any of the project's code runs, so that it inherits none."""
    sbom = plan.workspace.config.sbom
    if sbom.environment or sbom.cargo_metadata or any(job.recipe.command for job in plan.jobs):
        for module in _MODULES_WITH_SECRETS:
            importlib.import_module(module)


def shown(folder: Path) -> str:
    """Name a folder for a message: from the current one, where it lies below that."""
    if folder.is_relative_to(Path.cwd().resolve()):
        return os.path.relpath(folder)
    return str(folder)


def announce(plan: Plan, files: Sequence[str]) -> None:
    """Print the result of `seal` or `build`."""
    revision = plan.revision
    console.result(
        f"Sealed and verified {revision.name} {revision.version}: {len(files)} files in {shown(plan.out)}"
    )
