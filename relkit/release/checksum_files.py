"""The further checksum files of `release.checksums`, which keep a project's older download links working."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from relkit.model import names
from relkit.model.checksums import format_sums
from relkit.model.manifest import CHECKSUMS, Asset
from relkit.model.placeholders import fill, placeholders_in
from relkit.release.plan import Plan
from relkit.release.staged import write_hashed
from relkit.system.errors import UsageError
from relkit.system.files import file_digest

_OTHER_ALGORITHM = re.compile(r"(?<![a-z])(md5|sha-?(1|224|384)(?![0-9])|sha3|b[23](sums?)?\b|blake)")


@dataclass(frozen=True)
class PlannedChecksumFile:
    """One such file, and the assets that it lists."""

    name: str
    algorithm: str
    listed: tuple[str, ...]


def plan_checksum_files(plan: Plan, assets: Sequence[str]) -> list[PlannedChecksumFile]:
    """Name the checksum files for these assets, and refuse a name that another file has."""
    values = plan.revision.placeholders | {"tag": plan.revision.tag.replace("/", "-")}
    files = []
    for pattern in dict.fromkeys(plan.workspace.config.release.checksums):
        algorithm = _algorithm(pattern)
        if "asset" in placeholders_in(pattern):
            for asset in assets:
                files.append(
                    PlannedChecksumFile(fill(pattern, values | {"asset": asset}), algorithm, (asset,))
                )
        elif pattern != names.SUMS:
            files.append(PlannedChecksumFile(fill(pattern, values), algorithm, tuple(assets)))

    taken = {name.casefold() for name in (*assets, *plan.own_names)}
    for file in files:
        if file.name.casefold() in taken or names.is_signature(file.name) or not names.is_flat(file.name):
            raise UsageError(f"release.checksums gives the name {file.name}, which is taken or too long")
        taken.add(file.name.casefold())
    return files


def write_checksum_files(plan: Plan, assets: Sequence[Asset], folder: Path) -> list[Asset]:
    """Write the checksum files for the assets in a release's folder."""
    files = plan_checksum_files(plan, [asset.name for asset in assets])
    digests = {"sha256": {asset.name: asset.sha256 for asset in assets}}
    if any(file.algorithm == "sha512" for file in files):
        digests["sha512"] = {asset.name: file_digest(folder / asset.name, "sha512") for asset in assets}
    written = []
    for file in files:
        sums = format_sums({name: digests[file.algorithm][name] for name in file.listed})
        size, digest = write_hashed(folder / file.name, [sums])
        written.append(Asset(name=file.name, kind=CHECKSUMS, size=size, sha256=digest))
    return written


def _algorithm(pattern: str) -> str:
    if _OTHER_ALGORITHM.search(pattern.lower()):
        raise UsageError(f"release.checksums: {pattern} names another algorithm than SHA-256 or SHA-512")
    if re.search("sha(sums)?-?512", pattern.lower()):
        return "sha512"
    return "sha256"
