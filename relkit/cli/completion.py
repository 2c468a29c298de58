import click
from click.shell_completion import BashComplete, FishComplete, ShellComplete, ZshComplete

from relkit.cli.group import COMPLETION_VARIABLE
from relkit.system import console

_SHELLS: dict[str, type[ShellComplete]] = {"bash": BashComplete, "zsh": ZshComplete, "fish": FishComplete}


@click.command()
@click.argument("shell", type=click.Choice(list(_SHELLS)))
@click.pass_context
def command(context: click.Context, shell: str) -> None:
    """Print a script that completes relkit's commands and options.

    \b
    Examples:
      eval "$(relkit completion bash)"       in ~/.bashrc
      eval "$(relkit completion zsh)"        in ~/.zshrc, after compinit
      relkit completion fish > ~/.config/fish/completions/relkit.fish
    """
    console.result(_SHELLS[shell](context.find_root().command, {}, "relkit", COMPLETION_VARIABLE).source())
