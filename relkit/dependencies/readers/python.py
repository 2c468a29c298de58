"""What Python's formats share: the indexes that a repository sets, requirements, and a package's files."""

import configparser
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import unquote

from relkit.dependencies.addresses import PUBLIC_REGISTRY, PackageSource, SourceKind, bare_url
from relkit.dependencies.dependency import Dependency, Package, Skipped, Wanted
from relkit.dependencies.ecosystems import PYPI, version_key
from relkit.dependencies.readers import folders_upwards, read_once, read_toml
from relkit.dependencies.shape import MalformedError, Table, as_table, one_or_many, table, tables, text, texts
from relkit.dependencies.version_ranges import LONGEST_RANGE, admits
from relkit.git.tree import Tree
from relkit.system.errors import IncompleteError, InputError
from relkit.system.files import label
from relkit.system.parsing import decode_text

if TYPE_CHECKING:
    from packaging.requirements import Requirement

MOST_INDEXES = 100

_PIP_CONFIGS = ("pip.conf", "pip.ini", ".pip/pip.conf")
_OPERAND = r"""(?:[\w.]+|"[^"]*"|'[^']*')"""
_COMPARISON = re.compile(rf"({_OPERAND}) (?:[<>=!~]+|not in|in) ({_OPERAND})")
_PYTHON_VARIABLES = {"python_version", "python_full_version"}
_PYTHONS = [f"3.{minor}.{patch}" for minor in range(30, -1, -1) for patch in (0, 99)]
_ARCHIVE_SUFFIX = re.compile(r"\.(?:tar(?:\.\w+)?|t[gbx]z|zip)$")


class PythonIndexes:
    """The indexes that the repository's settings for pip, uv, Poetry, PDM and Rye name."""

    def __init__(self) -> None:
        self.defaults: list[str] = []
        """Those that take the public index's place."""
        self.extras: list[str] = []
        """Those in which any package is looked for too."""
        self.by_name: dict[str, str] = {}
        self.of_package: dict[str, str] = {}
        """The name of the index that a package is tied to."""

    def source_of(self, package: str | None = None) -> PackageSource:
        """Return where an installer that follows these settings looks for a package."""
        if url := self.by_name.get(self.of_package.get(package or "", "")):
            return PackageSource.registry(PYPI, url)
        return PackageSource.registry(PYPI, *(self.defaults or [""]), *self.extras)

    def real_source(self, locked: PackageSource) -> PackageSource:
        """Return the locked source or, if that is the public index and the settings drop it, theirs."""
        if locked != PUBLIC_REGISTRY or not self.defaults:
            return locked
        if "" in PackageSource.registry(PYPI, *self.defaults, *self.extras, *self.by_name.values()).urls:
            return locked
        return PackageSource.registry(PYPI, *self.defaults)

    def add_uv(self, settings: Table) -> None:
        """Add what a uv.toml or [tool.uv] says."""
        for scope in (settings, table(settings, "pip")):
            self.defaults += filter(None, [text(scope, "index-url")])
            self.extras += texts(scope, "extra-index-url") + texts(scope, "find-links")
        for index in tables(settings, "index"):
            self._add(index, is_default=bool(index.get("default")), is_explicit=bool(index.get("explicit")))
        for package, sources in table(settings, "sources").items():
            for source in one_or_many(sources):
                if name := text(as_table(source, "each of 'sources'"), "index"):
                    self.of_package.setdefault(PYPI.canonical(package), name)

    def add_poetry(self, poetry: Table) -> None:
        """Add Poetry's sources. A primary one turns the public index off."""
        for source in tables(poetry, "source"):
            priority = text(source, "priority") or "primary"
            is_default = priority in ("primary", "default") and not source.get("secondary")
            self._add(source, is_default=is_default, is_explicit=priority == "explicit")

    def add_pyproject(self, document: Table) -> None:
        """Add what any tool's table in a pyproject.toml says."""
        tool = table(document, "tool")
        self.add_uv(table(tool, "uv"))
        self.add_poetry(table(tool, "poetry"))
        for source in (*tables(table(tool, "pdm"), "source"), *tables(table(tool, "rye"), "sources")):
            self._add(source, is_default=text(source, "name") in ("pypi", "default"), is_explicit=False)

    def add_pip_config(self, data: bytes, source: str) -> None:
        """Add what a pip.conf says, under any of its sections."""
        for key, urls in pip_settings(data, source):
            if key == "index-url":
                self.defaults += urls
            elif key in ("extra-index-url", "find-links"):
                self.extras += urls

    def require_within_limit(self) -> "PythonIndexes":
        """Return these settings, or refuse them: each index is copied into each package."""
        if len(self.defaults) + len(self.extras) + len(self.by_name) > MOST_INDEXES:
            raise MalformedError(f"there are more than the limit of {MOST_INDEXES} indexes")
        return self

    def _add(self, index: Table, *, is_default: bool, is_explicit: bool) -> None:
        url = text(index, "url")
        if name := text(index, "name"):
            self.by_name.setdefault(name, url)
        if is_explicit:
            return
        if is_default:
            self.defaults.append(url)
        else:
            self.extras.append(url)


@read_once
def repository_indexes(folder: Path, tree: Tree) -> PythonIndexes:
    """Gather the indexes that are set in a folder, or above it in the repository."""
    indexes = PythonIndexes()
    for parent in folders_upwards(folder):
        if tree.is_file(parent / "uv.toml"):
            indexes.add_uv(read_toml(parent / "uv.toml", tree))
        if tree.is_file(parent / "pyproject.toml"):
            # A pyproject.toml that is no TOML sets nothing, and has a result of its own.
            with suppress(InputError):
                indexes.add_pyproject(read_toml(parent / "pyproject.toml", tree))
        for path in filter(tree.is_file, (parent / name for name in _PIP_CONFIGS)):
            indexes.add_pip_config(tree.read(path), label(path))
    return indexes.require_within_limit()


def pip_settings(data: bytes, source: str) -> list[tuple[str, list[str]]]:
    """List the keys of a pip.conf, each with the words of its value."""
    parser = configparser.RawConfigParser(strict=False, default_section="")
    try:
        parser.read_string(decode_text(data, source))
    except configparser.Error as error:
        # The parser's message quotes the line, which may hold a token.
        raise InputError(f"{source} is not a config file that pip can read") from error
    return [
        (key.replace("_", "-").removeprefix("--"), value.split())
        for section in parser.sections()
        for key, value in parser.items(section)
    ]


def unpinned(
    requirement: "Requirement",
    file: str,
    line: int | None = None,
    *,
    development: bool,
    index: PackageSource,
    pythons: str = "",
) -> Skipped:
    """Describe a requirement that names no one version. `pythons` is the range that the project supports."""
    name = PYPI.canonical(requirement.name)
    if requirement.url:
        skipped = linked(requirement.url, name, file, line, development=development)
    else:
        reason = "no lockfile fixes its version and what it needs"
        wanted = Wanted(str(requirement.specifier), PUBLIC_REGISTRY)
        skipped = Skipped(reason, file, line, PYPI, name, index, development, str(requirement), wanted)
    if requirement.marker and not can_apply(str(requirement.marker), pythons):
        return replace(skipped, wanted=Wanted(may_be_absent=True))
    return replace(skipped, wanted=replace(skipped.wanted, extras=tuple(sorted(requirement.extras))))


def linked(url: str, name: str | None, file: str, line: int | None, *, development: bool) -> Skipped:
    """Describe a requirement that is a repository, an archive or a folder."""
    source = linked_source(url)
    reason = f"only building it from its {source.kind} would tell its version and what it needs"
    return Skipped(reason, file, line, PYPI, name, source, development, wanted=Wanted(source=source))


def linked_source(url: str) -> PackageSource:
    """Return the source that a requirement's address names."""
    if not url.startswith(("git+", "git:", "hg+", "svn+", "bzr+")):
        return PackageSource.file(url)
    scheme, _, rest = url.partition("#")[0].partition("://")
    host, _, path = rest.partition("/")
    # A slash in a password would put the rest of the login where the path is.
    if re.search(r":(?!\d+$)", host.rpartition("@")[2]) and "@" in path and "@" not in host:
        host, _, path = path.partition("@")[2].partition("/")
    path, _, revision = path.partition("@")
    return PackageSource.repository(f"{scheme}://{host}/{path}", locked=revision, requested=revision)


@cache
def can_apply(marker: str, pythons: str) -> bool:
    """Tell whether a marker can be true on some platform, for a Python in the range."""
    from packaging.markers import Marker

    if "python_" not in marker or len(marker) > LONGEST_RANGE:
        return True
    try:
        # Markers have no `not`, so taking all other comparisons as true can only widen one.
        widened = Marker(_COMPARISON.sub(_true_unless_about_python, str(Marker(marker))))
        return any(
            widened.evaluate({"python_full_version": python, "python_version": python.rpartition(".")[0]})
            for python in supported_pythons(pythons, marker)
        )
    except (ValueError, KeyError):
        return True


def supported_pythons(pythons: str, condition: str) -> list[str]:
    """List versions of Python in the range, with some on both sides of each bound in it or the condition."""
    candidates = list(_PYTHONS)
    for major, minor, patch in re.findall(r"(\d)\.(\d{1,2})\.(\d{1,2})", f"{pythons} {condition}")[:20]:
        candidates += [f"{major}.{minor}.{max(0, int(patch) + step)}" for step in (-1, 0, 1)]
    if pythons:
        candidates.append("2.7.18")
    return [python for python in candidates if _is_supported(pythons, python)] or candidates


def with_files(package: Dependency, locations: Iterable[str]) -> Package:
    """Judge a locked package by the addresses of its files, since those are what an installer fetches."""
    folders, names = set(), set()
    for location in filter(None, locations):
        folder, _, name = location.partition("#")[0].partition("?")[0].rpartition("/")
        names.add(name)
        if "://" in folder:
            folders.add(folder)

    if not all(_is_file_of(package, name) for name in names):
        reason = f"the lockfile says {package.version}, but names a file of another package or version"
        return Skipped(
            reason, package.file, package.line, PYPI, package.name, package.source, package.development
        )
    if not folders or package.source.kind not in (SourceKind.REGISTRY, SourceKind.UNSTATED):
        return package
    return replace(package, source=_source_of_files(package.source, folders))


def _source_of_files(index: PackageSource, folders: set[str]) -> PackageSource:
    public = _public_file_storage()
    others = {folder for folder in folders if not folder.startswith(public)}
    if index.kind is SourceKind.UNSTATED and not others:
        return PUBLIC_REGISTRY
    # An index keeps its files beside its pages, as in /simple and /packages.
    home = index.url.removesuffix("/simple").removesuffix("/+simple") + "/"
    outside = {
        folder
        for folder in map(bare_url, others)
        if not (index.url and f"{folder}/".startswith(home)) or ".." in unquote(folder)
    }
    if index.kind is SourceKind.UNSTATED:
        first, *rest = sorted(outside)
        return PackageSource(SourceKind.URL, first, file_urls=tuple(rest))
    return replace(index, file_urls=tuple(sorted(outside)))


@cache
def _public_file_storage() -> str:
    """No library has this host in its public API. If pip moves it, the run stops and says so."""
    try:
        from pip._internal.models.index import PyPI
    except ImportError as error:
        raise IncompleteError(
            "this version of pip does not tell where PyPI keeps files; upgrade relkit"
        ) from error
    return f"https://{PyPI.file_storage_domain}/"


def _is_file_of(package: Dependency, file_name: str) -> bool:
    """Compare a wheel's or an archive's name with the package. Any other name says nothing."""
    if package.source.kind not in (SourceKind.REGISTRY, SourceKind.UNSTATED) and not file_name.endswith(
        ".whl"
    ):
        return True
    file_name = unquote(file_name)
    if file_name.endswith(".whl"):
        name, _, rest = file_name.partition("-")
        version = rest.partition("-")[0].replace("_", "-")
    elif suffix := _ARCHIVE_SUFFIX.search(file_name):
        name, version = file_name[: len(package.name)], file_name[len(package.name) + 1 : suffix.start()]
    else:
        return True
    if PYPI.canonical(name) != package.name:
        return False
    if version == package.version:
        return True
    key = version_key(PYPI, version)
    return key is not None and key == version_key(PYPI, package.version)


@cache
def _is_supported(pythons: str, python: str) -> bool:
    return admits(PYPI, pythons, python)


def _true_unless_about_python(comparison: re.Match[str]) -> str:
    if _PYTHON_VARIABLES.isdisjoint(comparison.groups()):
        return 'python_version >= "0"'
    return comparison[0]
