"""Refuses a config whose workflows could never release, or would let a user's job sign."""

import re
from collections.abc import Iterator

import yaml

from relkit.config.channels import LATEST
from relkit.git.tree import DiskTree
from relkit.pins.parse.references import LocalCall, parse_uses
from relkit.system.errors import UsageError
from relkit.system.yaml_tree import SIZE_LIMIT, Node, Scalar, children, parse_yaml, scalars, values, yaml_text
from relkit.workflows.pipeline import Pipeline
from relkit.workflows.source import installed_source

# The key by its name, a secret by a computed name, or all secrets at once.
_READS_THE_KEY = re.compile(r"RELKIT_KEY|\bsecrets\s*(\[\s*[^\s']|\.\s*\*|\)|\}\})", re.IGNORECASE)


def require_safe_to_release(pipeline: Pipeline) -> None:
    """Raise a UsageError that lists every problem, if there is one."""
    problems = [*_missing_settings(pipeline), *_contradictions(pipeline), *_jobs_that_could_sign(pipeline)]
    if problems:
        raise UsageError("\n".join(f"{pipeline.config_path}: {problem}" for problem in problems))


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


def _contradictions(pipeline: Pipeline) -> Iterator[str]:
    config, ci = pipeline.config, pipeline.config.ci
    named = {ci.channel or LATEST, *(name for rule in ci.promote for name in (rule.source, rule.to))}
    for name in sorted(named - set(pipeline.channels)):
        remedy = "add it to channels.names" if config.channels else "add a [channels] repository"
        yield f"[ci] names the channel {name}, which the project lacks; {remedy}"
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
    promoting = (*ci.approvals.values(), pipeline.token_environment or "")
    if pipeline.release_environment.lower() in map(str.lower, promoting):
        yield "promotions would run in the environment that holds the signing key; give each its own"


def _jobs_that_could_sign(pipeline: Pipeline) -> Iterator[str]:
    ci = pipeline.config.ci
    for key, jobs in (("after-publish", ci.after_publish), ("after-promote", ci.after_promote)):
        for name, table in jobs.items():
            place = f"ci.{key}.{name}"
            (job,) = parse_yaml(yaml.safe_dump(table), place)
            if pipeline.config.trust.workflow and values(job, "steps") and _may_get_identity(job):
                yield (
                    f"{place} could sign as the release workflow with id-token; move its steps "
                    'to a reusable workflow, and write uses = "./.github/workflows/NAME.yml"'
                )
            yield from _ways_to_the_key(pipeline, job, place)


def _may_get_identity(job: Node) -> bool:
    return any(
        "write-all" in _lower_texts([granted]) or "write" in _lower_texts(values(granted, "id-token"))
        for granted in values(job, "permissions")
    )


def _ways_to_the_key(pipeline: Pipeline, first_job: Node, first_place: str) -> Iterator[str]:
    """Look at a job, and at every job of the repository's reusable workflows that it leads to."""
    tree = DiskTree(pipeline.top)
    pending: list[tuple[str, Node, list[Node]]] = [(first_place, first_job, [])]
    seen: set[str] = set()
    while pending:
        place, job, workflow_env = pending.pop()
        if problem := _way_to_the_key(pipeline, job, workflow_env):
            yield f"{place} {problem}"
        # A workflow that is missing runs nothing, and the gate looks again once it is there.
        called = _local_workflow(job)
        if called is None or called in seen or not tree.is_file(called):
            continue
        seen.add(called)
        for document in parse_yaml(yaml_text(tree.read(called, SIZE_LIMIT), called), called):
            for jobs in values(document, "jobs"):
                called_place = f"{first_place} leads to {called}, where a job"
                pending += [(called_place, inner, values(document, "env")) for inner in children(jobs)]


def _way_to_the_key(pipeline: Pipeline, job: Node, workflow_env: list[Node]) -> str | None:
    written = values(job, "environment")
    environments = _lower_texts(written + [name for table in written for name in values(table, "name")])
    if pipeline.release_environment.lower() in environments:
        return "is in the environment that holds the signing key; give it another"
    if not pipeline.config.trust.keys:
        return None
    is_call = bool(values(job, "uses"))
    may_be_in_any_environment = is_call or any("${{" in name for name in environments)
    texts = (scalar.value for scalar in scalars([job, *workflow_env]) if "${{" in scalar.value)
    if may_be_in_any_environment and any(map(_READS_THE_KEY.search, texts)):
        return "could read the signing key; name each secret that it needs, and never RELKIT_KEY"
    if is_call and not _local_workflow(job) and "inherit" in _lower_texts(values(job, "secrets")):
        return (
            "lets another repository's workflow inherit all secrets, so that could name the environment "
            f"{pipeline.release_environment} and read the signing key; pass it each secret by name"
        )
    return None


def _local_workflow(job: Node) -> str | None:
    for uses in scalars(values(job, "uses")):
        target = parse_uses(uses.value.partition(" #")[0].strip(), is_workflow=True)
        if isinstance(target, LocalCall):
            return target.path
    return None


def _lower_texts(nodes: list[Node]) -> list[str]:
    return [node.value.strip().lower() for node in nodes if isinstance(node, Scalar)]
