"""Any CycloneDX SBOM in JSON."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from packageurl import PackageURL

from relkit.dependencies.dependency import Dependency, Inventory, Package, Skipped
from relkit.dependencies.ecosystems import BY_PURL_TYPE, GO, MAVEN, Ecosystem
from relkit.dependencies.graph import Node, assemble
from relkit.dependencies.shape import MalformedError, Table, as_table, table, tables, text, texts
from relkit.dependencies.source import UNSTATED, Source
from relkit.git.tree import Tree
from relkit.system.files import label
from relkit.system.parsing import parse_json

_NOT_SOFTWARE = {"file", "data", "device", "cryptographic-asset"}


def read(path: Path, tree: Tree) -> Inventory:
    return parse(tree.read(path), label(path))


def parse(data: bytes, file: str) -> Inventory:
    document = as_table(parse_json(data, file))
    if document.get("bomFormat") != "CycloneDX":
        raise MalformedError("it is not a CycloneDX SBOM")
    edges = {text(each, "ref"): texts(each, "dependsOn") for each in tables(document, "dependencies")}
    root = table(document, "metadata", "component")
    root_ref, root_name = text(root, "bom-ref"), text(root, "name") or "."
    nodes = {root_ref: Node(root_name, edges[root_ref])} if root_ref in edges else {}
    for number, component in enumerate((*_components(root), *_components(document))):
        ref = text(component, "bom-ref")
        # A reference that is missing or used twice must not hide a component.
        key = ref if ref and ref not in nodes else f"\0{number}"
        nodes[key] = Node(_package(component, file), edges.get(ref))
    inventory = assemble(file, nodes)

    aggregates = {text(each, "aggregate") for each in tables(document, "compositions")}
    gaps = [
        Skipped(f"the SBOM says that its contents are {word}", file)
        for word in ("unknown", "incomplete")
        if any(each.startswith(word) for each in aggregates)  # Also incomplete_first_party_only and its kin.
    ]
    # An SBOM that lists nothing does not show that there is nothing, unless it says that it is complete.
    members = inventory.members
    if not inventory.dependencies:
        members = frozenset({root_name} if "complete" in aggregates else ())
    return replace(inventory, skipped=(*inventory.skipped, *gaps), members=members)


def _components(parent: Table) -> Iterator[Table]:
    queue = tables(parent, "components")
    for component in queue:
        queue += tables(component, "components")
        if text(component, "purl") or text(component, "type") not in _NOT_SOFTWARE:
            yield component


def _package(component: Table, file: str) -> Package:
    stated_name, development = text(component, "name"), _is_development(component)
    try:
        purl = PackageURL.from_string(text(component, "purl"))
    except ValueError:
        return Skipped("the SBOM gives it no valid purl", file, name=stated_name, development=development)
    if (ecosystem := BY_PURL_TYPE.get(purl.type)) is None:
        reason = f"relkit cannot look up packages of type {purl.type}"
        return Skipped(reason, file, name=stated_name or purl.name, development=development)

    name = (":" if ecosystem is MAVEN else "/").join(filter(None, (purl.namespace, purl.name)))
    # A purl may have lost the letter case that advisories go by.
    spellings = (stated_name, f"{text(component, 'group')}/{stated_name}", name)
    name = ecosystem.canonical(next(each for each in spellings if each.lower() == name.lower()))
    source = _source(purl, ecosystem)
    if not (version := purl.version or text(component, "version")):
        return Skipped("the SBOM gives no version", file, None, ecosystem, name, source, development)
    if ecosystem is GO:
        version = f"v{version.removeprefix('go').removeprefix('v')}"
    hashes = tuple(
        f"{text(each, 'alg').replace('-', '').lower()}:{text(each, 'content')}"
        for each in tables(component, "hashes")
    )
    return Dependency(ecosystem, name, version, file, None, source, development, hashes, _license(component))


def _is_development(component: Table) -> bool:
    marks = {(text(each, "name"), text(each, "value")) for each in tables(component, "properties")}
    return text(component, "scope") == "excluded" or ("cdx:npm:package:development", "true") in marks


def _source(purl: PackageURL, ecosystem: Ecosystem) -> Source:
    qualifiers = purl.qualifiers if isinstance(purl.qualifiers, dict) else {}
    if address := qualifiers.get("vcs_url"):
        url, _, revision = address.rpartition("#" if "#" in address else "@")
        if not url or "/" in revision:
            url, revision = address, ""
        return Source.repository(url, locked=revision, requested=revision)
    if address := qualifiers.get("download_url"):
        return Source.file(address)
    address = qualifiers.get("repository_url")
    return Source.registry(ecosystem, address) if address else UNSTATED


def _license(component: Table) -> str | None:
    """Several licences all apply, since CycloneDX does not say that they are a choice."""
    stated = tables(component, "licenses")
    identified = [text(each, "expression") or text(table(each, "license"), "id") for each in stated]
    named = [text(table(each, "license"), "name") for each in stated]
    # cyclonedx-bom repeats an identified licence as a classifier, which says nothing more.
    beside = [name for name in named if not (any(identified) and name.startswith("License ::"))]
    parts = list(dict.fromkeys(filter(None, identified + beside)))
    return (" AND ".join(f"({part})" for part in parts) if len(parts) > 1 else "".join(parts)) or None
