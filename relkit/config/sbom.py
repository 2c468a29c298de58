"""[sbom]"""

from pydantic import Field

from relkit.config.audit import Exclusion
from relkit.config.section import Section


class SbomSettings(Section):
    lockfiles: tuple[str, ...] | None = Field(
        default=None,
        description="The lockfiles that belong to the release. Default: all that may ship.",
    )
    exclude: tuple[Exclusion, ...] = Field(
        default=(), description="Lockfiles and manifests that do not ship. `relkit audit` still reads them."
    )
    development: bool = Field(
        default=False, description="The build bundles development dependencies, so they ship too."
    )
    environment: str | None = Field(
        default=None, description="A Python environment, or its interpreter, that ships in the release."
    )
    cargo_metadata: bool = Field(
        default=False, description="Have `pack` ask `cargo metadata` for the licences of the crates."
    )
    name_private: bool = Field(
        default=False, description="Name private packages, and those of other registries, like any others."
    )
