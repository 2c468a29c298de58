"""`relkit revert`"""

from pathlib import Path
from tempfile import TemporaryDirectory

import click

from relkit.config.channels import LATEST
from relkit.config.load import load_workspace
from relkit.publish.moves import ProjectChannels
from relkit.publish.output import release_outputs
from relkit.render.quoting import one_line
from relkit.system import console
from relkit.system.actions import set_outputs
from relkit.system.secrets import scrub

LONGEST_REASON = 1000


def _reason(_context: click.Context, _option: click.Parameter, text: str) -> str:
    reason = one_line(scrub(text))
    if not 0 < len(reason) <= LONGEST_REASON:
        raise click.BadParameter(f"should say why, in at most {LONGEST_REASON} characters")
    return reason


@click.command()
@click.option("--channel", metavar="C", default=LATEST, show_default=True, help="The channel to point back.")
@click.option(
    "--to", metavar="VERSION", help="The version to go back to. Default: the channel's previous one."
)
@click.option("--reason", metavar="TEXT", required=True, callback=_reason, help="Why; this is made public.")
def command(channel: str, to: str | None, reason: str) -> None:
    """Withdraw the channel's version for good, and point back every channel that is on it.

    Its files stay downloadable. The same command again completes a revert that was cut short,
    and withdraws nothing more.

    \b
    Examples:
      relkit revert --reason "crashes on start"
      relkit revert --channel beta --to 1.1.0 --reason "loses settings"
    """
    workspace = load_workspace(Path())
    with TemporaryDirectory(prefix="relkit-") as scratch:
        channels = ProjectChannels(workspace, Path(scratch))
        channel = channels.channel_named(channel)
        done = channels.revert(channel, to, reason)
    set_outputs(**release_outputs(done.release), channel=channel, withdrawn=str(done.withdrawn))
    if done.changed:
        console.result(f"Withdrew {done.withdrawn}")
    else:
        console.result(f"{done.withdrawn} is withdrawn already")
    for name, version in done.channels.items():
        if version:
            console.result(f"{name} is at {version}")
        else:
            console.result(f"{name} has no version to go back to")
    for step in done.steps_left:
        console.result(console.printable(f"Left to do: {step}"))
    if not done.changed:
        console.say(
            f"Another reason, or a lower --to, withdraws {done.release.version} too, which cannot be undone."
        )
