"""`relkit plan`: the name of every file that a release would hold, from the config alone."""

from collections.abc import Sequence
from dataclasses import dataclass

from relkit.model import names
from relkit.model.manifest import CHECKSUMS, INSTALLED_KINDS, PLAIN_FILE, Asset, Contents, EmbeddedTrust
from relkit.release.assemble import Circumstances, describe_release, install_files
from relkit.release.checksum_files import plan_checksum_files
from relkit.release.packagers import planned_files
from relkit.release.plan import Job, Plan


@dataclass(frozen=True)
class OutlinedFile:
    """A file that the release would hold. Where only the build can tell its name, that is a glob."""

    name: str
    kind: str
    target: str | None = None


def outline(plan: Plan) -> list[OutlinedFile]:
    """List the release's files, in the order in which they are made."""
    config, project = plan.workspace.config, plan.revision.name
    files = _plain_files(plan)
    for _, planned in planned_files(plan):
        target = None if planned.serves_all_targets else _only_target(planned.jobs)
        files.append(OutlinedFile(planned.name, planned.kind, target))

    target_of: dict[tuple[str, ...], str | None] = {(file.name,): file.target for file in files}
    for checksums in plan_checksum_files(plan, [file.name for file in files]):
        files.append(OutlinedFile(checksums.name, CHECKSUMS, target_of.get(checksums.listed)))
    if config.keyless_signer:
        files.append(OutlinedFile(names.TRUSTED_ROOT, PLAIN_FILE))

    files += [OutlinedFile(names.sbom_name(project), "sbom"), OutlinedFile(names.MANIFEST, "manifest")]
    kinds = {names.formula_name(project): "formula", names.scoop_name(project): "scoop"}
    files += [OutlinedFile(name, kinds.get(name, "installer")) for name in _install_file_names(plan)]
    files.append(OutlinedFile(names.SUMS, CHECKSUMS))
    # With no [trust], the development key signs.
    if config.trust.keys or not config.trust.is_set:
        files.append(OutlinedFile(names.SUMS_SIGNATURE, "signature"))
    files.append(OutlinedFile(names.PROVENANCE, "provenance"))
    return files


def _only_target(jobs: Sequence[Job]) -> str | None:
    if len(jobs) == 1 and jobs[0].target:
        return jobs[0].name
    return None


def _plain_files(plan: Plan) -> list[OutlinedFile]:
    jobs_by_name: dict[str, list[Job]] = {}
    for job in plan.all_jobs:
        for pattern in job.patterns:
            if pattern.role == "assets":
                name = pattern.moved(pattern.literal, pattern.to or ".")
                jobs_by_name.setdefault(name, []).append(job)
    return [OutlinedFile(name, PLAIN_FILE, _only_target(jobs)) for name, jobs in jobs_by_name.items()]


def _install_file_names(plan: Plan) -> list[str]:
    """Render the install files for empty archives, since only their renderers know which are needed."""
    empty = []
    for _, file in planned_files(plan):
        target = file.jobs[0].target
        if file.kind not in INSTALLED_KINDS or target is None:
            continue
        archive_format = next((word for word in file.jobs[0].formats if file.name.endswith(word)), file.kind)
        program = plan.revision.name + target.exe
        contents = Contents(format=archive_format, binaries=(program,), digests={program: "0" * 64})
        platform = {"target": target.name, "os": target.os, "arch": target.arch}
        if target.os == "linux":
            platform["libc"] = "static"
        asset = Asset(name=file.name, kind=file.kind, size=0, sha256="0" * 64, contents=contents)
        empty.append(asset.model_copy(update=platform))
    repository = plan.workspace.config.project.repository
    circumstances = Circumstances(EmbeddedTrust(), repository, development=True, dirty=False)
    return list(install_files(plan, describe_release(plan, circumstances, empty, {})))
