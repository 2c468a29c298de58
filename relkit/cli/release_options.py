"""What `pack`, `seal` and `build` have in common."""

import os
from collections.abc import Sequence
from pathlib import Path

import click

from relkit.config.load import Workspace, load_workspace
from relkit.config.revision import Revision, current_revision
from relkit.model.manifest import Manifest
from relkit.system import console
from relkit.system.errors import UsageError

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
    if targets and not dev:
        raise UsageError(
            "a real release holds every target, so --target needs --dev; "
            "to build on several machines, run `relkit pack --target T` on each, then `relkit seal`"
        )


def locate(version: str | None, out: Path | None) -> tuple[Workspace, Revision, Path]:
    workspace = load_workspace(Path())
    folder = (out or workspace.root / "release").resolve()
    if workspace.root.is_relative_to(folder):
        raise UsageError(f"--out {out} holds the project itself; name a folder of its own")
    return workspace, current_revision(workspace, version), folder


def shown(folder: Path) -> str:
    return os.path.relpath(folder) if folder.is_relative_to(Path.cwd().resolve()) else str(folder)


def announce(manifest: Manifest, folder: Path) -> None:
    count = len(list(folder.iterdir()))
    console.result(
        f"Sealed and verified {manifest.name} {manifest.version}: {count} files in {shown(folder)}"
    )
