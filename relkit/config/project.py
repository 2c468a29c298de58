"""[project] and [release]"""

import re

from pydantic import Field, field_validator

from relkit.config.section import FolderUrl, Section
from relkit.model import names, spdx
from relkit.model.placeholders import fill
from relkit.model.repository import Repository
from relkit.model.version import Version


class Project(Section):
    name: str = Field(description="The name of the archives, the formula and the installers' variables.")
    description: str = Field(default="", description="One line on what the program does.")
    license: str | None = Field(default=None, description="An SPDX expression, such as MIT OR Apache-2.0.")
    repository: str = Field(description="The repository's web address.")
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

    @field_validator("repository")
    @classmethod
    def _web_address(cls, url: str) -> str:
        return Repository.parse(url).url

    @field_validator("tag")
    @classmethod
    def _holds_the_version(cls, tag: str) -> str:
        around = r"(?:[A-Za-z0-9._/@-]|\{name\})*"
        if not re.fullmatch(rf"(?![-./]){around}\{{version\}}{around}", tag) or ".." in tag or "//" in tag:
            raise ValueError("should hold {version} once, among letters, digits and . _ / @ -")
        return tag

    @property
    def home(self) -> Repository:
        return Repository.parse(self.repository)

    @property
    def tag_pattern(self) -> str:
        return fill(self.tag, {"name": self.name})

    @property
    def has_tag_prefix(self) -> bool:
        """Whether the repository's other tags may belong to other projects."""
        return self.tag not in ("v{version}", "{version}")

    def tag_for(self, version: Version) -> str:
        """Spell the tag of a version."""
        return fill(self.tag_pattern, {"version": str(version)})


class Hosting(Section):
    url: FolderUrl | None = Field(
        default=None, description="Where assets are served. Default: GitHub Releases."
    )
    mirrors: tuple[FolderUrl, ...] = Field(default=(), description="Addresses that installers try next.")
