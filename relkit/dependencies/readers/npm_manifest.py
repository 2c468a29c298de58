"""What a package.json asks for."""

import re
from pathlib import Path

from relkit.dependencies.dependency import Inventory, Skipped
from relkit.dependencies.ecosystems import NPM
from relkit.dependencies.shape import as_table, table, text
from relkit.git.tree import Tree
from relkit.system.files import label
from relkit.system.parsing import parse_json

_REASON = "no package-lock.json holds it; run `npm install --package-lock-only` and commit the file"
_ALIAS = re.compile(r"npm:(?P<name>@?[^@]+)@?(?P<versions>.*)")


def read(path: Path, tree: Tree) -> Inventory:
    file = label(path)
    manifest = as_table(parse_json(tree.read(path), file))
    skipped = (
        _wanted(text({key: name}, key), text(table(manifest, key), name), file, key == "devDependencies")
        for key in ("dependencies", "optionalDependencies", "devDependencies")
        for name in table(manifest, key)
    )
    return Inventory(file, skipped=tuple(skipped))


def _wanted(name: str, versions: str, file: str, development: bool) -> Skipped:
    if alias := _ALIAS.fullmatch(versions):
        name, versions = alias["name"], alias["versions"]
    return Skipped(_REASON, file, None, NPM, name, development=development, versions=versions)
