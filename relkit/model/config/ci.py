"""[ci]"""

from typing import Any

from pydantic import Field

from relkit.model.config.section import Section

Step = dict[str, Any]


class Ci(Section):
    branch: str | None = Field(default=None, description="Release when the version changes on this branch.")
