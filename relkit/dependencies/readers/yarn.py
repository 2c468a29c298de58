"""yarn.lock, in the syntax of Yarn 1 and in the YAML of its successors."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import parse_qsl

from relkit.dependencies.dependency import Inventory
from relkit.dependencies.ecosystems import NPM
from relkit.dependencies.readers import FileFormat, folders_upwards, parse_yaml_lockfile, read_text
from relkit.dependencies.readers.node import (
    SHIPPED_TABLES,
    NodeEntry,
    NodeLock,
    integrity_hashes,
    local_folder,
    overridden_name,
    patched_descriptor,
    split_descriptor,
)
from relkit.dependencies.readers.node_settings import NodeRegistries, catalog_spec
from relkit.dependencies.shape import MalformedError, Table, as_text, required_text, table, text, texts
from relkit.dependencies.version_ranges import admits
from relkit.git.tree import Tree
from relkit.system.parsing import parse_json

MOST_WORKSPACE_PATTERNS = 1000

_MODERN_HEADER = re.compile(r'^"?__metadata"?:', re.MULTILINE)
_CLASSIC_HEADER = "# yarn lockfile v1"
_WORD = r'"[^"]*+"|[^\s",]++'
_CLASSIC_FIELD = re.compile(rf'( {{2}}| {{4}})(?!#)("[^"]*+"|[^\s",:]++)(?::|:? ++({_WORD}))')
_CLASSIC_DESCRIPTOR = re.compile(_WORD)
_MODERN_RESOLUTION = re.compile(r'  resolution: "(.*)"')
_MOST_PATCH_LAYERS = 5


class _Entry(NamedTuple):
    key: str
    descriptors: list[str]
    """Each NAME@SPEC that is locked to this entry."""
    fields: dict[str, Any]
    line: int | None


def read(path: Path, tree: Tree) -> Inventory:
    """Read a yarn.lock of any version."""
    content = read_text(path, tree)
    registries = NodeRegistries()
    if _MODERN_HEADER.search(content):
        for folder in folders_upwards(path.parent):
            registries.add_yarnrc(folder / ".yarnrc.yml", tree)
        lock = NodeLock(path, tree, registries)
        _ModernLock(lock, path.parent, tree).add(_modern_entries(content, lock.file))
    else:
        for folder in folders_upwards(path.parent):
            registries.add_npmrc(folder / ".npmrc", tree)
            registries.add_classic_yarnrc(folder / ".yarnrc", tree)
        lock = NodeLock(path, tree, registries)
        _ClassicLock(lock, _workspace_folders(lock.manifest("."), path.parent, tree)).add(
            _classic_entries(content)
        )
    return lock.inventory(table(lock.manifest("."), "resolutions"))


class _ClassicLock:
    """Yarn 1 does not lock the workspace's members, so those come from the manifests."""

    def __init__(self, lock: NodeLock, folders: list[str]) -> None:
        self._lock = lock
        self._manifests = {folder: lock.manifest(folder) for folder in folders}
        self._folder_of = {text(manifest, "name"): folder for folder, manifest in self._manifests.items()}
        self._key_of: dict[str, str] = {}

    def add(self, entries: list[_Entry]) -> None:
        self._key_of = {descriptor: entry.key for entry in entries for descriptor in entry.descriptors}
        for entry in entries:
            self._add_entry(entry)
        for folder, manifest in self._manifests.items():
            # What a manifest asks and the lockfile lacks is reported for the manifest.
            needs = self._needs(manifest, SHIPPED_TABLES, folder)
            development_needs = self._needs(manifest, ("devDependencies",), folder)
            for name in needs.keys() & development_needs.keys():
                needs[name] += development_needs[name]
            self._lock.add_workspace(f"member {folder}", folder, needs, development_needs)

    def _add_entry(self, entry: _Entry) -> None:
        needs = self._needs(entry.fields, SHIPPED_TABLES, ".")
        for name in table(entry.fields, "dependencies"):
            needs[name] = needs[name] or [self._lock.graph.add_missing(name)]
        name, spec = split_descriptor(entry.descriptors[0])
        address = text(entry.fields, "resolved")
        if not address and (folder := local_folder(spec)):
            self._lock.add_folder(entry.key, folder, needs)
            return
        if spec.startswith("npm:"):
            name = split_descriptor(spec.removeprefix("npm:"))[0]
        # With no address, Yarn goes by the spec.
        if not address and re.search(r"[:/]", spec) and not spec.startswith("npm:"):
            address = spec
        if len(entry.descriptors) > 1:
            spec = ""
        version, hashes = (
            required_text(entry.fields, "version"),
            integrity_hashes(text(entry.fields, "integrity")),
        )
        self._lock.add_package(entry.key, NodeEntry(name, version, address, spec, hashes, entry.line), needs)

    def _needs(self, holder: Table, keys: tuple[str, ...], folder: str) -> dict[str, list[str]]:
        listed = [table(holder, key) for key in keys]
        return {name: self._targets(name, text(specs, name), folder) for specs in listed for name in specs}

    def _targets(self, name: str, spec: str, folder: str) -> list[str]:
        if folder != "." and (path := local_folder(spec, folder)):
            spec = f"{spec.partition(':')[0]}:{path}"
        if key := self._key_of.get(f"{name}@{spec}"):
            return [key]
        member = self._folder_of.get(name)
        if member and (spec == "*" or admits(NPM, spec, text(self._manifests[member], "version"))):
            return [f"member {member}"]
        return []


class _ModernLock:
    """An edge names a descriptor, unless `resolutions` puts another in its place."""

    def __init__(self, lock: NodeLock, folder: Path, tree: Tree) -> None:
        self._lock = lock
        self._folder = folder
        self._tree = tree
        self._overridden = {overridden_name(key)[0] for key in table(lock.manifest("."), "resolutions")}

    def add(self, entries: list[_Entry]) -> None:
        graph = self._lock.graph
        for entry in entries:
            # Yarn patches some packages by itself, and the edges name them as they were before.
            descriptors = [layer for stated in entry.descriptors for layer in _patch_layers(stated)]
            for descriptor in dict.fromkeys(map(_comparable, descriptors)):
                graph.register(descriptor, entry.key)
            for name in self._overridden & {split_descriptor(descriptor)[0] for descriptor in descriptors}:
                graph.register(name, entry.key)
        for entry in entries:
            self._add_entry(entry)

    def _add_entry(self, entry: _Entry) -> None:
        specs = table(entry.fields, "dependencies")
        needs = {name: self._targets(name, text(specs, name)) for name in specs}
        name, reference = split_descriptor(_patch_layers(required_text(entry.fields, "resolution"))[-1])
        reference, _, stated_parameters = reference.partition("::")
        parameters = dict(parse_qsl(stated_parameters))
        holder = local_folder(split_descriptor(parameters.get("locator", ""))[1]) or "."
        folder = local_folder(reference.partition("#")[0], holder)
        if folder and reference.startswith("workspace:"):
            self._add_workspace(entry.key, folder, needs)
            return
        if folder:
            self._lock.add_folder(entry.key, folder, needs)
            return

        version, address = text(entry.fields, "version"), reference
        if reference.startswith("npm:"):
            version, address = reference.removeprefix("npm:"), parameters.get("__archiveUrl", "")
        layers = _patch_layers(entry.descriptors[0])
        checksum = text(entry.fields, "checksum").rpartition("/")[2]
        hashes: tuple[str, ...] = ()
        if len(layers) > 1:
            needs["(unpatched)"] = self._lock.graph.keys_named(_comparable(layers[-1]))
        elif checksum:
            hashes = (f"sha512:{checksum}",)
        spec = ""
        if len(entry.descriptors) == 1:
            spec = split_descriptor(layers[-1])[1]
        self._lock.add_package(entry.key, NodeEntry(name, version, address, spec, hashes, entry.line), needs)

    def _add_workspace(self, key: str, folder: str, needs: dict[str, list[str]]) -> None:
        manifest = self._lock.manifest(folder)
        for_development = set(table(manifest, "devDependencies"))
        for_development.difference_update(*(table(manifest, kind) for kind in SHIPPED_TABLES))
        development_needs = {name: needs.pop(name) for name in for_development & needs.keys()}
        self._lock.add_workspace(key, folder, needs, development_needs)

    def _targets(self, name: str, spec: str) -> list[str]:
        graph = self._lock.graph
        if spec.startswith("catalog:"):
            spec = catalog_spec(name, spec.removeprefix("catalog:"), self._folder, self._tree) or spec
        if spec.startswith("jsr:"):
            spec = f"npm:@jsr/{name.removeprefix('@').replace('/', '__')}@{spec.removeprefix('jsr:')}"
        keys = graph.keys_named(_comparable(f"{name}@{spec}")) + graph.keys_named(name)
        return keys or [graph.add_missing(name)]


def _comparable(descriptor: str) -> str:
    """Drop what Yarn adds to a descriptor, and not always to an edge: the protocol, and who asked."""
    return descriptor.partition("::")[0].replace("@npm:", "@", 1)


def _patch_layers(descriptor: str) -> list[str]:
    """List a descriptor, and then what it is a patch of."""
    layers = [descriptor]
    while (spec := split_descriptor(layers[-1])[1]).startswith("patch:"):
        if len(layers) > _MOST_PATCH_LAYERS:
            raise MalformedError(
                f"a package has more than the limit of {_MOST_PATCH_LAYERS} layers of patches"
            )
        layers.append(patched_descriptor(spec))
    return layers


def _modern_entries(content: str, file: str) -> list[_Entry]:
    (document, *others) = parse_yaml_lockfile(content, file)
    if others:
        raise MalformedError("it holds several YAML documents")
    lines = {}
    for number, line in enumerate(content.split("\n")):
        if match := _MODERN_RESOLUTION.match(line):
            lines[match[1]] = number - 1
    entries = []
    for key in document:
        if key != "__metadata":
            fields = dict(table(document, key))
            descriptors = [descriptor.strip() for descriptor in key.split(",")]
            entries.append(_Entry(key, descriptors, fields, lines.get(text(fields, "resolution"))))
    if not entries:
        raise MalformedError("it holds not even the project, so it is cut short; run `yarn install`")
    return entries


def _classic_entries(content: str) -> list[_Entry]:
    entries: list[_Entry] = []
    nested: dict[str, Any] | None = None
    for number, line in enumerate(map(str.rstrip, content.split("\n")), 1):
        if entries and (field := _CLASSIC_FIELD.fullmatch(line)):
            indent, key, value = field.groups()
            if len(indent) == 2 and value is None:
                nested = entries[-1].fields[_unquoted(key)] = {}
            elif len(indent) == 2:
                entries[-1].fields[_unquoted(key)], nested = _unquoted(value), None
            elif value and nested is not None:
                nested[_unquoted(key)] = _unquoted(value)
            else:
                raise _not_yarns(number)
        elif not line or line.lstrip().startswith("#"):
            continue
        elif line.startswith(("<<<<<<<", "=======", ">>>>>>>")):
            raise MalformedError(f"line {number} is the mark of a merge conflict; run `yarn install`")
        elif not line[0].isspace() and line[-1] == ":" and (stated := _CLASSIC_DESCRIPTOR.findall(line[:-1])):
            entries.append(_Entry(str(number), list(map(_unquoted, stated)), {}, number))
            nested = None
        else:
            raise _not_yarns(number)
    if not entries and _CLASSIC_HEADER not in content:
        raise MalformedError("the file is empty; run `yarn install`")
    return entries


def _not_yarns(line: int) -> MalformedError:
    return MalformedError(f"line {line} is not as Yarn writes it; run `yarn install`")


def _unquoted(word: str) -> str:
    if "\\" in word and word.startswith('"'):
        return as_text(parse_json(word, "a quoted word in yarn.lock"), "a quoted word")
    return word.strip('"')


def _workspace_folders(root: Table, folder: Path, tree: Tree) -> list[str]:
    """List the root, and the folders with a package.json that its `workspaces` name."""
    if isinstance(root.get("workspaces"), dict):
        patterns = texts(root["workspaces"], "packages")
    else:
        patterns = texts(root, "workspaces")
    if len(patterns) > MOST_WORKSPACE_PATTERNS:
        raise MalformedError(f"package.json has more than the limit of {MOST_WORKSPACE_PATTERNS} workspaces")
    if not patterns:
        return ["."]
    manifests = [path for path in tree.files(folder) if path.name == "package.json" and path.parent != folder]
    return [".", *_matching([path.parent.relative_to(folder).as_posix() for path in manifests], patterns)]


def _matching(folders: list[str], patterns: list[str]) -> Iterator[str]:
    globs = [pattern.removeprefix("./").rstrip("/") for pattern in patterns]
    for folder in folders:
        # Only ** crosses folders, and it may stand for none.
        fitting = [glob for glob in globs if "**" in glob or glob.count("/") == folder.count("/")]
        if "node_modules" not in folder and any(
            fnmatchcase(folder, glob.replace("**/", "*")) for glob in fitting
        ):
            yield folder


FORMATS = (FileFormat(r"yarn\.lock", "node", read, workspace_manifest="package.json"),)
