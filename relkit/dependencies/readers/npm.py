"""npm: package-lock.json in all three versions, package.json, and the registries of the project's .npmrc."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from relkit.dependencies.addresses import LOCAL_PATH, PUBLIC_REGISTRY, PackageSource, SourceKind
from relkit.dependencies.dependency import Dependency, Inventory, Package, Skipped, Wanted
from relkit.dependencies.ecosystems import NPM
from relkit.dependencies.graph import LockGraph
from relkit.dependencies.manifests import with_overrides
from relkit.dependencies.readers import FileFormat
from relkit.dependencies.shape import MalformedError, Table, as_table, as_text, one_or_many, table, text
from relkit.git.tree import Tree
from relkit.system.errors import InputError
from relkit.system.files import label
from relkit.system.parsing import decode_text, parse_json

LONGEST_FOLDER = 4096
DEEPEST_FOLDER = 128
MOST_REGISTRIES = 100

_MODULES = "node_modules/"
_NEEDS = ("dependencies", "optionalDependencies", "peerDependencies")
_NOT_LOCKED = "no package-lock.json holds it; run `npm install --package-lock-only` and commit the file"
_FOLDER_LINE = re.compile(rb'\s*"([^"]*)": \{\s*')
_ALIAS = re.compile(r"npm:(?P<name>@?[^@]+)@?(?P<versions>.*)", re.DOTALL)
_GIT_HOSTS = {"github": "github.com", "gitlab": "gitlab.com", "bitbucket": "bitbucket.org"}
_HOSTED_ADDRESS = re.compile(r"https?://(?:[^/]*@)?(?:github\.com|gitlab\.com|bitbucket\.org)/[^/]+/[^/]+/?")
_LOCAL_SPEC = re.compile(r"file:|link:|\.|/|~/|[a-zA-Z]:[\\/]|[^:]*\.(?:tgz|tar\.gz|tar)$")


class NpmSettings:
    """The registries that the .npmrc beside a lockfile sets. Where a key is set twice, both values count."""

    def __init__(self, folder: Path, tree: Tree) -> None:
        self._values: dict[str, list[str]] = defaultdict(list)
        path = folder / ".npmrc"
        if not tree.is_file(path):
            return
        for line in decode_text(tree.read(path), label(path)).splitlines():
            key, _, value = line.partition("=")
            if not key.strip().startswith((";", "#")):
                self._values[_setting_name(key)].append(re.split(r"\s[;#]", value)[0].strip().strip("\"'"))
        for key in ("userconfig", "globalconfig"):
            if key in self._values:
                raise InputError(f"{label(path)} sets {key}, so relkit cannot tell which registry npm uses")
        if any(len(urls) > MOST_REGISTRIES for key, urls in self._values.items() if key.endswith("registry")):
            raise InputError(f"{label(path)} sets a registry more than the limit of {MOST_REGISTRIES} times")

    def real_source(self, name: str, locked: PackageSource) -> PackageSource:
        """Return where npm fetches a package. To npm, the public registry means the one that is set."""
        if not self._values or locked.kind not in (SourceKind.REGISTRY, SourceKind.URL):
            return locked
        general = self._values.get("registry", [])
        scoped = self._values.get(f"{name.partition('/')[0]}:registry", [])
        if locked == PUBLIC_REGISTRY and (scoped or general):
            return PackageSource.registry(NPM, *scoped, *general)
        replaces_any_host = set(self._values.get("replace-registry-host", ())) - {"npmjs", "never"}
        if replaces_any_host and general:
            return replace(locked, extra_urls=PackageSource.registry(NPM, *general).urls)
        return locked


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
    folders, settings, lines = _Folders(document), NpmSettings(path.parent, tree), _folder_lines(data)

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
        folder or ".": _choices(needs, folders.entries[folder], graph)
        for folder, needs in member_needs.items()
        if not folder.startswith("../")
    }
    inventory = replace(graph.inventory(), chosen=chosen)
    return with_overrides(inventory, _overrides(path.with_name("package.json"), tree), replace_wanted=False)


def read_manifest(path: Path, tree: Tree) -> Inventory:
    """Read what a package.json asks for."""
    file = label(path)
    manifest = as_table(parse_json(tree.read(path), file))
    requirements: list[Skipped] = []
    listed: set[str] = set()
    for key in ("optionalDependencies", "dependencies", "devDependencies", "peerDependencies"):
        for name in table(manifest, key):
            # npm takes a peer from the other tables if it is there, and installs no optional one.
            is_optional = table(manifest, "peerDependenciesMeta", name).get("optional")
            if key == "peerDependencies" and (name in listed or is_optional):
                continue
            requirement = _requirement(name, text(table(manifest, key), name), file)
            # A name that is in another table too is installed as that one has it.
            if key == "dependencies" and (name in listed or name in table(manifest, "devDependencies")):
                requirement = replace(requirement, wanted=Wanted())
            requirements.append(replace(requirement, development=key == "devDependencies"))
            listed.add(name)
    return Inventory(file, skipped=tuple(requirements))


def declared_license(entry: Table) -> str | None:
    """Return the licence of a package.json or a lockfile's entry. Old ones give a table, or a list."""
    names = []
    for choice in one_or_many(entry.get("license")):
        if isinstance(choice, dict):
            names.append(choice.get("type"))
        else:
            names.append(choice)
    return " OR ".join(name for name in names if isinstance(name, str)) or None


def _setting_name(key: str) -> str:
    """npm takes a key in quotes, as a list, and with variables in it, which may be empty."""
    return re.sub(r"\$\{[^${}]*\}", "", key.strip().strip("\"'")).removesuffix("[]")


def _checked(folder: str) -> str:
    if len(folder) > LONGEST_FOLDER:
        raise MalformedError(f"a package's folder is longer than the limit of {LONGEST_FOLDER} characters")
    if folder.count("/") > DEEPEST_FOLDER:
        raise MalformedError(f"a package's folder is deeper than the limit of {DEEPEST_FOLDER}")
    return as_text(folder, "a package's folder")


def _folder_lines(data: bytes) -> dict[str, int]:
    lines = {}
    for number, line in enumerate(data.splitlines(), 1):
        if b"node_modules/" in line and (match := _FOLDER_LINE.fullmatch(line)):
            lines[match[1].decode(errors="replace")] = number
    return lines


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


def _choices(needs: dict[str, str], member: Table, graph: LockGraph) -> dict[str, list[Package | str]]:
    """A member may ask for a package by its real name, or by that of its folder."""
    choices = graph.choices(needs.values())
    for name, key in needs.items():
        choices[name].append(graph.entry(key))
    # With legacy-peer-deps, npm notes a member's peers and leaves them to whoever installs the member.
    for name in table(member, "peerDependencies").keys() - needs.keys():
        choices[name].append(name)
    return choices


def _package(folder: str, folders: _Folders, settings: NpmSettings, file: str, line: int | None) -> Package:
    entry = folders.entries[folder]
    name, version = text(entry, "name") or folder.rpartition(_MODULES)[2], text(entry, "version")
    # npm installs what the address holds, whatever the entry says it is.
    if tarball := _registry_tarball(text(entry, "resolved")):
        _, name, version = tarball
    source = settings.real_source(name, _locked_source(folder, folders))
    development = entry.get("dev") is True
    if not (name and version):
        return Skipped("the lockfile gives no version", file, line, NPM, name, source, development)
    hashes = tuple(_hashes(text(entry, "integrity")))
    return Dependency(NPM, name, version, file, line, source, development, hashes, declared_license(entry))


def _locked_source(folder: str, folders: _Folders) -> PackageSource:
    entry = folders.entries.get(folder, {})
    resolved = text(entry, "resolved")
    if not resolved:
        # A bundled package comes in the archive of the package that holds it.
        holder = folder.rpartition(f"/{_MODULES}")[0]
        if entry.get("inBundle") and _MODULES in holder:
            return _locked_source(holder, folders)
        return PUBLIC_REGISTRY
    if tarball := _registry_tarball(resolved):
        return PackageSource.registry(NPM, tarball[0])
    if repository := _repository_address(resolved):
        commit = resolved.rpartition("#")[2]
        # The first version of the format does not say what was asked for.
        if "" not in folders.entries:
            return replace(PackageSource.repository(repository, locked=commit, requested=""), revision=commit)
        return PackageSource.repository(
            repository, locked=commit, requested=folders.revisions.get(folder, "")
        )
    return PackageSource.file(resolved)


def _registry_tarball(url: str) -> tuple[str, str, str] | None:
    """Return the registry, name and version in REGISTRY/[@SCOPE/]NAME/-/[@SCOPE/]NAME-VERSION.tgz."""
    folder, _, archive = unquote(url.partition("#")[0].partition("?")[0]).rpartition("/-/")
    registry, _, name = folder.rpartition("/")
    archive = archive.rpartition("/")[2]
    if not (registry.startswith("http") and archive.startswith(f"{name}-") and archive.endswith(".tgz")):
        return None
    version = archive.removeprefix(f"{name}-").removesuffix(".tgz")
    above, _, scope = registry.rpartition("/")
    if scope.startswith("@"):
        return above, f"{scope}/{name}", version
    return registry, name, version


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
    if scheme.startswith("git@"):
        return f"ssh://{address}"
    if re.fullmatch(r"\w[\w.-]*/[\w.-]+", address):
        return f"ssh://{_GIT_HOSTS['github']}/{address}"
    return None


def _hashes(integrity: str) -> Iterator[str]:
    for stated in integrity.split():
        algorithm, _, digest = stated.partition("-")
        with suppress(ValueError):
            yield f"{algorithm}:{base64.b64decode(digest).hex()}"


def _requirement(name: str, spec: str, file: str) -> Skipped:
    name, spec = as_text(name, "a package's name"), spec.strip()
    if alias := _ALIAS.fullmatch(spec):
        name, spec = alias["name"], alias["versions"]
    return Skipped(_NOT_LOCKED, file, None, NPM, name, wanted=_wanted(spec))


def _wanted(spec: str) -> Wanted:
    if _LOCAL_SPEC.match(spec):
        return Wanted(source=LOCAL_PATH)
    if tarball := _registry_tarball(spec):
        return Wanted(tarball[2], PackageSource.registry(NPM, tarball[0]))
    if repository := _repository_address(spec):
        return Wanted(
            source=PackageSource.repository(repository, locked="", requested=spec.partition("#")[2])
        )
    if ":" in spec or "/" in spec:
        return Wanted(source=PackageSource.file(spec))
    return Wanted(spec, PUBLIC_REGISTRY)


def _overrides(manifest: Path, tree: Tree) -> Iterator[Skipped]:
    """Yield the `overrides` of the root's package.json. One that cannot be read has a result of its own."""
    try:
        overrides = table(as_table(parse_json(tree.read(manifest), label(manifest))), "overrides")
    except (InputError, MalformedError):
        return
    pending = [(key, spec, True) for key, spec in overrides.items()]
    for key, spec, is_top_level in pending:
        name = key[:1] + key[1:].partition("@")[0]
        own_spec = spec
        if isinstance(spec, dict):
            pending += [(inner, value, False) for inner, value in spec.items() if inner != "."]
            own_spec = spec.get(".")
        if not isinstance(own_spec, str) or own_spec.startswith("$"):
            continue
        requirement = _requirement(name, own_spec, label(manifest))
        applies_to_all = is_top_level and name == key
        if applies_to_all and requirement.name != name:
            # After an alias the old name is gone from the lockfile, so no copy of it can agree.
            yield replace(requirement, name=name, wanted=Wanted(source=LOCAL_PATH))
        # One that is nested or has a range may rightly apply to no copy, but another source must show.
        if applies_to_all or requirement.wanted.source != PUBLIC_REGISTRY:
            yield requirement


FORMATS = (
    FileFormat(
        r"package-lock\.json|npm-shrinkwrap\.json", "node", read_lockfile, workspace_manifest="package.json"
    ),
    FileFormat(r"package\.json", "node", read_manifest, is_manifest=True),
)
