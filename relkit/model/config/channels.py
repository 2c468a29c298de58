"""[channels]"""

from typing import Annotated

from pydantic import Field

from relkit.model.config.section import FolderUrl, Section
from relkit.model.repository import GITHUB, Repository

ChannelName = Annotated[str, Field(pattern=r"^[a-z][a-z0-9]*(-[a-z0-9]+)*$", max_length=32)]


class SeparateRepository(Section):
    repository: str = Field(description="Any git URL or path.")


class Channels(Section):
    repository: str = Field(description="The git URL or path of the tap, bucket and pointers.")
    url: FolderUrl | None = Field(
        default=None, description="Where its files are served. Default: GitHub's raw address."
    )
    names: tuple[ChannelName, ...] = Field(default=("alpha", "beta", "latest"), description="The channels.")
    homebrew: SeparateRepository | None = Field(default=None, description="A tap that lives apart.")
    scoop: SeparateRepository | None = Field(default=None, description="A bucket that lives apart.")

    @property
    def served_at(self) -> str | None:
        """The address that installers read pointers from, where one is known."""
        if self.url or not self.repository.startswith(f"{GITHUB}/"):
            return self.url
        return f"https://raw.githubusercontent.com/{Repository.parse(self.repository).path}/HEAD"
