"""Runs the checks of a release's jobs on the work tree, through the functions that those jobs call."""

import os
from collections.abc import Callable
from dataclasses import replace

from relkit import git
from relkit.audit.gate import AuditRequest, audit
from relkit.config.load import Workspace
from relkit.config.revision import Revision, current_revision
from relkit.init.repository import unreleased_version
from relkit.model.names import sbom_name
from relkit.model.report import Report, Result, Status
from relkit.pins.check import check_workflows
from relkit.provenance import keys
from relkit.release.checkout import Checkout, dirty_files, name_some
from relkit.release.outline import outline
from relkit.release.plan import plan_release
from relkit.system.errors import IncompleteError, RelkitError
from relkit.workflows.generate import plan_changes
from relkit.workflows.pipeline import Pipeline


def check_project(workspace: Workspace, audit_request: AuditRequest) -> Report:
    """Run every check that needs no build. One that fails does not keep the others from running."""
    pipeline = Pipeline.of(workspace)
    checks: dict[str, Callable[[], Report]] = {
        "plan": lambda: _check_version_and_plan(workspace, pipeline),
        "workflows": lambda: _check_generated(workspace),
        "committed": lambda: _check_committed(workspace, pipeline),
        "trust": lambda: _check_trust(workspace),
        "pin": lambda: _check_pins(pipeline),
    }
    if pipeline.audits_before_build:
        checks["audit"] = lambda: _as_part_of("relkit audit", audit(audit_request))
    report = Report(not_asked=_left_to_the_release(pipeline))
    for name, check in checks.items():
        try:
            report += check()
        except IncompleteError as error:
            report += _one(name, Status.UNCHECKED, pipeline.config_path, one_line(error))
        except RelkitError as error:
            report += _one(name, Status.FAIL, pipeline.config_path, one_line(error))
    return report


def one_line(error: Exception) -> str:
    """Return an error's message as the detail of a result."""
    return "; ".join(line.strip() for line in str(error).splitlines())


def _one(check: str, status: Status, subject: str, detail: str) -> Report:
    return Report((Result(check, status, subject, detail),))


def _check_version_and_plan(workspace: Workspace, pipeline: Pipeline) -> Report:
    revision = _next_revision(workspace, pipeline)
    plan = plan_release(workspace, revision, workspace.root.resolve() / "release")
    report = _one("plan", Status.PASS, revision.tag, f"would hold {len(outline(plan))} files")
    if git.resolve_commit(f"refs/tags/{revision.tag}", workspace.root) not in (None, revision.commit):
        detail = f"is on another commit; raise the version in {workspace.config.project.version_file} first"
        report += _one("version", Status.WARN, revision.tag, detail)
    if dirty := dirty_files(plan):
        detail = f"was checked with changes that a tag would lack: {name_some(dirty)}"
        report += _one("committed", Status.WARN, "the work tree", detail)
    return report


def _next_revision(workspace: Workspace, pipeline: Pipeline) -> Revision:
    """Describe HEAD as the release that it states, or else as the one after the last tag."""
    root, project = workspace.root, workspace.config.project
    has_commit = git.work_tree(root) and git.resolve_commit("HEAD", root)
    if project.version_file or not has_commit:
        return current_revision(workspace, None)
    if git.git("tag", "--points-at", "HEAD", "--list", pipeline.tag_filter, cwd=root):
        return current_revision(workspace, None)
    return current_revision(workspace, str(unreleased_version(root, project.tag_pattern, None)))


def _check_generated(workspace: Workspace) -> Report:
    if changes := plan_changes(workspace):
        detail = "is not what relkit.toml asks for; run `relkit generate` and commit"
        return Report(tuple(Result("workflows", Status.FAIL, change.name, detail) for change in changes))
    return _one("workflows", Status.PASS, ".github/workflows", "they match relkit.toml")


def _check_committed(workspace: Workspace, pipeline: Pipeline) -> Report:
    """Fail on a file that the release's jobs read, unless the commit has it as it is here."""
    own_files = list(workspace.config.trust.keys)
    if version_file := workspace.config.project.version_file:
        own_files.append(version_file)
    needed = [pipeline.config_path, *pipeline.paths.values()]
    needed += [os.path.normpath(f"{pipeline.folder}/{name}").replace(os.sep, "/") for name in own_files]
    checkout = Checkout(pipeline.top)
    changed, _ = checkout.changes()
    if missing := [path for path in needed if path in changed or not checkout.is_tracked(path)]:
        return _one("committed", Status.FAIL, "HEAD", f"a tag would lack {', '.join(missing)}; commit them")
    return _one("committed", Status.PASS, "HEAD", "holds the config, the workflows and any public keys")


def _check_trust(workspace: Workspace) -> Report:
    trust = workspace.config.trust
    if not trust.is_set:
        return _one("trust", Status.FAIL, "[trust]", "names no signer, so nothing could be published")
    report = Report()
    if trust.workflow:
        report += _one("trust", Status.PASS, trust.workflow, "is the workflow that signs")
    for name in trust.keys:
        public = keys.PublicKey.read(workspace.root / name)
        if keys.development_key_path().exists() and keys.development_key().public == public:
            detail = "is the development key; make a real one with `relkit keygen`"
            report += _one("trust", Status.FAIL, name, detail)
        else:
            report += _one("trust", Status.PASS, name, f"is the public key {public.id}")
    return report


def _check_pins(pipeline: Pipeline) -> Report:
    paths = [pipeline.top / name for name in pipeline.releasing_workflows]
    report = _as_part_of("relkit verify --workflows", check_workflows(paths, follows_calls=True))
    if not report.ok or report.count(Status.PASS) < len(report.results):
        return report
    detail = f"all {len(report.results)} references are pinned"
    summary = Result("pin", Status.PASS, ", ".join(pipeline.releasing_workflows), detail)
    return replace(report, results=(summary,))


def _as_part_of(command: str, report: Report) -> Report:
    """Name the command whose options a report's hints speak of."""
    return replace(report, not_asked=tuple(f"`{command}`: {hint}" for hint in report.not_asked))


def _left_to_the_release(pipeline: Pipeline) -> tuple[str, ...]:
    """List what a release checks only by running the project's code, each with the way to try it."""
    rehearsal = f"`gh workflow run {pipeline.paths['release'].rpartition('/')[2]}`"
    left = [f"the build and the installers: `relkit build --dev`, or {rehearsal} for every target"]
    if pipeline.config.ci.gate:
        left.append(f"your own steps of ci.gate: {rehearsal}")
    if pipeline.config.ci.audit:
        sbom = sbom_name(pipeline.config.project.name)
        left.append(f"the audit of what is built: after a build, `relkit audit --shipped release/{sbom}`")
    return tuple(left)
