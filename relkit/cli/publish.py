from pathlib import Path
from tempfile import TemporaryDirectory

import click

from relkit.config.load import Workspace, load_workspace
from relkit.config.revision import current_revision
from relkit.publish.outputs import release_outputs, set_outputs
from relkit.publish.publishing import Order, host_for, publish
from relkit.system import console
from relkit.system.errors import UsageError


@click.command()
@click.argument("folder", required=False, type=click.Path(path_type=Path))
@click.option(
    "--to",
    metavar="DIR",
    type=click.Path(file_okay=False, path_type=Path),
    help="Write to DIR/<tag>/, for a static host, and not to GitHub.",
)
@click.option(
    "--channel",
    metavar="C",
    help="The channel to move. Default, on GitHub: latest for a final version, none for a prerelease.",
)
@click.option("--no-promote", is_flag=True, help="Move no channel yet; print the command that will.")
@click.option("--dry-run", is_flag=True, help="Run every check, and change nothing.")
@click.option("--status", is_flag=True, help="Only say whether this commit's version is published.")
def command(
    folder: Path | None, to: Path | None, channel: str | None, no_promote: bool, dry_run: bool, status: bool
) -> None:
    """Verify the release in FOLDER (default: release), then put it on GitHub Releases or in a folder.

    It becomes public whole or not at all, and a re-run goes on where the last one stopped.
    GitHub needs a token in GH_TOKEN.

    \b
    Examples:
      relkit publish                    a final version goes to latest
      relkit publish --channel alpha
      relkit publish --to site/hello    for any static host
    """
    workspace = load_workspace(Path())
    if status and (folder or channel or no_promote or dry_run):
        raise UsageError("--status publishes nothing, so it goes only with --to")
    with TemporaryDirectory(prefix="relkit-") as scratch:
        if status:
            _say_status(workspace, to, Path(scratch))
        else:
            order = Order(folder or workspace.root / "release", to, channel or None, not no_promote, dry_run)
            _publish(workspace, order, Path(scratch))


def _say_status(workspace: Workspace, to: Path | None, scratch: Path) -> None:
    revision = current_revision(workspace, None)
    published = host_for(workspace, to, scratch).has(revision.tag)
    set_outputs(published=published, version=str(revision.version), tag=revision.tag)
    console.result(f"{revision.name} {revision.version} is {'published' if published else 'not published'}")


def _publish(workspace: Workspace, order: Order, scratch: Path) -> None:
    done = publish(workspace, order, scratch)
    release, channel = done.release, done.channel
    set_outputs(**release_outputs(release), channel=channel or "")
    verb = "Would publish" if order.dry_run else "Published"
    console.result(console.printable(f"{verb} {release.manifest.name} {release.version} at {done.place}"))
    console.result(f"SHA256SUMS has the digest {release.digest}")
    if channel and order.promote:
        console.result(f"{channel} {'would be' if order.dry_run else 'is'} at {release.version}")
    elif channel:
        console.result(f"Next: relkit promote {release.version} --to {channel} --expect {release.digest}")
