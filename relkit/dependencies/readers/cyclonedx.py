"""Any CycloneDX SBOM in JSON."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from relkit.dependencies.addresses import PUBLIC_REGISTRY, UNSTATED, PackageSource, without_tokens
from relkit.dependencies.dependency import Dependency, Inventory, Package, Skipped
from relkit.dependencies.ecosystems import BY_PURL_TYPE, GO, MAVEN, Ecosystem
from relkit.dependencies.graph import LockGraph
from relkit.dependencies.readers import FileFormat
from relkit.dependencies.readers.go import UNKNOWN_COMPILER
from relkit.dependencies.shape import MalformedError, Table, as_table, table, tables, text, texts
from relkit.git.tree import Tree
from relkit.system.files import label
from relkit.system.parsing import parse_json

if TYPE_CHECKING:
    from packageurl import PackageURL

# The properties that relkit's own SBOMs give a component.
FROM_PUBLIC_REGISTRY = {"name": "relkit:source", "value": "public-registry"}
NAME_WITHHELD = {"name": "relkit:source", "value": "private"}
MINIMUM_VERSION = {"name": "relkit:version", "value": "minimum"}
LINKED_PACKAGES = "relkit:go:packages"

_OWN_STATEMENT = "the SBOM says that its contents are"
_NPM_DEVELOPMENT = {"name": "cdx:npm:package:development", "value": "true"}
_NOT_SOFTWARE = {"file", "data", "device", "cryptographic-asset"}


def read(path: Path, tree: Tree) -> Inventory:
    """Read an SBOM from a file."""
    return parse(tree.read(path), label(path))


def parse(data: bytes, file: str) -> Inventory:
    """Read an SBOM from its bytes."""
    return from_document(as_table(parse_json(data, file)), file)


def from_document(document: Table, file: str) -> Inventory:
    """Read an SBOM that is parsed already."""
    if document.get("bomFormat") != "CycloneDX":
        raise MalformedError("it is not a CycloneDX SBOM, nor an SPDX one")
    root = table(document, "metadata", "component")
    components = [*_nested(root, "components"), *_nested(document, "components")]
    inventory = _graph(document, components, file).inventory()

    aggregates = {text(composition, "aggregate") for composition in tables(document, "compositions")}
    gaps = [
        Skipped(f"{_OWN_STATEMENT} {word}", file)
        for word in ("unknown", "incomplete")
        # This also finds incomplete_first_party_only and the like.
        if any(aggregate.startswith(word) for aggregate in aggregates)
    ]
    inventory = replace(inventory, skipped=(*inventory.skipped, *gaps))

    withheld = sum(map(_is_withheld, components))
    if withheld:
        inventory = replace(inventory, caveats=(f"the private packages of {file}, which it does not name",))
    if any(package.is_minimum for package in inventory.dependencies):
        inventory = replace(inventory, caveats=(*inventory.caveats, UNKNOWN_COMPILER))
    if inventory.dependencies:
        return inventory
    # An SBOM that lists nothing does not show that there is nothing, unless it says that it is complete.
    if "complete" in aggregates:
        return replace(inventory, members=frozenset({text(root, "name") or "."}))
    return replace(inventory, members=frozenset())


def is_own_statement(gap: Skipped) -> bool:
    """Tell whether a gap is only the SBOM's word that it is incomplete."""
    return gap.reason.startswith(_OWN_STATEMENT)


def _graph(document: Table, components: list[Table], file: str) -> LockGraph:
    root = table(document, "metadata", "component")
    root_ref = text(root, "bom-ref")
    known = {text(part, "bom-ref") for part in (root, *components, *_nested(document, "services"))}
    graph = LockGraph(file, None)
    edges: dict[str, list[str]] = {}
    for entry in tables(document, "dependencies"):
        needs = edges.setdefault(text(entry, "ref"), [])
        for ref in texts(entry, "dependsOn"):
            if ref in known:
                needs.append(ref)
            else:
                needs.append(graph.add_missing(without_tokens(ref.partition("?")[0])))

    if root_ref in edges:
        # The root's edges lead to its development dependencies too.
        marked = {text(component, "bom-ref") for component in components if _is_development(component)}
        shipped = [ref for ref in edges[root_ref] if ref not in marked]
        graph.add_member(root_ref, text(root, "name") or ".", shipped, sorted(marked & {*edges[root_ref]}))
    for number, component in enumerate(components):
        is_software = text(component, "purl") or text(component, "type") not in _NOT_SOFTWARE
        if not is_software or _is_withheld(component):
            continue
        # A reference that is missing or used twice must not hide a component.
        ref = text(component, "bom-ref")
        package = _package(component, file)
        if ref and ref not in graph:
            graph.add_package(ref, package, edges.get(ref), always_installed=not package.development)
        else:
            graph.add_package(f"\0{number}", package, None)
    return graph


def _nested(parent: Table, key: str) -> Iterator[Table]:
    queue = tables(parent, key)
    for entry in queue:
        queue += tables(entry, key)
        yield entry


def _is_withheld(component: Table) -> bool:
    return NAME_WITHHELD in tables(component, "properties") and not text(component, "purl")


def _is_development(component: Table) -> bool:
    return text(component, "scope") == "excluded" or _NPM_DEVELOPMENT in tables(component, "properties")


def _package(component: Table, file: str) -> Package:
    from packageurl import PackageURL

    stated_name, development = text(component, "name"), _is_development(component)
    try:
        purl = PackageURL.from_string(text(component, "purl"))
    except ValueError:
        return Skipped("the SBOM gives it no valid purl", file, name=stated_name, development=development)
    ecosystem = BY_PURL_TYPE.get(purl.type)
    if ecosystem is None:
        reason = f"relkit cannot look up packages of type {purl.type}"
        return Skipped(reason, file, name=stated_name or purl.name, development=development)

    name, source = _name(component, purl, ecosystem), _source(component, purl, ecosystem)
    version = purl.version or text(component, "version")
    if not version:
        return Skipped("the SBOM gives no version", file, None, ecosystem, name, source, development)
    if ecosystem is GO:
        version = f"v{version.removeprefix('go').removeprefix('v')}"
    hashes = tuple(
        f"{text(stated, 'alg').replace('-', '').lower()}:{text(stated, 'content')}"
        for stated in tables(component, "hashes")
    )
    package = Dependency(
        ecosystem, name, version, file, None, source, development, hashes, _license(component)
    )
    if ecosystem is GO:
        return _with_go_properties(package, tables(component, "properties"))
    return package


def _with_go_properties(module: Dependency, properties: list[Table]) -> Dependency:
    stated = [text(entry, "value") for entry in properties if entry.get("name") == LINKED_PACKAGES]
    return replace(
        module,
        linked=frozenset(" ".join(stated).split()) or None,
        is_minimum=module.name == "stdlib" and MINIMUM_VERSION in properties,
    )


def _name(component: Table, purl: "PackageURL", ecosystem: Ecosystem) -> str:
    name = purl.name
    if purl.namespace and ecosystem is MAVEN:
        name = f"{purl.namespace}:{name}"
    elif purl.namespace:
        name = f"{purl.namespace}/{name}"
    # A purl may have lost the letter case that advisories go by.
    for spelling in (text(component, "name"), f"{text(component, 'group')}/{text(component, 'name')}"):
        if spelling.lower() == name.lower():
            return ecosystem.canonical(spelling)
    return ecosystem.canonical(name)


def _source(component: Table, purl: "PackageURL", ecosystem: Ecosystem) -> PackageSource:
    qualifiers = dict(purl.qualifiers or {})
    if address := qualifiers.get("vcs_url"):
        url, _, revision = address.rpartition("#")
        if not url:
            url, _, revision = address.rpartition("@")
        if not url or "/" in revision:
            url, revision = address, ""
        return PackageSource.repository(url, locked=revision, requested=revision)
    if address := qualifiers.get("download_url"):
        return PackageSource.file(address)
    if address := qualifiers.get("repository_url"):
        return PackageSource.registry(ecosystem, address)
    if FROM_PUBLIC_REGISTRY in tables(component, "properties"):
        return PUBLIC_REGISTRY
    return UNSTATED


def _license(component: Table) -> str | None:
    """Several licences all apply, since CycloneDX does not say that they are a choice."""
    stated = tables(component, "licenses")
    identified = [text(choice, "expression") or text(table(choice, "license"), "id") for choice in stated]
    named = [text(table(choice, "license"), "name") for choice in stated]
    if any(identified):
        # cyclonedx-bom repeats an identified licence as a classifier, which says nothing more.
        named = [name for name in named if not name.startswith("License ::")]
    parts = list(dict.fromkeys(filter(None, identified + named)))
    if len(parts) > 1:
        return " AND ".join(f"({part})" for part in parts)
    return "".join(parts) or None


FORMATS = (FileFormat(r".*\.cdx\.json", "sbom", read, ships=False),)
