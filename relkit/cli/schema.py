import json

import click

from relkit.config.document import Settings
from relkit.system import console


@click.command()
def command() -> None:
    """Print the JSON Schema of relkit.toml.

    \b
    Example, for editors that use Taplo or Tombi:
      relkit schema > .relkit.schema.json
      then start relkit.toml with the line  #:schema ./.relkit.schema.json
    """
    header = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "relkit.toml"}
    console.result(json.dumps(header | Settings.model_json_schema() | header, indent=2))
