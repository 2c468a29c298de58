"""`relkit promote`"""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from relkit.config.load import load_workspace
from relkit.publish.moves import ProjectChannels, PromoteOutcome
from relkit.publish.output import release_outputs
from relkit.publish.rules import IneligibleError
from relkit.system import console
from relkit.system.actions import set_outputs


def _digest(_context: click.Context, _option: click.Parameter, text: str | None) -> str | None:
    if text is None:
        return None
    digest = text.strip().lower().removeprefix("sha256:")
    if not re.fullmatch("[0-9a-f]{64}", digest):
        raise click.BadParameter("should be the 64 hex digits that `sha256sum SHA256SUMS` prints")
    return digest


@click.command()
@click.argument("what", metavar="VERSION-or-CHANNEL")
@click.option("--to", "channel", metavar="C", required=True, help="The channel to move.")
@click.option(
    "--expect", metavar="DIGEST", callback=_digest, help="Go on only if SHA256SUMS has this SHA-256 digest."
)
@click.option("--dry-run", is_flag=True, help="Download and verify, print the digest, and change nothing.")
@click.option("--if-newer", is_flag=True, help="Succeed, and move nothing, if there is nothing to promote.")
def command(what: str, channel: str, expect: str | None, dry_run: bool, if_newer: bool) -> None:
    """Download a published version, verify it, and point a channel at it.

    The pointer, the formula and the Scoop manifest move in one commit. A channel never goes down,
    but by `relkit revert`. Pushes use RELKIT_CHANNELS_TOKEN, or git's own credentials.

    \b
    Examples:
      relkit promote 1.2.0 --to beta
      relkit promote beta --to latest --dry-run
      relkit promote 1.2.0 --to latest --expect DIGEST
    """
    workspace = load_workspace(Path())
    with TemporaryDirectory(prefix="relkit-") as scratch:
        channels = ProjectChannels(workspace, Path(scratch))
        channel = channels.channel_named(channel)
        try:
            done = channels.promote(what, channel, expect=expect, dry_run=dry_run)
        except IneligibleError as error:
            if not if_newer:
                raise
            set_outputs(channel=channel, changed=False)
            console.result(console.printable(f"Nothing to promote: {error.reason}"))
            return
    _report(done, channel, dry_run=dry_run)


def _report(done: PromoteOutcome, channel: str, *, dry_run: bool) -> None:
    release = done.release
    set_outputs(**release_outputs(release), channel=channel, changed=done.changed)
    move = f"{channel} to {release.version}"
    if done.previous:
        move = f"{channel} from {done.previous} to {release.version}"
    if not done.changed:
        console.result(f"{channel} is at {release.version} already")
    elif dry_run:
        console.result(f"Would move {move}")
    else:
        console.result(f"Moved {move}")
    console.result(f"SHA256SUMS has the digest {release.digest}")
