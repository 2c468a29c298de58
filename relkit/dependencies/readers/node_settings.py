"""The settings of npm, Yarn, pnpm and Bun that bear on what is installed: registries and catalogs."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from relkit.dependencies.addresses import PUBLIC_REGISTRY, PackageSource, SourceKind
from relkit.dependencies.ecosystems import NPM
from relkit.dependencies.readers import folders_upwards, read_once, read_toml, read_yaml
from relkit.dependencies.shape import Table, as_table, reading, table, text
from relkit.git.tree import Tree
from relkit.system.errors import InputError
from relkit.system.files import label
from relkit.system.parsing import decode_text, parse_json

MOST_REGISTRIES = 100
_EVERY_SCOPE = ""


class NodeRegistries:
    """The registries that settings files name. Where one is set twice, both values count."""

    def __init__(self) -> None:
        self._by_scope: dict[str, list[str]] = defaultdict(list)
        self._replaces_any_host = False

    def real_source(self, name: str, locked: PackageSource) -> PackageSource:
        """Return where a package is fetched. In a lockfile, the public registry means the one that is set."""
        if not self._by_scope or locked.kind not in (SourceKind.REGISTRY, SourceKind.URL):
            return locked
        general, scoped = self._by_scope.get(_EVERY_SCOPE, []), self.of_scope(name)
        if locked == PUBLIC_REGISTRY and (scoped or general):
            return PackageSource.registry(NPM, *scoped, *general)
        if self._replaces_any_host and general:
            return replace(locked, extra_urls=PackageSource.registry(NPM, *general).urls)
        return locked

    def of_scope(self, name: str) -> list[str]:
        """List the registries that are set for just this package's scope."""
        if not name.startswith("@"):
            return []
        return self._by_scope.get(name.partition("/")[0], [])

    def add_npmrc(self, path: Path, tree: Tree) -> None:
        """Add what an .npmrc says."""
        for line in _lines(path, tree):
            stated_key, _, stated_value = line.partition("=")
            key, value = (
                _npm_setting_name(stated_key),
                re.split(r"\s[;#]", stated_value)[0].strip().strip("\"'"),
            )
            if key in ("userconfig", "globalconfig"):
                raise InputError(f"{label(path)} sets {key}, so relkit cannot tell which registry npm uses")
            if key == "replace-registry-host" and value not in ("npmjs", "never"):
                self._replaces_any_host = True
            self._add_setting(key, value, path)

    def add_classic_yarnrc(self, path: Path, tree: Tree) -> None:
        """Add what the .yarnrc of Yarn 1 says."""
        for line in _lines(path, tree):
            if len(words := [word.strip("\"'") for word in line.split()]) >= 2:
                key = (
                    words[0].removesuffix(":").removeprefix("--").removeprefix("install.").removeprefix("*.")
                )
                self._add_setting(key, words[1], path)

    def add_yarnrc(self, path: Path, tree: Tree) -> None:
        """Add what a .yarnrc.yml says."""
        settings = optional_yaml(path, tree)
        with reading(label(path)):
            self._add(_EVERY_SCOPE, text(settings, "npmRegistryServer"), path)
            for scope in table(settings, "npmScopes"):
                self._add(f"@{scope}", text(table(settings, "npmScopes", scope), "npmRegistryServer"), path)

    def add_pnpm_workspace(self, path: Path, tree: Tree) -> None:
        """Add what a pnpm-workspace.yaml says."""
        settings = optional_yaml(path, tree)
        with reading(label(path)):
            for key in settings:
                if key.endswith("registry"):
                    self._add_setting(key, text(settings, key), path)
            registries = table(settings, "registries")
            for scope in registries:
                self._add(scope.removeprefix("default"), text(registries, scope), path)

    def add_bunfig(self, path: Path, tree: Tree) -> None:
        """Add what a bunfig.toml says."""
        if not tree.is_file(path):
            return
        with reading(label(path)):
            install = table(read_toml(path, tree), "install")
            self._add(_EVERY_SCOPE, _bun_address(install, "registry"), path)
            for scope in table(install, "scopes"):
                self._add(f"@{scope.removeprefix('@')}", _bun_address(table(install, "scopes"), scope), path)

    def _add_setting(self, key: str, value: str, path: Path) -> None:
        scope, _, setting = key.rpartition(":")
        if setting == "registry":
            self._add(scope, value, path)

    def _add(self, scope: str, url: str, path: Path) -> None:
        if url:
            self._by_scope[scope].append(url)
        if len(self._by_scope.get(scope, ())) > MOST_REGISTRIES:
            raise InputError(f"{label(path)} sets a registry more than the limit of {MOST_REGISTRIES} times")


@read_once
def read_package_json(path: Path, tree: Tree) -> Table:
    """Parse a package.json."""
    file = label(path)
    with reading(file):
        return as_table(parse_json(tree.read(path), file))


def optional_yaml(path: Path, tree: Tree) -> Table:
    """Parse a file of settings, or return none if there is no such file."""
    if not tree.is_file(path):
        return {}
    return read_yaml(path, tree)


def catalog_spec(name: str, catalog: str, folder: Path, tree: Tree) -> str | None:
    """Return what `catalog:CATALOG` stands for in the package.json of a folder, if any workspace says."""
    for parent in folders_upwards(folder):
        places = [optional_yaml(parent / file, tree) for file in ("pnpm-workspace.yaml", ".yarnrc.yml")]
        if tree.is_file(parent / "package.json"):
            root = read_package_json(parent / "package.json", tree)
            places += [place for place in (root.get("workspaces"), root) if isinstance(place, dict)]
        for place in places:
            entries = table(place, "catalogs", catalog or "default")
            if catalog in ("", "default") and name not in entries:
                entries = table(place, "catalog")
            if name in entries:
                return text(entries, name)
    return None


def _lines(path: Path, tree: Tree) -> list[str]:
    if not tree.is_file(path):
        return []
    lines = decode_text(tree.read(path), label(path)).splitlines()
    return [line for line in lines if not line.lstrip().startswith((";", "#"))]


def _npm_setting_name(key: str) -> str:
    """npm takes a key in quotes, as a list, and with variables in it, which may be empty."""
    return re.sub(r"\$\{[^${}]*\}", "", key.strip().strip("\"'")).removesuffix("[]")


def _bun_address(parent: Table, key: str) -> str:
    if isinstance(parent.get(key), dict):
        return text(parent[key], "url")
    return text(parent, key)
