"""[trust]"""

from typing import Annotated

from pydantic import AfterValidator, Field, model_validator

from relkit.config.section import FolderUrl, Section
from relkit.model.placeholders import require_known

Ref = Annotated[
    str,
    Field(pattern=r"^refs/[A-Za-z0-9._/@{}+-]+$"),
    AfterValidator(lambda ref: require_known(ref, ("name", "version", "tag"))),
]


class TrustSettings(Section):
    """Who may sign the project's releases."""

    workflow: str | None = Field(
        default=None,
        pattern=r"^\.github/workflows/[A-Za-z0-9._+-]+\.ya?ml$",
        description="Provenance is keyless, and signed by this workflow.",
    )
    ref: Ref | None = Field(
        default=None, description="The ref that the workflow runs on. Default: the tag, or ci.branch."
    )
    issuer: FolderUrl | None = Field(default=None, description="The OIDC issuer. Default: GitHub Actions.")
    keys: tuple[str, ...] = Field(default=(), description="Public key files; any one of them may sign.")
    public_log: bool = Field(
        default=False, description="Let a private repository's name be written to the public log."
    )

    @model_validator(mode="after")
    def _keyless_keys_need_a_workflow(self) -> "TrustSettings":
        if not self.workflow and (self.ref or self.issuer):
            raise ValueError("ref and issuer are checked only with keyless provenance; set workflow too")
        return self

    @property
    def is_set(self) -> bool:
        """Whether anyone is trusted."""
        return bool(self.workflow or self.keys)
