import json
from dataclasses import asdict

import click

from relkit.cli.release_options import plan_from_options, version_option
from relkit.release.outline import outline
from relkit.system import console


@click.command()
@version_option
@click.option(
    "--format",
    "output_format",
    type=click.Choice(["text", "json"]),
    default="text",
    show_default=True,
    help="The list's format.",
)
def command(version: str | None, output_format: str) -> None:
    """List every file that a release would hold. It builds nothing, and needs no key.

    A name with * is one that only the build can tell: a glob of build.assets, or a wheel's platform.

    \b
    Examples:
      relkit plan --version 1.2.0
      relkit plan --version '{next}-nightly.{time}' --format json
    """
    plan = plan_from_options(version, None, ())
    revision, files = plan.revision, outline(plan)
    if output_format == "json":
        release = {"name": revision.name, "version": str(revision.version), "tag": revision.tag}
        console.result(json.dumps({**release, "files": list(map(asdict, files))}, indent=2))
        return
    console.result(
        f"{revision.name} {revision.version}, tagged {revision.tag}, would hold {len(files)} files:"
    )
    width = max(len(file.name) for file in files)
    for file in files:
        console.result(
            console.printable(f"  {file.name:{width}}  {file.kind:11}  {file.target or ''}".rstrip())
        )
