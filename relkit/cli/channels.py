"""`relkit channels`"""

from pathlib import Path
from tempfile import TemporaryDirectory

import click

from relkit.config.load import load_workspace
from relkit.publish.moves import ProjectChannels
from relkit.publish.output import render_state
from relkit.report.json import dump
from relkit.system import console


@click.command()
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="json is the format of channels.json.",
)
def command(output_format: str) -> None:
    """Show where each channel points, what was withdrawn, and every move so far.

    \b
    Examples:
      relkit channels
      relkit channels --format json | jq -r .channels.latest.version
    """
    workspace = load_workspace(Path())
    with TemporaryDirectory(prefix="relkit-") as scratch:
        channels = ProjectChannels(workspace, Path(scratch))
        state = channels.ledger.read(with_history=True)
    if output_format == "json":
        console.result(dump(state.model_dump(mode="json", by_alias=True), indent=2))
    else:
        console.result(render_state(state, channels.names, channels.aliases))
