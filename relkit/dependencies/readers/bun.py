"""bun.lock. An entry's key is the chain of packages under which it is installed, such as `a/@scope/b`."""

import re
from pathlib import Path
from typing import Any

from relkit.dependencies.dependency import Inventory
from relkit.dependencies.readers import FileFormat, first_lines
from relkit.dependencies.readers.node import (
    SHIPPED_TABLES,
    NodeEntry,
    NodeLock,
    integrity_hashes,
    local_folder,
    split_descriptor,
)
from relkit.dependencies.readers.node_settings import NodeRegistries
from relkit.dependencies.shape import MalformedError, Table, as_table, as_text, items, table, text
from relkit.git.tree import Tree
from relkit.system.files import label
from relkit.system.parsing import decode_text, parse_json

LONGEST_KEY = 1024
DEEPEST_KEY = 64

_NEEDS = (*SHIPPED_TABLES, "peerDependencies")
_STRING_OR_EXTENSION = re.compile(r'("(?:[^"\\\n]++|\\.)*+"?)|,(?=\s*+[}\]])|//.*')
_LAST_PACKAGE = re.compile(r"(?:^|/)(?:@[^/]*+/)?[^/]*+\Z")
_KEY_LINE = re.compile(rb'\s*+"([^"]*+)": \[')


class _BunEntries:
    def __init__(self, lock: NodeLock, packages: Table) -> None:
        self._lock = lock
        self._packages = packages
        self._specs: dict[str, str] = {}
        """What was first asked for, by the key that it led to."""

    def needs(self, holder: Table, tables: tuple[str, ...], key: str) -> dict[str, list[str]]:
        """Return the entry that each name in these tables leads to, seen from the entry under `key`."""
        if len(key) > LONGEST_KEY or key.count("/") > DEEPEST_KEY:
            raise MalformedError(
                f"a key is past the limit of {LONGEST_KEY} characters or {DEEPEST_KEY} levels"
            )
        prefixes = [""]
        while key:
            prefixes.insert(-1, f"{key}/")
            key = _LAST_PACKAGE.sub("", key, count=1)
        needs = {}
        for kind in tables:
            specs = table(holder, kind)
            for name in specs:
                found = next((prefix + name for prefix in prefixes if prefix + name in self._packages), None)
                if found:
                    needs[name] = [found]
                    self._specs.setdefault(found, text(specs, name))
                elif kind in ("dependencies", "devDependencies"):
                    needs[name] = [self._lock.graph.add_missing(as_text(name, "a package's name"))]
        return needs

    def add(self, key: str, line: int | None) -> None:
        """Add `[NAME@VERSION, ADDRESS, DETAILS, INTEGRITY]`, or `[NAME@SPEC, DETAILS, ...]`."""
        entry = items(self._packages, key)
        name, resolution = split_descriptor(as_text(next(iter(entry), None), "an entry's first item"))
        needs = self.needs(_details(entry), _NEEDS, key)
        if resolution.startswith("workspace:") or resolution == "root:":
            folder = local_folder(resolution) or "."
            self._lock.add_folder(key, folder, {"(workspace)": [f"member {folder}"]})
            return
        if linked := local_folder(resolution):
            self._lock.add_folder(key, linked, needs)
            return
        words = [as_text(item, "an entry's item") for item in entry[1:] if not isinstance(item, dict)]
        version, address = "", resolution
        if resolution[:1].isdigit() and "/" not in resolution:
            version, address = resolution, "".join(words[:1])
        hashes = integrity_hashes(" ".join(word for word in words if word.startswith("sha")))
        package = NodeEntry(name, version, address, self._specs.get(key, ""), hashes, line)
        self._lock.add_package(key, package, needs)


def read(path: Path, tree: Tree) -> Inventory:
    """Read a bun.lock, which is JSON with commas after the last items."""
    data = tree.read(path)
    content = decode_text(data, label(path))
    document = as_table(parse_json(_STRING_OR_EXTENSION.sub(r"\1", content), label(path)))
    if document.get("lockfileVersion") not in (0, 1, 2, 3):
        raise MalformedError("relkit reads only lockfileVersion 0 to 3")
    registries = NodeRegistries()
    registries.add_npmrc(path.with_name(".npmrc"), tree)
    registries.add_bunfig(path.with_name("bunfig.toml"), tree)
    lock = NodeLock(path, tree, registries)
    entries = _BunEntries(lock, table(document, "packages"))

    for stated_folder in table(document, "workspaces"):
        member, key = table(document, "workspaces", stated_folder), ""
        if stated_folder:
            key = text(member, "name")
        folder = as_text(stated_folder, "a workspace's folder") or "."
        needs = entries.needs(member, _NEEDS, key)
        development_needs = entries.needs(member, ("devDependencies",), key)
        lock.add_workspace(f"member {folder}", folder, needs, development_needs)
    lines = first_lines(data, _KEY_LINE)
    for key in table(document, "packages"):
        entries.add(key, lines.get(key))

    root = lock.manifest(".")
    return lock.inventory(table(root, "overrides") or table(root, "resolutions"))


def _details(entry: list[Any]) -> Table:
    return next((item for item in entry if isinstance(item, dict)), {})


FORMATS = (FileFormat(r"bun\.lock", "node", read, workspace_manifest="package.json"),)
