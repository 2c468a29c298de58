"""`relkit init`"""

import os
from collections.abc import Iterator
from pathlib import Path

import click

from relkit.init.next_steps import next_steps, remarks
from relkit.init.setup import InitOptions, InitOutcome, initialise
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
@click.option("--no-import", is_flag=True, help="Read no other tool's config, and no earlier release.")
@click.option("--fetch-includes", is_flag=True, help="Download the files that GoReleaser's config includes.")
def command(
    *,
    relkit_source: str | None,
    repository: str | None,
    name: str | None,
    is_public: bool | None,
    no_import: bool,
    fetch_includes: bool,
) -> None:
    """Write relkit.toml, a signing key and the workflows for the project in this folder.

    It reads a Rust, Go, Python, Node, Zig, Gradle, Maven, CMake or Make project, or looks for
    prebuilt files, and imports the configs of GoReleaser, cargo-dist and cargo-deny. It runs
    nothing of the project, overwrites nothing, and prints what is left to do.

    \b
    Examples:
      relkit init
      relkit -C tools/cli init                 one project of a monorepo
      relkit init --private --relkit-source https://git.example.com/acme/relkit@v0.1.0
    """
    options = InitOptions(name, repository, is_public, relkit_source, not no_import, fetch_includes)
    outcome = initialise(Path.cwd().resolve(), options)
    console.result("\n".join(map(console.printable, _lines(outcome))))


def _lines(outcome: InitOutcome) -> Iterator[str]:
    config, draft = outcome.pipeline.config, outcome.draft
    summary = f"Set up {config.project.name}, from {draft.kind}"
    if config.targets:
        summary += f", for {', '.join(target.name for target in config.targets)}"
    yield summary
    yield from (f"  imported {name}" for name in draft.imported)
    yield from (f"  wrote {os.path.relpath(path)}" for path in outcome.written)
    if draft.leftovers:
        yield from ("", "Not carried over (relkit.toml ends with this list):")
        yield from (f"  - {setting}: {advice}" for setting, advice in draft.leftovers)
    if notes := list(remarks(outcome)):
        yield from ("", "Good to know:")
        yield from (f"  - {note}" for note in notes)
    yield from ("", "Left for you:")
    for number, step in enumerate(next_steps(outcome), 1):
        first, *commands = step.split("\n")
        yield f"{number:>3}. {first}"
        yield from (f"       {line}" for line in commands)
