"""Cargo.lock. It does not mark development dependencies, so those come from the manifests."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path
from urllib.parse import parse_qsl

from relkit.dependencies.dependency import Dependency, Inventory
from relkit.dependencies.ecosystems import CARGO
from relkit.dependencies.graph import Node, assemble
from relkit.dependencies.readers.toml_lock import read_entries, read_toml
from relkit.dependencies.shape import MalformedError, Table, required_text, table, text, texts
from relkit.dependencies.source import Source
from relkit.git.tree import Tree
from relkit.system.errors import InputError
from relkit.system.files import label

# How every Cargo.lock names the public registry, wherever the crates are really fetched from.
_PUBLIC_REGISTRY = "registry+https://github.com/rust-lang/crates.io-index"
_SHIPPED = ("dependencies", "build-dependencies", "build_dependencies")
_DEVELOPMENT = ("dev-dependencies", "dev_dependencies")


def read(path: Path, tree: Tree) -> Inventory:
    document, entries = read_entries(path, tree, "package")
    if not entries:
        raise MalformedError("there is no [[package]]; write it again with `cargo generate-lockfile`")
    # An edge is "name", "name version" or "name version (source)": as much as tells it apart.
    spelt: dict[str, list[str]] = defaultdict(list)
    for index, (entry, _) in enumerate(entries):
        name, version = required_text(entry, "name"), required_text(entry, "version")
        source = text(entry, "source").partition("#")[0]
        for spelling in (name, f"{name} {version}", f"{name} {version} ({source})"):
            spelt[spelling].append(str(index))

    def targets(edges: list[str]) -> list[str]:
        found = (spelt.get(edge) or spelt.get(edge.partition(" (")[0], []) for edge in edges)
        return [key for keys in found for key in keys]

    development = _development_only(path.parent, tree)
    file = label(path)
    nodes = {}
    for index, (entry, line) in enumerate(entries):
        name, edges = required_text(entry, "name"), texts(entry, "dependencies")
        if text(entry, "source"):
            nodes[str(index)] = Node(_crate(entry, document, file, line), targets(edges))
        else:
            apart = {edge for edge in edges if edge.partition(" ")[0] in development.get(name, ())}
            shipped = [edge for edge in edges if edge not in apart]
            nodes[str(index)] = Node(name, targets(shipped), targets(sorted(apart)))
    return assemble(file, nodes)


def declared_crates(manifest: Table, workspace: Table, *, development: bool) -> set[tuple[str, str]]:
    """The real name and the range of each crate that a Cargo.toml asks for, on any platform."""
    targets = table(manifest, "target")
    crates = set()
    for scope in (manifest, *(table(targets, platform) for platform in targets)):
        for kind in _DEVELOPMENT if development else _SHIPPED:
            for alias, wanted in table(scope, kind).items():
                inherits = isinstance(wanted, dict) and wanted.get("workspace")
                stated = table(workspace, "dependencies").get(alias) if inherits else wanted
                details = stated if isinstance(stated, dict) else {"version": stated}
                crates.add((text(details, "package") or alias, text(details, "version")))
    return crates


def _crate(entry: Table, document: Table, file: str, line: int | None) -> Dependency:
    name, version, source = (required_text(entry, key) for key in ("name", "version", "source"))
    # The first format keeps checksums apart.
    checksum = text(entry, "checksum") or text(
        table(document, "metadata"), f"checksum {name} {version} ({source})"
    )
    return Dependency(
        CARGO, name, version, file, line, _source(source), hashes=(f"sha256:{checksum}",) if checksum else ()
    )


def _source(source: str) -> Source:
    if source == _PUBLIC_REGISTRY:
        return Source()
    if not source.startswith("git+"):
        return Source.registry(CARGO, source.removeprefix("registry+"))
    url, _, commit = source.partition("#")
    requested = dict(parse_qsl(url.partition("?")[2])).get("rev", "")
    return Source.repository(url, locked=commit, requested=requested)


def _development_only(folder: Path, tree: Tree) -> dict[str, set[str]]:
    """For each of the workspace's crates, what only its tests, examples and benchmarks use."""
    root = folder / "Cargo.toml"
    if not tree.is_file(root):
        return {}
    found: dict[str, set[str]] = {}
    # With a manifest that cannot be read, the rest count as shipped: the safe side.
    with suppress(InputError, MalformedError):
        top = read_toml(root, tree)
        workspace = table(top, "workspace")
        below = tree.files(folder) if "workspace" in top else []
        for path in {root, *(path for path in below if path.name == "Cargo.toml")}:
            with suppress(InputError, MalformedError):
                manifest = read_toml(path, tree)
                shipped, for_tests = (
                    {name for name, _ in declared_crates(manifest, workspace, development=development)}
                    for development in (False, True)
                )
                only = for_tests - shipped
                name = text(table(manifest, "package"), "name")
                found[name] = found.get(name, only) & only
    return found
