"""NuGet: packages.lock.json, the package references of a project file, and the sources of nuget.config."""

import base64
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from relkit.dependencies.addresses import PUBLIC_REGISTRY, PackageSource
from relkit.dependencies.dependency import Dependency, Inventory, Skipped, Wanted
from relkit.dependencies.ecosystems import NUGET
from relkit.dependencies.graph import LockGraph
from relkit.dependencies.readers import FileFormat, first_lines, folders_upwards, read_once
from relkit.dependencies.shape import MalformedError, Table, as_table, as_text, required_text, table, text
from relkit.git.tree import Tree
from relkit.system.errors import InputError
from relkit.system.files import label
from relkit.system.parsing import decode_unicode, parse_json

if TYPE_CHECKING:
    from xml.etree.ElementTree import Element

MOST_SOURCES = 100

_CONFIG_NAMES = ("nuget.config", "NuGet.config", "NuGet.Config")
_NOT_LOCKED = "no packages.lock.json holds it; run `dotnet restore --use-lock-file` and commit the file"
_MARK_OF_A_TEST_PROJECT = "microsoft.net.test.sdk"
_NAME_LINE = re.compile(rb' {6}"([^"]*)": \{\s*')


def read_lockfile(path: Path, tree: Tree) -> Inventory:
    """Read the packages of every framework and runtime. All that a test project needs is for development."""
    data, file = tree.read(path), label(path)
    document = as_table(parse_json(data, file))
    if document.get("version") not in (1, 2, 3):
        raise MalformedError("relkit reads only versions 1 to 3 of this format")
    configs = [folder / name for folder in reversed(folders_upwards(path.parent)) for name in _CONFIG_NAMES]
    source = configured_source(configs, tree)
    lines = first_lines(data, _NAME_LINE)

    entries = {}
    for framework in table(document, "dependencies"):
        for name in table(document, "dependencies", framework):
            entry = table(document, "dependencies", framework, name)
            entries[f"{framework} {name.lower()}"] = (framework, as_text(name, "a package's name"), entry)

    graph = LockGraph(file, NUGET)
    direct = []
    for key, (framework, name, entry) in entries.items():
        needs = []
        for needed in table(entry, "dependencies"):
            # A runtime's part, such as net8.0/win-x64, lists only what differs from its framework's.
            candidates = (f"{part} {needed.lower()}" for part in (framework, framework.partition("/")[0]))
            found = next((candidate for candidate in candidates if candidate in entries), None)
            needs.append(found or graph.add_missing(as_text(needed, "a package's name")))
        if text(entry, "type") in ("Direct", "Project"):
            direct.append(key)
        if text(entry, "type") == "Project":
            graph.add_member(key, name, needs, development=True)
        else:
            version, line = required_text(entry, "resolved"), lines.get(name)
            graph.add_package(
                key, Dependency(NUGET, name, version, file, line, source, hashes=_hashes(entry)), needs
            )

    if any(key.endswith(f" {_MARK_OF_A_TEST_PROJECT}") for key in direct):
        graph.add_member("project", ".", [], direct)
    else:
        graph.add_member("project", ".", direct)
    return graph.inventory()


def read_project(path: Path, tree: Tree) -> Inventory:
    """Read a project file's package references. MSBuild's conditions and properties are not evaluated."""
    file, root = label(path), _read_xml(path, tree)
    central = _central_versions(path.parent, tree)
    references = [
        (element, "Condition" in group.attrib or "Condition" in element.attrib or group not in root)
        for group in root.findall(".//{*}ItemGroup")
        for element in group.findall("{*}PackageReference[@Include]")
    ]
    development = any(
        element.attrib["Include"].lower() == _MARK_OF_A_TEST_PROJECT for element, _ in references
    )
    requirements, is_computed = [], not references
    for element, is_conditional in references:
        name = element.attrib["Include"].strip()
        if is_conditional or re.search(r"[$@;]", name):
            is_computed = True
            continue
        wanted = Wanted(_version(element) or central.get(name.lower(), ""))
        requirements.append(
            Skipped(_NOT_LOCKED, file, None, NUGET, name, development=development, wanted=wanted)
        )
    if is_computed:
        requirements.append(
            Skipped("only MSBuild can tell what it needs; run `dotnet restore --use-lock-file`", file)
        )
    return Inventory(file, skipped=tuple(requirements))


def read_central_versions(path: Path, tree: Tree) -> Inventory:
    """Check a Directory.Packages.props. Its versions count where a project file refers to them."""
    _read_xml(path, tree)
    return Inventory(label(path))


def configured_source(configs: Iterable[Path], tree: Tree) -> PackageSource:
    """Return the registries that these files set, the nearest last. NuGet may take a package from any."""
    urls = {"nuget.org": ""}
    for path in filter(tree.is_file, configs):
        for element in _read_xml(path, tree).findall("packageSources/*"):
            if element.tag == "clear":
                urls.clear()
            elif element.tag == "add":
                urls[element.get("key", "").lower()] = element.get("value") or "?"
    if len(urls) > MOST_SOURCES:
        raise InputError(f"nuget.config names more than the limit of {MOST_SOURCES} sources")
    if not urls:
        return PUBLIC_REGISTRY
    return PackageSource.registry(NUGET, *urls.values())


@read_once
def _read_xml(path: Path, tree: Tree) -> "Element":
    from xml.etree import ElementTree

    content = decode_unicode(tree.read(path), label(path))
    # Its entities could make a small file expand without end.
    if "<!DOCTYPE" in content:
        raise InputError(f"{label(path)} has a DOCTYPE, which MSBuild does not read")
    try:
        return ElementTree.fromstring(content)
    except (ElementTree.ParseError, ValueError) as error:
        raise InputError(f"{label(path)} is not valid XML: {error}") from error


def _version(element: "Element") -> str:
    stated = element.get("VersionOverride") or element.get("Version") or element.findtext("{*}Version")
    return (stated or "").strip()


def _central_versions(folder: Path, tree: Tree) -> dict[str, str]:
    """Return the versions of the nearest Directory.Packages.props, less those that depend on a condition."""
    paths = (parent / "Directory.Packages.props" for parent in folders_upwards(folder))
    path = next(filter(tree.is_file, paths), None)
    if path is None:
        return {}
    versions: dict[str, str] = {}
    for name, version in _stated_versions(_read_xml(path, tree)):
        if versions.setdefault(name, version) != version:
            versions[name] = "$(several)"
    return versions


def _stated_versions(root: "Element") -> Iterator[tuple[str, str]]:
    for element in root.findall(".//{*}PackageVersion"):
        yield (element.get("Include") or element.get("Update") or "").lower(), _version(element)


def _hashes(entry: Table) -> tuple[str, ...]:
    with suppress(ValueError):
        if digest := base64.b64decode(text(entry, "contentHash")):
            return (f"sha512:{digest.hex()}",)
    return ()


FORMATS = (
    FileFormat(r"packages\.(.+\.)?lock\.json", "dotnet", read_lockfile),
    FileFormat(r".+\.(cs|fs|vb)proj", "dotnet", read_project, is_manifest=True),
    FileFormat(r"directory\.packages\.props", "dotnet-support", read_central_versions, is_manifest=True),
)
