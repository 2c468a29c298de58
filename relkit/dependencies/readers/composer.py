"""Composer: composer.lock and composer.json."""

import posixpath
import re
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from relkit.dependencies.addresses import PUBLIC_REGISTRY, PackageSource, bare_url, is_under
from relkit.dependencies.dependency import Dependency, Inventory, Package, Skipped, Wanted
from relkit.dependencies.ecosystems import PACKAGIST, version_key
from relkit.dependencies.graph import LockGraph
from relkit.dependencies.readers import FileFormat, first_lines
from relkit.dependencies.shape import (
    MalformedError,
    Table,
    as_table,
    as_text,
    one_or_many,
    required_text,
    table,
    tables,
    text,
)
from relkit.git.tree import Tree
from relkit.system.errors import InputError
from relkit.system.files import label
from relkit.system.parsing import parse_json

# Packagist keeps no archives, and points at those of the package's own host.
_USUAL_ARCHIVE = re.compile(
    r"https://(?:api\.github\.com/repos|codeload\.github\.com|gitlab\.com|bitbucket\.org)/"
)
_NAME_LINE = re.compile(rb' {12}"name": "([^"]*)",\s*')


def read_lockfile(path: Path, tree: Tree) -> Inventory:
    """Read the packages with their graph and licences."""
    data, file = tree.read(path), label(path)
    document = as_table(parse_json(data, file))
    if "packages" not in document:
        raise MalformedError("it has no `packages`; run `composer update --lock`")
    entries = [
        (entry, key == "packages-dev")
        for key in ("packages", "packages-dev")
        for entry in tables(document, key)
    ]
    lines = first_lines(data, _NAME_LINE)
    manifest = _manifest_beside(path, tree)

    graph = LockGraph(file, PACKAGIST)
    for number, (entry, _) in enumerate(entries):
        graph.register(_name(entry), str(number))
    stood_in_for = {name for entry, _ in entries for name in _stands_in_for(entry)}
    stood_in_for |= {*_stands_in_for(manifest), text(manifest, "name").lower()}

    folders = set()
    for number, (entry, development) in enumerate(entries):
        needs = []
        for name in _links(entry, "require"):
            needs += graph.keys_named(name)
            if not graph.keys_named(name) and name not in stood_in_for:
                needs.append(graph.add_missing(name))
        if text(table(entry, "dist"), "type") == "path":
            graph.add_member(str(number), _name(entry), needs, development=development)
            folders.add(posixpath.normpath(text(table(entry, "dist"), "url")))
        elif text(entry, "type") == "metapackage" and not _is_release(entry):
            # It installs no file of its own.
            graph.add_member(str(number), _name(entry), needs, development=development)
        else:
            package = replace(_package(entry, file, lines.get(text(entry, "name"))), development=development)
            graph.add_package(str(number), package, needs, always_installed=not development)

    needs, development_needs = (
        [key for name in _links(manifest, kind) for key in graph.keys_named(name)]
        for kind in ("require", "require-dev")
    )
    graph.add_member("project", ".", needs, development_needs)
    inventory = graph.inventory()
    # A name that another package provides or replaces is met, though nothing is locked under it.
    unlocked = {name for name in stood_in_for if name and not graph.keys_named(name)}
    return replace(inventory, members=inventory.members | folders | unlocked)


def read_manifest(path: Path, tree: Tree) -> Inventory:
    """Read what a composer.json asks for. PHP and its extensions are no packages."""
    file = label(path)
    manifest = as_table(parse_json(tree.read(path), file))
    reason = "no composer.lock holds it; run `composer update --no-install` and commit the file"
    requirements = [
        Skipped(
            reason, file, None, PACKAGIST, name, development=kind == "require-dev", wanted=Wanted(versions)
        )
        for kind in ("require", "require-dev")
        for name, versions in _links(manifest, kind).items()
    ]
    return Inventory(file, skipped=tuple(requirements))


def _manifest_beside(lockfile: Path, tree: Tree) -> Table:
    """One that cannot be read has a result of its own."""
    path = lockfile.with_name("composer.json")
    with suppress(InputError, MalformedError):
        return as_table(parse_json(tree.read(path), label(path)))
    return {}


def _name(entry: Table) -> str:
    return required_text(entry, "name").lower()


def _links(entry: Table, key: str) -> dict[str, str]:
    # PHP writes an empty table as a list.
    if entry.get(key) == []:
        return {}
    links = table(entry, key)
    return {as_text(name, "a package's name").lower(): text(links, name) for name in links if "/" in name}


def _stands_in_for(entry: Table) -> list[str]:
    return [*_links(entry, "provide"), *_links(entry, "replace")]


def _is_release(entry: Table) -> bool:
    return version_key(PACKAGIST, required_text(entry, "version")) is not None


def _package(entry: Table, file: str, line: int | None) -> Package:
    name, version, source = _name(entry), required_text(entry, "version"), _source(entry)
    if not _is_release(entry):
        reason = f"{version[:100]} is a branch, and advisories name releases"
        return Skipped(reason, file, line, PACKAGIST, name, source)
    licenses = [as_text(stated, "a licence") for stated in one_or_many(entry.get("license"))]
    hashes = tuple(f"sha1:{digest}" for digest in [text(table(entry, "dist"), "shasum")] if digest)
    return Dependency(
        PACKAGIST, name, version, file, line, source, hashes=hashes, license=" OR ".join(licenses) or None
    )


def _source(entry: Table) -> PackageSource:
    """Only the address at which Composer reports a download tells the registry."""
    archive, repository = text(table(entry, "dist"), "url"), table(entry, "source")
    if reported_at := text(entry, "notification-url"):
        source = PackageSource.registry(PACKAGIST, bare_url(reported_at).removesuffix("/downloads") or "?")
    elif text(repository, "url"):
        address, commit = text(repository, "url"), text(repository, "reference")
        source = replace(PackageSource.repository(address, locked=commit, requested=""), revision=commit)
    elif archive:
        return PackageSource.file(archive)
    else:
        return PUBLIC_REGISTRY

    addresses = [archive or text(repository, "url")]
    addresses += [text(mirror, "url") for mirror in tables(table(entry, "dist"), "mirrors")]
    elsewhere = [
        bare_url(address)
        for address in filter(None, addresses)
        if not _USUAL_ARCHIVE.match(address) and not (source.url and is_under(address, [source.url]))
    ]
    return replace(source, file_urls=tuple(elsewhere))


FORMATS = (
    FileFormat(r"composer\.lock", "php", read_lockfile),
    FileFormat(r"composer\.json", "php", read_manifest, is_manifest=True),
)
