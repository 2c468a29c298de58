"""Takes packs in as untrusted input: a build job may have written anything into its own."""

import hashlib
import stat
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatch
from pathlib import Path, PurePosixPath

from relkit.config.revision import Revision
from relkit.git.tree import FILE_LIMIT
from relkit.model import names
from relkit.model.manifest import Asset
from relkit.release.archives import file_chunks
from relkit.release.plan import Job
from relkit.release.record import ENVIRONMENT, PackRecord, write_asset
from relkit.system import console
from relkit.system.errors import CheckError, InputError
from relkit.system.files import read_bytes
from relkit.system.parallel import cores, parallel_map


@dataclass(frozen=True)
class Packs:
    assets: dict[Path, Asset]
    """By where each lies. Their digests are only claims until `copy_to` has run."""
    environments: tuple[bytes, ...]
    dirty: tuple[str, ...]
    """The targets that were packed from a changed work tree."""

    def copy_to(self, folder: Path) -> None:
        def copy(source: Path) -> None:
            claimed = self.assets[source]
            copied = write_asset(folder / claimed.name, file_chunks(source))
            if (copied.size, copied.sha256) != (claimed.size, claimed.sha256):
                raise _changed(source)

        parallel_map(copy, self.assets, workers=cores())


def read_packs(folder: Path, jobs: Sequence[Job], revision: Revision) -> Packs:
    if missing := [job.name for job in jobs if not (folder / job.name).exists()]:
        raise CheckError(
            f"{folder} has no pack for {', '.join(missing)}; run `relkit pack`, "
            "or copy the packs from the machines that made them"
        )
    for stray in sorted({entry.name for entry in folder.iterdir()} - {job.name for job in jobs}):
        if not stray.startswith("."):
            console.warn(f"{folder / stray} is not shipped: it is not a target of this release")
    records = {folder / job.name: _read_pack(folder / job.name, job, revision) for job in jobs}
    assets = _without_clashes(
        {pack / asset.name: asset for pack, record in records.items() for asset in record.assets},
        revision.name,
    )
    for pattern in {pattern for job in jobs for pattern in job.asset_patterns}:
        if not any(_fits(asset, pattern) for asset in assets.values()):
            raise CheckError(f"assets: no pack holds a file for {pattern}")
    environments = [
        _environment(pack, record.environment) for pack, record in records.items() if record.environment
    ]
    dirty = tuple(record.target for record in records.values() if record.dirty)
    return Packs(assets, tuple(environments), dirty)


def _read_pack(folder: Path, job: Job, revision: Revision) -> PackRecord:
    if folder.is_symlink() or not folder.is_dir():
        raise CheckError(f"{folder} is a link or a file, not a pack")
    entries = sorted(folder.iterdir())
    for path in entries:
        if not stat.S_ISREG(path.lstat().st_mode):
            raise CheckError(f"{path} is a link or a folder; a pack holds plain files only")
    try:
        record = PackRecord.read(folder)
    except InputError as error:
        raise CheckError(f"{error}; run `relkit pack` again") from error
    for what, found, expected in (
        ("project", record.name, revision.name),
        ("target", record.target, job.name),
        ("version", record.version, str(revision.version)),
        ("commit", record.commit, revision.commit),
    ):
        if found != expected:
            raise CheckError(
                f"{folder} was packed for {what} {found}, not {expected}; run `relkit pack` again"
            )
    present = {path.name for path in entries}
    for name in sorted(present ^ record.file_names):
        problem = "is not in its pack's record" if name in present else "is missing"
        raise CheckError(f"{folder / name} {problem}; delete that pack and run `relkit pack` again")
    _require_planned(folder, record, job)
    return record


def _require_planned(folder: Path, record: PackRecord, job: Job) -> None:
    """So that one target's job can neither stand in for another's nor add files of its own choosing."""
    archives = [
        (asset.name, asset.target, asset.os, asset.arch, asset.contents.format, asset.contents.folder)
        for asset in record.assets
        if asset.contents
    ]
    target = job.target
    planned = (
        [(job.archive_name, target.name, target.os, target.arch, job.format, job.top_folder)]
        if target and job.archive_name
        else []
    )
    if archives != planned:
        raise CheckError(
            f"{folder} does not hold the archive that relkit.toml asks for; run `relkit pack` again"
        )
    patterns = [job.fill(pattern) for pattern in job.recipe.binaries]
    for asset in record.assets:
        if asset.contents:
            unasked = [name for name in asset.contents.binaries if not any(_named(name, p) for p in patterns)]
        else:
            is_plain = asset == Asset(name=asset.name, size=asset.size, sha256=asset.sha256)
            is_asked = names.is_asset_name(asset.name) and any(_fits(asset, p) for p in job.asset_patterns)
            unasked = [] if is_plain and is_asked else [asset.name]
        if unasked:
            raise CheckError(f"{folder} holds {unasked[0]}, which relkit.toml does not ask for")


def _named(name: str, pattern: str) -> bool:
    last = PurePosixPath(pattern.replace("\\", "/")).name
    return name == last or fnmatch(name, last)


def _fits(asset: Asset, pattern: str) -> bool:
    return asset.contents is None and _named(asset.name, pattern)


def _without_clashes(assets: dict[Path, Asset], project: str) -> dict[Path, Asset]:
    """Several machines may have made the very same file."""
    generated = {name.casefold() for name in (*names.generated_names(project), names.PROVENANCE)}
    first_by_name: dict[str, Path] = {}
    for path, asset in assets.items():
        name = asset.name.casefold()
        if name in generated or name.startswith(f"{names.SUMS.casefold()}."):
            raise CheckError(f"{path} clashes with a file that relkit writes itself; rename it")
        first = first_by_name.setdefault(name, path)
        if assets[first] != asset:
            raise CheckError(
                f"{first} and {path} clash: they differ, and a release is one flat folder. "
                "List that asset under one [target.X] only, or rename it"
            )
    return {path: assets[path] for path in first_by_name.values()}


def _environment(pack: Path, digest: str) -> bytes:
    described = read_bytes(pack / ENVIRONMENT, FILE_LIMIT)
    if hashlib.sha256(described).hexdigest() != digest:
        raise _changed(pack / ENVIRONMENT)
    return described


def _changed(path: Path) -> CheckError:
    return CheckError(f"{path} has changed since it was packed; run `relkit pack` again")
