# ruff: noqa: N999  (a command's module has its name)
"""`relkit try`"""

import re
from pathlib import Path
from tempfile import TemporaryDirectory

import click

from relkit.system import console
from relkit.system.errors import UsageError
from relkit.workflows.install_trial import InstallerTrial


@click.command()
@click.argument("release", metavar="[FOLDER-or-URL]", default="release")
@click.option("--expect", metavar="DIGEST", help="The SHA-256 digest of its SHA256SUMS. A URL needs it.")
@click.option(
    "--skip", "skipped", metavar="T", multiple=True, help="Install this target, but do not start it."
)
def command(release: str, expect: str | None, skipped: tuple[str, ...]) -> None:
    """Install a release in a scratch folder, start its programs, update it and uninstall it.

    It runs the release's own installer and programs, for each build that this machine can start.
    The first program must pass `build.test`; any other start fails only on a crash or a loader error.

    \b
    Examples:
      relkit build --dev && relkit try
      relkit try https://github.com/acme/hello/releases/download/v1.2.0 --expect DIGEST
    """
    if expect is not None and not re.fullmatch("[0-9a-f]{64}", expect):
        raise UsageError("--expect takes the 64 hex digits that `relkit publish` printed")
    if expect is None and "://" in release:
        raise UsageError(
            "this runs what it downloads, so give --expect the digest that `relkit publish` printed"
        )
    with TemporaryDirectory(prefix="relkit-", ignore_cleanup_errors=True) as scratch:
        for outcome in InstallerTrial.fetch(release, expect, Path(scratch).resolve()).run(skipped):
            console.result(outcome)
