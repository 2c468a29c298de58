"""SPDX 2 in JSON. A document is put into CycloneDX's terms, so that both kinds are judged by one reader."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from relkit.dependencies.dependency import Inventory
from relkit.dependencies.graph import walk
from relkit.dependencies.readers import FileFormat, cyclonedx
from relkit.dependencies.shape import MalformedError, Table, as_table, tables, text, texts
from relkit.git.tree import Tree
from relkit.system.files import label
from relkit.system.parsing import parse_json

_ROOT = "\0root"
_NO_VALUE = ("", "NOASSERTION", "NONE")
_NEEDED_BY = {
    "DEPENDENCY_OF",
    "RUNTIME_DEPENDENCY_OF",
    "OPTIONAL_DEPENDENCY_OF",
    "PROVIDED_DEPENDENCY_OF",
    "BUILD_DEPENDENCY_OF",
    "PREREQUISITE_FOR",
    "CONTAINED_BY",
}
_NEEDS = {"DEPENDS_ON", "CONTAINS", "STATIC_LINK", "DYNAMIC_LINK", "HAS_PREREQUISITE", *_NEEDED_BY}
_FOR_DEVELOPMENT_OF = {"DEV_DEPENDENCY_OF", "TEST_DEPENDENCY_OF", "DEV_TOOL_OF", "TEST_TOOL_OF"}


def read(path: Path, tree: Tree) -> Inventory:
    """Read an SBOM whose name leaves open whether it is SPDX or CycloneDX."""
    file = label(path)
    document = as_table(parse_json(tree.read(path), file))
    # GitHub's API wraps it.
    document = as_table(document.get("sbom", document))
    if text(document, "spdxVersion").startswith("SPDX-2."):
        return cyclonedx.from_document(_as_cyclonedx(document), file)
    if "@graph" in document or "spdxVersion" in document:
        raise MalformedError("relkit reads only version 2 of SPDX; write the SBOM as SPDX 2.3 or CycloneDX")
    return cyclonedx.from_document(document, file)


def _as_cyclonedx(document: Table) -> Table:
    packages = tables(document, "packages")
    relationships = list(_relationships(document))
    described = set(texts(document, "documentDescribes"))
    described |= {second for _, kind, second in relationships if kind in ("DESCRIBES", "DESCRIBED_BY")}
    # What a document describes is the project itself. Some tools describe every package, though.
    if len(described) > 1 or len(packages) == 1:
        described &= {text(package, "SPDXID") for package in packages if not _purl(package)}

    not_packages = {text(file, "SPDXID") for file in tables(document, "files")}
    not_packages |= {text(document, "SPDXID"), *_NO_VALUE}
    edges: dict[str, list[str]] = defaultdict(list)
    for_development = set()
    for holder, kind, needed in relationships:
        if kind not in _NEEDS | _FOR_DEVELOPMENT_OF or {holder, needed} & not_packages or needed in described:
            continue
        if kind in _FOR_DEVELOPMENT_OF:
            for_development.add(needed)
        elif holder in described:
            edges[_ROOT].append(needed)
        else:
            edges[holder].append(needed)

    only_for_development = walk(edges, for_development).keys() - walk(edges, [_ROOT]).keys()
    return {
        "bomFormat": "CycloneDX",
        "metadata": {"component": {"bom-ref": _ROOT, "name": text(document, "name")}},
        "components": [
            _component(package, development=text(package, "SPDXID") in only_for_development)
            for package in packages
            if text(package, "SPDXID") not in described
        ],
        "dependencies": [{"ref": ref, "dependsOn": needs} for ref, needs in edges.items()],
    }


def _relationships(document: Table) -> Iterator[tuple[str, str, str]]:
    """Yield each with the element that needs or describes the other first, whichever way it is stated."""
    for stated in tables(document, "relationships"):
        kind = text(stated, "relationshipType")
        element, related = text(stated, "spdxElementId"), text(stated, "relatedSpdxElement")
        if kind in _NEEDED_BY or kind in _FOR_DEVELOPMENT_OF or kind == "DESCRIBED_BY":
            yield related, kind, element
        else:
            yield element, kind, related


def _purl(package: Table) -> str:
    references = tables(package, "externalRefs")
    purls = [
        text(stated, "referenceLocator") for stated in references if stated.get("referenceType") == "purl"
    ]
    return next(iter(purls), "")


def _component(package: Table, *, development: bool) -> Table:
    component: dict[str, Any] = {
        "bom-ref": text(package, "SPDXID"),
        "name": text(package, "name"),
        "purl": _purl(package),
        "hashes": [
            {"alg": text(stated, "algorithm"), "content": text(stated, "checksumValue")}
            for stated in tables(package, "checksums")
        ],
    }
    if text(package, "versionInfo") not in _NO_VALUE:
        component["version"] = text(package, "versionInfo")
    if text(package, "primaryPackagePurpose") == "FILE":
        component["type"] = "file"
    if development:
        component["scope"] = "excluded"
    for key in ("licenseDeclared", "licenseConcluded"):
        if text(package, key) not in _NO_VALUE:
            component["licenses"] = [{"expression": text(package, key)}]
    return component


FORMATS = (
    FileFormat(r"(.+\.)?spdx\.json|s?bom\.json", "sbom", read, ships=False, named_suffixes=(".json",)),
)
