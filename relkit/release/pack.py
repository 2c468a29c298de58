"""`relkit pack`: from the build script to one pack of staged files for each target."""

import hashlib
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from functools import partial
from itertools import chain
from pathlib import Path

from relkit.dependencies.environment import describe_environment
from relkit.release.checkout import Checkout, dirty_files, name_some
from relkit.release.checksum_files import plan_checksum_files
from relkit.release.executables import HEADER_SIZE, looks_executable
from relkit.release.links import ChosenFile, restore_links
from relkit.release.pack_checks import check_contents, require_distinct
from relkit.release.packagers import planned_files
from relkit.release.plan import Job, PathPattern, Plan
from relkit.release.script import run_script
from relkit.release.selection import Selector
from relkit.release.staged import (
    CHUNK,
    ENVIRONMENT,
    Mode,
    Pack,
    PackRecord,
    StagedFile,
    location_in_pack,
    require_own_pack,
    write_hashed,
    write_record,
)
from relkit.system import console
from relkit.system.errors import IncompleteError
from relkit.system.files import format_size, open_regular
from relkit.system.parallel import cores, parallel_map
from relkit.system.staging import atomic_folder, clear_abandoned


def pack(plan: Plan, dirty: Sequence[str]) -> list[Pack]:
    """Build and pack each job of the plan. `dirty` lists the files that differed from the commit before."""
    # What would be refused later is found before the build, which may take an hour.
    plan_checksum_files(plan, [file.name for _, file in planned_files(plan)])
    for folder in (plan.out.parent, plan.packs_folder):
        clear_abandoned(folder)
    for job in plan.jobs:
        require_own_pack(plan.packs_folder / job.name)

    has_script = any(job.recipe.command for job in plan.jobs)
    packs = []
    left_out: set[str] = set()
    # One target's build may overwrite another's files, so only prebuilt ones are staged together.
    batches = [(job,) for job in plan.jobs] if has_script else [plan.jobs]
    for jobs in batches:
        if jobs[0].recipe.command:
            run_script(jobs[0], plan.revision.timestamp)
        checkout = Checkout(plan.work_tree)
        selector = Selector(checkout, (plan.out, plan.packs_folder))
        chosen = {job.name: _choose_files(plan, job, selector) for job in jobs}
        left_out |= selector.left_out
        packs += _write_packs(plan, jobs, chosen, checkout, dirty)

    if left_out:
        console.warn(
            f"left out, since git ignores them: {name_some(sorted(left_out))}. "
            "To ship one, name it itself in relkit.toml"
        )
    if has_script and not dirty:
        _warn_of_leftovers(plan)
    return packs


def _warn_of_leftovers(plan: Plan) -> None:
    if leftovers := dirty_files(plan):
        console.warn(
            f"the build wrote {name_some(leftovers)}, which will make the next `pack`, `seal` or `build` "
            "here dirty; have git ignore the build's output"
        )


def _choose_files(plan: Plan, job: Job, selector: Selector) -> list[ChosenFile]:
    # Assets that several targets share are read once, after the last of their builds.
    later_jobs = plan.jobs[plan.jobs.index(job) + 1 :]
    later = {pattern for other in later_jobs for pattern in other.patterns if pattern.role == "assets"}
    chosen: dict[tuple[str, str], ChosenFile] = {}
    for pattern in job.patterns:
        if pattern in later:
            continue
        found = selector.files(pattern)
        if not found and _must_match(plan, pattern):
            raise IncompleteError(
                f"{pattern.role} of {job.name}: there is no file {pattern.text} in {job.root}; "
                "was it built, and there? Letter case counts"
            )
        for source, real in found.items():
            path = job.destination(pattern, source)
            file = ChosenFile(pattern, source, real, path)
            chosen.setdefault((_location(file), source), file)
    require_distinct(chosen.keys())
    return restore_links(job, list(chosen.values()), selector.links)


def _location(file: ChosenFile) -> str:
    return location_in_pack(file.role, file.path)


def _must_match(plan: Plan, pattern: PathPattern) -> bool:
    # Another machine may build an asset; `seal` refuses a pattern that no pack met.
    return pattern.role != "assets" or len(plan.jobs) == len(plan.all_jobs)


def _write_packs(
    plan: Plan,
    jobs: Sequence[Job],
    chosen: Mapping[str, Sequence[ChosenFile]],
    checkout: Checkout,
    dirty: Sequence[str],
) -> list[Pack]:
    """Replace the jobs' packs, side by side. If one is refused, all stay as they were."""
    with ExitStack() as stack:
        folders = {}
        for job in jobs:
            folders[job.name] = stack.enter_context(atomic_folder(plan.packs_folder / job.name))
            require_own_pack(plan.packs_folder / job.name)

        def write(job: Job) -> Pack:
            files = _stage_all(chosen[job.name], folders[job.name], checkout)
            return _check_and_record(plan, job, files, folders[job.name], dirty)

        packs = parallel_map(write, jobs, workers=cores())
    for packed in packs:
        size = sum(file.size for file in packed.record.files)
        console.say(f"Packed {packed.job.name} ({format_size(size)})")
    return packs


def _check_and_record(
    plan: Plan, job: Job, files: tuple[StagedFile, ...], folder: Path, dirty: Sequence[str]
) -> Pack:
    executables = check_contents(job, folder, files)
    environment = describe_environment(plan.workspace)
    environment_digest = None
    if environment:
        _, environment_digest = write_hashed(folder / ENVIRONMENT, [environment])
    record = PackRecord(
        name=plan.revision.name,
        version=str(plan.revision.version),
        commit=plan.revision.commit,
        target=job.name,
        dirty=bool(dirty),
        dirty_files=console.printable(name_some(dirty)),
        compiler=next((executable.compiler for executable in executables if executable.compiler), None),
        environment=environment_digest,
        files=files,
    )
    digest = write_record(record, folder)
    return Pack(job, plan.packs_folder / job.name, record, digest, executables, environment)


def _stage_all(chosen: Sequence[ChosenFile], folder: Path, checkout: Checkout) -> tuple[StagedFile, ...]:
    for parent in {_location(file).rpartition("/")[0] for file in chosen}:
        (folder / parent).mkdir(parents=True, exist_ok=True)
    return tuple(_stage(file, folder, checkout) for file in chosen)


def _stage(file: ChosenFile, folder: Path, checkout: Checkout) -> StagedFile:
    """Copy a file into the pack. A hard link would change with the next target's build."""
    if file.link is not None:
        digest = hashlib.sha256(file.link.encode()).hexdigest()
        return StagedFile(file.role, file.source, file.path, "755", 0, digest, file.link)
    with open_regular(checkout.top / file.real) as opened:
        header = opened.read(HEADER_SIZE)
        chunks = chain([header], iter(partial(opened.read, CHUNK), b""))
        size, digest = write_hashed(folder / _location(file), chunks)
    return StagedFile(file.role, file.source, file.path, _mode(file, header, checkout), size, digest)


def _mode(file: ChosenFile, header: bytes, checkout: Checkout) -> Mode:
    """Decide a file's mode without asking the file system, since Windows has no modes."""
    if file.role not in ("data", "include", "packaged"):
        return "755" if file.role == "binaries" else "644"
    is_executable = checkout.is_executable(file.real)
    if is_executable is None:
        is_executable = looks_executable(header)
    return "755" if is_executable else "644"
