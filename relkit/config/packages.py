"""[packages.deb], [packages.rpm], [packages.npm], [packages.pypi] and [packages.image]"""

import re
import sys
from collections.abc import Iterable, Sequence
from typing import Annotated, ClassVar, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from relkit.config import package_platforms
from relkit.config.build import Template
from relkit.config.channels import LATEST, Channels
from relkit.config.project import Project
from relkit.config.section import FolderUrl, Section
from relkit.model.placeholders import RELEASE_PLACEHOLDERS, TARGET_PLACEHOLDERS, require_known
from relkit.model.targets import Target, known_target

_DEB_NAME = r"[a-z0-9][a-z0-9+.-]+"
_DEB_RELATION = rf"{_DEB_NAME}(:[a-z0-9-]+)?( ?\((<<|<=|=|>=|>>) ?[0-9][A-Za-z0-9.+:~-]*\))?"
_RPM_NAME = r"[A-Za-z0-9_][A-Za-z0-9._+-]*"
_RPM_RELATION = r"[A-Za-z0-9_/][A-Za-z0-9._+/():@-]*( (<|<=|=|>=|>) [A-Za-z0-9][A-Za-z0-9._+:~^-]*)?"
# Such as (curl or wget), which rpm parses itself.
_RPM_BOOLEAN = r"\([A-Za-z0-9._+/():@~^<=> -]+\)"

_LONGEST_NPM_NAME = 214
_NPM_RESERVED = """
assert async_hooks buffer child_process cluster console constants crypto dgram diagnostics_channel dns
domain events favicon.ico fs http http2 https inspector module net node_modules os path perf_hooks
process punycode querystring readline repl stream string_decoder sys timers tls trace_events tty url util
v8 vm wasi worker_threads zlib
"""

_REGISTRY = r"(localhost|[a-z0-9-]+(\.[a-z0-9-]+)+)(:[0-9]+)?"
_IMAGE_PATH_PART = r"[a-z0-9]+((\.|__?|-+)[a-z0-9]+)*"
_IMAGE_PATH = rf"{_IMAGE_PATH_PART}(/{_IMAGE_PATH_PART})*"
_LONGEST_IMAGE_NAME = 255


def _file_name(text: str) -> str:
    return require_known(text, (*RELEASE_PLACEHOLDERS, *TARGET_PLACEHOLDERS, "package", "packagearch"))


def _installed_path(path: str) -> str:
    parts = path.removesuffix("/").split("/")
    if parts[0] or len(parts) < 2 or not {"", ".", ".."}.isdisjoint(parts[1:]):
        raise ValueError("should be an absolute path with no . or .. in it, such as /etc/hello/config.toml")
    if not path.isprintable() or path != path.strip():
        raise ValueError("cannot hold a control character, or end in a space")
    return path


def _means(spelling: str, target: Target) -> bool:
    """Tell whether a name in the config stands for a target, whose own name may leave out its variant."""
    meant = known_target(spelling)
    if meant is None:
        return spelling == target.name
    return target.name == spelling or meant.named_by_variant().name == target.named_by_variant().name


def _require_among(spellings: Iterable[str], targets: Sequence[Target]) -> None:
    for spelling in spellings:
        if not any(_means(spelling, target) for target in targets):
            choices = ", ".join(target.name for target in targets) or "none"
            raise ValueError(f"{spelling} is not among the targets that fit: {choices}")


def _store_url(url: str) -> str:
    if "{" in url:
        raise ValueError("cannot hold a placeholder")
    return url


StoreUrl = Annotated[FolderUrl, AfterValidator(_store_url)]
FileNameTemplate = Annotated[str, AfterValidator(_file_name)]
Source = Annotated[Template, Field(min_length=1)]


class FurtherFile(Section):
    """A file or folder of the project that a deb or an rpm installs."""

    source: Source = Field(alias="from", description="A file, folder or glob.")
    to: Annotated[Template, AfterValidator(_installed_path)] = Field(
        description="Its absolute path. For a folder, a glob or with a final slash: the folder to put it in."
    )
    config: bool | None = Field(
        default=None, description="Keep the user's changes on an upgrade. Default: true below /etc."
    )
    mode: Annotated[str, Field(pattern="^0?[0-7]{3}$")] | None = Field(
        default=None, description='Such as "600". Default: 755 for an executable, else 644.'
    )


class InstallScripts(Section):
    """Scripts that the package manager runs as root, with its own arguments."""

    preinstall: Source | None = Field(default=None, description="Runs before an install or an upgrade.")
    postinstall: Source | None = Field(default=None, description="Runs after an install or an upgrade.")
    preremove: Source | None = Field(default=None, description="Runs before a removal or an upgrade.")
    postremove: Source | None = Field(default=None, description="Runs after a removal or an upgrade.")

    @property
    def by_moment(self) -> dict[str, str]:
        """The scripts that are set, by their keys."""
        return self.model_dump(exclude_none=True)


class PackageFormat(Section):
    """What every table below [packages] has."""

    targets: tuple[str, ...] | None = Field(
        default=None, description="The targets to package. Default: all that the format has a name for."
    )

    def has_platform(self, target: Target) -> bool:
        """Tell whether the format has a name for a target."""
        raise NotImplementedError

    def takes(self, target: Target) -> bool:
        """Tell whether a target is packaged in this format."""
        if self.targets is not None and not any(_means(spelling, target) for spelling in self.targets):
            return False
        return self.has_platform(target)

    def check(self, project: Project, targets: Sequence[Target]) -> None:
        """Raise a ValueError unless the format can package this project, which has programs for `targets`."""
        _require_among(self.targets or (), list(filter(self.has_platform, targets)))
        if not any(map(self.takes, targets)):
            raise ValueError("no target with binaries fits this format; add one, or remove the table")


class SystemPackage(PackageFormat):
    """What deb and rpm have in common."""

    name_pattern: ClassVar[str]
    relation_pattern: ClassVar[str]
    relation_example: ClassVar[str]

    name: str | None = Field(default=None, description="The package's name. Default: the project's.")
    file_name: FileNameTemplate | None = Field(
        default=None, description="The file's name. It may also hold {package} and {packagearch}."
    )
    file_names: dict[str, FileNameTemplate] = Field(default={}, description="Overrides file-name by target.")
    depends: tuple[str, ...] = Field(default=(), description="What it needs, besides the C library.")
    recommends: tuple[str, ...] = Field(default=(), description="What is usually installed with it.")
    conflicts: tuple[str, ...] = Field(default=(), description="What cannot be installed with it.")
    provides: tuple[str, ...] = Field(default=(), description="Other names that it answers to.")
    replaces: tuple[str, ...] = Field(default=(), description="Packages whose place it takes.")
    contents: tuple[FurtherFile, ...] = Field(default=(), description="Further files, such as service units.")
    scripts: InstallScripts = Field(default_factory=InstallScripts)

    @field_validator("depends", "recommends", "conflicts", "provides", "replaces")
    @classmethod
    def _are_relations(cls, relations: tuple[str, ...]) -> tuple[str, ...]:
        for relation in relations:
            if not re.fullmatch(cls.relation_pattern, relation):
                raise ValueError(f"{relation!r} should be one package, such as {cls.relation_example!r}")
        return relations

    def package_name(self, project: Project) -> str:
        """Return the name that the package manager knows the project by."""
        return self.name or project.name

    def file_name_for(self, target: Target) -> str | None:
        """Return the template of a target's file name, if the config has one."""
        own = (name for spelling, name in self.file_names.items() if _means(spelling, target))
        return next(own, self.file_name)

    def check(self, project: Project, targets: Sequence[Target]) -> None:
        """Refuse also a name that the package manager would."""
        super().check(project, targets)
        _require_among(self.file_names, list(filter(self.takes, targets)))
        name = self.package_name(project)
        if not re.fullmatch(self.name_pattern, name):
            raise ValueError(f"{name!r} cannot name a package; set a name that fits {self.name_pattern}")


class DebSettings(SystemPackage):
    name_pattern = _DEB_NAME
    relation_pattern = rf"{_DEB_RELATION}( ?\| ?{_DEB_RELATION})*"
    relation_example = "git (>= 1:2.30)"

    @field_validator("conflicts", "provides", "replaces")
    @classmethod
    def _have_no_alternatives(cls, relations: tuple[str, ...]) -> tuple[str, ...]:
        if any("|" in relation for relation in relations):
            raise ValueError("dpkg takes alternatives with | only in depends and recommends")
        return relations

    def has_platform(self, target: Target) -> bool:
        return package_platforms.deb_architecture(target) is not None

    def package_name(self, project: Project) -> str:
        return self.name or project.name.lower().replace("_", "-")


class RpmSettings(SystemPackage):
    name_pattern = _RPM_NAME
    relation_pattern = f"{_RPM_RELATION}|{_RPM_BOOLEAN}"
    relation_example = "git >= 2.30"

    @field_validator("provides", "replaces")
    @classmethod
    def _are_not_boolean(cls, relations: tuple[str, ...]) -> tuple[str, ...]:
        if any(relation.startswith("(") for relation in relations):
            raise ValueError("rpm takes a boolean expression only in depends, recommends and conflicts")
        return relations

    def has_platform(self, target: Target) -> bool:
        return package_platforms.rpm_architecture(target) is not None


class NpmPackageSettings(PackageFormat):
    name: str = Field(description="The main package's name. Each platform's is this with -TARGET after it.")
    registry: StoreUrl | None = Field(default=None, description="The registry's address. Default: npm's.")

    @field_validator("name")
    @classmethod
    def _fits_npm(cls, name: str) -> str:
        if not re.fullmatch(r"(@[a-z0-9][a-z0-9._-]*/)?[a-z0-9][a-z0-9._-]*", name):
            raise ValueError("npm needs NAME or @SCOPE/NAME, in lower-case letters, digits and . _ -")
        if name in _NPM_RESERVED.split():
            raise ValueError(f"npm keeps {name} for Node itself; use a scope, as in @acme/{name}")
        return name

    def has_platform(self, target: Target) -> bool:
        return package_platforms.npm_platform(target) is not None

    def platform_package(self, target: Target) -> str:
        """Return the name of the package that holds a target's programs."""
        return f"{self.name}-{target.name.lower()}"

    def check(self, project: Project, targets: Sequence[Target]) -> None:
        """Refuse also a platform's package whose name npm would."""
        super().check(project, targets)
        for target in filter(self.takes, targets):
            name = self._fits_npm(self.platform_package(target))
            if len(name) > _LONGEST_NPM_NAME:
                raise ValueError(f"{name} is longer than npm's limit of {_LONGEST_NPM_NAME} characters")


class PypiSettings(PackageFormat):
    name: str = Field(description="The project's name on PyPI.")
    repository: StoreUrl | None = Field(default=None, description="Where to upload. Default: PyPI.")
    index: StoreUrl | None = Field(default=None, description="That repository's simple index.")
    user: Annotated[str, Field(pattern=r"^[^:\s]+$")] = Field(
        default="__token__", description="The user whose password RELKIT_PYPI_TOKEN is."
    )
    prereleases: tuple[str, ...] = Field(default=(), description="The channels whose prereleases go to PyPI.")

    @field_validator("name")
    @classmethod
    def _fits_pypi(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9._-]{0,98}[A-Za-z0-9])?", name):
            raise ValueError("PyPI needs letters and digits, with . _ or - only between them, 100 at most")
        if _as_module(name) in map(_as_module, sys.stdlib_module_names):
            raise ValueError(f"PyPI refuses the name of a module of Python's own; try {name}-bin")
        return name

    @model_validator(mode="after")
    def _reads_where_it_uploads(self) -> Self:
        if (self.repository is None) != (self.index is None):
            raise ValueError("set both repository, where uploads go, and index, where they are read back")
        return self

    @property
    def normalized_name(self) -> str:
        """The name as a wheel's file and its folders spell it."""
        return _as_module(self.name)

    def has_platform(self, target: Target) -> bool:
        return package_platforms.wheel_architecture(target) is not None


def _as_module(name: str) -> str:
    return re.sub(r"[-_.]+", "_", name).strip("_").lower()


class ImageSettings(PackageFormat):
    name: str = Field(description="The image's registry and repository, such as ghcr.io/acme/hello.")
    base: str | None = Field(default=None, description="The image to build on, as NAME@sha256:HEX.")
    user: Annotated[str, Field(pattern=r"^[A-Za-z0-9_][A-Za-z0-9._-]*(:[A-Za-z0-9._-]+)?$")] | None = Field(
        default=None, description="USER[:GROUP] to run as. Default: the base's, or with no base 65532:65532."
    )
    entrypoint: Annotated[tuple[Template, ...], Field(min_length=1)] | None = Field(
        default=None, description="The command that a container runs. Default: the first program."
    )

    @field_validator("name")
    @classmethod
    def _fits_a_registry(cls, name: str) -> str:
        if not re.fullmatch(f"{_REGISTRY}/{_IMAGE_PATH}", name) or len(name) > _LONGEST_IMAGE_NAME:
            raise ValueError(
                "should be a registry and a repository in lower case and with no tag, such as "
                f"ghcr.io/acme/hello or docker.io/acme/hello, of {_LONGEST_IMAGE_NAME} characters at most"
            )
        return name

    @field_validator("base")
    @classmethod
    def _is_pinned(cls, base: str) -> str:
        tag = r"(:[A-Za-z0-9_][A-Za-z0-9._-]{0,127})?"
        if not re.fullmatch(f"({_REGISTRY}/)?{_IMAGE_PATH}{tag}@sha256:[0-9a-f]{{64}}", base):
            raise ValueError("should be pinned by digest, as debian:13-slim@sha256:HEX is, since a tag moves")
        return base

    def has_platform(self, target: Target) -> bool:
        return package_platforms.image_architecture(target) is not None

    def check(self, project: Project, targets: Sequence[Target]) -> None:
        """Refuse also a user that the image would not know."""
        super().check(project, targets)
        if self.base is None and self.user is not None:
            for name in self.user.split(":"):
                if not name.isdigit() and name not in ("root", "nonroot"):
                    raise ValueError(f"with no base there is no user or group {name}; give its number")


class Packages(Section):
    """The formats that a release is packaged in, besides its archives."""

    deb: DebSettings | None = None
    rpm: RpmSettings | None = None
    npm: NpmPackageSettings | None = None
    pypi: PypiSettings | None = None
    image: ImageSettings | None = None

    @property
    def formats(self) -> dict[str, PackageFormat]:
        """The tables that are set, by name."""
        return {key: table for key, table in self if table is not None}

    def check(self, project: Project, targets: Sequence[Target]) -> None:
        """Raise a ValueError unless each format can package a project that has programs for `targets`."""
        for key, table in self.formats.items():
            try:
                table.check(project, targets)
            except ValueError as error:
                raise ValueError(f"[packages.{key}]: {error}") from error

    def check_channels(self, channels: Channels | None) -> None:
        """Raise a ValueError unless the stores can follow these channels."""
        names = [*channels.names, *channels.aliases] if channels else []
        for name in names:
            if self.npm and re.fullmatch(r"v?(x|[0-9]+)", name):
                raise ValueError(
                    f"[packages.npm]: npm reads {name} as a range of versions; rename the channel"
                )
        if self.pypi is None:
            return
        choices = [name for name in names if channels and channels.resolve(name) != LATEST]
        for name in self.pypi.prereleases:
            if name not in choices:
                raise ValueError(
                    f"[packages.pypi]: prereleases names {name!r}, but the channels that take prereleases "
                    f"are: {', '.join(choices) or 'none, until [channels] lists some'}"
                )

    def sources(self, target: Target) -> tuple[str, ...]:
        """List the paths and globs that a target's pack must hold for its deb and its rpm."""
        sources: list[str] = []
        for table in (self.deb, self.rpm):
            if table and table.takes(target):
                sources += [file.source for file in table.contents]
                sources += table.scripts.by_moment.values()
        return tuple(dict.fromkeys(sources))
