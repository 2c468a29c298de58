"""[pins]"""

from typing import Annotated

from pydantic import Field, StringConstraints, model_validator

from relkit.config.section import Reason, Section

Pattern = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


class PinException(Section):
    """A reference or file that may stay unpinned."""

    uses: Pattern | None = Field(
        default=None,
        description="An action, workflow or image, with or without its ref or tag. `*` matches any text.",
    )
    file: Pattern | None = Field(
        default=None, description="A file, from the top of the repository. `*` matches any text."
    )
    reason: Reason = Field(description="Why this is safe. Reports show it.")

    @model_validator(mode="after")
    def _names_something(self) -> "PinException":
        if not (self.uses or self.file):
            raise ValueError("needs `uses`, `file` or both")
        return self


class PinPolicy(Section):
    """Exceptions to the check of pins."""

    ignore: tuple[PinException, ...] = Field(default=(), description="What may stay unpinned, and why.")
