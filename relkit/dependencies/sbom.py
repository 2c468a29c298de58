"""The release's SBOM: CycloneDX 1.6, with the same bytes for the same input.

It is written as plain JSON. Importing CycloneDX's object model would take longer than all else in `seal`.
"""

import json
import re
import uuid
from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any
from urllib.parse import quote

from relkit.config.load import Workspace
from relkit.dependencies.dependency import Dependency, Inventory, matches
from relkit.dependencies.release_locks import release_inventories
from relkit.dependencies.shape import reading
from relkit.dependencies.source import Origin
from relkit.system import console
from relkit.system.errors import InputError

Json = dict[str, Any]

_ALGORITHMS = {"md5": "MD5", "sha1": "SHA-1", "sha256": "SHA-256", "sha384": "SHA-384", "sha512": "SHA-512"}
_DIGEST = re.compile(r"[0-9a-f]{32}|[0-9a-f]{40}|[0-9a-f]{64}|[0-9a-f]{96}|[0-9a-f]{128}")
_LONGEST_LICENSE_NAME = 200


def release_sbom(
    workspace: Workspace, *, version: str, commit: str, environments: Sequence[bytes] = ()
) -> bytes:
    """Runs no project code and uses no network. `environments` come from `describe_environment`."""
    locks = list(release_inventories(workspace).values())
    inventories = locks + _read_environments(workspace, environments)
    copies = _shipped(locks, inventories)
    licenses = _licenses(workspace, inventories)
    root = _root(workspace, version, commit)
    document: Json = {
        "metadata": {"tools": {"components": [{"type": "application", "name": "relkit"}]}, "component": root},
        "components": [_component(copies[purl], licenses.get(purl)) for purl in sorted(copies)],
        "dependencies": _graph(root["bom-ref"], inventories, set(copies)),
    }
    if aggregate := _aggregate(inventories, copies):
        document["compositions"] = [{"aggregate": aggregate, "assemblies": [root["bom-ref"]]}]
    serial = uuid.uuid5(uuid.NAMESPACE_URL, json.dumps(document))
    header = {"bomFormat": "CycloneDX", "specVersion": "1.6", "serialNumber": serial.urn, "version": 1}
    return f"{json.dumps(header | document, indent=2)}\n".encode()


def _read_environments(workspace: Workspace, environments: Sequence[bytes]) -> list[Inventory]:
    settings = workspace.config.sbom
    if not (settings.environment or settings.cargo_metadata):
        return []
    if not environments:
        raise InputError("the packs do not describe what [sbom] asks for; run `relkit pack` again")
    from relkit.dependencies.readers import cyclonedx

    source = "the environment that a pack describes"
    with reading(source):
        return [cyclonedx.parse(data, source) for data in sorted(set(environments))]


def _shipped(locks: list[Inventory], inventories: list[Inventory]) -> dict[str, list[Dependency]]:
    """By purl. What the lockfiles hold only for development is left out of an environment too."""
    locked = [each for lock in locks for each in lock.dependencies]
    left_out = {each.purl for each in locked} - {each.purl for each in locked if not each.development}
    copies = defaultdict(list)
    for each in (each for inventory in inventories for each in inventory.dependencies):
        if not each.development and each.purl not in left_out:
            copies[each.purl].append(each)
    return copies


def _licenses(workspace: Workspace, inventories: list[Inventory]) -> dict[str, str]:
    overrides = workspace.config.audit.licenses.overrides
    found: dict[str, str] = {}
    for each in (each for inventory in inventories for each in inventory.dependencies):
        stated = next((rule.license for rule in overrides if matches(rule.package, each)), each.license)
        if stated:
            found.setdefault(each.purl, stated)
    return found


def _aggregate(inventories: list[Inventory], copies: dict[str, list[Dependency]]) -> str | None:
    """Never `complete` beside components: no lockfile knows what else was linked in."""
    gaps = [each for inventory in inventories for each in inventory.skipped if not each.development]
    for file, reason in dict.fromkeys((gap.file, gap.reason) for gap in gaps):
        console.warn(f"the SBOM leaves out some of {file}: {reason}")
    if copies:
        return "incomplete" if gaps else None
    is_told = any(inventory.members or inventory.dependencies for inventory in inventories)
    return "complete" if is_told and not gaps else "unknown"


def _root(workspace: Workspace, version: str, commit: str) -> Json:
    project = workspace.config.project
    return {
        "type": "application",
        "bom-ref": f"{project.name}@{version}",
        "name": project.name,
        "version": version,
        **({"description": project.description} if project.description else {}),
        **_license_field(project.license),
        "externalReferences": [_repository(project.repository, commit)],
    }


def _component(copies: list[Dependency], declared_license: str | None) -> Json:
    first = copies[0]
    component = {"type": "library", "bom-ref": first.purl, "name": first.name, "version": first.version}
    # A registry's address stays out: it is often an internal one, and may hold a token in its path.
    repositories = {
        (each.source.url, each.source.commit or "")
        for each in copies
        if each.source.origin is Origin.REPOSITORY
    }
    optional = {
        "hashes": _hashes(digest for each in copies for digest in each.hashes),
        "externalReferences": [
            _repository(url, commit)
            for url, commit in sorted(repositories)
            if "://" in url and not url.startswith("file:")
        ],
    }
    stated = {key: value for key, value in optional.items() if value}
    return {**component, "purl": first.purl, **_license_field(declared_license), **stated}


def _repository(url: str, commit: str) -> Json:
    return {
        "type": "vcs",
        "url": quote(url, safe=":/%+@"),
        **({"comment": f"commit {commit}"} if commit else {}),
    }


def _hashes(hashes: Iterable[str]) -> list[Json]:
    parts = sorted({each.lower().partition(":") for each in hashes})
    return [
        {"alg": _ALGORITHMS[algorithm], "content": digest}
        for algorithm, _, digest in parts
        if algorithm in _ALGORITHMS and _DIGEST.fullmatch(digest)
    ]


def _license_field(declared: str | None) -> Json:
    if not declared:
        return {}
    from relkit.model.spdx import spdx_expression

    if expression := spdx_expression(declared):
        return {"licenses": [{"expression": expression}]}
    return {"licenses": [{"license": {"name": declared[:_LONGEST_LICENSE_NAME]}}]}


def _graph(root: str, inventories: list[Inventory], shipped: set[str]) -> list[Json]:
    """A component with no entry has needs that are not known; an empty list means that it has none."""
    graph: dict[str, set[str]] = defaultdict(set)
    for inventory in inventories:
        for purl in shipped & inventory.graph.keys():
            graph[purl] |= inventory.graph[purl]
        own = {each.purl for each in inventory.dependencies if not each.development}
        asked_for = {need for member in inventory.members for need in inventory.graph.get(member, ())}
        # Where the file does not tell who needs a package, the release does.
        needed = {need for purl in own for need in inventory.graph.get(purl, ())}
        graph[root] |= asked_for | (own - needed)
    if not shipped:
        return []
    return [{"ref": ref, "dependsOn": sorted(needs & shipped)} for ref, needs in sorted(graph.items())]
