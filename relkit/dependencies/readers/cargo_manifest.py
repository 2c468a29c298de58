"""What a Cargo.toml asks for."""

from pathlib import Path

from relkit.dependencies.dependency import Inventory, Skipped
from relkit.dependencies.ecosystems import CARGO
from relkit.dependencies.readers.cargo import declared_crates
from relkit.dependencies.readers.toml_lock import read_toml
from relkit.dependencies.shape import table, text
from relkit.git.tree import Tree
from relkit.system.files import label

_REASON = "no Cargo.lock holds it; run `cargo generate-lockfile` and commit the file"


def read(path: Path, tree: Tree) -> Inventory:
    manifest, file = read_toml(path, tree), label(path)
    above = (folder / "Cargo.toml" for folder in path.parents)
    candidates = (read_toml(each, tree) for each in above if tree.is_file(each))
    workspace = next((table(each, "workspace") for each in candidates if "workspace" in each), {})
    skipped = (
        Skipped(_REASON, file, None, CARGO, name, development=development, versions=versions)
        for development in (False, True)
        for name, versions in sorted(declared_crates(manifest, workspace, development=development))
    )
    name = text(table(manifest, "package"), "name")
    return Inventory(file, skipped=tuple(skipped), members=frozenset({name} - {""}))
