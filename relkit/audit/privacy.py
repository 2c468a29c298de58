"""Which packages may be named to a service: those that are known to be in a public registry."""

import os
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path

from relkit.config.audit_rules import UNSTATED_REGISTRY, AuditRules
from relkit.dependencies.addresses import PackageSource, SourceKind, bare_url, is_under, possible_tokens
from relkit.dependencies.dependency import Package, matches
from relkit.dependencies.ecosystems import GO, NPM, NUGET, PYPI
from relkit.dependencies.readers.node_settings import NodeRegistries
from relkit.dependencies.readers.nuget import configured_source
from relkit.dependencies.readers.python import PythonIndexes, pip_settings
from relkit.git.tree import DiskTree
from relkit.services.package_indexes import pip_config_files
from relkit.system import secrets
from relkit.system.files import MIB, read_bytes

NOT_PUBLIC = (
    "it is not known to be in the public registry, so its name is not sent out; "
    "if it is, list its registry in sources.mirrors under [audit]"
)

_GO_VARIABLES = ("GOPRIVATE", "GONOPROXY", "GONOSUMDB")


class _UsersFiles(DiskTree):
    """The user's own settings, whose links may lead anywhere."""

    def is_file(self, path: Path | str) -> bool:
        return os.path.isfile(path)  # noqa: PTH113  (this never raises)

    def require_within_repository(self, path: Path) -> None:
        pass


class NamePrivacy:
    """Decides under all of a run's policies, so that a change cannot have a name sent out."""

    def __init__(self, policies: Sequence[AuditRules]) -> None:
        self._policies = policies
        self._is_public_source: dict[PackageSource, bool] = {}

    def is_private(self, package: Package) -> bool:
        """Tell whether a policy lists the package as `private`."""
        return any(matches(rule.package, package) for policy in self._policies for rule in policy.private)

    def is_public(self, package: Package) -> bool:
        """Tell whether each place that the package may come from is the public registry or a mirror."""
        if package.ecosystem is GO and self._is_private_module(package.name or ""):
            return False
        if package.ecosystem is PYPI and self._has_private_python_index:
            return False
        # Most of these lockfiles do not say which registry a package came from.
        if package.ecosystem is NPM and not all(
            map(self._is_public_npm, self._node.of_scope(package.name or ""))
        ):
            return False
        if package.ecosystem is NUGET and self._has_private_nuget_source:
            return False
        if package.source not in self._is_public_source:
            self._is_public_source[package.source] = self._serves_public_packages(package.source)
        return self._is_public_source[package.source]

    @staticmethod
    def has_own_registry(package: Package) -> bool:
        """Tell whether it comes from just one other registry, which knows its name already."""
        source = package.source
        return source.kind is SourceKind.REGISTRY and bool(source.url) and not source.extra_urls

    def _serves_public_packages(self, source: PackageSource) -> bool:
        if source.kind is SourceKind.UNSTATED:
            return all(UNSTATED_REGISTRY in policy.sources.mirrors for policy in self._policies)
        if source.kind is SourceKind.REGISTRY:
            return all(self._is_mirror(url) for url in source.urls if url)
        return self._is_mirror(source.url)

    def _is_mirror(self, url: str) -> bool:
        return all(is_under(url, policy.sources.mirrors) for policy in self._policies)

    @cached_property
    def _has_private_python_index(self) -> bool:
        """A further index in the user's settings is there for packages that the public one lacks."""
        return not self._serves_public_packages(PackageSource.registry(PYPI, "", *user_indexes().extras))

    def _is_public_npm(self, url: str) -> bool:
        return self._serves_public_packages(PackageSource.registry(NPM, url))

    @cached_property
    def _node(self) -> NodeRegistries:
        """The registries that the user's own settings name. One for a scope is there for private packages."""
        registries, home, files = NodeRegistries(), Path.home(), _UsersFiles()
        registries.add_npmrc(Path(os.environ.get("NPM_CONFIG_USERCONFIG") or home / ".npmrc"), files)
        registries.add_classic_yarnrc(home / ".yarnrc", files)
        registries.add_yarnrc(home / ".yarnrc.yml", files)
        registries.add_bunfig(home / ".bunfig.toml", files)
        return registries

    @cached_property
    def _has_private_nuget_source(self) -> bool:
        folder = Path(os.environ.get("APPDATA") or Path.home() / ".nuget")
        source = configured_source([folder / "NuGet" / "NuGet.Config"], _UsersFiles())
        return not all(self._is_mirror(url) for url in source.urls if "://" in url)

    def _is_private_module(self, module: str) -> bool:
        """Match as Go does: each pattern against as many of the path's first elements as it has."""
        elements = module.split("/")
        return module != "stdlib" and any(
            fnmatchcase("/".join(elements[: pattern.count("/") + 1]), pattern)
            for pattern in self._go_patterns
        )

    @cached_property
    def _go_patterns(self) -> list[str]:
        saved = _saved_go_settings()
        values = [os.environ.get(name) or saved.get(name, "") for name in _GO_VARIABLES]
        return [pattern.rstrip("/") for value in values for pattern in value.split(",") if pattern]


def user_indexes() -> PythonIndexes:
    """Return the indexes that this machine's settings give pip and uv. The last default is in force."""
    indexes = PythonIndexes()
    for path in filter(os.path.isfile, pip_config_files()):
        for key, urls in pip_settings(read_bytes(path, MIB), str(path)):
            if key == "index-url":
                indexes.defaults += urls
            elif key == "extra-index-url":
                indexes.extras += urls
    indexes.defaults += os.environ.get("PIP_INDEX_URL", "").split()
    for name in ("PIP_EXTRA_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_INDEX"):
        # uv takes NAME=ADDRESS too.
        indexes.extras += [re.sub(r"^[\w.-]+=", "", index) for index in os.environ.get(name, "").split()]
    return indexes


def hide_path(url: str) -> None:
    """Keep a registry's path out of all output, --verbose too, if it may hold a token."""
    if possible_tokens(url):
        secrets.remember("/" + bare_url(url).split("/", 3)[3])


def _saved_go_settings() -> dict[str, str]:
    """Read what `go env -w` has saved."""
    import platformdirs

    path = Path(
        os.environ.get("GOENV") or platformdirs.user_config_path("go", appauthor=False, roaming=True) / "env"
    )
    if not os.path.isfile(path):  # noqa: PTH113  (this never raises)
        return {}
    lines = read_bytes(path, MIB).decode(errors="replace").splitlines()
    return {name: value for name, _, value in (line.partition("=") for line in lines)}
