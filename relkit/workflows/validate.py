"""Refuses a config whose workflows could never release, or would let a user's step or job sign."""

import graphlib
import re
from collections.abc import Iterator, Mapping

import yaml

from relkit.dependencies.shape import one_or_many
from relkit.git.tree import DiskTree
from relkit.model.targets import find_target
from relkit.pins.parse.references import LocalCall, parse_uses
from relkit.system.errors import UsageError
from relkit.system.yaml_tree import SIZE_LIMIT, Node, Scalar, children, parse_yaml, scalars, values, yaml_text
from relkit.workflows.pipeline import Pipeline, Table, may_get_identity
from relkit.workflows.source import installed_source
from relkit.workflows.user_jobs import is_workflow_call

# The key by its name, a secret by a computed name, or all secrets at once.
_READS_THE_KEY = re.compile(r"RELKIT_KEY|\bsecrets\s*(\[\s*[^\s']|\.\s*\*|\)|\}\})", re.IGNORECASE)
_KEYS_OF_A_CALL = ("uses", "name", "with", "secrets", "permissions", "strategy", "concurrency")


def require_safe_to_release(pipeline: Pipeline) -> None:
    """Raise a UsageError that lists every problem, if there is one."""
    problems = [
        *_missing_settings(pipeline),
        *_unknown_names(pipeline),
        *_contradictions(pipeline),
        *_misused_environments(pipeline),
        *_faulty_gate_calls(pipeline),
        *_misplaced_identities(pipeline),
        *_ways_to_the_key(pipeline),
    ]
    if problems:
        raise UsageError("\n".join(f"{pipeline.config_path}: {problem}" for problem in problems))


def require_runnable_jobs(pipeline: Pipeline, workflows: Mapping[str, str]) -> None:
    """Refuse rendered workflows in which a user's job needs one that is missing, or that waits for it."""
    ci = pipeline.config.ci
    if not any("needs" in job for job in (*ci.after_publish.values(), *ci.after_promote.values())):
        return
    for name, text in workflows.items():
        needs = {
            job_id: one_or_many(job.get("needs")) for job_id, job in yaml.safe_load(text)["jobs"].items()
        }
        for job_id, needed in needs.items():
            if missing := [other for other in needed if other not in needs]:
                problem = f"{job_id} needs {missing[0]}, but {name} has only {', '.join(needs)}"
                raise UsageError(f"{pipeline.config_path}: {problem}")
        try:
            graphlib.TopologicalSorter(needs).prepare()
        except graphlib.CycleError as error:
            circle = " -> ".join(error.args[1])
            raise UsageError(f"{pipeline.config_path}: these jobs wait for each other: {circle}") from error


def _missing_settings(pipeline: Pipeline) -> Iterator[str]:
    config = pipeline.config
    if not config.ci.relkit_source:
        source = installed_source() or "https://HOST/OWNER/relkit@COMMIT"
        yield f'set relkit-source under [ci] to "{source}", where CI installs it from'
    if not config.trust.is_set:
        yield "set workflow or keys under [trust]; without them a build is a trial, and cannot be published"
    if config.build.binaries and not config.build.targets:
        yield "list build.targets; without them the binaries are for whichever machine packs them"
    if config.ci.branch and not config.project.version_file:
        yield "ci.branch releases when the version changes, so set project.version-file"


def _unknown_names(pipeline: Pipeline) -> Iterator[str]:
    config, ci = pipeline.config, pipeline.config.ci
    named = {*pipeline.first_channels, *(name for rule in ci.promote for name in (rule.source, rule.to))}
    for name in sorted(named - set(pipeline.channels)):
        if config.channels is None:
            yield f"[ci] names the channel {name}, which the project lacks; add a [channels] repository"
        elif name in config.channels.aliases:
            yield f"[ci] names the alias {name}; write {config.channels.resolve(name)}"
        else:
            yield f"[ci] names the channel {name}, which the project lacks; add it to channels.names"
    for spelling in ci.install.skip:
        if find_target(spelling, config.targets) is None:
            yield f"ci.install.skip names {spelling}, which is not among build.targets"


def _contradictions(pipeline: Pipeline) -> Iterator[str]:
    config, ci = pipeline.config, pipeline.config.ci
    ref = "refs/tags/{tag}"
    if ci.branch:
        ref = f"refs/heads/{ci.branch}"
    spellings = (ref, ref.replace("{tag}", config.project.tag_pattern))
    if (signer := config.keyless_signer) and signer.ref not in spellings:
        yield f"trust.ref is {signer.ref}, but the release workflow runs on {ref}; take trust.ref away"
    if len({path.lower() for path in pipeline.paths.values()}) < len(pipeline.paths):
        yield f"trust.workflow is {config.trust.workflow}, the name of another generated workflow"
    if len({pack.digest_variable for pack in pipeline.packs}) < len(pipeline.packs):
        yield "two of build.targets differ only in case or punctuation, so they would share a job; rename one"
    if ci.nightly and ci.branch:
        yield "ci.nightly releases a tag, and with ci.branch no tag can be released; take one of them away"
    if ci.nightly and ci.nightly.channel == "latest":
        yield "a nightly is a prerelease, which latest never takes; name another ci.nightly.channel"


def _misused_environments(pipeline: Pipeline) -> Iterator[str]:
    ci = pipeline.config.ci
    signing = [job.environment for job in pipeline.codesign_jobs]
    if pipeline.release_environment is None or not ci.environments:
        for name in filter(None, (ci.environment, *ci.approvals.values(), *signing)):
            yield f"the environment {name} is named, but ci.environments is false; take one of them away"
        return
    others = {
        "promotions": [*ci.approvals.values(), pipeline.token_environment],
        "code signing": signing,
        "the nightly's job": [pipeline.nightly_environment],
    }
    for what, names in others.items():
        if pipeline.release_environment.lower() in (name.lower() for name in names if name):
            yield f"{what} would run in the environment that holds the signing key; give each its own"


def _faulty_gate_calls(pipeline: Pipeline) -> Iterator[str]:
    for call in filter(is_workflow_call, pipeline.config.ci.gate):
        for key in call:
            if key not in _KEYS_OF_A_CALL:
                yield f"ci.gate: a call to a workflow takes only {', '.join(_KEYS_OF_A_CALL)}, not {key}"


def _later_jobs(pipeline: Pipeline) -> Iterator[tuple[str, Table]]:
    ci = pipeline.config.ci
    yield from ((f"ci.after-publish.{name}", job) for name, job in ci.after_publish.items())
    yield from ((f"ci.after-promote.{name}", job) for name, job in ci.after_promote.items())


def _misplaced_identities(pipeline: Pipeline) -> Iterator[str]:
    """Find the jobs whose OIDC token would pass for that of one of relkit's own."""
    for place, job in _later_jobs(pipeline):
        if not ("steps" in job and may_get_identity(job)):
            continue
        if place.startswith("ci.after-publish.") and pipeline.config.trust.workflow:
            yield (
                f"{place} could sign as the release workflow with id-token; make it an after-promote job, or "
                'move its steps to a reusable workflow, and write uses = "./.github/workflows/NAME.yml"'
            )
        trusted = pipeline.token_environment
        if (
            trusted
            and pipeline.uses_trusted_publishing
            and trusted.lower() in _environments(_as_node(job, place))
        ):
            yield f"{place} could publish to the stores from the environment {trusted}; give it another"


def _ways_to_the_key(pipeline: Pipeline) -> Iterator[str]:
    config, ci = pipeline.config, pipeline.config.ci
    steps = [*ci.setup, *ci.install.setup]
    steps += [step for step in ci.gate if not is_workflow_call(step)]
    steps += [step for table in config.target.values() for step in table.setup]
    steps += [step for job in pipeline.codesign_jobs for step in job.signer.setup]
    calls = (("ci.gate", call) for call in ci.gate if is_workflow_call(call))
    for place, job in (*_later_jobs(pipeline), *calls, ("a step of yours", {"steps": steps})):
        yield from _follow_calls(pipeline, _as_node(job, place), place)


def _follow_calls(pipeline: Pipeline, first_job: Node, first_place: str) -> Iterator[str]:
    """Look at a job, and at every job of the repository's reusable workflows that it leads to."""
    tree = DiskTree(pipeline.top)
    pending: list[tuple[str, Node, list[Node]]] = [(first_place, first_job, [])]
    seen: set[str] = set()
    while pending:
        place, job, workflow_env = pending.pop()
        if problem := _way_to_the_key(pipeline, job, workflow_env):
            yield f"{place} {problem}"
        called = _local_workflow(job)
        if called is None or called in seen:
            continue
        seen.add(called)
        # GitHub starts no job of a workflow that has such a call.
        if not tree.is_file(called):
            yield f"{place} calls {called}, which does not exist"
            continue
        text = yaml_text(tree.read(called, SIZE_LIMIT), called)
        for document in parse_yaml(text, called):
            if "workflow_call" not in text:
                yield f"{place} calls {called}, which is not reusable; add workflow_call to its `on`"
            for jobs in values(document, "jobs"):
                called_place = f"{first_place} leads to {called}, where a job"
                pending += [(called_place, inner, values(document, "env")) for inner in children(jobs)]


def _way_to_the_key(pipeline: Pipeline, job: Node, workflow_env: list[Node]) -> str | None:
    environments, guarded_by = _environments(job), pipeline.release_environment
    if guarded_by and guarded_by.lower() in environments:
        return "is in the environment that holds the signing key; give it another"
    if not pipeline.config.trust.keys:
        return None
    is_call = bool(values(job, "uses"))
    may_see_the_key = guarded_by is None or is_call or any("${{" in name for name in environments)
    texts = (scalar.value for scalar in scalars([job, *workflow_env]) if "${{" in scalar.value)
    if may_see_the_key and any(map(_READS_THE_KEY.search, texts)):
        return "could read the signing key; name each secret that it needs, and never RELKIT_KEY"
    if is_call and not _local_workflow(job) and "inherit" in _lower_texts(values(job, "secrets")):
        return (
            "lets another repository's workflow inherit all secrets, so that could read the signing key; "
            "pass it each secret by name"
        )
    return None


def _as_node(job: Table, place: str) -> Node:
    (node,) = parse_yaml(yaml.safe_dump(job), place)
    return node


def _environments(job: Node) -> list[str]:
    written = values(job, "environment")
    return _lower_texts(written + [name for table in written for name in values(table, "name")])


def _local_workflow(job: Node) -> str | None:
    for uses in scalars(values(job, "uses")):
        target = parse_uses(uses.value.partition(" #")[0].strip(), is_workflow=True)
        if isinstance(target, LocalCall):
            return target.path
    return None


def _lower_texts(nodes: list[Node]) -> list[str]:
    return [node.value.strip().lower() for node in nodes if isinstance(node, Scalar)]
