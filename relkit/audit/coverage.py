"""Results about files: one was left out, has no dependencies, or a path gave nothing to audit."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from relkit.audit.inputs.discovery import Found
from relkit.audit.policy import Policy
from relkit.dependencies.dependency import Inventory
from relkit.model.report import Result, Status
from relkit.system.files import label

NO_CHECK_APPLIED = Result(
    "input", Status.UNCHECKED, "audit", "there is nothing to audit: no check applied to any package"
)


def account_for_files(
    paths: Sequence[Path], found: Found, inventories: Sequence[Inventory], policy: Policy
) -> Iterator[Result]:
    for path in sorted((*found.excluded, *found.inventories)):
        if rule := policy.exclusion_of(path):
            yield Result("input", Status.IGNORED, label(path), f"excluded: {rule.reason}", label(path))
    for each in inventories:
        if each.members and not each.packages:
            yield Result("input", Status.PASS, each.file, "it has no dependencies", each.file)
    covered = _covered(found)
    for path in paths:
        if path not in covered:
            detail = "there is nothing to audit: no lockfile, manifest or SBOM here lists a package"
            yield Result("input", Status.UNCHECKED, label(path), detail)


def _covered(found: Found) -> set[Path]:
    """The files that tell something, and the folders that hold them."""
    telling = [path for path, each in found.inventories.items() if each.packages or each.members]
    folders = {path.parent for path in telling}
    manifests = [path for path in found.locked_manifests if path.parent in folders]
    # Beside others, a path whose files are all excluded has been accounted for.
    excluded = found.excluded if telling else []
    return {place for path in (*telling, *manifests, *excluded) for place in (path, *path.parents)}
