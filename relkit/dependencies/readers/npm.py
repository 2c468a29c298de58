"""npm's package-lock.json, in all three versions."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from relkit.dependencies.addresses import PackageSource
from relkit.dependencies.dependency import Dependency, Inventory, Package, Skipped
from relkit.dependencies.ecosystems import NPM
from relkit.dependencies.graph import LockGraph
from relkit.dependencies.manifests import with_overrides
from relkit.dependencies.readers import FileFormat, first_lines, node
from relkit.dependencies.readers.node_settings import NodeRegistries, read_package_json
from relkit.dependencies.shape import MalformedError, Table, as_table, as_text, one_or_many, table, text
from relkit.git.tree import Tree
from relkit.system.errors import InputError
from relkit.system.files import label
from relkit.system.parsing import parse_json

LONGEST_FOLDER = 4096
DEEPEST_FOLDER = 128

_MODULES = "node_modules/"
_NEEDS = ("dependencies", "optionalDependencies", "peerDependencies")
_FOLDER_LINE = re.compile(rb'\s*+"([^"]*+)": \{')


class _Folders:
    """A lockfile's entries, each under the folder that npm installs it into."""

    def __init__(self, document: Table) -> None:
        listed = table(document, "packages") or dict(_flatten(document, ""))
        self.entries = {_checked(folder): table(listed, folder) for folder in listed}
        self.revisions: dict[str, str] = {}
        """The branch, tag or commit that is asked of each entry from git."""
        for folder, entry in self.entries.items():
            for key in (*_NEEDS, "devDependencies"):
                for name, spec in table(entry, key).items():
                    if isinstance(spec, str) and "#" in spec and (found := self.find(name, folder)):
                        self.revisions.setdefault(found, spec.rpartition("#")[2])

    def find(self, name: str, folder: str) -> str | None:
        """Return the entry that Node would load for a name from a folder."""
        while True:
            candidate = f"{folder}/{_MODULES}{name}".removeprefix("/")
            entry = self.entries.get(candidate)
            if entry is not None and entry.get("link"):
                candidate = text(entry, "resolved")
                entry = self.entries.get(candidate)
                if entry is None or entry.get("link"):
                    return None
            if entry is not None:
                return candidate
            if not folder:
                return None
            folder = folder.rpartition("/")[0]

    def needs(self, folder: str, keys: tuple[str, ...], graph: LockGraph) -> dict[str, str]:
        """Return the graph's key for each name that an entry lists under these keys."""
        entry, found = self.entries[folder], {}
        bundled = set(map(str, one_or_many(entry.get("bundleDependencies"))))
        for key in keys:
            for name in table(entry, key):
                target = self.find(name, folder)
                if target is not None:
                    found[name] = target
                elif name not in bundled and self._must_be_held(name, key, folder):
                    found[name] = graph.add_missing(as_text(name, "a package's name"))
        return found

    def _must_be_held(self, name: str, key: str, folder: str) -> bool:
        entry = self.entries[folder]
        # npm installs nothing for a folder outside the project, or for one that is no longer a member.
        if folder.startswith("../") or entry.get("extraneous"):
            return False
        if key == "devDependencies":
            return not folder
        return key == "dependencies" and name not in table(entry, "optionalDependencies")


def read_lockfile(path: Path, tree: Tree) -> Inventory:
    """Read a package-lock.json or npm-shrinkwrap.json."""
    data, file = tree.read(path), label(path)
    document = as_table(parse_json(data, file))
    if document.get("lockfileVersion") not in (1, 2, 3):
        raise MalformedError("relkit reads only lockfileVersion 1, 2 and 3")
    folders, lines = _Folders(document), first_lines(data, _FOLDER_LINE)
    settings = NodeRegistries()
    settings.add_npmrc(path.with_name(".npmrc"), tree)

    graph = LockGraph(file, NPM)
    member_needs = {}
    for folder, entry in folders.entries.items():
        if entry.get("link"):
            continue
        needs = folders.needs(folder, _NEEDS, graph)
        if _MODULES in folder:
            package = _package(folder, folders, settings, file, lines.get(folder))
            graph.add_package(folder, package, list(needs.values()))
        else:
            development_needs = folders.needs(folder, ("devDependencies",), graph)
            # A member is named by its folder, which is what ties a package.json to this lockfile.
            graph.add_member(folder, folder or ".", list(needs.values()), list(development_needs.values()))
            member_needs[folder] = needs | development_needs

    chosen = {
        folder or ".": node.member_choices(
            {name: [key] for name, key in needs.items()}, folders.entries[folder], graph
        )
        for folder, needs in member_needs.items()
        if not folder.startswith("../")
    }
    inventory = replace(graph.inventory(), chosen=chosen)
    return with_overrides(inventory, _overrides(path.with_name("package.json"), tree), replace_wanted=False)


def _checked(folder: str) -> str:
    if len(folder) > LONGEST_FOLDER:
        raise MalformedError(f"a package's folder is longer than the limit of {LONGEST_FOLDER} characters")
    if folder.count("/") > DEEPEST_FOLDER:
        raise MalformedError(f"a package's folder is deeper than the limit of {DEEPEST_FOLDER}")
    return as_text(folder, "a package's folder")


def _flatten(parent: Table, prefix: str) -> Iterator[tuple[str, Table]]:
    """Yield the nested entries of the first version as the later ones list them."""
    nested = table(parent, "dependencies")
    for name in nested:
        folder, entry = _checked(f"{prefix}{_MODULES}{name}"), table(nested, name)
        flat = {**entry, "dependencies": table(entry, "requires"), "inBundle": entry.get("bundled")}
        version = text(entry, "version")
        if version.startswith("npm:"):
            flat["name"], _, flat["version"] = version.removeprefix("npm:").rpartition("@")
        elif ":" in version:
            flat["resolved"], flat["version"] = version, ""
        yield folder, flat
        yield from _flatten(entry, f"{folder}/")


def _package(
    folder: str, folders: _Folders, settings: NodeRegistries, file: str, line: int | None
) -> Package:
    entry = folders.entries[folder]
    name, version = text(entry, "name") or folder.rpartition(_MODULES)[2], text(entry, "version")
    # npm installs what the address holds, whatever the entry says it is.
    if archive := node.registry_archive(text(entry, "resolved")):
        name, version = archive.name, archive.version
    source = settings.real_source(name, _locked_source(folder, folders))
    development = entry.get("dev") is True
    if not (name and version):
        return Skipped("the lockfile gives no version", file, line, NPM, name, source, development)
    hashes = node.integrity_hashes(text(entry, "integrity"))
    return Dependency(
        NPM, name, version, file, line, source, development, hashes, node.declared_license(entry)
    )


def _locked_source(folder: str, folders: _Folders) -> PackageSource:
    entry = folders.entries.get(folder, {})
    resolved = text(entry, "resolved")
    # A bundled package comes in the archive of the package that holds it.
    holder = folder.rpartition(f"/{_MODULES}")[0]
    if not resolved and entry.get("inBundle") and _MODULES in holder:
        return _locked_source(holder, folders)
    # The first version of the format does not say what was asked for.
    if "" not in folders.entries:
        return node.locked_source(resolved, None)
    return node.locked_source(resolved, folders.revisions.get(folder, ""))


def _overrides(manifest: Path, tree: Tree) -> Iterator[Skipped]:
    """Yield the `overrides` of the root's package.json. One that cannot be read has a result of its own."""
    try:
        overrides = table(read_package_json(manifest, tree), "overrides")
    except (InputError, MalformedError):
        return
    pending = [(key, spec, True) for key, spec in overrides.items()]
    for key, spec, is_top_level in pending:
        name, own_spec = node.split_descriptor(key)[0], spec
        if isinstance(spec, dict):
            pending += [(inner, value, False) for inner, value in spec.items() if inner != "."]
            own_spec = spec.get(".")
        if isinstance(own_spec, str) and not own_spec.startswith("$"):
            override = node.requirement(name, own_spec, manifest, tree)
            yield from node.override_requirements(name, override, applies_to_all=is_top_level and name == key)


FORMATS = (
    FileFormat(
        r"package-lock\.json|npm-shrinkwrap\.json", "node", read_lockfile, workspace_manifest="package.json"
    ),
)
