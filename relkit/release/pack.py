"""`relkit pack`: from the build script to one pack for each target."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from relkit import git
from relkit.config.load import Workspace
from relkit.config.revision import Revision
from relkit.dependencies.environment import describe_environment
from relkit.model import names
from relkit.model.manifest import Asset, Libc
from relkit.model.targets import Target
from relkit.release.archives import archive_chunks, file_chunks
from relkit.release.executables import inspect_for
from relkit.release.members import select_members
from relkit.release.ownership import require_own_pack
from relkit.release.plan import Job, plan_jobs
from relkit.release.record import ENVIRONMENT, RECORD, PackRecord, packs_folder, write_asset
from relkit.release.script import run_script
from relkit.release.selection import Selector
from relkit.system import console
from relkit.system.errors import UsageError
from relkit.system.files import format_size
from relkit.system.staging import atomic_folder


def pack(workspace: Workspace, revision: Revision, out: Path, only: Sequence[str] = ()) -> Path:
    """Pack the targets in `only`, or all. Returns the folder of packs."""
    jobs = plan_jobs(workspace.config, revision, only)
    packs = packs_folder(out)
    for job in jobs:
        require_own_pack(packs / job.name)
    selector = Selector(workspace.root, git.work_tree(workspace.root) or workspace.root, (out, packs))
    packer = _Packer(workspace, revision, selector, every_target=len(jobs) >= len(workspace.config.targets))
    for index, job in enumerate(jobs):
        # A pattern that several targets share is read once, after the last of their builds.
        later = {pattern for other in jobs[index + 1 :] for pattern in other.asset_patterns}
        if job.recipe.command:
            run_script(job, workspace.root, revision.timestamp)
        with atomic_folder(packs / job.name) as folder:
            packer.write(job, [pattern for pattern in job.asset_patterns if pattern not in later], folder)
    return packs


@dataclass(frozen=True)
class _Packer:
    workspace: Workspace
    revision: Revision
    selector: Selector
    every_target: bool

    def write(self, job: Job, asset_patterns: list[str], folder: Path) -> None:
        assets = (
            [self._archive(job, job.target, folder / job.archive_name)]
            if job.target and job.archive_name
            else []
        )
        for source in self._asset_files(asset_patterns):
            if (folder / source.name).exists() or source.name in (RECORD, ENVIRONMENT):
                raise UsageError(f"assets: a release is one flat folder, and the name of {source} is taken")
            assets.append(write_asset(folder / source.name, file_chunks(source)))
        environment = describe_environment(self.workspace)
        record = PackRecord(
            name=self.revision.name,
            version=str(self.revision.version),
            commit=self.revision.commit,
            dirty=self.revision.dirty,
            target=job.name,
            assets=tuple(assets),
            environment=write_asset(folder / ENVIRONMENT, [environment]).sha256 if environment else None,
        )
        (folder / RECORD).write_bytes(record.to_json())
        for asset in assets:
            console.say(f"Packed {asset.name} ({format_size(asset.size)})")

    def _asset_files(self, patterns: list[str]) -> list[Path]:
        found: list[Path] = []
        for pattern in patterns:
            # Another machine may build these; `seal` refuses a pattern that no pack met.
            if self.every_target:
                found += self.selector.required("assets", pattern)
            else:
                found += self.selector.files(pattern, folders=False)
        for path in found:
            if not names.is_asset_name(path.name):
                raise UsageError(
                    f"assets: the name of {str(path)!r} would not work on every system; rename it"
                )
        return list(dict.fromkeys(found))

    def _archive(self, job: Job, target: Target, path: Path) -> Asset:
        members, contents = select_members(job, self.selector)
        inspected = (
            inspect_for(target, member.source) for member in members if member.name in contents.binaries
        )
        programs = [program for program in inspected if program]
        dynamic: list[Libc] = [program.libc for program in programs if program.libc != "static"]
        glibc = max((program.glibc for program in programs), default=())
        if contents.folder:
            members = [replace(member, name=f"{contents.folder}/{member.name}") for member in members]
        with console.byte_progress(path.name, sum(member.size for member in members)) as advance:
            asset = write_asset(path, archive_chunks(job.format, members, self.revision.timestamp, advance))
        return asset.model_copy(
            update={
                "kind": "archive",
                "target": target.name,
                "os": target.os,
                "arch": target.arch,
                "libc": (dynamic[0] if dynamic else "static") if target.os == "linux" else None,
                "glibc": ".".join(map(str, glibc)) or None,
                "contents": contents,
            }
        )
