import os
from pathlib import Path

import click

from relkit.provenance.keys import write_key_pair
from relkit.system import console
from relkit.system.errors import UsageError


@click.command()
@click.argument("name")
def command(name: str) -> None:
    """Write a signing key to NAME.key, and its public half to NAME.pub (ECDSA P-256, PEM).

    The private key is encrypted if RELKIT_KEY_PASSWORD is set.

    \b
    Example:
      relkit keygen ~/keys/hello
    """
    if not name or name.endswith(("/", os.sep)):
        raise UsageError(f"NAME is the files' name less their ending, as in {name}hello")
    private, public = Path(f"{name}.key"), Path(f"{name}.pub")
    key = write_key_pair(private, public)
    console.result(f"Wrote {private} and {public} (key {key.id})")
    console.say(f"Keep {private.name} out of git. Commit {public.name}, and list it under keys in [trust].")
