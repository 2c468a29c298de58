from pathlib import Path

import click

from relkit.cli.release_options import withhold_secrets
from relkit.cli.reporting import finish, format_option
from relkit.config.load import load_workspace
from relkit.release.reproduce import reproduce


@click.command()
@click.argument("release")
@click.option("--target", "targets", metavar="T", multiple=True, help="Build only this target. Default: all.")
@click.option("--dev", is_flag=True, help="Trust your development key, in place of [trust].")
@format_option
def command(release: str, targets: tuple[str, ...], dev: bool, report_format: str) -> None:
    """Verify a release, build its commit again in a scratch folder, and compare every file.

    Run it in a clone of the project. RELEASE is a folder, a release's URL or github:OWNER/REPO@TAG.
    Once the release has passed, this runs the project's own build, with your rights and no sandbox.

    \b
    Examples:
      relkit reproduce github:acme/hello@v1.2.0
      relkit reproduce release --dev --target linux-x64
    """
    workspace = load_workspace(Path())
    withhold_secrets()
    finish(reproduce(workspace, release, targets, dev=dev), report_format)
