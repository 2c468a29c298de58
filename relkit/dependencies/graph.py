"""Turns a lockfile's entries and edges into an Inventory, and finds what only development needs."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from relkit.dependencies.dependency import Dependency, Inventory, Package, Skipped, walk


@dataclass(frozen=True)
class Node:
    """An entry of a lockfile. `needs` are ids of other nodes, in the reader's own spelling."""

    content: Package | str
    """A package, or the name of one of the project's own."""
    needs: Sequence[str] | None = ()
    """None where the file does not tell."""
    development_needs: Sequence[str] = ()


def assemble(file: str, nodes: Mapping[str, Node]) -> Inventory:
    names = {key: _name(node.content) for key, node in nodes.items()}
    members = {key: node for key, node in nodes.items() if isinstance(node.content, str)}
    edges = {key: node.needs or () for key, node in nodes.items()}
    development_roots = [key for node in members.values() for key in node.development_needs]
    # What nothing leads to stays a run-time dependency: the safe side.
    development = walk(edges, development_roots).keys() - walk(edges, members).keys()

    packages: dict[object, Package] = {}
    graph: dict[str, set[str]] = defaultdict(set)
    for key, node in nodes.items():
        if node.needs is not None:
            graph[names[key]] |= {names[need] for need in node.needs if need in nodes} - {names[key]}
        if not isinstance(node.content, str):
            package = replace(node.content, development=True) if key in development else node.content
            identity = (names[key], package.source) if isinstance(package, Dependency) else key
            if identity not in packages or (packages[identity].development and not package.development):
                packages[identity] = package

    asked_for = {*development_roots, *(key for node in members.values() for key in node.needs or ())}
    return Inventory(
        file,
        dependencies=tuple(package for package in packages.values() if isinstance(package, Dependency)),
        skipped=tuple(package for package in packages.values() if isinstance(package, Skipped)),
        members=frozenset(names[key] for key in members),
        direct=frozenset(names[key] for key in asked_for if key in nodes and key not in members),
        graph={name: frozenset(needs) for name, needs in graph.items()},
    )


def _name(content: Package | str) -> str:
    return content if isinstance(content, str) else content.subject
