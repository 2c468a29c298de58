"""A Homebrew tap: one formula for each channel."""

import re
from typing import TYPE_CHECKING

from relkit.config.channels import Channels, SeparateRepository
from relkit.model.manifest import Manifest
from relkit.publish.state import Pointer
from relkit.publish.stores.store import GitStore

if TYPE_CHECKING:
    from relkit.verify.run import VerifiedRelease

_VERSION_SCHEME = re.compile(rb"^[ \t]*version_scheme[ (]+([0-9]{1,9})", re.MULTILINE)


class HomebrewTap(GitStore):
    """Goes back by raising the formula's `version_scheme`, which makes a lower version an upgrade."""

    name = "homebrew"
    suffix = ".rb"
    folders = ("Formula", "HomebrewFormula")
    package_pattern = rb"(?m)^class \w+ *<"

    def own_repository(self, settings: Channels) -> SeparateRepository | None:
        """Return `channels.homebrew`."""
        return settings.homebrew

    def render(self, manifest: Manifest, channel: str, pointer: Pointer) -> bytes | None:
        """Return the formula."""
        from relkit.render.packages import render_formula

        return render_formula(manifest, channel, pointer.version_scheme)

    def record(self, pointer: Pointer, channel: str, release: "VerifiedRelease", *, is_new: bool) -> Pointer:
        """Take over the scheme of a formula from before relkit. Homebrew upgrades to no lower scheme."""
        if is_new:
            if self.is_separate:
                self._clone.refresh()
            if stated := _VERSION_SCHEME.search(self._clone.read(self._path(channel)) or b""):
                pointer = pointer.model_copy(update={"version_scheme": int(stated[1])})
        return super().record(pointer, channel, release, is_new=is_new)
