"""pnpm-lock.yaml in versions 5, 6 and 9. A document before the last locks pnpm itself and its plugins."""

import re
from dataclasses import replace
from pathlib import Path

from relkit.dependencies.dependency import Inventory
from relkit.dependencies.readers import FileFormat, first_lines, parse_yaml_lockfile
from relkit.dependencies.readers.node import (
    SHIPPED_TABLES,
    NodeEntry,
    NodeLock,
    integrity_hashes,
    local_folder,
    split_descriptor,
)
from relkit.dependencies.readers.node_settings import NodeRegistries, optional_yaml
from relkit.dependencies.shape import MalformedError, Table, table, text
from relkit.git.tree import Tree
from relkit.system.files import label
from relkit.system.parsing import decode_text

_DEVELOPMENT_TABLES = ("devDependencies", "configDependencies", "packageManagerDependencies")
_FIRST_KEY = re.compile(r"[^/]*/((?:@[^/]+/)?[^/]+)/(\d[^/_]*)(?:_.*)?")
_KEY_LINE = re.compile(rb"  ['\"]?([^\s'\"]+)['\"]?:$")


class _PnpmDocument:
    """One document of the file. Since version 9, `packages` has the sources and `snapshots` the edges."""

    def __init__(self, lock: NodeLock, document: Table, number: int, lines: dict[str, int]) -> None:
        self._version = text(document, "lockfileVersion").partition(".")[0]
        if self._version not in ("5", "6", "9"):
            raise MalformedError("relkit reads only lockfileVersion 5, 6 and 9")
        self._lock = lock
        self._prefix = f"{number} "
        self._lines = lines
        self._importers = table(document, "importers") or {".": document}
        self._packages = table(document, "packages")
        self._snapshots = self._packages
        if self._version == "9":
            self._snapshots = table(document, "snapshots")
        self._specs: dict[str, str] = {}
        """What a member asked for, by the key that it led to."""
        self.runtimes: list[str] = []

    def add_to_graph(self) -> None:
        """Add the members first, since only they tell which branch or tag was asked for."""
        for folder in self._importers:
            importer = table(self._importers, folder)
            needs = self._needs(importer, SHIPPED_TABLES, folder)
            development_needs = self._needs(importer, _DEVELOPMENT_TABLES, folder)
            self._lock.add_workspace(self._member_key(folder), folder, needs, development_needs)
        for key in self._snapshots:
            self._add_entry(key, table(self._snapshots, key))
        for key in sorted(self._packages.keys() - map(self._package_key, self._snapshots)):
            self._add_entry(key, {})

    def _package_key(self, snapshot_key: str) -> str:
        if self._version == "9":
            return snapshot_key.partition("(")[0]
        return snapshot_key

    def _member_key(self, folder: str) -> str:
        return f"{self._prefix}member {folder}"

    def _add_entry(self, key: str, snapshot: Table) -> None:
        package_key, graph_key = self._package_key(key), self._prefix + key
        entry = table(self._packages, package_key)
        name, version = self._name_and_version(key, entry)
        if package_key not in self._packages:
            self._lock.graph.add_missing(name, graph_key)
            return
        resolution, needs = table(entry, "resolution"), self._needs(snapshot, SHIPPED_TABLES, ".")
        if text(resolution, "type") == "directory":
            self._lock.add_folder(
                graph_key, local_folder(f"file:{text(resolution, 'directory')}") or key, needs
            )
        elif name in ("node", "deno", "bun") and "@runtime:" in key:
            self.runtimes.append(name)
            self._lock.graph.add_member(graph_key, f"{name} (runtime)", [], development=True)
        else:
            hashes, line = integrity_hashes(text(resolution, "integrity")), self._lines.get(package_key)
            package = NodeEntry(name, version, _address(resolution), self._specs.get(key, ""), hashes, line)
            self._lock.add_package(graph_key, package, needs)

    def _name_and_version(self, key: str, entry: Table) -> tuple[str, str]:
        """The key tells both for a package from a registry. Any other has them in its entry."""
        name, version = split_descriptor(key.removeprefix("/").partition("(")[0])
        if self._version == "5" and (match := _FIRST_KEY.fullmatch(key)):
            name, version = match.groups()
        if not version[:1].isdigit():
            version = ""
        if self._version != "9":
            name = text(entry, "name") or name
        return name, text(entry, "version") or version

    def _needs(self, holder: Table, keys: tuple[str, ...], folder: str) -> dict[str, list[str]]:
        needs = {}
        for key in keys:
            if key not in holder:
                continue
            edges, specifiers = table(holder, key), table(holder, "specifiers")
            for name, edge in edges.items():
                if isinstance(edge, dict):
                    reference, spec = text(edge, "version"), text(edge, "specifier")
                else:
                    reference, spec = text(edges, name), text(specifiers, name)
                if target := self._target(name, reference, spec, folder):
                    needs[name] = [target]
                elif key != "optionalDependencies":
                    needs[name] = [self._lock.graph.add_missing(name)]
        return needs

    def _target(self, name: str, reference: str, spec: str, folder: str) -> str | None:
        if reference.startswith("link:"):
            linked = local_folder(reference, folder) or reference
            if linked not in self._importers:
                self._lock.add_folder(self._member_key(linked), linked, {})
            return self._member_key(linked)
        # An alias, and before version 9 whatever is not from the registry, is named by its whole key.
        for key in (f"{name}@{reference}", f"/{name}@{reference}", f"/{name}/{reference}", reference):
            if key in self._snapshots:
                if spec and not spec.startswith("catalog:"):
                    self._specs.setdefault(key, spec)
                return self._prefix + key
        return None


def read(path: Path, tree: Tree) -> Inventory:
    """Read every document of a pnpm-lock.yaml."""
    data = tree.read(path)
    content = decode_text(data, label(path))
    workspace_file = path.with_name("pnpm-workspace.yaml")
    registries = NodeRegistries()
    registries.add_npmrc(path.with_name(".npmrc"), tree)
    registries.add_pnpm_workspace(workspace_file, tree)
    lock, lines = NodeLock(path, tree, registries), first_lines(data, _KEY_LINE)

    caveats = []
    for number, document in enumerate(parse_yaml_lockfile(content, lock.file)):
        part = _PnpmDocument(lock, document, number, lines)
        part.add_to_graph()
        caveats += [f"the runtime {name} that {lock.file} locks" for name in part.runtimes]

    root = lock.manifest(".")
    overrides = {**table(root, "resolutions"), **table(root, "pnpm", "overrides")}
    overrides |= table(optional_yaml(workspace_file, tree), "overrides")
    return replace(lock.inventory(overrides), caveats=tuple(caveats))


def _address(resolution: Table) -> str:
    if text(resolution, "type") == "git":
        repository = text(resolution, "repo").removeprefix("git+")
        if "://" in repository:
            repository = f"git+{repository}"
        return f"{repository}#{text(resolution, 'commit')}"
    if text(resolution, "type"):
        raise MalformedError(f"relkit does not know the type of resolution {resolution['type'][:40]!r}")
    return text(resolution, "tarball")


FORMATS = (FileFormat(r"pnpm-lock\.yaml", "node", read, workspace_manifest="package.json"),)
