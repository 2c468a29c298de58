"""`relkit publish`"""

from pathlib import Path
from tempfile import TemporaryDirectory

import click

from relkit.config.load import Workspace, load_workspace
from relkit.config.revision import current_revision
from relkit.publish.output import release_outputs
from relkit.publish.publishing import Publisher, PublishOptions
from relkit.system import console
from relkit.system.actions import set_outputs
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
        publisher = Publisher(workspace, Path(scratch))
        if status:
            _say_status(workspace, publisher, to)
        else:
            folder = folder or workspace.root / "release"
            _publish(publisher, PublishOptions(folder, to, channel or None, not no_promote, dry_run))


def _say_status(workspace: Workspace, publisher: Publisher, to: Path | None) -> None:
    revision = current_revision(workspace, None)
    host = publisher.host(revision.tag, to)
    is_public = host.is_public() and not host.awaits_files(revision.commit)
    set_outputs(published=is_public, version=str(revision.version), tag=revision.tag)
    if is_public:
        console.result(f"{revision.name} {revision.version} is published")
    else:
        console.result(f"{revision.name} {revision.version} is not published")


def _publish(publisher: Publisher, options: PublishOptions) -> None:
    done = publisher.publish(options)
    release, channel = done.release, done.channel
    set_outputs(**release_outputs(release), channel=channel or "")
    published, is_at = "Published", "is at"
    if options.dry_run:
        published, is_at = "Would publish", "would be at"
    console.result(
        console.printable(f"{published} {release.manifest.name} {release.version} at {done.address}")
    )
    console.result(f"SHA256SUMS has the digest {release.digest}")
    if channel and options.promote:
        console.result(f"{channel} {is_at} {release.version}")
    elif channel:
        console.result(f"Next: relkit promote {release.version} --to {channel} --expect {release.digest}")
