"""What npm, Yarn, pnpm and Bun share: package.json, the ways to name a package's source, and overrides."""

import binascii
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote

from relkit.dependencies.addresses import LOCAL_PATH, PUBLIC_REGISTRY, PackageSource
from relkit.dependencies.dependency import Dependency, Inventory, Package, Skipped, Wanted
from relkit.dependencies.ecosystems import NPM
from relkit.dependencies.graph import LockGraph
from relkit.dependencies.manifests import with_overrides
from relkit.dependencies.readers import FileFormat
from relkit.dependencies.readers.node_settings import NodeRegistries, catalog_spec, read_package_json
from relkit.dependencies.shape import MalformedError, Table, as_text, one_or_many, table, text
from relkit.git.tree import Tree
from relkit.system.errors import InputError
from relkit.system.files import absolute, label

SHIPPED_TABLES = ("dependencies", "optionalDependencies")

_NOT_LOCKED = (
    "no lockfile holds it; run `npm install --package-lock-only`, or your package manager's install, "
    "and commit the lockfile"
)
_ALIAS = re.compile(r"npm:(?P<name>@?[^@]+)@?(?P<versions>.*)", re.DOTALL)
# To Yarn, `npm:^1.0.0` is a range, and no alias.
_RANGE_WITH_PROTOCOL = re.compile(r"npm:(?:[\^~<>=*]|v?\d+(?:\.|$)|latest$)")
_GIT_HOSTS = {"github": "github.com", "gitlab": "gitlab.com", "bitbucket": "bitbucket.org"}
_HOSTED_ADDRESS = re.compile(r"https?://(?:[^/]*@)?(?:github\.com|gitlab\.com|bitbucket\.org)/[^/]+/[^/]+/?")
_HOSTED_ARCHIVE = re.compile(
    r"https://(?:codeload\.)?(?P<repository>(?:github\.com|gitlab\.com|bitbucket\.org)(?:/\w[\w.-]*){2})/"
    r"(?:tar\.gz/|get/|repository/archive\.tar\.gz\?ref=)(?P<commit>[0-9a-f]{40})(?:\.tar\.gz)?(?:#.*)?"
)
_GITHUB_PACKAGE = re.compile(r"(https://npm\.pkg\.github\.com)/download/(@[\w.-]+/[\w.-]+)/(\d[\w.+-]*)/\w+")
_LOCAL_SPEC = re.compile(r"file:|link:|\.|/|~/|[a-zA-Z]:[\\/]|[^:]*\.(?:tgz|tar\.gz|tar)$")
_ARCHIVE_SUFFIXES = (".tgz", ".tar.gz", ".tar")
_LAST_NAME_IN_SELECTOR = re.compile(r"(?:^|[/>])((?:@[\w.-]++/)?[a-zA-Z_][\w.-]*+)(@[^/]*+)?$")
_LONGEST_SELECTOR = 1000

Needs = Mapping[str, list[str]]
"""The keys in a graph that each name leads to."""


class RegistryArchive(NamedTuple):
    """What the address of an archive in a registry tells."""

    registry: str
    name: str
    version: str


class NodeEntry(NamedTuple):
    """What a lockfile says of a package."""

    name: str
    version: str
    address: str
    """Empty for the registry."""
    requested: str
    """The spec that led to it. Empty where that is not known, or there are several."""
    hashes: tuple[str, ...]
    line: int | None


class NodeLock:
    """Builds the inventory of a lockfile of Yarn, pnpm or Bun. A member is named by its folder."""

    def __init__(self, path: Path, tree: Tree, registries: NodeRegistries) -> None:
        self.file = label(path)
        self.graph = LockGraph(self.file, NPM)
        self._folder = path.parent
        self._tree = tree
        self._registries = registries
        self._member_needs: dict[str, dict[str, list[str]]] = {}

    def manifest(self, folder: str) -> Table:
        """Return a member's package.json. One that is missing or damaged has a result of its own."""
        with suppress(InputError):
            if not folder.startswith(("/", "..")) and "\0" not in folder:
                return read_package_json(absolute(self._folder / folder / "package.json"), self._tree)
        return {}

    def add_package(self, key: str, entry: NodeEntry, needs: Needs) -> None:
        """Add a package from another project."""
        name, version = entry.name, entry.version
        # A package manager installs what the address holds, whatever the entry says it is.
        if archive := registry_archive(entry.address):
            name, version = archive.name, archive.version
        source = self._registries.real_source(name, locked_source(entry.address, _revision(entry.requested)))
        package: Package
        if name and version:
            package = Dependency(NPM, name, version, self.file, entry.line, source, hashes=entry.hashes)
        else:
            package = Skipped("the lockfile gives no version", self.file, entry.line, NPM, name, source)
        self.graph.add_package(key, package, _keys(needs))

    def add_workspace(self, key: str, folder: str, needs: Needs, development_needs: Needs) -> None:
        """Add a member of the workspace."""
        self.graph.add_member(key, folder, _keys(needs), _keys(development_needs))
        self._remember(folder, needs, development_needs)

    def add_folder(self, key: str, folder: str, needs: Needs) -> None:
        """Add a folder that is a dependency. It ships only if what needs it does."""
        self.graph.add_member(key, folder, _keys(needs), development=True)
        self._remember(folder, needs)

    def inventory(self, overrides: Table) -> Inventory:
        """Return the inventory, with those of the workspace's overrides that the lockfile does not follow."""
        chosen = {
            folder: member_choices(needs, self.manifest(folder), self.graph)
            for folder, needs in self._member_needs.items()
        }
        stated: list[Skipped] = []
        names = set()
        for selector, spec in overrides.items():
            name, applies_to_all = overridden_name(selector)
            names.add(name)
            # `-` leaves the package out, `$` repeats a requirement, and a folder has a manifest of its own.
            if isinstance(spec, str) and not (spec == "-" or spec.startswith("$") or local_folder(spec)):
                wanted = requirement(name, spec, self._folder / "package.json", self._tree)
                stated += override_requirements(name, wanted, applies_to_all=applies_to_all)
        inventory = with_overrides(
            replace(self.graph.inventory(), chosen=chosen), stated, replace_wanted=False
        )
        return replace(inventory, overridden=frozenset(names))

    def _remember(self, folder: str, *tables_of_needs: Needs) -> None:
        known = self._member_needs.setdefault(folder, {})
        for needs in tables_of_needs:
            for name, keys in needs.items():
                known.setdefault(name, []).extend(keys)


def read_manifest(path: Path, tree: Tree) -> Inventory:
    """Read what a package.json asks for."""
    manifest = read_package_json(path, tree)
    requirements: list[Skipped] = []
    listed: set[str] = set()
    for key in ("optionalDependencies", "dependencies", "devDependencies", "peerDependencies"):
        for name in table(manifest, key):
            # npm takes a peer from the other tables if it is there, and installs no optional one.
            is_optional = table(manifest, "peerDependenciesMeta", name).get("optional")
            if key == "peerDependencies" and (name in listed or is_optional):
                continue
            wanted = requirement(name, text(table(manifest, key), name), path, tree)
            # A name that is in another table too is installed as that one has it.
            if key == "dependencies" and (name in listed or name in table(manifest, "devDependencies")):
                wanted = replace(wanted, wanted=Wanted())
            requirements.append(replace(wanted, development=key == "devDependencies"))
            listed.add(name)
    return Inventory(label(path), skipped=tuple(requirements))


def requirement(name: str, spec: str, manifest: Path, tree: Tree) -> Skipped:
    """Describe one line of a package.json."""
    name, spec, file = as_text(name, "a package's name"), spec.strip(), label(manifest)
    if spec.startswith("catalog:"):
        stated = catalog_spec(name, spec.removeprefix("catalog:"), manifest.parent, tree)
        if stated is None:
            raise MalformedError(f"no catalog of the workspace has {name}")
        spec = stated
    if spec.startswith("patch:"):
        name, spec = split_descriptor(patched_descriptor(spec))
    if _RANGE_WITH_PROTOCOL.match(spec):
        spec = spec.removeprefix("npm:")
    elif alias := _ALIAS.fullmatch(spec):
        name, spec = alias["name"], alias["versions"]
    return Skipped(_NOT_LOCKED, file, None, NPM, name, wanted=_wanted(spec))


def override_requirements(name: str, override: Skipped, *, applies_to_all: bool) -> Iterator[Skipped]:
    """Yield what a lockfile must hold if it has the package that is overridden."""
    if applies_to_all and override.name != name:
        # After an alias the old name is gone from the lockfile, so no copy of it can agree.
        yield replace(override, name=name, wanted=Wanted(source=LOCAL_PATH))
    # One that is nested or has a range may rightly apply to no copy, but another source must show.
    if applies_to_all or override.wanted.source != PUBLIC_REGISTRY:
        yield override


def overridden_name(selector: str) -> tuple[str, bool]:
    """Return the package in `a/b@^1` or `a>b`, and whether the selector is for all its copies."""
    match = _LAST_NAME_IN_SELECTOR.search(
        re.split(r"(?<=[\w*])>(?=[@a-zA-Z])", selector[-_LONGEST_SELECTOR:])[-1]
    )
    if match is None:
        return selector, False
    return match[1], selector.removeprefix("**/") == match[1]


def member_choices(needs: Needs, member: Table, graph: LockGraph) -> dict[str, list[Package | str]]:
    """Return what a member's requirements are locked to. It may ask by a real name, or by an alias."""
    choices = graph.choices(_keys(needs))
    for name, keys in needs.items():
        choices[name] += [graph.entry(key) for key in keys if key in graph]
    # A member's peers may be left to whoever installs the member.
    for name in table(member, "peerDependencies").keys() - needs.keys():
        choices[name].append(name)
    return choices


def split_descriptor(descriptor: str) -> tuple[str, str]:
    """Split NAME@SPEC. A scope starts with an @ too."""
    rest_of_name, _, spec = descriptor[1:].partition("@")
    return descriptor[:1] + rest_of_name, spec


def patched_descriptor(spec: str) -> str:
    """Return what Yarn's `patch:DESCRIPTOR#FILE` is applied to."""
    return unquote(spec.removeprefix("patch:").partition("#")[0])


def local_folder(spec: str, start: str = ".") -> str | None:
    """Return the folder that a spec names, from the lockfile's, or None if it names something else."""
    protocol, _, path = spec.partition(":")
    if protocol not in ("file", "link", "portal", "workspace") or path.endswith(_ARCHIVE_SUFFIXES):
        return None
    return posixpath.normpath(posixpath.join(start, path))


# Each address is asked about twice in a row.
@lru_cache(maxsize=1)
def registry_archive(url: str) -> RegistryArchive | None:
    """Read REGISTRY/[@SCOPE/]NAME/-/[@SCOPE/]NAME-VERSION.tgz, or GitHub Packages' own form."""
    if not url:
        return None
    address = unquote(url.partition("#")[0].partition("?")[0])
    if match := _GITHUB_PACKAGE.fullmatch(address):
        return RegistryArchive(*match.groups())
    folder, _, archive = address.rpartition("/-/")
    registry, _, name = folder.rpartition("/")
    archive = archive.rpartition("/")[2]
    if not (registry.startswith("http") and archive.startswith(f"{name}-") and archive.endswith(".tgz")):
        return None
    version = archive.removeprefix(f"{name}-").removesuffix(".tgz")
    above, _, scope = registry.rpartition("/")
    if scope.startswith("@"):
        return RegistryArchive(above, f"{scope}/{name}", version)
    return RegistryArchive(registry, name, version)


def locked_source(address: str, revision: str | None) -> PackageSource:
    """Describe where a package is fetched. `revision` is None if it is not known what was asked for."""
    if not address:
        return PUBLIC_REGISTRY
    if archive := registry_archive(address):
        return PackageSource.registry(NPM, archive.registry)
    if hosted := _HOSTED_ARCHIVE.fullmatch(address):
        repository, commit = f"https://{hosted['repository']}", hosted["commit"]
    elif found := _repository_address(address):
        repository, commit = found, _revision(address) or ""
    else:
        return PackageSource.file(address)
    if revision is None:
        return replace(PackageSource.repository(repository, locked=commit, requested=""), revision=commit)
    # Bun keeps only the start of a commit that was asked for in full.
    if len(commit) >= 7 and revision.startswith(commit):
        commit = revision
    return PackageSource.repository(repository, locked=commit, requested=revision)


def integrity_hashes(integrity: str) -> tuple[str, ...]:
    """Respell the hashes of an `integrity` value."""
    hashes = []
    for stated in integrity.split():
        algorithm, _, digest = stated.partition("-")
        try:
            hashes.append(f"{algorithm}:{binascii.a2b_base64(digest).hex()}")
        except ValueError:
            continue
    return tuple(hashes)


def declared_license(entry: Table) -> str | None:
    """Return the licence of a package.json or a lockfile's entry. Old ones give a table, or a list."""
    names = []
    for choice in one_or_many(entry.get("license")):
        if isinstance(choice, dict):
            names.append(choice.get("type"))
        else:
            names.append(choice)
    return " OR ".join(name for name in names if isinstance(name, str)) or None


def _keys(needs: Needs) -> list[str]:
    return [key for keys in needs.values() for key in keys]


def _revision(spec: str) -> str | None:
    """Return the branch, tag or commit after a spec's `#`, less Yarn's word for its kind."""
    if not spec:
        return None
    if "#" not in spec:
        return ""
    parts = [
        part for part in spec.partition("#")[2].split("&") if not part.startswith(("workspace=", "path:"))
    ]
    return re.sub(r"^(?:commit|head|tag)[=:]", "", "".join(parts[:1]))


def _repository_address(spec: str) -> str | None:
    """Return the address of the repository that a spec names, in any of npm's spellings."""
    address = spec.partition("#")[0]
    scheme, _, rest = address.partition(":")
    if scheme in _GIT_HOSTS:
        return f"ssh://{_GIT_HOSTS[scheme]}/{rest}"
    if scheme == "gist":
        return f"ssh://gist.github.com/{rest.rpartition('/')[2]}"
    if scheme.startswith("git+") or scheme in ("git", "ssh") or _HOSTED_ADDRESS.fullmatch(address):
        return address
    if scheme in ("http", "https") and address.endswith(".git"):
        return address
    if scheme.startswith("git@"):
        return f"ssh://{address}"
    if re.fullmatch(r"\w[\w.-]*/[\w.-]+", address) and not address.endswith(_ARCHIVE_SUFFIXES):
        return f"ssh://{_GIT_HOSTS['github']}/{address}"
    return None


def _wanted(spec: str) -> Wanted:
    if _LOCAL_SPEC.match(spec):
        return Wanted(source=LOCAL_PATH)
    if archive := registry_archive(spec):
        return Wanted(archive.version, PackageSource.registry(NPM, archive.registry))
    if _HOSTED_ARCHIVE.fullmatch(spec):
        return Wanted(source=locked_source(spec, None))
    if repository := _repository_address(spec):
        return Wanted(source=PackageSource.repository(repository, locked="", requested=_revision(spec) or ""))
    # JSR's packages are locked under another name, and a runtime is no package.
    if spec.startswith(("jsr:", "runtime:")):
        return Wanted()
    if ":" in spec or "/" in spec:
        return Wanted(source=PackageSource.file(spec))
    return Wanted(spec, PUBLIC_REGISTRY)


FORMATS = (FileFormat(r"package\.json", "node", read_manifest, is_manifest=True),)
