"""[codesign]"""

from typing import Annotated

from pydantic import Field, field_validator

from relkit.config.ci import Environment, Step
from relkit.config.section import Section
from relkit.model.placeholders import (
    RELEASE_PLACEHOLDERS,
    TARGET_PLACEHOLDERS,
    placeholders_in,
    require_known,
)

SecretName = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_]*$")]

_PLACEHOLDERS = RELEASE_PLACEHOLDERS + TARGET_PLACEHOLDERS


class CodeSigner(Section):
    """How the programs and libraries of one system are signed."""

    command: tuple[str, ...] = Field(
        min_length=1, description="Signs {file} in place, or writes the signed copy to {signed}."
    )
    after: tuple[str, ...] = Field(
        default=(), description="Runs once on {folder}, which holds a target's signed files: to notarise."
    )
    secrets: tuple[SecretName, ...] = Field(
        default=(), description="The variables that these commands get, and no other program does."
    )
    timeout: float = Field(default=1800, gt=0, le=86400, description="Seconds that each command may take.")
    runner: str | tuple[str, ...] | None = Field(default=None, description="The CI runner that signs.")
    setup: tuple[Step, ...] = Field(default=(), description="CI steps to run before signing.")
    environment: Environment | None = Field(
        default=None, description="The CI environment that holds the secrets."
    )

    @field_validator("command")
    @classmethod
    def _names_the_file(cls, command: tuple[str, ...]) -> tuple[str, ...]:
        for word in command:
            require_known(word, ("file", "signed", *_PLACEHOLDERS))
        if not any("file" in placeholders_in(word) for word in command):
            raise ValueError("should hold {file}, which stands for the file to sign")
        return command

    @field_validator("after")
    @classmethod
    def _has_known_placeholders(cls, command: tuple[str, ...]) -> tuple[str, ...]:
        for word in command:
            require_known(word, ("folder", *_PLACEHOLDERS))
        return command

    @field_validator("secrets")
    @classmethod
    def _are_not_relkits_own(cls, secrets: tuple[str, ...]) -> tuple[str, ...]:
        for name in secrets:
            if name.upper().startswith("RELKIT_"):
                raise ValueError(f"{name} is relkit's own, and no signing command gets it")
        return secrets


class CodeSigning(Section):
    """The signers, by system."""

    windows: CodeSigner | None = Field(default=None, description="Signs with Authenticode.")
    macos: CodeSigner | None = Field(default=None, description="Signs with an Apple Developer ID.")

    def for_os(self, os: str) -> CodeSigner | None:
        """Return the signer for a target's system, if there is one."""
        return {"windows": self.windows, "macos": self.macos}.get(os)

    @property
    def secrets(self) -> tuple[str, ...]:
        """The variables of every signer."""
        return tuple(name for signer in (self.windows, self.macos) if signer for name in signer.secrets)
