"""[project] and [release]"""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from relkit.config.section import FolderUrl, Section
from relkit.model import names, spdx
from relkit.model.placeholders import fill, require_known
from relkit.model.repository import Repository
from relkit.model.version import Version

LONGEST_INSTALL_NOTE = 2000

_CHECKSUM_PLACEHOLDERS = ("name", "version", "tag", "asset")


def _repository_address(url: str) -> str:
    return Repository.parse(url).url


def _file_name(pattern: str, placeholders: tuple[str, ...]) -> str:
    require_known(pattern, placeholders)
    if not names.is_portable(fill(pattern, dict.fromkeys(placeholders, "x"))):
        raise ValueError("should be a file's name, of letters, digits and . _ + @ -")
    return pattern


def _checksum_file_name(pattern: str) -> str:
    if pattern == "{asset}":
        raise ValueError("would replace each asset; add an ending, as in {asset}.sha256")
    return _file_name(pattern, _CHECKSUM_PLACEHOLDERS)


def _package_name(name: str) -> str:
    if not re.fullmatch(r"\w[\w.+@-]*(/\w[\w.+@-]*){0,2}", name, re.ASCII):
        raise ValueError(f"{name!r} is not a package's name, such as git, openssl@3 or acme/tap/tool")
    return name


RepositoryAddress = Annotated[str, AfterValidator(_repository_address)]
ChecksumFileName = Annotated[str, AfterValidator(_checksum_file_name)]
DependencyName = Annotated[str, AfterValidator(_package_name)]


class Project(Section):
    """What the project is called, where it lives, and how its versions are spelt."""

    name: str = Field(description="The name of the archives, the formula and the installers' variables.")
    description: str = Field(default="", description="One line on what the program does.")
    license: str | None = Field(default=None, description="An SPDX expression, such as MIT OR Apache-2.0.")
    maintainer: str | None = Field(default=None, description="Who makes the packages: Name <address>.")
    repository: RepositoryAddress = Field(description="The repository's web address.")
    former_repositories: tuple[RepositoryAddress, ...] = Field(
        default=(), description="Its earlier addresses, oldest first. Their releases stay trusted."
    )
    private: bool | None = Field(
        default=None,
        description="Whether the repository is private, so that installing takes the user's GitHub token. "
        "Default: what GitHub Actions says of it, and elsewhere false.",
    )
    homepage: FolderUrl | None = Field(default=None, description="The home page. Default: the repository.")
    tag: str = Field(default="v{version}", description="How release tags are spelt.")
    version_file: str | None = Field(
        default=None,
        description="Cargo.toml, pyproject.toml, package.json, or a file with the version alone.",
    )

    @field_validator("name")
    @classmethod
    def _fits_every_format(cls, name: str) -> str:
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9+]*([._-][A-Za-z0-9][A-Za-z0-9+]*)*", name) or len(name) > 64:
            raise ValueError(
                "Homebrew, Scoop and the installers need a letter first, then letters, digits and + "
                "with single . _ or - between them, 64 at most"
            )
        if names.scoop_name(name.lower()) in (names.MANIFEST, names.PROVENANCE):
            raise ValueError(f"its Scoop manifest would take the place of {names.scoop_name(name)}")
        return name

    @field_validator("license")
    @classmethod
    def _spdx(cls, expression: str) -> str:
        canonical = spdx.canonical(expression)
        if canonical is None:
            raise ValueError(
                f"{expression!r} is not an SPDX expression, such as MIT OR Apache-2.0, "
                "or LicenseRef-Proprietary for a licence of your own"
            )
        return canonical

    @field_validator("maintainer")
    @classmethod
    def _has_name_and_address(cls, maintainer: str) -> str:
        if not (
            maintainer.isprintable() and re.fullmatch(r"[^<>\s][^<>]* <[^<>@\s]+@[^<>@\s]+>", maintainer)
        ):
            raise ValueError("should be a name and an address, such as Acme <dev@acme.example>")
        return maintainer

    @field_validator("tag")
    @classmethod
    def _holds_the_version(cls, tag: str) -> str:
        around = r"(?:[A-Za-z0-9._/@-]|\{name\})*"
        if not re.fullmatch(rf"(?![-./]){around}\{{version\}}{around}", tag) or ".." in tag or "//" in tag:
            raise ValueError("should hold {version} once, among letters, digits and . _ / @ -")
        return tag

    @property
    def home(self) -> Repository:
        """The repository."""
        return Repository.parse(self.repository)

    @property
    def former_homes(self) -> tuple[Repository, ...]:
        """The repository under each of its earlier names."""
        return tuple(map(Repository.parse, self.former_repositories))

    @property
    def tag_pattern(self) -> str:
        """The spelling of a tag, with only `{version}` left to fill in."""
        return fill(self.tag, {"name": self.name})

    @property
    def has_tag_prefix(self) -> bool:
        """Whether the repository's other tags may belong to other projects."""
        return self.tag not in ("v{version}", "{version}")

    def tag_for(self, version: Version) -> str:
        """Spell the tag of a version."""
        return fill(self.tag_pattern, {"version": str(version)})


class FormulaDependency(Section):
    """A formula that Homebrew installs first. A plain name stands for one that every system needs."""

    name: DependencyName = Field(description="The formula, such as git or acme/tap/tool.")
    os: Literal["macos", "linux"] | None = Field(default=None, description="The only system that needs it.")


def _as_table(dependency: object) -> object:
    if isinstance(dependency, str):
        return {"name": dependency}
    return dependency


FormulaOrName = Annotated[
    FormulaDependency, BeforeValidator(_as_table, json_schema_input_type=str | FormulaDependency)
]


class Hosting(Section):
    """[release]: where a release is served, and what goes with its files."""

    url: FolderUrl | None = Field(
        default=None, description="Where assets are served. Default: GitHub Releases."
    )
    mirrors: tuple[FolderUrl, ...] = Field(default=(), description="Addresses that installers try next.")
    checksums: tuple[ChecksumFileName, ...] = Field(
        default=(), description="Further checksum files. A name with {asset} gives one for each asset."
    )
    notes: Literal["changelog", "github"] = Field(
        default="changelog", description="Whether the changelog or GitHub says what changed."
    )
    latest: bool | None = Field(
        default=None,
        description="Whether to move GitHub's latest release. Default: yes, but with a tag prefix, "
        "not while another project's release is the latest.",
    )
    installer_name: str | None = Field(
        default=None, description="A further name for the installers, less .sh and .ps1: {name}-installer."
    )
    install_note: str = Field(
        default="", description="Shown after an install, by the installers, Homebrew and Scoop."
    )
    homebrew_depends: tuple[FormulaOrName, ...] = Field(
        default=(), description="The formulae that the program needs at run time."
    )
    scoop_depends: tuple[DependencyName, ...] = Field(
        default=(), description="The Scoop apps that the program needs at run time."
    )

    @field_validator("installer_name")
    @classmethod
    def _is_a_file_name(cls, pattern: str) -> str:
        return _file_name(pattern, ("name",))

    @field_validator("install_note")
    @classmethod
    def _is_plain_text(cls, note: str) -> str:
        if len(note) > LONGEST_INSTALL_NOTE:
            raise ValueError(f"is longer than the limit of {LONGEST_INSTALL_NOTE} characters")
        if re.search(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", note):
            raise ValueError("is shown in a terminal, so it cannot hold a control character")
        return note.strip("\n").rstrip()
