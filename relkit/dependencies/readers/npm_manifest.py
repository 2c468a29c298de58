"""What a package.json asks for."""

from pathlib import Path

from relkit.dependencies.dependency import Inventory, Skipped
from relkit.dependencies.ecosystems import NPM
from relkit.dependencies.shape import as_table, table, text
from relkit.dependencies.tree import Tree, label
from relkit.system.parsing import parse_json

_REASON = "no package-lock.json holds it; run `npm install --package-lock-only` and commit the file"


def read(path: Path, tree: Tree) -> Inventory:
    file = label(path)
    manifest = as_table(parse_json(tree.read(path), file))
    skipped = (
        Skipped(_REASON, file, None, NPM, text({key: name}, key), development=key == "devDependencies")
        for key in ("dependencies", "optionalDependencies", "devDependencies")
        for name in table(manifest, key)
    )
    return Inventory(file, skipped=tuple(skipped))
