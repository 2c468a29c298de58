"""Refuses a config whose workflows could never release, or would let a user's step sign."""

from collections.abc import Iterator

from relkit.config.channels import LATEST
from relkit.system.errors import UsageError
from relkit.workflows.origins import relkit_source
from relkit.workflows.pipeline import Pipeline


def require_sound(pipeline: Pipeline) -> None:
    problems = [*_missing(pipeline), *_contradictions(pipeline), *_signing_jobs(pipeline)]
    if problems:
        raise UsageError("\n".join(f"{pipeline.config_path}: {problem}" for problem in problems))


def _missing(pipeline: Pipeline) -> Iterator[str]:
    config = pipeline.config
    if not config.ci.relkit_source:
        yield f'set relkit-source under [ci] to "{_likely_source()}", where CI installs it from'
    if not config.trust.is_set:
        yield "set workflow or keys under [trust]; without them a build is a trial, and cannot be published"
    if config.build.binaries and not config.build.targets:
        yield "list build.targets; without them the binaries are for whichever machine packs them"
    if config.ci.branch and not config.project.version_file:
        yield "ci.branch releases when the version changes, so set project.version-file"


def _likely_source() -> str:
    try:
        return relkit_source(None)
    except UsageError:
        return "https://HOST/OWNER/relkit@COMMIT"


def _contradictions(pipeline: Pipeline) -> Iterator[str]:
    config, ci = pipeline.config, pipeline.config.ci
    named = {ci.channel or LATEST, *(name for rule in ci.promote for name in (rule.source, rule.to))}
    for name in sorted(named - set(pipeline.channels)):
        remedy = "add it to channels.names" if config.channels else "add a [channels] repository"
        yield f"[ci] names the channel {name}, which the project lacks; {remedy}"
    ref = f"refs/heads/{ci.branch}" if ci.branch else "refs/tags/{tag}"
    spellings = (ref, ref.replace("{tag}", config.project.tag_pattern))
    if (signer := config.keyless_signer) and signer.ref not in spellings:
        yield f"trust.ref is {signer.ref}, but the release workflow runs on {ref}; take trust.ref away"
    if len({path.lower() for path in pipeline.paths.values()}) < len(pipeline.paths):
        yield f"trust.workflow is {config.trust.workflow}, the name of another generated workflow"
    promoting = (*ci.approvals.values(), pipeline.token_environment or "")
    if pipeline.release_environment.lower() in map(str.lower, promoting):
        yield "promotions would run in the environment that holds the signing key; give each its own"


def _signing_jobs(pipeline: Pipeline) -> Iterator[str]:
    ci = pipeline.config.ci
    for key, jobs in (("after-publish", ci.after_publish), ("after-promote", ci.after_promote)):
        for name, job in jobs.items():
            granted = job.get("permissions")
            grants = (
                {(k.lower(), str(v).lower()) for k, v in granted.items()} if isinstance(granted, dict) else ()
            )
            may_sign = str(granted).lower() == "write-all" or ("id-token", "write") in grants
            if may_sign and "steps" in job and pipeline.config.trust.workflow:
                yield (
                    f"ci.{key}.{name} could sign as the release workflow with id-token; move its steps "
                    'to a reusable workflow, and write uses = "./.github/workflows/NAME.yml"'
                )
            environment = job.get("environment")
            named = environment.get("name") if isinstance(environment, dict) else environment
            if str(named).lower() == pipeline.release_environment.lower():
                yield f"ci.{key}.{name} is in the environment that holds the signing key; give it another"
