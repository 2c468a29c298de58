"""`relkit init`"""

import os
from pathlib import Path

import click

from relkit.init.next_steps import next_steps
from relkit.init.setup import InitOptions, initialise
from relkit.system import console


@click.command()
@click.option(
    "--relkit-source",
    metavar="URL[@REF]",
    help="The git repository that the workflows install relkit from. Default: where this one came from.",
)
@click.option("--repository", metavar="URL", help="Where the project lives. Default: git's `origin`.")
@click.option("--name", help="The release's name. Default: the program's or the package's.")
@click.option(
    "--public/--private",
    "is_public",
    default=None,
    help="A public repository signs keyless and with a key, a private one with the key. Default: ask GitHub.",
)
def command(
    relkit_source: str | None, repository: str | None, name: str | None, is_public: bool | None
) -> None:
    """Write relkit.toml, a signing key and the workflows for the project in this folder.

    It reads Cargo.toml, go.mod, pyproject.toml, setup.cfg, setup.py or package.json, or looks for
    prebuilt files. It adds the build's folders to .gitignore, overwrites nothing, and prints
    the steps that are left.

    \b
    Examples:
      relkit init
      relkit -C tools/cli init                 one project of a monorepo
      relkit init --private --relkit-source https://git.example.com/acme/relkit@v0.1.0
    """
    outcome = initialise(Path.cwd().resolve(), InitOptions(name, repository, is_public, relkit_source))
    config = outcome.pipeline.config
    summary = f"Set up {config.project.name}, from {outcome.draft.kind}"
    if config.targets:
        summary += f", for {', '.join(target.name for target in config.targets)}"
    lines = [summary, *(f"  wrote {os.path.relpath(path)}" for path in outcome.written), "", "Left for you:"]
    for number, step in enumerate(next_steps(outcome), 1):
        first, *commands = step.split("\n")
        lines += [f"{number:>3}. {first}", *(f"       {line}" for line in commands)]
    console.result("\n".join(map(console.printable, lines)))
