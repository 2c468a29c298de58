"""[build] and [target.X]"""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, field_validator

from relkit.config.ci import Step
from relkit.config.section import Section
from relkit.model.manifest import PortableName
from relkit.model.placeholders import (
    MACHINE_PLACEHOLDERS,
    RELEASE_PLACEHOLDERS,
    TARGET_PLACEHOLDERS,
    require_known,
)


def _template(text: str) -> str:
    return require_known(text, RELEASE_PLACEHOLDERS + TARGET_PLACEHOLDERS)


def _command_template(text: str) -> str:
    return require_known(text, RELEASE_PLACEHOLDERS + TARGET_PLACEHOLDERS + MACHINE_PLACEHOLDERS)


Template = Annotated[str, AfterValidator(_template)]
CommandTemplate = Annotated[str, AfterValidator(_command_template)]
PathTemplate = Annotated[Template, Field(min_length=1)]
Format = Literal["tar.gz", "tar.xz", "zip", "binary"]
VariableName = Annotated[str, Field(pattern=r"^[^=]+$")]


class Shipped(Section):
    """A path, folder or glob, and where it goes. A plain text stands for `from` alone."""

    source: PathTemplate = Field(alias="from", description="A path, folder or glob.")
    to: PathTemplate | None = Field(
        default=None, description="Its path in the archive. For a glob, or with a final /, the folder."
    )


class Hook(Section):
    """A command that runs before or after the build script. A plain list stands for `command` alone."""

    command: tuple[CommandTemplate, ...] = Field(min_length=1, description="A program and its arguments.")
    env: dict[VariableName, CommandTemplate] = Field(
        default={}, description="Its variables. It gets none of build.env."
    )
    dir: CommandTemplate | None = Field(default=None, description="Where it runs, from relkit.toml.")


def _as_hook(entry: object) -> object:
    if isinstance(entry, list | tuple):
        return {"command": entry}
    return entry


def _as_table(entry: object) -> object:
    if isinstance(entry, str):
        return {"from": entry}
    return entry


def _as_list(formats: object) -> object:
    if isinstance(formats, str):
        return (formats,)
    return formats


Paths = tuple[Annotated[Shipped, BeforeValidator(_as_table, json_schema_input_type=str | Shipped)], ...]
Hooks = tuple[Annotated[Hook, BeforeValidator(_as_hook, json_schema_input_type=list[str] | Hook)], ...]
Formats = Annotated[
    tuple[Format, ...], BeforeValidator(_as_list, json_schema_input_type=Format | list[Format])
]


class Recipe(Section):
    """How to build and pack one target."""

    command: tuple[CommandTemplate, ...] = Field(
        default=(), description="The build script and its arguments. Leave out for prebuilt files."
    )
    env: dict[VariableName, CommandTemplate] = Field(
        default={}, description="Variables for the build script."
    )
    before: Hooks = Field(default=(), description="Commands to run before the build script, for each target.")
    after: Hooks = Field(default=(), description="Commands to run after it.")
    timeout: float = Field(
        default=3600, gt=0, le=86400, description="Seconds that the build script may take."
    )
    binaries: Paths = Field(default=(), description="The programs to install; they go to the archive's root.")
    data: Paths = Field(
        default=(), description="What the programs need at run time. It is installed beside them."
    )
    test: tuple[Template, ...] | None = Field(
        default=None, description="Arguments with which the first program, once installed, must exit 0."
    )
    include: Paths = Field(default=(), description="More files, folders and globs for the archive.")
    man: Paths = Field(default=(), description="Man pages, named as hello.1.")
    completions: Paths = Field(
        default=(),
        description="Completion scripts, named as hello.bash, _hello, hello.zsh, hello.fish, hello.ps1.",
    )
    archive: Template = Field(default="{name}-{target}", description="The archive's name, less its ending.")
    format: Formats = Field(
        default=(),
        description="One, or a list whose first is installed. Default: zip for Windows, else tar.gz.",
    )
    wrap: bool | Template = Field(
        default=False, description="A top folder in the archive: its name, or true for the archive's name."
    )
    names: dict[str, str] = Field(default={}, description="Other spellings for {os} and {arch}.")
    assets: Paths = Field(default=(), description="Files and globs that are shipped as they are.")

    @field_validator("format")
    @classmethod
    def _has_each_once(cls, formats: tuple[Format, ...]) -> tuple[Format, ...]:
        return tuple(dict.fromkeys(formats))


class Build(Recipe):
    """The targets, and the recipe that they share."""

    targets: tuple[str, ...] = Field(
        default=(), description="Platforms, as OS-ARCH[-musl], Rust triples or Go's os/arch."
    )


class TargetSettings(Recipe):
    """What one target does otherwise."""

    runner: str | tuple[str, ...] | None = Field(default=None, description="The CI runner for this target.")
    setup: tuple[Step, ...] = Field(default=(), description="CI steps to run before this target's build.")
    os: PortableName | None = Field(default=None, description="For a target that relkit does not know.")
    arch: PortableName | None = Field(default=None, description="For a target that relkit does not know.")
    triple: str | None = Field(default=None, description="The value of {triple}.")
    goos: str | None = Field(default=None, description="The value of {goos}.")
    goarch: str | None = Field(default=None, description="The value of {goarch}.")
