"""Versions that their authors have yanked. Only Python's indexes and Cargo's registries have such a mark."""

import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from urllib.parse import quote

from packaging.utils import canonicalize_version

from relkit.audit.checks import NOT_LOOKED_UP, PackageVerdict, private_verdict
from relkit.audit.lookups import FailedLookup, fetch_pages
from relkit.audit.privacy import NOT_PUBLIC, NamePrivacy, hide_path, user_indexes
from relkit.config.audit_rules import AuditRules
from relkit.dependencies.addresses import SourceKind
from relkit.dependencies.dependency import Dependency, Package
from relkit.dependencies.ecosystems import CARGO, PYPI
from relkit.dependencies.shape import MalformedError, as_table, reading, required_text, table, text
from relkit.model.report import Status
from relkit.services.simple_api import ACCEPT_SIMPLE_API, listed_files
from relkit.system import http
from relkit.system.errors import IncompleteError, InputError
from relkit.system.files import MIB, read_bytes
from relkit.system.parsing import parse_json, parse_toml

YankedMarks = Mapping[Dependency, bool | FailedLookup]

_SPARSE = "sparse+"
_OFFLINE = FailedLookup("offline, the registry cannot be asked; leave this check out with --only")
_GIT_INDEX = FailedLookup("its registry has a git index, and relkit reads only sparse ones")
_UNLISTED = FailedLookup("its index does not list this version")


class YankedCheck:
    """Asks each package's own registry whether its version is yanked."""

    name = "yanked"

    def __init__(self, dependencies: Sequence[Dependency], privacy: NamePrivacy, *, offline: bool) -> None:
        self._found: dict[Dependency, bool | FailedLookup] = {}
        to_ask = []
        for dependency in filter(_can_be_yanked, dependencies):
            if offline:
                self._found[dependency] = _OFFLINE
            elif privacy.is_public(dependency) or privacy.has_own_registry(dependency):
                to_ask.append(dependency)
            else:
                self._found[dependency] = FailedLookup(NOT_PUBLIC)
        for ecosystem, ask in _REGISTRIES.items():
            if own := [dependency for dependency in to_ask if dependency.ecosystem is ecosystem]:
                self._found |= ask(own)

    def judge(self, package: Package, policy: AuditRules) -> Sequence[PackageVerdict]:
        """Fail or warn of a yanked version, as the policy says."""
        if not (policy.yanked and isinstance(package, Dependency) and _can_be_yanked(package)):
            return []
        if private := private_verdict(package, policy):
            return [private]
        is_yanked = self._found.get(package)
        if is_yanked is None:
            return [NOT_LOOKED_UP]
        if isinstance(is_yanked, FailedLookup):
            return [PackageVerdict(Status.UNCHECKED, is_yanked.reason)]
        if is_yanked:
            return [PackageVerdict(Status(policy.yanked), "this version is yanked; move to another")]
        return [PackageVerdict(Status.PASS, "a version that is not yanked")]


def _can_be_yanked(dependency: Dependency) -> bool:
    is_from_a_registry = dependency.source.kind in (SourceKind.REGISTRY, SourceKind.UNSTATED)
    return is_from_a_registry and dependency.ecosystem in _REGISTRIES


def _indexes(dependencies: Sequence[Dependency], usual: Callable[[], str]) -> dict[Dependency, str]:
    """Return the index of each: the one in its lockfile, else the one that the user has set."""
    indexes = {dependency: dependency.source.url for dependency in dependencies}
    if "" in indexes.values():
        default = usual().rstrip("/")
        indexes = {dependency: index or default for dependency, index in indexes.items()}
    for index in set(indexes.values()):
        hide_path(index)
    return indexes


def _mark_in(page: dict[str, bool] | FailedLookup, version: str) -> bool | FailedLookup:
    if isinstance(page, FailedLookup):
        return page
    return page.get(version, _UNLISTED)


def _yanked_releases(dependencies: Sequence[Dependency]) -> YankedMarks:
    indexes = _indexes(dependencies, lambda: [PYPI.public_index, *user_indexes().defaults][-1])
    urls = {package: f"{index}/{quote(package.name, safe='')}/" for package, index in indexes.items()}
    pages = fetch_pages(urls.values(), _parse_simple_page, ACCEPT_SIMPLE_API)
    return {
        package: _mark_in(pages[url], canonicalize_version(package.version)) for package, url in urls.items()
    }


def _parse_simple_page(reply: http.Reply) -> dict[str, bool]:
    """A release is yanked when all of its files are."""
    try:
        files = listed_files(reply)
    except IncompleteError as error:
        raise MalformedError("the reply is not a project's page") from error
    releases: dict[str, bool] = {}
    for file in files:
        if file.release:
            version = canonicalize_version(file.release[1])
            releases[version] = releases.get(version, True) and file.is_yanked
    return releases


def _yanked_crates(dependencies: Sequence[Dependency]) -> YankedMarks:
    urls = {
        crate: f"{index.removeprefix(_SPARSE)}/{_path_in_index(crate.name)}"
        for crate, index in _indexes(dependencies, _users_cargo_index).items()
        if index.startswith(_SPARSE)
    }
    pages = fetch_pages(urls.values(), _parse_sparse_page)
    marks = {crate: _mark_in(pages[url], crate.version) for crate, url in urls.items()}
    return {crate: marks.get(crate, _GIT_INDEX) for crate in dependencies}


def _users_cargo_index() -> str:
    """Return the mirror that the user's own config puts in the public registry's place, or else that."""
    path = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo") / "config.toml"
    if not path.is_file():
        return CARGO.public_index
    config = parse_toml(read_bytes(path, MIB), str(path))
    with reading(str(path)):
        name = text(table(config, "source", "crates-io"), "replace-with")
        source, registry = table(config, "source", name), table(config, "registries", name)
        return text(source, "registry") or text(registry, "index") or CARGO.public_index


def _path_in_index(crate: str) -> str:
    name = quote(crate.lower(), safe="")
    if len(name) < 3:
        return f"{len(name)}/{name}"
    if len(name) == 3:
        return f"3/{name[0]}/{name}"
    return f"{name[:2]}/{name[2:4]}/{name}"


def _parse_sparse_page(reply: http.Reply) -> dict[str, bool]:
    try:
        entries = [as_table(parse_json(line, reply.url)) for line in reply.body.splitlines() if line.strip()]
    except InputError as error:
        raise MalformedError(str(error)) from error
    return {required_text(entry, "vers"): entry.get("yanked") is True for entry in entries}


_REGISTRIES = {PYPI: _yanked_releases, CARGO: _yanked_crates}
