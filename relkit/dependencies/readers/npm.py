"""package-lock.json and npm-shrinkwrap.json, in all three versions of the format."""

import base64
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from relkit.dependencies.dependency import Dependency, Inventory, Package, Skipped
from relkit.dependencies.ecosystems import NPM
from relkit.dependencies.graph import Node, assemble
from relkit.dependencies.shape import MalformedError, Table, as_table, table, text
from relkit.dependencies.source import Source
from relkit.git.tree import Tree
from relkit.system.files import label
from relkit.system.parsing import parse_json

LONGEST_PLACE = 4096
_MODULES = "node_modules/"
_NEEDS = ("dependencies", "optionalDependencies", "peerDependencies")
_REPOSITORY = ("git+", "git:", "github:", "gitlab:", "bitbucket:")
_PLACE_LINE = re.compile(rb'\s*"([^"]*)": \{\s*')


def read(path: Path, tree: Tree) -> Inventory:
    data, file = tree.read(path), label(path)
    document = as_table(parse_json(data, file))
    if document.get("lockfileVersion") not in (1, 2, 3):
        raise MalformedError("relkit reads only lockfileVersion 1, 2 and 3")
    listed = table(document, "packages") or dict(_flatten(document, ""))
    entries = {_checked(place): table(listed, place) for place in listed}
    requested = {
        found: spec.rpartition("#")[2]
        for place, entry in entries.items()
        for key in (*_NEEDS, "devDependencies")
        for name, spec in table(entry, key).items()
        if isinstance(spec, str) and "#" in spec and (found := _find(name, place, entries))
    }
    lines = {
        match[1].decode(errors="replace"): number
        for number, line in enumerate(data.splitlines(), 1)
        if b"node_modules/" in line and (match := _PLACE_LINE.fullmatch(line))
    }

    def targets(place: str, *keys: str) -> list[str]:
        found = (_find(name, place, entries) for key in keys for name in table(entries[place], key))
        return [each for each in found if each is not None]

    nodes = {}
    for place, entry in entries.items():
        if _MODULES not in place:
            # Named by its folder, which is what ties a package.json to this lockfile.
            nodes[place] = Node(place or ".", targets(place, *_NEEDS), targets(place, "devDependencies"))
        elif not entry.get("link"):
            package = _package(place, entry, requested.get(place, ""), file, lines.get(place))
            nodes[place] = Node(package, targets(place, *_NEEDS))
    return replace(
        assemble(file, nodes), aliases=frozenset(place.rpartition(_MODULES)[2] for place in entries)
    )


def _checked(place: str) -> str:
    if len(place) > LONGEST_PLACE:
        raise MalformedError(f"a package's folder is longer than the limit of {LONGEST_PLACE} characters")
    return text({"packages": place}, "packages")


def _flatten(parent: Table, prefix: str) -> Iterator[tuple[str, Table]]:
    """The nested entries of the first version, as the later ones list them."""
    nested = table(parent, "dependencies")
    for name in nested:
        place, entry = _checked(f"{prefix}{_MODULES}{name}"), table(nested, name)
        flat = {**entry, "dependencies": table(entry, "requires")}
        version = text(entry, "version")
        if version.startswith("npm:"):
            flat["name"], _, flat["version"] = version.removeprefix("npm:").rpartition("@")
        elif ":" in version:
            flat["resolved"], flat["version"] = version, ""
        yield place, flat
        yield from _flatten(entry, f"{place}/")


def _find(name: str, place: str, entries: dict[str, Table]) -> str | None:
    """The entry that Node would load for `name` from the folder `place`."""
    while True:
        candidate = f"{place}/{_MODULES}{name}".removeprefix("/")
        if (entry := entries.get(candidate)) is not None:
            return text(entry, "resolved") if entry.get("link") else candidate
        if not place:
            return None
        place = place.rpartition("/")[0]


def _package(place: str, entry: Table, requested: str, file: str, line: int | None) -> Package:
    name, version = text(entry, "name") or place.rpartition(_MODULES)[2], text(entry, "version")
    resolved, development = text(entry, "resolved"), entry.get("dev") is True
    if tarball := _registry_tarball(resolved):
        # npm installs what the address holds, whatever the entry says it is.
        registry, name, version = tarball
        source = Source.registry(NPM, registry)
    elif resolved.startswith(_REPOSITORY):
        source = Source.repository(resolved, locked=resolved.rpartition("#")[2], requested=requested)
    else:
        source = Source.file(resolved) if resolved else Source()
    if not (name and version):
        return Skipped("the lockfile gives no version", file, line, NPM, name, source, development)
    hashes = tuple(_hashes(text(entry, "integrity")))
    return Dependency(NPM, name, version, file, line, source, development, hashes, declared_license(entry))


def _registry_tarball(url: str) -> tuple[str, str, str] | None:
    """The registry, name and version in REGISTRY/[@SCOPE/]NAME/-/[@SCOPE/]NAME-VERSION.tgz."""
    folder, _, archive = unquote(re.split(r"[?#]", url)[0]).rpartition("/-/")
    registry, _, name = folder.rpartition("/")
    archive = archive.rpartition("/")[2]
    if not (url.startswith("http") and archive.startswith(f"{name}-") and archive.endswith(".tgz")):
        return None
    version = archive.removeprefix(f"{name}-").removesuffix(".tgz")
    above, _, scope = registry.rpartition("/")
    return (above, f"{scope}/{name}", version) if scope.startswith("@") else (registry, name, version)


def _hashes(integrity: str) -> Iterator[str]:
    for each in integrity.split():
        algorithm, _, digest = each.partition("-")
        with suppress(ValueError):
            yield f"{algorithm}:{base64.b64decode(digest).hex()}"


def declared_license(entry: Table) -> str | None:
    """Old packages give a table with a type, or a list of choices."""
    declared = entry.get("license")
    choices = declared if isinstance(declared, list) else [declared]
    names = [each.get("type") if isinstance(each, dict) else each for each in choices]
    return " OR ".join(name for name in names if isinstance(name, str)) or None
