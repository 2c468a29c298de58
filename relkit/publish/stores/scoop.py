"""A Scoop bucket: one manifest for each channel."""

from relkit.config.channels import Channels, SeparateRepository
from relkit.model.manifest import Manifest
from relkit.publish.state import Pointer
from relkit.publish.stores.store import GitStore


class ScoopBucket(GitStore):
    """Goes back by naming the lower version, which `scoop update --force` then installs."""

    name = "scoop"
    suffix = ".json"
    folders = ("bucket",)
    package_pattern = rb'"(hash|architecture|bin|shortcuts|checkver)"\s*:'

    def own_repository(self, settings: Channels) -> SeparateRepository | None:
        """Return `channels.scoop`."""
        return settings.scoop

    def render(self, manifest: Manifest, channel: str, pointer: Pointer) -> bytes | None:
        """Return the Scoop manifest."""
        from relkit.render.packages import render_scoop

        return render_scoop(manifest, channel)
