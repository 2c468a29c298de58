"""The check of a release as a report, until its callers use `run.verify_release`."""

from pathlib import Path

from relkit.model.report import Report
from relkit.model.version import Version
from relkit.verify.listing import VerifyOptions
from relkit.verify.run import verify_target
from relkit.verify.targets.local import FolderTarget
from relkit.verify.trust import Trust


def verify_release(
    folder: Path, trust: Trust, *, version: Version | None = None, source: Path | None = None
) -> Report:
    """Check a folder."""
    return verify_target(FolderTarget(folder), trust, VerifyOptions(version=version, source=source))
