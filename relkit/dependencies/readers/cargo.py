"""Cargo: Cargo.lock, Cargo.toml, and the registries and patches of the repository's .cargo/config.toml."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from relkit import git
from relkit.dependencies.addresses import (
    LOCAL_PATH,
    PUBLIC_REGISTRY,
    PackageSource,
    SourceKind,
    is_same_place,
    place_of,
)
from relkit.dependencies.dependency import Dependency, Inventory, Skipped, Wanted
from relkit.dependencies.ecosystems import CARGO
from relkit.dependencies.graph import LockGraph
from relkit.dependencies.manifests import OTHER_REGISTRY, with_overrides
from relkit.dependencies.readers import FileFormat, folders_upwards, read_once, read_toml, read_toml_entries
from relkit.dependencies.shape import (
    MalformedError,
    Table,
    as_text,
    one_or_many,
    reading,
    required_text,
    table,
    tables,
    text,
    texts,
)
from relkit.git.tree import Tree
from relkit.system.errors import InputError
from relkit.system.files import absolute, label

MOST_CONFIG_FILES = 100
MOST_REPLACED_SOURCES = 1000

# How every Cargo.lock names the public registry, wherever the crates are really fetched from.
_PUBLIC_INDEX = "https://github.com/rust-lang/crates.io-index"
_PUBLIC_NAME = "crates-io"
_SHIPPED_TABLES = ("dependencies", "build-dependencies", "build_dependencies")
_DEVELOPMENT_TABLES = ("dev-dependencies", "dev_dependencies")
_NOT_LOCKED = "no Cargo.lock holds it; run `cargo generate-lockfile` and commit the file"


def read_lockfile(path: Path, tree: Tree) -> Inventory:
    """Read a Cargo.lock. It does not mark development dependencies, so those come from the manifests."""
    document, entries = read_toml_entries(path, tree, "package")
    if not entries:
        raise MalformedError("there is no [[package]]; write it again with `cargo generate-lockfile`")
    file = label(path)
    graph = LockGraph(file, CARGO)
    # An edge is "name", "name version" or "name version (source)": as much as tells it apart.
    for number, (entry, _) in enumerate(entries):
        name, version = required_text(entry, "name"), required_text(entry, "version")
        source = text(entry, "source").partition("#")[0]
        for spelling in (name, f"{name} {version}", f"{name} {version} ({source})"):
            graph.register(spelling, str(number))

    only_for_development = _only_for_development(path.parent, tree)
    member_needs: dict[str, list[str]] = {}
    for number, (entry, line) in enumerate(entries):
        name, edges = required_text(entry, "name"), texts(entry, "dependencies")
        if text(entry, "source"):
            graph.add_package(str(number), _crate(entry, document, file, line), _targets(edges, graph))
            continue
        for_tests = {edge for edge in edges if edge.partition(" ")[0] in only_for_development.get(name, ())}
        needs = _targets([edge for edge in edges if edge not in for_tests], graph)
        development_needs = _targets(sorted(for_tests), graph)
        graph.add_member(str(number), name, needs, development_needs)
        member_needs.setdefault(name, []).extend(needs + development_needs)

    config = CargoConfig(path.parent, tree)
    chosen = {member: graph.choices(keys) for member, keys in member_needs.items()}
    inventory = replace(graph.inventory(), chosen=chosen)
    inventory = with_overrides(inventory, _patches(path, document, config, tree), replace_wanted=True)
    return config.with_real_sources(inventory)


def read_manifest(path: Path, tree: Tree) -> Inventory:
    """Read what a Cargo.toml asks for, on any platform."""
    manifest, file = read_toml(path, tree), label(path)
    workspace, config = _workspace_of(path, tree), CargoConfig(path.parent, tree)
    requirements = [
        Skipped(
            _NOT_LOCKED, file, None, CARGO, name, development=development, wanted=_wanted(details, config)
        )
        for development, kinds in ((False, _SHIPPED_TABLES), (True, _DEVELOPMENT_TABLES))
        for name, details in _declared(manifest, workspace, kinds)
    ]
    name = text(table(manifest, "package"), "name")
    return Inventory(file, skipped=tuple(dict.fromkeys(requirements)), members=frozenset({name} - {""}))


class CargoConfig:
    """The repository's .cargo/config.toml files for a folder, merged as cargo merges them."""

    def __init__(self, folder: Path, tree: Tree) -> None:
        self._sources: dict[str, Table] = {}
        self._registries: dict[str, str] = {}
        self.patches: list[Table] = []
        self._files_read = 0
        # The nearest is read last, and so wins. In one folder the old name wins.
        for parent in reversed(folders_upwards(folder)):
            names = (parent / ".cargo" / "config", parent / ".cargo" / "config.toml")
            if path := next(filter(tree.is_file, names), None):
                self._read(path, tree)

    def registry_named(self, name: str) -> PackageSource:
        """Return the registry that a manifest calls by this name."""
        if name in ("", _PUBLIC_NAME):
            return PUBLIC_REGISTRY
        if name in self._registries:
            return _registry(self._registries[name])
        return OTHER_REGISTRY

    def with_real_sources(self, inventory: Inventory) -> Inventory:
        """Give each crate the source that is put in place of the one in the lockfile."""
        if not self._sources:
            return inventory
        locked_sources = {crate.source for crate in inventory.dependencies}
        real = {source: self._real_source(source) for source in locked_sources}
        crates = tuple(replace(crate, source=real[crate.source]) for crate in inventory.dependencies)
        return replace(inventory, dependencies=crates)

    def _read(self, path: Path, tree: Tree) -> None:
        self._files_read += 1
        if self._files_read > MOST_CONFIG_FILES:
            raise MalformedError(f"cargo's config includes more than the limit of {MOST_CONFIG_FILES} files")
        document = read_toml(path, tree)
        with reading(label(path)):
            for include in one_or_many(document.get("include")):
                self._include(path, include, tree)
            for name in table(document, "source"):
                self._sources[name] = {**self._sources.get(name, {}), **table(document, "source", name)}
            for name in table(document, "registries"):
                if index := text(table(document, "registries", name), "index"):
                    self._registries[name] = index
            self.patches.append(table(document, "patch"))
            if len(self._sources) > MOST_REPLACED_SOURCES:
                raise MalformedError(f"it has more than the limit of {MOST_REPLACED_SOURCES} sources")

    def _include(self, parent: Path, include: object, tree: Tree) -> None:
        if isinstance(include, dict):
            include = include.get("path")
        path = absolute(parent.parent / as_text(include, "each of 'include'").replace("\0", ""))
        if not path.is_relative_to(folders_upwards(parent.parent.parent)[-1]):
            raise MalformedError("it includes a file outside the repository")
        if tree.is_file(path):
            self._read(path, tree)

    def _real_source(self, locked: PackageSource) -> PackageSource:
        name = self._name_of(locked)
        if name is None:
            return locked
        followed = set()
        while following := text(self._sources.get(name, {}), "replace-with"):
            if following in followed:
                raise MalformedError("cargo's config replaces its sources in a circle")
            followed.add(following)
            name = following

        last = self._sources.get(name, {})
        if index := text(last, "registry"):
            return _registry(index)
        if followed and text(last, "git"):
            return PackageSource.repository(
                text(last, "git"), locked=text(last, "rev"), requested=_revision(last)
            )
        # Vendored crates are copies of the locked ones, and cargo compares their checksums.
        if not followed or "directory" in last or "local-registry" in last:
            return locked
        return self.registry_named(name)

    def _name_of(self, locked: PackageSource) -> str | None:
        """Find the table under [source] that stands for a source of the lockfile."""
        if locked == PUBLIC_REGISTRY and _PUBLIC_NAME in self._sources:
            return _PUBLIC_NAME
        return self._replaced_places.get(place_of(locked.url or _PUBLIC_INDEX))

    @cached_property
    def _replaced_places(self) -> dict[tuple[str, ...], str]:
        return {
            place_of(text(source, "registry") or text(source, "git")): name
            for name, source in self._sources.items()
            if "replace-with" in source
        }


def _targets(edges: list[str], graph: LockGraph) -> list[str]:
    keys = []
    for edge in dict.fromkeys(edges):
        found = graph.keys_named(edge) or graph.keys_named(edge.partition(" (")[0])
        keys += found or [graph.add_missing(edge.partition(" ")[0])]
    return keys


def _crate(entry: Table, document: Table, file: str, line: int | None) -> Dependency:
    name, version, address = (required_text(entry, key) for key in ("name", "version", "source"))
    if address.startswith("git+"):
        source = PackageSource.locked_git(address)
    else:
        source = _registry(address.removeprefix("registry+"))
    # The first format keeps checksums apart.
    old_key = f"checksum {name} {version} ({address})"
    checksum = text(entry, "checksum") or text(table(document, "metadata"), old_key)
    if not checksum:
        return Dependency(CARGO, name, version, file, line, source)
    return Dependency(CARGO, name, version, file, line, source, hashes=(f"sha256:{checksum}",))


def _registry(index: str) -> PackageSource:
    if index == _PUBLIC_INDEX:
        return PUBLIC_REGISTRY
    return PackageSource.registry(CARGO, index or "?")


def _declared(manifest: Table, workspace: Table, kinds: tuple[str, ...]) -> Iterator[tuple[str, Table]]:
    """Yield the real name and the details of each crate in these kinds of table."""
    platforms = table(manifest, "target")
    for scope in (manifest, *(table(platforms, platform) for platform in platforms)):
        for kind in kinds:
            for alias, stated in table(scope, kind).items():
                details = _details(stated)
                if details.get("workspace"):
                    details = _details(table(workspace, "dependencies").get(alias))
                yield text(details, "package") or alias, details


def _details(stated: object) -> Table:
    if isinstance(stated, dict):
        return stated
    return {"version": stated}


def _wanted(details: Table, config: CargoConfig) -> Wanted:
    if "path" in details:
        source = LOCAL_PATH
    elif "git" in details:
        source = PackageSource.repository(text(details, "git"), locked="", requested=_revision(details))
    elif "registry-index" in details:
        source = _registry(text(details, "registry-index"))
    else:
        source = config.registry_named(text(details, "registry"))
    return Wanted(text(details, "version"), source)


def _revision(details: Table) -> str:
    return text(details, "rev") or text(details, "tag") or text(details, "branch")


def _workspace_of(manifest: Path, tree: Tree) -> Table:
    for folder in manifest.parents:
        path = folder / "Cargo.toml"
        if tree.is_file(path) and "workspace" in read_toml(path, tree):
            return table(read_toml(path, tree), "workspace")
    return {}


def _patches(lockfile: Path, document: Table, config: CargoConfig, tree: Tree) -> Iterator[Skipped]:
    """Yield what [patch] and [replace] put in place of a crate, less what the lockfile lists as unused."""
    root: Table = {}
    # A manifest that cannot be read has a result of its own.
    with suppress(InputError):
        root = read_toml(lockfile.with_name("Cargo.toml"), tree)
    stated = {name.partition(":")[0].partition("@")[0]: spec for name, spec in table(root, "replace").items()}
    for patch in (table(root, "patch"), *config.patches):
        for patched_source in patch:
            stated |= table(patch, patched_source)

    unused = [
        (text(entry, "name"), text(entry, "source")) for entry in tables(table(document, "patch"), "unused")
    ]
    for alias, spec in stated.items():
        name, wanted = text(_details(spec), "package") or alias, _wanted(_details(spec), config)
        if not any(name == known and _is_same_patch(wanted, address) for known, address in unused):
            yield Skipped(_NOT_LOCKED, label(lockfile), None, CARGO, name, wanted=wanted)


def _is_same_patch(wanted: Wanted, locked_address: str) -> bool:
    if wanted.source is None or wanted.source.kind is not SourceKind.REPOSITORY:
        return not locked_address.startswith("git+")
    locked = PackageSource.locked_git(locked_address)
    return is_same_place(wanted.source.url, locked.url) and wanted.source.revision == locked.revision


@read_once
def _manifests_under(folder: Path, tree: Tree) -> list[Path]:
    return [path for path in tree.files(folder) if path.name == "Cargo.toml"]


def _only_for_development(folder: Path, tree: Tree) -> dict[str, set[str]]:
    """Find, for each of the workspace's crates, what only its tests, examples and benchmarks use."""
    root = folder / "Cargo.toml"
    manifests = {root}
    # With a manifest that cannot be read, its crates count as shipped: the safe side.
    try:
        workspace = table(read_toml(root, tree), "workspace")
    except (InputError, MalformedError):
        return {}
    if "workspace" in read_toml(root, tree):
        in_repository = _manifests_under(git.work_tree(folder) or folder, tree)
        manifests |= {path for path in in_repository if path.is_relative_to(folder)}

    found: dict[str, set[str]] = {}
    for path in manifests:
        with suppress(InputError, MalformedError):
            manifest = read_toml(path, tree)
            shipped = {name for name, _ in _declared(manifest, workspace, _SHIPPED_TABLES)}
            for_tests = {name for name, _ in _declared(manifest, workspace, _DEVELOPMENT_TABLES)} - shipped
            member = text(table(manifest, "package"), "name")
            found[member] = found.get(member, for_tests) & for_tests
    return found


FORMATS = (
    FileFormat(r"cargo\.lock", "rust", read_lockfile, workspace_manifest="Cargo.toml"),
    FileFormat(r"cargo\.toml", "rust", read_manifest, is_manifest=True),
)
