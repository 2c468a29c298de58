"""The list of commands and the options that they all take."""

import os
from importlib import import_module

import click

from relkit.system import console

COMPLETION_VARIABLE = "_RELKIT_COMPLETE"
# Stated here so that `relkit --help` imports no command.
COMMANDS = {
    "init": "Write relkit.toml and the workflows for this project.",
    "doctor": "Check what a release needs; --fix makes the settings on GitHub.",
    "generate": "Write the workflows again, or check them.",
    "keygen": "Make a signing key.",
    "plan": "List the files that a release would hold.",
    "pack": "Run the build script and stage its files.",
    "codesign": "Sign the staged programs for Windows and macOS.",
    "seal": "Make a signed release from the packs.",
    "build": "Pack, codesign, then seal.",
    "verify": "Check a release, or the pins of workflows.",
    "reproduce": "Build a release again from its commit, and compare.",
    "pin": "Rewrite actions to commits and images to digests.",
    "audit": "Check dependencies: advisories, licences, sources, bans.",
    "publish": "Put the release on GitHub Releases or in a folder.",
    "try": "Install a release, start its programs, update and uninstall it.",
    "promote": "Point a channel at a published version.",
    "revert": "Withdraw a channel's version and point it back.",
    "channels": "Show where each channel points, and its history.",
    "schema": "Print the JSON Schema of relkit.toml, for editors.",
    "completion": "Print a script that completes relkit's commands in your shell.",
}


def _verbosity_options() -> list[click.Parameter]:
    def option(names: list[str], level: console.Verbosity, text: str) -> click.Option:
        def choose(_context: click.Context, _option: click.Parameter, given: bool) -> None:
            if given:
                console.verbosity = level

        return click.Option(names, is_flag=True, expose_value=False, callback=choose, help=text)

    return [
        option(["-q", "--quiet"], console.Verbosity.QUIET, "Print no progress, and no passed checks."),
        option(["-v", "--verbose"], console.Verbosity.VERBOSE, "Also print each request and program run."),
    ]


class LazyGroup(click.Group):
    """Finds `relkit NAME` as `command` in the module `relkit.cli.NAME`."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name in COMMANDS and cmd_name not in self.commands:
            command: click.Command = import_module(f"relkit.cli.{cmd_name}").command
            command.params.extend(_verbosity_options())
            self.add_command(command, cmd_name)
        return self.commands.get(cmd_name)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        try:
            return super().resolve_command(ctx, args)
        except click.NoSuchCommand as error:
            # Click suggests only among the commands that are already imported.
            raise click.NoSuchCommand(error.command_name, possibilities=COMMANDS, ctx=ctx) from None

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


def _change_directory(_context: click.Context, _option: click.Parameter, folder: str | None) -> None:
    if folder:
        os.chdir(folder)


@click.group(
    cls=LazyGroup,
    params=_verbosity_options(),
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    epilog="Exit codes: 0 done; 1 a check failed; 2 wrong usage or config; 3 could not finish or check.",
)
@click.option(
    "-C",
    metavar="DIR",
    type=click.Path(exists=True, file_okay=False),
    expose_value=False,
    callback=_change_directory,
    help="Change to this folder first.",
)
@click.version_option(package_name="relkit", message="relkit %(version)s")
def relkit() -> None:
    """Take built binaries to a release that people can install and check.

    \b
    Examples:
      relkit init                              set up this project
      relkit build --dev                       make a trial release in release/
      relkit verify github:acme/hello@v1.2.0   check a published release
    """
