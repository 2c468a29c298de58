"""What the arguments of `relkit verify` stand for. Each kind of target gives a listing of files."""

from collections.abc import Sequence
from pathlib import Path

from relkit.system.errors import UsageError
from relkit.verify.targets.local import DigestTarget, FilesTarget, FolderTarget
from relkit.verify.targets.npm import NpmTarget
from relkit.verify.targets.oci import ImageTarget
from relkit.verify.targets.pypi import PyPiTarget
from relkit.verify.targets.remote import GitHubAssetTarget, GitHubTarget, WebTarget
from relkit.verify.targets.target import VerifyTarget

# The first kind that takes an argument gets it.
TARGET_KINDS: tuple[type[VerifyTarget], ...] = (
    DigestTarget,
    PyPiTarget,
    NpmTarget,
    ImageTarget,
    GitHubAssetTarget,
    GitHubTarget,
    WebTarget,
    FolderTarget,
    FilesTarget,
)


def parse_targets(arguments: Sequence[str]) -> list[VerifyTarget]:
    """Turn arguments into targets. Files of one folder become one, since they share its sums and bundles."""
    targets = []
    names_by_folder: dict[Path, set[str]] = {}
    for argument in arguments:
        target = _parse(argument)
        if isinstance(target, FilesTarget):
            names_by_folder.setdefault(target.folder, set()).update(target.names)
        elif target not in targets:
            targets.append(target)
    return targets + [FilesTarget(folder, frozenset(names)) for folder, names in names_by_folder.items()]


def _parse(argument: str) -> VerifyTarget:
    for kind in TARGET_KINDS:
        if target := kind.parse(argument):
            return target
    raise UsageError(
        f"there is no file or folder {argument!r}; name one, or sha256:HEX, a URL, "
        "github:OWNER/REPO@TAG, pypi:NAME@VERSION, npm:NAME@VERSION or oci:IMAGE"
    )
