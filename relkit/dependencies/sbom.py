"""The release's SBOM: CycloneDX 1.6, with the same bytes for the same input.

It is written as plain JSON. Importing CycloneDX's object model would take longer than all else in `seal`.
"""

import json
import re
import uuid
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from urllib.parse import quote

from relkit.config.load import Workspace
from relkit.dependencies.addresses import PUBLIC_REGISTRY, SourceKind, is_under, printable_repository
from relkit.dependencies.built import BuiltPrograms
from relkit.dependencies.dependency import Dependency, Inventory, matches
from relkit.dependencies.readers import cyclonedx
from relkit.dependencies.release_locks import ReleaseFiles, release_files
from relkit.dependencies.shape import reading
from relkit.model.spdx import spdx_expression
from relkit.system import console
from relkit.system.errors import InputError
from relkit.system.files import absolute, label

Json = dict[str, Any]
Copies = Mapping[str, list[Dependency]]
"""For each purl, its entry in each file that has one."""

_ALGORITHMS = {"md5": "MD5", "sha1": "SHA-1", "sha256": "SHA-256", "sha384": "SHA-384", "sha512": "SHA-512"}
_DIGEST = re.compile(r"[0-9a-f]{32}|[0-9a-f]{40}|[0-9a-f]{64}|[0-9a-f]{96}|[0-9a-f]{128}")
_LONGEST_LICENSE_NAME = 200
_MOST_NAMED = 5


def release_sbom(
    workspace: Workspace,
    *,
    version: str,
    commit: str,
    environments: Sequence[bytes] = (),
    programs: Sequence[Path] = (),
) -> bytes:
    """Write the SBOM, with no project code and no network.

    `environments` are from `describe_environment`. `programs` are the staged files that may be programs.
    """
    files = release_files(workspace.root, workspace.config)
    built = BuiltPrograms.read(programs)
    lockfiles = [built.corrected(lockfile) for lockfile in files.lockfiles.values()]
    lockfiles += [Inventory(rest.file, skipped=rest.skipped) for rest in files.manifests.values()]
    _say_which_lockfiles(files, absolute(workspace.root))
    inventories = lockfiles + _read_environments(workspace, environments)
    shipped = _shipped(lockfiles, inventories)
    # What a program holds has shipped, whatever a lockfile marks it.
    for package in built.dependencies:
        shipped[package.purl].append(package)
    inventories += built.inventories
    licenses = _licenses(workspace, inventories)
    private = _private_purls(workspace, shipped)
    maybe_private = _from_other_registries(workspace, shipped) - private
    if maybe_private:
        console.warn(
            "the SBOM withholds the names of packages from a registry that is not the public one "
            f"({len(maybe_private)}); under [audit], list the registry in `sources.mirrors` if its names "
            "are no secret, or else the packages as `private`"
        )
    private |= maybe_private

    refs = {purl: purl for purl in sorted(shipped.keys() - private)}
    components = [_component(shipped[purl], licenses.get(purl)) for purl in refs]
    for number, purl in enumerate(sorted(private), 1):
        refs[purl] = f"private-{number}"
        components.append(_private_component(refs[purl]))

    # With no purl, an audit of the SBOM reports these as unchecked.
    components += [{"type": "application", "name": name} for name in built.unreadable]

    root = _root(workspace, version, commit)
    document: Json = {
        "metadata": {"tools": {"components": [{"type": "application", "name": "relkit"}]}, "component": root},
        "components": components,
        "dependencies": _graph(root["bom-ref"], inventories, refs),
    }
    aggregate = _aggregate(inventories, shipped)
    if built.unreadable or maybe_private:
        aggregate = "incomplete"
    if aggregate:
        document["compositions"] = [{"aggregate": aggregate, "assemblies": [root["bom-ref"]]}]
    serial = uuid.uuid5(uuid.NAMESPACE_URL, json.dumps(document))
    header = {"bomFormat": "CycloneDX", "specVersion": "1.6", "serialNumber": serial.urn, "version": 1}
    return f"{json.dumps(header | document, indent=2)}\n".encode()


def _say_which_lockfiles(files: ReleaseFiles, root: Path) -> None:
    """Name the choices that were made by default, since only the user knows what ships."""
    below = [label(path) for path in files.lockfiles if root in path.parents[1:]]
    if below:
        console.say(f"The SBOM includes {_some(below)}; see exclude under [sbom]")
    if files.left_out:
        left_out = [f"{label(path)} ({reason})" for path, reason in files.left_out.items()]
        console.say(f"The SBOM leaves out {_some(left_out)}; see lockfiles under [sbom]")


def _some(names: list[str]) -> str:
    if len(names) > _MOST_NAMED:
        return f"{', '.join(names[:_MOST_NAMED])} and {len(names) - _MOST_NAMED} more"
    return ", ".join(names)


def _read_environments(workspace: Workspace, environments: Sequence[bytes]) -> list[Inventory]:
    settings = workspace.config.sbom
    if not (settings.environment or settings.cargo_metadata):
        return []
    if not environments:
        raise InputError("the packs do not describe what [sbom] asks for; run `relkit pack` again")
    source = "the environment that a pack describes"
    with reading(source):
        described = [cyclonedx.parse(data, source) for data in sorted(set(environments))]
    # Only a program itself can show what is linked into it.
    return [
        replace(found, dependencies=tuple(replace(package, linked=None) for package in found.dependencies))
        for found in described
    ]


def _shipped(lockfiles: list[Inventory], inventories: list[Inventory]) -> dict[str, list[Dependency]]:
    """What the lockfiles hold only for development is left out of an environment too."""
    locked = [dependency for lockfile in lockfiles for dependency in lockfile.dependencies]
    only_for_development = {dependency.purl for dependency in locked}
    only_for_development -= {dependency.purl for dependency in locked if not dependency.development}
    copies = defaultdict(list)
    for inventory in inventories:
        left_out = only_for_development | inventory.unshipped
        for dependency in inventory.dependencies:
            if not dependency.development and dependency.purl not in left_out:
                copies[dependency.purl].append(dependency)
    return copies


def _licenses(workspace: Workspace, inventories: list[Inventory]) -> dict[str, str]:
    overrides = workspace.config.audit.licenses.overrides
    found: dict[str, str] = {}
    for inventory in inventories:
        for dependency in inventory.dependencies:
            corrected = (rule.license for rule in overrides if matches(rule.package, dependency))
            if stated := next(corrected, dependency.license):
                found.setdefault(dependency.purl, stated)
    return found


def _private_purls(workspace: Workspace, shipped: Copies) -> set[str]:
    if workspace.config.sbom.name_private:
        return set()
    rules = workspace.config.audit.private
    return {
        purl for purl, copies in shipped.items() if any(matches(rule.package, copies[0]) for rule in rules)
    }


def _from_other_registries(workspace: Workspace, shipped: Copies) -> set[str]:
    """Return the purls that may be secret. Only the user can tell a private registry from a mirror."""
    if workspace.config.sbom.name_private:
        return set()
    mirrors = workspace.config.audit.sources.mirrors

    def may_be_secret(copies: list[Dependency]) -> bool:
        registries = [copy.source for copy in copies if copy.source.kind is SourceKind.REGISTRY]
        is_public = (all(is_under(url, mirrors) for url in source.urls if url) for source in registries)
        return bool(registries) and not any(is_public)

    return {purl for purl, copies in shipped.items() if may_be_secret(copies)}


def _aggregate(inventories: list[Inventory], shipped: Copies) -> str | None:
    """Never `complete` beside components: no lockfile knows what else was linked in."""
    gaps = [skipped for inventory in inventories for skipped in inventory.skipped if not skipped.development]
    for file, reason in dict.fromkeys((gap.file, gap.reason) for gap in gaps):
        console.warn(f"the SBOM leaves out some of {file}: {reason}")
    if shipped and gaps:
        return "incomplete"
    if shipped:
        return None
    if not gaps and any(inventory.members or inventory.dependencies for inventory in inventories):
        return "complete"
    return "unknown"


def _root(workspace: Workspace, version: str, commit: str) -> Json:
    project = workspace.config.project
    return _without_empty(
        {
            "type": "application",
            "bom-ref": f"{project.name}@{version}",
            "name": project.name,
            "version": version,
            "description": project.description,
            "licenses": _license_choices(project.license),
            "externalReferences": [_repository(project.repository, commit)],
        }
    )


def _component(copies: list[Dependency], declared_license: str | None) -> Json:
    """A registry's address stays out: it is often an internal one, and may hold a token in its path."""
    first = copies[0]
    repositories = {
        (printable_repository(copy.source.url), copy.source.commit or "")
        for copy in copies
        if copy.source.kind is SourceKind.REPOSITORY
    }
    references = [
        _repository(url, commit)
        for url, commit in sorted(repositories)
        if "://" in url and "***" not in url and not url.startswith("file:")
    ]
    component: Json = {
        "type": "library",
        "bom-ref": first.purl,
        "name": first.name,
        "version": first.version,
        "purl": first.purl,
        "licenses": _license_choices(declared_license),
        "hashes": _hashes(digest for copy in copies for digest in copy.hashes),
        "externalReferences": references,
        "properties": _properties(copies),
    }
    return _without_empty(component)


def _properties(copies: list[Dependency]) -> list[dict[str, str]]:
    """Tell a later audit of the SBOM what a purl cannot."""
    properties = []
    # Then the name is no secret. An environment states no source.
    if {copy.source for copy in copies if copy.source.kind is not SourceKind.UNSTATED} == {PUBLIC_REGISTRY}:
        properties.append(cyclonedx.FROM_PUBLIC_REGISTRY)
    if all(copy.is_minimum for copy in copies):
        properties.append(cyclonedx.MINIMUM_VERSION)
    # The last copy is the programs', if they hold the package.
    if linked := copies[-1].linked:
        properties.append({"name": cyclonedx.LINKED_PACKAGES, "value": " ".join(sorted(linked))})
    return properties


def _private_component(ref: str) -> Json:
    return {"type": "library", "bom-ref": ref, "name": ref, "properties": [cyclonedx.NAME_WITHHELD]}


def _repository(url: str, commit: str) -> Json:
    reference = {"type": "vcs", "url": quote(url, safe=":/%+@")}
    if commit:
        reference["comment"] = f"commit {commit}"
    return reference


def _hashes(hashes: Iterable[str]) -> list[Json]:
    parts = sorted({stated.lower().partition(":") for stated in hashes})
    return [
        {"alg": _ALGORITHMS[algorithm], "content": digest}
        for algorithm, _, digest in parts
        if algorithm in _ALGORITHMS and _DIGEST.fullmatch(digest)
    ]


def _license_choices(declared: str | None) -> list[Json]:
    if not declared:
        return []
    if expression := spdx_expression(declared):
        return [{"expression": expression}]
    return [{"license": {"name": declared[:_LONGEST_LICENSE_NAME]}}]


def _graph(root: str, inventories: list[Inventory], refs: Mapping[str, str]) -> list[Json]:
    """A component with no entry has needs that are not known; an empty list means that it has none."""
    if not refs:
        return []
    graph: dict[str, set[str]] = defaultdict(set)
    for inventory in inventories:
        for purl in refs.keys() & inventory.graph.keys():
            graph[refs[purl]] |= inventory.graph[purl]
        own = {dependency.purl for dependency in inventory.dependencies if not dependency.development}
        asked_for = {need for member in inventory.members for need in inventory.graph.get(member, ())}
        # Where the file does not tell who needs a package, the release does.
        needed = {need for purl in own for need in inventory.graph.get(purl, ())}
        graph[root] |= asked_for | (own - needed)
    return [
        {"ref": ref, "dependsOn": sorted(refs[purl] for purl in needs if purl in refs)}
        for ref, needs in sorted(graph.items())
    ]


def _without_empty(fields: Json) -> Json:
    return {key: value for key, value in fields.items() if value}
